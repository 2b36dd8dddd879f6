"""Saves a fleet in the store, and brings it back."""

import logging
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import Any

from msgspec.json import decode, encode

from edgeaq.quantities import Values
from edgeaq.readings.history import KEPT_HOURS
from edgeaq.readings.means import Hour
from edgeaq.stations.eviction import is_proven
from edgeaq.stations.fleet import Changes, Fleet
from edgeaq.stations.station import Station, StationState
from edgeaq.stations.stream import StreamState
from edgeaq.storage.store import Statement, Store
from edgeaq.times import DAY, HOUR, MINUTE

log = logging.getLogger(__name__)

MAX_UNSAVED_HOURS = 20_000  # held in memory while the store fails
SAVE_EVERY = 4 * MINUTE
STATIONS_PER_COMMIT = 50  # more would hold readings up

RECALL = """SELECT start, raw, completeness, readings, calibrated FROM hours
    WHERE station = ? ORDER BY start DESC LIMIT ?"""
RESTORE = """SELECT station, state,
    (SELECT json_group_object(part, state) FROM memories WHERE station = stations.station) FROM stations"""
SAVE_STATION = "INSERT INTO stations VALUES (?, ?) ON CONFLICT DO UPDATE SET state = excluded.state"
SAVE_MEMORY = """INSERT INTO memories VALUES (?, ?, ?)
    ON CONFLICT DO UPDATE SET state = excluded.state WHERE state != excluded.state"""
SAVE_HOUR = """INSERT INTO hours VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE
    SET (completeness, readings, raw, calibrated) = (?3, ?4, ?5, ?6) WHERE readings < ?4"""
SAVE_REFERENCE = """INSERT INTO reference_hours VALUES (?, ?, ?)
    ON CONFLICT DO UPDATE SET means = json_patch(means, excluded.means)"""
# By count, not by age, so that a wrong clock prunes nothing.
PRUNE = """DELETE FROM {0} WHERE station = ?1
    AND start <= (SELECT start FROM {0} WHERE station = ?1 ORDER BY start DESC LIMIT 1 OFFSET ?2)"""


def routine_share(second: int, stations: int) -> int:
    """How many stations to save in this second, for each to have its turn within SAVE_EVERY."""
    per_commit = max(STATIONS_PER_COMMIT, -(-stations // SAVE_EVERY))
    return per_commit if second % SAVE_EVERY * per_commit < stations else 0


class Snapshots:
    def __init__(self, store: Store, keep_days: int) -> None:
        self.keep_days = keep_days
        self._store = store
        self._hours: deque[tuple[Any, ...]] = deque(maxlen=MAX_UNSAVED_HOURS)
        self._references: deque[tuple[Any, ...]] = deque(maxlen=MAX_UNSAVED_HOURS)
        self._unsaved: dict[Station, None] = {}  # an ordered set
        self._saved_slots: dict[Station, int] = {}
        self._has_restored = False
        self._recall_failed = False

    def recall(self, station: str) -> Iterator[Hour]:
        rows = self._store.read(RECALL, station, KEPT_HOURS)
        self._recall_failed |= rows is None
        for start, raw, completeness, readings, calibrated in rows or ():
            with suppress(ValueError):  # damage that SQLite cannot see costs that hour alone
                yield Hour(start, decode(raw), completeness, readings, decode(calibrated))

    def restore(self, fleet: Fleet) -> bool:
        """Bring the stored stations back, if that is still to do. Nothing is saved until it is done."""
        if not self._has_restored and (rows := self._store.read(RESTORE)) is not None:
            self._has_restored = True
            for name, stored, memories in rows:
                try:
                    _restore_station(fleet, name, stored, decode(memories))
                except ValueError as error:
                    log.warning("station %s starts afresh, as its stored state is of no use: %s", name, error)
        return self._has_restored

    def save(self, fleet: Fleet, changes: Changes, routine: int = 0) -> None:
        """Store the changes, and `routine` more stations of those that have waited longest to be saved."""
        self._hours += (_hour_row(name, hour) for name, hour in changes.hours)
        self._references += ((name, start, _text(means)) for name, start, means in changes.references)
        self._unsaved |= dict.fromkeys(changes.heard | changes.stations)
        for station in changes.dismissed:
            self._unsaved.pop(station, None)
            self._saved_slots.pop(station, None)
        # A backlog brings more than five minutes' worth between two turns.
        rushed = [each for each in changes.heard if _slots(each) > self._saved_slots.get(each, 1) + 1]
        # A station whose closed hour still waits its turn would be saved without that hour.
        due = {*changes.stations, *rushed, *islice(self._unsaved, routine)} - fleet.chores.keys()
        if self.restore(fleet) and (due or self._hours or self._references or changes.dismissed):
            self._write(fleet, due, changes.dismissed)

    def swap_subscriptions(self, client_id: str, topics: list[str]) -> list[str]:
        """Store a session's subscriptions, and give those of its last run, which the broker still has."""
        key = "", f"subscriptions {client_id}"
        rows = self._store.read("SELECT state FROM memories WHERE station = ? AND part = ?", *key)
        self._store.write((SAVE_MEMORY, [(*key, encode(topics).decode())]))
        return decode(rows[0][0]) if rows else []

    def _write(self, fleet: Fleet, due: set[Station], dismissed: list[Station]) -> None:
        if not self._store.write(
            *_forget(dismissed),
            (SAVE_HOUR, self._hours),
            (SAVE_REFERENCE, self._references),
            (SAVE_STATION, map(_station_row, due)),
            (SAVE_MEMORY, (row for station in due for row in _memory_rows(station))),
            *self._prune("hours", self._hours),
            *self._prune("reference_hours", self._references),
        ):
            return
        self._hours.clear()
        self._references.clear()
        for station in due:
            self._unsaved.pop(station, None)
            self._saved_slots[station] = _slots(station)
        if self._recall_failed:
            self._recall_failed = False
            for station in fleet.stations.values():
                station.recall_again()

    def _prune(self, table: str, rows: Iterable[tuple[Any, ...]]) -> Iterator[Statement]:
        once_a_day = {name for name, start, *_ in rows if start % DAY < HOUR}
        yield PRUNE.format(table), [(name, self.keep_days * 24) for name in once_a_day]


def _restore_station(fleet: Fleet, name: str, stored: str, memories: dict[str, str]) -> None:
    """A station that has sent readings meanwhile keeps its open hour."""
    station = fleet.stations.get(name)
    if station is None:
        state, stream = decode(stored, type=tuple[StationState, StreamState])
        station = fleet.enrol(name, state.source)
        station.state, station.stream.state = state, stream
        fleet.unheard.add(station)
    for part, holder in _holders(station).items():
        if part in memories:
            holder.state = decode(memories[part], type=type(holder.state))


def _slots(station: Station) -> int:
    return hour.slots.bit_count() if (hour := station.stream.state.hour) else 0


def _holders(station: Station) -> dict[str, Any]:
    """The parts of a station whose `state` changes once an hour at most."""
    followers = {f"follower {target}": follower for target, follower in station.stream.followers.items()}
    return {"forecaster": station.forecaster, **followers}


def _station_row(station: Station) -> tuple[str, str]:
    stream = station.stream.state
    hour = stream.hour and replace(stream.hour, seconds={})  # too large to store, and made up on return
    return station.name, encode((station.state, replace(stream, hour=hour))).decode()


def _memory_rows(station: Station) -> Iterator[tuple[str, str, str]]:
    for part, holder in _holders(station).items():
        yield station.name, part, encode(holder.state).decode()


def _hour_row(name: str, hour: Hour) -> tuple[Any, ...]:
    return (
        name,
        hour.start,
        round(hour.completeness, 3),
        hour.readings,
        _text(hour.raw),
        _text(hour.calibrated),
    )


def _text(means: Values) -> str:
    return encode({name: round(mean, 3) for name, mean in means.items()}).decode()


def _forget(dismissed: list[Station]) -> Iterator[Statement]:
    """A station that was real leaves its history behind."""
    names = [(station.name,) for station in dismissed]
    yield "DELETE FROM stations WHERE station = ?", names
    yield "DELETE FROM memories WHERE station = ?", names
    strays = [(station.name,) for station in dismissed if not is_proven(station)]
    yield (
        "DELETE FROM hours WHERE station = ?1 AND (SELECT count(*) FROM hours WHERE station = ?1) < 3",
        strays,
    )
