"""What a model says of one day."""

from bisect import bisect_left
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from math import log
from statistics import NormalDist
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from edgeaq.scales import Scale

# What a level grades: PM2.5 alone, or the overall index of six pollutants.
Grade = Literal["pm25", "aqi"]

POLLUTED_LEVEL = 3
OFFSET = 3.0  # µg/m³ or index points, so that the logarithm does not magnify the noise in clean air
_STANDARD = NormalDist()
_QUANTILES = np.array([_STANDARD.inv_cdf(chance) for chance in (0.5, 0.05, 0.95)])


def logged(amount: ArrayLike) -> NDArray[np.float64]:
    """Return log(amount + OFFSET), the scale on which forecasts are made."""
    return np.log(np.maximum(amount, 0.0) + OFFSET)


def edges_of(scale: Scale, grade: Grade) -> Sequence[float]:
    """Return the values at which a day's PM2.5 figure, or its index, changes level."""
    return scale.pm25_edges if grade == "pm25" else [top + 0.5 for top in scale.level_tops]


class Figure(NamedTuple):
    """The median of a distribution and its central 90%, to one decimal place."""

    median: float
    low: float
    high: float


class LogNormal(NamedTuple):
    """The distribution of a concentration or an index whose `logged` value is normal."""

    location: float
    spread: float

    def chances(self, edges: Sequence[float]) -> list[float]:
        """Return the chance of each band between the edges, and of those below and above them."""
        below = [_STANDARD.cdf((log(edge + OFFSET) - self.location) / self.spread) for edge in edges]
        return [high - low for low, high in pairwise([0.0, *below, 1.0])]

    @property
    def figure(self) -> Figure:
        return figures(np.array([self.location]), np.array([self.spread]))[0]


def figures(locations: NDArray[np.float64], spreads: NDArray[np.float64]) -> list[Figure]:
    """Return the Figure of each LogNormal that has one of these locations and spreads."""
    amounts = np.exp(locations[:, None] + spreads[:, None] * _QUANTILES) - OFFSET
    return [Figure(*row) for row in np.maximum(amounts, 0).round(1).tolist()]


@dataclass(slots=True)
class Prediction:
    lead: int
    grade: Grade
    level: int
    chances: list[float]  # of levels 1 to 6
    pm25: Figure | None = None  # None from a method that only classifies
    primary: str | None = None  # the pollutant that is likeliest to set the overall index
    merged: tuple[int, ...] = ()  # the levels that the method counts with the one below

    @property
    def top_level(self) -> int:
        """The highest level that the method cannot tell from `level`."""
        top = self.level
        while top + 1 in self.merged:
            top += 1
        return top


def pm25_prediction(lead: int, pm25: LogNormal, scale: Scale) -> Prediction:
    """Grade a day by PM2.5. The level is that of the median, so that it agrees with the figure shown."""
    figure = pm25.figure
    return Prediction(lead, "pm25", scale.pm25_level(figure.median), pm25.chances(scale.pm25_edges), figure)


def aqi_prediction(
    lead: int, index: LogNormal, pm25: LogNormal, primaries: Mapping[str, float], scale: Scale
) -> Prediction:
    """Grade a day by its overall index. `primaries` holds each pollutant's chance of setting it.

    The index and PM2.5 come from separate fits. So that they agree, the level is never below that of
    PM2.5, and PM2.5 is raised into the level when it is named as the primary pollutant.
    """
    edges, figure = edges_of(scale, "aqi"), pm25.figure
    own_level, primary = scale.pm25_level(figure.median), max(primaries, key=primaries.__getitem__)
    level = max(own_level, bisect_left(edges, index.figure.median) + 1)
    if primary == "pm25" and own_level < level:
        median = round(scale.pm25_edges[level - 2] + 0.1, 1)
        figure = Figure(median, figure.low, max(median, figure.high))
    return Prediction(lead, "aqi", level, index.chances(edges), figure, primary)
