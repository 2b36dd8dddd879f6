"""A fitted regressor with what it needs in service: stand-ins for missing inputs, an interval and flags."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from edgeaq.calibration.features import MEASURED
from edgeaq.calibration.methods import FALLBACK, OUTSIDE
from trainer.graph import Tensor, converter

RANGE_MARGIN = 0.02  # of an input's range: a value so little beyond it is not worth a flag


@dataclass(frozen=True)
class Regression:
    """A regressor on named columns, of which the first is the target's raw value."""

    regressor: Any
    columns: list[str]
    stand_ins: np.ndarray  # slopes, then intercepts: each column as a line of the first
    low: np.ndarray  # the range of each column in training
    high: np.ndarray

    def predict(self, frame: pd.DataFrame) -> np.ndarray:
        return self.values(frame[self.columns].to_numpy())

    def values(self, rows: np.ndarray) -> np.ndarray:
        return self.regressor.predict(fill(rows, self.stand_ins)).clip(0)


def fill(rows: np.ndarray, stand_ins: np.ndarray) -> np.ndarray:
    """A missing input gets the value that went with such a raw value in training."""
    return np.where(np.isnan(rows), rows[:, :1] * stand_ins[0] + stand_ins[1], rows)


class Interval(NamedTuple):
    """The ends lie `below` and `above` times `floor + value` from the value; further under a flag."""

    floor: float
    below: float
    above: float
    fallback_widening: float  # shares of the width that are added
    outside_widening: float


@dataclass(frozen=True)
class Calibrator:
    """What a model file holds. Its table is the one that `CalibrationCard` describes."""

    fit: Regression
    interval: Interval

    def predict(self, rows: np.ndarray) -> np.ndarray:
        centre, reach = self._range()
        flags = np.c_[np.isnan(rows).any(axis=1), (np.abs(rows - centre) > reach).any(axis=1)]
        value, (floor, below, above, *widenings) = self.fit.values(rows)[:, None], self.interval
        ends = value + (floor + value) * [0, -below, above] * (1 + flags @ widenings)[:, None]
        return np.c_[ends.clip(0), flags @ [FALLBACK, OUTSIDE]]

    def to_graph(self, rows: Tensor) -> Tensor:
        (slopes, intercepts), (centre, reach) = self.fit.stand_ins, self._range()
        missing = rows.apply("IsNaN")
        filled = missing.where(rows[:, :1].affine(slopes[None], intercepts), rows)
        value = self.fit.regressor.to_graph(filled).apply("Relu")

        outside = (rows - centre).apply("Abs").apply("Greater", reach)
        counts = missing.beside(outside).cast(np.float32).affine(np.eye(2).repeat(len(centre), axis=0))
        flags = counts.apply("Min", 1.0)
        floor, below, above, *widenings = self.interval
        sides = np.array([0, -below, above, 0])
        spread = value.affine(sides[None], floor * sides) * flags.affine(widenings, 1.0)
        codes = flags.affine([[0, 0, 0, FALLBACK], [0, 0, 0, OUTSIDE]], spread)
        return value.affine([[1, 1, 1, 0]], codes).apply("Relu")

    def _range(self) -> tuple[np.ndarray, np.ndarray]:
        """Only what is measured can be out of range, and cleaner air than training saw is no surprise."""
        low, high = self.fit.low.copy(), self.fit.high
        low[0] = min(low[0], 0)
        is_measured = np.isin(self.fit.columns, MEASURED)
        return (low + high) / 2, np.where(is_measured, (high - low) * (0.5 + RANGE_MARGIN), np.inf)


converter(Calibrator)(Calibrator.to_graph)
