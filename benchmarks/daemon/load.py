"""Sensors and a subscriber in just enough MQTT 3.1.1 to stay far cheaper than the daemon."""

import json
import random
import select
import socket
import struct
import time
from datetime import UTC, datetime

from paho.mqtt.packettypes import PacketTypes

USUAL = {
    "pm25": 60, "pm10": 90, "co": 1, "no2": 40, "so2": 12, "o3": 60,
    "wind_speed": 2, "precipitation": 0.1, "temperature": 15, "humidity": 60,
}  # fmt: skip


def _body(noise):
    values = {name: round(usual * noise.uniform(0.6, 1.4), 2) for name, usual in USUAL.items()}
    return json.dumps(values | {"pressure": round(noise.uniform(1005, 1025), 2)})[1:]


BODIES = [_body(random.Random(seed)) for seed in range(401)]


def _packet(kind, flags, body):
    head, size = bytearray([kind << 4 | flags]), len(body)
    while size > 127:
        head.append(size & 127 | 128)
        size >>= 7
    return bytes([*head, size]) + body


def _text(text):
    return struct.pack("!H", len(text)) + text.encode()


class Load:
    """Each station sends eleven simulated values, stamped `step` seconds apart from `start` on."""

    def __init__(self, port, stations, start, step):
        self.stations, self.start, self.step = stations, start, step
        self.sent, self.waiting, self.delays, self._buffer = 0, {}, [], b""
        self._sensors, self._subscriber = (socket.create_connection(("127.0.0.1", port)) for _ in range(2))
        for name, link in (("sensors", self._sensors), ("subscriber", self._subscriber)):
            link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            link.sendall(_packet(PacketTypes.CONNECT, 0, _text("MQTT") + b"\4\2\0\0" + _text(name)))
            link.recv(4)
        self._subscriber.sendall(
            _packet(PacketTypes.SUBSCRIBE, 2, b"\0\1" + _text("edgeaq/+/reading") + b"\0")
        )
        self._subscriber.recv(5)

    def send(self, readings):
        packets = []
        for number in range(self.sent, self.sent + readings):
            turn, station = divmod(number, self.stations)
            second = self.start + self.step * turn
            stamp = datetime.fromtimestamp(second, UTC).isoformat()
            payload = f'{{"time": "{stamp}", {BODIES[(station + turn) % len(BODIES)]}'
            body = _text(f"sensors/s{station}") + struct.pack("!H", number % 65535 + 1) + payload.encode()
            packets.append(_packet(PacketTypes.PUBLISH, 2, body))
            self.waiting[f"s{station}", second] = time.perf_counter()
        self.sent += readings
        self._sensors.sendall(b"".join(packets))

    def listen(self, seconds):
        end = time.perf_counter() + seconds
        while (left := end - time.perf_counter()) > 0:
            for link in select.select([self._sensors, self._subscriber], [], [], left)[0]:
                received = link.recv(1 << 20)
                link.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)
                if link is self._subscriber:
                    self._take(self._buffer + received)

    def flood(self, readings):
        """As fast as the daemon answers, within what a default Mosquitto queues."""
        last, end = self.sent + readings, time.perf_counter() + 10 + readings / 1000
        while self.sent < last or self.waiting:
            if time.perf_counter() > end:
                raise TimeoutError(f"{len(self.waiting)} readings went unanswered")
            if len(self.waiting) <= 400 and self.sent < last:
                self.send(min(100, last - self.sent))
            self.listen(0.001)

    def await_daemon(self):
        while not self.delays:
            if self.sent > 3000:
                raise TimeoutError("the daemon does not answer")
            self.send(1)
            self.listen(0.01)
        ready = time.perf_counter()
        self.listen(0.3)
        self.waiting.clear()
        return ready

    def _take(self, stream):
        at = 0
        while at + 3 <= len(stream):
            is_short = stream[at + 1] < 128
            start = at + (2 if is_short else 3)
            end = start + (stream[at + 1] if is_short else stream[at + 1] & 127 | stream[at + 2] << 7)
            if end > len(stream):
                break
            payload = start + 2 + int.from_bytes(stream[start : start + 2])
            second = datetime.fromisoformat(json.loads(stream[payload:end])["time"]).timestamp()
            if sent_at := self.waiting.pop(
                (stream[start + 2 : payload].decode().split("/")[1], second), None
            ):
                self.delays.append(time.perf_counter() - sent_at)
            at = end
        self._buffer = stream[at:]
