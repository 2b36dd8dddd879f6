"""A paho client that does less for each packet. It overrides private methods, so paho's version is capped.

On its own, paho makes three or four system calls for each packet that it reads and one for each that it
writes, and builds tables of all MQTT 5's properties and reasons for each acknowledgement.
"""

import socket
import ssl
from contextlib import suppress
from io import BytesIO
from typing import Any

from paho.mqtt.client import Client
from paho.mqtt.enums import MQTTErrorCode
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

READ_BYTES = 32_768  # more than a TLS record, so that no decrypted byte stays where `select` cannot see it
_SUCCESS, _NO_PROPERTIES = ReasonCode(PacketTypes.PUBACK), Properties(PacketTypes.PUBACK)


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
    def _create_socket(self) -> Any:
        """paho wraps a WebSocket in the same place and way."""
        wire: Any = super()._create_socket()
        buffered = BufferedSocket(wire)
        vars(self).update(_sock_recv=buffered.recv, _sock_send=buffered.send)  # no TLS error comes from these
        return buffered

    def _handle_pubackcomp(self, cmd: Any) -> MQTTErrorCode:
        """An acknowledgement of two bytes holds only its packet id, and means success."""
        packet = self._in_packet["packet"]
        if len(packet) == 2 and (mid := int.from_bytes(packet)) in self._out_messages:
            return self._do_on_publish(mid, _SUCCESS, _NO_PROPERTIES)
        return super()._handle_pubackcomp(cmd)
