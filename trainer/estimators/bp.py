"""Back-propagation networks as the papers give them: GA-BP (You and Wang), BFGS-BP, and plain BP."""

from typing import Any

import numpy as np
from scipy.special import expit
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.decomposition import PCA
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from trainer.estimators.learning import (
    GradeClassifier,
    Lesson,
    Scaling,
    SwarmSeeded,
    cross_entropy,
    squared_error,
)
from trainer.estimators.network import Network
from trainer.graph import Tensor, converter
from trainer.metrics import LEAST_PROBABILITY
from trainer.optimizers import bfgs, genetic_algorithm


class BPRegressor(RegressorMixin, BaseEstimator):
    """Principal components, min-max scaling, and a tanh network trained from random weights.

    The components are those of the unscaled inputs, as the paper's loadings are; None keeps every input.
    Training ends early when the scaled mean squared error is down to `goal`.
    """

    def __init__(
        self,
        components: int | None = 4,
        hidden: int = 6,
        rate: float = 0.01,
        epochs: int = 1000,
        goal: float = 1e-4,
        random_state: Any = 0,
    ) -> None:
        self.components = components
        self.hidden = hidden
        self.rate = rate
        self.epochs = epochs
        self.goal = goal
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> "BPRegressor":
        rows, y = validate_data(self, X, y, dtype=float, y_numeric=True, ensure_min_samples=2)
        if self.components is None:
            self.axes_ = np.eye(rows.shape[1])
        else:
            self.axes_ = PCA(min(self.components, *rows.shape), svd_solver="full").fit(rows).components_.T
        projected, targets = rows @ self.axes_, y.astype(float)[:, None]
        self.scaling_, self.target_scaling_ = Scaling.min_max(projected), Scaling.min_max(targets)
        self.network_ = Network(projected.shape[1], self.hidden)
        scaled = self.scaling_(projected).astype(np.float32), self.target_scaling_(targets).astype(np.float32)
        lesson = Lesson(self.network_, squared_error, *scaled)

        rng = np.random.default_rng(self.random_state)
        self.curves_: dict[str, np.ndarray] = {}
        self.weights_, self.curves_["back-propagation"] = lesson.descend(
            self._start(lesson, rng), rate=self.rate, epochs=self.epochs, goal=self.goal / 2, seed=rng
        )
        return self

    def predict(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        rows = validate_data(self, X, dtype=float, reset=False)
        scaled = self.network_.forward(self.weights_, self.scaling_(rows @ self.axes_))
        return scaled[:, 0] * self.target_scaling_.scale + self.target_scaling_.centre

    def to_graph(self, rows: Tensor) -> Tensor:
        projected = rows.affine(self.axes_ / self.scaling_.scale, -self.scaling_.centre / self.scaling_.scale)
        scaled = self.network_.to_graph(self.weights_, projected)
        return scaled.affine(self.target_scaling_.scale, self.target_scaling_.centre)

    def _start(self, lesson: Lesson, rng: np.random.Generator) -> np.ndarray:
        return lesson.network.initial(rng)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.regressor_tags.poor_score = self.components is not None  # PCA may drop the telling input
        return tags


class GABPRegressor(BPRegressor):
    """The same network, trained from the weights that a genetic algorithm has picked."""

    def __init__(
        self,
        components: int | None = 4,
        hidden: int = 6,
        rate: float = 0.01,
        epochs: int = 1000,
        goal: float = 1e-4,
        population: int = 50,
        generations: int = 100,
        crossover: float = 0.95,
        mutation: float = 0.09,
        random_state: Any = 0,
    ) -> None:
        super().__init__(components, hidden, rate, epochs, goal, random_state)
        self.population = population
        self.generations = generations
        self.crossover = crossover
        self.mutation = mutation

    def _start(self, lesson: Lesson, rng: np.random.Generator) -> np.ndarray:
        search = genetic_algorithm(
            lesson.cost,
            lesson.network.size,
            population=self.population,
            generations=self.generations,
            crossover=self.crossover,
            mutation=self.mutation,
            seed=rng,
        )
        self.curves_["genetic algorithm"] = search.curve
        return search.best


class _SigmoidClassifier(GradeClassifier):
    """Standardised inputs, sigmoid units, and a sigmoid output for each class."""

    hidden: int
    weights_: np.ndarray

    def _lay_out(self, rows: np.ndarray) -> np.ndarray:
        self.network_ = Network(rows.shape[1], self.hidden, len(self.classes_), "sigmoid")
        self.scaling_ = Scaling.standard(rows)
        return self.scaling_(rows)

    def _weigh(self, scaled: np.ndarray) -> np.ndarray:
        return expit(self.network_.forward(self.weights_, scaled)) + LEAST_PROBABILITY

    def _weigh_in_graph(self, scaled: Tensor) -> Tensor:
        return self.network_.to_graph(self.weights_, scaled).apply("Sigmoid") + LEAST_PROBABILITY


class BFGSBPClassifier(_SigmoidClassifier):
    """A sigmoid network whose cross-entropy is minimised by BFGS, for `iterations` or down to `goal`."""

    def __init__(
        self, hidden: int = 10, iterations: int = 1000, goal: float = 1e-3, random_state: Any = 0
    ) -> None:
        self.hidden = hidden
        self.iterations = iterations
        self.goal = goal
        self.random_state = random_state

    def _fit(self, rows: np.ndarray, grades: np.ndarray, rng: np.random.Generator) -> None:
        scaled = self._lay_out(rows)
        lesson = Lesson(self.network_, cross_entropy, scaled, np.eye(len(self.classes_))[grades])
        self.weights_, self.curves_["BFGS"] = bfgs(
            lesson.cost_and_gradient, self.network_.initial(rng), iterations=self.iterations, goal=self.goal
        )


class BPClassifier(_SigmoidClassifier, SwarmSeeded):
    """The same network, trained by gradient descent. A `swarm` seeds it as it does the fuzzy network.

    Every particle is trained for `epochs` at every step, so with a swarm use about ten.
    """

    def __init__(
        self,
        hidden: int = 10,
        rate: float = 0.05,
        epochs: int = 1000,
        swarm: str | None = None,
        particles: int = 100,
        steps: int = 10,
        random_state: Any = 0,
    ) -> None:
        self.hidden = hidden
        self.rate = rate
        self.epochs = epochs
        self.swarm = swarm
        self.particles = particles
        self.steps = steps
        self.random_state = random_state

    def _fit(self, rows: np.ndarray, grades: np.ndarray, rng: np.random.Generator) -> None:
        scaled = self._lay_out(rows)
        self.weights_ = self._train(self.network_, cross_entropy, scaled, grades, rng)


converter(BPRegressor)(BPRegressor.to_graph)
converter(GABPRegressor)(GABPRegressor.to_graph)
converter(BFGSBPClassifier)(BFGSBPClassifier.to_graph)
converter(BPClassifier)(BPClassifier.to_graph)
