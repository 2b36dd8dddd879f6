"""The feed-forward network that every model shares: one hidden layer, and linear outputs.

Weights are a flat vector, as optimisers want them, or a table of such vectors: a population or an ensemble.
Losses and output layers belong to the callers, who hand back the gradient at the outputs.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from scipy.linalg import block_diag

from trainer.graph import Tensor

Activation = Literal["tanh", "sigmoid"]
Backward = Callable[[np.ndarray], np.ndarray]


class Layers(NamedTuple):
    """Views into flat weights, with the same leading axis if they have one."""

    hidden: np.ndarray  # units by inputs
    hidden_bias: np.ndarray
    output: np.ndarray  # outputs by units
    output_bias: np.ndarray


@dataclass(frozen=True)
class Network:
    """A network's shape. It computes in the precision of the rows that it is given."""

    inputs: int
    hidden: int
    outputs: int = 1
    activation: Activation = "tanh"

    @property
    def size(self) -> int:
        return (self.inputs + 1) * self.hidden + (self.hidden + 1) * self.outputs

    @property
    def is_weight(self) -> np.ndarray:
        """False at the biases, which weight decay should spare."""
        mask = np.zeros(self.size, bool)
        layers = self.layers(mask)
        layers.hidden[:] = layers.output[:] = True
        return mask

    def layers(self, weights: np.ndarray) -> Layers:
        members = weights.shape[:-1]
        first = self.hidden * self.inputs
        second = first + self.hidden
        third = self.size - self.outputs
        return Layers(
            weights[..., :first].reshape(*members, self.hidden, self.inputs),
            weights[..., first:second],
            weights[..., second:third].reshape(*members, self.outputs, self.hidden),
            weights[..., third:],
        )

    def initial(self, rng: np.random.Generator, members: int | None = None) -> np.ndarray:
        """Return random starting weights for standardised inputs (Glorot and Bengio, 2010)."""
        weights = rng.uniform(-1, 1, self.size if members is None else (members, self.size))
        first = (self.inputs + 1) * self.hidden
        weights[..., :first] *= np.sqrt(6 / (self.inputs + self.hidden))
        weights[..., first:] *= np.sqrt(6 / (self.hidden + self.outputs))
        return weights

    def forward(self, weights: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Return the outputs by (row, output), or by (member, row, output) for a table of weights."""
        return self.trace(weights, rows)[0]

    def trace(self, weights: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, Backward]:
        """Return the outputs, and a function from a loss's gradient at them to that at the weights."""
        layers, members = self.layers(weights.astype(rows.dtype, copy=False)), weights.shape[:-1]
        # Inside, rows run along the last axis to keep loops long, and all members share one product.
        units = (layers.hidden.reshape(-1, self.inputs) @ rows.T).reshape(*members, self.hidden, len(rows))
        units += layers.hidden_bias[..., None]
        self._activate(units)
        outputs = layers.output @ units
        outputs += layers.output_bias[..., None]

        def backward(at_outputs: np.ndarray) -> np.ndarray:
            at_outputs = np.ascontiguousarray(at_outputs.mT, rows.dtype)
            at_units = layers.output.mT * at_outputs if self.outputs == 1 else layers.output.mT @ at_outputs
            at_units *= self._slope(units)
            parts = (
                at_units.reshape(-1, len(rows)) @ rows,
                at_units.sum(axis=-1),
                at_outputs @ units.mT,
                at_outputs.sum(axis=-1),
            )
            return np.concatenate([part.reshape(*members, -1) for part in parts], axis=-1, dtype=float)

        return outputs.mT, backward

    def fused(self, weights: np.ndarray, average: bool = False) -> Layers:
        """Return an ensemble as one wide network.

        Its outputs are the members' mean, or else go output by output: every member's first, then every
        member's second.
        """
        layers = self.layers(np.atleast_2d(weights))
        if average:
            output, output_bias = (
                np.hstack(list(layers.output)) / len(layers.output),
                layers.output_bias.mean(0),
            )
        else:
            output = np.vstack([block_diag(*layers.output[:, index]) for index in range(self.outputs)])
            output_bias = layers.output_bias.T.ravel()
        return Layers(layers.hidden.reshape(-1, self.inputs), layers.hidden_bias.ravel(), output, output_bias)

    def to_graph(
        self,
        weights: np.ndarray,
        rows: Tensor,
        average: bool = False,
        mean: np.ndarray | float = 0.0,
        scale: np.ndarray | float = 1.0,
    ) -> Tensor:
        """Return the `fused` network on `(rows - mean) / scale`, in three nodes however many its members."""
        layers = self.fused(weights, average)
        return self.units_to_graph(layers, rows, mean, scale).affine(layers.output.T, layers.output_bias)

    def units_to_graph(
        self, layers: Layers, rows: Tensor, mean: np.ndarray | float, scale: np.ndarray | float
    ) -> Tensor:
        """Return the hidden units of `fused` layers, on `(rows - mean) / scale`."""
        hidden = layers.hidden / scale
        sums = rows.affine(hidden.T, layers.hidden_bias - (hidden * mean).sum(axis=1))
        return sums.apply(self.activation.title())

    def _activate(self, sums: np.ndarray) -> None:
        if self.activation == "tanh":
            np.tanh(sums, out=sums)
        elif self.activation == "sigmoid":  # by way of tanh, which is vectorised and cannot overflow
            sums *= 0.5
            np.tanh(sums, out=sums)
            sums += 1
            sums *= 0.5
        else:
            raise ValueError(f"the activation is 'tanh' or 'sigmoid', not {self.activation!r}")

    def _slope(self, units: np.ndarray) -> np.ndarray:
        squares = units * units
        return np.subtract(1 if self.activation == "tanh" else units, squares, out=squares)
