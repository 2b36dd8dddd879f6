"""The store's tables, and how a connection to them is made.

Every row ends in a checksum of its other columns, because SQLite notices damage to its own structure but
not to the values in it. A row whose checksum is NULL was added by another program, and is taken on trust.
"""

import sqlite3
import zlib
from pathlib import Path

from msgspec.msgpack import encode

from edgeaq.errors import UserError

FILE_NAME = "edgeaq.db"
SCHEMA_VERSION = 2

# The columns of each table, without the checksum. `migrations` creates them.
COLUMNS = {
    "stations": "station, source, version, content",  # apart from `parts`, so that a save rewrites few pages
    "parts": "station, kind, name, version, content",
    "topics": "owner, content",
    "outbox": "id, topic, payload, retain",
    "hours": "station, start, completeness, readings, raw, calibrated, low, high, model, flags",
    "reference_hours": "station, start, means",
    "hour_logs": "station, start, readings, content",
}

# Version 1 did not store an hour's model, only the end of each station's last uncalibrated hour.
# Before that, an hour was uncalibrated if what it published is its raw value, floored at zero.
VERSION_1_MODEL = """CASE
    WHEN NOT (json_valid(raw) AND json_valid(calibrated)) THEN NULL
    WHEN json_extract(calibrated, '$.pm25') IS NULL THEN NULL
    WHEN start >= (SELECT json_extract(state, '$[0].raw_until') FROM main.stations AS own
        WHERE own.station = hours.station AND json_valid(state)) THEN 'unknown'
    WHEN json_extract(calibrated, '$.pm25') = json_extract(raw, '$.pm25') THEN NULL
    WHEN json_extract(raw, '$.pm25') < 1 AND json_extract(calibrated, '$.pm25') < 1 THEN NULL
    ELSE 'unknown' END"""

# They show a store that the daemon has not yet migrated in today's shape, to programs that only read it.
VERSION_1_VIEWS = f"""
CREATE TEMP VIEW hours AS SELECT *, NULL AS low, NULL AS high, {VERSION_1_MODEL} AS model, '' AS flags,
    NULL AS checksum FROM main.hours AS hours;
CREATE TEMP VIEW stations AS SELECT station, json_extract(state, '$[0].source') AS source
    FROM main.stations WHERE json_valid(state);
"""


class DamageFound(sqlite3.DatabaseError):
    """Damage that SQLite itself does not notice."""

    sqlite_errorcode = sqlite3.SQLITE_CORRUPT


def checksum(*values: object) -> int:
    return zlib.crc32(encode(values))


def insert(table: str) -> str:
    """Return the SQL that adds a row to a table with its checksum, given the values of its COLUMNS."""
    values = ", ".join(f"?{number}" for number in range(1, COLUMNS[table].count(",") + 2))
    return f"INSERT INTO {table} VALUES ({values}, checksum({values}))"


def upsert(table: str, condition: str = "true") -> str:
    """Return the SQL of `insert`, which also replaces another row of that key if `condition` holds."""
    columns = [*COLUMNS[table].split(", "), "checksum"]
    changes = ", ".join(f"{column} = excluded.{column}" for column in columns)
    is_new = "checksum IS NOT excluded.checksum"
    return f"{insert(table)} ON CONFLICT DO UPDATE SET {changes} WHERE {is_new} AND {condition}"


def is_whole(table: str) -> str:
    """Return the SQL condition that a row of the table is as it was written."""
    return f"(checksum IS NULL OR checksum = checksum({COLUMNS[table]}))"


def connect(path: Path, read_only: bool = False, immutable: bool = False) -> sqlite3.Connection:
    """An `immutable` connection needs no lock, and does not see the write-ahead log."""
    uri = f"{path.absolute().as_uri()}?mode={'ro' if read_only else 'rwc'}&immutable={immutable:d}"
    database = sqlite3.connect(uri, timeout=5 if read_only else 0.5, uri=True)
    database.create_function("checksum", -1, checksum, deterministic=True)
    return database


def version_of(database: sqlite3.Connection, path: Path) -> int:
    """Return a store's schema version, or raise UserError for that of a later edgeaq."""
    (version,) = database.execute("PRAGMA user_version").fetchone()
    if version > SCHEMA_VERSION:
        raise UserError(f"the store {path} has schema version {version}, and needs a newer edgeaq")
    return version


def means_damage(error: Exception) -> bool:
    """Tell whether an error shows a damaged file, rather than a full or failing disk."""
    code = getattr(error, "sqlite_errorcode", None)
    if code is None or "user-defined function" in str(error):  # Python itself could not decode a stored text
        return isinstance(error, sqlite3.OperationalError)
    return code & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
