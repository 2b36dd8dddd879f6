"""A table gives the hours that the daemon would have made of its rows."""

import pandas as pd

from tests.core.bench import MIDNIGHT, ZONE
from trainer.offline.history import kept_hours
from trainer.offline.streaming import screened_hours
from trainer.tables import Table


def hourly(minute=0, **columns):
    times = pd.date_range(pd.Timestamp(MIDNIGHT + 60 * minute, unit="s", tz="UTC"), periods=4, freq="h")
    return pd.DataFrame(columns, times, dtype=float)


def test_a_forecast_learns_from_an_exports_calibrated_values_alone():
    raw = hourly(pm25=[80, 82, 84, 86], pm10=[90] * 4, humidity=[50, 51, 52, 53])
    hours = kept_hours(Table(raw, calibrated=hourly(pm25=[None, 41, 42, 43])), ZONE)
    assert list(hours.means.values()) == [{"pm25": 40 + n, "humidity": 50 + n} for n in (1, 2, 3)]


def test_an_hourly_row_is_its_hour_at_whatever_minute_it_is_stamped():
    hours = screened_hours(hourly(30, pm25=[10, 200, 30, 40]), ZONE).hours
    assert [(hour.start - MIDNIGHT, hour.raw["pm25"]) for hour in hours[:2]] == [(0, 10), (3600, 200)]


def test_a_saturated_hour_trains_no_calibration_but_counts_in_a_history():
    frame = hourly(pm25=[300, 999.9, 400, 40])
    assert [hour.raw["pm25"] for hour in screened_hours(frame, ZONE).hours] == [300, 400, 40]
    assert len(kept_hours(Table(frame), ZONE).means) == 4
