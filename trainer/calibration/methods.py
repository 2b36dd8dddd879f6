"""The ways to fit a calibration, by name."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression

from edgeaq.calibration.features import DERIVED, MEASURED
from trainer.estimators.bp import BPRegressor, GABPRegressor
from trainer.estimators.gated import GatedGABPRegressor
from trainer.graph import Tensor

CLIMATE = ("humidity", "temperature")
GASES = ("co", "no2", "so2", "o3")
GAS_HALF_LIFE = 14.0  # days: an electrochemical cell changes much sooner than a laser
IN_LINE = ("change_1h", "change_3h", "change_24h", "wet", "temperature")


class CalibrationMethod(NamedTuple):
    # From the target and the features at hand, to those that it takes besides the target's raw value.
    inputs: Callable[[str, Sequence[str]], Sequence[str]]
    # From its columns, the target first, and a seed, to a regressor. One that ships has `to_graph`.
    build: Callable[[Sequence[str], int], Any]


class Line(LinearRegression):
    def to_graph(self, rows: Tensor) -> Tensor:
        return rows.affine(self.coef_, self.intercept_)


def _only(*names: str) -> Callable[[str, Sequence[str]], Sequence[str]]:
    return lambda target, at_hand: [name for name in at_hand if name in names]


def _gated(columns: Sequence[str], seed: int) -> GatedGABPRegressor:
    """Return the default regressor.

    Its line takes what adds to a reading, and the network what changes its gain.

    Other channels drift on their own and daily habits change, so only half of the networks see each.
    """
    target, *others = columns
    in_line = (*IN_LINE, *(MEASURED if target in GASES else ()))
    linear = [0, *(index for index, name in enumerate(others, 1) if name in in_line)]
    hidden = (target, "change_1h", "change_3h", "change_24h", "wet")
    halved = ("hour_sine", "hour_cosine", "coarseness", "pm25", "pm10", *GASES)
    visibility = [0.0 if name in hidden else 0.5 if name in halved else 1.0 for name in columns]
    regressor = GatedGABPRegressor(linear, visibility, random_state=seed)
    return regressor.set_params(half_life=GAS_HALF_LIFE) if target in GASES else regressor


METHODS = {
    "ga-bp": CalibrationMethod(_only(*CLIMATE, "wind_speed", "pressure", *DERIVED), _gated),
    "ga-bp-all": CalibrationMethod(_only(*MEASURED, *DERIVED), _gated),
    "paper-ga-bp": CalibrationMethod(
        _only(*MEASURED), lambda columns, seed: GABPRegressor(random_state=seed)
    ),
    "bp": CalibrationMethod(_only(*MEASURED), lambda columns, seed: BPRegressor(random_state=seed)),
    "mlr": CalibrationMethod(_only(*CLIMATE), lambda columns, seed: Line()),
    "linear": CalibrationMethod(_only(), lambda columns, seed: Line()),
}
CANDIDATES = ("ga-bp", "ga-bp-all", "mlr")

# What people use today, for the report. A forest is too large to ship.
BASELINES = {
    "linear": METHODS["linear"],
    "mlr": METHODS["mlr"],
    "forest": CalibrationMethod(
        _only(*MEASURED),
        lambda columns, seed: RandomForestRegressor(
            60, min_samples_leaf=3, max_features=0.6, random_state=seed
        ),
    ),
}


def candidates_for(target: str) -> tuple[str, ...]:
    """Return what is tried when no method is named, the favourite first.

    A gas cell answers to other gases too.
    """
    return ("ga-bp-all", "ga-bp", "mlr") if target in GASES else CANDIDATES
