"""Corrects a station's drift from the delayed hours of a reference monitor beside it."""

from dataclasses import dataclass, field

from edgeaq.calibration import Estimate
from edgeaq.means import Hour
from edgeaq.quantities import Values


@dataclass(slots=True)
class FollowerState:
    modelled: dict[int, float] = field(default_factory=dict)
    reference: dict[int, float] = field(default_factory=dict)
    offset: float | None = None
    shift: int = 0


class Follower:
    def __init__(self) -> None:
        self.state = FollowerState()

    def add_reference(self, start: int, value: float) -> None:
        self.state.reference[start] = value
        self._learn(start)

    def add_hour(self, hour: Hour, modelled: float) -> None:
        self.state.modelled[hour.start] = modelled
        self._learn(hour.start)

    def correct(self, time: float, inputs: Values, estimate: Estimate) -> Estimate:
        if self.state.offset is None:
            return estimate
        value = max(estimate.value + self.state.offset, 0.0)
        return Estimate(value, None, None, (*estimate.flags, "following"))

    def _learn(self, start: int) -> None:
        state = self.state
        if start in state.modelled and start in state.reference:
            error = state.reference.pop(start) - state.modelled.pop(start)
            state.offset = 0.7 * (state.offset or 0.0) + 0.3 * error
