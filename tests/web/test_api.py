import csv
import io
import time
from contextlib import closing
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from prometheus_client.parser import text_string_to_metric_families

from edgeaq.spreadsheets import as_text
from edgeaq.storage.marks import StoredMark, editing_marks
from edgeaq.storage.schema import FILE_NAME, connect
from edgeaq.times import DAY, HOUR, MINUTE, local_date
from tests.processes import stamp
from tests.web.stage import AWKWARD, forecasts, hours_before, messages, store_hours

PM25 = "edgeaq_pm25_micrograms_per_cubic_meter"
MARCH_14 = int(datetime(2026, 3, 14, tzinfo=ZoneInfo("Asia/Shanghai")).timestamp())


def today():
    return local_date(time.time(), ZoneInfo("Asia/Shanghai"))


def scrape(site):
    reply = site.get("/metrics")
    assert reply.content_type == "text/plain; version=0.0.4; charset=utf-8"
    samples = [sample for family in text_string_to_metric_families(reply.text) for sample in family.samples]
    values = {(sample.name, *sample.labels.values()): sample.value for sample in samples}
    assert len(values) == len(samples)
    return values


def history(site, station="roof", path="/api/history", **query):
    return site.get(path, station=station, **{"from": "2026-03-14", "to": "2026-03-16"} | query)


def test_a_station_is_listed_with_its_latest_reading_and_the_level_of_its_last_minutes(new_site):
    site = new_site('[station.roof]\ndisplay_name = "The roof"\nlatitude = 31.2\nlongitude = 121.5')
    site.tell("roof", messages(300, level=1, humidity=61))
    (roof,) = site.get("/api/stations").json
    expected = {"station": "roof", "display_name": "The roof", "state": "online", "latitude": 31.2}
    expected |= {
        "pm25": 300,
        "pm25_low": 240,
        "pm25_raw": 450,
        "humidity": 61,
        "category_english": "Excellent",
    }
    assert {key: roof[key] for key in expected} == expected


@pytest.mark.parametrize(
    ("told", "state"),
    [
        ({"age": 14 * MINUTE}, "online"),
        ({"age": 50 * MINUTE, "expires": stamp(time.time() + DAY)}, "online"),  # it sends once an hour
        ({"age": 50 * MINUTE}, "stale"),
        ({"age": -HOUR}, "stale"),
        ({"age": 50 * MINUTE, "state": "silent"}, "silent"),
        ({"device": "offline"}, "offline"),
    ],
)
def test_only_a_fresh_value_is_given(site, told, state):
    site.tell("roof", messages(12, **told))
    roof, metrics = site.station("roof"), scrape(site)
    assert (roof["state"], roof["pm25"], roof["level"]) == (
        state,
        *((12, 1) if state == "online" else (None, None)),
    )
    assert metrics.get((PM25, "roof")) == roof["pm25"]
    assert metrics["edgeaq_station_up", "roof"] == (state == "online")


def test_a_daemon_that_has_gone_vouches_for_no_old_reading(site):
    site.tell("roof", messages(12, age=20 * MINUTE))
    assert site.station("roof")["state"] == "online"
    site.parts.live.receive("edgeaq/daemons/home/status", b'{"state": "offline", "daemon": "home"}')
    assert site.station("roof")["state"] == "stale"
    assert site.get("/api/status").json["daemon"] == "offline"
    assert scrape(site)["edgeaq_daemon_up",] == 0


def test_a_backlog_does_not_replace_the_present(site):
    site.tell("roof", messages(12))
    site.tell("roof", {"reading": messages(99, age=HOUR)["reading"]})
    site.tell("roof", {"reading": messages(99, age=0)["reading"] | {"flags": ["queued"]}})
    assert site.station("roof")["pm25"] == 12


def test_after_a_restart_the_retained_value_serves(site):
    site.tell("roof", {kind: content for kind, content in messages(12).items() if kind != "reading"})
    assert site.station("roof")["pm25"] == 12


def test_a_dismissed_station_is_retired_and_an_ignored_one_is_not_listed(new_site):
    site = new_site("[station.old]\nignore = true")
    for name in ("roof", "old"):
        store_hours(site.config.state_dir, name, hours_before([5]))
    site.tell("roof", messages(12))
    site.tell("roof", {"health": b""})
    assert [(each["station"], each["state"]) for each in site.get("/api/stations").json] == [
        ("roof", "retired")
    ]
    assert ("edgeaq_station_up", "roof") not in scrape(site)


@pytest.mark.parametrize(
    "payload",
    [
        b"[]",
        b"\xff",
        b'{"x":' + b"[" * 5000,
        b'{"time": "2026-03-14T08:00:00", "pm25": 1}',
        b'{"time": "2099-03-14T08:00:00Z", "pm25": 1e300}',
        b'{"time": "9999-12-31T23:59:59-12:00", "pm25": 1, "pm25_low": 1}',
        b'{"time": "0001-01-01T00:00:00+12:00", "expires": "0001-01-01T00:00:00+12:00"}',
    ],
    ids=lambda payload: repr(payload[:24]),
)
def test_rubbish_on_a_topic_breaks_no_page(site, payload):
    site.tell("roof", messages(12))
    site.tell(
        "junk", dict.fromkeys(["reading", "now", "health", "index", "alert", "forecast", "hourly"], payload)
    )
    assert {site.get(path).status_code for path in ("/", "/metrics", "/api/stations", "/api/forecasts")} == {
        200
    }
    assert site.get("/", station="junk").status_code in (200, 404)
    assert site.station("roof")["pm25"] == 12


def test_forecasts_are_passed_on_until_they_are_overdue(site):
    told = forecasts(today())
    site.tell("roof", messages(12) | told)
    site.tell("yard", messages(12) | forecasts(today(), age=26 * HOUR))
    assert site.get("/api/forecasts").json == [
        {"station": "roof", **told},
        {"station": "yard", "forecast": None, "hourly": None},
    ]
    levels = {key[1:]: value for key, value in scrape(site).items() if key[0] == "edgeaq_forecast_level"}
    assert levels == {("roof", "1"): 2, ("roof", "2"): 2, ("roof", "3"): 2}


def test_prometheus_reads_any_name_back(site):
    site.tell(AWKWARD, messages(12.5, faults=["stuck", "stuck"], humidity=61))
    metrics = scrape(site)
    assert metrics[PM25, AWKWARD] == 12.5
    assert metrics["edgeaq_humidity_ratio", AWKWARD] == 0.61
    assert metrics["edgeaq_last_reading_timestamp_seconds", AWKWARD] == pytest.approx(time.time(), abs=600)
    assert metrics["edgeaq_daemon_messages_total", "readings"] == 7
    assert sum(key[0] == "edgeaq_station_fault" for key in metrics) == 1


def test_the_history_has_each_stored_hour_in_the_stations_zone(site):
    store_hours(site.config.state_dir, "roof", {MARCH_14 - HOUR: 1, MARCH_14: 10, MARCH_14 + 2 * DAY: 2})
    (hour,) = history(site).json
    expected = {"time": "2026-03-14T00:00:00+08:00", "pm25": 10, "pm25_low": 8, "pm25_raw": 15, "flags": []}
    assert {key: hour[key] for key in expected} == expected
    assert history(site, to="2026-03-14T00:00:01 08:00").json == [hour]  # the space was a plus sign


def test_a_days_mean_takes_enough_complete_hours(site):
    state = site.config.state_dir
    store_hours(
        state, "roof", hours_before([10] * 22 + [None] * 2 + [30] * 19 + [None] * 5, MARCH_14 + 2 * DAY)
    )
    store_hours(state, "roof", {MARCH_14 + 23 * HOUR: 500, MARCH_14 + 47 * HOUR: 500}, completeness=0.5)
    days = history(site, step="day").json
    assert [(day["pm25"], day["completeness"]) for day in days] == [(10, 0.917), (None, 0.792)]


def test_a_day_on_which_the_clocks_change_has_its_own_hours(new_site):
    site = new_site(zone="Europe/Berlin")
    end = datetime(2026, 3, 31, tzinfo=ZoneInfo("Europe/Berlin")).timestamp()
    store_hours(site.config.state_dir, "roof", hours_before([1] * 24 + [2] * 23 + [3] * 24, end))
    days = history(site, step="day", to="2026-04-01").json
    assert [(day["time"][8:], day["pm25"], day["completeness"]) for day in days] == [
        ("28T00:00:00+01:00", 1, 1),
        ("29T00:00:00+01:00", 2, 1),
        ("30T00:00:00+02:00", 3, 1),
    ]


def test_hours_that_are_struck_out_have_no_values_and_no_level(site):
    hours = hours_before([200] * 72)
    store_hours(site.config.state_dir, "roof", hours)
    assert "Heavily polluted, 200" in site.get("/").text
    with editing_marks(site.config.state_dir) as marks:
        marks.append(StoredMark("roof", "invalid", min(hours), max(hours) + 1, "a spider", 0))
    rows = site.get("/api/history", station="roof").json
    assert [(row["pm25"], row["pm25_raw"], row["flags"]) for row in rows] == [
        (None, None, ["struck_out"])
    ] * 72
    page = site.get("/").text
    assert ("polluted, 200" in page, "data-readout" in page, "A spider." in page) == (False, False, True)


def test_uptime_and_trend_come_from_the_stored_hours(site):
    store_hours(site.config.state_dir, "roof", hours_before([20] * 300 + [None] * 42 + [20] * 10))
    store_hours(site.config.state_dir, "new", hours_before([20] * 5))
    site.tell("roof", messages(32))
    assert (site.station("roof")["uptime"], site.station("roof")["trend"]) == (0.75, 12)
    assert site.station("new")["uptime"] == 1


def test_a_name_stays_text_in_the_csv_and_its_header(site):
    store_hours(site.config.state_dir, AWKWARD, {MARCH_14: 10})
    reply = history(site, AWKWARD, "/api/history.csv")
    (row,) = csv.DictReader(io.StringIO(reply.data.decode("utf-8-sig")))
    assert (row["time"], row["station"], row["pm25"]) == (
        "2026-03-14T00:00:00+08:00",
        as_text(AWKWARD),
        "10.0",
    )
    assert row["station"].startswith("'=")
    assert reply.headers["Content-Disposition"].endswith(
        '="edgeaq-_img_src_x_onerror_document_title_1_K_che_.csv"'
    )


@pytest.mark.parametrize(
    ("query", "status", "complaint"),
    [
        ({"from": "2024-01-01"}, 400, "at most 367 days"),
        ({"from": "2026-03-17"}, 400, "before to"),
        ({"from": "yesterday"}, 400, "such as 2026-03-14"),
        ({"to": "9999-12-31"}, 400, "this century"),
        ({"step": "minute"}, 400, "one of hour, day"),
        ({"station": "cellar"}, 404, "no station"),
    ],
)
def test_a_bad_query_is_refused_with_its_reason(site, query, status, complaint):
    site.tell("roof", messages(12))
    reply = history(site, **query)
    assert (reply.status_code, complaint in reply.json["error"]) == (status, True)


def test_with_a_damaged_store_the_live_values_stay_and_the_fault_is_told(site):
    site.config.state_dir.mkdir()
    (site.config.state_dir / FILE_NAME).write_bytes(b"rubbish" * 1000)
    site.tell("roof", messages(12))
    assert site.station("roof")["pm25"] == 12
    assert "No history is shown" in site.get("/").text
    assert history(site).status_code == 503


def test_a_damaged_hour_is_left_out_and_spoils_no_page(site):
    hours = hours_before([10] * 5)
    store_hours(site.config.state_dir, "roof", hours)
    with closing(connect(site.config.state_dir / FILE_NAME)) as database, database:
        database.execute("UPDATE hours SET calibrated = '{\"pm2' WHERE start = ?", (max(hours),))
        database.execute("UPDATE hours SET low = 99 WHERE start = ?", (min(hours),))
    assert [row["pm25_low"] for row in site.get("/api/history", station="roof").json] == [8] * 3
    assert site.get("/").status_code == 200
