import pandas as pd
import pytest

from edgeaq.quantities import Reading
from edgeaq.readings.quality import PM_FAULTS
from edgeaq.stations.stream import Batch, Stream
from edgeaq.times import DAY, HOUR
from tests.core.bench import ZONE


def screen_all(rows, step=600):
    """The flags and usable values of each row."""
    stream = Stream(ZONE)
    answers = (stream.admit(Reading("roof", None, row), n * step, Batch()) for n, row in enumerate(rows))
    return [(answer.reading.flags, answer.values) for answer in answers]


@pytest.mark.parametrize(
    ("before", "pm25", "is_used"), [(80, -1, False), (3, -1, False), (80, -4, False), (3, -4, True)]
)
def test_a_mark_for_no_value_is_not_clean_air(before, pm25, is_used):
    results = screen_all([{"pm25": before}] + [{"pm25": pm25}] * 30)
    assert results[-1] == (([], {"pm25": pm25}) if is_used else (["bad_pm25"], {}))


@pytest.mark.parametrize(
    ("pm25", "flag"), [(-100, "out_of_range"), (65535, "out_of_range"), (-1, "bad_pm25")]
)
def test_impossible_pm_is_dropped_and_the_climate_kept(pm25, flag):
    assert screen_all([{"pm25": pm25, "humidity": 50}]) == [([flag], {"humidity": 50})]


@pytest.mark.parametrize("pm25", [-2, 0, 850, 1400])
def test_clean_air_and_thick_smoke_are_no_faults(pm25):
    assert screen_all([{"pm25": pm25}]) == [([], {"pm25": pm25})]


def test_a_bad_input_costs_that_input_alone():
    assert screen_all([{"pm25": 9, "pressure": 99_412}]) == [(["bad_pressure"], {"pm25": 9})]


@pytest.mark.parametrize("step", [10, 600, HOUR])
def test_stuck_pm_is_found_after_four_hours_at_any_cadence_and_recovers(step):
    results = screen_all([{"pm25": 37}] * (4 * HOUR // step + 1) + [{"pm25": 38}], step)
    assert [flags for flags, _ in results[-3:]] == [[], ["stuck"], []]


def test_the_same_value_after_a_long_silence_is_not_stuck():
    assert screen_all([{"pm25": 37}] * 2, step=DAY)[-1][0] == []


def test_a_day_of_the_same_low_whole_number_is_clean_air():
    assert not any(flags for flags, _ in screen_all([{"pm25": 2}] * 144))


def test_a_week_near_zero_is_a_fault_though_the_value_moves():
    results = screen_all([{"pm25": 0.1}, {"pm25": 0.4}] * 85, step=HOUR)
    assert (results[3 * 24][0], results[-1][0]) == ([], ["near_zero"])


def test_stuck_humidity_is_dropped_and_is_no_sign_of_fog():
    results = screen_all([{"pm25": 40 + number, "humidity": 99.9} for number in range(25)], step=HOUR)
    assert results[0] == (["likely_fog"], {"pm25": 40, "humidity": 99.9})
    assert results[18] == (["likely_fog"], {"pm25": 58})
    assert results[-1] == (["humidity_stuck"], {"pm25": 64})


@pytest.mark.parametrize(
    ("channels", "suspect"),
    [([(80, 0)], "b"), ([(300, 8)], "a"), ([(290, 300), (8, 300)], "a"), ([(9, 8), (8, 300)], "b")],
)
def test_disagreeing_channels_name_the_suspect(channels, suspect):
    flags, values = screen_all([{"pm25": (a + b) / 2, "pm25_a": a, "pm25_b": b} for a, b in channels])[-1]
    assert (flags, values) == (["channels_disagree", f"channel_{suspect}_suspect"], {})


def test_channels_may_differ_a_little_in_clean_air():
    assert screen_all([{"pm25": 3, "pm25_a": 1, "pm25_b": 5}])[0][0] == []


def test_under_one_percent_of_real_hours_are_dropped(real_data):
    sites = [path for path in (real_data / "colocation").glob("*.csv") if path.stem != "sites"]
    assert sites
    for path in sites:
        results = screen_all([{"pm25": pm25} for pm25 in pd.read_csv(path).pm25.dropna()], step=HOUR)
        assert sum(bool(PM_FAULTS.keys() & flags) for flags, _ in results) < 0.01 * len(results), path.stem
