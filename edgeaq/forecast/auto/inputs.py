"""The rows that the shipped networks read: one for each day or hour that is forecast.

The daemon makes them for one issue, and the trainer for many at once. How far ahead a row looks is one of
its inputs, so that one network serves every lead and every issue hour.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgeaq.forecast.auto.air import Air, describe_air
from edgeaq.forecast.auto.arrays import HOURS, Floats
from edgeaq.forecast.auto.weather import describe_outlook, describe_weather
from edgeaq.forecast.outlook import LEADS
from edgeaq.quantities import WEATHER
from edgeaq.readings.history import COLUMNS

HOURS_AHEAD = 24
HOURS_NEEDED = 18  # of PM2.5, which is most of a day
NEAR, FAR = 10, 40  # hours over which what is known at the issue fades, quickly and slowly
_WEATHER = [COLUMNS.index(name) for name in WEATHER]
_WEEKDAYS = np.array([0, 4, 5, 6])  # Monday, and Friday to Sunday. The others are alike.
_AHEAD = np.arange(HOURS_AHEAD)[None, :, None]
_FADINGS = {f"fading_{hours}h": np.exp(-_AHEAD / hours) for hours in (2, 6, 24)}


class Inputs(NamedTuple):
    """Groups of columns by name. Each broadcasts to (issue, row, column)."""

    level: Floats  # of each issue's Air. The networks predict the departure from it.
    groups: dict[str, Floats]
    rows: int  # of each issue

    @property
    def names(self) -> list[str]:
        return [f"{name}_{place}" for name, group in self.groups.items() for place in range(group.shape[-1])]

    def table(self, names: tuple[str, ...] | None = None) -> NDArray[np.float32]:
        """Return the named groups, or all of them, side by side."""
        groups = [self.groups[name] for name in names or self.groups]
        table = np.empty((len(self.level), self.rows, sum(each.shape[-1] for each in groups)), np.float32)
        start = 0
        for group in groups:
            table[..., start : (start := start + group.shape[-1])] = group
        return table


def can_issue(pm25: Floats, within: int = 24) -> NDArray[np.bool_]:
    """Tell whether rows of hourly PM2.5 have HOURS_NEEDED, one of them `within` so many hours of the end."""
    known = ~np.isnan(pm25[..., -HOURS:])
    return (known.sum(-1) >= HOURS_NEEDED) & known[..., -within:].any(-1)


def day_inputs(hours: Floats, hour: Floats, weekday: Floats, outlook: Floats) -> Inputs:
    """Return a row for each issue and each of the LEADS.

    For each issue, `hours` holds the HOURS hours before it by COLUMNS, `hour` the hours since the start of
    its day, `weekday` that day's number from Monday, and `outlook` the table of `Outlook.around`. A station's
    first forecast may come so late in the next day that `hour` is over 24.
    """
    air = describe_air(hours[:, -HOURS:, 0])
    station = describe_weather(hours[:, -HOURS:, _WEATHER], air.usual_hours)
    coming = describe_outlook(outlook, station)
    leads = np.array(LEADS)[None, :, None]
    hour = hour[:, None, None]
    wait = np.maximum(24 * leads - hour, 0)
    near, far, elapsed = np.exp(-wait / NEAR), np.exp(-wait / FAR), np.maximum(hour / 24 - leads, 0)
    latest, today, background = air.latest[:, None], air.today[:, None], air.background[:, None]
    anomaly, sensitivity = station.anomaly[:, None], station.sensitivity[:, None]
    has_outlook = coming.is_known.max(-1, keepdims=True)
    groups = {
        "air_level": air.level[:, None, None],
        "air_traits": air.traits[:, None],
        "air_horizon": np.concatenate([near, far, elapsed], -1),
        "air_clock": _clock(hour),
        "air_weekday": (weekday[:, None, None] + leads) % 7 == _WEEKDAYS,
        "air_latest": latest,
        "air_latest_near": latest * near,
        "air_latest_far": latest * far,
        "air_today": today,
        "air_today_near": today * near,
        "air_today_far": today * far,
        "air_background": background,
        "air_background_near": background * near,
        "air_peak": air.peak[:, None],
        "air_so_far": today[..., :1] * elapsed,
        "use_station": station.is_known.max(-1)[:, None, None] * (1 - has_outlook),
        "use_outlook": has_outlook,
        "station_known": station.is_known[:, None],
        "station_climate": station.climate[:, None],
        "station_anomaly": anomaly * far,
        "station_tendency": station.tendencies[:, None, :2].reshape(len(hours), 1, -1) * far,
        "station_change": station.tendencies[:, None, 2:].reshape(len(hours), 1, -1) * far,
        "station_effect": (sensitivity * anomaly).sum(-1, keepdims=True) * far,
        "outlook_known": coming.is_known,
        "outlook_climate": coming.climate,
        "outlook_anomaly": coming.anomaly,
        "outlook_change": coming.change,
        "outlook_next_change": coming.next_change,
        "outlook_anomaly_far": coming.anomaly * far,
        "outlook_from_today": coming.from_today * far,
        "outlook_effect": (sensitivity * coming.anomaly).sum(-1, keepdims=True),
    }
    return Inputs(air.level, groups, len(LEADS))


def hour_inputs(pm25: Floats, hour: Floats, weekday: Floats) -> Inputs:
    """Return a row for each issue and each of the next HOURS_AHEAD hours, from HOURS hours of PM2.5."""
    air = describe_air(pm25[:, -HOURS:])
    hour = hour[:, None, None] + _AHEAD
    state = np.concatenate([air.latest, air.today, air.peak, air.background], 1)[:, None]
    groups = {
        "traits": air.traits[:, None],
        "horizon": np.log(_AHEAD + 1),
        "clock": _clock(hour),
        "weekend": (weekday[:, None, None] + hour // 24) % 7 >= 5,
        "same_hour": _same_hour(air),
        **{name: state * fading for name, fading in _FADINGS.items()},
    }
    return Inputs(air.level, groups, HOURS_AHEAD)


def _clock(hour: Floats) -> Floats:
    return np.sin(hour * (np.pi / 12) + np.array([0, np.pi / 2]))


def _same_hour(air: Air) -> Floats:
    """Return what earlier days say of each coming hour."""
    columns = (
        air.cycle,
        air.recent_cycle,
        air.cycle * air.today[:, :1],
        air.yesterday,
        np.log(air.scatter + 0.02),
    )
    return np.array(columns).transpose(1, 2, 0)
