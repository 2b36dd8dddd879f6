"""Reads the stored hours back with the operator's marks applied, for export and retraining."""

from collections.abc import Collection, Iterator
from pathlib import Path
from sqlite3 import Connection
from typing import NamedTuple

import msgspec

from edgeaq.errors import UserError
from edgeaq.quantities import Values
from edgeaq.readings.marks import CHANGES, HOUR_FLAGS, UNMARKED, MarkKind, StationMarks
from edgeaq.readings.means import COMPLETE
from edgeaq.storage.marks import read_marks
from edgeaq.storage.reader import read_only
from edgeaq.storage.schema import COLUMNS, checksum

ALWAYS = range(-(2**62), 2**62)

_SELECTION = "WHERE station = ? AND start >= ? AND start < ?"
_HOURS = f"SELECT {COLUMNS['hours']}, checksum FROM hours {_SELECTION} ORDER BY start"
_REFERENCES = f"SELECT start, means FROM reference_hours {_SELECTION}"
_MEANS = f"""SELECT group_concat(raw), group_concat(calibrated), group_concat(means)
    FROM hours LEFT JOIN reference_hours USING (station, start) {_SELECTION}"""
_SERVED = """SELECT station, source,
    EXISTS (SELECT 1 FROM reference_hours WHERE reference_hours.station = stations.station)
    FROM stations ORDER BY station"""

_decode_means = msgspec.json.Decoder(Values).decode


class ArchivedHour(NamedTuple):
    start: int
    completeness: float
    raw: Values
    calibrated: Values  # only of the pollutants that a model calibrated
    reference: Values
    low: float | None  # with `high`, the mean bounds of PM2.5's 90% interval
    high: float | None
    model: str | None
    flags: str  # separated by spaces
    usable: bool  # complete, and spoiled by no mark


def served_stations(state_dir: Path) -> list[tuple[str, str, int]]:
    """Return each station with its source's key, and whether a reference of it is stored."""
    with read_only(state_dir) as database:
        return database.execute(_SERVED).fetchall()


def archived_hours(
    database: Connection, station: str, marks: StationMarks, period: range = ALWAYS
) -> list[ArchivedHour]:
    """Return every stored hour of a station that starts within `period`, usable or not, in order."""
    hours, selection = [], (station, period.start, period.stop)
    references = dict(database.execute(_REFERENCES, selection))
    for row in database.execute(_HOURS, selection).fetchall():
        _, start, completeness, _, raw, calibrated, low, high, model, flags, written = row
        if written is not None and written != checksum(*row[:-1]):  # in half the time that SQL would take
            raise _damaged(station)
        try:
            raw, calibrated = _decode_means(raw), _decode_means(calibrated)
            reference = _decode_means(references[start]) if start in references else {}
        except (msgspec.DecodeError, TypeError):
            raise _damaged(station) from None
        if model is None:  # PM2.5 was published as it came
            calibrated.pop("pm25", None)
        problems = [HOUR_FLAGS[mark.kind] for mark in marks.spoiling(start)] if marks.marks else []
        if completeness < COMPLETE:
            problems.append("incomplete")
        if problems:
            flags = " ".join(dict.fromkeys([*flags.split(), *problems]))
        hours.append(
            ArchivedHour(
                start, completeness, raw, calibrated, reference, low, high, model, flags, not problems
            )
        )
    return hours


def archived_columns(database: Connection, station: str, period: range) -> set[str]:
    """Return the names of a station's means within `period`: raw ones, calibrated_* and reference_*."""
    names: set[str] = set()
    joined = database.execute(_MEANS, (station, period.start, period.stop)).fetchone()
    for prefix, means in zip(("", "calibrated_", "reference_"), joined, strict=True):
        try:
            hours = msgspec.json.decode(f"[{means or ''}]", type=list[Values])
        except msgspec.DecodeError:
            raise _damaged(station) from None
        names |= {prefix + name for name in set().union(*hours)}
    return names


def stored_hours(
    state_dir: Path, station: str, since: Collection[MarkKind] = CHANGES
) -> Iterator[tuple[int, Values]]:
    """Yield the hours to learn from: the usable ones after the latest mark of a kind in `since`.

    Each comes as its start, and its raw means with those named calibrated_* and reference_*.
    """
    marks = read_marks(state_dir).get(station, UNMARKED)
    with read_only(state_dir) as database:
        hours = archived_hours(database, station, marks, range(marks.installed(since), ALWAYS.stop))
    for hour in hours:
        if hour.usable:
            further = _prefixed("calibrated_", hour.calibrated) | _prefixed("reference_", hour.reference)
            yield hour.start, hour.raw | further


def _prefixed(prefix: str, means: Values) -> Values:
    return {prefix + name: mean for name, mean in means.items()}


def _damaged(station: str) -> UserError:
    return UserError(f"a stored hour of {station!r} is damaged: restart the daemon, which saves the rest")
