"""Reads the stations' state in a store of version 1, for the migration to version 2."""

from statistics import median_high

import msgspec
from msgspec import Struct

from edgeaq.calibration.features import Recent
from edgeaq.readings.joining import Held
from edgeaq.readings.minutes import Minutes, Row
from edgeaq.readings.quality import Run, Screen
from edgeaq.stations.hour_logs import MODELLED, HourLog
from edgeaq.storage.parts import forecast
from edgeaq.storage.parts.hour_log import encode_log
from edgeaq.storage.parts.station import StoredStation
from edgeaq.times import HOUR

UNREADABLE = 0  # the version of content that could not be converted. It is kept, and reported at the start.
SLOT_MINUTES = 5


class _OldState(Struct):
    source: str
    first_seen: float | None
    last_seen: float
    silence: float
    last_time: float
    last_pm_time: float | None
    flags: list[str]
    raw_until: int


class _OldRun(Struct):
    value: float | None
    time: float
    seconds: float


class _OldScreen(Struct):
    pm25: _OldRun
    humidity: _OldRun
    last_agreed: float | None


class _OldHeld(Struct):
    time: float
    newest: dict[str, float]
    older: dict[str, tuple[float, float]]


class _OldRecent(Struct):
    clock: tuple[float, float]
    means: dict[str, list[float]]
    seen: dict[str, tuple[int, int]]


class _OldSums(Struct):
    totals: dict[str, tuple[float, float]]  # sum and count by name


class _OldHour(Struct):
    start: int
    earlier_slots: list[int]  # how many five-minute slots each recent hour filled
    sums: _OldSums
    readings: int
    slots: int  # a bit for each slot that holds PM2.5
    latest: dict[str, float]  # the newest time of each leading quantity


class _OldStream(Struct):
    screen: _OldScreen
    held: _OldHeld
    recent: _OldRecent
    hour: _OldHour | None
    modelled: _OldSums
    published: _OldSums


def station_rows(station: str, content: str) -> tuple[tuple[object, ...], tuple[object, ...] | None]:
    """Return a station's row for the table `stations`, and that of its open hour for `hour_logs`."""
    try:
        state, stream = msgspec.json.decode(content, type=tuple[_OldState, _OldStream])
    except (ValueError, TypeError):
        return (station, "", UNREADABLE, content), None
    hour = stream.hour
    stored = StoredStation(
        first_seen=state.first_seen,
        last_seen=state.last_seen,
        silence=state.silence,
        last_time=state.last_time,
        last_pm_time=state.last_pm_time,
        flags=state.flags,
        usual_gap=HOUR / median_high(hour.earlier_slots) if hour and hour.earlier_slots else 0.0,
        is_dated=True,
        lag=None,
        open_from=hour.start if hour else 0,
        changed=[hour.start] if hour else [],
        counted=0,
        reported=None,
        raw_until=state.raw_until,
    )
    row = station, state.source, 1, msgspec.json.encode(stored).decode()
    if hour is None:
        return row, None
    return row, (station, hour.start, hour.readings, encode_log(_log(state, stream, hour)))


def part_row(station: str, part: str, content: str) -> tuple[object, ...]:
    """Return the row for the table `parts` of a forecaster or a follower."""
    if part != "forecaster":
        return station, "follower", part.removeprefix("follower "), 1, content
    try:
        return station, "forecast", "", 1, msgspec.json.encode(forecast.from_version_1(content)).decode()
    except (ValueError, TypeError):
        return station, "forecast", "", UNREADABLE, content


def _log(state: _OldState, stream: _OldStream, hour: _OldHour) -> HourLog:
    screen, held, recent = stream.screen, stream.held, stream.recent
    modelled = {MODELLED[name]: total for name, total in stream.modelled.totals.items()}
    pm25_run, humidity_run = (Run(run.value, run.time, run.seconds) for run in (screen.pm25, screen.humidity))
    return HourLog(
        hour.start,
        Screen(pm25_run, humidity_run, screen.last_agreed),
        Held(held.time, held.newest, held.older),
        Recent(clock=recent.clock, means=recent.means, seen=recent.seen),
        raw=_spread(hour.sums.totals, hour),
        published=_spread(stream.published.totals | modelled, hour),
        # Which seconds had a reading was not stored, so all up to the newest count as used.
        seconds={lead: (2 << int(time - hour.start)) - 1 for lead, time in hour.latest.items()},
        newest=max(hour.latest.values(), default=0.0),
        models={None if "uncalibrated" in state.flags else "unknown"},
    )


def _spread(totals: dict[str, tuple[float, float]], hour: _OldHour) -> Minutes:
    """Only the hour's sums were stored, so each slot that held a reading gets the mean so far."""
    slots = [slot for slot in range(60 // SLOT_MINUTES) if hour.slots >> slot & 1] or [0]
    means, count = (
        {name: total / count for name, (total, count) in totals.items()},
        hour.readings / len(slots),
    )
    minutes = Minutes()
    for slot in slots if count else ():
        sums = [mean * count for mean in means.values()]
        minutes.put(tuple(means), Row(slot * SLOT_MINUTES, count, means.get("pm25", 0.0), sums))
    return minutes
