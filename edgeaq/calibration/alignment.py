"""Finds a reference whose clock is whole hours off: in the wrong zone, or naming hours by their end."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgeaq.times import HOUR

MAX_SHIFT_HOURS = 14  # the furthest zone from UTC
DECISIVE_GAIN = 0.05  # in a correlation
DECISIVE_ERRORS = 3  # standard errors by which the changes must fit better, where the levels cannot tell
LEVEL_NOISE = 0.02  # by so much the levels may fit worse at the right hour, as when a sensor lags
FEWEST_PAIRS = 48

Hourly = Mapping[int, float]  # means by the start of their hour


class Alignment(NamedTuple):
    shift: int  # seconds to add to the reference's times; 0 unless that is decisively better
    correlation: float  # with that shift
    correlations: dict[int, float]  # by each shift that was tried


def align(sensor: Hourly, reference: Hourly) -> Alignment:
    """Return the whole hours by which the reference's clock is off, if one shift fits decisively better.

    The correlation of the levels finds the shift roughly, but in smooth air it is nearly as high an hour
    to either side, and two daily cycles can match at a wrong shift. So the hour-to-hour changes (of the
    square roots, lest one spike decide) pick among its neighbours, and must favour it over no shift.
    """
    starts = np.array(sorted(sensor), np.int64)
    values = np.array([sensor[start] for start in starts.tolist()])
    shifted = {
        shift: np.array([reference.get(start, np.nan) for start in (starts - shift).tolist()])
        for shift in range(-MAX_SHIFT_HOURS * HOUR, (MAX_SHIFT_HOURS + 1) * HOUR, HOUR)
    }
    levels = {shift: correlation(values, other) for shift, other in shifted.items()}
    rough = max(levels, key=levels.__getitem__)
    near = [shift for shift in (rough, rough - HOUR, rough + HOUR) if shift in levels]
    changes = {shift: correlation(_changes(values), _changes(shifted[shift])) for shift in (0, *near)}
    best = max(near, key=changes.__getitem__)
    level_gain, change_gain = levels[best] - levels[0], changes[best] - changes[0]
    # After Fisher's transformation, a correlation over n pairs has a standard error of 1 / sqrt(n).
    pairs = np.isfinite(np.diff(values + shifted[best])).sum()
    errors = np.diff(np.arctanh(np.clip([changes[0], changes[best]], -0.999, 0.999)))[0] * np.sqrt(pairs)
    is_decisive = min(level_gain, change_gain) >= DECISIVE_GAIN or (
        level_gain >= -LEVEL_NOISE and change_gain >= 2 * DECISIVE_GAIN and errors >= DECISIVE_ERRORS
    )
    shift = best if is_decisive else 0
    return Alignment(shift, levels[shift], levels)


def _changes(values: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.diff(np.sign(values) * np.sqrt(np.abs(values)))


def correlation(first: NDArray[np.float64], second: NDArray[np.float64]) -> float:
    """Return Pearson's r where both have a value, or 0 if those are too few, or do not vary."""
    both = np.isfinite(first + second)
    if both.sum() < FEWEST_PAIRS:
        return 0.0
    first, second = first[both] - first[both].mean(), second[both] - second[both].mean()
    spread = np.sqrt((first @ first) * (second @ second))
    return float(first @ second / spread) if spread > 1e-9 else 0.0
