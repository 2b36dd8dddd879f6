"""The default forecast's BFGS-BP: networks that predict a distribution, to be cut at any grades' edges."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from trainer.estimators.learning import Lesson, Scaling
from trainer.estimators.network import Network
from trainer.graph import Tensor, converter
from trainer.optimizers import bfgs

REACH = 4.0  # standard deviations, beyond which an input counts no further
LEAST_SPREAD = 1e-3
OPTIMISM = 20  # cases: errors on n training cases are smaller than later ones by about this over n
STEP = 30.0  # BFGS starts with unit curvature; the cost is magnified until that is about right


def crps(outputs: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The continuous ranked probability score of normal distributions, given by mean and log spread.

    It is the grades' score summed over every possible edge (closed form: Gneiting and others, 2005).
    """
    spread = np.exp(outputs[:, 1].clip(-20, 20))  # a line search may try anything
    errors = targets[:, 0] - outputs[:, 0]
    z = errors / spread
    pull = 2 * ndtr(z) - 1
    width = spread * ((2 / np.pi) ** 0.5 * np.exp(-z * z / 2) - np.pi**-0.5)
    return (errors * pull + width).mean(dtype=float), np.stack([-pull, width], axis=1) / len(targets)


@dataclass(frozen=True)
class Objective:
    """What BFGS minimises for one network."""

    lesson: Lesson
    decay: np.ndarray  # for each weight

    def __call__(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        cost, gradient = self.lesson.cost_and_gradient(weights)
        return STEP * (cost + self.decay @ weights**2 / 2), STEP * (gradient + self.decay * weights)


class BFGSBPRegressor(RegressorMixin, BaseEstimator):
    """A ridge fit, and small tanh networks that correct it and give each prediction its spread.

    Every one of the `members` sees a random `input_share` of the inputs and `row_share` of the rows, which
    makes them differ and keeps BFGS's dense matrix small. `ridge` and `decay` weigh against a sum over
    cases; `copies` says how many rows, on average, are variants of one case. `prior` gives the
    coefficients, on the unscaled inputs, towards which the fit shrinks. The prediction takes `linear_share`
    of the ridge fit and leaves the networks to learn the rest, so a half serves as an average of both.
    """

    def __init__(
        self,
        hidden: int = 5,
        members: int = 8,
        iterations: int = 40,
        ridge: float = 60.0,
        decay: float = 3.0,
        input_share: float = 0.6,
        row_share: float = 1.0,
        copies: int = 1,
        prior: ArrayLike | None = None,
        linear_share: float = 0.5,
        random_state: Any = 0,
    ) -> None:
        self.hidden = hidden
        self.members = members
        self.iterations = iterations
        self.ridge = ridge
        self.decay = decay
        self.input_share = input_share
        self.row_share = row_share
        self.copies = copies
        self.prior = prior
        self.linear_share = linear_share
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> "BFGSBPRegressor":
        rows, y = validate_data(self, X, y, dtype=float, y_numeric=True, ensure_min_samples=2)
        cases, inputs = len(rows) / self.copies, rows.shape[1]
        self.prior_ = np.zeros(inputs) if self.prior is None else np.asarray(self.prior, float)
        self.scaling_ = Scaling.standard(rows)
        scaled = self.scaling_(rows).clip(-REACH, REACH)
        departures = y - rows @ self.prior_
        centre = departures.mean()
        gram = scaled.T @ scaled + self.ridge * self.copies * np.eye(inputs)
        slopes = np.linalg.solve(gram, scaled.T @ (departures - centre))
        unit = max((departures - scaled @ slopes).std(), LEAST_SPREAD)
        residuals = (departures - centre - self.linear_share * scaled @ slopes) / unit

        rng = np.random.default_rng(self.random_state)
        self.network_ = Network(inputs, self.hidden, 2)
        examples = scaled.astype(np.float32), residuals.astype(np.float32)[:, None]
        weights, curves = zip(
            *(self._member(*examples, cases, rng) for _ in range(self.members)), strict=True
        )
        self.weights_, self.curves_ = np.array(weights), {"BFGS": curves[0] / STEP}
        layers = self.network_.layers(self.weights_)  # from here on in the target's own unit
        layers.output[:, 0] *= unit
        layers.output_bias[:, 0] = layers.output_bias[:, 0] * unit + centre
        layers.output_bias[:, 1] += np.log(unit * (1 + OPTIMISM / cases))
        self.coef_ = self.linear_share * slopes
        return self

    def predict(self, X: Any) -> np.ndarray:
        return self.predict_distribution(X)[:, 0]

    def predict_distribution(self, X: Any) -> np.ndarray:
        """For each row, the mean of a normal distribution and the logarithm of its standard deviation."""
        check_is_fitted(self)
        rows = validate_data(self, X, dtype=float, reset=False)
        scaled = self.scaling_(rows).clip(-REACH, REACH)
        outputs = self.network_.forward(self.weights_, scaled).mean(axis=0)
        outputs[:, 0] += scaled @ self.coef_ + rows @ self.prior_
        return outputs

    def to_graph(self, rows: Tensor) -> Tensor:
        """`predict_distribution`"""
        centre, scale = self.scaling_.centre, self.scaling_.scale
        near = (rows - centre).clip(-REACH * scale, REACH * scale)
        outputs = self.network_.to_graph(self.weights_, near, average=True, scale=scale)
        outputs = near.affine(np.outer(self.coef_ / scale, (1, 0)), outputs)
        return rows.affine(np.outer(self.prior_, (1, 0)), outputs)

    def _member(
        self, scaled: np.ndarray, residuals: np.ndarray, cases: float, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """One network's weights, with zeros for the inputs that it did not see, and its costs on the way."""
        rows, inputs = (
            np.sort(rng.choice(count, int(np.ceil(count * share)), replace=False))
            for count, share in zip(scaled.shape, (self.row_share, self.input_share), strict=True)
        )
        network = Network(len(inputs), self.hidden, 2)
        lesson = Lesson(network, crps, scaled[np.ix_(rows, inputs)], residuals[rows])
        objective = Objective(lesson, network.is_weight * self.decay / cases)
        found, curve = bfgs(objective, network.initial(rng) / 2, iterations=self.iterations)
        weights = np.zeros(self.network_.size)
        seen = network.layers(found).hidden
        self.network_.layers(weights).hidden[:, inputs] = seen
        weights[self.hidden * self.network_.inputs :] = found[seen.size :]
        return weights, curve


converter(BFGSBPRegressor)(BFGSBPRegressor.to_graph)
