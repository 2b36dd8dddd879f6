"""The calendar of a station's daily levels."""

from calendar import monthrange
from collections.abc import Iterable, Sequence
from datetime import date
from typing import NamedTuple

from edgeaq.scales import Scale

MONTHS = 12


class CalendarDay(NamedTuple):
    day: date
    pm25: float | None  # the figure by which the scale grades a day
    level: int | None


def first_calendar_day(today: date) -> date:
    year, month = divmod(today.year * 12 + today.month - MONTHS, 12)
    return date(year, month + 1, 1)


def calendar_months(
    hours_by_day: Iterable[tuple[date, Sequence[float]]], today: date, scale: Scale
) -> list[list[CalendarDay]]:
    """Return the days of each month since the first day with a level. Today has none, as it is not over."""
    figures = {day: scale.daily_value("pm25", hours) for day, hours in hours_by_day if day < today}
    first = min((day for day, pm25 in figures.items() if pm25 is not None), default=None)
    if first is None:
        return []
    months = []
    for count in range(first.year * 12 + first.month - 1, today.year * 12 + today.month):
        year, month = count // 12, count % 12 + 1
        days = (date(year, month, number + 1) for number in range(monthrange(year, month)[1]))
        months.append([_graded(day, figures.get(day), scale) for day in days])
    return months


def _graded(day: date, pm25: float | None, scale: Scale) -> CalendarDay:
    return CalendarDay(day, pm25, None if pm25 is None else scale.pm25_level(pm25))
