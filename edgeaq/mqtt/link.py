"""One connection to a broker, driven by the daemon's own loop, and made again whenever it is lost."""

import logging
import select
import socket
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from paho.mqtt.client import Client, ConnectFlags, MQTTMessage
from paho.mqtt.reasoncodes import ReasonCode

from edgeaq.errors import Fault
from edgeaq.messages.message import Message
from edgeaq.mqtt.buffering import BufferedClient
from edgeaq.mqtt.client import lasting_client, obey_keepalive
from edgeaq.mqtt.dialler import Dialler
from edgeaq.mqtt.subscriptions import Subscriptions
from edgeaq.mqtt.uptime import Uptime

log = logging.getLogger(__name__)

MAX_BATCH = 50
BROKER_WINDOW = 20  # messages that Mosquitto sends before it waits for our acknowledgements
TOP_UP_TIME = 0.0005  # seconds
MAX_IN_FLIGHT = 500
PUBACK_BYTES = 4

# Linux has this. Elsewhere the daemon is only slower.
TCP_QUICKACK = getattr(socket, "TCP_QUICKACK", None)


class Link:
    """A turn of the loop calls `read`, then `hold` for what it has answered, and `release` and `flush`."""

    def __init__(self, dialler: Dialler) -> None:
        self.dialler, self.uptime = dialler, Uptime()
        self.socket: Any = None
        self.window = MAX_IN_FLIGHT  # how many of our messages the broker takes before it must answer
        self.is_dozing = False
        self.packets = 0  # received, as a sign of life
        self.on_connected: Callable[[], None] = lambda: None
        self.on_lost: Callable[[], None] = lambda: None
        self.on_published: Callable[[int, str | None], None] = lambda mid, refusal: None
        # It is never connected, but has a missing password or certificate refused at once.
        self._client = lasting_client(dialler.broker, dialler.client_id)
        self._subscriptions = Subscriptions()
        self._problem: str | None = None  # why it is not connected
        self._is_busy = False  # the last batch was no lone reading, so a second look may find more
        self._has_window = False  # the broker has been seen to send on before our acknowledgement
        self._unacknowledged: deque[tuple[int, int]] = deque()  # each a place in the outbox and a packet id

    @property
    def faults(self) -> list[Fault]:
        refused, url = self._subscriptions.refused, self.dialler.broker.url
        reasons = {
            "broker_away": self._problem,
            "subscription_refused": refused and f"the subscription to {', '.join(refused)} is refused",
            "name_in_use": self.uptime.is_name_in_use and self._name_advice,
        }
        return [Fault(flag=flag, reason=f"{url}: {reason}") for flag, reason in reasons.items() if reason]

    @property
    def has_buffered(self) -> bool:
        """Whether bytes have been read from the wire, where `select` no longer sees them, and not used."""
        return self.socket is not None and self.socket.has_incoming

    @property
    def wants_write(self) -> bool:
        return self.socket is not None and bool(self.socket.outgoing or self._client.want_write())

    def subscribe(self, topics: list[str], earlier: list[str]) -> None:
        """Make these the session's subscriptions, now and after every reconnection."""
        self._subscriptions.replace(topics, earlier)
        if self.uptime.is_connected:
            self._subscriptions.request(self._client)

    def maintain(self) -> None:
        """Connect, or keep the connection alive. Call it every second, and on being woken."""
        if self.socket:
            self._client.loop_misc()
            self.uptime.note_contact()
        elif isinstance(outcome := self.dialler.poll(), Client):
            self._adopt(outcome)
        elif outcome:
            self.drop(f"cannot connect: {outcome}")

    def read(self) -> list[MQTTMessage]:
        """Return the messages that have arrived. It waits for none."""
        while self._read_on() and self._is_busy and len(self._client.inbox) < BROKER_WINDOW:
            # The broker's Nagle holds the rest back until our kernel's ACK, which it would delay by 40 ms.
            self._set_option(TCP_QUICKACK)
        inbox, self._client.inbox = self._client.inbox, []
        self.packets += len(inbox)
        return inbox

    def top_up(self, messages: list[MQTTMessage], safe: int) -> list[MQTTMessage]:
        """Return a batch with the further messages that the due acknowledgements bring in a flood."""
        held = self._unacknowledged
        if len(held) > 1 and 0 < len(messages) < BROKER_WINDOW and held[0][0] <= safe:
            self.release(safe)
            self.flush()
            if self.socket and select.select([self.socket.wire], [], [], TOP_UP_TIME)[0]:
                return messages + self.read()
        return messages

    def publish(self, message: Message) -> int:
        """Queue a message, and return its packet id."""
        return self._client.send_message(message)

    def hold(self, messages: list[MQTTMessage], answers: range) -> None:
        """Leave each message with the broker until its answer is safe. `answers` are places in the outbox."""
        self._is_busy = len(messages) > 1
        if self.uptime.is_connected:
            places = enumerate(messages, answers.start + 1)
            self._unacknowledged += [
                (min(place, answers.stop), each.mid) for place, each in places if each.qos
            ]

    def release(self, safe: int) -> None:
        """Acknowledge what has waited for no more than the first `safe` outgoing messages."""
        while self._unacknowledged and self._unacknowledged[0][0] <= safe:
            self._client.ack(self._unacknowledged.popleft()[1], 1)

    def doze(self, is_allowed: bool) -> None:
        """Let a lone acknowledgement from the broker wait for the next reading or tick, if nothing needs it.

        That halves the wakes when readings come one at a time.
        """
        held = len(self._unacknowledged)
        self._has_window |= held > 1
        if (may_doze := is_allowed and self._has_window and held <= 1) != self.is_dozing:
            self.is_dozing = may_doze
            self._set_option(socket.SO_RCVLOWAT, 1 + may_doze * PUBACK_BYTES, socket.SOL_SOCKET)

    def flush(self) -> None:
        if has_packets := self.wants_write:
            if self._client.want_write():
                self._client.loop_write()
            try:
                self.socket.drain()
            except OSError as error:
                self.drop(f"the connection is lost: {error}")
        if self.is_dozing or not has_packets:
            # Or our kernel delays its ACK, and the broker's Nagle holds back the next reading for 40 ms.
            self._set_option(TCP_QUICKACK)

    def close(self) -> None:
        if self.socket:
            self._client.on_disconnect = None
            self._client.disconnect()
            self._client.loop_write()
            self.socket.close()
        self.socket, self.uptime.is_connected = None, False

    def drop(self, reason: str) -> None:
        if self.socket:
            self.socket.close()
        self.socket = self._client.on_disconnect = None
        self._unacknowledged.clear()  # on the next connection these ids would mean other messages
        self._has_window = self.is_dozing = False
        self.uptime.note_lost()
        self.dialler.note_failure()
        if reason != self._problem:
            advice = f"; {self._name_advice}" if self.uptime.is_name_in_use else ""
            log.warning("broker %s: %s%s", self.dialler.broker.url, reason, advice)
        self._problem = reason
        self.on_lost()

    @property
    def _name_advice(self) -> str:
        return (
            f"the session {self.dialler.client_id} is cut off again and again, as when another daemon has "
            "the same name: give each its own `name` in its config"
        )

    def _read_on(self) -> bool:
        """Read from the wire once, and tell whether there was anything."""
        if not (self.socket and self.socket.fill()):
            return False
        try:
            self._client.loop_read()
            while self.socket and self.socket.has_incoming and len(self._client.inbox) < MAX_BATCH:
                self._client.loop_read()
        except Exception as error:  # paho raises errors of many kinds, as for an unknown reason code
            self.drop(f"a packet from it cannot be read: {error!r}")
        return True

    def _adopt(self, client: BufferedClient) -> None:
        self._client, self.socket = client, client.socket()
        self._set_option(socket.TCP_NODELAY)
        client.on_connect = self._on_connect
        client.on_subscribe = lambda _c, _u, mid, reasons, _p: self._subscriptions.note_reply(mid, reasons)
        client.on_acknowledged = self._on_acknowledged
        client.on_disconnect = lambda _c, _u, _f, reason, _p: self.drop(f"the connection is lost: {reason}")

    def _on_connect(
        self, client: Client, _u: Any, flags: ConnectFlags, reason: ReasonCode, properties: Any
    ) -> None:
        if reason.is_failure:
            client.on_disconnect = lambda *_: self.drop(f"the login is refused: {reason}")
            return
        obey_keepalive(client, properties)
        self.window = max(1, min(MAX_IN_FLIGHT, getattr(properties, "ReceiveMaximum", MAX_IN_FLIGHT)) - 2)
        self.uptime.note_connected(flags.session_present)
        self.dialler.note_success()
        self._problem = None
        log.info("connected to %s as %s", self.dialler.broker.url, self.dialler.client_id)
        self._subscriptions.request(client)
        self.on_connected()

    def _on_acknowledged(self, mid: int, refusal: str | None) -> None:
        self.packets += 1
        self.on_published(mid, refusal)

    def _set_option(self, option: int | None, value: int = 1, level: int = socket.IPPROTO_TCP) -> None:
        if self.socket and option is not None:
            with suppress(OSError):  # the next read or write finds a broken socket
                self.socket.wire.setsockopt(level, option, value)
