import pytest

from edgeaq.cli import main
from edgeaq.errors import UserError
from edgeaq.web.access import read_tokens
from tests.web.stage import AIRROHR, TOKEN, messages

GUARDED = """
[web]
listen = "0.0.0.0:8734"
token_file = "token"
hosts = "Air.example.org"
[[source]]
format = "airrohr"
"""
READS = [
    "/",
    "/metrics",
    "/api/stations",
    "/api/status",
    "/api/forecasts",
    "/api/history",
    "/api/history.csv",
]


@pytest.fixture
def guarded(new_site):
    site = new_site(GUARDED)
    site.parts.connection.trouble = "away"  # so that uploads go to the disk
    site.tell("roof", messages(12))
    return site


def statuses(site, **options):
    return {site.client.get(f"{path}?station=roof", buffered=True, **options).status_code for path in READS}


def test_by_default_only_this_machine_can_connect(site):
    assert site.config.web.address == ("127.0.0.1", 8734)


@pytest.mark.parametrize(
    ("table", "complaint"),
    [
        ('listen = "0.0.0.0:8734"', "needs a token_file"),
        ('listen = "[::]:8734"', "needs a token_file"),
        ('hosts = ["air.example.org"]', "needs a token_file"),
        ('listen = "8734"', "an IP address and a port"),
        ('listen = "pi.local:8734"', "an IP address and a port"),
        ('listen = "127.0.0.1:99999"', "an IP address and a port"),
        ('token_file = "token"\nhosts = ["http://pi:80"]', "a bare host name"),
        ('token_file = "missing"', "cannot read token_file"),
        ('[[web.poll]]\nformat = "purpleair"\nurl = "http://me:pw@127.0.0.1"', "no login"),
        ('[[web.poll]]\nformat = "purpleair"\nurl = "http://127.0.0.1"', 'format = "purpleair"'),
    ],
)
def test_an_unsafe_or_mistaken_table_is_refused(new_site, table, complaint):
    with pytest.raises(UserError, match=complaint):
        new_site(f"[web]\n{table}")


@pytest.mark.parametrize("token", ["\n", "short", "two lines that are\nlong enough"])
def test_a_token_that_could_be_guessed_or_not_typed_is_refused(tmp_path, token):
    (tmp_path / "token").write_text(token)
    with pytest.raises(UserError, match="at least 16"):
        read_tokens(tmp_path / "token")


def test_every_route_but_the_styles_and_the_uploads_is_in_the_list_of_reads(site):
    routes = {rule.rule for rule in site.client.application.url_map.iter_rules() if "GET" in rule.methods}
    assert routes == {*READS, "/levels.css", "/static/<path:filename>"}


def test_reading_takes_the_owners_token(guarded):
    assert statuses(guarded) == {401}
    assert statuses(guarded, headers={"Authorization": "Bearer wröng"}) == {401}
    assert statuses(guarded, headers={"Authorization": f"Bearer {TOKEN}"}) == {200}


def test_a_devices_token_cannot_read(guarded):
    device = guarded.access.tokens.device
    assert statuses(guarded, headers={"Authorization": f"Bearer {device}"}) == {401}
    assert statuses(guarded, auth=("any", device)) == {401}
    assert guarded.client.post("/", data={"token": device}).status_code == 401
    guarded.client.set_cookie("edgeaq-8734", device)
    assert statuses(guarded) == {401}


def test_a_device_may_send_its_token_in_any_way_that_its_firmware_allows(guarded):
    def upload(path="", **options):
        return guarded.client.post(f"/ingest/airrohr{path}", data=AIRROHR, **options).status_code

    device = guarded.access.tokens.device
    assert {upload(f"/{device}"), upload(f"/{device}/"), upload(f"?token={device}")} == {200}
    assert {upload(auth=("", device)), upload(headers={"Authorization": f"Bearer {device}"})} == {200}
    assert {upload(), upload("/wrong"), upload(auth=("", "wrong"))} == {401}
    assert guarded.parts.forwarder.held.counts == {"airrohr": 5}


def test_a_browser_enters_the_token_once_and_does_not_keep_it(guarded):
    reply = guarded.client.post("/?station=roof", data={"token": f" {TOKEN} "})
    cookie = reply.headers["Set-Cookie"]
    assert (reply.status_code, reply.location) == (303, "./?station=roof")
    assert TOKEN not in cookie
    assert {"HttpOnly", "SameSite=Lax"} <= set(cookie.split("; "))
    assert statuses(guarded) == {200}


@pytest.mark.parametrize(
    ("host", "when_open", "when_guarded"),
    [
        ("localhost:8734", 200, 200),
        ("[::1]:8734", 200, 200),
        ("192.0.2.7:8734", 403, 200),
        ("air.example.org", 403, 200),
        ("other.example", 403, 403),
        ("localhost.other.example", 403, 403),
        ("[", 403, 403),
    ],
)
def test_a_foreign_host_is_refused(site, guarded, host, when_open, when_guarded):
    headers = {"Host": host, "Authorization": f"Bearer {TOKEN}"}
    replies = [
        each.client.application.test_client(use_cookies=False).get("/metrics", headers=headers)
        for each in (site, guarded)
    ]
    assert [reply.status_code for reply in replies] == [when_open, when_guarded]


@pytest.mark.parametrize("origin", ["http://other.example", "http://localhost:81", "null"])
def test_a_foreign_origin_can_neither_read_nor_upload(new_site, origin):
    client = new_site('[[source]]\nformat = "airrohr"').client
    assert client.get("/api/stations", headers={"Origin": origin}).status_code == 403
    assert client.post("/ingest/airrohr", data=AIRROHR, headers={"Origin": origin}).status_code == 403
    assert client.get("/api/stations", headers={"Origin": "http://localhost"}).status_code == 200


def test_no_token_reaches_the_log_even_when_a_request_fails(guarded, caplog, monkeypatch):
    device = guarded.access.tokens.device
    for path in (f"/ingest/airrohr/{device}", f"/ingest/{device}", f"/ingest/{device}/{device}"):
        guarded.client.post(path, data=b"not JSON")
    guarded.client.post("/", data={"token": device})
    monkeypatch.setattr(guarded.parts.forwarder, "forward", lambda *_: {}[device])
    assert guarded.client.post(f"/ingest/airrohr/{device}", data=AIRROHR).status_code == 500
    assert len(caplog.records) == 5
    assert device not in caplog.text


def test_the_command_prints_the_devices_token(guarded, tmp_path, capsys):
    assert main(["web", "--config", str(tmp_path / "edgeaq.toml"), "--device-token"]) == 0
    assert capsys.readouterr().out == f"{guarded.access.tokens.device}\n"
