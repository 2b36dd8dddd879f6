"""A paho client that does less for each packet. It overrides private methods, so paho's version is capped.

On its own, paho makes three or four system calls for each packet that it reads and one for each that it
writes. It also takes locks for threads that the daemon does not have, and queues what the outbox queues.
"""

import socket
import ssl
from collections.abc import Callable
from contextlib import suppress
from io import BytesIO
from typing import Any

from paho.mqtt.client import PUBACK, PUBLISH, Client, MQTTMessage
from paho.mqtt.enums import MQTTErrorCode
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.reasoncodes import ReasonCode

from edgeaq.messages.message import Message

READ_BYTES = 32_768  # more than a TLS record, so that no decrypted byte stays where `select` cannot see it
LEAST_REFUSAL = 0x80  # among reason codes
_NO_ERROR = MQTTErrorCode.MQTT_ERR_SUCCESS


class BufferedSocket:
    """paho calls `recv` and `send`, which touch only the buffers. Its owner calls `fill` and `drain`."""

    def __init__(self, wire: socket.socket) -> None:
        self.wire = wire
        self.outgoing = bytearray()
        self.setblocking, self.fileno = wire.setblocking, wire.fileno
        self._incoming, self._size = BytesIO(), 0
        self._is_ended = False
        is_plain = type(wire) is socket.socket
        self._not_now = (BlockingIOError,) if is_plain else (ssl.SSLWantReadError, ssl.SSLWantWriteError)

    @property
    def has_incoming(self) -> bool:
        return self._incoming.tell() < self._size

    def fill(self) -> bool:
        """Read from the wire if all has been taken, and tell whether there is anything for paho to read."""
        if self._incoming.tell() == self._size:
            try:
                data = self.wire.recv(READ_BYTES)
            except self._not_now:
                return False
            except OSError:
                data = b""
            self._incoming, self._size, self._is_ended = BytesIO(data), len(data), not data
        return True

    def drain(self) -> None:
        """Write as much as the wire takes. Raise OSError if it is broken."""
        try:
            del self.outgoing[: self.wire.send(self.outgoing)]
        except self._not_now:
            return

    def recv(self, size: int) -> bytes:
        data = self._incoming.read(size)
        if data or self._is_ended:
            return data
        raise BlockingIOError

    def send(self, data: bytes) -> int:
        self.outgoing += data
        return len(data)

    def close(self) -> None:
        if self.outgoing:  # such as a DISCONNECT
            with suppress(OSError):
                self.drain()
        self.wire.close()


class BufferedClient(Client):
    """Its owner sends with `send_message`, takes what arrives from `inbox`, and sets `on_acknowledged`."""

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.inbox: list[MQTTMessage] = []
        self.on_acknowledged: Callable[[int, str | None], None] = lambda mid, refusal: None

    def send_message(self, message: Message) -> int:
        """Buffer a message at QoS 1, and return its packet id. paho keeps no copy, as the outbox has one."""
        mid = self._mid_generate()
        self._send_publish(mid, message.topic.encode(), message.payload, 1, message.retain)
        return mid

    def _create_socket(self) -> Any:
        """paho wraps a WebSocket in the same place and way."""
        wire: Any = super()._create_socket()
        buffered = BufferedSocket(wire)
        vars(self).update(_sock_recv=buffered.recv, _sock_send=buffered.send)  # no TLS error comes from these
        return buffered

    def _packet_queue(self, command: int, packet: Any, mid: int, qos: int, info: Any = None) -> MQTTErrorCode:
        if self._out_packet or command not in (PUBLISH, PUBACK):  # none may overtake a queued one
            return super()._packet_queue(command, packet, mid, qos, info)
        self._sock_send(packet)
        return _NO_ERROR

    def _handle_on_message(self, message: MQTTMessage) -> None:
        self.inbox.append(message)

    def _handle_pubackcomp(self, cmd: Any) -> MQTTErrorCode:
        """An acknowledgement holds its packet id, and then under MQTT 5 perhaps a reason code."""
        packet, refusal = self._in_packet["packet"], None
        if len(packet) > 2 and packet[2] >= LEAST_REFUSAL:
            refusal = str(ReasonCode(PacketTypes.PUBACK, identifier=packet[2]))
        self.on_acknowledged(int.from_bytes(packet[:2]), refusal)
        return _NO_ERROR
