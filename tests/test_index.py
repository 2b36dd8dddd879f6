import json
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from edgeaq.messages.index import index_message
from edgeaq.readings.history import History
from edgeaq.readings.means import Hour
from edgeaq.scales import SCALES
from edgeaq.stations.index import indices_of
from edgeaq.times import HOUR


def after_hours(scale, hours, first="2026-03-14T00:00", zone="Asia/Shanghai", calibrated=True):
    """The message for the last of `hours`: each a PM2.5 mean, several means, or None if incomplete."""
    zone, history = ZoneInfo(zone), History()
    start = int(datetime.fromisoformat(first).replace(tzinfo=zone).timestamp()) - HOUR
    for means in hours:
        start += HOUR
        if means is None:
            hour = Hour(start, {"pm25": 99.0}, 0.25, 3, {"pm25": 77.0})
        else:
            values = means if isinstance(means, dict) else {"pm25": means}
            hour = Hour(start, values, 1.0, 12, values)
            history.add(start, values)
    message = index_message(indices_of(SCALES[scale], zone, history, hour, calibrated), zone)
    return json.loads(json.dumps(message, allow_nan=False))


def test_the_current_index_names_its_scale_window_and_that_it_is_a_sub_index():
    message = after_hours("cn-2026", [10, 60.6])
    assert message["hour"] == {
        "start": "2026-03-14T01:00:00+08:00",
        "pm25": 60.6,
        "completeness": 1,
        "flags": [],
    }
    assert (message["scale"], message["time"]) == ("cn-2026", "2026-03-14T02:00:00+08:00")
    expected = {
        "window": "1h",
        "pm25": 60.6,
        "index": 101,
        "label": "PM2.5 sub-index",
        "aqi": None,
        "reason": None,
    }
    assert expected.items() <= message["current"].items()


def test_an_incomplete_hour_keeps_its_mean_and_has_no_index():
    message = after_hours("cn-2026", [10, None])
    assert (message["hour"]["pm25"], message["hour"]["completeness"]) == (77, 0.25)
    assert (message["current"]["index"], message["current"]["reason"]) == (
        None,
        "pm25: the last hour is incomplete",
    )


@pytest.mark.parametrize("scale", ["cn-2012", "in-2014"])
def test_a_scale_without_hourly_pm_uses_the_last_24_hours(scale):
    current = after_hours(scale, [500] * 6 + [20] * 12 + [40] * 12)["current"]
    assert (current["window"], current["pm25"], current["start"]) == ("24h", 30, "2026-03-14T06:00:00+08:00")
    assert "3 of the last 24 hours" in after_hours(scale, [20] * 3)["current"]["reason"]


def test_the_us_index_is_the_nowcast_even_when_the_last_hour_is_missing():
    current = after_hours("us-2024", [10] * 9 + [20, 30, None])["current"]
    assert (current["window"], current["index"], current["completeness"]) == ("nowcast", 76, 0.92)
    assert "1 of the last 3 hours" in after_hours("us-2024", [10, 10, None, None])["current"]["reason"]


def test_the_day_so_far_says_why_it_has_no_value():
    today = after_hours("cn-2026", [40] * 19)["today"]
    assert (today["index"], today["pm25"], today["completeness"]) == (None, None, 0.79)
    assert today["reason"] == "pm25: 19 of the day's 24 hours are complete, and 20 are needed"
    assert after_hours("cn-2026", [40] * 20)["today"]["index"] == 60


@pytest.mark.parametrize("hours_later", [0, 1, 23])
def test_the_finished_day_is_carried_from_its_midnight_on(hours_later):
    message = after_hours("cn-2026", [30] * 12 + [90] * 12 + [300] * hours_later)
    day = message["yesterday"]
    assert (day["start"], day["pm25"], day["index"]) == ("2026-03-14T00:00:00+08:00", 60, 100)
    assert message["today"]["start"] == day["end"] == "2026-03-15T00:00:00+08:00"


@pytest.mark.parametrize(("day", "length"), [("2026-03-08", 23), ("2026-11-01", 25)])
def test_a_day_on_which_the_clocks_change_has_all_its_hours_and_no_others(day, length):
    hours = [900] + [10] * (length - 1) + [10 + length, 900]
    eve = (datetime.fromisoformat(day) - timedelta(hours=1)).isoformat()
    finished = after_hours("us-2024", hours, eve, "America/Denver")["yesterday"]
    assert (finished["start"][:19], finished["pm25"], finished["completeness"]) == (f"{day}T00:00:00", 11, 1)


def test_days_begin_on_the_half_hour_of_utc_in_india():
    day = after_hours("in-2014", [45] * 24, zone="Asia/Kolkata")["yesterday"]
    assert (day["start"], day["index"], day["completeness"]) == ("2026-03-14T00:00:00+05:30", 75, 1)


def test_six_pollutants_give_the_aqi_and_its_primary_pollutant():
    clean = {"pm25": 10, "pm10": 20, "co": 0.4, "no2": 10, "so2": 5, "o3": 40, "humidity": 50}
    day = after_hours("cn-2026", [clean] * 10 + [clean | {"o3": 161}] * 8 + [clean] * 6)["yesterday"]
    assert (day["label"], day["aqi"], day["primary"], day["means"]["o3"]) == ("AQI", 101, ["o3"], {"8h": 161})


def test_a_pollutant_with_too_few_hours_is_named_and_the_rest_are_graded():
    day = after_hours("cn-2026", [{"pm25": 40, "no2": 900}] * 4 + [40] * 20)["yesterday"]
    assert (day["sub_indices"], day["reason"][:8]) == ({"pm25": 60}, "no2: 4 o")


def test_raw_pm25_is_graded_but_called_uncalibrated():
    message = after_hours("eu-2024", [16], calibrated=False)
    assert (message["calibrated"], message["hour"]["pm25"], message["current"]["level"]) == (False, 16, 3)
