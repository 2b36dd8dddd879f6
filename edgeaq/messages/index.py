"""The index message: a closed hour, the index as it stands, the day so far and the last finished day."""

from collections.abc import Callable
from datetime import timedelta
from functools import lru_cache
from typing import NamedTuple
from zoneinfo import ZoneInfo

from typing_extensions import TypedDict

from edgeaq.readings.history import COLUMNS, History
from edgeaq.readings.means import Hour
from edgeaq.scales import Means, Scale
from edgeaq.scales.averaging import Hours, valid
from edgeaq.scales.grade import Grade, grade
from edgeaq.scales.scale import WINDOW_HOURS, Windows
from edgeaq.times import HOUR, iso, local_date, local_time


class HourMean(TypedDict):
    """The hour that has just closed."""

    start: str
    pm25: float | None
    """Its mean in µg/m³, complete or not."""
    completeness: float
    """From 0 to 1. An hour under 0.75 counts toward no index."""


class Period(Grade):
    """The index of a period. Its window, PM2.5 and completeness are those of the PM2.5 sub-index."""

    start: str
    end: str
    window: str
    """1h, 24h or nowcast. For a day, 1h means its worst hour."""
    pm25: float | None
    completeness: float
    """The share of the period's hours that have a PM2.5 mean."""
    means: Means
    """The concentrations that were graded, by pollutant and window."""
    reason: str | None
    """Why a pollutant that the station measures has no value."""


class IndexMessage(TypedDict):
    """Published when an hour closes."""

    time: str
    """The end of that hour."""
    scale: str
    calibrated: bool
    """False when PM2.5 is the sensor's raw value, which may be wrong by half."""
    hour: HourMean
    current: Period
    """Over the scale's own window for real-time reports."""
    today: Period
    """The calendar day so far. It has a value once it has enough hours, and that may still change."""
    yesterday: Period
    """The last finished day, from the midnight that ends it."""


class Span(NamedTuple):
    start: str
    end: str
    hours: int


def index_message(
    scale: Scale, zone: ZoneInfo, history: History, hour: Hour, calibrated: bool
) -> IndexMessage:
    """Call it after a complete hour has been added to `history`, which holds only values fit to be graded."""
    end = hour.start + HOUR
    current, today, yesterday, hours_today = _spans(end, zone, scale.current_windows["pm25"][0])
    series = _series(scale, history, end, max(24, yesterday.hours + hours_today))
    midnight = len(series["pm25"]) - hours_today
    so_far = {name: hours[midnight:] for name, hours in series.items()}
    finished = {name: hours[midnight - yesterday.hours : midnight] for name, hours in series.items()}
    pm25 = hour.calibrated.get("pm25", None if calibrated else hour.raw.get("pm25"))
    return {
        "time": current.end,
        "scale": scale.name,
        "calibrated": calibrated,
        "hour": {
            "start": iso(hour.start, zone),
            "pm25": None if pm25 is None else round(pm25, 2),
            "completeness": round(hour.completeness, 2),
        },
        "current": _current(scale, current, series),
        "today": _day(scale, today, so_far, {}),
        "yesterday": _day(scale, yesterday, finished, so_far),
    }


@lru_cache(64)  # a fleet's stations all close the same hour
def _spans(end: int, zone: ZoneInfo, window: str) -> tuple[Span, Span, Span, int]:
    """The current window, today and yesterday, and how many of today's hours have ended."""

    def span(start: int, end: int) -> Span:
        return Span(iso(start, zone), iso(end, zone), (end - start) // HOUR)

    today = local_date(end, zone)
    before, midnight, after = (local_time(today + timedelta(days), zone) for days in (-1, 0, 1))
    current = span(end - WINDOW_HOURS[window] * HOUR, end)
    return current, span(midnight, after), span(before, midnight), (end - midnight) // HOUR


def _series(scale: Scale, history: History, end: int, hours: int) -> dict[str, Hours]:
    """The hours of PM2.5, and of each other pollutant that the scale grades and the station has."""
    table = history.window(end, hours).T
    is_measured = (table == table).any(axis=1).tolist()
    return {
        name: table[column].tolist()
        for column, name in enumerate(COLUMNS)
        if name == "pm25" or (is_measured[column] and name in scale.daily_windows)
    }


def _current(scale: Scale, span: Span, series: dict[str, Hours]) -> Period:
    def shortfall(name: str, window: str) -> str:
        length = 3 if window == "nowcast" else WINDOW_HOURS[window]
        if length == 1:
            return "the last hour is incomplete"
        count = len(valid(series[name][-length:]))
        return f"{count} of the last {length} hours are complete, and {scale.needed_in(window)} are needed"

    def mean(name: str, window: str) -> float | None:
        return scale.current_mean(window, series[name])

    return _period(scale, span, series, scale.current_windows, mean, shortfall)


def _day(scale: Scale, span: Span, day: dict[str, Hours], after: dict[str, Hours]) -> Period:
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
) -> Period:
    means: Means = {}
    reasons = []
    for name in series:
        found = {window: value for window in windows[name] if (value := mean(name, window)) is not None}
        if windows[name][0] in found:
            means[name] = found
        else:
            reasons.append(f"{name}: {shortfall(name, windows[name][0])}")
    shown = {name: {window: round(value, 2) for window, value in means[name].items()} for name in means}
    window = windows["pm25"][0]
    return {
        "start": span.start,
        "end": span.end,
        "window": window,
        "pm25": shown["pm25"][window] if "pm25" in shown else None,
        "completeness": round(len(valid(series["pm25"][-span.hours :])) / span.hours, 2),
        **grade(scale, scale.index(means)),
        "means": shown,
        "reason": "; ".join(reasons) or None,
    }
