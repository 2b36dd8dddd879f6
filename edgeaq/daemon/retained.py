"""Keeps each station's retained messages true: health, and after an absence its forecast and discovery."""

from dataclasses import dataclass
from itertools import islice
from typing import get_args

from edgeaq.config.sections import Config
from edgeaq.messages import home_assistant
from edgeaq.messages.health import HealthMessage
from edgeaq.messages.message import Message, retained
from edgeaq.messages.topics import Kind
from edgeaq.scales import SCALES
from edgeaq.stations.eviction import is_proven
from edgeaq.stations.fleet import Changes
from edgeaq.stations.station import Station
from edgeaq.times import MINUTE

STATIONS_PER_TICK = 100  # so that a large fleet floods no subscriber
REFRESH_AFTER = 5 * MINUTE


@dataclass(slots=True)
class Told:
    health: HealthMessage
    flags: list[str]
    at: float


class RetainedMessages:
    def __init__(self, config: Config) -> None:
        self.config = config
        self._told: dict[Station, Told] = {}
        self._due: dict[Station, None] = {}  # an ordered set

    def start_over(self, stations: list[Station]) -> None:
        """Tell everything again, as the broker or Home Assistant may have forgotten it."""
        self._told.clear()
        self.review(stations)

    def review(self, stations: list[Station]) -> None:
        self._due |= dict.fromkeys(station for station in stations if station.measures_pm)

    def note(self, heard: set[Station]) -> None:
        """Review those of the stations just heard whose health may have changed."""
        self.review([station for station in heard if self._may_have_news(station)])

    def farewells(self, changes: Changes) -> list[Message]:
        """Empty messages, which clear what the broker retains of dismissed stations."""
        topics = []
        for station in changes.dismissed:
            self._due.pop(station, None)
            if self._told.pop(station, None) or is_proven(station):
                topics += [
                    self.config.topics.station(station.name, kind)
                    for kind in get_args(Kind)
                    if kind != "reading"
                ]
                topics += [message.topic for message in self._discovery(station)]
        return [Message(topic, b"", retain=True) for topic in topics]

    def announce(self, now: float) -> list[Message]:
        """The next due messages. `now` is on the monotonic clock."""
        messages: list[Message] = []
        budget = STATIONS_PER_TICK
        for station in list(islice(self._due, 10 * STATIONS_PER_TICK)):
            del self._due[station]
            told, health = self._told.get(station), station.health()
            if told is None:
                messages += filter(None, [*self._discovery(station), station.current_forecast()])
            elif health == told.health or (
                _condition(health) == _condition(told.health) and now < told.at + REFRESH_AFTER
            ):
                told.flags = station.state.flags
                continue
            messages.append(retained(self.config.topics.station(station.name, "health"), health))
            self._told[station] = Told(health, station.state.flags, now)
            if not (budget := budget - 1):
                break
        return messages

    def _may_have_news(self, station: Station) -> bool:
        told = self._told.get(station)
        return told is None or told.flags != station.state.flags or told.health["state"] == "silent"

    def _discovery(self, station: Station) -> list[Message]:
        config = self.config
        if not config.home_assistant:
            return []
        targets = [calibration.target for calibration in station.profile.calibrations]
        topic, content = home_assistant.discovery(
            config.topics, station.name, SCALES[config.scale], targets, config.home_assistant_prefix
        )
        return [retained(topic, content)]


def _condition(health: HealthMessage) -> object:
    return health["state"], health["model"], health["faults"]
