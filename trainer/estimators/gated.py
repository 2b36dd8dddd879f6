"""The default calibration: a GA-BP ensemble that gates a straight line, fitted beside the sensor's drift."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from trainer.estimators.gated_cost import Problem
from trainer.estimators.learning import Scaling
from trainer.estimators.network import Network
from trainer.graph import Tensor, converter
from trainer.optimizers import genetic_algorithm, gradient_descent

CLIPPED_SHARE = 0.01  # of each input at either end, where the network has too few examples to learn from
SEARCH_ROWS, SEARCH_BOUND = 256, 0.3
RATE = 0.2
LONGEST_GAP_DAYS = 120


class GatedGABPRegressor(RegressorMixin, BaseEstimator):
    """The mean of `members` models of the form `line(x) * exp(gate(x)) + offset(x)`, and of a plain line.

    Gate and offset are the two outputs of a tanh network. Its inputs are clipped to their training range, so
    beyond that range the model goes on as a line. A genetic algorithm finds each network's starting weights,
    and back-propagation of a robust loss finishes them.

    `linear` lists the columns of the line. `visibility` is, for each column, the share of the members whose
    network sees it. Both default to everything. A row's weight halves every `half_life` days.
    """

    def __init__(
        self,
        linear: Sequence[int] | None = None,
        visibility: Sequence[float] | None = None,
        half_life: float = 80.0,
        members: int = 8,
        hidden: int = 4,
        population: int = 24,
        generations: int = 20,
        epochs: int = 60,
        random_state: Any = 0,
    ) -> None:
        self.linear = linear
        self.visibility = visibility
        self.half_life = half_life
        self.members = members
        self.hidden = hidden
        self.population = population
        self.generations = generations
        self.epochs = epochs
        self.random_state = random_state

    def fit(self, X: Any, y: Any, days: ArrayLike | None = None) -> "GatedGABPRegressor":
        """Fit the ensemble.

        With `days`, the time of each row, a drifting gain is fitted too and the latest gain is kept.
        Otherwise the network would put a sensor's ageing down to the season's temperature or humidity.
        """
        rows, y = validate_data(self, X, y, dtype=float, y_numeric=True, ensure_min_samples=2)
        rng = np.random.default_rng(self.random_state)
        self.scaling_ = Scaling.standard(rows)
        self.low_, self.high_ = np.quantile(rows, [CLIPPED_SHARE, 1 - CLIPPED_SHARE], axis=0)
        self.network_ = Network(rows.shape[1], self.hidden, outputs=2)
        self.size_ = float(np.abs(y).mean()) or 1.0
        linear = list(range(rows.shape[1]) if self.linear is None else self.linear)
        problem = Problem(
            self.network_,
            self._network_rows(rows).astype(np.float32),
            np.c_[self.scaling_(rows)[:, linear], np.ones(len(y))].astype(np.float32),
            (y / self.size_).astype(np.float32),
            np.zeros(len(y), int) if days is None else _ages(np.asarray(days, float)),
            self.half_life,
            self._masks(rng),
        )

        start, searched = self._search(problem, rng)
        descend = partial(gradient_descent, problem.cost_and_gradient, rows=len(y), seed=rng)
        rough, fast = descend(start, rate=RATE, epochs=self.epochs - self.epochs // 5)
        settled, slow = descend(rough, rate=RATE / 5, epochs=self.epochs // 5)
        descended = np.r_[fast.ravel(), slow.ravel()].reshape(-1, self.members).mean(axis=1)
        self.curves_ = {"genetic algorithm": searched, "back-propagation": descended}

        self.weights_, lines = problem.in_service(settled)
        self.coef_ = np.zeros((rows.shape[1], len(lines)))
        self.coef_[linear] = lines[:, :-1].T / self.scaling_.scale[linear, None]
        self.intercept_ = lines[:, -1] - self.scaling_.centre @ self.coef_
        return self

    def predict(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        rows = validate_data(self, X, dtype=float, reset=False)
        gates, offsets = self.network_.forward(self.weights_, self._network_rows(rows)).T
        lines = rows @ self.coef_ + self.intercept_
        return self.size_ * (lines * np.exp(gates) + offsets).mean(axis=1)

    def to_graph(self, rows: Tensor) -> Tensor:
        layers, count, scaling = self.network_.fused(self.weights_), len(self.weights_), self.scaling_
        clipped = rows.clip(self.low_, self.high_)
        units = self.network_.units_to_graph(layers, clipped, scaling.centre, scaling.scale)
        gates = units.affine(layers.output[:count].T, layers.output_bias[:count]).apply("Exp")
        shares = np.full(count, self.size_ / count)
        offset = units.affine(shares @ layers.output[count:], shares @ layers.output_bias[count:])
        return (rows.affine(self.coef_, self.intercept_) * gates).affine(shares, offset)

    def _network_rows(self, rows: np.ndarray) -> np.ndarray:
        return self.scaling_(rows.clip(self.low_, self.high_))

    def _masks(self, rng: np.random.Generator) -> np.ndarray:
        """Return a mask for each member.

        It is 0 at the weights from the inputs that it does not see, and otherwise 1.
        """
        places = np.tile((np.arange(self.members) + 0.5) / self.members, (self.network_.inputs, 1))
        sees = (1 if self.visibility is None else np.array(self.visibility)) > rng.permuted(places, axis=1).T
        masks = np.ones((self.members, self.network_.size))
        self.network_.layers(masks).hidden[:] = sees[:, None, :]
        return masks

    def _search(self, problem: Problem, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Search each member's starting parameters on its own sample. Return them, and the mean costs."""
        searches = [
            genetic_algorithm(
                partial(problem.search_cost, mask, rng.integers(len(problem.targets), size=SEARCH_ROWS)),
                self.network_.size,
                -SEARCH_BOUND,
                SEARCH_BOUND,
                population=self.population,
                generations=self.generations,
                seed=rng,
            )
            for mask in problem.masks
        ]
        weights = problem.masks * [search.best for search in searches]
        rest = np.tile(np.r_[problem.plain_line, np.zeros(problem.days)], (self.members, 1))
        return np.hstack([weights, rest]), np.mean([search.curve for search in searches], axis=0)


def _ages(days: np.ndarray) -> np.ndarray:
    """Return each row's whole days before the newest.

    Long gaps are cut short, or a stray date would add years.
    """
    distinct, places = np.unique((days.max() - days).astype(int), return_inverse=True)
    return np.diff(distinct, prepend=0).clip(max=LONGEST_GAP_DAYS).cumsum()[places]


converter(GatedGABPRegressor)(GatedGABPRegressor.to_graph)
