"""A station's past as the dashboard and the API give it: valid hours, their days, and its uptime."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from datetime import date, timedelta
from functools import lru_cache
from itertools import groupby, pairwise
from math import fsum
from pathlib import Path
from sqlite3 import Connection
from zoneinfo import ZoneInfo

from edgeaq.errors import Fault, UserError
from edgeaq.readings.marks import HOUR_FLAGS, UNMARKED, StationMarks
from edgeaq.readings.means import COMPLETE
from edgeaq.storage import queries
from edgeaq.storage.marks import read_marks
from edgeaq.storage.queries import Extent, HistoryRow
from edgeaq.storage.reader import read_only
from edgeaq.storage.schema import FILE_NAME
from edgeaq.times import HOUR, local_date, local_time

MEANS = HistoryRow._fields[2:-2]


class Past:
    """The store and the marks as they stand. Without a store, every station's past is empty."""

    def __init__(self) -> None:
        self.extents: dict[str, Extent] = {}
        self.marks: dict[str, StationMarks] = {}
        self.sources: dict[str, str] = {}  # the key of each station's source
        self.faults: list[Fault] = []
        self._database: Connection

    def read(self, database: Connection) -> None:
        self._database = database
        database.execute("PRAGMA cache_size = -128")  # KiB; a request reads each page once or twice
        self.sources = queries.source_keys(database)
        self.extents = queries.extents(database)

    def hours(self, station: str, start: float, end: float) -> Iterator[HistoryRow]:
        """Yield the stored hours. One that a mark spoils has the mark's flag, and no values."""
        if station not in self.extents:
            return iter(())
        rows = queries.hour_rows(self._database, station, start, end)
        marks = self.marks.get(station)
        return (_struck_out(row, marks) for row in rows) if marks else rows

    def pm25(self, station: str, start: float, end: float) -> dict[int, float]:
        """Return the PM2.5 of the complete, unspoiled hours, by their starts."""
        if station not in self.extents:
            return {}
        hours = queries.complete_pm25(self._database, station, start, end)
        marks = self.marks.get(station, UNMARKED)
        return {at: pm25 for at, pm25 in hours.items() if not marks.spoiling(at)} if marks.marks else hours

    def pm25_by_day(
        self, station: str, first: date, last: date, zone: ZoneInfo
    ) -> Iterator[tuple[date, list[float]]]:
        """Yield each local day from `first` to `last` that has such hours, with their PM2.5."""
        midnights = _midnights(first, last, zone)
        hours = self.pm25(station, midnights[0], midnights[-1])
        starts, values = list(hours), list(hours.values())
        edges = (bisect_left(starts, midnight) for midnight in midnights)
        for ahead, (start, end) in enumerate(pairwise(edges)):
            if start < end:
                yield first + timedelta(ahead), values[start:end]

    def uptime(self, station: str, now: float) -> float | None:
        return queries.uptime(self._database, station, now) if station in self.extents else None


@contextmanager
def open_past(state_dir: Path) -> Iterator[Past]:
    """Yield the past. What cannot be read becomes a fault, since the live values are still of use."""
    past = Past()
    with ExitStack() as stack:
        try:
            past.marks = read_marks(state_dir)
            if (state_dir / FILE_NAME).exists():
                with ExitStack() as opening:  # which turns SQLite's errors into UserError
                    past.read(opening.enter_context(read_only(state_dir)))
                    stack.push(opening.pop_all())
        except (UserError, OSError) as error:
            past.faults.append(Fault(flag="history_unreadable", reason=f"no history is shown: {error}"))
        yield past


def is_valid(hour: HistoryRow) -> bool:
    return hour.completeness >= COMPLETE and hour.pm25 is not None


def daily_means(hours: Iterable[HistoryRow], zone: ZoneInfo, needed: int) -> Iterator[HistoryRow]:
    """Yield the means of each day's valid hours. A day with fewer than `needed` has no values."""
    for day, group in groupby(filter(is_valid, hours), lambda hour: local_date(hour.start, zone)):
        rows = list(group)
        start, end = (local_time(day + timedelta(ahead), zone) for ahead in (0, 1))
        _, _, *columns, models, flags = zip(*rows, strict=True)
        means = (_mean(column, needed) for column in columns)
        all_flags = " ".join(sorted({flag for each in set(flags) if each for flag in each.split()}))
        yield HistoryRow._make((start, len(rows) * HOUR / (end - start), *means, models[-1], all_flags))


@lru_cache(4)  # compared stations share their days
def _midnights(first: date, last: date, zone: ZoneInfo) -> list[int]:
    """Return the start of each day from `first` to `last`, and the end of the last."""
    return [local_time(first + timedelta(ahead), zone) for ahead in range((last - first).days + 2)]


def _mean(values: Sequence[float | None], needed: int) -> float | None:
    known = [value for value in values if value is not None]
    return fsum(known) / len(known) if len(known) >= needed else None


def _struck_out(hour: HistoryRow, marks: StationMarks) -> HistoryRow:
    if not (spoiling := marks.spoiling(hour.start)):
        return hour
    flags = " ".join(sorted({HOUR_FLAGS[mark.kind] for mark in spoiling}))
    return HistoryRow._make((hour.start, 0.0, *(None for _ in MEANS), None, flags))
