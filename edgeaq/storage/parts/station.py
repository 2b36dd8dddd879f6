"""The stored form of when a station was heard, and of how far its hours are closed and reported."""

from msgspec import Struct

from edgeaq.readings.arrival import Lag, Timekeeper
from edgeaq.readings.means import Hour
from edgeaq.stations.activity import Activity
from edgeaq.stations.hour_logs import Progress
from edgeaq.stations.reports import ReportState
from edgeaq.stations.station import StationState

VERSION = 1


class StoredHour(Struct, array_like=True):
    start: int
    raw: dict[str, float]
    completeness: float
    readings: int
    calibrated: dict[str, float]
    flags: tuple[str, ...]


class StoredStation(Struct, kw_only=True):
    first_seen: float | None
    last_seen: float
    silence: float
    last_time: float
    last_pm_time: float | None
    flags: list[str]
    usual_gap: float
    is_dated: bool
    lag: (
        tuple[float, float, float, bool] | None
    )  # stamp, arrival, steady seconds, and whether it is a clock's
    open_from: int
    changed: list[int]
    counted: int
    reported: StoredHour | None
    raw_until: int


def dump(state: StationState) -> StoredStation:
    activity, progress, hour = state.activity, state.progress, state.reports.latest
    lag = activity.timekeeper.lag
    return StoredStation(
        first_seen=activity.first_seen,
        last_seen=activity.last_seen,
        silence=activity.silence,
        last_time=activity.last_time,
        last_pm_time=activity.last_pm_time,
        flags=activity.flags,
        usual_gap=activity.usual_gap,
        is_dated=activity.is_dated,
        lag=(lag.stamp, lag.arrived, lag.steady, lag.is_clock) if lag else None,
        open_from=progress.open_from,
        changed=sorted(progress.changed),
        counted=progress.counted,
        reported=_dump_hour(hour) if hour else None,
        raw_until=state.reports.raw_until,
    )


def load(stored: StoredStation) -> StationState:
    activity = Activity(
        first_seen=stored.first_seen,
        last_seen=stored.last_seen,
        silence=stored.silence,
        last_time=stored.last_time,
        last_pm_time=stored.last_pm_time,
        flags=stored.flags,
        usual_gap=stored.usual_gap,
        is_dated=stored.is_dated,
        timekeeper=Timekeeper(Lag(*stored.lag) if stored.lag else None),
    )
    progress = Progress(open_from=stored.open_from, changed=set(stored.changed), counted=stored.counted)
    latest = _load_hour(stored.reported) if stored.reported else None
    return StationState(activity, progress, ReportState(latest=latest, raw_until=stored.raw_until))


def _dump_hour(hour: Hour) -> StoredHour:
    return StoredHour(hour.start, hour.raw, hour.completeness, hour.readings, hour.calibrated, hour.flags)


def _load_hour(hour: StoredHour) -> Hour:
    return Hour(hour.start, hour.raw, hour.completeness, hour.readings, hour.calibrated, flags=hour.flags)
