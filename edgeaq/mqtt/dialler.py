"""Opens connections to a broker in a thread, since DNS, TCP and TLS all block, and paces the attempts."""

import threading
import time
from collections.abc import Callable
from queue import SimpleQueue
from typing import Any

from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from edgeaq.config.sections import Broker
from edgeaq.messages.message import Message
from edgeaq.mqtt.buffering import BufferedClient
from edgeaq.mqtt.client import KEEPALIVE, lasting_client

MAX_RETRY_DELAY = 8.0
RECEIVE_MAXIMUM = 5000  # MQTT 5 lets a burst wait here, where a broker's own queue would drop it


class Dialler:
    """`wake` is called from the thread when an attempt has ended."""

    def __init__(
        self, broker: Broker, client_id: str, will: Message | None, wake: Callable[[], object]
    ) -> None:
        self.broker, self.client_id, self.will, self._wake = broker, client_id, will, wake
        self._outcomes: SimpleQueue[BufferedClient | Exception] | None = None  # while an attempt is under way
        self._retry_at = self._retry_delay = 0.0

    def poll(self) -> BufferedClient | Exception | None:
        """Start an attempt if one is due. Return its client or its error once it has ended."""
        if self._outcomes is None:
            if time.monotonic() >= self._retry_at:
                self._outcomes = SimpleQueue()
                threading.Thread(target=self._dial, args=[self._outcomes], daemon=True).start()
        elif not self._outcomes.empty():
            outcome, self._outcomes = self._outcomes.get(), None
            return outcome
        return None

    def note_success(self) -> None:
        self._retry_delay = 0.5

    def note_failure(self) -> None:
        self._retry_at = time.monotonic() + self._retry_delay
        self._retry_delay = min(self._retry_delay + 1, MAX_RETRY_DELAY)

    def _dial(self, outcomes: "SimpleQueue[BufferedClient | Exception]") -> None:
        """Each attempt has a new client, which has no stale queue to send."""
        try:
            client = lasting_client(self.broker, self.client_id)
            client.on_socket_register_write = lambda *_: None  # so that `Link.flush` writes
            if self.will:
                client.will_set(self.will.topic, self.will.payload, 1, self.will.retain)
            session = _lasting_session() if self.broker.speaks_v5 else {}
            client.connect(*self.broker.address, KEEPALIVE, **session)
            outcomes.put(client)
        except Exception as error:
            outcomes.put(error)
        self._wake()


def _lasting_session() -> dict[str, Any]:
    properties = Properties(PacketTypes.CONNECT)
    properties.SessionExpiryInterval = 0xFFFFFFFF
    properties.ReceiveMaximum = RECEIVE_MAXIMUM
    return {"clean_start": False, "properties": properties}
