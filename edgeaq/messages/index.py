"""The index message: a closed hour, the index as it stands, the day so far and the last finished day."""

from functools import lru_cache
from zoneinfo import ZoneInfo

from typing_extensions import TypedDict

from edgeaq.scales import Means, Scale
from edgeaq.scales.grade import Grade, grade
from edgeaq.stations.index import Indices, PeriodIndex
from edgeaq.times import HOUR, MINUTE, iso

NEXT_IS_DUE_AFTER = HOUR + 15 * MINUTE

_iso = lru_cache(64)(iso)  # a fleet's stations all report the same periods


class HourMean(TypedDict):
    """The hour that has just closed."""

    start: str
    pm25: float | None
    """Its mean in µg/m³, complete or not."""
    completeness: float
    """From 0 to 1. An hour under 0.75 counts toward no index."""
    flags: list[str]
    """Of any of its readings. With `saturated`, its mean is a lower bound."""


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
    """Published when an hour ends, and again when late readings change it, today or yesterday."""

    time: str
    """The end of that hour."""
    valid_until: str
    """When the next message is overdue. After that, `current` is not the air now."""
    scale: str
    calibrated: bool
    """False when PM2.5 is the sensor's raw value, which may be wrong by half."""
    left_out: list[str]
    """The pollutants that the station measures, but that are neither calibrated nor `trusted`."""
    hour: HourMean
    current: Period
    """Over the scale's own window for real-time reports."""
    today: Period
    """The calendar day so far. It has a value once it has enough hours, and that may still change."""
    yesterday: Period
    """The last finished day, from the midnight that ends it."""


def index_message(indices: Indices, zone: ZoneInfo) -> IndexMessage:
    scale, hour = indices.scale, indices.hour
    pm25 = hour.calibrated.get("pm25")
    return {
        "time": _iso(hour.start + HOUR, zone),
        "valid_until": _iso(hour.start + HOUR + NEXT_IS_DUE_AFTER, zone),
        "scale": scale.name,
        "calibrated": indices.is_calibrated,
        "left_out": indices.untrusted,
        "hour": {
            "start": _iso(hour.start, zone),
            "pm25": None if pm25 is None else round(pm25, 2),
            "completeness": round(hour.completeness, 2),
            "flags": list(hour.flags),
        },
        "current": _period(indices.current, scale, zone),
        "today": _period(indices.today, scale, zone),
        "yesterday": _period(indices.yesterday, scale, zone),
    }


def _period(period: PeriodIndex, scale: Scale, zone: ZoneInfo) -> Period:
    means = {
        name: {window: round(value, 2) for window, value in by_window.items()}
        for name, by_window in period.means.items()
    }
    return {
        "start": _iso(period.span.start, zone),
        "end": _iso(period.span.end, zone),
        "window": period.window,
        "pm25": means["pm25"][period.window] if "pm25" in means else None,
        "completeness": round(period.completeness, 2),
        **grade(scale, period.index),
        "means": means,
        "reason": "; ".join(period.shortfalls) or None,
    }
