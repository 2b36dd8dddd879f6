"""The figures by which days are graded."""

from collections.abc import Iterable, Mapping
from datetime import date, timedelta
from math import ceil, nan
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray

from edgeaq.forecast.prediction import Grade
from edgeaq.quantities import Values
from edgeaq.readings.history import COLUMNS
from edgeaq.scales import Index, Scale, averaging
from edgeaq.times import HOUR, local_time

MIDNIGHT = 24  # the issue hour of a model that reads whole days
DAY_INPUTS = (*(f"{name}_day" for name in COLUMNS), "index_day")


def issue_time(day: date, issue_hour: int, zone: ZoneInfo) -> int:
    """Return when the clocks show `issue_hour` on `day`. MIDNIGHT is the end of that day."""
    return local_time(day + timedelta(issue_hour // 24), zone, issue_hour % 24)


def day_length(day: date, zone: ZoneInfo) -> int:
    """Return the hours in a local day, which are 23 or 25 when the clocks change."""
    return (issue_time(day, MIDNIGHT, zone) - local_time(day, zone)) // HOUR


def graded_pollutants(scale: Scale, grade: Grade) -> list[str]:
    return ["pm25"] if grade == "pm25" else [name for name in COLUMNS if name in scale.daily_windows]


def daily_values(hours: NDArray[np.float64], scale: Scale, pollutants: Iterable[str]) -> Values:
    """Return the scale's figure for each pollutant that has enough of a day's hours, given by COLUMNS."""
    values = {name: _daily_value(name, hours[:, COLUMNS.index(name)].tolist(), scale) for name in pollutants}
    return {name: value for name, value in values.items() if value is not None}


def index_of(values: Mapping[str, float], scale: Scale, grade: Grade) -> Index | None:
    """Return the index of a day with these `daily_values`, or None if one that the grade takes is missing."""
    names = graded_pollutants(scale, grade)
    if any(name not in values for name in names):
        return None
    return scale.daily_index({name: values[name] for name in names})


def day_index(hours: NDArray[np.float64], scale: Scale, grade: Grade) -> Index | None:
    return index_of(daily_values(hours, scale, graded_pollutants(scale, grade)), scale, grade)


def day_inputs(hours: NDArray[np.float64], scale: Scale) -> list[float]:
    """Return what the papers' methods read of a finished day, by DAY_INPUTS, with NaN for what it lacks."""
    graded = daily_values(hours, scale, graded_pollutants(scale, "aqi"))
    means = {
        name: averaging.mean(column, scale.hours_needed)
        for name, column in zip(COLUMNS, hours.T.tolist(), strict=True)
        if name not in scale.daily_windows
    }
    index = index_of(graded, scale, "aqi")
    figures = map((means | graded).get, COLUMNS)
    return [nan if figure is None else figure for figure in (*figures, index and index.value)]


def persistence_level(hours: NDArray[np.float64], issue_hour: int, scale: Scale, grade: Grade) -> int | None:
    """Return the level of the day so far, which persistence repeats, from the hours before an issue."""
    today, values = hours[-max(issue_hour, 12) :], {}
    for name in graded_pollutants(scale, grade):
        if known := averaging.valid(today[:, COLUMNS.index(name)].tolist()):
            # Whole repeats make a complete day with the same mean, so that the scale's own rule applies.
            values[name] = _daily_value(name, known * ceil(24 / len(known)), scale) or 0.0
    index = index_of(values, scale, grade)
    return index.level if index else None


def _daily_value(pollutant: str, hours: list[float], scale: Scale) -> float | None:
    """Return a day's figure. The US ozone day runs into the next morning, for which this one stands in."""
    return scale.daily_value(pollutant, hours, after=hours)
