"""Lines up a fleet's hours, which come late and in any order, and has each judged once."""

from collections.abc import Mapping
from itertools import compress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgeaq.places import Place
from edgeaq.stations.peers.evidence import CONDITION, FLAGS, weigh_hour
from edgeaq.stations.peers.relations import NEW_RELATION, RELATION
from edgeaq.stations.peers.witnesses import MONITORS, PEERS, choose_witnesses
from edgeaq.times import HOUR

WAIT = 3  # hours for which a station's hour waits for a witness's: agencies publish up to that late
KEPT = 7 * 24  # hours held for the stations whose own come late
MAX_HELD = 45 * 24  # with those of stations that are ahead of the fleet, as in a backlog
UNJUDGED_FOR = 48  # hours of readings with no witnesses, after which a fault is dropped

_SLOTS = PEERS + MONITORS
_NOBODY = 0  # the row that an empty slot points to, which never has a value
_ROW = np.dtype(
    [
        ("condition", CONDITION),
        ("relations", RELATION, _SLOTS),
        ("witnesses", "i4", _SLOTS),  # their rows
        ("latest", "i4"),  # the newest hour that it has given, counted from 1970
        ("judged", "i4"),
    ],
    align=True,
)


class Member(NamedTuple):
    """A monitor, or one installation of a station."""

    name: str
    installed: int | None  # when the sensor was last swapped or moved, or 0; None for a monitor


class PeerMemory(NamedTuple):
    """All that has been learned of one station."""

    installed: int
    judged: int  # the last such hour, counted from 1970
    condition: np.ndarray  # one CONDITION
    witnesses: list[Member | None]
    relations: np.ndarray  # a RELATION for each of them


class Peers:
    """The outdoor stations of a fleet. `add` their hours, then `judge`, and ask for each one's `fault`."""

    def __init__(self) -> None:
        self._table = np.zeros(1, _ROW)
        self._free: list[int] = []
        self._stations: dict[str, int] = {}  # the rows by name
        self._monitors: dict[str, int] = {}
        self._members: dict[int, tuple[Member, Place | None]] = {}
        self._slots: dict[int, list[Member | None]] = {}  # whom each of a station's relations is with
        self._shelved: dict[
            str, PeerMemory
        ] = {}  # of a station's last installation, in case a mark is undone
        self._hours: dict[int, NDArray[np.float32]] = {}  # PM2.5 by hour and row
        self._waiting: set[int] = set()
        self._is_linked = True

    def join(
        self, station: str, place: Place | None = None, installed: int = 0, memory: PeerMemory | None = None
    ) -> None:
        """Enrol a station, or update it. With another time of installation, all is learned afresh."""
        member, row = Member(station, installed), self._stations.get(station)
        if row is None or self._members[row][0] != member:
            known = [*filter(None, (memory, self.memory(station), self._shelved.get(station)))]
            self.leave(station)
            row = self._stations[station] = self._new_row()
            self._slots[row] = [None] * _SLOTS
            for each in reversed(known):
                if each.installed == installed:
                    self._recall(row, each)
                else:
                    self._shelved[station] = each
        self._place(row, member, place)

    def leave(self, station: str) -> None:
        self._shelved.pop(station, None)
        self._release(self._stations.pop(station, None))

    def add(self, station: str, start: int, pm25: float) -> None:
        """Take the raw mean of a complete hour. It may be revised until it has been judged."""
        if row := self._stations.get(station):
            self._put(row, start // HOUR, pm25)

    def add_monitor(self, monitor: str, place: Place | None, hours: Mapping[int, float]) -> None:
        """Take a monitor's PM2.5, by the start of each hour."""
        row = self._monitors[monitor] = self._monitors.get(monitor) or self._new_row()
        self._place(row, Member(monitor, None), place)
        for start in sorted(hours)[-KEPT:]:
            self._put(row, start // HOUR, hours[start])

    def remove_monitor(self, monitor: str) -> None:
        self._release(self._monitors.pop(monitor, None))

    def judge(self) -> list[str]:
        """Judge every hour that is ready, and return the stations whose fault has changed."""
        if not self._waiting:
            return []
        if not self._is_linked:
            self._link()
        condition = self._table["condition"]
        before = condition["raised"].copy()
        self._waiting = {hour for hour in sorted(self._waiting) if not self._judge_hour(hour)}
        lapsed = self._table["latest"] - self._table["judged"] > UNJUDGED_FOR
        condition["sums"][lapsed] = condition["raised"][lapsed] = 0
        self._drop_old_hours()
        changed = np.flatnonzero((condition["raised"] != before).any(axis=1)).tolist()
        return [self._members[row][0].name for row in changed if _flag(before[row]) != self._fault_in(row)]

    def fault(self, station: str) -> str | None:
        """Return the flag of the station's fault, which is a key of REASONS, or None."""
        return self._fault_in(self._stations.get(station, _NOBODY))

    def memory(self, station: str) -> PeerMemory | None:
        """Return what `join` needs to carry on after a restart, or None for a station that has not joined."""
        if not (row := self._stations.get(station)):
            return None
        record, installed = self._table[row].copy(), self._members[row][0].installed or 0
        witnesses = list(self._slots[row])
        return PeerMemory(
            installed, int(record["judged"]), record["condition"], witnesses, record["relations"]
        )

    def _recall(self, row: int, memory: PeerMemory) -> None:
        record = self._table[row]
        record["judged"] = record["latest"] = memory.judged
        record["condition"], record["relations"] = memory.condition, memory.relations
        self._slots[row] = list(memory.witnesses)

    def _fault_in(self, row: int) -> str | None:
        return _flag(self._table["condition"]["raised"][row])

    def _put(self, row: int, hour: int, pm25: float) -> None:
        if hour not in self._hours:
            self._hours[hour] = np.full(len(self._table), np.nan, np.float32)
        self._hours[hour][row] = max(pm25, 0.0)
        self._waiting.add(hour)
        latest = self._table["latest"]
        if hour > latest[row]:
            latest[row] = hour
        elif hour < latest[row] - MAX_HELD:  # its clock was once far ahead
            latest[row] = hour
            self._table["judged"][row] = min(self._table["judged"][row], hour - 1)

    def _judge_hour(self, hour: int) -> bool:
        """Judge the stations that are ready for this hour, and tell whether none is left waiting."""
        table, values = self._table, self._hours[hour]
        rows = np.flatnonzero((values == values) & (table["judged"] < hour))
        witnesses = table["witnesses"][rows]
        behind = hour - table["latest"][witnesses]
        is_awaited = ((behind > 0) & (behind <= WAIT + 1)).any(axis=1)
        is_waiting = is_awaited & (table["latest"][rows] - hour < WAIT)
        is_due = ~is_waiting & ((values[witnesses] >= 0).sum(axis=1) >= 2)
        if is_due.any():
            rows, records = rows[is_due], table[rows[is_due]]
            sound = np.where(table["condition"]["raised"].any(axis=1), np.nan, values)
            weigh_hour(records["condition"], records["relations"], values[rows], sound[witnesses[is_due]])
            records["judged"] = hour
            table[rows] = records
        return not is_waiting.any()

    def _drop_old_hours(self) -> None:
        if len(self._hours) > KEPT + 24:
            latest = self._table["latest"]
            now = int(np.median(latest[latest > 0])) if latest.any() else 0
            kept = sorted(hour for hour in self._hours if hour > now - KEPT)[:MAX_HELD]
            self._hours = {hour: self._hours[hour] for hour in kept}
            self._waiting.intersection_update(kept)

    def _link(self) -> None:
        """Choose every station's witnesses anew, and keep the relations with those that stay."""
        stations, monitors = (
            [row for _, row in sorted(by.items())] for by in (self._stations, self._monitors)
        )
        places = ([self._members[row][1] for row in rows] for rows in (stations, monitors))
        self._table["witnesses"] = _NOBODY
        for row, (peers, near) in zip(stations, choose_witnesses(*places), strict=True):
            self._seat(row, [stations[each] for each in peers], range(PEERS))
            self._seat(row, [monitors[each] for each in near], range(PEERS, _SLOTS))
        self._is_linked = True

    def _seat(self, row: int, chosen: list[int], slots: range) -> None:
        """A relation with an absent witness is kept until its slot is needed, as the witness may return."""
        seated, record = self._slots[row], self._table[row]
        members = {self._members[each][0]: each for each in chosen}
        spare = [slot for slot in slots if seated[slot] not in members]
        spare.sort(key=lambda slot: seated[slot] is None)
        for member, witness in members.items():
            if member in seated:
                slot = seated.index(member)
            else:
                slot = spare.pop()
                record["relations"][slot] = NEW_RELATION
            seated[slot], record["witnesses"][slot] = member, witness

    def _place(self, row: int, member: Member, place: Place | None) -> None:
        if self._members.get(row) != (member, place):
            self._members[row] = member, place
            self._is_linked = False

    def _new_row(self) -> int:
        if not self._free:
            size, more = len(self._table), len(self._table) // 4 + 4
            self._free = list(reversed(range(size, size + more)))
            self._table = np.append(self._table, np.zeros(more, _ROW))
            gap = np.full(more, np.nan, np.float32)
            self._hours = {hour: np.append(values, gap) for hour, values in self._hours.items()}
        row = self._free.pop()
        self._table["relations"][row] = NEW_RELATION
        return row

    def _release(self, row: int | None) -> None:
        if row:
            del self._members[row]
            self._slots.pop(row, None)
            self._table[row] = np.zeros((), _ROW)
            for values in self._hours.values():
                values[row] = np.nan
            self._free.append(row)
            self._is_linked = False


def _flag(raised: NDArray[np.bool_]) -> str | None:
    return next(compress(FLAGS, raised.tolist()), None)
