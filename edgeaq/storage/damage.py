"""Finds damage in a store, and copies all that can still be read into a new one."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

from edgeaq.storage.schema import COLUMNS, SCHEMA_VERSION, connect, is_whole, means_damage

BY_STATION_AND_START = ("hours", "reference_hours")  # the others have a rowid
TABLES = [(), ("hours", "reference_hours", "stations", "memories", "outbox"), tuple(COLUMNS)]  # by version
LAST_KEY = 2**40  # beyond any start or rowid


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


def readable_version(damaged: sqlite3.Connection) -> int:
    """Return the schema version of a damaged store, or 0 if not even that can be read."""
    with suppress(sqlite3.Error):
        return version if 0 <= (version := _version(damaged)) <= SCHEMA_VERSION else SCHEMA_VERSION
    return 0


def salvage(damaged: sqlite3.Connection, new: sqlite3.Connection, version: int) -> int:
    """Copy the readable and whole rows to an empty store of the same version, and return their number."""
    stations = _stations(damaged)
    for table in TABLES[version]:
        width = len(new.execute(f"SELECT * FROM {table}").description)
        whole = is_whole(table) if version == SCHEMA_VERSION else "true"
        key, owners = ("start", [*stations]) if table in BY_STATION_AND_START else ("rowid", [None])
        rows = (row for owner in owners for row in _rows(damaged, table, whole, key, owner))
        with new:
            new.executemany(f"INSERT OR IGNORE INTO {table} VALUES ({', '.join('?' * width)})", rows)
    return new.total_changes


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
