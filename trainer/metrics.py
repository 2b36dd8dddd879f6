"""Scores, as plain floats. Each takes what was observed first; one that is undefined is NaN.

Grades count from 0 here, as the columns of a table of probabilities do: a published level is one more.
"""

from math import nan

import numpy as np
from numpy.typing import ArrayLike

LEAST_PROBABILITY = 1e-6  # keeps one confident miss from making the log loss infinite


def rmse(observed: ArrayLike, predicted: ArrayLike) -> float:
    return _mean(_errors(observed, predicted) ** 2) ** 0.5


def mae(observed: ArrayLike, predicted: ArrayLike) -> float:
    return _mean(np.abs(_errors(observed, predicted)))


def bias(observed: ArrayLike, predicted: ArrayLike) -> float:
    return _mean(_errors(observed, predicted))


def mape(observed: ArrayLike, predicted: ArrayLike) -> float:
    """Return the mean absolute error in percent, over the positive observations.

    Clean air can read zero or less.
    """
    observed = np.asarray(observed, float)
    positive = observed > 0
    return 100 * _mean(np.abs(_errors(observed, predicted))[positive] / observed[positive])


def scaled_mse(observed: ArrayLike, predicted: ArrayLike, trained_on: ArrayLike) -> float:
    """Return the mean squared error on the scale where the training targets run from -1 to 1."""
    return (2 * rmse(observed, predicted) / (float(np.ptp(trained_on)) or nan)) ** 2


def r2(observed: ArrayLike, predicted: ArrayLike) -> float:
    """Return the share of variance explained. Unlike a squared correlation, it falls with bias."""
    observed = np.asarray(observed, float)
    variance = _mean((observed - _mean(observed)) ** 2)
    return 1 - rmse(observed, predicted) ** 2 / variance if variance else nan


def coverage(observed: ArrayLike, low: ArrayLike, high: ArrayLike) -> float:
    """Return the share of observations inside their interval."""
    return _mean((_errors(observed, low) <= 0) & (_errors(observed, high) >= 0))


def accuracy(grades: ArrayLike, predicted: ArrayLike) -> float:
    return _mean(_errors(grades, predicted) == 0)


def rps(grades: ArrayLike, probabilities: np.ndarray) -> float:
    """Return the ranked probability score (Epstein, 1969), from 0 to 1.

    A miss costs more the further off it is.
    """
    steps = np.arange(probabilities.shape[1] - 1)
    reached = np.asarray(grades)[:, None] <= steps
    return _mean((probabilities.cumsum(axis=1)[:, :-1] - reached) ** 2)


def log_loss(grades: ArrayLike, probabilities: np.ndarray) -> float:
    given = probabilities[np.arange(len(probabilities)), np.asarray(grades, int)]
    return _mean(-np.log(np.maximum(given, LEAST_PROBABILITY)))


def confusion(grades: ArrayLike, predicted: ArrayLike, count: int) -> np.ndarray:
    """Return how often each of `count` grades (rows) was taken for each (columns)."""
    cells = np.asarray(grades, int) * count + np.asarray(predicted, int)
    return np.bincount(cells, minlength=count * count).reshape(count, count)


def accuracy_by_grade(grades: ArrayLike, predicted: ArrayLike, count: int) -> np.ndarray:
    """Return the recall of each of `count` grades: NaN for one that never occurred."""
    counts = confusion(grades, predicted, count)
    with np.errstate(invalid="ignore"):
        return counts.diagonal() / counts.sum(axis=1)


def _errors(observed: ArrayLike, predicted: ArrayLike) -> np.ndarray:
    return np.asarray(predicted, float) - np.asarray(observed, float)


def _mean(values: np.ndarray) -> float:
    return float(values.mean()) if values.size else nan
