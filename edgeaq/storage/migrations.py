"""The ordered steps that bring a store of any released version, or an empty one, to today's."""

import sqlite3
from collections.abc import Callable

from edgeaq.storage import version_1
from edgeaq.storage.schema import COLUMNS, SCHEMA_VERSION, VERSION_1_MODEL, insert

PROGRESS_STEPS = 1_000_000  # of SQLite's virtual machine, between two signs of life during long work


def migrate(database: sqlite3.Connection, version: int, until: int = SCHEMA_VERSION) -> None:
    """Take each step after `version` in a transaction of its own, so that a kill leaves a whole store."""
    for number, step in enumerate(MIGRATIONS[version:until], version + 1):
        with database:
            database.execute("BEGIN IMMEDIATE")
            step(database)
            database.execute(f"PRAGMA user_version = {number}")


def _create(database: sqlite3.Connection) -> None:
    _run(
        database,
        """CREATE TABLE hours (
            station TEXT, start INTEGER, completeness REAL, readings INTEGER, raw TEXT, calibrated TEXT,
            PRIMARY KEY (station, start)) WITHOUT ROWID;
        CREATE TABLE reference_hours (
            station TEXT, start INTEGER, means TEXT, PRIMARY KEY (station, start)) WITHOUT ROWID;
        CREATE TABLE stations (station TEXT PRIMARY KEY, state TEXT);
        CREATE TABLE memories (station TEXT, part TEXT, state TEXT, PRIMARY KEY (station, part));
        CREATE TABLE outbox (id INTEGER PRIMARY KEY, topic TEXT, payload BLOB, retain INTEGER)""",
    )


def _declare_forms(database: sqlite3.Connection) -> None:
    """Give the state its declared forms, the hours their logs, model and flags, and every row a checksum."""
    _run(
        database,
        f"""ALTER TABLE hours ADD low REAL;
        ALTER TABLE hours ADD high REAL;
        ALTER TABLE hours ADD model TEXT;
        ALTER TABLE hours ADD flags TEXT DEFAULT '';
        UPDATE hours SET model = {VERSION_1_MODEL};
        ALTER TABLE stations RENAME TO old_stations;
        CREATE TABLE stations (
            station TEXT PRIMARY KEY, source TEXT, version INTEGER, content TEXT, checksum INTEGER);
        CREATE TABLE parts (
            station TEXT, kind TEXT, name TEXT, version INTEGER, content TEXT, checksum INTEGER,
            PRIMARY KEY (station, kind, name));
        CREATE TABLE hour_logs (
            station TEXT, start INTEGER, readings INTEGER, content BLOB, checksum INTEGER,
            PRIMARY KEY (station, start));
        CREATE TABLE topics (owner TEXT PRIMARY KEY, content TEXT, checksum INTEGER)""",
    )
    for table in ("hours", "reference_hours", "outbox"):
        database.execute(f"ALTER TABLE {table} ADD checksum INTEGER")
        database.execute(f"UPDATE {table} SET checksum = checksum({COLUMNS[table]})")
    for station, state in database.execute("SELECT * FROM old_stations").fetchall():
        row, log = version_1.station_rows(station, state)
        database.execute(insert("stations"), row)
        database.executemany(insert("hour_logs"), [log] if log else [])
    for station, part, state in database.execute("SELECT * FROM memories"):
        if station:
            database.execute(insert("parts"), version_1.part_row(station, part, state))
        else:  # a session's subscriptions
            database.execute(insert("topics"), (part, state))
    _run(database, "DROP TABLE old_stations; DROP TABLE memories")


def _run(database: sqlite3.Connection, script: str) -> None:
    """`executescript` would commit the transaction first."""
    for statement in script.split(";"):
        database.execute(statement)


# Step N brings a store from version N - 1 to version N. A released step is never changed.
MIGRATIONS: list[Callable[[sqlite3.Connection], None]] = [_create, _declare_forms]
