"""One station: its readings and the passing of time go in, and closed hours and events come out."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Protocol

from edgeaq.calibration.methods import model_name
from edgeaq.calibration.monitors import Monitors
from edgeaq.errors import Fault
from edgeaq.forecast import DailyForecast, Forecast, Outlook
from edgeaq.quantities import Reading, Values
from edgeaq.readings.arrival import CLOCK_SLACK, Arrival
from edgeaq.readings.means import Hour
from edgeaq.stations.activity import Activity
from edgeaq.stations.airing import OutdoorAir
from edgeaq.stations.alerts import ExpectedDay
from edgeaq.stations.events import Event, Health
from edgeaq.stations.faults import faults_among
from edgeaq.stations.hour_logs import HourLog, Progress
from edgeaq.stations.learners import Learners
from edgeaq.stations.peers import PeerMemory, Peers
from edgeaq.stations.profile import Profile
from edgeaq.stations.reports import Reports, ReportState
from edgeaq.stations.stream import Answer, Batch, Sample, Stream, answers_pm25
from edgeaq.stations.watch import Watch
from edgeaq.times import HOUR, MINUTE, hour_start, local_date

GRACE = 10 * MINUTE  # for the last readings of an hour, before silence closes it
WRONG_FUTURE = 2 * HOUR  # more than a clock restored from disk at boot can lag


class Archive(Protocol):
    """Gives back what has been stored of a station and released from memory."""

    def hours(self, station: str) -> Iterable[Hour]:
        """Return its latest closed hours."""

    def log(self, station: str, start: int) -> HourLog | None: ...


class Shared(NamedTuple):
    """What the stations of one fleet have in common."""

    archive: Archive
    monitors: Monitors
    peers: Peers


@dataclass(slots=True)
class StationState:
    """The part of a station that changes with every reading."""

    activity: Activity
    progress: Progress
    reports: ReportState


class Part(NamedTuple):
    """One part of a station's state. Each is stored apart, and can be lost without the others."""

    kind: str  # which tells the type of `state`
    name: str  # which tells it from the station's other parts of that kind
    state: Any


class Station:
    """Joins a station's stream, reports, watch and learners. Only the fleet and the store drive it."""

    def __init__(self, name: str, source: str, profile: Profile, shared: Shared) -> None:
        self.name, self.source = name, source
        self.activity = Activity()
        self.wants_review = False
        self._shared = shared
        self._stream = Stream(profile.zone, recall=partial(shared.archive.log, name))
        self._reports = Reports(profile, partial(shared.archive.hours, name))
        self._watch = Watch(profile.scale, profile.zone, profile.alert_level)
        self._learners = Learners(shared.monitors, profile)
        self.configure(profile)

    def configure(self, profile: Profile) -> None:
        """Serve the station by another profile from now on, and keep all that it has learnt."""
        self.profile, stream = profile, self._stream
        stream.zone, stream.calibrations, stream.max_age = profile.zone, profile.calibrations, profile.max_age
        stream.marks, stream.is_indoors = profile.marks, profile.is_indoors
        stream.followers = self._learners.configure(profile)
        self._reports.configure(profile)
        self._watch.configure(profile.scale, profile.zone, profile.alert_level)
        if profile.is_indoors:
            self._expect(None)
            self._shared.peers.leave(self.name)
        elif self._shared.peers.memory(self.name):
            self._join_peers()

    # Inputs

    def admit(self, reading: Reading, arrival: Arrival, max_backlog: float, batch: Batch) -> Answer:
        """Take the first step with a reading. `finish` takes the last, once the batch is estimated."""
        activity = self.activity
        time, timing = activity.timekeeper.settle(reading, arrival, max_backlog)
        answer = self._stream.admit(reading, time, batch, timing)
        if activity.last_time > arrival.time + WRONG_FUTURE and answer.log:
            clocks_agree = timing == "stamp" and abs(arrival.time - time) <= CLOCK_SLACK
            if arrival.clock == "right" or clocks_agree:
                self._go_back_to(time)
        activity.note(answer, arrival)
        return answer

    def finish(self, answer: Answer) -> bool:
        """Complete an answer, and tell whether it is one to publish."""
        self._stream.finish(answer)
        if answer.closed:
            answer.closed = self._note_closed(answer.closed)
        reading = answer.reading
        if not (answers_pm25(reading) and self.activity.measures_pm):
            return False
        self._learners.basis = reading.basis
        if answer.log or answer.timing == "arrival":
            estimate = answer.estimates.get("pm25")
            pm25, raw = estimate.value if estimate else None, reading.values.get("pm25")
            if self._watch.hear(answer.time, self.activity.last_seen, pm25, raw, answer.inputs):
                self.wants_review = True
        return True

    def take_reference(self, time: float, values: Values) -> int:
        """Take an hour of the reference beside the station, and return the start of its local hour."""
        start = hour_start(time, self.profile.zone)
        self._learners.take_reference(start, values)
        return start

    def take_presence(self, is_online: bool) -> None:
        self._watch.hear_will(is_online)

    def close_overdue(self, is_listening: bool) -> list[Hour]:
        """Return the hours that late readings have revised and, if `is_listening`, silence has ended."""
        activity = self.activity
        has_waited = is_listening and activity.silence > GRACE
        return self._note_closed(self._stream.close_until(activity.now - GRACE if has_waited else 0))

    def correct_clock(self, since: float, seconds: float) -> list[Hour]:
        """Refile what this device's clock has timed from `since` on, and return the revised hours."""
        activity = self.activity
        if activity.last_seen >= since:
            activity.last_seen += seconds
        if activity.is_dated or activity.last_time < since:
            return []
        hours = self._stream.move(since, seconds)
        self._go_back_to(since)
        activity.last_time = activity.last_pm_time = activity.last_seen
        return self._note_closed(hours + self._stream.close_until(activity.last_time))

    # Events

    @property
    def has_reports_due(self) -> bool:
        activity, open_from = self.activity, self._stream.logs.progress.open_from
        is_due = activity.silence > GRACE or self._reports.is_due(open_from, activity.last_time)
        return activity.measures_pm and is_due

    def reports(self, outlook: Outlook | None) -> list[Event]:
        """Learn from the monitors, and return the indices and forecasts that have become due."""
        self._learners.learn(lambda: [*self._shared.archive.hours(self.name), *self._reports.waiting])
        if outlook:
            self._reports.forecaster.take_outlook(outlook)
        events = self._reports.make(self._stream.logs.progress, self.activity.last_time)
        for event in events:
            if isinstance(event, DailyForecast):
                self._expect(event)
        return [*events]

    def review(self, now: float, outdoor: OutdoorAir | None) -> list[Event]:
        """Return the news of the present air and of the alerts. `outdoor` is the air beside an indoor one."""
        self.wants_review = False
        return [*self._watch.review(now, self.activity.patience, self.faults(), outdoor)]

    def retell(self) -> list[Forecast]:
        """Return the standing forecasts, and have the next review tell all again, for a forgetful broker."""
        self._watch.retell()
        return [] if self.profile.is_indoors else self._reports.forecaster.published()

    def faults(self) -> list[Fault]:
        """Return what is wrong with it now: its readings, its standing among peers and its model files."""
        activity, auto = self.activity, self._learners.auto
        flags = [*activity.standing_flags()]
        if any(mark.start <= activity.now < mark.end for mark in self.profile.marks.marks):
            flags.append("struck_out")
        if activity.is_silent:
            return [*faults_among(flags), *self.profile.faults]
        flags += filter(None, [self._shared.peers.fault(self.name)])
        return [*faults_among(flags), *(auto.faults() if auto else ()), *self.profile.faults]

    def health(self) -> Health:
        activity, auto = self.activity, self._learners.auto
        model = model_name(self.profile.calibrations[0], activity.flags)
        summary = auto.summary() if auto else None
        return Health(activity.last_seen, activity.is_silent, model, self.faults(), summary)

    @property
    def recent_pm25(self) -> float | None:
        """The PM2.5 of the last minutes, if it is fresh."""
        return self._watch.air.figure

    @property
    def other_quantities(self) -> frozenset[str]:
        return self._watch.quantities

    # Storage

    def parts(self) -> Iterator[Part]:
        yield Part(
            "station", "", StationState(self.activity, self._stream.logs.progress, self._reports.state)
        )
        yield Part("forecast", "", self._reports.forecaster.state)
        yield Part("watch", "", self._watch)
        yield from (Part("follower", name, each.state) for name, each in self._learners.followers.items())
        yield from (Part("nearby", name, each.state) for name, each in self._learners.nearby.items())
        if memory := self._shared.peers.memory(self.name):
            yield Part("peers", "", memory)

    def restore(self, part: Part) -> None:
        """Take back a stored part. A station that has been heard since the start keeps its own activity."""
        match part.kind:
            case "station" if self.activity.first_seen is None:
                self.activity, self._reports.state = part.state.activity, part.state.reports
                self._stream.logs.progress = part.state.progress
            case "forecast":
                self._reports.forecaster.state = part.state
                self._expect(part.state.daily)
            case "watch":
                self._watch = part.state
            case "follower":
                self._learners.follower(part.name).state = part.state
            case "nearby":
                self._learners.monitor_learner(part.name).state = part.state
            case "peers":
                self._join_peers(part.state)
        self.configure(self.profile)

    def recover(self, sample: Sample) -> None:
        """Count a reading again that was answered, but not stored, before a crash."""
        activity = self.activity
        self._stream.recover(sample)
        if sample.time > activity.last_time:
            activity.last_time, activity.is_dated = sample.time, sample.timing == "stamp"
            activity.first_seen = activity.first_seen or sample.time
            activity.last_seen, activity.silence = max(activity.last_seen, sample.time), 0.0
            if "pm25" in sample.values:
                activity.last_pm_time, activity.flags = sample.time, sample.flags

    def close_recovered(self) -> list[Hour]:
        """Return the hours that the recovered readings close or revise."""
        self._reports.note_crash()
        return self._note_closed(self._stream.close_until(self.activity.last_time))

    def unsaved_logs(self) -> list[HourLog]:
        return self._stream.logs.to_save()

    def release_logs(self, keep: int, are_saved: bool) -> None:
        """Forget all but the last `keep` hours' logs."""
        if are_saved:
            self._stream.logs.unsaved.clear()
        self._stream.release(keep)

    def recall_again(self) -> None:
        """Have its history read from the archive anew, when it is next needed."""
        self._reports.recall_again()
        self._learners.recall_again()

    def _note_closed(self, hours: Sequence[Hour]) -> list[Hour]:
        """Queue closed hours for their reports, and return them as they are to be stored."""
        activity, peers = self.activity, self._shared.peers
        if not (hours and activity.measures_pm):
            return []
        activity.usual_gap = self._stream.logs.usual_gap() or activity.usual_gap
        self._join_peers()
        for hour in hours:
            if hour.is_complete and self.profile.marks.is_current(hour.start):
                peers.add(self.name, hour.start, hour.raw["pm25"])
        if flag := peers.fault(self.name):
            hours = [replace(hour, flags=(*hour.flags, flag)) for hour in hours]
        self._reports.waiting += hours
        return [*hours]

    def _join_peers(self, memory: PeerMemory | None = None) -> None:
        if not self.profile.is_indoors:
            self._shared.peers.join(self.name, self.profile.place, self.profile.marks.installed(), memory)

    def _go_back_to(self, time: float) -> None:
        """Make `time` the present again after a clock ran ahead, or no index would come until that time."""
        self.activity.last_time = time
        self._stream.logs.progress.open_from = hour_start(time, self.profile.zone)
        self._reports.state.latest = None

    def _expect(self, forecast: DailyForecast | None) -> None:
        days = forecast.days if forecast and not forecast.is_label else []
        self._watch.expect(
            local_date(forecast.issued if forecast else 0, self.profile.zone),
            [ExpectedDay(day.date, day.level, day.chances, day.pm25 and day.pm25.median) for day in days],
        )
