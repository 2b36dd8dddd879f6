"""Particle swarms: the standard one, and the multi-population, multi-strategy ones of Pei and Liu.

Each calls its objective `steps + 1` times, with all its particles, and keeps them within the bounds.
"""

from collections.abc import Callable
from itertools import count
from math import e, isqrt

import numpy as np
from numpy.typing import ArrayLike

from trainer.optimizers.search import Objective, Search, Seed, box, costs_of, scatter

SUB_SWARMS = 5
TOP_SPEED = 0.2  # of each dimension's range, in one step
CHANCE_OF_EXEMPLAR = 0.3  # that comprehensive learning follows another particle in a dimension

Members = slice | np.ndarray


def pso(
    objective: Objective,
    dimensions: int,
    low: ArrayLike = -1.0,
    high: ArrayLike = 1.0,
    *,
    particles: int = 100,
    steps: int = 100,
    inertia: float = 0.5,
    attraction: float = 2.05,
    start: ArrayLike | None = None,
    start_speed: float = 0.0,
    seed: Seed = None,
) -> Search:
    """Minimise with the standard swarm: each particle is drawn to its own best and to the best of all."""
    rng, bounds = np.random.default_rng(seed), box(low, high, dimensions)
    swarm = _Swarm(objective, scatter(particles, *bounds, rng, start), bounds, attraction, rng)
    swarm.velocity += rng.uniform(-start_speed, start_speed, swarm.velocity.shape)
    for _ in range(steps):
        swarm.velocity = swarm.standard(slice(None), inertia)
        swarm.move()
    return swarm.result()


def mpmspso(
    objective: Objective,
    dimensions: int,
    low: ArrayLike = -1.0,
    high: ArrayLike = 1.0,
    *,
    particles: int = 100,
    steps: int = 100,
    inertia: float = 0.5,
    attraction: float = 2.05,
    seed: Seed = None,
) -> Search:
    """Minimise with five sub-swarms that share the best position.

    At every step each draws one of five rules.
    """
    rng, bounds = np.random.default_rng(seed), box(low, high, dimensions)
    swarm = _Swarm(objective, scatter(particles, *bounds, rng), bounds, attraction, rng)
    return _cooperate(swarm, np.full(steps, inertia), np.ones(steps))


def impmspso(
    objective: Objective,
    dimensions: int,
    low: ArrayLike = -1.0,
    high: ArrayLike = 1.0,
    *,
    particles: int = 100,
    steps: int = 100,
    inertia: tuple[float, float] = (0.6, 0.4),
    attraction: float = 2.05,
    seed: Seed = None,
) -> Search:
    """Minimise by MPMSPSO from a good point set, with falling inertia and a convergence factor."""
    rng, (low, high) = np.random.default_rng(seed), box(low, high, dimensions)
    position = low + good_points(particles, dimensions) * (high - low)
    swarm = _Swarm(objective, position, (low, high), attraction, rng)
    factors = 1 - np.expm1(np.arange(steps) / steps) / (e - 1)
    return _cooperate(swarm, np.linspace(*inertia, steps), factors)


SWARMS: dict[str, Callable[..., Search]] = {"pso": pso, "mpmspso": mpmspso, "impmspso": impmspso}


def good_points(points: int, dimensions: int) -> np.ndarray:
    """Return Hua and Wang's evenly spread points in the unit cube.

    They are the fractional parts of k · 2 cos(2πj / p).
    """
    prime = next(p for p in count(2 * dimensions + 3) if all(p % d for d in range(2, isqrt(p) + 1)))
    return (
        np.outer(np.arange(1, points + 1), 2 * np.cos(2 * np.pi * np.arange(1, dimensions + 1) / prime)) % 1
    )


class _Swarm:
    """Particles and their memories. Each rule gives the next velocity of some of them."""

    def __init__(
        self,
        objective: Objective,
        position: np.ndarray,
        bounds: tuple[np.ndarray, np.ndarray],
        attraction: float,
        rng: np.random.Generator,
    ) -> None:
        self.objective, self.attraction, self.rng = objective, attraction, rng
        self.low, self.high = bounds
        self.top_speed = TOP_SPEED * (self.high - self.low)
        self.position = position
        self.velocity = np.zeros_like(self.position)
        self.own_best, self.own_cost = self.position.copy(), costs_of(objective, self.position).copy()
        self.curve = [self.own_cost.min()]

    @property
    def best(self) -> np.ndarray:
        return self.own_best[self.own_cost.argmin()]

    def standard(self, members: Members, inertia: float) -> np.ndarray:
        return self.cognitive(members, inertia) + self._pull(members, self.best)

    def cognitive(self, members: Members, inertia: float) -> np.ndarray:
        return inertia * self.velocity[members] + self._pull(members, self.own_best[members])

    def social(self, members: Members, inertia: float) -> np.ndarray:
        return inertia * self.velocity[members] + self._pull(members, self.best)

    def bare_bones(self, members: Members, inertia: float) -> np.ndarray:
        """Return a jump to a normal draw between the particle's best and the swarm's. It has no inertia."""
        own, best = self.own_best[members], self.best
        return self.rng.normal((own + best) / 2, np.abs(own - best)) - self.position[members]

    def comprehensive(self, members: Members, inertia: float) -> np.ndarray:
        """In each dimension, follow one's own best or that of the better of two fellow members."""
        bests, costs = self.own_best[members], self.own_cost[members]
        first, second = self.rng.integers(len(bests), size=(2, *bests.shape))
        winners = np.take_along_axis(bests, np.where(costs[first] <= costs[second], first, second), axis=0)
        exemplars = np.where(self.rng.random(bests.shape) < CHANCE_OF_EXEMPLAR, winners, bests)
        return inertia * self.velocity[members] + self._pull(members, exemplars)

    def move(self) -> None:
        self.velocity = np.minimum(np.maximum(self.velocity, -self.top_speed), self.top_speed)
        self.position = np.minimum(np.maximum(self.position + self.velocity, self.low), self.high)
        costs = costs_of(self.objective, self.position)
        better = costs < self.own_cost
        self.own_best[better], self.own_cost[better] = self.position[better], costs[better]
        self.curve.append(self.own_cost.min())

    def result(self) -> Search:
        ranked = self.own_best[self.own_cost.argsort(kind="stable")]
        return Search(ranked[0], float(self.curve[-1]), np.array(self.curve), ranked)

    def _pull(self, members: Members, target: np.ndarray) -> np.ndarray:
        distance = target - self.position[members]
        return self.attraction * self.rng.random(distance.shape) * distance


def _cooperate(swarm: _Swarm, inertias: np.ndarray, factors: np.ndarray) -> Search:
    rules = (swarm.standard, swarm.cognitive, swarm.social, swarm.bare_bones, swarm.comprehensive)
    particles = len(swarm.position)
    sub_swarms = np.array_split(swarm.rng.permutation(particles), min(SUB_SWARMS, particles))
    for inertia, factor in zip(inertias, factors, strict=True):
        for members in sub_swarms:
            swarm.velocity[members] = factor * rules[swarm.rng.integers(len(rules))](members, inertia)
        swarm.move()
    return swarm.result()
