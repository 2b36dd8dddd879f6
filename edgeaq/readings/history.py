"""A station's recent hourly means: what indices and forecasts are made from."""

from bisect import bisect_left
from collections.abc import Collection
from math import nan

import numpy as np
from numpy.typing import NDArray

from edgeaq.quantities import POLLUTANTS, WEATHER, Values
from edgeaq.readings.means import Hour
from edgeaq.times import HOUR

COLUMNS = (*POLLUTANTS, *WEATHER)
KEPT_HOURS = 30 * 24


def usable_means(hour: Hour, trusted: Collection[str] = ()) -> Values:
    """Return the means that may set a grade or inform a forecast: not a cheap sensor's raw gas or PM10."""
    return {
        name: mean for name, mean in hour.raw.items() if name in WEATHER or name in trusted
    } | hour.calibrated


class History:
    """The latest hours by count, not by age, so that a wrong clock cannot prune it."""

    def __init__(self) -> None:
        self._starts = np.empty(0, np.int64)
        self._rows = np.empty((0, len(COLUMNS)), np.float32)

    def add(self, start: int, means: Values) -> None:
        """Keep the means of the hour that begins at `start`, in place of any earlier ones."""
        row = np.array([[means.get(name, nan) for name in COLUMNS]], np.float32)
        before, after = bisect_left(self._starts, start), bisect_left(self._starts, start + 1)
        oldest = min(before, max(0, len(self._starts) + (before == after) - KEPT_HOURS))
        self._starts = np.concatenate([self._starts[oldest:before], [start], self._starts[after:]])
        self._rows = np.concatenate([self._rows[oldest:before], row, self._rows[after:]])

    def remove(self, start: int) -> None:
        kept = self._starts != start
        self._starts, self._rows = self._starts[kept], self._rows[kept]

    def window(self, end: int, hours: int) -> NDArray[np.float64]:
        """Return the `hours` hours before `end`, oldest first, by COLUMNS, with NaN for a missing mean."""
        start = end - hours * HOUR
        first, last = self._starts.searchsorted((start, end))
        table = np.full((hours, len(COLUMNS)), nan)
        table[(self._starts[first:last] - start) // HOUR] = self._rows[first:last]
        return table.round(3)  # undoes float32's error, which could tip a mean over a breakpoint

    def __contains__(self, start: int) -> bool:
        return start in self._starts
