"""The daemon's SQLite file: hourly history, the stations' state, and messages that wait for the broker."""

import fcntl
import logging
import os
import sqlite3
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from edgeaq.errors import Fault, UserError
from edgeaq.storage.damage import find_damage, salvage, version_by_tables
from edgeaq.storage.migrations import PROGRESS_STEPS, migrate
from edgeaq.storage.schema import FILE_NAME, SCHEMA_VERSION, DamageFound, connect, means_damage, version_of
from edgeaq.times import DAY

log = logging.getLogger(__name__)

RETRY_AFTER = 5.0
VERIFY_EVERY = DAY
FIRST_VERDICT_WITHIN = 0.5  # seconds. A store too large for that is verified while the daemon serves.

Statement = tuple[str, Iterable[Sequence[Any]]]  # SQL, and the rows to run it for


class Store:
    """A store whose failures stop nothing: a read gives None, a write False, and `faults` tells why.

    `on_progress` is called now and then during a migration or a salvage, which can take minutes.
    """

    def __init__(self, folder: Path, on_progress: Callable[[], None] = lambda: None) -> None:
        self.path = folder / FILE_NAME
        self.generation = 0  # counts the times that a damaged file was replaced
        self._on_progress = on_progress
        self._database: sqlite3.Connection | None = None
        self._lock: int | None = None
        self._retry_at = self._verify_at = 0.0
        self._damage: str | None = None  # found, and not yet mended
        self._faults: dict[str, str] = {}
        if self.read("SELECT 1"):
            self._start_verifying().join(FIRST_VERDICT_WITHIN)
            self.maintain()

    @property
    def faults(self) -> list[Fault]:
        return [Fault(flag=flag, reason=reason) for flag, reason in self._faults.items()]

    def read(self, query: str, *parameters: object) -> list[Any] | None:
        for _ in range(2):  # the second time from the salvaged store
            if self._database or time.monotonic() >= self._retry_at:
                with self._guarded():
                    return self._open().execute(query, parameters).fetchall()
        return None if self._database or self._damage else _read_closed(self.path, query, parameters)

    def write(self, *statements: Statement) -> bool:
        """Commit all of the statements to the disk, or none."""
        if time.monotonic() >= self._retry_at:
            with self._guarded():
                with self._open() as database:
                    for statement, rows in statements:
                        database.executemany(statement, rows)
                if self._faults.pop("store_failing", None):
                    log.info("the store works again")
                return True
        return False

    def maintain(self) -> None:
        """Verify the store once a day, and mend any damage that was found. Call it every second."""
        if self._damage:
            self.read("SELECT 1")
        elif time.monotonic() >= self._verify_at:
            self._start_verifying()

    def close(self) -> None:
        self._disconnect()
        if self._lock is not None:
            os.close(self._lock)

    def _start_verifying(self) -> threading.Thread:
        generation, self._verify_at = self.generation, time.monotonic() + VERIFY_EVERY

        def verify() -> None:
            if (damage := find_damage(self.path)) and generation == self.generation:
                self._damage = damage

        thread = threading.Thread(target=verify, daemon=True)
        thread.start()
        return thread

    def _open(self) -> sqlite3.Connection:
        if self._database is None or self._damage:
            self._disconnect()
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self._lock = self._lock or _lock_folder(self.path.parent)
            if self._damage:
                self._replace_damaged(self._damage)
            with suppress(FileNotFoundError):  # the last step of a salvage, which a kill may have cut short
                if not self.path.exists():
                    self.path.with_suffix(".new").rename(self.path)
            self._database = self._connect()
        return self._database

    def _connect(self) -> sqlite3.Connection:
        database = connect(self.path)
        try:
            version = version_of(database, self.path)
            if version != version_by_tables(database):
                raise DamageFound(f"its tables are not those of version {version}")
            database.execute("PRAGMA journal_mode = WAL")
            database.execute("PRAGMA synchronous = FULL")  # commits are rare, and must outlast a power cut
            database.execute("PRAGMA cache_size = -256")
            database.execute("PRAGMA journal_size_limit = 8000000")
            database.set_progress_handler(self._on_progress, PROGRESS_STEPS)
            migrate(database, version)
            database.set_progress_handler(None, 0)
        except BaseException:
            database.close()
            raise
        if 0 < version < SCHEMA_VERSION:
            log.info("migrated the store from version %d to %d", version, SCHEMA_VERSION)
        return database

    def _disconnect(self) -> None:
        if self._database:
            self._database.close()
        self._database = None

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            if means_damage(error) and not self._damage:
                self._damage = str(error)
                return
            self._retry_at = time.monotonic() + RETRY_AFTER
            if "store_failing" not in self._faults:
                log.error("cannot use the store %s: %s", self.path, error)
            self._faults["store_failing"] = f"nothing can be saved in {self.path}: {error}"

    def _replace_damaged(self, damage: str) -> None:
        """The damaged file stays in place until its successor is whole."""
        self._faults["store_damaged"] = f"the store is damaged ({damage})"
        new_path, aside = self.path.with_suffix(".new"), self.path.with_name(f"damaged-{time.time_ns()}.db")
        rows = salvage(self.path, new_path, self._on_progress)
        for ending in ("", "-wal", "-shm"):
            with suppress(FileNotFoundError):
                Path(f"{self.path}{ending}").rename(f"{aside}{ending}")
        self._damage, self.generation = None, self.generation + 1
        self._faults["store_damaged"] = (
            f"the store was damaged ({damage}): its {rows} readable rows are carried over, "
            f"and the file is kept as {aside}"
        )
        log.error("%s", self._faults["store_damaged"])


def _read_closed(path: Path, query: str, parameters: Sequence[object]) -> list[Any] | None:
    """Read a store that a full or read-only disk keeps from being opened, as that needs a further file."""
    wal = Path(f"{path}-wal")
    with suppress(sqlite3.Error, OSError), closing(connect(path, read_only=True, immutable=True)) as database:
        is_whole = not (wal.exists() and wal.stat().st_size)
        if is_whole and version_by_tables(database) == SCHEMA_VERSION:
            return database.execute(query, parameters).fetchall()
    return None


def _lock_folder(folder: Path) -> int:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(descriptor)
        raise UserError(f"another daemon uses {folder}: give each its own state_dir") from None
    return descriptor
