"""Turns a sensor's raw value into an estimate of what a reference monitor would show."""

from math import inf, isnan, nan
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple, Protocol

from edgeaq.calibration.epa import correct_atmospheric, correct_cf1
from edgeaq.calibration.features import FEATURES, Recent, feature_row
from edgeaq.errors import UserError
from edgeaq.models.card import Card
from edgeaq.models.model import Model
from edgeaq.quantities import POLLUTANTS, Basis, Values

REASONS = {
    "uncalibrated": "no calibration applies, so the value is the sensor's own",
    "wrong_basis": "the model was trained on the other PM basis (CF=1 or atmospheric) and is not used",
    "basis_unstated": "the calibration needs a PM basis (CF=1 or atmospheric), and the source states none",
    "fallback": "an input of the calibration is missing or stale, so the value is less sure",
    "outside_training": "an input lies outside the range that training saw",
    "following": "the value is corrected by the recent hours of a reference monitor",
    "monitors": "the value is calibrated from the public monitors nearby",
}
TYPICAL_HUMIDITY = 50.0

FALLBACK, OUTSIDE = 1, 2
FLAGS_BY_CODE: dict[float, tuple[str, ...]] = {
    0: (),
    FALLBACK: ("fallback",),
    OUTSIDE: ("outside_training",),
    FALLBACK + OUTSIDE: ("fallback", "outside_training"),
}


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
    reads_past: bool  # whether `row` uses `recent`

    def row(self, inputs: Values, basis: Basis | None, recent: Recent) -> list[float]:
        """Return what `estimate` needs to know of one reading. `inputs` holds the target at least.

        Given a column in place of each number, it returns columns.
        """

    def estimate(self, rows: list[list[float]]) -> list[Estimate]: ...


class Uncalibrated:
    """Passes raw PM2.5 on, with the flag `uncalibrated`."""

    name = "none"
    target = "pm25"
    reads_past = False
    basis: Basis | None = None

    def row(self, inputs: Values, basis: Basis | None, recent: Recent) -> list[float]:
        return [inputs["pm25"]]

    def estimate(self, rows: list[list[float]]) -> list[Estimate]:
        return [Estimate(max(pm25, 0.0), None, None, ("uncalibrated",)) for (pm25,) in rows]


UNCALIBRATED = Uncalibrated()


def despite_basis(calibration: Calibration, basis: Basis | None) -> tuple[Calibration, list[str]]:
    """Return what calibrates a reading on this PM basis, and the flag if that may not be the model's."""
    if calibration.basis in (None, basis):
        return calibration, []
    return (UNCALIBRATED, ["wrong_basis"]) if basis else (calibration, ["basis_unstated"])


def model_name(calibration: Calibration, flags: list[str]) -> str | None:
    """Return the name of what calibrated a reading with these flags, or None if nothing did."""
    if "monitors" in flags:
        return "auto"
    return None if calibration is UNCALIBRATED or "uncalibrated" in flags else calibration.name


class Epa:
    """Applies the EPA's equation for the reading's PM basis. A reading with no basis is passed on raw."""

    name = "epa"
    target = "pm25"
    reads_past = False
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


class CalibrationCard(Card, kw_only=True):
    """A calibration's card.

    The graph gives the value, the interval's two ends, and then a sum of FALLBACK and OUTSIDE.
    """

    kind: str = "calibration"
    target: str
    # The share of its correction that did no harm on held-out time, and that it makes. The first models
    # state none, and make all of theirs.
    correction_share: float | None = None

    @property
    def is_harmful(self) -> bool:
        """Whether it lost to the raw sensor on held-out time, and yet was not shrunk towards it."""
        error, raw = self.scores.get("rmse", 0.0), self.scores.get("raw_rmse", inf)
        return error > raw and self.correction_share is None


class Trained:
    """A model from `edgeaq train calibration`."""

    reads_past = True

    def __init__(self, model: Model[CalibrationCard]) -> None:
        self.card = card = model.card
        self.name, self.target, self.basis = model.name, card.target, card.basis
        names = [column.name for column in card.inputs]
        if card.target not in POLLUTANTS or not set(names) <= set(FEATURES):
            raise UserError(f"the model {model.name} has a target or inputs that this edgeaq does not know")
        if model.run([[column.low for column in card.inputs]]).shape != (1, 4):
            raise UserError(f"the graph of the model {model.name} is not that of a calibration")
        columns = [FEATURES.index(name) for name in names]
        # With one index, itemgetter would give a number and not a sequence.
        self._select = itemgetter(*columns if columns[1:] else [slice(columns[0], columns[0] + 1)])
        self.run = model.run

    def row(self, inputs: Values, basis: Basis | None, recent: Recent) -> list[float]:
        return [*self._select(feature_row(self.target, inputs, recent))]

    def estimate(self, rows: list[list[float]]) -> list[Estimate]:
        new = tuple.__new__  # which spares each reading the call of Estimate's own constructor
        table = self.run(rows).tolist()
        return [new(Estimate, (value, low, high, FLAGS_BY_CODE[code])) for value, low, high, code in table]


def load_calibration(spec: str | Path) -> Epa | Trained:
    """Return the built-in `epa`, or the model in a file."""
    return Epa() if spec == "epa" else Trained(Model.load(Path(spec), CalibrationCard))
