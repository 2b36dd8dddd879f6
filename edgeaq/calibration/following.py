"""Corrects a station's drift from the delayed hours of a reference monitor that stands beside it."""

from dataclasses import dataclass, field
from math import isfinite, log, sqrt
from statistics import fmean, median_low
from typing import TypeVar

from edgeaq.calibration.alignment import MAX_SHIFT_HOURS, align
from edgeaq.calibration.drift import Drift, Predictors
from edgeaq.calibration.features import coarseness
from edgeaq.calibration.methods import Estimate
from edgeaq.quantities import Values
from edgeaq.readings.means import Hour
from edgeaq.times import DAY, HOUR

KEPT_HOURS = 7 * 24  # by count, so that a wrong clock prunes nothing
FADE_FROM, FADE_UNTIL = DAY, 7 * DAY  # after the newest reference hour
SCAN_EVERY = 24  # reference hours
SCAN_CORRELATION = 0.6  # below this, a week of hours is too little to move a clock on
SURPRISING, ABSURD = log(2), log(8)  # ratios between the reference and what was expected of it
WORTH_REVISING = 0.01  # a smaller change in a station's hour is lost in the reference's noise
INTERVAL_SIGMAS = 1.55  # holds 90% of the errors, whose peak is sharper than a normal distribution's

Value = TypeVar("Value")


@dataclass(slots=True)
class FollowerState:
    model: str = ""  # whose errors it has learnt
    hours: dict[int, Predictors] = field(default_factory=dict)  # the station's own, by start
    reference: dict[int, float] = field(default_factory=dict)  # by the start that it was stamped with
    shift: int = 0  # seconds that the scan of the clocks adds to those stamps
    unscanned: int = 0  # reference hours since that scan
    # The start of the station's last hour, then the model's mean in it, over a few hours, and over the week:
    past: tuple[int, float, float, float] | None = None
    previous: float | None = None  # the reference value that was judged last
    drift: Drift = field(default_factory=Drift)


class Follower:
    """Learns each hour once the station and the reference both have it. They may come in any order."""

    def __init__(self, model: str = "") -> None:
        self.model = model  # the name of the calibration in use
        self.state = FollowerState(model)

    def add_reference(self, start: int, value: float) -> None:
        """Take the reference's mean for an hour. A different value for a known hour replaces the first."""
        state = self.state
        if not isfinite(value) or state.reference.get(start) == value:
            return
        if start in state.reference:
            state.reference[start] = value
            self._revise(start + state.shift)
            return
        _keep(state.reference, start, value)
        self._learn(start + state.shift)
        state.unscanned += 1
        if state.unscanned >= SCAN_EVERY:
            self._scan()

    def add_hour(self, hour: Hour, modelled: float) -> None:
        """Take a closed or revised hour of the station. `modelled` is its mean before any correction."""
        state = self.state
        if not hour.is_complete:
            return
        if known := state.hours.get(hour.start):
            if abs(modelled - known.modelled) > WORTH_REVISING * known.size:
                state.hours[hour.start] = known._replace(modelled=round(modelled, 4))
                self._revise(hour.start)
            return
        predictors = self._predictors(hour.start, hour.raw, modelled)
        _keep(state.hours, hour.start, Predictors(*(round(figure, 4) for figure in predictors)))
        if state.past is None or not 0 < state.past[0] - hour.start < FADE_UNTIL:  # or else it is a backlog's
            last_hours = predictors.last_hours + (modelled - predictors.last_hours) / 4
            state.past = hour.start, modelled, last_hours, self._level()
        self._learn(hour.start)

    def correct(self, time: float, inputs: Values, estimate: Estimate) -> Estimate:
        """Return the estimate less the model's tracked error, or unchanged with no recent reference."""
        if self.state.model != self.model:  # a new model has errors of its own, and may have no drift left
            self.state = FollowerState(self.model, reference=self.state.reference, shift=self.state.shift)
        drift, (modelled, low, high, flags) = self.state.drift, estimate
        if drift.hour is None or (silence := abs(time - drift.hour)) >= FADE_UNTIL:
            return estimate
        now = self._predictors(time, inputs, modelled)
        error, freshness = drift.error(time, now)
        value = max(modelled + error * min(1, (FADE_UNTIL - silence) / (FADE_UNTIL - FADE_FROM)), 0.0)
        if low is not None and high is not None:
            # As the newest reference hour recedes, the interval passes from the follower's to the model's.
            own = freshness * INTERVAL_SIGMAS * min(drift.misses) ** 0.5 * now.size
            low = max(value - own - (1 - freshness) * (modelled - low), 0.0)
            high = value + own + (1 - freshness) * (high - modelled)
        return Estimate(value, low, high, (*flags, "following"))

    def _predictors(self, time: float, inputs: Values, modelled: float) -> Predictors:
        start, last_hour, last_hours, level = self.state.past or (0, modelled, modelled, modelled)
        if not 0 < time - start < 3 * HOUR:
            last_hour = last_hours = modelled
        dampness = (inputs.get("humidity", 60) - 60) / 25
        coarse = coarseness(inputs["pm25"], inputs["pm10"]) if "pm25" in inputs and "pm10" in inputs else 0.0
        return Predictors(modelled, last_hour, last_hours, max(level, 0.01), dampness, coarse)

    def _level(self) -> float:
        """Return the week's mean. The reference sets a floor, in case the model gives zero all week."""
        reference = self.state.reference
        usual = median_low(reference.values()) if len(reference) >= SCAN_EVERY else 0.0
        return max(fmean([each.modelled for each in self.state.hours.values()]), usual / 2)

    def _learn(self, start: int) -> None:
        state = self.state
        then, value = state.hours.get(start), state.reference.get(start - state.shift)
        if then is None or value is None:
            return
        if state.drift.hour is not None and state.drift.hour - start > FADE_UNTIL:
            state.drift = Drift()  # the station's clock had run ahead
        if self._is_credible(start, then, value):
            state.drift.learn(start, then, value)

    def _is_credible(self, start: int, then: Predictors, value: float) -> bool:
        """Tell whether a reference value is fit to learn from.

        One that is far from the expected value counts only if the hour before was close to it without being
        equal. That lets a real change through, and keeps out fill codes and a stuck instrument.
        """
        state = self.state
        previous, state.previous = state.previous, value

        def distance(other: float) -> float:
            return abs(log((max(value, 0) + then.level / 2) / (max(other, 0) + then.level / 2)))

        is_borne_out = previous is not None and previous != value and distance(previous) < SURPRISING
        expected = then.modelled + state.drift.error(start, then)[0]
        return distance(expected) < (ABSURD if is_borne_out else SURPRISING)

    def _scan(self) -> None:
        """Look for a clock offset, as training does, and on finding one learn the kept hours afresh."""
        state = self.state
        state.unscanned = 0
        # Square roots, since in so few hours one spike would decide.
        found = align(
            {start: sqrt(abs(then.modelled)) for start, then in state.hours.items()},
            {start + state.shift: sqrt(abs(value)) for start, value in state.reference.items()},
        )
        shift = state.shift + found.shift * (found.correlation >= SCAN_CORRELATION)
        if found.correlations[-state.shift] > found.correlation:
            shift = 0  # the stamps as they stand need only be better, not decisively so
        if shift != state.shift and abs(shift) <= MAX_SHIFT_HOURS * HOUR:
            state.shift = shift
            self._learn_afresh()

    def _revise(self, start: int) -> None:
        """A filter cannot take an hour back, so if it has learnt this one it starts again."""
        if start in self.state.hours and start - self.state.shift in self.state.reference:
            self._learn_afresh()

    def _learn_afresh(self) -> None:
        self.state.drift = Drift()
        for start in sorted(self.state.hours):
            self._learn(start)


def _keep(hours: dict[int, Value], start: int, value: Value) -> None:
    hours[start] = value
    if len(hours) > KEPT_HOURS:
        del hours[next(iter(hours))]
