"""Turns the core's answers and events into MQTT messages."""

from collections.abc import Callable, Iterable
from functools import lru_cache

from edgeaq.errors import reraise
from edgeaq.messages.alert import alert_message
from edgeaq.messages.forecast import forecast_message
from edgeaq.messages.health import health_message
from edgeaq.messages.index import index_message
from edgeaq.messages.message import Message, retained
from edgeaq.messages.now import now_message
from edgeaq.messages.reading import reading_payload
from edgeaq.messages.topics import Kind, Topics
from edgeaq.stations.events import Event, Health
from edgeaq.stations.index import Indices
from edgeaq.stations.profile import Profile
from edgeaq.stations.station import Station
from edgeaq.stations.stream import Answer
from edgeaq.stations.watch import ActiveAlerts, Conditions

REMEMBERED_STATIONS = 16_384


class Renderer:
    def __init__(self, topics: Topics) -> None:
        self._topics = topics
        self._reading_topic = lru_cache(REMEMBERED_STATIONS)(lambda name: topics.station(name, "reading"))

    def answers(
        self, answers: Iterable[tuple[Station, Answer]], on_error: Callable[[Exception], None] = reraise
    ) -> list[Message]:
        """Return a message for each answer. An error in one goes to `on_error`, and stops no other."""
        messages, topic_of = [], self._reading_topic
        for station, answer in answers:
            try:
                messages.append(Message(topic_of(station.name), reading_payload(answer, station.profile)))
            except Exception as error:
                on_error(error)
        return messages

    def events(
        self, events: Iterable[tuple[Station, Event]], on_error: Callable[[Exception], None] = reraise
    ) -> list[Message]:
        """Return a message for each event. An error in one goes to `on_error`, and stops no other."""
        messages = []
        for station, event in events:
            try:
                messages.append(self.event(station.name, station.profile, event))
            except Exception as error:
                on_error(error)
        return messages

    def event(self, name: str, profile: Profile, event: Event) -> Message:
        """Return the retained message of an event of the named station."""
        topics, zone, scale = self._topics, profile.zone, profile.scale
        match event:
            case Indices():
                return retained(topics.station(name, "index"), index_message(event, zone))
            case Health():
                return retained(topics.station(name, "health"), health_message(name, event, profile, topics))
            case Conditions():
                return retained(
                    topics.station(name, "now"), now_message(event, scale, zone, profile.is_indoors)
                )
            case ActiveAlerts():
                content = alert_message(name, event, scale, zone, profile.is_indoors)
                return retained(topics.station(name, "alert"), content)
        return forecast_message(event, name, topics, zone)


def retained_kinds(profile: Profile) -> list[Kind]:
    """Return the kinds of topic on which a station with this profile has retained messages."""
    if profile.is_indoors:
        return ["index", "health", "now", "alert"]
    is_label = profile.forecast is not None and profile.forecast.card.is_label
    return ["index", "health", "now", "alert", "hourly", "label" if is_label else "forecast"]
