import base64
import json
import logging
import time

import pytest
import standardwebhooks

from edgeaq.cli import main
from edgeaq.config.file import load_config
from edgeaq.times import HOUR
from edgeaq.web.delivery import Delivery
from tests.alerts.household import Household
from tests.providers.service import serving

KEY = "whsec_" + base64.b64encode(b"a key of the test").decode()
CONFIG = """
timezone = "Europe/Berlin"
scale = "eu-2024"
state_dir = "state"
name = "pi"
source = [{format = "json"}]
station.roof.display_name = "Dach µ"
[alerts]
"""


def message(*figures):
    """The alert message that the core gives after these readings."""
    home = Household()
    home.send(*[figure for figure in figures for _ in range(5)])
    return home.alerts[-1]


BAD, WORSE, CLEAR = message(20), message(20, 100), message(4)


class Office:
    """A delivery on a clock of its own, and the service that it sends to."""

    def __init__(self, folder, service, monkeypatch):
        self.folder, self.service, self.time = folder, service, time.time()
        monkeypatch.setattr(time, "time", lambda: self.time)
        self.configure(webhook_url_file=f"{service.url}/hook/s3cret", webhook_secret_file=KEY)

    def configure(self, more="", **secrets):
        for key, secret in secrets.items():
            (self.folder / key).write_text(f"{secret}\r\n")
        self.config = self.folder / "edgeaq.toml"
        self.config.write_text(CONFIG + more + "".join(f'{key} = "{key}"\n' for key in secrets))

    def start(self):
        self.delivery = Delivery(load_config(self.config), lambda: self.time)
        self.delivery.set_connected(True)

    def hear(self, station, content):
        payload = json.dumps(content | {"station": station}).encode() if content else b""
        self.delivery.receive(f"edgeaq/{station}/alert", payload, False)

    def status(self, state, daemon="pi", retained=False):
        payload = json.dumps({"state": state, "daemon": daemon}).encode()
        self.delivery.receive(f"edgeaq/daemons/{daemon}/status", payload, retained)

    def wait(self, seconds=15, step=5):
        for _ in range(0, seconds, step):
            self.time += step
            self.delivery.deliver()

    @property
    def titles(self):
        return [json.loads(request.body)["title"] for request in self.service.requests]


@pytest.fixture
def office(tmp_path, monkeypatch):
    with serving(lambda request: b"{}") as service:
        office = Office(tmp_path, service, monkeypatch)
        office.start()
        yield office


def test_an_alert_its_worsening_and_its_end_are_each_sent_once_and_signed(office):
    for content in (CLEAR, BAD, BAD, WORSE, CLEAR):
        office.hear("roof", content)
        office.wait()
    assert office.titles == ["Bad air at Dach µ", "Bad air at Dach µ", "The air has cleared at Dach µ"]
    request = office.service.requests[1]
    body = standardwebhooks.Webhook(KEY).verify(request.body, dict(request.headers))
    assert (body["type"], body["data"]["raised"]) == (
        "air.raised",
        [WORSE["active"][0] | {"station": "roof"}],
    )


def test_ntfy_gets_json_at_its_root_with_the_token(office):
    office.configure(ntfy_url_file=f"{office.service.url}/air-x7", ntfy_token_file="tk_1")
    office.start()
    office.hear("a\r\nb", BAD)
    office.wait()
    (request,) = office.service.requests
    body = json.loads(request.body)
    assert (request.path, request.headers["Authorization"], body["topic"]) == ("/", "Bearer tk_1", "air-x7")
    assert "20.0 µg/m³" in body["message"]
    assert body["title"].isprintable()


def test_a_fleet_wide_episode_is_one_message_and_so_is_its_end(office):
    for content in (BAD, CLEAR):
        for number in range(200):
            office.hear(f"s{number}", content)
            office.wait(1 if number % 4 == 0 else 0, step=1)
        office.wait()
    assert office.titles == ["Bad air at 200 stations", "The air has cleared at 200 stations"]


def test_stations_that_join_an_episode_wait_for_its_hourly_update_unless_they_are_worse(office):
    for number in range(100):
        office.hear(f"s{number}", BAD)
        office.wait(0 if number < 2 else 30, step=15)
    assert office.titles == ["Bad air at 3 stations"]
    office.wait(HOUR, step=60)
    office.hear("s0", WORSE)
    office.wait()
    assert office.titles[1:] == ["Bad air at 100 stations"] * 2


def test_a_restart_repeats_nothing_and_tells_what_ended_meanwhile(office):
    office.hear("roof", BAD)
    office.wait()
    for content in (None, BAD, CLEAR):
        office.start()
        if content:
            office.hear("roof", content)
        office.wait()
    assert office.titles == ["Bad air at Dach µ", "The air has cleared at Dach µ"]


def test_a_failure_is_retried_under_one_id_and_logged_without_the_secret(office, caplog):
    caplog.set_level(logging.DEBUG)
    office.service.answer = lambda _: (503, b"s3cret", {}) if len(office.service.requests) < 4 else b""
    office.hear("roof", BAD)
    office.wait(600)
    assert len(office.service.requests) == 4
    assert len({request.headers["webhook-id"] for request in office.service.requests}) == 1
    assert "503" in caplog.text
    assert "s3cret" not in caplog.text


def test_a_refusal_is_not_hammered_and_an_alert_that_ended_meanwhile_is_never_sent(office):
    office.service.answer = lambda _: (403, b"", {})
    office.hear("roof", BAD)
    office.wait(600)
    office.hear("roof", CLEAR)
    office.wait(2 * HOUR, step=60)
    assert len(office.service.requests) == 1


def test_a_daemon_that_stays_away_is_told_once_and_a_quick_restart_is_not(office):
    office.status("offline", "retired", retained=True)
    for away in (30, 120):
        office.status("offline")
        office.wait(away)
        if away == 120:
            office.start()
            office.status("offline", retained=True)
            office.wait(away)
        office.status("online")
        office.wait()
    assert office.titles == ["The edgeaq daemon is away", "The edgeaq daemon is back"]


def test_a_broker_that_stays_away_is_told_and_the_daemon_is_not_blamed(office):
    office.status("offline")  # its will, which Mosquitto sends as it stops
    office.delivery.set_connected(False)
    office.wait(90)
    office.delivery.set_connected(True)
    office.status("offline", retained=True)
    office.wait(10)
    office.status("online")
    office.wait(90)
    assert office.titles == ["The MQTT broker is away", "The MQTT broker is back"]


def test_a_removed_station_gets_no_all_clear_and_rubbish_is_ignored(office):
    office.hear("roof", BAD)
    office.wait()
    office.hear("roof", None)
    for payload in (b"\xff", b"[]", b'{"station": "x", "active": [1]}'):
        office.delivery.receive("edgeaq/x/alert", payload, True)
    office.hear("shed", BAD)
    office.wait()
    assert office.titles == ["Bad air at Dach µ", "Bad air at shed"]
    assert json.loads(office.service.requests[1].body)["data"]["active"] == ["shed"]


def test_a_station_that_was_removed_during_a_restart_is_not_listed_for_ever(office):
    office.hear("roof", BAD)
    office.hear("shed", BAD)
    office.wait()
    office.start()
    office.status("online", retained=True)
    office.hear("shed", BAD)
    office.wait(HOUR, step=60)
    office.hear("shed", CLEAR)
    office.wait()
    assert office.titles[1:] == ["The air has cleared at shed"]
    assert json.loads(office.service.requests[1].body)["message"] == "All clear: shed."


def test_only_the_chosen_kinds_are_sent(office):
    office.configure('send = ["fault"]\n', webhook_url_file=office.service.url)
    office.start()
    office.hear("roof", BAD)
    office.wait()
    assert office.titles == []


def test_the_command_sends_a_test_and_tells_of_a_refusal(office, capsys):
    assert main(["alert", "--config", str(office.config)]) == 0
    assert (office.titles, capsys.readouterr().out) == (["A test from edgeaq"], "webhook: sent\n")
    office.service.answer = lambda _: (404, b"", {})
    assert main(["alert", "--config", str(office.config)]) == 1
    assert "404" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("more", "secrets", "cause"),
    [
        ("", {}, "names no recipient"),
        ("", {"ntfy_url_file": "http://127.0.0.1:9"}, "URL of a topic"),
        ("", {"webhook_url_file": "ftp://s3cret"}, "webhook_url_file: a URL must"),
        ("", {"webhook_url_file": ""}, "must hold one word"),
        ("", {"webhook_url_file": "http://127.0.0.1:9", "webhook_secret_file": "s3cret!"}, "base64"),
        ('ntfy_url_file = "http://127.0.0.1:9/s3cret"\n', {}, "must name a file"),
    ],
)
def test_a_mistake_is_named_without_the_secret(office, capsys, more, secrets, cause):
    office.configure(more, **secrets)
    assert main(["alert", "--config", str(office.config)]) == 2
    error = capsys.readouterr().err
    assert cause in error
    assert "s3cret" not in error
