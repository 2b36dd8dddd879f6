"""One station's readings, screened, calibrated and averaged into hours.

A reading takes three steps, so that one model call serves all the readings that are waiting:
`Stream.admit` each of them, `Batch.estimate` once, then `Stream.finish` each in the same order.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Protocol
from zoneinfo import ZoneInfo

from msgspec import Struct

from edgeaq.calibration.features import Recent
from edgeaq.calibration.methods import Calibration, Estimate, despite_basis, model_name
from edgeaq.quantities import Reading, Values
from edgeaq.readings.arrival import Timing
from edgeaq.readings.joining import MAX_AGE
from edgeaq.readings.marks import UNMARKED
from edgeaq.readings.means import Hour
from edgeaq.readings.quality import without
from edgeaq.stations.hour_logs import HIGH, LOW, MODELLED, ClosedHour, HourLog, HourLogs
from edgeaq.times import HOUR, MINUTE, hour_start


class Corrector(Protocol):
    """Learns from monitors how to correct one station's estimates of one quantity."""

    def correct(self, time: float, inputs: Values, estimate: Estimate) -> Estimate: ...

    def add_hour(self, hour: Hour, modelled: float) -> None: ...


class Answer(Struct):
    """What became of one reading. Its flags gather in `reading.flags`."""

    reading: Reading
    time: float
    timing: Timing
    values: Values  # its usable values
    inputs: Values  # the same, joined with those still fresh from other messages
    log: HourLog | None  # of the hour that it counts in, if it does
    estimates: dict[str, Estimate]  # by target; none for a faulty value
    model: str | None = None  # what calibrated its PM2.5
    sample: "Sample | None" = None
    closed: Sequence[Hour] = ()  # the hours that it closed or revised

    @property
    def counted(self) -> bool:
        return self.log is not None

    def fail(self) -> None:
        """Make this an answer without a value, after an error in edgeaq itself."""
        self.estimates, self.model = {}, None
        self.reading.flags.append("internal_error")


class Sample(Struct, array_like=True):
    """What a counted reading added to its hour. It is enough to count the reading again after a crash."""

    number: int  # among its station's counted readings
    time: float
    timing: Timing
    values: Values
    published: Values
    flags: list[str]
    model: str | None


class Batch:
    """The readings that wait for each calibration, each with its station's recent past."""

    def __init__(self) -> None:
        self.waiting: defaultdict[Calibration, list[tuple[Answer, Recent]]] = defaultdict(list)

    def estimate(self) -> None:
        """Run each calibration once. If one raises, the next call goes on with the others."""
        while self.waiting:
            calibration, waiting = self.waiting.popitem()
            try:
                rows = [calibration.row(each.inputs, each.reading.basis, recent) for each, recent in waiting]
                target, estimates = calibration.target, calibration.estimate(rows)
            except Exception:
                for answer, _ in waiting:
                    answer.reading.flags.append("internal_error")
                raise
            for (answer, _), estimate in zip(waiting, estimates, strict=True):
                answer.estimates[target] = estimate


class Stream:
    """`recall` gives the stored log of the hour with that start, and `followers` correct each target."""

    def __init__(
        self,
        zone: ZoneInfo,
        calibrations: Sequence[Calibration] = (),
        followers: dict[str, Corrector] | None = None,
        max_age: float = MAX_AGE,
        recall: Callable[[int], HourLog | None] = lambda start: None,
    ) -> None:
        self.zone = zone
        self.calibrations = calibrations
        self.followers = followers or {}
        self.max_age = max_age
        self.marks = UNMARKED
        self.is_indoors = False
        self.logs = HourLogs(recall)
        self._admitting: HourLog | None = None  # the logs that the latest admit and finish used
        self._finishing: HourLog | None = None

    def admit(self, reading: Reading, time: float, batch: Batch, timing: Timing = "stamp") -> Answer:
        """Screen and count a reading, and queue its rows. One whose time is unknown is only answered."""
        log = None if timing == "unknown" else self._log_at(time)
        if log and (refusal := log.claim(time, timing, reading.values)):
            reading.flags.append(refusal)
            log = None
        # A reading that does not count must leave no trace, so it is judged on a copy of the past.
        past = log or (self._admitting.successor(0) if self._admitting else HourLog(0))
        values, inputs = self.screen(reading, time, past)
        if log:
            log.raw.add(int(time - log.start) // MINUTE, values)
        answer = Answer(reading, time, timing, values, inputs, log, {})
        for calibration in self.calibrations:
            # Another pollutant may have come on a topic of its own: each PM2.5 reading carries its latest.
            if calibration.target in (inputs if "pm25" in values else values):
                if calibration.basis and calibration.basis != reading.basis:
                    calibration, flags = despite_basis(calibration, reading.basis)
                    reading.flags += flags
                batch.waiting[calibration].append((answer, past.recent))
        return answer

    def finish(self, answer: Answer) -> None:
        """Close the hours that the reading has left behind, and complete its estimates and flags."""
        log, flags, estimates = answer.log, answer.reading.flags, answer.estimates
        if log and log is not self._finishing:
            self._finishing = log
            answer.closed = self._learn_from(self.logs.close(log.start, filling=log.start))
        published: Values = {}
        for target, estimate in estimates.items():
            if target in self.followers:
                published[MODELLED[target]] = estimate.value
                estimate = self.followers[target].correct(answer.time, answer.inputs, estimate)
                estimates[target] = estimate
            published[target], low, high, own_flags = estimate
            if own_flags:
                flags += flags_for(target, own_flags)
            if target == "pm25" and low is not None and high is not None:
                published[LOW], published[HIGH] = low, high
        if self.calibrations:
            answer.model = model_name(self.calibrations[0], flags)
        if log:
            number = self.logs.progress.counted + 1
            answer.sample = Sample(
                number, answer.time, answer.timing, answer.values, published, flags, answer.model
            )
            self._record(log, answer.sample)

    def recover(self, sample: Sample) -> None:
        """Count a reading that was answered before a crash, unless the stored state has it already."""
        if sample.number > self.logs.progress.counted:
            log = self._log_at(sample.time)
            log.claim(sample.time, sample.timing, sample.values)
            log.raw.add(int(sample.time - log.start) // MINUTE, sample.values)
            self._record(log, sample)
            self.logs.progress.counted = sample.number

    def close_until(self, time: float) -> list[Hour]:
        """Return the new or revised means of the hours that end by `time`. No answer may be unfinished."""
        self._finishing = None
        return self._learn_from(self.logs.close(hour_start(time, self.zone)))

    def move(self, since: float, seconds: float) -> list[Hour]:
        """Refile the readings from `since` on `seconds` later, and return the hours that this empties."""
        self._admitting = self._finishing = None
        return [closed.hour for closed in self.logs.move(since, seconds, self.zone)]

    def release(self, keep: int) -> None:
        """Forget all but the last `keep` hours' logs. No answer may be unfinished."""
        self.logs.release(keep)
        if self._admitting and not self.logs.holds(self._admitting):
            self._admitting = self._finishing = None

    def screen(self, reading: Reading, time: float, past: HourLog) -> tuple[Values, Values]:
        """Return a reading's usable values, and those joined with the fresh values of other messages."""
        flags, held = reading.flags, past.held
        values = past.screen.valid_values(reading)
        if not answers_pm25(reading):
            held.flags = (*{*held.flags, *(flag for flag in flags if flag.startswith("bad_"))},)
        elif held.flags:
            flags += [flag for flag in sorted(held.flags) if flag not in flags]
            held.flags = ()
        inputs = held.join(time, values, self.max_age)
        if faulty := past.screen.faulty_names(inputs, time, flags, self.is_indoors):
            values, inputs = without(values, faulty), without(inputs, faulty)
        if "pm25_cf1" in inputs and reading.basis != "cf1" and "pm25" in values and self.wants_cf1:
            cf1 = {"pm25": inputs["pm25_cf1"]}
            reading.values, reading.basis = reading.values | cf1, "cf1"
            return values | cf1, inputs | cf1
        return values, inputs

    @property
    def wants_cf1(self) -> bool:
        return any(calibration.basis == "cf1" for calibration in self.calibrations)

    def _log_at(self, time: float) -> HourLog:
        log = self._admitting
        if log is None or not 0 <= time - log.start < HOUR:
            log = self._admitting = self.logs.open(time, self.zone, with_features=bool(self.calibrations))
        return log

    def _record(self, log: HourLog, sample: Sample) -> None:
        if sample.published:
            log.published.add(int(sample.time - log.start) // MINUTE, sample.published)
            if "pm25" in sample.published:
                log.models.add(sample.model)
        if sample.flags:
            log.flags.update(sample.flags)
            log.flags.discard("redelivered")  # which tells of the way, not of the air
        self.logs.note_reading(log)

    def _learn_from(self, closed: list[ClosedHour]) -> list[Hour]:
        for hour, modelled in closed:
            # A saturated hour is only a lower bound, and would pass for the sensor's error.
            if "saturated" not in hour.flags and self.marks.is_current(hour.start):
                for target in self.followers.keys() & modelled.keys():
                    self.followers[target].add_hour(hour, modelled[target])
        return [each.hour for each in closed]


def flags_for(target: str, flags: Sequence[str]) -> Sequence[str]:
    """Return an estimate's flags as its reading shows them. Those of a further pollutant bear its name."""
    return flags if target == "pm25" else [f"{target}_{flag}" for flag in flags]


def answers_pm25(reading: Reading) -> bool:
    """Tell whether a reading gets an answer: it holds PM2.5, or a failed read of it."""
    return "pm25" in reading.values or "bad_pm25" in reading.flags
