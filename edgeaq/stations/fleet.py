"""All the stations of one daemon. Readings, monitors, outlooks and time go in, and events come out."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from math import inf

from edgeaq.calibration.monitors import Monitor, Monitors
from edgeaq.errors import BadMessage, reraise
from edgeaq.forecast import HourlyForecast, Outlook
from edgeaq.quantities import Reading, Values, check_station_name
from edgeaq.readings.arrival import CLOCK_SLACK, Arrival, is_credible
from edgeaq.readings.means import Hour
from edgeaq.stations.airing import OutdoorAir, outdoor_neighbours
from edgeaq.stations.events import Event
from edgeaq.stations.eviction import Eviction
from edgeaq.stations.hour_logs import HourLog
from edgeaq.stations.peers import Peers
from edgeaq.stations.profile import Plan
from edgeaq.stations.station import Archive, Shared, Station
from edgeaq.stations.stream import Answer, Batch, Sample
from edgeaq.stations.watch import Conditions


@dataclass
class Changes:
    """What has happened since the shell last took them."""

    heard: set[Station] = field(default_factory=set)
    hours: list[tuple[str, Hour]] = field(default_factory=list)  # closed or revised
    references: list[tuple[str, int, Values]] = field(default_factory=list)
    to_save: set[Station] = field(default_factory=set)  # now, rather than in their routine turn
    refiled: set[str] = field(default_factory=set)  # the stations whose hours may have lost readings
    evicted: list[Station] = field(default_factory=list)
    # To publish once the stations are saved, so that a restart cannot change what was published.
    events: list[tuple[Station, Event]] = field(default_factory=list)


# Tells by a source's key whether its readings arrive as they are sent, rather than wait at a broker.
Listening = Callable[[str], bool]


class NoArchive:
    """The archive of a fleet without a store."""

    def hours(self, station: str) -> Iterable[Hour]:
        return ()

    def log(self, station: str, start: int) -> HourLog | None:
        return None


class Fleet:
    """`on_error` gets any exception that one station's work raises. The other stations go on."""

    def __init__(
        self, plan: Plan, archive: Archive | None = None, on_error: Callable[[Exception], None] = reraise
    ) -> None:
        self.stations: dict[str, Station] = {}
        self.counts = Counter[str]()
        self.changes = Changes()
        # Indices and forecasts are computed between batches of readings, so that they delay none.
        self.reports_due: dict[Station, None] = {}  # an ordered set, as is the next
        self._reviews_due: dict[Station, None] = {}
        self._shared, self._on_error = Shared(archive or NoArchive(), Monitors(), Peers()), on_error
        self._eviction = Eviction()
        self._outlooks: dict[str | None, Outlook] = {}
        self._neighbours: dict[Station, list[str]] = {}  # the outdoor stations beside each indoor one
        self._batch = Batch()
        self._admitted: list[tuple[Station, Answer]] = []
        self._answers: list[tuple[Station, Answer]] = []
        self._samples: list[tuple[str, str, Sample]] = []
        self.adopt(plan)

    # Inputs

    def take_reading(self, source: str, reading: Reading, arrival: Arrival) -> None:
        """Take a reading from the source with this key. Raise BadMessage for one that is refused."""
        plan = self.plan
        if arrival.retained and not is_credible(reading.time, arrival, plan.max_backlog):
            self.counts["stale_retained"] += 1
            return
        station = self.stations.get(reading.station)
        if station is None:
            if not reading.values:
                raise BadMessage(f"it holds no usable value ({', '.join(reading.flags)})")
            station = self.enrol(reading.station, source)
        if station.source != source and "pm25" in reading.values:
            self._finish_admitted()
            station.source = source
            station.configure(plan.profile_of(source, station.name))
        self._admitted.append((station, station.admit(reading, arrival, plan.max_backlog, self._batch)))
        self.changes.heard.add(station)

    def take_reference(self, names: Iterable[str], time: float, values: Values, arrival: Arrival) -> None:
        """Take an hour of the reference that stands beside the named stations."""
        if arrival.clock == "right" and time > arrival.time + CLOCK_SLACK:
            raise BadMessage("the reference hour lies in the future")
        self._finish_admitted()
        for name in names:
            station = self.stations.get(name) or self.enrol(name, "")
            self.changes.references.append((name, station.take_reference(time, values), values))
            self.changes.to_save.add(station)

    def take_outlook(self, name: str, outlook: Outlook) -> None:
        self._outlooks[name] = outlook

    def take_monitor(self, monitor: Monitor) -> None:
        """Take a public monitor's recent hours, in place of what was known of it."""
        self._shared.monitors.add(monitor)
        if monitor.id not in self._shared.monitors.exclude:
            self._shared.peers.add_monitor(monitor.id, monitor.place, monitor.hours)
        self._learn_from_monitors()

    def drop_monitor(self, monitor: str) -> None:
        self._shared.monitors.remove(monitor)
        self._shared.peers.remove_monitor(monitor)
        self._learn_from_monitors()

    def take_presence(self, name: str, is_online: bool) -> None:
        """Take a device's own word on its connection, such as its last will."""
        if station := self.stations.get(name):
            self._finish_admitted()
            station.take_presence(is_online)
            self._reviews_due[station] = None

    def recover(self, samples: Iterable[tuple[str, str, Sample]]) -> None:
        """Count again what `take_samples` gave before a crash, unless the restored stations hold it."""
        recovered = set()
        for name, source, sample in samples:
            if name in self.stations or len(self.stations) < self.plan.max_stations:
                station = self.stations.get(name) or self.enrol(name, source)
                station.recover(sample)
                recovered.add(station)
        for station in recovered:
            self._note_closed(station, station.close_recovered())
        self.changes.to_save |= recovered

    def pass_time(self, seconds: float, listens_to: Listening = lambda source: True) -> None:
        """Let silence close the hours of the stations that could have been heard. Call it every minute."""
        self._finish_admitted()
        self._eviction.look_again()
        self._neighbours.clear()
        for name in self.stations.keys() & self.plan.ignored:
            self._evict(self.stations[name])
        for station in self.stations.values():
            station.activity.silence += seconds
            is_listening = listens_to(station.source)
            try:
                self._note_closed(station, station.close_overdue(is_listening))
            except Exception as error:
                self._on_error(error)
            if is_listening and station.has_reports_due:
                self.reports_due[station] = None
        self.changes.to_save |= {self.stations[name] for name in self._shared.peers.judge()}
        self._reviews_due |= dict.fromkeys(self.stations.values())

    def add_downtime(self, stations: Iterable[Station], now: float) -> None:
        """Add the time that the daemon was down to the silence of these restored stations."""
        for station in stations:
            station.activity.silence = max(station.activity.silence, now - station.activity.last_seen)

    def correct_clock(self, since: float, seconds: float) -> None:
        """Take the news that this device's clock has been behind by `seconds` from its time `since` on."""
        self._finish_admitted()
        for station in self.stations.values():
            if hours := station.correct_clock(since, seconds):
                self.changes.refiled.add(station.name)
                self._note_closed(station, hours)

    def adopt(self, plan: Plan) -> None:
        """Go on by another plan, or by the same one after its models or marks have changed."""
        self._finish_admitted()
        self.plan, monitors = plan, self._shared.monitors
        if plan.monitors:
            monitors.count, monitors.pin, monitors.exclude = plan.monitors
            monitors.revision += 1
            for monitor in monitors.exclude:
                self._shared.peers.remove_monitor(monitor)
        for station in self.stations.values():
            station.configure(plan.profile_of(station.source, station.name))
        self._learn_from_monitors()

    def enrol(self, name: str, source: str) -> Station:
        check_station_name(name)
        if len(self.stations) >= self.plan.max_stations and name not in self.plan.listed:
            self._evict(self._eviction.choose(self.stations, self.plan.listed))
        station = self.stations[name] = Station(
            name, source, self.plan.profile_of(source, name), self._shared
        )
        return station

    # Outputs

    def take_answers(self) -> list[tuple[Station, Answer]]:
        """Return the answers to all the readings taken so far."""
        self._finish_admitted()
        answers, self._answers = self._answers, []
        return answers

    def take_samples(self) -> list[tuple[str, str, Sample]]:
        """Return what the finished readings added to the hours, each with its station's name and source."""
        samples, self._samples = self._samples, []
        return samples

    def take_changes(self) -> Changes:
        changes, self.changes = self.changes, Changes()
        return changes

    def report_next(self, station: Station | None = None) -> None:
        """Make the indices and forecasts of the given station, or of the one that has waited longest."""
        station = station or next(iter(self.reports_due))
        del self.reports_due[station]
        try:
            self._note_events(station, station.reports(self._outlooks.get(station.profile.outlook)))
        except Exception as error:
            self._on_error(error)

    def review(self, now: float, most: float = inf, listens_to: Listening = lambda source: True) -> None:
        """Judge the present air and the alerts where that is due, until `most` stations have had news.

        A station whose readings may wait at a broker is put off: it would seem silent, or its old air new.
        """
        put_off: dict[Station, None] = {}
        while self._reviews_due and most > 0:
            station = next(iter(self._reviews_due))
            del self._reviews_due[station]
            if not listens_to(station.source):
                put_off[station] = None
            elif station.activity.measures_pm:
                most -= self._review(station, now)
        self._reviews_due |= put_off

    def retell(self, station: Station) -> list[Event]:
        """Return a station's standing forecasts. Its present air and alerts follow from the next review."""
        self._reviews_due[station] = None
        return [*station.retell()]

    def _finish_admitted(self) -> None:
        admitted, batch = self._admitted, self._batch
        if not admitted:
            return
        self._admitted = []
        self.counts["readings"] += len(admitted)
        while batch.waiting:
            try:
                batch.estimate()
            except Exception as error:
                self._on_error(error)
        for pair in admitted:
            station, answer = pair
            try:
                if station.finish(answer):
                    self._answers.append(pair)
            except Exception as error:
                answer.fail()
                self._answers.append(pair)
                self._on_error(error)
            if answer.sample:
                self._samples.append((station.name, station.source, answer.sample))
            if answer.closed:
                self._note_closed(station, answer.closed)
            if station.wants_review:
                self._reviews_due[station] = None

    def _review(self, station: Station, now: float) -> bool:
        """Review one station, and tell whether it had news."""
        try:
            events = station.review(now, self._outdoor_air(station))
        except Exception as error:
            self._on_error(error)
            return False
        self._note_events(station, events)
        return bool(events)

    def _learn_from_monitors(self) -> None:
        learning = (each for each in self.stations.values() if each.profile.is_auto)
        self.reports_due |= dict.fromkeys(each for each in learning if each.activity.measures_pm)

    def _note_closed(self, station: Station, hours: Sequence[Hour]) -> None:
        if hours:
            self.changes.hours += [(station.name, hour) for hour in hours]
            self.changes.to_save.add(station)
            is_backlog = station in self.reports_due
            self.reports_due[station] = None
            if is_backlog:  # which must not pile up in memory
                self.report_next(station)

    def _note_events(self, station: Station, events: list[Event]) -> None:
        self.changes.events += [(station, event) for event in events]
        if not all(isinstance(event, Conditions | HourlyForecast) for event in events):
            self.changes.to_save.add(station)
            self._reviews_due[station] = None

    def _outdoor_air(self, station: Station) -> OutdoorAir | None:
        if not station.profile.is_indoors:
            return None
        if station not in self._neighbours:
            outdoors = (each for each in self.stations.values() if not each.profile.is_indoors)
            places = {each.name: each.profile.place for each in outdoors if each.activity.measures_pm}
            self._neighbours[station] = outdoor_neighbours(station.profile.place, places)
        beside = filter(None, map(self.stations.get, self._neighbours[station]))
        fresh = (OutdoorAir(each.name, each.recent_pm25) for each in beside if each.recent_pm25 is not None)
        return next(fresh, None)

    def _evict(self, station: Station) -> None:
        self._finish_admitted()
        del self.stations[station.name]
        self._shared.peers.leave(station.name)
        for waiting in (self.reports_due, self._reviews_due):
            waiting.pop(station, None)
        changes = self.changes
        changes.heard.discard(station)
        changes.to_save.discard(station)
        changes.evicted.append(station)
        self.counts["stations_dismissed"] += 1
