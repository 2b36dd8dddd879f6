"""The part of the outbox that lies on disk: a bounded queue, oldest first."""

from collections.abc import Collection

from edgeaq.messages.message import Message
from edgeaq.storage.schema import COLUMNS, insert, is_whole
from edgeaq.storage.store import Store

ENDS = "SELECT (SELECT min(id) FROM outbox), (SELECT max(id) FROM outbox)"
NEXT = f"SELECT {COLUMNS['outbox']} FROM outbox WHERE id > ? AND {is_whole('outbox')} ORDER BY id LIMIT ?"
REMOVE_UP_TO = "DELETE FROM outbox WHERE id <= ?"


class DiskQueue:
    """Its rows have consecutive ids, so three ids describe it: the last removed, taken and appended."""

    def __init__(self, store: Store, capacity: int) -> None:
        self.capacity = capacity
        self._store = store
        self._removed = self._taken = self._last = 0
        self._has_looked = False
        self._look()

    @property
    def unsent(self) -> int:
        return self._last - self._taken

    def append(self, messages: Collection[Message]) -> int | None:
        """Add the messages. Return how many unsent ones had to make room, or None if the store failed."""
        if not self._look():
            return None
        last = self._last + len(messages)
        removed = max(self._removed, last - self.capacity)
        numbered = enumerate(messages, self._last + 1)
        rows = ((row, topic, payload, int(retain)) for row, (topic, payload, retain) in numbered)
        if not self._store.write((insert("outbox"), rows), (REMOVE_UP_TO, [(removed,)])):
            return None
        lost = max(0, removed - self._taken)
        self._removed, self._taken, self._last = removed, self._taken + lost, last
        return lost

    def take(self, count: int) -> list[tuple[int, Message]]:
        """Return the next messages with their ids. They stay on disk until `settle`."""
        if count <= 0:
            return []
        rows = self._store.read(NEXT, self._taken, count)
        if rows is None:
            return []
        self._taken = rows[-1][0] if rows else self._last  # damage may have taken the rest
        return [(row, Message(topic, payload, bool(retain))) for row, topic, payload, retain in rows]

    def rewind(self, first_unanswered: int | None) -> None:
        if first_unanswered is not None:
            self._taken = max(self._removed, first_unanswered - 1)

    def settle(self, first_unanswered: int | None) -> None:
        """Remove what the broker has acknowledged."""
        delivered = self._taken if first_unanswered is None else first_unanswered - 1
        if self._look() and delivered > self._removed and self._store.write((REMOVE_UP_TO, [(delivered,)])):
            self._removed = delivered

    def _look(self) -> bool:
        """Find what an earlier run left, as soon as the store can be read."""
        if not self._has_looked and (rows := self._store.read(ENDS)):
            first, last = rows[0]
            self._removed = self._taken = (first or 1) - 1
            self._last, self._has_looked = last or 0, True
        return self._has_looked
