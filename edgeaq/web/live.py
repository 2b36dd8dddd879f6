"""The latest message of each kind from each station and daemon. One thread writes, and any may read."""

import logging
import time
from dataclasses import dataclass, field
from typing import TypeVar
from urllib.parse import unquote

import msgspec

from edgeaq.config.sections import Config
from edgeaq.messages.topics import Kind
from edgeaq.quantities import MAX_NAME_LENGTH
from edgeaq.readings.arrival import CLOCK_SLACK
from edgeaq.web import received

log = logging.getLogger(__name__)

MAX_MESSAGE_BYTES = 32 * 1024
MAX_DAEMONS = 100
PASSED_ON = ("index", "forecast", "hourly")  # the kinds that the API gives as they came

Content = TypeVar("Content", bound=msgspec.Struct)


@dataclass(slots=True)
class Latest:
    """One station's messages. The fields are named as the topics are."""

    reading: received.ReceivedReading | None = None
    now: received.ReceivedNow | None = None
    health: received.ReceivedHealth | None = None
    index: received.ReceivedIndex | None = None
    alert: received.ReceivedAlerts | None = None
    forecast: received.ReceivedForecast | None = None
    payloads: dict[str, bytes] = field(default_factory=dict)

    @property
    def hourly(self) -> received.ReceivedHourly | None:
        """It is decoded when it is needed, as a fleet's would take megabytes."""
        payload = self.payloads.get("hourly")
        return _decode(payload, received.ReceivedHourly) if payload else None

    def keep(self, kind: Kind, payload: bytes, content: msgspec.Struct | None) -> None:
        if kind in PASSED_ON:
            self.payloads[kind] = payload
        if kind != "hourly":
            setattr(self, kind, content)


class Live:
    def __init__(self, config: Config) -> None:
        self.stations: dict[str, Latest] = {}
        self.daemons: dict[str, received.ReceivedStatus] = {}
        self.outlook_credits: dict[str, str | None] = dict.fromkeys(config.outlook_topics)  # by topic
        self._topics, self._max_stations = config.topics, config.max_stations

    def is_online(self, daemon: str) -> bool:
        status = self.daemons.get(daemon)
        return status is not None and status.state == "online"

    def forget_retained(self) -> None:
        """Call it on connecting. The broker then sends again all that has not been withdrawn meanwhile."""
        self.stations = {name: Latest(each.reading) for name, each in self.stations.items() if each.reading}
        self.daemons = {}

    def receive(self, topic: str, payload: bytes) -> None:
        prefix = f"{self._topics.prefix}/"
        try:
            match topic.removeprefix(prefix).split("/") if topic.startswith(prefix) else None:
                case ["daemons", name, "status"]:
                    self._take_status(unquote(name), payload)
                case [name, kind] if kind in received.KINDS:
                    self._take(unquote(name), kind, payload)
                case _ if payload and topic in self.outlook_credits:
                    self.outlook_credits[topic] = _decode(payload, received.ReceivedOutlook).source
        except (ValueError, RecursionError) as error:
            log.warning("ignored the message on %s: %s", topic, error)

    def _take_status(self, name: str, payload: bytes) -> None:
        if not payload:
            self.daemons.pop(name, None)
        elif name in self.daemons or name == self._topics.daemon or len(self.daemons) < MAX_DAEMONS:
            self.daemons[name] = _decode(payload, received.ReceivedStatus)

    def _take(self, name: str, kind: Kind, payload: bytes) -> None:
        if not payload:
            if kind == "health":  # the daemon has dismissed the station
                self.stations.pop(name, None)
            elif name in self.stations:
                self.stations[name].keep(kind, payload, None)
            return
        content = _decode(payload, received.KINDS[kind])
        if name not in self.stations:
            if not 0 < len(name) <= MAX_NAME_LENGTH or len(self.stations) >= self._max_stations:
                raise ValueError("its station's name is too long, or there are more than max_stations")
            self.stations[name] = Latest()
        latest = self.stations[name]
        if isinstance(content, received.ReceivedReading) and _is_overtaken(content, latest.reading):
            return
        latest.keep(kind, payload, content)


def _decode(payload: bytes, kind: type[Content]) -> Content:
    if len(payload) > MAX_MESSAGE_BYTES:
        raise ValueError(f"it is larger than {MAX_MESSAGE_BYTES} bytes")
    return msgspec.json.decode(payload.decode(), type=kind)  # so that skipped fields are UTF-8 too


def _is_overtaken(reading: received.ReceivedReading, last: received.ReceivedReading | None) -> bool:
    """A reading from a backlog is older than the one that is shown, or its time is unknown."""
    if "queued" in reading.flags or "too_old" in reading.flags:
        return True
    return last is not None and reading.time < last.time and last.time.timestamp() < time.time() + CLOCK_SLACK
