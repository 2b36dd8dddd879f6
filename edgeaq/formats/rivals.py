"""Keeps to one of the topics on which a station publishes the same quantity."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

# A field that has been renamed or removed gives way after so many values from the others.
PATIENCE = 100


@dataclass(slots=True)
class _Leader:
    field: str = ""
    passed_over: int = 0  # values of other fields since its own last


class Rivals:
    """Of the fields heard so far, the one with the lowest rank is read, and of equals the shortest."""

    def __init__(self, rank: Callable[[str], int], capacity: int) -> None:
        self._order = lambda field: (rank(field), len(field), field)
        self._leader = lru_cache(capacity)(lambda station, quantity: _Leader())

    def admits(self, station: str, quantity: str, field: str) -> bool:
        leader = self._leader(station, quantity)
        is_rival = leader.field not in ("", field) and self._order(field) > self._order(leader.field)
        if is_rival and leader.passed_over < PATIENCE:
            leader.passed_over += 1
            return False
        leader.field, leader.passed_over = field, 0
        return True
