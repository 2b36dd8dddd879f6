"""Seeded minimisers that score a whole population in one call. They know nothing of air."""

from trainer.optimizers.genetic import genetic_algorithm
from trainer.optimizers.gradient import bfgs, gradient_descent
from trainer.optimizers.search import Objective, Search
from trainer.optimizers.swarm import SWARMS, good_points, impmspso, mpmspso, pso

__all__ = [
    "SWARMS",
    "Objective",
    "Search",
    "bfgs",
    "genetic_algorithm",
    "good_points",
    "gradient_descent",
    "impmspso",
    "mpmspso",
    "pso",
]
