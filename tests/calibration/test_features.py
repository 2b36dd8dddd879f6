from math import isnan
from zoneinfo import ZoneInfo

import msgspec
import pytest

from edgeaq.calibration.features import DERIVED, FEATURES, MEASURED, Recent, feature_row
from edgeaq.readings.means import Hour
from edgeaq.times import HOUR

UTC = ZoneInfo("UTC")
AIR = {"pm25": 30.0, "pm10": 45.0, "humidity": 70.0, "temperature": 12.0}


def after(*hours, gap=0, zone=UTC):
    recent = Recent()
    for number, raw in enumerate(hours):
        silence = gap if number == len(hours) - 1 else 0
        recent.advance(Hour(number * HOUR, raw, 1.0, 1), (number + 1 + silence) * HOUR, zone)
    return recent


def features(inputs, recent, target="pm25"):
    return dict(zip(FEATURES, feature_row(target, inputs, recent), strict=True))


def test_with_no_past_nothing_has_changed():
    assert {value for name, value in features(AIR, Recent()).items() if "change" in name} == {0}


def test_a_step_leaves_short_memories_first():
    row = features({"pm25": 50.0}, after(*[{"pm25": 10.0}] * 48, *[{"pm25": 50.0}] * 3))
    assert row["change_1h"] == pytest.approx(0.1, abs=0.01)
    assert row["change_3h"] == pytest.approx(14.7, abs=0.1)
    assert row["change_24h"] == pytest.approx(35.3, abs=0.1)


def test_a_young_memory_is_a_plain_mean():
    assert features({"pm25": 25.0}, after({"pm25": 10.0}, {"pm25": 30.0}))["change_24h"] == 5


@pytest.mark.parametrize(("gap", "change"), [(3, 20), (12, 0), (-5, 0)])
def test_the_past_outlasts_a_short_gap_but_not_a_long_one_or_a_clock_set_back(gap, change):
    assert features({"pm25": 50.0}, after(AIR, AIR, gap=gap))["change_24h"] == change


@pytest.mark.parametrize("lost", ["pm10", "humidity", "temperature"])
def test_a_missing_input_costs_only_the_features_that_declare_it(lost):
    full = dict.fromkeys(MEASURED, 20.0)
    row = features({name: 20.0 for name in MEASURED if name != lost}, after(full))
    expected = {lost, *(name for name, needs in DERIVED.items() if lost in needs)}
    assert {name for name, value in row.items() if isnan(value)} == expected


def test_the_hour_of_day_is_the_stations():
    assert after(AIR, zone=ZoneInfo("Etc/GMT-5")).clock == (1, 0)  # 01:00 UTC is 06:00 there


def test_the_stored_state_is_small_and_exact():
    recent = after(*[{name: value + number / 7 for name, value in AIR.items()} for number in range(200)])
    stored = msgspec.json.encode(recent)
    assert len(stored) < 350
    assert msgspec.json.decode(stored, type=Recent) == recent
