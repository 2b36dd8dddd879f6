"""The readings of HTTP devices that wait on disk for the broker, in a SQLite file of the web process."""

import logging
import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from edgeaq.messages.message import Message
from edgeaq.storage.schema import means_damage

log = logging.getLogger(__name__)

CAPACITY = 250_000  # two days of 200 airrohr stations
VERSION = 1
SCHEMA = f"""
CREATE TABLE IF NOT EXISTS held (id INTEGER PRIMARY KEY AUTOINCREMENT, format TEXT, topic TEXT, payload BLOB);
CREATE INDEX IF NOT EXISTS held_by_format ON held (format, id);
PRAGMA user_version = {VERSION};
"""
COUNTS = "SELECT format, count(*) FROM held GROUP BY format"


class HeldReadings:
    """One queue for each format, oldest first. A disk that fails raises OSError."""

    def __init__(self, state_dir: Path, capacity: int = CAPACITY) -> None:
        self.path = state_dir / "web" / "held.db"
        self.counts: dict[str, int] = {}  # by format; replaced, never changed, so any thread may read it
        self._capacity = capacity
        self._lock = threading.Lock()

    def recount(self) -> None:
        """Find what an earlier run has left."""
        if self.path.exists():
            with self._transaction() as database:
                self.counts = dict(database.execute(COUNTS))

    def append(self, format: str, messages: Sequence[Message]) -> None:
        """Commit the messages to the disk. Past the capacity, the oldest of the longest queue make room."""
        try:
            self._insert(format, messages)
        except OSError:
            if self.path.exists():
                raise
            self._insert(format, messages)  # a damaged file has just been set aside

    def oldest(self, format: str, count: int) -> dict[int, Message]:
        """Return the next messages by their ids. They stay on disk until they are removed."""
        with self._transaction() as database:
            query = "SELECT id, topic, payload FROM held WHERE format = ? ORDER BY id LIMIT ?"
            rows = database.execute(query, (format, count)).fetchall()
            if not rows:
                self.counts = dict(database.execute(COUNTS))
        return {row: Message(topic, payload) for row, topic, payload in rows}

    def remove(self, format: str, last_id: int) -> None:
        with self._transaction() as database:
            removed = database.execute("DELETE FROM held WHERE format = ? AND id <= ?", (format, last_id))
            self._count(format, -removed.rowcount)

    def _insert(self, format: str, messages: Sequence[Message]) -> None:
        with self._transaction() as database:
            rows = [(format, message.topic, message.payload) for message in messages]
            database.executemany("INSERT INTO held (format, topic, payload) VALUES (?, ?, ?)", rows)
            self._count(format, len(rows))
            if (excess := sum(self.counts.values()) - self._capacity) > 0:
                log.error("more than %d readings wait for the broker: the oldest are lost", self._capacity)
                longest = max(self.counts, key=self.counts.__getitem__)
                oldest = "SELECT id FROM held WHERE format = ? ORDER BY id LIMIT ?"
                removed = database.execute(f"DELETE FROM held WHERE id IN ({oldest})", (longest, excess))
                self._count(longest, -removed.rowcount)

    def _count(self, format: str, change: int) -> None:
        counts = self.counts | {format: self.counts.get(format, 0) + change}
        self.counts = {name: count for name, count in counts.items() if count > 0}

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        with self._lock:
            counts = self.counts
            self.path.parent.mkdir(parents=True, exist_ok=True)
            try:
                with closing(sqlite3.connect(self.path)) as database, database:
                    if database.execute("PRAGMA user_version").fetchone() == (0,):
                        database.executescript(SCHEMA)
                    yield database
            except sqlite3.Error as error:
                self.counts = counts
                if means_damage(error):
                    self.path.rename(self.path.with_name(f"damaged-{time.time_ns()}.db"))
                    self.counts = {}
                raise OSError(f"cannot use {self.path}: {error}") from None
