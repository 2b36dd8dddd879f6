"""Hands the readings of HTTP devices to the broker, or holds them on disk until it is back."""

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
DAEMON_PATIENCE = 15  # seconds; the daemon dials at least every 8


class Forwarder:
    def __init__(
        self, connection: BrokerConnection, held: HeldReadings, is_daemon_online: Callable[[], bool]
    ) -> None:
        self.held = held
        self._connection, self._is_daemon_online = connection, is_daemon_online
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
        if format not in self.held.counts and self._connection.deliver(messages):
            return True
        try:
            self.held.append(format, messages)
        except OSError as error:
            self._note_disk(error)
            return self._connection.deliver(messages)  # out of order is better than lost
        self._disk_trouble = None
        return True

    def _send_held(self) -> None:
        while True:
            try:
                sent = [self._send_batch(format) for format in self.held.counts if self._is_due(format)]
            except OSError as error:
                self._note_disk(error)
                time.sleep(REFUSED_RETRY_SECONDS)
            else:
                time.sleep(0 if any(sent) else RETRY_SECONDS)

    def _is_due(self, format: str) -> bool:
        """A broker that has restarted may have forgotten the daemon, so that gets time to subscribe again."""
        now, since = time.monotonic(), self._connection.changed_at
        refused = self._refused.get(format, 0)
        return (
            self._connection.is_up
            and (self._is_daemon_online() or now > since + DAEMON_PATIENCE)
            and (refused < since or now > refused + REFUSED_RETRY_SECONDS)
        )

    def _send_batch(self, format: str) -> bool:
        batch = self.held.oldest(format, BATCH)
        if batch and self._connection.deliver(list(batch.values())):
            self.held.remove(format, max(batch))
            self._refused.pop(format, None)
            return True
        if batch and self._connection.is_up:
            log.warning("the broker does not pass on %s/#, so those readings wait on disk", format)
            self._refused[format] = time.monotonic()
        return False

    def _note_disk(self, error: OSError) -> None:
        self._disk_trouble = f"readings cannot wait on disk while the broker is away: {error}"
        log.error("%s", self._disk_trouble)
