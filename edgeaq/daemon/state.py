"""The fleet together with all that keeps it across restarts: the store, the journal and the marks."""

import logging
import os
from collections.abc import Callable
from pathlib import Path

from edgeaq.config.model_files import signature_of
from edgeaq.config.planning import Planner
from edgeaq.config.sections import Config
from edgeaq.daemon import systemd
from edgeaq.errors import Fault, UserError
from edgeaq.messages.topics import escape
from edgeaq.stations.fleet import Changes, Fleet
from edgeaq.stations.station import Station
from edgeaq.storage.journal import Journal
from edgeaq.storage.marks import marks_path, read_marks
from edgeaq.storage.snapshots import SAVE_EVERY, STATIONS_PER_COMMIT, Snapshots, routine_share
from edgeaq.storage.store import Store

log = logging.getLogger(__name__)


class DurableFleet:
    def __init__(self, config: Config, planner: Planner, on_error: Callable[[Exception], None]) -> None:
        self.planner = planner
        self.store = Store(config.state_dir, on_progress=systemd.notify_busy)
        self._snapshots = Snapshots(self.store, config.keep_days)
        runtime = Path(os.environ.get("RUNTIME_DIRECTORY") or config.state_dir)
        self._journal = Journal(runtime / f"journal-{escape(config.topics.daemon)}")
        self._journalled: set[Station] = set()  # those with unsaved readings in the journal's older file
        self._marks_signature: object = None
        self._marks_problem: str | None = None
        self._generation = self.store.generation
        self._refresh_marks()
        self.fleet = Fleet(planner.plan(), self._snapshots.archive, on_error)
        self._snapshots.restore(self.fleet)
        self.fleet.recover(self._journal.read())
        self._journalled = set(self.fleet.changes.to_save)

    @property
    def faults(self) -> list[Fault]:
        marks = [Fault(flag="marks_refused", reason=self._marks_problem)] if self._marks_problem else []
        return self.store.faults + self._snapshots.faults + marks

    def adopt(self, config: Config, planner: Planner) -> None:
        self.planner, self._snapshots.keep_days = planner, config.keep_days
        self.fleet.adopt(planner.plan())

    def refresh_files(self) -> bool:
        """Take up the model files and marks that have been replaced, and tell whether there were any."""
        has_changed = self.planner.refresh() | self._refresh_marks()
        if has_changed:
            self.fleet.adopt(self.planner.plan())
        return has_changed

    def journal_samples(self) -> None:
        """Write down the readings that have just been counted. Call it before their answers go out."""
        if samples := self.fleet.take_samples():
            self._journal.append(samples)

    def add_downtime(self, now: float) -> None:
        """Add the time that the daemon was down to the silence of the stations not heard since."""
        unheard, self._snapshots.unheard = self._snapshots.unheard, set()
        self.fleet.add_downtime(unheard - self.fleet.changes.heard, now)

    def save(self, routine: int = 0) -> Changes:
        """Store what has changed and `routine` more stations, and return those changes."""
        fleet, changes = self.fleet, self.fleet.take_changes()
        self._snapshots.save(fleet, changes, routine)
        if self._journalled:
            self._journalled &= self._snapshots.unsaved.keys()
        if changes.evicted:
            self.planner.forget({station.name for station in changes.evicted} - fleet.stations.keys())
        return changes

    def tick(self, second: int) -> Changes:
        """Do a second's share of the routine saving, and return the changes that were stored with it."""
        self.store.maintain()
        if self.store.generation != self._generation:  # a salvage may have lost any station's rows
            self._generation = self.store.generation
            self.fleet.changes.to_save.update(self.fleet.stations.values())
        is_urgent = (
            self._journal.is_nearly_full
        )  # in a flood, which must not push out a slow station's readings
        changes = self.save(
            STATIONS_PER_COMMIT if is_urgent else routine_share(second, len(self.fleet.stations))
        )
        if (is_urgent or second % SAVE_EVERY == 0) and not self._journalled:
            self._journal.rotate()
            self._journalled = set(self._snapshots.unsaved)
        return changes

    def save_all(self) -> Changes:
        self.fleet.changes.to_save.update(self.fleet.stations.values())
        changes = self.save()
        if not self._snapshots.unsaved:
            self._journal.clear()
        return changes

    def _refresh_marks(self) -> bool:
        folder = self.store.path.parent
        last, self._marks_signature = self._marks_signature, signature_of(marks_path(folder))
        if last == self._marks_signature:
            return False
        try:
            self.planner.marks, self._marks_problem = read_marks(folder), None
        except UserError as error:
            self._marks_problem = f"the earlier marks stay in force: {error}"
            log.error("%s", self._marks_problem)
        return True
