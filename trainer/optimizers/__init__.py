"""Seeded minimisers that score a whole population in one call. They know nothing of air."""

from trainer.optimizers.genetic import genetic_algorithm
from trainer.optimizers.search import Objective, Search

__all__ = ["Objective", "Search", "genetic_algorithm"]
