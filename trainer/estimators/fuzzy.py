"""A Takagi-Sugeno fuzzy network whose starting parameters a swarm picks (Pei and Liu)."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import softmax

from trainer.estimators.learning import Scaling, SwarmSeeded, squared_error
from trainer.estimators.network import Backward
from trainer.graph import Tensor, converter

LEAST_WEIGHT = 1e-3  # outputs are fitted to 0 and 1, but a line can pass below zero


class Rules(NamedTuple):
    """Views into flat parameters."""

    centres: np.ndarray  # rules by inputs
    log_widths: np.ndarray  # logarithms, so that any parameters give positive widths
    consequents: np.ndarray  # for each output and rule, a slope for each input and a constant

    @property
    def exponents(self) -> np.ndarray:
        """Return the factors of x², x and 1 in the logarithm of a rule's firing strength.

        That strength is the product of its memberships, exp(-(x - centre)² / width).
        """
        sharpness = np.exp(-self.log_widths)
        constant = (sharpness * self.centres**2).sum(axis=-1, keepdims=True)
        return np.concatenate([-sharpness, 2 * sharpness * self.centres, -constant], axis=-1)


@dataclass(frozen=True)
class FuzzyNetwork:
    """Each output is the mean of the rules' lines, weighted by how strongly each rule fires."""

    inputs: int
    rules: int
    outputs: int

    @property
    def size(self) -> int:
        return self.rules * (2 * self.inputs + self.outputs * (self.inputs + 1))

    def unpack(self, weights: np.ndarray) -> Rules:
        members, block = weights.shape[:-1], self.rules * self.inputs
        return Rules(
            weights[..., :block].reshape(*members, self.rules, self.inputs),
            weights[..., block : 2 * block].reshape(*members, self.rules, self.inputs),
            weights[..., 2 * block :].reshape(*members, self.outputs * self.rules, self.inputs + 1),
        )

    def initial(self, rng: np.random.Generator) -> np.ndarray:
        """Return a random point of the box that the swarms search."""
        return rng.uniform(-1, 1, self.size)

    def trace(self, weights: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, Backward]:
        """Return what `Network.trace` does, for one set of parameters or a population."""
        rules, members = self.unpack(weights.astype(rows.dtype, copy=False)), weights.shape[:-1]
        powers = np.hstack([rows * rows, rows, np.ones_like(rows[:, :1])])
        linear = powers[:, self.inputs :]
        strengths = softmax(rules.exponents @ powers.T, axis=-2)[..., None, :, :]
        lines = (rules.consequents @ linear.T).reshape(*members, self.outputs, self.rules, len(rows))
        outputs = (strengths * lines).sum(axis=-2, keepdims=True)

        def backward(at_outputs: np.ndarray) -> np.ndarray:
            at_lines = at_outputs.mT[..., None, :] * strengths
            at_exponents = (at_lines * (lines - outputs)).sum(axis=-3) @ powers
            at_squares, at_inputs, at_one = np.split(at_exponents, [self.inputs, 2 * self.inputs], axis=-1)
            centres, sharpness = rules.centres, np.exp(-rules.log_widths)
            parts = (
                2 * sharpness * (at_inputs - centres * at_one),
                sharpness * (at_squares - 2 * centres * at_inputs + centres**2 * at_one),
                at_lines.reshape(-1, len(rows)) @ linear,
            )
            return np.concatenate([part.reshape(*members, -1) for part in parts], axis=-1, dtype=float)

        return outputs[..., 0, :].mT, backward

    def to_graph(self, weights: np.ndarray, rows: Tensor) -> Tensor:
        rules = self.unpack(weights)
        exponents, consequents = rules.exponents.T, rules.consequents.T
        strengths = (rows * rows).beside(rows).affine(exponents[:-1], exponents[-1]).apply("Softmax")
        shares = rows.affine(consequents[:-1], consequents[-1]) * strengths.apply("Tile", [1, self.outputs])
        return shares.affine(np.eye(self.outputs).repeat(self.rules, axis=0))


class FuzzyNetworkClassifier(SwarmSeeded):
    """IMPMSPSO-FNN; with `swarm` set to "mpmspso", "pso" or None, the models that it is compared with.

    Give the rows in order of time: particles are trained on the first three quarters and scored on the last.
    """

    def __init__(
        self,
        rules: int = 15,
        rate: float = 0.05,
        epochs: int = 10,
        swarm: str | None = "impmspso",
        particles: int = 100,
        steps: int = 10,
        random_state: Any = 0,
    ) -> None:
        self.rules = rules
        self.rate = rate
        self.epochs = epochs
        self.swarm = swarm
        self.particles = particles
        self.steps = steps
        self.random_state = random_state

    def _fit(self, rows: np.ndarray, grades: np.ndarray, rng: np.random.Generator) -> None:
        self.network_ = FuzzyNetwork(rows.shape[1], self.rules, len(self.classes_))
        self.scaling_ = Scaling.min_max(rows)
        self.weights_ = self._train(self.network_, squared_error, self.scaling_(rows), grades, rng)

    def _weigh(self, scaled: np.ndarray) -> np.ndarray:
        return np.maximum(self.network_.trace(self.weights_, scaled)[0], LEAST_WEIGHT)

    def _weigh_in_graph(self, scaled: Tensor) -> Tensor:
        return self.network_.to_graph(self.weights_, scaled).apply("Max", LEAST_WEIGHT)


converter(FuzzyNetworkClassifier)(FuzzyNetworkClassifier.to_graph)
