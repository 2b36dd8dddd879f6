"""Saves a fleet's stations and hours in the store, and restores them."""

import logging
from collections.abc import Iterable, Iterator
from itertools import islice
from math import ceil

from edgeaq.errors import Fault
from edgeaq.readings.means import Hour
from edgeaq.stations.fleet import Changes, Fleet
from edgeaq.stations.station import Station
from edgeaq.storage import hours
from edgeaq.storage.hours import Row, StoreArchive
from edgeaq.storage.parts.registry import decode_part, encode_part
from edgeaq.storage.schema import upsert
from edgeaq.storage.store import Statement, Store
from edgeaq.times import HOUR, MINUTE

log = logging.getLogger(__name__)

SAVE_EVERY = 4 * MINUTE
STATIONS_PER_COMMIT = 50  # more would hold readings up
QUICK_PARTS = ("station", "watch")  # the others change only with an hour, and are larger
# Held in memory while the store fails:
MAX_UNSAVED_HOURS = 20_000
MAX_UNSAVED_LOGS = 6  # of each station
PRUNE_AFTER_HOURS = 24  # that a station has saved
FEWEST_LOGS = 72

RESTORE_STATIONS = "SELECT station, source, version, content FROM stations"
RESTORE_PARTS = "SELECT kind, name, version, content FROM parts WHERE station = ?"


def routine_share(second: int, stations: int) -> int:
    """Return how many stations to save in this second, for each to have its turn within SAVE_EVERY."""
    per_commit = max(STATIONS_PER_COMMIT, -(-stations // SAVE_EVERY))
    return per_commit if second % SAVE_EVERY * per_commit < stations else 0


class Snapshots:
    def __init__(self, store: Store, keep_days: int) -> None:
        self.keep_days = keep_days
        self.archive = StoreArchive(store)
        self.unsaved: dict[Station, None] = {}  # an ordered set, the longest waiting first
        self.unheard: set[Station] = set()  # restored, and silent since
        self.faults: list[Fault] = []
        self._store = store
        self._changed: set[Station] = set()  # the unsaved ones with more to save than their QUICK_PARTS
        self._hours: dict[tuple[str, int], Hour] = {}
        self._references: list[Row] = []
        self._refiled: set[str] = set()
        self._until_pruning: dict[str, int] = {}
        self._has_restored = False
        self._mended_failures = 0

    def restore(self, fleet: Fleet) -> bool:
        """Bring the stored stations back, if that is still to do. Nothing is saved until it is done."""
        if not self._has_restored and (rows := self._store.read(RESTORE_STATIONS)) is not None:
            lost = []
            for name, source, version, content in rows:
                if (parts := self._store.read(RESTORE_PARTS, name)) is None:
                    return False
                lost += self._restore(fleet, name, source, [("station", "", version, content), *parts])
            if lost:
                reason = f"unreadable parts of the stored state start afresh: {', '.join(lost[:10])}"
                self.faults = [Fault(flag="state_lost", reason=reason)]
            self._has_restored = True
        return self._has_restored

    def save(self, fleet: Fleet, changes: Changes, routine: int = 0) -> None:
        """Store the changes, and `routine` more stations of those that have waited longest."""
        self._hours |= {(name, hour.start): hour for name, hour in changes.hours}
        self._references += [
            (name, start, hours.means_text(means)) for name, start, means in changes.references
        ]
        self.unheard -= changes.heard
        self.unsaved |= dict.fromkeys(changes.heard | changes.to_save)
        self._changed |= changes.to_save
        self._refiled |= changes.refiled
        for station in changes.evicted:
            self._changed.discard(station)
            self.unsaved.pop(station, None)
            self.unheard.discard(station)
            self._until_pruning.pop(station.name, None)
        due = {*changes.to_save, *islice(self.unsaved, routine)}
        if not (due or self._hours or self._references or changes.evicted):
            return
        is_saved = self.restore(fleet) and self._store.write(*self._statements(fleet, due, changes.evicted))
        for station in due:
            station.release_logs(1 if is_saved else MAX_UNSAVED_LOGS, is_saved)
        if is_saved:
            self._note_saved(fleet, due)
        else:
            self._references = self._references[-MAX_UNSAVED_HOURS:]
            for key in list(islice(self._hours, max(0, len(self._hours) - MAX_UNSAVED_HOURS))):
                del self._hours[key]

    def _restore(
        self, fleet: Fleet, name: str, source: str, rows: list[tuple[str, str, int, str]]
    ) -> list[str]:
        """Restore each part that can be read, and return the names of the others."""
        lost, station = [], fleet.stations.get(name)
        for row in rows:
            try:
                if station is None:
                    station = fleet.enrol(name, source)
                    self.unheard.add(station)
                station.restore(decode_part(*row))
            except Exception as error:  # content that is not as it was written may fail in any way
                lost.append(f"the {row[0]} part of {name}")
                log.warning("%s starts afresh, as it cannot be read: %s", lost[-1], error)
        return lost

    def _statements(self, fleet: Fleet, due: set[Station], evicted: list[Station]) -> Iterator[Statement]:
        closed = [(name, hour, name in self._refiled) for (name, _), hour in self._hours.items()]
        parts = [
            (station, part)
            for station in due
            for part in station.parts()
            if part.kind in QUICK_PARTS or station in self._changed
        ]
        yield from _forget(evicted)
        yield (
            hours.DROP_HOUR,
            [(name, hour.start, is_refiled) for name, hour, is_refiled in closed if hour.is_empty],
        )
        yield (
            hours.SAVE_HOUR,
            (
                (*hours.hour_row(name, hour), is_refiled)
                for name, hour, is_refiled in closed
                if not hour.is_empty
            ),
        )
        yield (
            hours.SAVE_LOG,
            (
                (*hours.log_row(each.name, log), each.name in self._refiled)
                for each in due
                for log in each.unsaved_logs()
            ),
        )
        yield hours.SAVE_REFERENCE, self._references
        yield (
            upsert("stations"),
            ((each.name, each.source, *encode_part(part)) for each, part in parts if part.kind == "station"),
        )
        yield (
            upsert("parts"),
            ((each.name, *part[:2], *encode_part(part)) for each, part in parts if part.kind != "station"),
        )
        yield from self._prune(fleet, due)

    def _prune(self, fleet: Fleet, due: Iterable[Station]) -> Iterator[Statement]:
        """A station is pruned when it is first saved, and then after every PRUNE_AFTER_HOURS of its logs."""
        names = []
        for station in due:
            left = self._until_pruning.get(station.name, 0) - len(station.unsaved_logs())
            self._until_pruning[station.name] = left if left > 0 else PRUNE_AFTER_HOURS
            names += [station.name] * (left <= 0)
        kept = self.keep_days * 24
        logs = FEWEST_LOGS + ceil(min(fleet.plan.max_backlog / HOUR, kept))
        for table, count in (("hours", kept), ("reference_hours", kept), ("hour_logs", logs)):
            yield hours.PRUNE.format(table), [(name, count) for name in names]

    def _note_saved(self, fleet: Fleet, due: set[Station]) -> None:
        self._hours.clear()
        self._references.clear()
        self._changed -= due
        for station in due:
            del self.unsaved[station]
            self._refiled.discard(station.name)
        if self._mended_failures < self.archive.failures:
            self._mended_failures = self.archive.failures
            for station in fleet.stations.values():
                station.recall_again()


def _forget(evicted: list[Station]) -> Iterator[Statement]:
    """A station that was real leaves its history behind."""
    for table in ("stations", "parts", "hour_logs"):
        yield f"DELETE FROM {table} WHERE station = ?", [(station.name,) for station in evicted]
    yield (
        "DELETE FROM hours WHERE station = ?1 AND (SELECT count(*) FROM hours WHERE station = ?1) < 3",
        [(station.name,) for station in evicted if not station.activity.is_proven],
    )
