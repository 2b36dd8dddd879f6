"""Hands the readings of HTTP devices to the broker, or holds them on disk while it or the daemon is away."""

import logging
import threading
import time
from collections.abc import Callable, Sequence

from edgeaq.errors import Fault
from edgeaq.messages.message import Message
from edgeaq.storage.held_readings import HeldReadings
from edgeaq.web.connection import BrokerConnection

log = logging.getLogger(__name__)

BATCH = 100
RETRY_SECONDS = 0.5
REFUSED_RETRY_SECONDS = 30
# Mosquitto drops what would queue beyond 1,000 messages, so held readings go at the daemon's own pace.
MAX_UNANSWERED = 500
ANSWER_PATIENCE = 20  # seconds without any answer; a reading without PM2.5 never gets one


class Forwarder:
    def __init__(
        self, connection: BrokerConnection, held: HeldReadings, is_daemon_away: Callable[[], bool]
    ) -> None:
        self.held = held
        self._connection, self._is_daemon_away = connection, is_daemon_away
        self._unanswered = 0  # held readings that have been sent, less the daemon's answers since
        self._answered = threading.Condition()
        self._refused: dict[str, float] = {}  # by format, when a connected broker last passed nothing on
        self._disk_trouble: str | None = None

    @property
    def faults(self) -> list[Fault]:
        faults = [
            Fault(
                flag="uploads_refused",
                reason=f"the broker does not pass on the readings of {name} devices, so they wait on disk: "
                f"let edgeaq's login read and write {name}/# in the broker's access list",
            )
            for name in list(self._refused)
        ]
        if self._disk_trouble:
            faults.append(Fault(flag="holding_fails", reason=self._disk_trouble))
        return faults

    def start(self) -> None:
        try:
            self.held.recount()
        except OSError as error:
            self._note_disk(error)
        threading.Thread(target=self._send_held, name="forwarder", daemon=True).start()

    def forward(self, format: str, messages: Sequence[Message]) -> bool:
        """Return True once the broker or the disk has the messages. They never overtake held ones."""
        is_waiting = format in self.held.counts or self._is_daemon_away()
        if not is_waiting and self._connection.deliver(messages):
            return True
        try:
            self.held.append(format, messages)
        except OSError as error:
            self._note_disk(error)
            return self._connection.deliver(messages)  # out of order is better than lost
        self._disk_trouble = None
        return True

    def note_answer(self) -> None:
        """Take the news that the daemon has answered one more reading."""
        self._count_unanswered(-1)

    def _count_unanswered(self, change: int) -> None:
        with self._answered:
            self._unanswered = max(self._unanswered + change, 0)
            self._answered.notify()

    def _send_held(self) -> None:
        while True:
            try:
                sent = [self._send_next(format) for format in self.held.counts]
            except OSError as error:
                self._note_disk(error)
                time.sleep(REFUSED_RETRY_SECONDS)
            else:
                time.sleep(0 if any(sent) else RETRY_SECONDS)

    def _send_next(self, format: str) -> bool:
        self._await_answers()
        return self._is_due(format) and self._send_batch(format)

    def _is_due(self, format: str) -> bool:
        refused = self._refused.get(format, 0)
        may_retry = (
            refused < self._connection.changed_at or time.monotonic() > refused + REFUSED_RETRY_SECONDS
        )
        return self._connection.is_up and may_retry and not self._is_daemon_away()

    def _await_answers(self) -> None:
        with self._answered:
            while self._unanswered + BATCH > MAX_UNANSWERED:
                if not self._answered.wait(ANSWER_PATIENCE):
                    self._unanswered = 0

    def _send_batch(self, format: str) -> bool:
        batch = self.held.oldest(format, BATCH)
        self._count_unanswered(len(batch))  # first, since answers can come before the broker's echoes
        if batch and self._connection.deliver(list(batch.values())):
            self.held.remove(format, max(batch))
            self._refused.pop(format, None)
            return True
        self._count_unanswered(-len(batch))
        if batch and self._connection.is_up:
            log.warning("the broker does not pass on %s/#, so those readings wait on disk", format)
            self._refused[format] = time.monotonic()
        return False

    def _note_disk(self, error: OSError) -> None:
        self._disk_trouble = f"readings cannot wait on disk while the broker is away: {error}"
        log.error("%s", self._disk_trouble)
