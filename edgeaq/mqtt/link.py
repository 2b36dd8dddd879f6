"""One connection to a broker, driven by the daemon's own loop, and made again whenever it is lost."""

import logging
import select
import socket
import ssl
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

from paho.mqtt.client import Client, ConnectFlags, MQTTMessage
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from edgeaq.config.sections import Broker
from edgeaq.errors import Fault, UserError
from edgeaq.messages.message import Message
from edgeaq.mqtt.client import KEEPALIVE, new_client
from edgeaq.times import HOUR, MINUTE

log = logging.getLogger(__name__)

MAX_RETRY_DELAY = 8.0
MAX_BATCH = 50
BROKER_WINDOW = 20  # messages that Mosquitto sends before it waits for our acknowledgements
TOP_UP_TIME = 0.0005  # seconds
MAX_IN_FLIGHT = 500
RECEIVE_MAXIMUM = 5000  # MQTT 5 lets a burst wait here, where a broker's own queue would drop it
LONG_ABSENCE = 15 * MINUTE
SETTLED_AFTER = 3.0
GIVE_UP_AFTER = 3 * HOUR
CAUGHT_UP_AFTER = 0.5  # seconds of quiet

# Linux has these; elsewhere the daemon is only slower.
TCP_CORK = getattr(socket, "TCP_CORK", None)
TCP_QUICKACK = getattr(socket, "TCP_QUICKACK", None)


class Link:
    def __init__(
        self, broker: Broker, client_id: str, wake: Callable[[], object], will: Message | None
    ) -> None:
        self.broker = broker
        self.socket: Any = None
        self.connected = False
        self.window = MAX_IN_FLIGHT  # how many of our messages the broker takes before it must answer
        self.packets = 0  # received, as a sign of life
        self.last_contact = 0.0
        self.catching_up = False  # what arrives has waited at the broker for long
        self.on_connected: Callable[[], None] = lambda: None
        self.on_lost: Callable[[], None] = lambda: None
        self.on_published: Callable[[int, ReasonCode], None] = lambda mid, reason: None
        self.client_id, self._wake, self.will = client_id, wake, will
        self._client = new_client(broker)  # so that a missing password or certificate is refused at once
        self._dialling: Future[Client] | None = None
        self._retry_at = self._retry_delay = self._last_read = 0.0
        self._changed_at = time.monotonic()  # when it was last connected or lost
        self._subscriptions: list[str] = []
        self._stale: set[str] = set()
        self._asked: dict[int | None, list[str]] = {}
        self._faults: dict[str, str] = {}
        self._queued = 0  # packets since the last flush
        self._inbox: list[MQTTMessage] = []
        self._unacknowledged: deque[tuple[int, int]] = deque()

    @property
    def faults(self) -> list[Fault]:
        return [Fault(flag=flag, reason=reason) for flag, reason in self._faults.items()]

    @property
    def has_buffered(self) -> bool:
        """TLS may hold decrypted bytes that `select` cannot see."""
        return isinstance(self.socket, ssl.SSLSocket) and self.socket.pending() > 0

    @property
    def wants_write(self) -> bool:
        return self.socket is not None and self._client.want_write()

    @property
    def is_settled(self) -> bool:
        """Whether what waited at the broker has had time to arrive, or the wait for it is given up."""
        return time.monotonic() - self._changed_at > (SETTLED_AFTER if self.connected else GIVE_UP_AFTER)

    def subscribe(self, topics: list[str], earlier: list[str]) -> None:
        """Make these the session's subscriptions, now and after every reconnection."""
        self._stale = {*self._stale, *self._subscriptions, *earlier} - {*topics}
        self._subscriptions = topics
        if self.connected:
            self._ask_for_subscriptions()

    def maintain(self) -> None:
        """Connect, or keep the connection alive. Call it every second, and on being woken."""
        if self.socket:
            self._client.loop_misc()
            if self.connected:
                self.last_contact = time.time()
        elif self._dialling is None:
            if time.monotonic() >= self._retry_at:
                self._dialling = Future()
                threading.Thread(target=self._dial, args=[self._dialling], daemon=True).start()
        elif self._dialling.done():
            dialled, self._dialling = self._dialling, None
            try:
                self._adopt(dialled.result())
            except (OSError, UnicodeError, UserError) as error:
                self.drop(f"cannot connect: {error}")

    def read(self) -> list[MQTTMessage]:
        """The messages that have arrived. It waits for none."""
        if self.catching_up:
            now = time.monotonic()
            self.catching_up = now - self._last_read < CAUGHT_UP_AFTER and now - self._changed_at < MINUTE
            self._last_read = now
        is_busy = len(self._unacknowledged) > 1  # a lone reading is spared the second look
        while self._read_on() and is_busy and len(self._inbox) < BROKER_WINDOW:
            # The broker's Nagle holds the rest back until our kernel's ACK, which it would delay by 40 ms.
            self._set_tcp(TCP_QUICKACK, True)
        inbox, self._inbox = self._inbox, []
        return inbox

    def top_up(self, messages: list[MQTTMessage], safe: int) -> list[MQTTMessage]:
        """In a flood, acknowledgements that are due bring more messages at once, to join this batch."""
        if 0 < len(messages) < BROKER_WINDOW and self._unacknowledged and self._unacknowledged[0][0] <= safe:
            self.release(safe)
            self.flush()
            if self.socket and select.select([self.socket], [], [], TOP_UP_TIME)[0]:
                return messages + self.read()
        return messages

    def publish(self, message: Message) -> int:
        self._queued += 1
        return self._client.publish(message.topic, message.payload, 1, message.retain).mid

    def hold(self, messages: list[MQTTMessage], answers: range) -> None:
        """Leave each with the broker until its answer is safe. `answers` are places in the outbox."""
        if self.connected:
            places = enumerate(messages, answers.start + 1)
            self._unacknowledged += [
                (min(place, answers.stop), each.mid) for place, each in places if each.qos
            ]

    def release(self, safe: int) -> None:
        """Acknowledge what has waited for no more than the first `safe` outgoing messages."""
        while self._unacknowledged and self._unacknowledged[0][0] <= safe:
            self._queued += 1
            self._client.ack(self._unacknowledged.popleft()[1], 1)

    def flush(self) -> None:
        queued, self._queued = self._queued, 0
        if queued > 1:
            self._set_tcp(TCP_CORK, True)  # one segment for the lot
            self._client.loop_write()
            self._set_tcp(TCP_CORK, False)
        elif self.wants_write:
            self._client.loop_write()
        else:
            # Or our kernel delays its ACK, and the broker's Nagle holds back the next reading for 40 ms.
            self._set_tcp(TCP_QUICKACK, True)

    def close(self) -> None:
        if self.socket:
            self._client.on_disconnect = None
            self._client.disconnect()
            self._client.loop_write()
            self.socket.close()
        self.socket, self.connected = None, False

    def drop(self, reason: str) -> None:
        if self.connected:
            self._changed_at = time.monotonic()
        if self.socket:
            self.socket.close()
        self.socket, self.connected = None, False
        self._client.on_disconnect = None
        self._unacknowledged.clear()  # on the next connection these ids would mean other messages
        self._retry_at = time.monotonic() + self._retry_delay
        self._retry_delay = min(self._retry_delay + 1, MAX_RETRY_DELAY)
        self._fault("broker_away", reason)
        self.on_lost()

    def _read_on(self) -> bool:
        """Whether there was anything to read."""
        at_first, packets = self.packets, -1
        while self.socket and packets != self.packets and len(self._inbox) < MAX_BATCH:
            packets = self.packets
            self._client.loop_read()
        return self.packets != at_first

    def _dial(self, dialling: "Future[Client]") -> None:
        """Runs in a thread, since DNS, TCP and TLS all block. A new client has no stale queue to send."""
        try:
            client = new_client(self.broker, self.client_id, persistent=True)
            client.max_inflight_messages = 0  # the outbox sets the pace
            client.on_socket_register_write = lambda *_: None  # so that publish() only queues
            if self.will:
                client.will_set(self.will.topic, self.will.payload, 1, self.will.retain)
            client.connect(
                *self.broker.address, KEEPALIVE, **(_lasting_session() if self.broker.speaks_v5 else {})
            )
            dialling.set_result(client)
        except Exception as error:
            dialling.set_exception(error)
        self._wake()

    def _adopt(self, client: Client) -> None:
        self._client, self.socket = client, client.socket()
        self._set_tcp(socket.TCP_NODELAY, True)
        client.on_connect = self._on_connect
        client.on_subscribe = self._on_subscribe
        client.on_message = self._on_message
        client.on_publish = self._on_publish
        client.on_disconnect = lambda _c, _u, _f, reason, _p: self.drop(f"the connection is lost: {reason}")

    def _on_connect(
        self, _c: Client, _u: Any, flags: ConnectFlags, reason: ReasonCode, properties: Any
    ) -> None:
        if reason.is_failure:
            self._client.on_disconnect = lambda *_: self.drop(f"the login is refused: {reason}")
            return
        self.connected, self._retry_delay = True, 0.5
        self.window = max(1, min(MAX_IN_FLIGHT, getattr(properties, "ReceiveMaximum", MAX_IN_FLIGHT)) - 2)
        self.catching_up = flags.session_present and abs(time.time() - self.last_contact) > LONG_ABSENCE
        self._changed_at = self._last_read = time.monotonic()
        self._faults.pop("broker_away", None)
        log.info("connected to %s as %s", self.broker.url, self.client_id)
        self._ask_for_subscriptions()
        self.on_connected()

    def _ask_for_subscriptions(self) -> None:
        if self._stale:
            self._client.unsubscribe(sorted(self._stale))
        if topics := self._subscriptions:
            # Not QoS 2: paho would acknowledge such a message while only its memory holds it.
            self._asked[self._client.subscribe([(topic, 1) for topic in topics])[1]] = topics

    def _on_subscribe(self, _c: Client, _u: Any, mid: int, reasons: list[ReasonCode], _p: Any) -> None:
        topics = self._asked.pop(mid, [])
        if refused := [topic for topic, reason in zip(topics, reasons, strict=False) if reason.is_failure]:
            self._fault("subscription_refused", f"the subscription to {', '.join(refused)} is refused")
        else:
            self._faults.pop("subscription_refused", None)
            log.info("subscribed to %s", ", ".join(topics))

    def _on_message(self, _c: Client, _u: Any, message: MQTTMessage) -> None:
        self.packets += 1
        self._inbox.append(message)

    def _on_publish(self, _c: Client, _u: Any, mid: int, reason: ReasonCode, _p: Any) -> None:
        self.packets += 1
        self.on_published(mid, reason)

    def _fault(self, flag: str, reason: str) -> None:
        reason = f"{self.broker.url}: {reason}"
        if self._faults.get(flag) != reason:
            log.warning("broker %s", reason)
        self._faults[flag] = reason

    def _set_tcp(self, option: int | None, on: bool) -> None:
        if self.socket and option is not None:
            with suppress(OSError):  # the next read or write finds a broken socket
                self.socket.setsockopt(socket.IPPROTO_TCP, option, on)


def _lasting_session() -> dict[str, Any]:
    properties = Properties(PacketTypes.CONNECT)
    properties.SessionExpiryInterval = 0xFFFFFFFF
    properties.ReceiveMaximum = RECEIVE_MAXIMUM
    return {"clean_start": False, "properties": properties}
