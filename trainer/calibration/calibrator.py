"""A fitted regressor with what it needs in service: stand-ins for missing inputs, an interval and flags."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from edgeaq.calibration.features import MEASURED
from edgeaq.calibration.methods import FALLBACK, OUTSIDE
from trainer.calibration.extrapolation import Extrapolation
from trainer.graph import Tensor, converter

RANGE_MARGIN = 0.02  # of an input's range: a value so little beyond it is not worth a flag
ENDS = np.array([1, 1, 1, 0])  # the output's value and interval, without its column of flags


@dataclass(frozen=True)
class Regression:
    """A fitted regressor on named columns, of which the first is the target's raw value."""

    regressor: Any
    columns: list[str]
    stand_ins: np.ndarray  # slopes, then intercepts: each column as a line of the first
    low: np.ndarray  # the range of each column in training
    high: np.ndarray

    def predict(self, hours: pd.DataFrame) -> np.ndarray:
        return self.regressor.predict(fill(hours[self.columns].to_numpy(), self.stand_ins)).clip(0)


def fill(rows: np.ndarray, stand_ins: np.ndarray) -> np.ndarray:
    """Return the rows with each missing input set to what went with such a raw value in training."""
    return np.where(np.isnan(rows), rows[:, :1] * stand_ins[0] + stand_ins[1], rows)


class Interval(NamedTuple):
    """The ends lie `below` and `above` times `floor + value` from the value, and further under a flag."""

    floor: float = 0.0
    below: float = 0.0
    above: float = 0.0
    fallback_widening: float = 0.0  # shares of the width that are added
    outside_widening: float = 0.0


@dataclass(frozen=True)
class Calibrator:
    """What a model file holds. Its output is the table that `CalibrationCard` describes."""

    regression: Regression
    extrapolation: Extrapolation | None = None
    correction_share: float = 1.0  # of the step from the raw value to the model's, the part that is taken
    interval: Interval = Interval()  # noqa: RUF009

    def table(self, hours: pd.DataFrame) -> np.ndarray:
        """Return `predict` for some rows of `Pairs.frame`."""
        return self.predict(hours[self.regression.columns].to_numpy())

    def values(self, hours: pd.DataFrame) -> np.ndarray:
        return self.table(hours)[:, 0]

    def predict(self, rows: np.ndarray) -> np.ndarray:
        filled = fill(rows, self.regression.stand_ins)
        fitted = self.regression.regressor.predict(filled).clip(0)
        values = self.extrapolation.predict(filled, fitted) if self.extrapolation else fitted[:, None]
        values = rows[:, :1] + self.correction_share * (values - rows[:, :1])

        centre, reach = self._range()
        flags = np.c_[np.isnan(rows).any(axis=1), (np.abs(rows - centre) > reach).any(axis=1)]
        floor, below, above, *widenings = self.interval
        ends = values + (floor + values) * [0, -below, above] * (1 + flags @ widenings)[:, None]
        return np.c_[ends.clip(0), flags @ [FALLBACK, OUTSIDE]]

    def to_graph(self, rows: Tensor) -> Tensor:
        (slopes, intercepts), (centre, reach) = self.regression.stand_ins, self._range()
        width, share = len(centre), self.correction_share
        missing = rows.apply("IsNaN")
        filled = missing.where(rows[:, :1].affine(slopes[None], intercepts), rows)
        fitted = self.regression.regressor.to_graph(filled).apply("Relu")
        values = self.extrapolation.to_graph(filled, fitted, width) if self.extrapolation else fitted
        if share < 1:
            values = filled.affine(np.outer(np.eye(width)[0], (1 - share) * ENDS), values * share)

        # The third flag is always 1, so that one product gives both the usual width and the widenings.
        outside = (rows - centre).apply("Abs").apply("Greater", reach)
        raised = missing.beside(outside).cast(np.float32)
        flags = raised.affine(np.eye(2, 3).repeat(width, axis=0), [0, 0, 1]).apply("Min", 1.0)
        floor, below, above, *widenings = self.interval
        sides = np.outer([*widenings, 1], [0, -below, above, 0])
        codes = np.outer([FALLBACK, OUTSIDE, 0], 1 - ENDS)
        return flags.affine(floor * sides + codes, values * flags.affine(sides, ENDS)).apply("Relu")

    def _range(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the centre and half width of each column's range in training.

        Only what is measured can be out of range, and cleaner air than training saw is no surprise.
        """
        low, high = self.regression.low.copy(), self.regression.high
        low[0] = min(low[0], 0)
        is_measured = np.isin(self.regression.columns, MEASURED)
        return (low + high) / 2, np.where(is_measured, (high - low) * (0.5 + RANGE_MARGIN), np.inf)


converter(Calibrator)(Calibrator.to_graph)
