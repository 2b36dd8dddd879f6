"""Turns a sensor's raw value into an estimate of what a reference monitor would show."""

from math import isnan, nan
from pathlib import Path
from typing import NamedTuple, Protocol

from edgeaq.epa import correct_atmospheric, correct_cf1
from edgeaq.errors import UserError
from edgeaq.features import Recent
from edgeaq.quantities import Basis, Values

REASONS = {
    "uncalibrated": "no calibration applies, so the value is the sensor's own",
    "wrong_basis": "the model was trained on the other PM basis (CF=1 or atmospheric) and is not used",
    "basis_unstated": "the calibration needs a PM basis (CF=1 or atmospheric), and the source states none",
    "fallback": "an input of the calibration is missing or stale, so a simpler one is used",
    "outside_training": "an input lies outside the range that training saw",
    "following": "the value is corrected by the recent hours of a reference monitor",
}
TYPICAL_HUMIDITY = 50.0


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


class Epa:
    """The EPA's equation for the reading's own PM basis. With no basis there is no right one."""

    name = "epa"
    target = "pm25"
    basis: Basis | None = None

    def row(self, inputs: Values, basis: Basis | None, recent: Recent) -> list[float]:
        return [inputs["pm25"], inputs.get("humidity", nan), nan if basis is None else basis == "cf1"]

    def estimate(self, rows: list[list[float]]) -> list[Estimate]:
        return [self._estimate(*row) for row in rows]

    @staticmethod
    def _estimate(pm25: float, humidity: float, is_cf1: float) -> Estimate:
        if isnan(is_cf1):
            return Estimate(max(pm25, 0.0), None, None, ("basis_unstated", "uncalibrated"))
        flags = ("fallback",) if isnan(humidity) else ()
        correct = correct_cf1 if is_cf1 else correct_atmospheric
        return Estimate(max(correct(pm25, TYPICAL_HUMIDITY if flags else humidity), 0.0), None, None, flags)


def load_calibration(spec: str | Path) -> Calibration:
    """The built-in `epa`, or the model in a file."""
    if spec == "epa":
        return Epa()
    raise UserError(f"cannot use the model {spec}")
