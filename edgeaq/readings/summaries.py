"""Days and years of a station's hourly PM2.5, as an annual report gives them."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import date, timedelta
from statistics import fmean
from typing import NamedTuple
from zoneinfo import ZoneInfo

from edgeaq.scales import Scale
from edgeaq.times import HOUR, local_date, local_time

# The legal limit for a day's mean PM2.5 where each scale is used, in µg/m³.
DAILY_LIMITS = {
    "cn-2012": 75,  # GB 3095-2012, grade II
    "cn-2026": 60,  # GB 3095-2026, grade II, first stage
    "us-2024": 35,  # the 24-hour NAAQS
    "eu-2024": 25,  # Directive (EU) 2024/2881, to be met from 2030
    "in-2014": 60,  # India's NAAQS of 2009
}


UsableHour = tuple[float, float | None]  # the raw PM2.5, and the calibrated if a model ran


class DaySummary(NamedTuple):
    """The means, the level and the verdict are None if the day has fewer hours than its scale needs."""

    day: date
    hours: int
    calibrated_hours: int
    capture: float  # the share of the day's hours that are usable
    mean_pm25: float | None = None  # as published: calibrated where a model ran, and else raw
    mean_raw_pm25: float | None = None
    level: int | None = None
    over_limit: bool | None = None


class YearSummary(NamedTuple):
    """The means are those of the days that have one."""

    year: int
    hours: int
    calibrated_hours: int
    capture: float  # the share of usable hours, in as much of the year as the report covers
    mean_pm25: float | None
    mean_raw_pm25: float | None
    highest_day_pm25: float | None
    days: int
    days_over_limit: int


def day_summaries(
    hours: Mapping[int, UsableHour], span: range, zone: ZoneInfo, scale: Scale, limit: int
) -> Iterator[DaySummary]:
    """Yield each local day that `span` touches, from the usable hours by their start.

    A day is over the limit if its mean is, once rounded to a whole number as the standards do.
    """
    by_number = {start // HOUR: hour for start, hour in hours.items()}
    first, last = (local_date(moment, zone) for moment in (span.start, span.stop - 1))
    for day in (first + timedelta(count) for count in range((last - first).days + 1)):
        numbers = range(local_time(day, zone) // HOUR, local_time(day + timedelta(1), zone) // HOUR)
        usable = [by_number[number] for number in numbers if number in by_number]
        published = [max(raw, 0.0) if calibrated is None else calibrated for raw, calibrated in usable]
        calibrated_hours = sum(calibrated is not None for _, calibrated in usable)
        counts = day, len(usable), calibrated_hours, len(usable) / max(len(numbers), 1)
        graded = scale.daily_value("pm25", published)
        if graded is None:
            yield DaySummary(*counts)
        else:
            mean, level = fmean(published), scale.pm25_level(graded)
            yield DaySummary(*counts, mean, fmean([raw for raw, _ in usable]), level, round(mean) > limit)


def year_summary(days: Sequence[DaySummary], period: range, zone: ZoneInfo) -> YearSummary:
    """Return the summary of one year's days. `period` is the time that the report covers."""
    year = days[0].day.year
    start, end = (local_time(date(each, 1, 1), zone) for each in (year, year + 1))
    hours = sum(day.hours for day in days)
    possible = max((min(end, period.stop) - max(start, period.start)) // HOUR, hours, 1)
    means = [day.mean_pm25 for day in days if day.mean_pm25 is not None]
    raw = [day.mean_raw_pm25 for day in days if day.mean_raw_pm25 is not None]
    return YearSummary(
        year=year,
        hours=hours,
        calibrated_hours=sum(day.calibrated_hours for day in days),
        capture=hours / possible,
        mean_pm25=fmean(means) if means else None,
        mean_raw_pm25=fmean(raw) if raw else None,
        highest_day_pm25=max(means, default=None),
        days=len(means),
        days_over_limit=sum(bool(day.over_limit) for day in days),
    )
