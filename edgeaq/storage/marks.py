"""The file of marks in the state folder. `edgeaq mark` alone writes it, and nothing is ever taken out."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from edgeaq.errors import UserError
from edgeaq.readings.marks import Mark, MarkKind, StationMarks, by_station
from edgeaq.storage.atomic import write_files

FILE_NAME = "marks.json"
VERSION = 1


class StoredMark(msgspec.Struct):
    """A mark as it is stored. Its number is its place in the file, from 1. Times are epoch seconds."""

    station: str
    kind: MarkKind
    start: int
    end: int
    reason: str
    recorded: int
    undone: int | None = None


class _Versioned(msgspec.Struct):
    version: int


class _MarksFile(_Versioned):
    marks: list[StoredMark]


def marks_path(state_dir: Path) -> Path:
    return state_dir / FILE_NAME


def read_marks(state_dir: Path) -> dict[str, StationMarks]:
    """Return the marks in force, by station. A file that cannot be read raises UserError."""
    in_force = (each for each in stored_marks(state_dir) if each.undone is None)
    return by_station(Mark(each.station, each.kind, each.start, each.end, each.reason) for each in in_force)


def stored_marks(state_dir: Path) -> list[StoredMark]:
    """Return every mark ever made, in order, with those that were undone."""
    path = marks_path(state_dir)
    try:
        content = path.read_bytes()
        if (version := msgspec.json.decode(content, type=_Versioned).version) > VERSION:
            raise UserError(f"{path} has version {version}, and needs a newer edgeaq")
        return msgspec.json.decode(content, type=_MarksFile).marks
    except (FileNotFoundError, NotADirectoryError):
        return []
    except (OSError, UnicodeError, msgspec.DecodeError) as error:
        raise UserError(f"cannot read the marks in {path}: {error}") from None


@contextmanager
def editing_marks(state_dir: Path) -> Iterator[list[StoredMark]]:
    """Yield the stored marks, and save the list afterwards. A second editor waits for the first."""
    path = marks_path(state_dir)
    with path.with_suffix(".lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        marks = stored_marks(state_dir)
        yield marks
        write_files({path: msgspec.json.format(msgspec.json.encode(_MarksFile(VERSION, marks))) + b"\n"})
