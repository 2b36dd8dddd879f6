"""What a model or the baseline says of one day."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count, pairwise
from math import exp, log
from statistics import NormalDist
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from edgeaq.scales import Scale

# What a level grades: PM2.5 alone, or the overall index of six pollutants.
Grade = Literal["pm25", "aqi"]

OFFSET = 3.0  # µg/m³ or index points, so that the logarithm does not magnify the noise in clean air
_STANDARD = NormalDist()
_Z_90 = _STANDARD.inv_cdf(0.95)


def logged(amount: ArrayLike) -> NDArray[np.float64]:
    return np.log(np.maximum(amount, 0.0) + OFFSET)


def edges_of(scale: Scale, grade: Grade) -> Sequence[float]:
    """Where a day's PM2.5 figure, or its index, changes level."""
    return scale.pm25_edges if grade == "pm25" else [top + 0.5 for top in scale.level_tops]


class LogNormal(NamedTuple):
    """The distribution of a concentration or an index whose `logged` value is normal."""

    location: float
    spread: float

    def chances(self, edges: Sequence[float]) -> list[float]:
        """Of each band between the edges. Bands that training never saw get their due share."""
        below = [_STANDARD.cdf((log(edge + OFFSET) - self.location) / self.spread) for edge in edges]
        return [high - low for low, high in pairwise([0.0, *below, 1.0])]

    @property
    def mean(self) -> float:
        return self._amount(self.spread / 2)

    @property
    def interval(self) -> tuple[float, float]:
        """The central 90%."""
        return self._amount(-_Z_90), self._amount(_Z_90)

    def _amount(self, z: float) -> float:
        return max(0.0, exp(self.location + z * self.spread) - OFFSET)


@dataclass(slots=True)
class Prediction:
    lead: int
    grade: Grade
    chances: list[float]  # of levels 1 to 6
    pm25: LogNormal | None = None  # None from a method that only classifies
    primary: dict[str, float] | None = None  # each pollutant's chance of setting the overall index
    merged: tuple[int, ...] = ()  # the levels that the method counts with the one below

    @property
    def level(self) -> int:
        return self.chances.index(max(self.chances)) + 1

    @property
    def top_level(self) -> int:
        """The highest level that is merged with the likeliest."""
        return next(level for level in count(self.level) if level + 1 not in self.merged)
