"""Keeps what the broker retains of each station true, and removes what no longer applies."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice

from edgeaq.config.sections import Config
from edgeaq.messages.home_assistant import Device, announcement, discovery_topic
from edgeaq.messages.message import Message, cleared
from edgeaq.messages.render import Renderer, retained_kinds
from edgeaq.stations.events import Health
from edgeaq.stations.fleet import Fleet
from edgeaq.stations.station import Station
from edgeaq.storage.store import Store
from edgeaq.storage.topics import swap_topics
from edgeaq.times import MINUTE

STATIONS_PER_TICK = 100  # so that a large fleet floods no subscriber
REFRESH_AFTER = 5 * MINUTE


@dataclass(slots=True)
class Published:
    """What was last published of a station, and the flags that its newest reading had then."""

    health: Health
    device: Device | None
    flags: list[str]
    at: float


class RetainedMessages:
    def __init__(self, config: Config, fleet: Fleet, store: Store, renderer: Renderer) -> None:
        self.config = config
        self._fleet, self._store, self._renderer = fleet, store, renderer
        self._published: dict[Station, Published] = {}
        self._due: dict[Station, None] = {}  # an ordered set

    def start_over(self) -> None:
        """Publish everything again, as the broker or Home Assistant may have forgotten it."""
        self._published.clear()
        self.review(self._fleet.stations.values())

    def review(self, stations: Iterable[Station]) -> None:
        self._due |= dict.fromkeys(station for station in stations if station.activity.measures_pm)

    def note_heard(self, stations: Iterable[Station]) -> None:
        """Review those of the stations just heard whose health may have changed."""
        self.review(filter(self._may_have_news, stations))

    def clear_old_status(self) -> list[Message]:
        """Return the message that removes this daemon's status under an earlier name or prefix."""
        return [*map(cleared, swap_topics(self._store, {"daemon": [self.config.topics.status]}))]

    def clear(self, evicted: list[Station]) -> list[Message]:
        """Return the messages that remove what the broker retains of evicted stations."""
        topics = swap_topics(self._store, {_owner(station): [] for station in evicted})
        for station in evicted:
            self._due.pop(station, None)
            if self._published.pop(station, None) or station.activity.is_proven:
                topics += self._topics(station)
        return [*map(cleared, dict.fromkeys(topics))]

    def next_messages(self, now: float) -> list[Message]:
        """Return the next messages that are due. `now` is on the monotonic clock."""
        messages: list[Message] = []
        budget, topics = STATIONS_PER_TICK, {}
        for station in list(islice(self._due, 10 * STATIONS_PER_TICK)):
            del self._due[station]
            if station not in self._published:
                topics[_owner(station)] = self._topics(station)
            messages += (news := self._news(station, now))
            if not (budget := budget - bool(news)):
                break
        return [*map(cleared, swap_topics(self._store, topics)), *messages]

    def _news(self, station: Station, now: float) -> list[Message]:
        last, health, device = self._published.get(station), station.health(), self._device(station)
        events = [] if last else self._fleet.retell(station)
        if last is None or _is_news(health, last.health, now - last.at):
            events.append(health)
        else:
            health, now = last.health, last.at
        self._published[station] = Published(health, device, station.activity.flags, now)
        is_new_device = device is not None and (last is None or device != last.device)
        config = self.config
        return [
            *(
                announcement(config.topics, device, config.home_assistant_prefix)
                if device and is_new_device
                else ()
            ),
            *self._renderer.events((station, event) for event in events),
        ]

    def _may_have_news(self, station: Station) -> bool:
        last = self._published.get(station)
        return last is None or last.flags != station.activity.flags or last.health.is_silent

    def _device(self, station: Station) -> Device | None:
        profile = station.profile
        if not self.config.home_assistant:
            return None
        targets = [calibration.target for calibration in profile.calibrations]
        quantities = station.other_quantities
        return Device(
            station.name, profile.display_name, profile.scale, targets, quantities, profile.is_indoors
        )

    def _topics(self, station: Station) -> list[str]:
        config = self.config
        topics = [config.topics.station(station.name, kind) for kind in retained_kinds(station.profile)]
        if config.home_assistant:
            topics.append(discovery_topic(config.topics, station.name, config.home_assistant_prefix))
        return topics


def _owner(station: Station) -> str:
    return f"station {station.name}"


def _is_news(health: Health, last: Health, age: float) -> bool:
    """A change of condition is published at once. The last sighting and learnt figures can wait."""
    has_changed = (health.is_silent, health.model, health.faults) != (last.is_silent, last.model, last.faults)
    return has_changed or (health != last and age >= REFRESH_AFTER)
