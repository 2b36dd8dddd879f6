"""Array arithmetic that the shipped model's inputs share. The first axis always runs over issues."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

DAYS = 28  # that an issue reads. Here a day is any 24 hours, counted back from the issue.
HOURS = DAYS * 24


def mean(values: Floats, axis: int) -> Floats:
    """Return the mean of the values that are not NaN, or NaN where there is none."""
    known = ~np.isnan(values)
    return ratio(np.where(known, values, 0).sum(axis), known.sum(axis))


def ratio(total: Floats, count: NDArray[np.number]) -> Floats:
    """Return total / count, or NaN where the count is 0."""
    return total / np.where(count > 0, count, np.nan)


def otherwise(values: Floats, fallback: Floats | float = 0.0) -> Floats:
    """Return the values, with the fallback in place of NaN."""
    return np.where(np.isnan(values), fallback, values)


def span_weights(length: int, spans: Iterable[tuple[int, int]]) -> Floats:
    """Return the matrix that averages a series over each span, given as from and to so many steps ago."""
    ages = np.arange(length, 0, -1)
    return np.array([((ages <= start) & (ages > stop)) / (start - stop) for start, stop in spans]).T
