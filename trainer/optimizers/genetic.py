"""A real-coded genetic algorithm, with the usual operators of the GAOT toolbox."""

import numpy as np
from numpy.typing import ArrayLike

from trainer.optimizers.search import Objective, Search, Seed, box, costs_of, scatter

CHANCE_OF_BEST = 0.08  # of being drawn as a parent; it falls geometrically with rank
MUTATION_DECAY = 3  # how fast mutations shrink as the generations pass


def genetic_algorithm(
    objective: Objective,
    dimensions: int,
    low: ArrayLike = -1.0,
    high: ArrayLike = 1.0,
    *,
    population: int = 50,
    generations: int = 100,
    crossover: float = 0.95,
    mutation: float = 0.09,
    start: ArrayLike | None = None,
    seed: Seed = None,
) -> Search:
    """Minimise `objective` within the bounds, calling it `generations + 1` times.

    `crossover` is the chance for each pair of parents and `mutation` that for each gene. Rows of `start`
    join the first generation, which is otherwise uniform. Selection is by rank, so a cost serves as well as
    its reciprocal would as a fitness. The best candidate always survives.
    """
    rng = np.random.default_rng(seed)
    low, high = box(low, high, dimensions)
    genes = scatter(population, low, high, rng, start)
    chances = (1 - CHANCE_OF_BEST) ** np.arange(population)
    wheel = chances.cumsum() / chances.sum()

    genes, costs = _ranked(objective, genes)
    curve = [costs[0]]
    for generation in range(generations):
        children = genes[wheel[:-1].searchsorted(rng.random(population))]
        _cross(children, crossover, rng)
        _mutate(children, mutation, low, high, 1 - generation / generations, rng)
        children[0] = genes[0]
        genes, costs = _ranked(objective, children)
        curve.append(costs[0])
    return Search(genes[0], float(costs[0]), np.array(curve), genes)


def _ranked(objective: Objective, genes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    costs = costs_of(objective, genes)
    order = costs.argsort(kind="stable")
    return genes[order], costs[order]


def _cross(genes: np.ndarray, chance: float, rng: np.random.Generator) -> None:
    """Arithmetic crossover, in place: each pair becomes two mirrored blends of itself."""
    pairs = len(genes) // 2
    mothers, fathers = genes[:pairs], genes[pairs : 2 * pairs]
    share = rng.random((pairs, 1)) * (rng.random((pairs, 1)) < chance)
    exchanged = share * (fathers - mothers)
    mothers += exchanged
    fathers -= exchanged


def _mutate(
    genes: np.ndarray, chance: float, low: np.ndarray, high: np.ndarray, left: float, rng: np.random.Generator
) -> None:
    """Non-uniform mutation, in place: a step toward a bound that shrinks with the share of time `left`."""
    rows, columns = np.nonzero(rng.random(genes.shape) < chance)
    bounds = np.where(rng.random(len(rows)) < 0.5, low[columns], high[columns])
    genes[rows, columns] += (bounds - genes[rows, columns]) * (rng.random(len(rows)) * left) ** MUTATION_DECAY
