"""Turns a sensor's raw value into an estimate of what a reference monitor would show."""

from typing import NamedTuple, Protocol

from edgeaq.features import Recent
from edgeaq.quantities import Basis, Values


class Estimate(NamedTuple):
    value: float
    low: float | None  # low and high bound a 90% interval, sized on hourly means
    high: float | None
    flags: tuple[str, ...]


class Calibration(Protocol):
    """A way to calibrate one quantity. It holds no station's state, so one serves a whole fleet."""

    name: str
    target: str
    basis: Basis | None  # the only PM basis that it may be given, if there is one

    def row(self, inputs: Values, basis: Basis | None, recent: Recent) -> list[float]:
        """What `estimate` needs to know of one reading. `inputs` holds the target at least."""

    def estimate(self, rows: list[list[float]]) -> list[Estimate]: ...


class Uncalibrated:
    """Passes raw PM2.5 on, and says so."""

    name = "none"
    target = "pm25"
    basis: Basis | None = None

    def row(self, inputs: Values, basis: Basis | None, recent: Recent) -> list[float]:
        return [inputs["pm25"]]

    def estimate(self, rows: list[list[float]]) -> list[Estimate]:
        return [Estimate(max(pm25, 0.0), None, None, ("uncalibrated",)) for (pm25,) in rows]


UNCALIBRATED = Uncalibrated()
