"""The default calibration: a GA-BP ensemble that gates a straight line, fitted beside the sensor's drift."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.fft import dct, idct
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from trainer.estimators.learning import Scaling
from trainer.estimators.network import Network
from trainer.graph import Tensor, converter
from trainer.optimizers import genetic_algorithm, gradient_descent

CLIPPED_SHARE = 0.01  # of each input at either end, where the network has too few examples to learn from
HUBER = 0.4  # beyond this many typical errors, the loss grows like a line
CURRENT_DAYS = 10  # the gain in service is the drift's mean over about so many last days
# Over weeks, a change of gain is mostly passing weather, and only a part of it is kept. Over seasons it is
# mostly ageing, which goes on, so a little more than all of it is.
MOST_TRUST, TRUST_DAYS = 1.4, 50
DAILY_DRIFT = 0.018  # the standard deviation of a day's step in the logarithm of the gain
# Weight decay, against a loss that is summed over rows: so the less data, the nearer to a straight line.
HIDDEN_DECAY, GATE_DECAY, OFFSET_DECAY, LINE_DECAY = 60.0, 300.0, 100.0, 300.0
SEARCH_ROWS, SEARCH_BOUND = 256, 0.3
RATE = 0.2


class GatedGABPRegressor(RegressorMixin, BaseEstimator):
    """The mean of `members` models of the form `line(x) * exp(gate(x)) + offset(x)`.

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
        """With `days`, the time of each row, a drifting gain is fitted too and the latest gain is kept.

        Otherwise the network would put a sensor's ageing down to the season's temperature or humidity.
        """
        rows, y = validate_data(self, X, y, dtype=float, y_numeric=True, ensure_min_samples=2)
        rng = np.random.default_rng(self.random_state)
        self.scaling_ = Scaling.standard(rows)
        self.low_, self.high_ = np.quantile(rows, [CLIPPED_SHARE, 1 - CLIPPED_SHARE], axis=0)
        self.network_ = Network(rows.shape[1], self.hidden, outputs=2)
        self.size_ = float(np.abs(y).mean()) or 1.0
        linear = list(range(rows.shape[1]) if self.linear is None else self.linear)
        ages = np.zeros(len(y)) if days is None else np.max(days) - np.asarray(days, float)
        problem = Problem(
            self.network_,
            self._network_rows(rows).astype(np.float32),
            np.c_[self.scaling_(rows)[:, linear], np.ones(len(y))].astype(np.float32),
            (y / self.size_).astype(np.float32),
            ages.astype(int),
            self.half_life,
            self._masks(rng),
        )

        start, searched = self._search(problem, rng)
        descend = partial(gradient_descent, problem.cost_and_gradient, rows=len(y), seed=rng)
        rough, fast = descend(start, rate=RATE, epochs=self.epochs - self.epochs // 5)
        settled, slow = descend(rough, rate=RATE / 5, epochs=self.epochs // 5)
        descended = np.r_[fast.ravel(), slow.ravel()].reshape(-1, self.members).mean(axis=1)
        self.curves_ = {"genetic algorithm": searched, "back-propagation": descended}

        self.weights_, lines, drift = problem.parts(settled)
        current = np.average(drift[:, problem.ages], axis=1, weights=np.exp(-ages / CURRENT_DAYS))
        trust = MOST_TRUST * problem.days / (problem.days + TRUST_DAYS)
        lines = lines * np.exp(trust * current)[:, None]
        self.coef_ = np.zeros((rows.shape[1], self.members))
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
        clipped, scaling = rows.clip(self.low_, self.high_), self.scaling_
        outputs = self.network_.to_graph(self.weights_, clipped, mean=scaling.centre, scale=scaling.scale)
        gates, offsets = outputs[:, : self.members], outputs[:, self.members :]
        members = rows.affine(self.coef_, self.intercept_) * gates.apply("Exp") + offsets
        return members.affine(np.full(self.members, self.size_ / self.members))

    def _network_rows(self, rows: np.ndarray) -> np.ndarray:
        return self.scaling_(rows.clip(self.low_, self.high_))

    def _masks(self, rng: np.random.Generator) -> np.ndarray:
        """For each member, 0 at the weights from the inputs that it does not see, and otherwise 1."""
        places = np.tile((np.arange(self.members) + 0.5) / self.members, (self.network_.inputs, 1))
        sees = (1 if self.visibility is None else np.array(self.visibility)) > rng.permuted(places, axis=1).T
        masks = np.ones((self.members, self.network_.size))
        self.network_.layers(masks).hidden[:] = sees[:, None, :]
        return masks

    def _search(self, problem: "Problem", rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Each member's starting parameters, from a search on its own sample, and their mean cost curve."""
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


@dataclass(frozen=True)
class Problem:
    """The ensemble's cost. A member's parameters are its network's weights, its line, and its drift.

    The drift is a random walk by day. It is held as the coefficients of a cosine series: those are
    independent under that prior, and can be scaled so that descent is as quick on each as on the weights.
    """

    network: Network
    network_rows: np.ndarray
    line_rows: np.ndarray  # the last column is 1
    targets: np.ndarray
    ages: np.ndarray  # whole days before the newest row
    half_life: float
    masks: np.ndarray

    @cached_property
    def days(self) -> int:
        return int(self.ages.max()) + 1

    @cached_property
    def plain_line(self) -> np.ndarray:
        return np.linalg.lstsq(self.line_rows, self.targets, rcond=1e-3)[0]

    @cached_property
    def typical_error(self) -> float:
        """The plain line's RMSE, unless a few wild rows have blown that up."""
        errors = self.line_rows @ self.plain_line - self.targets
        return max(float(min(errors.std(), 3 * np.median(np.abs(errors)))), 0.01)

    def parts(self, parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The members' weights, lines, and logarithms of the gain by age."""
        size, days = self.network.size, self.days
        drift = idct(parameters[:, -days:] * self._drift_scale, norm="ortho")
        return parameters[:, :size], parameters[:, size:-days], drift

    def search_cost(self, mask: np.ndarray, batch: np.ndarray, population: np.ndarray) -> np.ndarray:
        """The cost of each network of a population, on the least-squares line and with no drift."""
        outputs = self.network.forward(population * mask, self.network_rows[batch])
        predicted = self.line_rows[batch] @ self.plain_line * np.exp(outputs[..., 0]) + outputs[..., 1]
        return self._loss(predicted, batch)[0]

    def cost_and_gradient(self, parameters: np.ndarray, batch: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        weights, lines, drift = self.parts(parameters)
        line_rows, ages = self.line_rows[batch], self.ages[batch]
        outputs, backward = self.network.trace(weights, self.network_rows[batch])
        gains = np.exp(outputs[..., 0] + drift.astype(outputs.dtype)[:, ages])
        gated = lines.astype(outputs.dtype) @ line_rows.T * gains
        loss, at_offsets = self._loss(gated + outputs[..., 1], batch)

        at_gates = at_offsets * gated
        cells = np.arange(len(drift))[:, None] * self.days + ages
        at_drift = np.bincount(cells.ravel(), at_gates.ravel(), drift.size).reshape(drift.shape)
        gradient = np.hstack([
            backward(np.stack([at_gates, at_offsets], axis=1).mT) * self.masks,
            at_offsets * gains @ line_rows,
            dct(at_drift, norm="ortho") * self._drift_scale,
        ])  # fmt: skip
        return loss + parameters**2 @ self._decay / 2, gradient + self._decay * parameters

    def _loss(self, predicted: np.ndarray, batch: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The weighted mean of the pseudo-Huber loss, and its gradient at each prediction."""
        errors, bend = predicted - self.targets[batch], HUBER * self.typical_error
        roots, weights = np.sqrt(1 + (errors / bend) ** 2), self._recency[batch] / len(batch)
        return bend**2 * (roots - 1) @ weights, errors / roots * weights

    @cached_property
    def _recency(self) -> np.ndarray:
        weights = 0.5 ** (self.ages / self.half_life)
        return (weights / weights.mean()).astype(self.targets.dtype)

    @cached_property
    def _prior_weight(self) -> float:
        """Brings a prior to the units of the loss, which is a mean over rows of unscaled errors."""
        return self.typical_error**2 / len(self.targets)

    @cached_property
    def _drift_decay(self) -> np.ndarray:
        return (
            self._prior_weight * (2 - 2 * np.cos(np.pi * np.arange(self.days) / self.days)) / DAILY_DRIFT**2
        )

    @cached_property
    def _drift_scale(self) -> np.ndarray:
        scale = (1 / len(np.unique(self.ages)) + self._drift_decay) ** -0.5
        scale[0] = 0  # the mean gain is the line's
        return scale

    @cached_property
    def _decay(self) -> np.ndarray:
        weights, line = np.zeros(self.network.size), np.zeros(self.line_rows.shape[1])
        layers = self.network.layers(weights)
        layers.hidden[:] = layers.hidden_bias[:] = HIDDEN_DECAY
        layers.output[0] = layers.output_bias[0] = GATE_DECAY
        layers.output[1], line[:-1] = OFFSET_DECAY, LINE_DECAY
        line[np.abs(self.targets @ self.line_rows[:, :-1]).argmax()] = 0  # the main input, which stays free
        decay = np.r_[self._prior_weight * np.r_[weights, line], self._drift_decay * self._drift_scale**2]
        return decay.clip(max=1)  # more would make descent unstable, and only a handful of rows ask for it


converter(GatedGABPRegressor)(GatedGABPRegressor.to_graph)
