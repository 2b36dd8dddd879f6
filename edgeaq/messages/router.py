"""Turns incoming MQTT messages into the core's typed inputs."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from edgeaq.errors import BadMessage
from edgeaq.formats import Decoder, decode_reference
from edgeaq.formats.wills import WillReader
from edgeaq.messages.filters import covers
from edgeaq.messages.monitor import monitor_id, parse_monitor
from edgeaq.messages.outlook import parse_outlook
from edgeaq.messages.topics import Topics
from edgeaq.readings.arrival import Arrival
from edgeaq.stations.fleet import Fleet


@dataclass(frozen=True, slots=True)
class Router:
    """What one broker's topics carry."""

    topics: Topics
    decoders: Sequence[tuple[str, Decoder]]  # each with its source's key
    wills: Sequence[WillReader] = ()
    references: Mapping[str, Sequence[str]] = field(default_factory=dict)  # the stations beside each topic
    outlooks: Collection[str] = ()

    def route(self, topic: str, payload: bytes, arrival: Arrival, fleet: Fleet) -> None:
        """Give one message to the fleet, or raise BadMessage."""
        if topic in self.outlooks:
            if payload:  # an empty one only clears the retained message
                fleet.take_outlook(topic, parse_outlook(payload))
        elif topic in self.references:
            self._route_reference(topic, payload, arrival, fleet)
        elif self.topics.is_output(topic):
            self._route_own(topic, payload, fleet)
        elif not (
            self._route_will(topic, payload, fleet) or self._route_reading(topic, payload, arrival, fleet)
        ):
            fleet.counts["ignored"] += 1

    def _route_own(self, topic: str, payload: bytes, fleet: Fleet) -> None:
        """Of the topics that edgeaq itself publishes on, only the monitors' are inputs."""
        if not (fleet.plan.monitors and covers(self.topics.every_monitor, topic)):
            fleet.counts["ignored"] += 1
        elif payload:
            fleet.take_monitor(parse_monitor(topic, payload))
        else:
            fleet.drop_monitor(monitor_id(topic))

    def _route_reading(self, topic: str, payload: bytes, arrival: Arrival, fleet: Fleet) -> str | None:
        """Return the name of the station whose reading the message is, if it is one."""
        for source, decoder in self.decoders:
            reading = decoder.decode(topic, payload)
            if reading and reading.station not in fleet.plan.ignored:
                fleet.take_reading(source, reading, arrival)
                return reading.station
        return None

    def _route_will(self, topic: str, payload: bytes, fleet: Fleet) -> bool:
        for reader in self.wills:
            if presence := reader.read(topic, payload):
                fleet.take_presence(*presence)
                return True
        return False

    def _route_reference(self, topic: str, payload: bytes, arrival: Arrival, fleet: Fleet) -> None:
        """A reference on a source's topics is a station too, though never its own reference."""
        try:
            own = self._route_reading(topic, payload, arrival, fleet)
        except BadMessage:
            own = None  # it may still be a good reference
        if names := [name for name in self.references[topic] if name != own]:
            fleet.take_reference(names, *decode_reference(payload), arrival)
