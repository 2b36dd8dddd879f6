"""One station's readings, screened, calibrated and averaged into hours.

A reading takes three steps, so that one model call serves all the readings that are waiting:
`Stream.admit` each of them, `Batch.estimate` once, then `Stream.finish` each in the same order.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from zoneinfo import ZoneInfo

from edgeaq.calibration.features import Recent
from edgeaq.calibration.following import Follower
from edgeaq.calibration.methods import UNCALIBRATED, Calibration, Estimate
from edgeaq.quantities import Reading, Values
from edgeaq.readings.joining import MAX_AGE, Held
from edgeaq.readings.means import Hour, OpenHour, Sums
from edgeaq.readings.quality import Screen
from edgeaq.times import HOUR, hour_start


@dataclass(slots=True)
class Answer:
    """What became of one reading. Its flags gather in `reading.flags`."""

    reading: Reading
    time: float
    inputs: Values  # its usable values, joined with those still fresh from other messages
    counted: bool  # whether it is part of the hourly means
    closed: Hour | None  # the hour that it brought to an end
    estimates: dict[str, Estimate] = field(default_factory=dict)  # by target; none for a faulty value


class Batch:
    """The rows that wait for each calibration."""

    def __init__(self) -> None:
        self.waiting: defaultdict[Calibration, list[tuple[Answer, list[float]]]] = defaultdict(list)

    def estimate(self) -> None:
        while self.waiting:
            calibration, waiting = self.waiting.popitem()
            target, estimates = calibration.target, calibration.estimate([row for _, row in waiting])
            for (answer, _), estimate in zip(waiting, estimates, strict=True):
                answer.estimates[target] = estimate


@dataclass(slots=True)
class StreamState:
    """All that a stream remembers, as plain data that the daemon can store."""

    screen: Screen = field(default_factory=Screen)
    held: Held = field(default_factory=Held)
    recent: Recent = field(default_factory=Recent)
    hour: OpenHour | None = None
    modelled: Sums = field(default_factory=Sums)  # the open hour's estimates before a follower moved them
    published: Sums = field(default_factory=Sums)


class Stream:
    def __init__(
        self,
        zone: ZoneInfo,
        calibrations: Sequence[Calibration] = (),
        followers: dict[str, Follower] | None = None,
        max_age: float = MAX_AGE,
    ) -> None:
        self.zone = zone
        self.calibrations = calibrations
        self.followers = followers or {}  # by target
        self.max_age = max_age
        self.state = StreamState()

    def admit(self, reading: Reading, time: float, batch: Batch, countable: bool = True) -> Answer:
        """Screen and count a reading, and queue its rows. One that is not `countable` is only answered."""
        state = self.state
        values = state.screen.check(reading, time)
        inputs = state.held.join(time, values, self.max_age) if countable else values
        if reading.basis != "cf1" and "pm25_cf1" in inputs and "pm25" in values:
            self._take_cf1_if_wanted(reading, values, inputs)
        closed = None
        if countable:
            hour = state.hour
            if hour is None or time >= hour.start + HOUR:
                closed, hour = self._open_hour(time)
            if refusal := hour.add(time, values):
                reading.flags.append(refusal)
                countable = False
        answer = Answer(reading, time, inputs, countable, closed)
        for calibration in self.calibrations:
            # Another pollutant may have come on a topic of its own: each PM2.5 reading carries its latest.
            if calibration.target in (inputs if "pm25" in values else values):
                if calibration.basis and calibration.basis != reading.basis:
                    calibration = _despite_basis(calibration, reading)
                batch.waiting[calibration].append(
                    (answer, calibration.row(inputs, reading.basis, state.recent))
                )
        return answer

    def finish(self, answer: Answer) -> None:
        """Follow the reference, and complete the answer's flags and its closed hour."""
        state = self.state
        if answer.closed:
            self._close(answer.closed)
        estimates = answer.estimates
        for target, estimate in estimates.items():
            if target in self.followers:
                if answer.counted:
                    state.modelled.add({target: estimate.value})
                estimate = estimates[target] = self.followers[target].correct(
                    answer.time, answer.inputs, estimate
                )
            if estimate.flags:
                prefix = "" if target == "pm25" else f"{target}_"
                answer.reading.flags += [prefix + flag for flag in estimate.flags]
            if answer.counted:
                state.published.add({target: estimate.value})

    def hour_so_far(self) -> Hour | None:
        """The open hour as it would close now. Call it only when no answer is unfinished."""
        if self.state.hour is None:
            return None
        hour = self.state.hour.summary()
        hour.calibrated = self.state.published.means()
        return hour

    def _take_cf1_if_wanted(self, reading: Reading, values: Values, inputs: Values) -> None:
        if any(calibration.basis == "cf1" for calibration in self.calibrations):
            reading.values["pm25"] = values["pm25"] = inputs["pm25"] = inputs["pm25_cf1"]
            reading.basis = "cf1"

    def _open_hour(self, time: float) -> tuple[Hour | None, OpenHour]:
        state, start = self.state, hour_start(time, self.zone)
        closed = state.hour.summary() if state.hour else None
        state.hour = state.hour.next(start) if state.hour else OpenHour(start)
        if self.calibrations:
            state.recent.advance(closed, start, self.zone)
        return closed, state.hour

    def _close(self, hour: Hour) -> None:
        state = self.state
        hour.calibrated = state.published.means()
        for target, modelled in state.modelled.means().items():
            if target in self.followers:
                self.followers[target].add_hour(hour, modelled)
        state.modelled, state.published = Sums(), Sums()


def _despite_basis(calibration: Calibration, reading: Reading) -> Calibration:
    """What calibrates a reading that is not known to be on the model's PM basis."""
    reading.flags.append("wrong_basis" if reading.basis else "basis_unstated")
    return UNCALIBRATED if reading.basis else calibration
