"""The figures by which days are graded."""

from collections.abc import Iterable, Mapping
from datetime import date, timedelta
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray

from edgeaq.forecast.prediction import Grade
from edgeaq.history import COLUMNS
from edgeaq.quantities import Values
from edgeaq.scales import Scale
from edgeaq.times import HOUR, local_time

MIDNIGHT = 24  # the issue hour of a model that reads whole days


def issue_time(day: date, issue_hour: int, zone: ZoneInfo) -> int:
    return local_time(day + timedelta(issue_hour // 24), zone, issue_hour % 24)


def day_length(day: date, zone: ZoneInfo) -> int:
    """In hours: 23 or 25 when the clocks change."""
    return (issue_time(day, MIDNIGHT, zone) - local_time(day, zone)) // HOUR


def graded_pollutants(scale: Scale, grade: Grade) -> list[str]:
    return ["pm25"] if grade == "pm25" else [name for name in COLUMNS if name in scale.daily_windows]


def daily_values(hours: NDArray[np.float64], scale: Scale, pollutants: Iterable[str]) -> Values:
    """The scale's figure for each pollutant that has enough of these hours, which are by COLUMNS."""
    values = {name: scale.daily_value(name, hours[:, COLUMNS.index(name)].tolist()) for name in pollutants}
    return {name: value for name, value in values.items() if value is not None}


def level_of(values: Mapping[str, float], scale: Scale, grade: Grade) -> int | None:
    """The level of a day with these `daily_values`, or None if one that the grade takes is missing."""
    names = graded_pollutants(scale, grade)
    if any(name not in values for name in names):
        return None
    return scale.daily_index({name: values[name] for name in names}).level


def persistence_level(hours: NDArray[np.float64], issue_hour: int, scale: Scale, grade: Grade) -> int | None:
    """The level of the day so far, from the hours before an issue. Repeating it is the forecast to beat."""
    today = hours[-max(issue_hour, 12) :]
    values = {}
    for name in graded_pollutants(scale, grade):
        column = today[:, COLUMNS.index(name)]
        known = column[~np.isnan(column)]
        # Repeating the known hours fills a whole day, so that the scale's own averaging applies.
        if (
            known.size
            and (value := scale.daily_value(name, known.repeat(-(-24 // known.size)).tolist())) is not None
        ):
            values[name] = value
    return level_of(values, scale, grade)
