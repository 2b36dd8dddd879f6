"""What the papers' networks have in common: their scaling, their losses, and how they are trained."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Protocol

import numpy as np
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data
from tqdm import tqdm

from trainer.estimators.network import Backward
from trainer.graph import Tensor
from trainer.metrics import accuracy_by_grade
from trainer.optimizers import SWARMS, Objective
from trainer.optimizers.gradient import BATCHES, MOMENTUM, gradient_descent

ENOUGH_STEPS = 1000
VALIDATION_SHARE = 0.25  # the last rows of the training data, on which a swarm scores its particles

# From outputs and targets to the mean cost of a row (for each member), and its gradient at the outputs.
Loss = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]


class Differentiable(Protocol):
    @property
    def size(self) -> int: ...

    def initial(self, rng: np.random.Generator) -> np.ndarray: ...

    def trace(self, weights: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, Backward]: ...


def squared_error(outputs: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return half the mean squared error, as in the textbooks, and its gradient at the outputs."""
    errors = outputs - targets
    return np.einsum("...ij,...ij", errors, errors) / (2 * len(targets)), errors / len(targets)


def cross_entropy(outputs: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the cross-entropy and its gradient, with a sigmoid on each output."""
    costs = np.maximum(outputs, 0) + np.log1p(np.exp(-np.abs(outputs))) - targets * outputs
    return costs.sum(axis=(-2, -1)) / len(targets), (expit(outputs) - targets) / len(targets)


@dataclass(frozen=True)
class Lesson:
    """A network with its loss and the examples that it learns from."""

    network: Differentiable
    loss: Loss
    rows: np.ndarray
    targets: np.ndarray  # a column for each output

    def cost(self, weights: np.ndarray) -> np.ndarray:
        return self.loss(self.network.trace(weights, self.rows)[0], self.targets)[0]

    def cost_and_gradient(
        self, weights: np.ndarray, batch: np.ndarray | slice = slice(None)
    ) -> tuple[np.ndarray, np.ndarray]:
        outputs, backward = self.network.trace(weights, self.rows[batch])
        cost, at_outputs = self.loss(outputs, self.targets[batch])
        return cost, backward(at_outputs)

    def descend(self, start: np.ndarray, epochs: int, **settings: Any) -> tuple[np.ndarray, np.ndarray]:
        """Train by gradient descent.

        The textbooks step after every row. With momentum, a step for every ten goes as far in an epoch.
        Past ENOUGH_STEPS the batches grow instead, to keep the time down.
        """
        rows = len(self.rows)
        batches = max(BATCHES, min(round(rows * (1 - MOMENTUM)), ENOUGH_STEPS // epochs))
        return gradient_descent(
            self.cost_and_gradient, start, rows, epochs=epochs, batches=batches, **settings
        )


@dataclass(frozen=True)
class Scaling:
    """`(values - centre) / scale`, fitted to each column. A constant column is only centred."""

    centre: np.ndarray
    scale: np.ndarray

    @classmethod
    def standard(cls, values: np.ndarray) -> "Scaling":
        return cls._of(values.mean(axis=0), values.std(axis=0))

    @classmethod
    def min_max(cls, values: np.ndarray, low: float = -1.0) -> "Scaling":
        """Return the scaling of each column to the range from `low` to 1."""
        scale = np.ptp(values, axis=0) / (1 - low)
        return cls._of(values.min(axis=0) - low * scale, scale)

    @classmethod
    def _of(cls, centre: np.ndarray, scale: np.ndarray) -> "Scaling":
        return cls(centre, np.where(scale > 1e-9, scale, 1.0))  # what is smaller is rounding error

    def __call__(self, values: Any) -> Any:
        """Scale an array, or a tensor of a graph."""
        return (values - self.centre) / self.scale


class GradeClassifier(ClassifierMixin, BaseEstimator):
    """The part of scikit-learn's conventions that the papers' classifiers share.

    A subclass fits `scaling_` and the rest in `_fit`, and gives each class a positive weight in `_weigh`.
    """

    random_state: Any
    scaling_: Scaling
    curves_: dict[str, np.ndarray]

    def fit(self, X: Any, y: Any) -> "GradeClassifier":
        rows, y = validate_data(self, X, y, dtype=float)
        check_classification_targets(y)
        self.classes_, grades = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError("the training data holds only one class")
        self.curves_ = {}
        self._fit(rows, grades, np.random.default_rng(self.random_state))
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        weights = self._weigh(self.scaling_(validate_data(self, X, dtype=float, reset=False)))
        return weights / weights.sum(axis=1, keepdims=True)

    def predict(self, X: Any) -> np.ndarray:
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

    def to_graph(self, rows: Tensor) -> Tensor:
        """Write `predict_proba` in double precision, since large unpenalised weights cancel one another."""
        weights = self._weigh_in_graph(self.scaling_(rows.cast(np.float64)))
        return (weights / weights.sum()).cast(np.float32)

    def _fit(self, rows: np.ndarray, grades: np.ndarray, rng: np.random.Generator) -> None:
        raise NotImplementedError

    def _weigh(self, scaled: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def _weigh_in_graph(self, scaled: Tensor) -> Tensor:
        raise NotImplementedError


Descent = Callable[[Lesson, np.ndarray], tuple[np.ndarray, np.ndarray]]


class SwarmSeeded(GradeClassifier):
    """A network trained by gradient descent, from random weights or from those that a swarm has picked."""

    rate: float
    epochs: int
    swarm: str | None
    particles: int
    steps: int

    def _train(
        self,
        network: Differentiable,
        loss: Loss,
        scaled: np.ndarray,
        grades: np.ndarray,
        rng: np.random.Generator,
    ) -> np.ndarray:
        one_hot = np.eye(len(self.classes_), dtype=np.float32)[grades]
        lesson = Lesson(network, loss, scaled.astype(np.float32), one_hot)
        descend = partial(Lesson.descend, epochs=self.epochs, rate=self.rate, seed=rng.integers(2**32))
        if self.swarm is None:
            start = network.initial(rng)
        elif self.swarm in SWARMS:
            with progress(self.swarm, self.steps + 1) as bar:
                fitness = _fitness(lesson, grades, descend, bar)
                search = SWARMS[self.swarm](
                    fitness, network.size, particles=self.particles, steps=self.steps, seed=rng
                )
            start, self.curves_[self.swarm.upper()] = search.best, search.curve
        else:
            raise ValueError(f"the swarm is None or one of {', '.join(SWARMS)}, not {self.swarm!r}")
        weights, self.curves_["back-propagation"] = descend(lesson, start)
        return weights


def progress(stage: str, total: int) -> tqdm:
    return tqdm(desc=stage, total=total, delay=2, leave=False, mininterval=1)


def _fitness(lesson: Lesson, grades: np.ndarray, descend: Descent, bar: tqdm) -> Objective:
    """Train every particle on the earlier rows; its cost is minus its squared recalls on the later ones."""
    split = int(len(grades) * (1 - VALIDATION_SHARE))
    earlier = replace(lesson, rows=lesson.rows[:split], targets=lesson.targets[:split])

    def costs(starts: np.ndarray) -> np.ndarray:
        outputs, _ = lesson.network.trace(descend(earlier, starts)[0], lesson.rows[split:])
        recalls = [accuracy_by_grade(grades[split:], each, outputs.shape[-1]) for each in outputs.argmax(-1)]
        bar.update()
        return -np.nansum(np.square(recalls), axis=1)

    return costs
