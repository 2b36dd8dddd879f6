"""All the stations of one daemon: MQTT messages and clock ticks in, MQTT messages out."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from edgeaq.errors import BadMessage
from edgeaq.forecast import Outlook, parse_outlook
from edgeaq.formats import Decoder, decode_reference
from edgeaq.messages.message import Message
from edgeaq.messages.topics import Topics
from edgeaq.quantities import Reading, Values
from edgeaq.readings.arrival import CLOCK_SLACK, Arrival, is_credible
from edgeaq.readings.means import Hour
from edgeaq.stations.eviction import Eviction, check_name
from edgeaq.stations.station import GRACE, Profile, Station
from edgeaq.stations.stream import Answer, Batch
from edgeaq.times import hour_start


@dataclass(frozen=True)
class Plan:
    """What a config comes to, for the core."""

    topics: Topics
    profile_of: Callable[[str, str], Profile]  # by a source's key and a station's name
    listed: Collection[str]  # the stations that the config names
    references: Mapping[str, Sequence[str]]  # by topic, the stations that stand beside that monitor
    outlook_topics: Collection[str]
    max_backlog: float
    max_stations: int
    ignored: Collection[str] = ()


@dataclass
class Changes:
    """What has happened since the daemon last took them, for its store."""

    heard: set[Station] = field(default_factory=set)
    hours: list[tuple[str, Hour]] = field(default_factory=list)
    references: list[tuple[str, int, Values]] = field(default_factory=list)
    stations: set[Station] = field(default_factory=set)  # those that closed an hour or issued a forecast
    dismissed: list[Station] = field(default_factory=list)
    # Indices and forecasts go out once they are stored, so that a restart cannot change them.
    bulletins: list[Message] = field(default_factory=list)


class Fleet:
    def __init__(self, plan: Plan, recall: Callable[[str], Iterable[Hour]] = lambda name: ()) -> None:
        self.plan = plan
        self.stations: dict[str, Station] = {}
        self.counts = Counter[str]()
        self.changes = Changes()
        # Closed hours wait their turn, so that the top of the hour does not hold readings up.
        self.chores: dict[Station, tuple[Hour | None, float]] = {}
        self.unheard: set[Station] = set()  # restored, and silent since
        self._recall = recall
        self._roster = Eviction()
        self._outlooks: dict[str | None, Outlook] = {}
        self._batch = Batch()
        self._admitted: list[tuple[Station, Answer]] = []
        self._answers: list[Message] = []

    def take(
        self, topic: str, payload: bytes, arrival: Arrival, decoders: Sequence[tuple[str, Decoder]]
    ) -> None:
        """Take in one message, with the keys and decoders of its broker's sources. Raises BadMessage."""
        plan = self.plan
        if topic in plan.references:
            return self._take_reference(plan.references[topic], payload, arrival)
        if topic in plan.outlook_topics:
            return self._take_outlook(topic, payload)
        if not plan.topics.is_output(topic):
            for source, decoder in decoders:
                reading = decoder.decode(topic, payload)
                if reading and reading.station not in plan.ignored:
                    return self._take_reading(source, reading, arrival)
        self.counts["ignored"] += 1
        return None

    def answers(self) -> list[Message]:
        """The answers to all the readings taken in so far."""
        self._finish_admitted()
        answers, self._answers = self._answers, []
        return answers

    def do_chore(self, station: Station | None = None) -> None:
        """Make the index and the forecast that the given station, or the longest waiting one, is due."""
        station = station or next(iter(self.chores))
        hour, now = self.chores.pop(station)
        changes = self.changes
        if hour and station.is_news(hour):
            changes.bulletins.append(station.close(hour))
            changes.hours.append((station.name, hour))
            changes.stations.add(station)
        if outlook := self._outlooks.get(station.profile.outlook_topic):
            station.forecaster.take_outlook(outlook)
        if forecast := station.advance_forecast(now):
            changes.bulletins.append(forecast)
            changes.stations.add(station)

    def pass_time(self, seconds: float, is_listening: bool = True) -> None:
        """Let silence close hours and issue forecasts, unless readings may be waiting at a broker.

        Call it about once a minute, after `answers`.
        """
        self._roster.look_again()
        for name in self.stations.keys() & self.plan.ignored:
            self._dismiss(self.stations[name])
        for station in self.stations.values():
            station.state.silence += seconds
            if is_listening and station.measures_pm and station.state.silence > GRACE:
                self.chores.setdefault(station, (station.overdue_hour(), station.now - GRACE))

    def reckon_absence(self, now: float) -> None:
        """Add the time that the daemon was down to the silence of the restored stations."""
        self.unheard -= self.changes.heard
        while self.unheard:
            state = self.unheard.pop().state
            state.silence = max(state.silence, now - state.last_seen)

    def take_changes(self) -> Changes:
        changes, self.changes = self.changes, Changes()
        self.unheard -= changes.heard
        return changes

    def adopt(self, plan: Plan) -> None:
        """Go on by another plan, or by the same one after its models have changed."""
        self._finish_admitted()
        self.plan = plan
        for station in self.stations.values():
            station.configure(plan.profile_of(station.state.source, station.name))

    def enrol(self, name: str, source: str) -> Station:
        check_name(name)
        if len(self.stations) >= self.plan.max_stations and name not in self.plan.listed:
            self._dismiss(self._roster.giving_way(self.stations, self.plan.listed))
        profile = self.plan.profile_of(source, name)
        station = self.stations[name] = Station(name, source, profile, self.plan.topics, self._recall)
        return station

    def _take_reading(self, source: str, reading: Reading, arrival: Arrival) -> None:
        max_backlog = self.plan.max_backlog
        if arrival.retained and not is_credible(reading.time, arrival, max_backlog):
            self.counts["stale_retained"] += 1
            return
        if not reading.values:
            raise BadMessage(f"it holds no usable value ({', '.join(reading.flags)})")
        station = self.stations.get(reading.station) or self.enrol(reading.station, source)
        if station.state.source != source and "pm25" in reading.values:
            self._finish_admitted()
            station.state.source = source
            station.configure(self.plan.profile_of(source, station.name))
        self._admitted.append((station, station.admit(reading, arrival, max_backlog, self._batch)))
        self.changes.heard.add(station)

    def _finish_admitted(self) -> None:
        admitted, batch = self._admitted, self._batch
        self._admitted, self._batch = [], Batch()
        if not admitted:
            return
        self.counts["readings"] += len(admitted)
        batch.estimate()
        for station, answer in admitted:
            if message := station.finish(answer):
                self._answers.append(message)
            if answer.closed and station.measures_pm:
                if station in self.chores:  # a backlog, which must not pile up here
                    self.do_chore(station)
                self.chores[station] = answer.closed, answer.time

    def _take_reference(self, names: Sequence[str], payload: bytes, arrival: Arrival) -> None:
        time, values = decode_reference(payload)
        if arrival.clock_trusted and time > arrival.time + CLOCK_SLACK:
            raise BadMessage("the reference hour lies in the future")
        self._finish_admitted()
        for name in names:
            station = self.stations.get(name) or self.enrol(name, "")
            start = hour_start(time, station.profile.zone)
            for target, follower in station.stream.followers.items():
                if target in values:
                    follower.add_reference(start, values[target])
            self.changes.references.append((name, start, values))
            self.changes.stations.add(station)

    def _take_outlook(self, topic: str, payload: bytes) -> None:
        if payload:  # an empty one only clears the retained message
            self._outlooks[topic] = parse_outlook(payload)

    def _dismiss(self, station: Station) -> None:
        self._finish_admitted()
        del self.stations[station.name]
        self.chores.pop(station, None)
        self.changes.heard.discard(station)
        self.changes.stations.discard(station)
        self.changes.dismissed.append(station)
        self.counts["stations_dismissed"] += 1
