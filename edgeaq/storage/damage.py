"""Finds damage in a store, and copies all that can still be read into a new one."""

import errno
import shutil
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from pathlib import Path

from edgeaq.storage.migrations import PROGRESS_STEPS, migrate
from edgeaq.storage.schema import COLUMNS, SCHEMA_VERSION, connect, is_whole, means_damage

# The columns of each table, by the store's version.
LAYOUTS: list[dict[str, str]] = [
    {},
    {
        "hours": "station, start, completeness, readings, raw, calibrated",
        "reference_hours": "station, start, means",
        "stations": "station, state",
        "memories": "station, part, state",
        "outbox": "id, topic, payload, retain",
    },
    {table: f"{columns}, checksum" for table, columns in COLUMNS.items()},
]
BY_STATION_AND_START = ("hours", "reference_hours")  # the others have a rowid
LAST_KEY = 2**40  # beyond any start or rowid
PAGE_COUNT = slice(28, 32)  # in SQLite's header. Where it is zero, the file's own length counts.


def find_damage(path: Path) -> str | None:
    """Return what is damaged in the store, if anything is. It reads every row, which takes a while."""
    try:
        with closing(connect(path, read_only=True)) as database:
            database.execute("PRAGMA cache_size = -64")
            (verdict,) = database.execute("PRAGMA integrity_check(1)").fetchone()
            if verdict != "ok":
                return " ".join(verdict.split())
            for table in COLUMNS if _version(database) == SCHEMA_VERSION else ():
                if database.execute(f"SELECT 1 FROM {table} WHERE NOT {is_whole(table)}").fetchone():
                    return f"a row of the table {table} is not as it was written"
    except sqlite3.Error as error:
        return str(error) if means_damage(error) else None
    return None


def version_by_tables(database: sqlite3.Connection) -> int | None:
    """Return the version whose tables and columns the store has, or None if they are those of none."""
    found = {
        table: columns
        for table in set().union(*LAYOUTS)
        if (columns := ", ".join(row[1] for row in database.execute(f"PRAGMA table_info({table})")))
    }
    return LAYOUTS.index(found) if found in LAYOUTS else None


def salvage(path: Path, new_path: Path, on_progress: Callable[[], None]) -> int:
    """Make a new store of the damaged one's readable and whole rows, and return their number."""
    version = None
    with suppress(sqlite3.Error), closing(_open_damaged(path)) as damaged:
        version = version_by_tables(damaged)
    copy = new_path.with_suffix(".copy")
    for leftover in (new_path, copy):
        leftover.unlink(missing_ok=True)
    # An attempt that is bound to fail would hold up the readings each time, and fill the disk.
    if shutil.disk_usage(path.parent).free < path.stat().st_size * (1 if version else 2):
        raise OSError(errno.ENOSPC, "there is no room for a copy of the damaged store")
    with closing(connect(new_path)) as new:
        migrate(new, 0, until=version or SCHEMA_VERSION)
        if not version:
            _copy_with_first_page_of(new_path, path, copy)
        with closing(_open_damaged(path if version else copy)) as damaged:
            damaged.set_progress_handler(on_progress, PROGRESS_STEPS)
            _copy_rows(damaged, new, version)
        copy.unlink(missing_ok=True)
        return new.total_changes


def _open_damaged(path: Path) -> sqlite3.Connection:
    database = connect(path, read_only=True)
    database.execute("PRAGMA writable_schema = ON")  # or SQLite reads nothing of a file that was cut short
    return database


def _copy_with_first_page_of(empty_store: Path, path: Path, copy: Path) -> None:
    """The first page says where each table begins, and that of the hours is the same in every store."""
    content = empty_store.read_bytes()
    page = bytearray(content[: int.from_bytes(content[16:18])])  # the header gives the size of a page
    page[PAGE_COUNT] = bytes(4)
    with shutil.copyfile(path, copy).open("r+b") as file:
        file.write(page)


def _copy_rows(damaged: sqlite3.Connection, new: sqlite3.Connection, version: int | None) -> None:
    """With no `version`, a table may lead to another's pages, so no row is taken on trust."""
    stations = _stations(damaged)
    for table, columns in LAYOUTS[version or SCHEMA_VERSION].items():
        whole = is_whole(table) if "checksum" in columns else "true"
        whole += "" if version else " AND checksum IS NOT NULL"
        key, owners = ("start", [*stations]) if table in BY_STATION_AND_START else ("rowid", [None])
        rows = (row for owner in owners for row in _rows(damaged, table, whole, key, owner))
        with new:
            new.executemany(f"INSERT OR IGNORE INTO {table} VALUES (?{', ?' * columns.count(',')})", rows)


def _version(database: sqlite3.Connection) -> int:
    return database.execute("PRAGMA user_version").fetchone()[0]


def _stations(damaged: sqlite3.Connection) -> set[str]:
    """Return the stations' names. A damaged page stops a search, so several tables are searched both ways."""
    found = set()
    for table in (*BY_STATION_AND_START, "stations"):
        for nearest, beyond, name in (("min", ">", ""), ("max", "<", b"")):  # any text sorts before a blob
            query = f"SELECT {nearest}(station) FROM {table} WHERE station {beyond} ?"
            seen: set[object] = {None}
            with suppress(sqlite3.Error):
                while (name := damaged.execute(query, [name]).fetchone()[0]) not in seen:
                    seen.add(name)
            found |= seen
    return {name for name in found if isinstance(name, str)}


def _rows(
    damaged: sqlite3.Connection, table: str, whole: str, key: str, station: str | None
) -> Iterator[tuple[object, ...]]:
    """Yield the rows in both orders of `key`. After a damaged page it steps on, twice as far each time."""
    own = "?2 IS NULL" if station is None else "station = ?2"
    for sign, beyond, order in ((1, ">", "ASC"), (-1, "<", "DESC")):
        query = (
            f"SELECT {key}, {whole}, * FROM {table} WHERE {key} {beyond} ?1 AND {own} ORDER BY {key} {order}"
        )
        last, step = -1 if sign > 0 else LAST_KEY, 1
        while -1 <= last <= LAST_KEY:
            try:
                for found, is_good, *row in damaged.execute(query, (last, station)):
                    if is_good and isinstance(found, int) and sign * found > sign * last:
                        last, step = found, 1
                        yield tuple(row)
                break
            except sqlite3.Error:
                last, step = last + sign * step, step * 2
