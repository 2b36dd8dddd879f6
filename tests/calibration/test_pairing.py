import numpy as np
import pandas as pd
import pytest

from edgeaq.calibration.alignment import align
from edgeaq.errors import UserError
from edgeaq.times import HOUR
from tests.calibration.stations import table
from trainer.calibration import pair_hours


def apart(hours, offset=0):
    monitor = hours[["reference_pm25"]].rename(columns={"reference_pm25": "pm25"})
    return [table(hours.drop(columns="reference_pm25"))], table(monitor.shift(offset, "h"))


@pytest.mark.parametrize("offset", [0, -5, 8])
def test_a_decisive_clock_offset_is_corrected(hours, offset):
    pairs = pair_hours(*apart(hours, offset))
    assert pairs.alignment.shift == -offset * HOUR
    assert pairs.frame.reference.tolist() == hours.reference_pm25.tolist()


def test_a_clock_offset_that_the_noise_hides_is_left():
    noise = np.random.default_rng(0).normal(0, 0.3, (2, 500))
    sensor, reference = (
        dict(zip(range(0, 500 * HOUR, HOUR), each, strict=True))
        for each in noise + 5 + np.sin(np.arange(500) / 20)
    )
    assert align(sensor, {start + HOUR: value for start, value in reference.items()}).shift == 0


def test_a_shared_daily_cycle_is_no_clock_offset():
    hours, shared = np.arange(2000), np.random.default_rng(0).normal(size=2000)
    sensor, reference = (2 * np.sin((hours + lag) * np.pi / 12) + shared for lag in (0, 6))
    found = align(*(dict(zip((hours * HOUR).tolist(), each, strict=True)) for each in (sensor, reference)))
    assert max(found.correlations.values()) > found.correlation + 0.2
    assert found.shift == 0


def test_a_stated_clock_offset_overrules_the_scan(hours):
    assert pair_hours(*apart(hours, -5), shift_hours=0).alignment.shift == 0


def test_unrelated_series_are_refused(hours):
    noise = np.random.default_rng(0).uniform(5, 50, len(hours))
    with pytest.raises(UserError, match=r"unrelated.*r = -?0\.0"):
        pair_hours([table(hours.assign(reference_pm25=noise))], None)


def test_a_small_overlap_is_refused_with_both_periods(hours):
    with pytest.raises(UserError, match=r"barely overlap.*2026-03-02 to 2026-05-01.*2026-04-29 to"):
        pair_hours(*apart(hours, 58 * 24))


def test_a_dead_sensor_is_refused(hours):
    with pytest.raises(UserError, match="barely overlap"):
        pair_hours([table(hours.assign(pm25=999.9))], None)


@pytest.mark.parametrize(
    ("units", "complaint"),
    [
        (lambda hours: [table(hours.drop(columns="reference_pm25"))], "no reference"),
        (lambda hours: [table(hours.drop(columns="pm25"))], "has no pm25"),
        (lambda hours: [table(hours, zone=None)], "--timezone"),
        (lambda hours: [table(hours, daily=True)], "a row a day"),
        (lambda hours: [table(hours, basis="cf1"), table(hours, basis="atmospheric")], "one kind"),
    ],
)
def test_what_is_lacking_is_named(hours, units, complaint):
    with pytest.raises(UserError, match=complaint):
        pair_hours(units(hours.copy()), None)


def test_faulty_and_unpaired_hours_are_dropped_and_counted(hours):
    spoilt = hours.copy()
    spoilt.loc[spoilt.index[100:103], "pm25"] = 999.9
    spoilt.loc[spoilt.index[200:205], "reference_pm25"] = -999
    pairs = pair_hours([table(spoilt)], None)
    assert len(pairs.frame) == len(hours) - 8
    assert pairs.dropped["hours with no reference value"] == 5
    assert [count for reason, count in pairs.dropped.items() if "full scale" in reason] == [3]


def test_hours_are_local_where_the_zone_is_half_an_hour_off(hours):
    pairs = pair_hours([table(hours.shift(1, pd.Timedelta("30min")), zone="Asia/Kolkata")], None)
    assert pairs.frame.reference.tolist() == hours.reference_pm25.tolist()


def test_each_unit_is_paired_with_its_own_monitor_or_else_the_others(hours):
    units = [
        hours,
        hours.assign(reference_pm25=3 * hours.reference_pm25),
        hours.drop(columns="reference_pm25"),
    ]
    means = pair_hours(list(map(table, units)), None).frame.groupby("unit").reference.mean()
    assert (means / means[0]).tolist() == pytest.approx([1, 3, 2])
