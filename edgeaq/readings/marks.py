"""What an operator has recorded about a station: a swapped sensor, a move, or a period that is invalid."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple

from edgeaq.times import HOUR

MarkKind = Literal["swap", "move", "invalid"]

CHANGES: tuple[MarkKind, ...] = ("swap", "move")  # each begins a new installation
HOUR_FLAGS = {"swap": "swapped", "move": "moved", "invalid": "struck_out"}


class Mark(NamedTuple):
    station: str
    kind: MarkKind
    start: int  # seconds since 1970 UTC
    end: int  # of an invalid period; a swap or a move ends as it starts
    reason: str = ""


@dataclass(frozen=True, slots=True)
class StationMarks:
    """The marks in force for one station. An installation is one sensor at one place."""

    marks: tuple[Mark, ...] = ()

    def installed(self, kinds: Collection[MarkKind] = CHANGES) -> int:
        """Return the time of the latest swap or move, or of the latest of `kinds`. With none, it is 0."""
        return max((mark.start for mark in self.marks if mark.kind in kinds), default=0)

    def installation(self, time: float) -> int:
        """Return the number of the installation that stood at `time`. The first is 1."""
        return 1 + len({mark.start for mark in self.marks if mark.kind in CHANGES and mark.start <= time})

    def spoiling(self, start: int) -> list[Mark]:
        """Return the marks that make the hour from `start` partly invalid, or part of two installations."""
        return [mark for mark in self.marks if mark.start < start + HOUR and start < mark.end]

    def strikes_out(self, time: float) -> bool:
        """Tell whether `time` lies in an invalid period."""
        return any(mark.start <= time < mark.end for mark in self.marks)

    def is_current(self, start: int, kinds: Collection[MarkKind] = CHANGES) -> bool:
        """Tell whether the hour from `start` is unspoiled, and of the present installation."""
        return start >= self.installed(kinds) and not self.spoiling(start)


UNMARKED = StationMarks()


def by_station(marks: Iterable[Mark]) -> dict[str, StationMarks]:
    grouped = defaultdict(list)
    for mark in marks:
        grouped[mark.station].append(mark)
    return {station: StationMarks(tuple(own)) for station, own in grouped.items()}
