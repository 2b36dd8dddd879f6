"""Finds a reference whose clock is whole hours off: in the wrong zone, or naming hours by their end."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgeaq.times import HOUR

MAX_SHIFT_HOURS = 14  # the furthest zone from UTC
DECISIVE_GAIN = 0.05  # in the correlation
FEWEST_PAIRS = 48

Hourly = Mapping[int, float]  # means by the start of their hour


class Alignment(NamedTuple):
    shift: int  # seconds to add to the reference's times; 0 unless that is decisively better
    correlation: float  # with that shift
    correlations: dict[int, float]  # by each shift that was tried


def align(sensor: Hourly, reference: Hourly) -> Alignment:
    """Scan the shifts. Two series can match at a wrong one by their daily cycles alone, so the
    hour-to-hour changes must favour it too.
    """
    starts = np.array(sorted(sensor), np.int64)
    values = np.array([sensor[start] for start in starts.tolist()])
    shifted = {
        shift: np.array([reference.get(start, np.nan) for start in (starts - shift).tolist()])
        for shift in range(-MAX_SHIFT_HOURS * HOUR, (MAX_SHIFT_HOURS + 1) * HOUR, HOUR)
    }
    levels = {shift: correlation(values, other) for shift, other in shifted.items()}
    best = max(levels, key=levels.__getitem__)
    changes = {shift: correlation(np.diff(values), np.diff(shifted[shift])) for shift in (0, best)}
    is_decisive = min(levels[best] - levels[0], changes[best] - changes[0]) >= DECISIVE_GAIN
    shift = best if is_decisive else 0
    return Alignment(shift, levels[shift], levels)


def correlation(first: NDArray[np.float64], second: NDArray[np.float64]) -> float:
    """Pearson's r where both have a value; 0 if those are too few, or do not vary."""
    both = np.isfinite(first + second)
    if both.sum() < FEWEST_PAIRS:
        return 0.0
    first, second = first[both] - first[both].mean(), second[both] - second[both].mean()
    spread = np.sqrt((first @ first) * (second @ second))
    return float(first @ second / spread) if spread > 1e-9 else 0.0
