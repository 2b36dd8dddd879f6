"""When a station was last heard, and what that says of it."""

from dataclasses import dataclass, field

from edgeaq.readings.arrival import CLOCK_SLACK, Arrival, Timekeeper
from edgeaq.stations.stream import Answer, answers_pm25
from edgeaq.times import DAY, MINUTE

PROVEN_AFTER = 10 * MINUTE
SILENT_AFTER = 15 * MINUTE
GAPS_TO_SILENCE = 3
ABANDONED_AFTER = 7 * DAY


@dataclass(slots=True)
class Activity:
    first_seen: float | None = None  # by this device's clock, as is last_seen
    last_seen: float = 0.0
    silence: float = 0.0  # seconds, counted by ticks, which no step of the clock can upset
    last_time: float = 0.0  # on the readings' own time, as is last_pm_time
    last_pm_time: float | None = None
    flags: list[str] = field(default_factory=list)  # of the newest reading with PM2.5
    usual_gap: float = 0.0  # seconds between its readings, as of its last closed hour
    is_dated: bool = True  # whether its newest reading was timed by its own stamp
    timekeeper: Timekeeper = field(default_factory=Timekeeper)

    def note(self, answer: Answer, arrival: Arrival) -> None:
        """Take in a reading that has just been admitted."""
        reading, time = answer.reading, answer.time
        if answer.log and time > self.last_time:
            self.last_time, self.is_dated = time, answer.timing == "stamp"
        if "pm25" in reading.values or (self.measures_pm and answers_pm25(reading)):
            self.last_pm_time = self.last_time
            if answer.timing != "stamp" or time >= self.last_time - CLOCK_SLACK:  # a backlog is not news
                self.flags = reading.flags
        if self.first_seen is None:
            self.first_seen = arrival.time
        if arrival.retained:  # which shows the station alive at its own time, not now
            if answer.log and time > self.last_seen:
                self.last_seen, self.silence = time, arrival.time - time
        elif answer.log or "duplicate" not in reading.flags:
            self.last_seen, self.silence = arrival.time, 0.0

    @property
    def measures_pm(self) -> bool:
        """A thermometer on the same topics is no air station, and nothing is published for it."""
        return self.last_pm_time is not None

    @property
    def is_proven(self) -> bool:
        """A stray name shows once, or in one burst. A real station keeps sending PM2.5."""
        return self.measures_pm and abs(self.last_seen - (self.first_seen or 0.0)) >= PROVEN_AFTER

    @property
    def is_abandoned(self) -> bool:
        return self.silence > ABANDONED_AFTER

    @property
    def patience(self) -> float:
        """The seconds for which a silence is no fault."""
        return max(SILENT_AFTER, GAPS_TO_SILENCE * self.usual_gap)

    @property
    def is_silent(self) -> bool:
        return self.silence > self.patience

    @property
    def now(self) -> float:
        """The time by its readings, which may come with a steady delay. Once it is silent, by our clock."""
        return max(self.last_time, self.last_seen if self.is_silent else 0.0) + self.silence

    def standing_flags(self) -> list[str]:
        """Return the flags that describe the station now."""
        if self.is_silent:
            return ["silent"]
        lacks_pm = self.last_time - (self.last_pm_time or self.last_time) > self.patience
        return ["pm_missing"] if lacks_pm else self.flags
