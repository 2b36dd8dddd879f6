"""Delivers messages in order: straight to the broker while it is there, else by way of the disk."""

import logging
import time
from collections import Counter, deque
from collections.abc import Sequence

from edgeaq.errors import Fault
from edgeaq.messages.message import Message
from edgeaq.mqtt.link import Link
from edgeaq.storage.disk_queue import DiskQueue
from edgeaq.times import MINUTE

log = logging.getLogger(__name__)

GROUP = 10  # messages a commit. Mosquitto sends 20 and then waits for our acknowledgement.
MAX_IN_MEMORY = 20_000
DRAIN_RATE = 500  # messages a second beyond the new ones. Mosquitto drops what a subscriber lags by 1,000.
STALLED_AFTER = 10  # ticks
REPORT_LOSS_FOR = 10 * MINUTE


class Outbox:
    """A message's place is its number among all that `put` has accepted. `safe` tells which are out."""

    def __init__(self, link: Link, disk: DiskQueue, counts: Counter[str]) -> None:
        self.disk = disk
        self.accepted = 0
        self._link, self._counts = link, counts
        self._waiting: deque[Message] = deque()
        self._sent: dict[int, tuple[int, Message]] = {}  # by packet id, with its place among the accepted
        self._sent_from_disk: dict[int, int] = {}  # the id on disk by packet id
        self._allowance, self._allowed_at = 0.0, time.monotonic()
        self._packets = self._stalled_ticks = 0
        self._losses: dict[str, tuple[str, float]] = {}
        link.on_published, link.on_lost = self._on_published, self._on_lost

    @property
    def safe(self) -> int:
        """How many of the accepted messages, from the first on, the broker or the disk has taken."""
        for place, _ in self._sent.values():
            return place
        return self.accepted - len(self._waiting)

    @property
    def is_draining(self) -> bool:
        return self._link.uptime.is_connected and self.disk.unsent > 0

    @property
    def is_clear(self) -> bool:
        """Whether every message has been handed to the broker."""
        return not (self._waiting or self.disk.unsent)

    @property
    def faults(self) -> list[Fault]:
        now = time.monotonic()
        return [
            Fault(flag=flag, reason=reason) for flag, (reason, until) in self._losses.items() if now < until
        ]

    def put(self, messages: Sequence[Message]) -> None:
        self._waiting += messages
        self.accepted += len(messages)
        if self.is_draining:
            self._allowance += len(messages)

    def pump(self) -> None:
        """Send what the broker has room for, the disk's messages first. The rest may go to the disk."""
        link, waiting = self._link, self._waiting
        if self.is_draining:
            self._drain()
        if link.uptime.is_connected and not self.disk.unsent:
            place = self.accepted - len(waiting)
            for offset in range(min(len(waiting), self._room())):
                message = waiting.popleft()
                self._sent[link.publish(message)] = place + offset, message
            if len(waiting) > MAX_IN_MEMORY:
                self.spill()
        elif len(waiting) >= GROUP:
            self.spill()

    def tick(self) -> None:
        """Bring the disk queue up to date, and drop a link that has stalled. Call it every second."""
        link = self._link
        if not link.uptime.is_connected or self.disk.unsent:
            self.spill()
        self.disk.settle(min(self._sent_from_disk.values(), default=None))
        silent = (self._sent or self._sent_from_disk) and link.packets == self._packets
        self._packets, self._stalled_ticks = link.packets, self._stalled_ticks + 1 if silent else 0
        if self._stalled_ticks >= STALLED_AFTER:
            link.drop("it has stopped answering")

    def spill(self) -> None:
        """Move what waits in memory to the disk or, failing that, keep the newest of it."""
        waiting = self._waiting
        lost = self.disk.append(waiting) if waiting else 0
        if lost is None:
            lost = max(0, len(waiting) - MAX_IN_MEMORY)
            for _ in range(lost):
                waiting.popleft()
        else:
            waiting.clear()
        if lost:
            self._lose("outbox_overflow", lost, "the outbox is full, so its oldest messages are dropped")

    def close(self) -> None:
        self.disk.settle(min(self._sent_from_disk.values(), default=None))
        self._on_lost()
        self.spill()

    def _room(self) -> int:
        return self._link.window - len(self._sent) - len(self._sent_from_disk)

    def _drain(self) -> None:
        now = time.monotonic()
        self._allowance = min(self._allowance + min(now - self._allowed_at, 0.1) * DRAIN_RATE, DRAIN_RATE)
        self._allowed_at = now
        for row, message in self.disk.take(min(int(self._allowance), self._room())):
            self._sent_from_disk[self._link.publish(message)] = row
            self._allowance -= 1

    def _on_published(self, mid: int, refusal: str | None) -> None:
        sent = self._sent.pop(mid, None)
        if sent is None:
            self._sent_from_disk.pop(mid, None)
        if refusal:
            where = f" on {sent[1].topic}" if sent else ""
            self._lose("publish_refused", 1, f"the broker refused a message{where}: {refusal}")

    def _on_lost(self) -> None:
        self._waiting.extendleft(message for _, message in reversed(self._sent.values()))
        self.disk.rewind(min(self._sent_from_disk.values(), default=None))
        self._sent.clear()
        self._sent_from_disk.clear()
        self._allowance = 0.0

    def _lose(self, flag: str, messages: int, reason: str) -> None:
        self._counts[flag] += messages
        self._losses[flag] = reason, time.monotonic() + REPORT_LOSS_FOR
        log.error("messages are lost: %s", reason)
