"""A station's weather and its outlook, as changes and anomalies that mean the same in every city.

The last axis of each array runs over SERIES, and whatever is not known is 0.
"""

from typing import NamedTuple

import numpy as np

from edgeaq.forecast.auto.arrays import DAYS, Floats, mean, otherwise, ratio, span_weights
from edgeaq.forecast.features import DEW_POINT, MOST_RAIN, dew_point
from edgeaq.forecast.outlook import RECENT_HOURS
from edgeaq.quantities import WEATHER

SERIES = (*WEATHER, DEW_POINT)
# About one usual day-to-day anomaly of each series: °C, %, hPa, two logarithms, and °C.
UNITS = np.array([3, 10, 5, 0.3, 1, 3])
REACH = 5.0  # of those units. What lies further out is more likely a fault than weather.
RIDGE = 100.0  # shrinks a station's sensitivities about as much as four weeks of data support them
_RAIN = WEATHER.index("precipitation")
_ABSOLUTE = [SERIES.index(name) for name in ("temperature", "humidity", "precipitation")]
_MILD = np.array([15 / 3, 70 / 10, -3])  # in UNITS: 15 °C, 70% and almost no rain
_SPANS = span_weights(
    RECENT_HOURS, [(1, 0), (3, 0), (4, 3), (6, 0), (27, 24), (24, 0), (48, 24), (RECENT_HOURS, 0)]
).T


class StationWeather(NamedTuple):
    is_known: Floats  # over the last day
    anomaly: Floats  # of the last day, from the four weeks
    tendencies: Floats  # by issue, kind of change and series
    climate: Floats  # the last day's temperature, humidity and rain, less mild ones
    sensitivity: Floats  # the slopes of logged PM2.5 on the series, over the four weeks
    means: Floats  # of the last day, the last RECENT_HOURS and the four weeks. These are NaN if not known.


class ComingWeather(NamedTuple):
    """By issue, lead and series."""

    is_known: Floats
    anomaly: Floats  # from the station's four weeks, or without that sensor from the provider's last days
    change: Floats  # from the day before
    next_change: Floats  # into the day after
    from_today: Floats
    climate: Floats


def describe_weather(weather: Floats, usual_hours: Floats) -> StationWeather:
    """Describe HOURS hourly means by WEATHER for each issue. `usual_hours` is that of its Air."""
    issues = len(weather)
    quarters = mean(weather.reshape(issues, DAYS, 4, 6, -1), 3)
    is_counter = mean(quarters[..., _RAIN].reshape(issues, -1), 1) > MOST_RAIN
    recent = weather[:, -RECENT_HOURS:]
    spans = ratio(_SPANS @ otherwise(recent), _SPANS @ ~np.isnan(recent))
    spans[is_counter, :, _RAIN] = quarters[is_counter, ..., _RAIN] = np.nan
    hour, three, earlier, six, yesterday, day, day_before, days = _scaled(spans).swapaxes(0, 1)
    month, quarters = mean(_scaled(mean(quarters, 2)), 1), _scaled(quarters)
    quarters -= mean(quarters, 1)[:, None]  # takes out the daily cycle
    hour, is_known = otherwise(hour, three), ~np.isnan(day)
    tendencies = (
        hour - earlier,
        quarters[:, -1, -1],
        day - day_before,
        hour - day,
        three - yesterday,
        six - day,
    )
    return StationWeather(
        is_known * 1.0,
        _bounded(day - month),
        _bounded(np.stack(tendencies, 1)),
        _bounded(day[:, _ABSOLUTE] - _MILD),
        _sensitivity(_bounded(quarters), usual_hours) * is_known,
        np.where(is_known[:, None], np.stack([day, days, month], 1), np.nan),
    )


def describe_outlook(outlook: Floats, station: StationWeather) -> ComingWeather:
    """Describe each issue's table of `Outlook.around`.

    A provider's wind or pressure is not the station's, so each is measured from its own last days.
    """
    table = _scaled(outlook)
    coming, (day, days, month) = table[:, 2:], station.means.swapaxes(0, 1)
    is_known = ~np.isnan(coming).any(1, keepdims=True)
    coming = np.where(is_known, coming, np.nan)
    recent = otherwise(otherwise(table[:, 0], days), mean(coming, 1))
    today = otherwise(otherwise(day - days, table[:, 1] - recent))[:, None]
    ahead = coming - recent[:, None]
    changes = np.diff(ahead, axis=1, prepend=today, append=ahead[:, -1:])
    return ComingWeather(
        is_known.astype(float),
        _bounded(ahead + otherwise(days - month)[:, None]),
        *(_bounded(changes[:, :-1]), _bounded(changes[:, 1:]), _bounded(ahead - today)),
        _bounded(coming[..., _ABSOLUTE] - _MILD),
    )


def _scaled(weather: Floats) -> Floats:
    """Turn a last axis by WEATHER into one by SERIES, in UNITS. Wind and rain vary by factors."""
    temperature, humidity, pressure, wind, rain = np.moveaxis(weather, -1, 0)
    wind, rain = np.log(np.maximum(wind, 0) + 0.5), np.log(np.maximum(rain, 0) + 0.03)
    return (
        np.stack([temperature, humidity, pressure, wind, rain, dew_point(temperature, humidity)], -1) / UNITS
    )


def _bounded(values: Floats) -> Floats:
    return otherwise(values).clip(-REACH, REACH)


def _sensitivity(quarters: Floats, usual_hours: Floats) -> Floats:
    """Return the ridge regression of six-hour anomalies of PM2.5 on those of the weather."""
    issues = len(quarters)
    pm25 = mean(usual_hours.reshape(issues, DAYS, 4, 6), 3)
    pm25 = (pm25 - mean(pm25, 1)[:, None]).reshape(issues, -1, 1)
    weather = quarters.reshape(issues, -1, len(SERIES)) * ~np.isnan(pm25)
    across = weather.swapaxes(1, 2)
    slopes = np.linalg.solve(across @ weather + RIDGE * np.eye(len(SERIES)), across @ otherwise(pm25))
    return slopes[..., 0].astype(float)
