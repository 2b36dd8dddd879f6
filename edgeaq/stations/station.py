"""One station's state: a reading or a clock tick in, messages out."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import timedelta
from functools import cached_property
from statistics import median_high
from zoneinfo import ZoneInfo

from edgeaq.calibration import methods as calibration
from edgeaq.calibration.following import Follower
from edgeaq.calibration.methods import UNCALIBRATED, Calibration, model_name
from edgeaq.errors import Fault
from edgeaq.forecast import ISSUE_HOUR, Forecaster, ForecastMessage, ForecastModel
from edgeaq.messages import health
from edgeaq.messages.health import HealthMessage
from edgeaq.messages.index import index_message
from edgeaq.messages.message import Message, retained
from edgeaq.messages.reading import reading_payload
from edgeaq.messages.topics import Topics
from edgeaq.quantities import Reading
from edgeaq.readings import quality
from edgeaq.readings.arrival import Arrival, Timekeeper
from edgeaq.readings.history import History, usable_means
from edgeaq.readings.joining import MAX_AGE
from edgeaq.readings.means import SLOTS, Hour
from edgeaq.scales import Scale
from edgeaq.stations.stream import Answer, Batch, Stream, StreamState
from edgeaq.times import HOUR, MINUTE, iso, local_date, local_time

GRACE = 10 * MINUTE  # for the last readings of an hour, before a tick closes it
SILENT_AFTER = 15 * MINUTE
WRONG_FUTURE = 2 * HOUR  # more than a clock restored from disk at boot can lag

REASONS = quality.REASONS | calibration.REASONS | health.REASONS
_NO_FAULT = {"uncalibrated", "following", "outside_training", "duplicate", "redelivered", "queued"}


@dataclass(frozen=True)
class Profile:
    """How a station is served."""

    zone: ZoneInfo
    scale: Scale
    calibrations: tuple[Calibration, ...] = (UNCALIBRATED,)  # that of PM2.5 first
    forecast: ForecastModel | None = None
    issue_hour: int = ISSUE_HOUR
    trusted: tuple[str, ...] = ()  # pollutants that need no calibration to set a grade
    follows: bool = False
    outlook_topic: str | None = None
    max_age: float = MAX_AGE
    faults: tuple[Fault, ...] = ()  # of its model files


@dataclass(slots=True)
class StationState:
    source: str
    first_seen: float | None = None  # by the device's clock, as is last_seen
    last_seen: float = 0.0
    silence: float = 0.0  # seconds, counted by ticks, which no step of the clock can upset
    last_time: float = 0.0  # on the readings' own time, as is last_pm_time
    last_pm_time: float | None = None
    flags: list[str] = field(default_factory=list)  # of the last reading with PM2.5
    timekeeper: Timekeeper = field(default_factory=Timekeeper)
    raw_until: int = 0  # the end of its last uncalibrated hour
    closed: tuple[int, int] = (0, 0)  # the start and readings of the last hour that was published


class Station:
    def __init__(
        self,
        name: str,
        source: str,
        profile: Profile,
        topics: Topics,
        recall: Callable[[str], Iterable[Hour]],
    ) -> None:
        self.name = name
        self.state = StationState(source)
        self.stream = Stream(profile.zone)
        self.forecaster = Forecaster(profile.forecast, profile.scale, profile.zone, profile.issue_hour)
        self._topics = topics
        self._reading_topic = topics.station(name, "reading")
        self._recall = recall
        self.configure(profile)

    def configure(self, profile: Profile) -> None:
        """Serve it by another profile from now on, and keep all that it has learnt."""
        self.profile, stream, forecaster = profile, self.stream, self.forecaster
        stream.zone, stream.calibrations, stream.max_age = profile.zone, profile.calibrations, profile.max_age
        followed = {each.target: each.name for each in profile.calibrations if profile.follows}
        stream.followers = {target: stream.followers.get(target) or Follower() for target in followed}
        for target, model in followed.items():
            stream.followers[target].model = model
        forecaster.model, forecaster.scale = profile.forecast, profile.scale
        forecaster.zone, forecaster.issue_hour = profile.zone, profile.issue_hour

    @cached_property
    def history(self) -> History:
        """Recalled when first needed, so that a large fleet answers readings as soon as it starts."""
        history = History()
        for hour in self._recall(self.name):
            if hour.is_complete:
                history.add(hour.start, usable_means(hour, self.profile.trusted))
        return history

    def recall_again(self) -> None:
        vars(self).pop("history", None)

    @property
    def measures_pm(self) -> bool:
        """A thermometer on the same topics is no air station, and nothing is published for it."""
        return self.state.last_pm_time is not None

    @property
    def now(self) -> float:
        """The time by its readings, run on through its silence."""
        return self.state.last_time + self.state.silence

    def admit(self, reading: Reading, arrival: Arrival, max_backlog: float, batch: Batch) -> Answer:
        state = self.state
        time, countable = state.timekeeper.settle(reading, arrival, max_backlog)
        if countable:
            if time > state.last_time:
                state.last_time = time
            elif arrival.clock_trusted and state.last_time > arrival.time + WRONG_FUTURE:
                self._leave_wrong_future(time)
        if "pm25" in reading.values or (self.measures_pm and "bad_pm25" in reading.flags):
            state.last_pm_time, state.flags = state.last_time, reading.flags
        answer = self.stream.admit(reading, time, batch, countable)
        if state.first_seen is None:
            state.first_seen = arrival.time
        if arrival.retained:  # which shows the station alive at its own time, not now
            if answer.counted:
                state.last_seen, state.silence = time, arrival.time - time
        elif "duplicate" not in reading.flags:
            state.last_seen, state.silence = arrival.time, 0.0
        return answer

    def finish(self, answer: Answer) -> Message | None:
        self.stream.finish(answer)
        if "pm25" not in answer.reading.values and "bad_pm25" not in answer.reading.flags:
            return None
        payload = reading_payload(answer, self.profile.zone, self.profile.calibrations)
        return Message(self._reading_topic, payload)

    def overdue_hour(self) -> Hour | None:
        """The open hour, if silence has outlasted it. It stays open, in case the rest of it still comes."""
        hour = self.stream.state.hour
        if (
            hour
            and self.now >= hour.start + HOUR + GRACE
            and (hour.start, hour.readings) != self.state.closed
        ):
            return self.stream.hour_so_far()
        return None

    def is_news(self, hour: Hour) -> bool:
        """An hour that closes again, as after a step of the clock, never replaces the first of that name."""
        start, readings = self.state.closed
        return hour.readings > readings if hour.start == start else hour.start not in self.history

    def close(self, hour: Hour) -> Message:
        profile = self.profile
        self.state.closed = hour.start, hour.readings
        if hour.is_complete:
            self.history.add(hour.start, usable_means(hour, profile.trusted))
        if self._model is None:
            self.state.raw_until = hour.start + HOUR
        yesterday = local_date(hour.start + HOUR, profile.zone) - timedelta(1)  # as far as the index reaches
        is_calibrated = self.state.raw_until <= local_time(yesterday, profile.zone)
        index = index_message(profile.scale, profile.zone, self.history, hour, is_calibrated)
        return retained(self._topics.station(self.name, "index"), index)

    def advance_forecast(self, now: float) -> Message | None:
        return self._forecast_message(self.forecaster.advance(now, self.history))

    def current_forecast(self) -> Message | None:
        return self._forecast_message(self.forecaster.current())

    def faults(self) -> list[Fault]:
        state, patience = self.state, self._patience()
        flags = [flag for flag in state.flags if flag in REASONS and flag not in _NO_FAULT]
        if state.silence > patience:
            flags = ["silent"]
        elif state.last_time - (state.last_pm_time or state.last_time) > patience:
            flags = ["pm_missing"]
        return [
            *(Fault(flag=flag, reason=REASONS[flag]) for flag in dict.fromkeys(flags)),
            *self.profile.faults,
        ]

    def health(self) -> HealthMessage:
        return HealthMessage(
            station=self.name,
            state="silent" if self.state.silence > self._patience() else "online",
            last_seen=iso(self.state.last_seen // 1, self.profile.zone),
            model=self._model,
            faults=self.faults(),
            daemon=self._topics.daemon,
        )

    @property
    def _model(self) -> str | None:
        return model_name(self.profile.calibrations[0], self.state.flags)

    def _patience(self) -> float:
        """How long a silence is no fault: three of its usual gaps, where those are long."""
        hour = self.stream.state.hour
        slots = median_high(hour.earlier_slots) if hour and hour.earlier_slots else SLOTS
        return max(SILENT_AFTER, 3 * HOUR / slots)

    def _leave_wrong_future(self, time: float) -> None:
        """The clock once ran far ahead. Every reading would be late until that day came."""
        self.stream.state = StreamState()
        self.state.last_time = time

    def _forecast_message(self, forecast: ForecastMessage | None) -> Message | None:
        return retained(self._topics.station(self.name, forecast["kind"]), forecast) if forecast else None
