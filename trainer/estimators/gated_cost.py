"""What the gated ensemble minimises: a robust loss, weight decay, and a prior on the sensor's drift."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.fft import dct, idct

from trainer.estimators.network import Network

HUBER = 0.35  # beyond this many typical errors, the loss grows like a line
WILD = 5  # typical errors
CURRENT_DAYS = 14  # the gain in service is the drift's mean over about so many last days
# Over weeks, a change of gain is mostly passing weather, and only a part of it is kept. Over seasons it is
# mostly ageing, which goes on, so a little more than all of it is.
MOST_TRUST, TRUST_DAYS = 1.4, 50
DAILY_DRIFT = 0.015  # the standard deviation of a day's step in the logarithm of the gain
# Weight decay, against a loss that is summed over rows: so the less data, the nearer to a straight line.
HIDDEN_DECAY, GATE_DECAY, OFFSET_DECAY, LINE_DECAY = 60.0, 300.0, 100.0, 300.0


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
        """The least-squares line, fitted a second time without the wild rows."""
        rows, targets = self.line_rows, self.targets
        errors = rows @ np.linalg.lstsq(rows, targets, rcond=1e-3)[0] - targets
        is_tame = np.abs(errors) <= WILD * np.sqrt(np.mean(errors**2))
        return np.linalg.lstsq(rows[is_tame], targets[is_tame], rcond=1e-3)[0]

    @cached_property
    def typical_error(self) -> float:
        """The plain line's RMSE, unless a few wild rows have blown that up."""
        errors = self.line_rows @ self.plain_line - self.targets
        return max(float(min(errors.std(), 3 * np.median(np.abs(errors)))), 0.01)

    def parts(self, parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the members' weights, lines, and logarithms of the gain by age."""
        size, days = self.network.size, self.days
        drift = idct(parameters[:, -days:] * self._drift_scale, norm="ortho")
        return parameters[:, :size], parameters[:, size:-days], drift

    def in_service(self, parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the weights and lines at the current gain. The plain line joins them, as a hedge."""
        weights, lines, drift = self.parts(parameters)
        outputs = self.network.forward(weights, self.network_rows)
        gated = (lines @ self.line_rows.T * np.exp(outputs[..., 0] + drift[:, self.ages])).mean(axis=0)
        # A robust loss aims near the median, which lies under the mean that daily figures need.
        bound = WILD * self.typical_error
        errors = (self.targets - gated - outputs[..., 1].mean(axis=0)).clip(-bound, bound)
        unbiasing = 1 + errors @ self._recency / (np.abs(gated) @ self._recency + 1e-9)
        current = np.average(drift[:, self.ages], axis=1, weights=np.exp(-self.ages / CURRENT_DAYS))
        gains = unbiasing * np.exp(current * MOST_TRUST * self.days / (self.days + TRUST_DAYS))
        lines = np.vstack([lines * gains[:, None], self.plain_line])
        return np.pad(weights, ((0, 1), (0, 0))), lines

    def search_cost(self, mask: np.ndarray, batch: np.ndarray, population: np.ndarray) -> np.ndarray:
        """Return the cost of each network of a population, on the least-squares line and with no drift."""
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
        """Return the weighted mean of the pseudo-Huber loss, and its gradient at each prediction."""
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
