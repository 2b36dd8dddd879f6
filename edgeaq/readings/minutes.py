"""One hour's readings, summed by minute.

Sums do not depend on the order of their terms, so readings may be added in any order and at any later time.
"""

from array import array
from collections.abc import Collection, Iterable, Iterator, Sequence
from operator import add, lt

from msgspec import Struct

from edgeaq.quantities import Values

Names = tuple[str, ...]

HEAD = 3  # a packed row holds its minute, count and peak, and then a sum for each name


class Row(Struct):
    """The readings of one minute that carry the same quantities."""

    minute: int
    count: float
    peak: float  # the highest PM2.5 among them
    sums: Collection[float]


class Series(Struct, frozen=True, gc=False):
    """One quantity in the minutes that hold it, in order."""

    minutes: tuple[int, ...] = ()
    counts: Sequence[float] = ()
    peaks: Sequence[float] = ()
    sums: Sequence[float] = ()

    def points(self) -> Iterator[tuple[int, float, float, float]]:
        """Yield each minute with its count, peak and sum."""
        return zip(self.minutes, self.counts, self.peaks, self.sums, strict=True)

    def without(self, minutes: set[int]) -> "Series":
        return Series(*zip(*(point for point in self.points() if point[0] not in minutes), strict=True))


class Minutes:
    """Rows are packed as float32 once their minute is over, so an hour takes a few kilobytes at any rate."""

    __slots__ = ("_filling", "_packed", "_series")

    def __init__(self, tracks: Iterable[tuple[Names, "array[float]"]] = ()) -> None:
        self._packed = dict(tracks)
        self._filling: dict[Names, Row] = {}
        self._series: dict[str, Series] | None = None

    def add(self, minute: int, values: Values) -> None:
        names, peak = tuple(values), values.get("pm25", 0.0)
        row, self._series = self._filling.get(names), None
        if row is not None and row.minute == minute:
            row.count += 1.0
            row.sums = [*map(add, row.sums, values.values())]
            if peak > row.peak:
                row.peak = peak
        else:
            self.put(names, Row(minute, 1.0, peak, values.values()))

    def put(self, names: Names, row: Row) -> None:
        """Add a whole row. Several rows may be of one minute."""
        if last := self._filling.get(names):
            self._packed[names].fromlist([last.minute, last.count, last.peak, *last.sums])
        elif names not in self._packed:
            self._packed[names] = array("f")
        self._filling[names], self._series = row, None

    def take_from(self, minute: int) -> list[tuple[Names, Row]]:
        """Remove the rows from `minute` on, and return them."""
        rows = [(names, row) for names, packed in self.tracks() for row in _unpacked(names, packed)]
        self._packed, self._filling, self._series = {}, {}, None
        for names, row in rows:
            if row.minute < minute:
                self.put(names, row)
        return [(names, row) for names, row in rows if row.minute >= minute]

    def tracks(self) -> Iterator[tuple[Names, "array[float]"]]:
        """Yield all the rows, packed, for each set of quantities that readings have carried."""
        for names, packed in self._packed.items():
            row = self._filling.get(names)
            yield names, packed + array("f", [row.minute, row.count, row.peak, *row.sums]) if row else packed

    def count(self) -> int:
        return round(sum(sum(packed[1 :: HEAD + len(names)]) for names, packed in self.tracks()))

    def series(self) -> dict[str, Series]:
        """Return each quantity's series by its name."""
        if self._series is None:
            found = self._series = {}
            for names, packed in self.tracks():
                width = HEAD + len(names)
                minutes, counts, peaks = tuple(map(int, packed[::width])), packed[1::width], packed[2::width]
                is_ordered = all(map(lt, minutes, minutes[1:]))
                for column, name in enumerate(names, HEAD):
                    series = Series(minutes, counts, peaks, packed[column::width])
                    is_whole = is_ordered and name not in found
                    found[name] = series if is_whole else _merged(found.get(name, Series()), series)
        return self._series


def _unpacked(names: Names, packed: "array[float]") -> Iterator[Row]:
    width = HEAD + len(names)
    for first in range(0, len(packed), width):
        minute, count, peak, *sums = packed[first : first + width]
        yield Row(int(minute), count, peak, sums)


def _merged(*parts: Series) -> Series:
    points: dict[int, tuple[int, float, float, float]] = {}
    for part in parts:
        for minute, count, peak, total in part.points():
            _, counted, highest, summed = points.get(minute, (minute, 0.0, peak, 0.0))
            points[minute] = minute, counted + count, max(highest, peak), summed + total
    return Series(*zip(*sorted(points.values()), strict=True))
