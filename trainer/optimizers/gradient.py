"""Minimisers that follow a gradient from a given start. Each returns its end and the costs on the way."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import OptimizeResult, minimize

from trainer.optimizers.search import Seed

BATCHES = 10  # in an epoch, however many rows there are, so that time grows only with the arithmetic
MOMENTUM = 0.9


def gradient_descent(
    cost_and_gradient: Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]],
    start: np.ndarray,
    rows: int,
    *,
    rate: float,
    epochs: int,
    batches: int = BATCHES,
    goal: float = -np.inf,
    seed: Seed = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Minimise by mini-batch descent with momentum, until an epoch's cost is down to `goal`.

    The function takes weights and the indices of a batch of the `rows`. `start` may be a whole population.
    """
    rng = np.random.default_rng(seed)
    weights, velocity, curve = start.astype(float), np.zeros(start.shape), []
    for _ in range(epochs):
        total = np.zeros(start.shape[:-1])
        for batch in np.array_split(rng.permutation(rows), min(batches, rows)):
            cost, gradient = cost_and_gradient(weights, batch)
            velocity *= MOMENTUM
            velocity -= rate * gradient
            weights += velocity
            total += cost * len(batch) / rows
        curve.append(total)
        if (total <= goal).all():
            break
    return weights, np.array(curve)


def bfgs(
    cost_and_gradient: Callable[[np.ndarray], tuple[float | np.ndarray, np.ndarray]],
    start: np.ndarray,
    *,
    iterations: int,
    goal: float = -np.inf,
) -> tuple[np.ndarray, np.ndarray]:
    """Minimise by SciPy's BFGS, until it converges or the cost is down to `goal`."""
    curve = [float(cost_and_gradient(start)[0])]

    def record(intermediate_result: OptimizeResult) -> None:  # SciPy goes by the parameter's name
        curve.append(intermediate_result.fun)
        if intermediate_result.fun <= goal:
            raise StopIteration

    options = {"maxiter": iterations}
    result = minimize(cost_and_gradient, start, method="BFGS", jac=True, callback=record, options=options)
    return result.x, np.array(curve)
