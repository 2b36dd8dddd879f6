"""A station's air quality index: as it stands, for the day so far, and for the last finished day."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from functools import lru_cache
from typing import NamedTuple
from zoneinfo import ZoneInfo

from edgeaq.readings.history import COLUMNS, History
from edgeaq.readings.means import Hour
from edgeaq.scales import Index, Means, Scale
from edgeaq.scales.averaging import Hours, valid
from edgeaq.scales.scale import WINDOW_HOURS, Windows
from edgeaq.times import HOUR, local_date, local_time


class Span(NamedTuple):
    start: int
    end: int

    @property
    def hours(self) -> int:
        return (self.end - self.start) // HOUR


@dataclass(slots=True)
class PeriodIndex:
    span: Span
    window: str  # of PM2.5
    completeness: float  # the share of the period's hours that have a PM2.5 mean
    means: Means  # the concentrations that were graded
    index: Index | None
    shortfalls: list[str]  # why a pollutant that the station measures has no value


@dataclass(frozen=True, slots=True)
class Indices:
    """The event of an hour's end, or of a revision of the days that it reports."""

    scale: Scale
    hour: Hour
    is_calibrated: bool
    untrusted: list[str]  # the pollutants that the station measures and the scale grades, but are left out
    current: PeriodIndex
    today: PeriodIndex
    yesterday: PeriodIndex


def reach_of(end: int, zone: ZoneInfo) -> int:
    """Return the start of the earliest hour that the indices at `end` read: that of yesterday."""
    return _spans(end, zone, "1h")[2].start


def indices_of(scale: Scale, zone: ZoneInfo, history: History, hour: Hour, is_calibrated: bool) -> Indices:
    """Return the indices at the end of `hour`. `history` holds only values fit to be graded."""
    end = hour.start + HOUR
    current, today, yesterday = _spans(end, zone, scale.current_windows["pm25"][0])
    hours_today = (end - today.start) // HOUR
    series = _series(scale, history, end, max(24, yesterday.hours + hours_today))
    midnight = len(series["pm25"]) - hours_today
    so_far = {name: hours[midnight:] for name, hours in series.items()}
    finished = {name: hours[midnight - yesterday.hours : midnight] for name, hours in series.items()}
    graded = {*series, *hour.calibrated}
    return Indices(
        scale,
        hour,
        is_calibrated,
        [name for name in scale.daily_windows if name in hour.raw and name not in graded],
        _current(scale, current, series),
        _day(scale, today, so_far, {}),
        _day(scale, yesterday, finished, so_far),
    )


@lru_cache(64)  # a fleet's stations all close the same hour
def _spans(end: int, zone: ZoneInfo, window: str) -> tuple[Span, Span, Span]:
    """Return the current window, today and yesterday."""
    today = local_date(end, zone)
    before, midnight, after = (local_time(today + timedelta(days), zone) for days in (-1, 0, 1))
    return Span(end - WINDOW_HOURS[window] * HOUR, end), Span(midnight, after), Span(before, midnight)


def _series(scale: Scale, history: History, end: int, hours: int) -> dict[str, Hours]:
    """Return the hours of PM2.5, and of each other pollutant that the scale grades and the station has."""
    table = history.window(end, hours).T
    is_measured = (table == table).any(axis=1).tolist()
    return {
        name: table[column].tolist()
        for column, name in enumerate(COLUMNS)
        if name == "pm25" or (is_measured[column] and name in scale.daily_windows)
    }


def _current(scale: Scale, span: Span, series: dict[str, Hours]) -> PeriodIndex:
    def shortfall(name: str, window: str) -> str:
        length = 3 if window == "nowcast" else WINDOW_HOURS[window]
        if length == 1:
            return "the last hour is incomplete"
        count = len(valid(series[name][-length:]))
        return f"{count} of the last {length} hours are complete, and {scale.needed_in(window)} are needed"

    def mean(name: str, window: str) -> float | None:
        return scale.current_mean(window, series[name])

    return _period(scale, span, series, scale.current_windows, mean, shortfall)


def _day(scale: Scale, span: Span, day: dict[str, Hours], after: dict[str, Hours]) -> PeriodIndex:
    def shortfall(name: str, window: str) -> str:
        if window == "8h":
            return "too few of the day's 8-hour means are complete"
        count = len(valid(day[name]))
        return f"{count} of the day's {span.hours} hours are complete, and {scale.hours_needed} are needed"

    def mean(name: str, window: str) -> float | None:
        return scale.daily_mean(name, window, day[name], after.get(name, ()))

    return _period(scale, span, day, scale.daily_windows, mean, shortfall)


def _period(
    scale: Scale,
    span: Span,
    series: dict[str, Hours],
    windows: Windows,
    mean: Callable[[str, str], float | None],
    shortfall: Callable[[str, str], str],
) -> PeriodIndex:
    means: Means = {}
    shortfalls = []
    for name in series:
        found = {window: value for window in windows[name] if (value := mean(name, window)) is not None}
        if windows[name][0] in found:
            means[name] = found
        else:
            shortfalls.append(f"{name}: {shortfall(name, windows[name][0])}")
    completeness = len(valid(series["pm25"][-span.hours :])) / span.hours
    return PeriodIndex(span, windows["pm25"][0], completeness, means, scale.index(means), shortfalls)
