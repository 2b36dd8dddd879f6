"""CPU time of edgeaq's optimisers beside PyGAD's and pyswarms', for the same number of evaluations.

    pip install ".[train,bench]" && python benchmarks/optimizers.py

The genetic algorithms evolve the GA-BP paper's 4-6-1 network on simulated rows. All use edgeaq's forward
pass: PyGAD once with a call for each candidate, its default, and once with a call for each generation.
"""

import contextlib
import logging
import tempfile
from collections.abc import Callable
from statistics import median
from time import process_time

import numpy as np
import pygad
from threadpoolctl import threadpool_limits

from trainer.estimators.learning import Lesson, squared_error
from trainer.estimators.network import Network
from trainer.optimizers import Objective, genetic_algorithm, pso
from trainer.report import Grid

ROUNDS = 7
NETWORK = Network(4, 6)

Contender = Callable[[Objective, int], object]  # runs one search from a seed


def our_ga(objective: Objective, seed: int) -> None:
    genetic_algorithm(objective, NETWORK.size, seed=seed)


def pygad_ga(batch: int | None) -> Contender:
    def run(objective: Objective, seed: int) -> None:
        def fitness(ga: pygad.GA, genes: np.ndarray, index: object) -> np.ndarray | float:
            return 1 / objective(genes) if batch else 1 / float(objective(genes))

        pygad.GA(
            num_generations=100,
            sol_per_pop=50,
            num_parents_mating=50,
            num_genes=NETWORK.size,
            init_range_low=-1,
            init_range_high=1,
            fitness_func=fitness,
            fitness_batch_size=batch,
            parent_selection_type="rank",
            crossover_probability=0.95,
            mutation_probability=0.09,
            keep_elitism=0,
            keep_parents=0,  # kept candidates would not be evaluated again
            random_seed=seed,
        ).run()

    return run


def swarm_contenders(particles: int, dimensions: int, steps: int) -> dict[str, Contender]:
    from pyswarms.single import GlobalBestPSO  # it writes a log file where it is imported

    def ours(objective: Objective, seed: int) -> None:
        pso(objective, dimensions, particles=particles, steps=steps, inertia=0.7, attraction=1.5, seed=seed)

    def theirs(objective: Objective, seed: int) -> None:
        np.random.seed(seed)
        bounds = -np.ones(dimensions), np.ones(dimensions)
        swarm = GlobalBestPSO(particles, dimensions, {"w": 0.7, "c1": 1.5, "c2": 1.5}, bounds, "nearest")
        swarm.optimize(objective, steps + 1, verbose=False)

    return {"edgeaq": ours, "pyswarms": theirs}


def race(job: str, objective: Objective, contenders: dict[str, Contender]) -> list[list[object]]:
    """Median times over alternating rounds, as multiples of the first contender's."""
    seconds: dict[str, list[float]] = {name: [] for name in contenders}
    evaluations, costs = dict.fromkeys(contenders, 0), {name: [np.inf] * ROUNDS for name in contenders}
    for seed in range(ROUNDS):
        for name, contender in contenders.items():
            seen = []

            def counted(candidates: np.ndarray, seen: list[np.ndarray] = seen) -> np.ndarray:
                seen.append(objective(candidates))
                return seen[-1]

            started = process_time()
            contender(counted, seed)
            seconds[name].append(process_time() - started)
            evaluations[name], costs[name][seed] = np.hstack(seen).size, np.hstack(seen).min()
    ours = median(seconds["edgeaq"])
    return [
        [job, name, evaluations[name], median(costs[name]), 1000 * median(times), median(times) / ours]
        for name, times in seconds.items()
    ]


def main() -> None:
    rows = []
    for samples in (80, 3000):
        inputs = np.random.default_rng(0).uniform(-1, 1, (samples, 4)).astype(np.float32)
        lesson = Lesson(NETWORK, squared_error, inputs, inputs[:, :1] * np.tanh(inputs[:, 1:2] + 1))
        contenders = {"edgeaq": our_ga, "PyGAD": pygad_ga(None), "PyGAD, batched": pygad_ga(50)}
        rows += race(f"GA, {samples} rows", lesson.cost, contenders)
    for particles, dimensions, steps in ((20, 2, 300), (100, 30, 100)):
        contenders = swarm_contenders(particles, dimensions, steps)
        rows += race(f"PSO, {dimensions}-dimensional Sphere", lambda x: (x * x).sum(axis=1), contenders)
    columns = ["job", "library", "evaluations", "best cost", "CPU ms", "times ours"]
    print(Grid("", columns, rows, formats={"best cost": ".2g"}).text())


if __name__ == "__main__":
    logging.disable(logging.INFO)
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch), threadpool_limits(1):
        main()
