"""What every optimiser takes and gives."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

# From candidates, one a row, to the cost of each. Lower is better.
Objective = Callable[[np.ndarray], np.ndarray]
Seed = int | np.random.Generator | None


class Search(NamedTuple):
    best: np.ndarray
    cost: float
    curve: np.ndarray  # the lowest cost so far: at the start, then after each generation or step
    population: np.ndarray  # the last candidates, best first


def box(low: ArrayLike, high: ArrayLike, dimensions: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the bounds of a search, with one value for each dimension."""
    lows, highs = (np.broadcast_to(np.asarray(bound, float), dimensions) for bound in (low, high))
    if not (np.isfinite(highs - lows) & (lows <= highs)).all():
        raise ValueError("bounds must be finite, with low at most high")
    return lows, highs


def scatter(
    count: int, low: np.ndarray, high: np.ndarray, rng: np.random.Generator, start: ArrayLike | None = None
) -> np.ndarray:
    """Return the first candidates: the rows of `start`, then uniform ones."""
    candidates = rng.uniform(low, high, (count, len(low)))
    if start is not None:
        given = np.atleast_2d(start)[:count]
        candidates[: len(given)] = given.clip(low, high)
    return candidates


def costs_of(objective: Objective, candidates: np.ndarray) -> np.ndarray:
    """Return the objective's costs, with NaN as the worst, so that a diverged candidate cannot win."""
    costs = np.asarray(objective(candidates), float)
    if costs.shape != (len(candidates),):
        raise ValueError(f"the objective must give one cost for each candidate, not shape {costs.shape}")
    return np.where(np.isnan(costs), np.inf, costs)
