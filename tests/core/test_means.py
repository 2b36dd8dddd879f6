from zoneinfo import ZoneInfo

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgeaq.readings.history import KEPT_HOURS, History
from edgeaq.readings.means import OpenHour
from edgeaq.times import HOUR
from tests.core.bench import MIDNIGHT, Bench


@given(st.lists(st.integers(0, HOUR - 1), min_size=1))
def test_each_second_counts_once_in_any_order(seconds):
    hour = OpenHour(MIDNIGHT)
    for second in seconds:
        hour.add(MIDNIGHT + second, {"pm25": second})
    assert hour.summary().raw["pm25"] == pytest.approx(np.mean(list(set(seconds))))


def test_separate_messages_with_one_stamp_are_no_duplicates():
    hour = OpenHour(MIDNIGHT)
    assert [hour.add(MIDNIGHT, {"pm25": 8}), hour.add(MIDNIGHT, {"humidity": 60})] == [None, None]


@pytest.mark.parametrize("step", [10, 145, 900, 1800, 3600])
def test_a_steady_station_has_complete_hours_at_any_cadence(step):
    bench = Bench()
    bench.fill(MIDNIGHT, hours=4, step=step)
    assert [hour.completeness for hour in bench.hours] == [1, 1, 1]


@pytest.mark.parametrize("minutes", [22, 24, 35, 40])
def test_a_cadence_that_does_not_divide_the_hour_loses_no_hour(minutes):
    bench = Bench()
    bench.fill(MIDNIGHT, hours=24, step=60 * minutes)
    assert all(hour.is_complete for hour in bench.hours[1:])


def test_an_hour_with_a_long_gap_is_published_as_incomplete_and_grades_nothing():
    bench = Bench()
    bench.fill(MIDNIGHT, hours=1)
    bench.send(MIDNIGHT + HOUR, pm25=300)
    bench.send(MIDNIGHT + 2 * HOUR, pm25=30)
    index = bench.published("index")[-1]
    assert (index["hour"]["completeness"], index["current"]["index"]) == (0.17, None)


def test_hours_follow_a_half_hour_zone():
    bench = Bench(zone=ZoneInfo("Asia/Kolkata"))
    bench.fill(MIDNIGHT, hours=2)
    assert bench.published("index")[-1]["hour"]["start"] == "2026-05-31T22:00:00+05:30"


def test_history_keeps_its_hours_by_count_whatever_their_age():
    history = History()
    for number in range(KEPT_HOURS + 5):
        history.add(number * HOUR, {"pm25": number})
    history.add(10**6 * HOUR, {"pm25": 1})
    pm25 = history.window((KEPT_HOURS + 5) * HOUR, KEPT_HOURS + 5)[:, 0]
    assert np.isnan(pm25[:6]).all()
    assert pm25[6:].tolist() == list(range(6, KEPT_HOURS + 5))
