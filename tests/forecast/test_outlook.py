import json
import time
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from pydantic import TypeAdapter

from edgeaq.cli import main
from edgeaq.errors import BadMessage
from edgeaq.messages.outlook import OutlookMessage, parse_outlook
from edgeaq.places import Place
from edgeaq.providers import open_meteo
from edgeaq.quantities import WEATHER
from edgeaq.times import DAY, HOUR, local_date
from tests.forecast.stations import ZONE, at
from tests.processes import Peer, write_config
from tests.providers.service import serving
from trainer.tables import TableOptions, read_table

PLACE = "[outlook]\nlatitude = 30.25\nlongitude = 120.17\n"


def answer(query, now):
    """What Open-Meteo's docs say it answers. It rains 2.4 mm in the hour before each 16:00 UTC."""
    if "start_date" in query:
        first, last = (at(query[end], UTC) for end in ("start_date", "end_date"))
    else:
        midnight = int(now // DAY * DAY)
        first = midnight - int(query.get("past_days", 0)) * DAY
        last = midnight + (int(query.get("forecast_days", 7)) - 1) * DAY
    times = range(first, last + DAY, HOUR)
    known = {
        "temperature_2m": [12.5] * len(times),
        "relative_humidity_2m": [70] * len(times),
        "surface_pressure": [None] + [1003.2] * (len(times) - 1),
        "wind_speed_10m": [2.0 if query.get("wind_speed_unit") == "ms" else 7.2] * len(times),
        "precipitation": [2.4 * (moment % DAY == 16 * HOUR) for moment in times],
    }
    known["pm2_5"] = [30.0 if moment < now + 4.1 * DAY else None for moment in times]
    as_text = [datetime.fromtimestamp(moment, UTC).strftime("%Y-%m-%dT%H:%M") for moment in times]
    hourly = {name: known[name] for name in query["hourly"].split(",")}
    hourly["time"] = list(times) if query.get("timeformat") == "unixtime" else as_text
    return json.dumps({"utc_offset_seconds": 0, "timezone": "GMT", "hourly": hourly}).encode()


@pytest.fixture
def provider(monkeypatch):
    """It stands in for each of the default endpoints too."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with serving(lambda request: answer(request.query, time.time())) as service:
        for name in ("FORECAST_URL", "ARCHIVE_URL", "CAMS_URL"):
            monkeypatch.setattr(open_meteo, name, f"{service.url}/{name}")
        service.url += "/v1/forecast"
        yield service


def printed_outlook(tmp_path, capsys, *words, **settings):
    config = write_config(tmp_path, "mqtt://127.0.0.1", **settings or {"tables": PLACE})
    assert main(["outlook", "--print", "--config", str(config), *words]) == 0
    return json.loads(capsys.readouterr().out)


def test_cams_comes_with_the_weather_and_is_credited(provider, tmp_path, capsys):
    message = printed_outlook(tmp_path, capsys)
    assert parse_outlook(json.dumps(message).encode()).pm25(local_date(time.time(), ZONE)) == [30] * 3
    assert "CAMS" in message["source"]
    assert [request.path for request in provider.requests] == ["/FORECAST_URL", "/CAMS_URL"]


def test_the_weather_is_published_when_cams_fails(provider, tmp_path, capsys, caplog):
    working = provider.answer
    provider.answer = lambda request: (503, b"", {}) if "CAMS" in request.path else working(request)
    message = printed_outlook(tmp_path, capsys)
    assert "no PM2.5 forecast" in caplog.text
    assert "pm25" not in message["days"][1]
    assert "CAMS" not in message["source"]


def test_an_endpoint_of_ones_own_is_the_only_one_asked(provider, tmp_path, capsys):
    printed_outlook(tmp_path, capsys, "--url", provider.url)
    assert [request.path for request in provider.requests] == ["/v1/forecast"]


@pytest.mark.parametrize(("tables", "sent"), [("", ("52.52", "-13.4")), (PLACE, ("30.25", "120.17"))])
def test_the_place_is_that_of_the_stations_unless_the_outlook_has_its_own_and_is_sent_rounded(
    provider, tmp_path, capsys, tables, sent
):
    printed_outlook(tmp_path, capsys, top="latitude = 52.516273\nlongitude = -13.404954", tables=tables)
    assert {(each.query["latitude"], each.query["longitude"]) for each in provider.requests} == {sent}


def test_the_outlook_is_published_retained_in_a_form_that_the_daemon_uses(provider, broker, tmp_path):
    config = write_config(tmp_path, broker.url, tables=PLACE)
    assert main(["outlook", "--config", str(config), "--url", provider.url]) == 0
    with Peer(broker) as peer:
        peer.wait_for("edgeaq/outlook")
        (message,) = peer.payloads("edgeaq/outlook")
    TypeAdapter(OutlookMessage).validate_python(message)
    outlook, today = parse_outlook(json.dumps(message).encode()), local_date(time.time(), ZONE)
    expected = {
        "temperature": 12.5,
        "humidity": 70,
        "pressure": 1003.2,
        "wind_speed": 2,
        "precipitation": 0.1,
    }
    assert outlook.days[today + timedelta(3)] == outlook.recent == expected
    assert outlook.use(today, time.time(), WEATHER) == "used"


@pytest.mark.parametrize("zone", ["Pacific/Kiritimati", "Pacific/Pago_Pago", "Asia/Kolkata", "Europe/Berlin"])
@pytest.mark.parametrize("hour", [0, 11, 23])
def test_the_outlook_covers_today_and_four_more_local_days_anywhere_at_any_hour(provider, zone, hour):
    now, zone = at(f"2026-03-27 {hour}:30", UTC), ZoneInfo(zone)
    provider.answer = lambda request: answer(request.query, now)
    hours = open_meteo.fetch_weather(provider.url, Place(0, 0))
    days = open_meteo.outlook_message(hours, {}, now, zone)["days"]
    assert [day["date"] for day in days] == [
        str(local_date(now, zone) + timedelta(lead)) for lead in range(5)
    ]


def test_past_weather_needs_no_config_and_labels_rain_by_the_start_of_its_hour(provider, tmp_path, capsys):
    words = ["--latitude", "-33.9", "--longitude", "18.4", "--since", "2025-01-01", "--until", "2025-01-10"]
    assert main(["outlook", "--history", *words, "--url", provider.url + "?apikey=k"]) == 0
    (tmp_path / "weather.csv").write_text(capsys.readouterr().out)
    frame = read_table([tmp_path / "weather.csv"], TableOptions()).frame
    assert (len(frame), frame.index[0].date(), set(frame)) == (239, date(2025, 1, 1), set(WEATHER))
    assert set(frame.index[frame.precipitation > 0].hour) == {15}
    assert provider.requests[0].query["apikey"] == "k"


@pytest.mark.parametrize(
    ("reply", "complaint"),
    [
        ((429, b'{"error": true, "reason": "Daily API request limit exceeded"}'), "limit exceeded"),
        ((400, b'{"error": true, "reason": "The key secret is not valid"}'), "is not valid"),
        ((502, b"<html>"), "Bad Gateway"),
        ((200, b"<html>"), "not Open-Meteo's"),
        ((200, b'{"hourly": {"time": [0]}}'), "not Open-Meteo's"),
        (
            (
                200,
                answer(
                    {"hourly": ",".join(open_meteo.WEATHER_VARIABLES.values()), "timeformat": "unixtime"}, 1e9
                ),
            ),
            "clock",
        ),
    ],
    ids=["limit", "key", "proxy", "page", "no variables", "other days"],
)
def test_a_bad_answer_is_explained_without_showing_the_key(provider, tmp_path, capsys, reply, complaint):
    provider.answer = lambda _: (*reply, {})
    config = write_config(tmp_path, "mqtt://127.0.0.1", tables=PLACE)
    assert (
        main(["outlook", "--print", "--config", str(config), "--url", provider.url + "?apikey=secret"]) == 2
    )
    printed = capsys.readouterr()
    assert complaint in printed.err
    assert "secret" not in printed.err
    assert not printed.out


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ([], "under [outlook]"),
        (["--latitude", "30"], "give both"),
        (["--latitude", "120", "--longitude", "30"], "from -90 to 90"),
        (["--since", "2025-01-01"], "go with --history"),
    ],
)
def test_a_mistake_is_refused_before_any_request(provider, tmp_path, capsys, words, complaint):
    config = write_config(tmp_path, "mqtt://127.0.0.1")
    assert main(["outlook", "--print", "--config", str(config), "--url", provider.url, *words]) == 2
    assert complaint in capsys.readouterr().err
    assert not provider.requests


def test_an_impossible_or_null_value_counts_as_missing():
    day = '{"date": "2026-04-21", "pressure": 101300, "humidity": null, "wind_speed": NaN, "temperature": 3}'
    outlook = parse_outlook(f'{{"issued": "2026-04-20T19:00:00+08:00", "days": [{day}]}}'.encode())
    assert (outlook.issued, outlook.days) == (at("2026-04-20 19:00"), {date(2026, 4, 21): {"temperature": 3}})


@pytest.mark.parametrize(
    "payload",
    [
        b"\xff",
        b"[" * 5000,
        b" " * 20_000,
        b'{"issued": "2026-04-20T19:00:00", "days": []}',
        b'{"issued": "2026-04-20T19:00:00Z", "days": [{"date": "Tuesday"}]}',
    ],
    ids=["bytes", "nested", "large", "no offset", "no date"],
)
def test_an_unreadable_outlook_is_a_bad_message(payload):
    with pytest.raises(BadMessage):
        parse_outlook(payload)


def test_another_place_has_its_own_topic(provider, broker, tmp_path):
    config = write_config(tmp_path, broker.url, tables="[station.hill]\noutlook_topic = 'weather/hill'")
    words = ["outlook", "--config", str(config), "--url", provider.url, "--latitude", "1", "--longitude", "2"]
    assert [main([*words, "--topic", topic]) for topic in ("weather/hill", "weather/hil")] == [0, 2]
    with Peer(broker, "weather/#") as peer:
        assert peer.wait_for("weather/hill")[0]["days"]
