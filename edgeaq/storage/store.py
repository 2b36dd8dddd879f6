"""The daemon's SQLite file: hourly history, the stations' state, and messages that wait for the broker."""

import fcntl
import logging
import os
import sqlite3
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from edgeaq.errors import Fault, UserError

log = logging.getLogger(__name__)

FILE_NAME = "edgeaq.db"
SCHEMA_VERSION = 1
RETRY_AFTER = 5.0

# What changes with every reading has a table of its own, so that saving it rewrites few pages.
SCHEMA = f"""
BEGIN;
CREATE TABLE hours (
    station TEXT, start INTEGER, completeness REAL, readings INTEGER, raw TEXT, calibrated TEXT,
    PRIMARY KEY (station, start)) WITHOUT ROWID;
CREATE TABLE reference_hours (
    station TEXT, start INTEGER, means TEXT, PRIMARY KEY (station, start)) WITHOUT ROWID;
CREATE TABLE stations (station TEXT PRIMARY KEY, state TEXT);
CREATE TABLE memories (station TEXT, part TEXT, state TEXT, PRIMARY KEY (station, part));
CREATE TABLE outbox (id INTEGER PRIMARY KEY, topic TEXT, payload BLOB, retain INTEGER);
PRAGMA user_version = {SCHEMA_VERSION};
COMMIT;
"""

Statement = tuple[str, Iterable[Sequence[Any]]]  # SQL, and the rows to run it for


class Store:
    """A store whose failures stop nothing: a read gives None, a write False, and `faults` tells why."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / FILE_NAME
        self._database: sqlite3.Connection | None = None
        self._lock: int | None = None
        self._retry_at = 0.0
        self._faults: dict[str, str] = {}
        with self._guarded():
            self._open()

    @property
    def faults(self) -> list[Fault]:
        return [Fault(flag=flag, reason=reason) for flag, reason in self._faults.items()]

    def read(self, query: str, *parameters: object) -> list[Any] | None:
        if self._database or time.monotonic() >= self._retry_at:
            with self._guarded():
                return self._open().execute(query, parameters).fetchall()
        return None

    def write(self, *statements: Statement) -> bool:
        """Commit all of them to the disk, or none."""
        if time.monotonic() >= self._retry_at:
            with self._guarded():
                with self._open() as database:
                    for statement, rows in statements:
                        database.executemany(statement, rows)
                if self._faults.pop("store_failing", None):
                    log.info("the store works again")
                return True
        return False

    def close(self) -> None:
        self._disconnect()
        if self._lock is not None:
            os.close(self._lock)

    def _open(self) -> sqlite3.Connection:
        if self._database is None:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self._lock = self._lock or _lock_folder(self.path.parent)
            self._database = _connect(self.path)
        return self._database

    def _disconnect(self) -> None:
        if self._database:
            self._database.close()
        self._database = None

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            if _means_damage(error):
                with suppress(OSError):
                    return self._set_aside(error)
            self._retry_at = time.monotonic() + RETRY_AFTER
            if "store_failing" not in self._faults:
                log.error("cannot use the store %s: %s", self.path, error)
            self._faults["store_failing"] = f"nothing can be saved in {self.path}: {error}"

    def _set_aside(self, error: Exception) -> None:
        self._disconnect()
        aside = self.path.with_name(f"damaged-{time.time_ns()}.db")
        for ending in ("-wal", "-shm", ""):
            with suppress(FileNotFoundError):
                Path(f"{self.path}{ending}").rename(f"{aside}{ending}")
        self._faults["store_damaged"] = f"the store was damaged ({error}) and is set aside as {aside}"
        log.error("%s", self._faults["store_damaged"])


@contextmanager
def read_only(folder: Path) -> Iterator[sqlite3.Connection]:
    """The store as it stands, for other programs, while the daemon runs or not."""
    path = folder.absolute() / FILE_NAME
    if not path.exists():
        raise UserError(f"there is no store at {path}: the daemon makes it when it first runs")
    try:
        with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as database:
            _version(database, path)
            yield database
    except sqlite3.Error as error:
        raise UserError(f"cannot read the store {path}: {error}") from None


def _connect(path: Path) -> sqlite3.Connection:
    database = sqlite3.connect(path, timeout=0.5)
    try:
        version = _version(database, path)
        database.execute("PRAGMA journal_mode = WAL")
        database.execute("PRAGMA synchronous = FULL")  # commits are rare, and each must outlast a power cut
        database.execute("PRAGMA cache_size = -512")
        database.execute("PRAGMA journal_size_limit = 8000000")
        if version == 0:
            database.executescript(SCHEMA)
    except BaseException:
        database.close()
        raise
    return database


def _version(database: sqlite3.Connection, path: Path) -> int:
    (version,) = database.execute("PRAGMA user_version").fetchone()
    if version > SCHEMA_VERSION:
        raise UserError(f"the store {path} has schema version {version}, and needs a newer edgeaq")
    return version


def _lock_folder(folder: Path) -> int:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(descriptor)
        raise UserError(f"another daemon uses {folder}: give each its own state_dir") from None
    return descriptor


def _means_damage(error: Exception) -> bool:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
