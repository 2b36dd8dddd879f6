"""Means over hourly values, given oldest first with NaN for a missing hour."""

from collections.abc import Sequence
from math import fsum

Hours = Sequence[float]

NEEDED_OF_8 = 6


def valid(hours: Hours) -> list[float]:
    return [value for value in hours if value == value]


def mean(hours: Hours, needed: int) -> float | None:
    values = valid(hours)
    return fsum(values) / len(values) if len(values) >= needed else None


def highest_8h(hours: Hours, needed: int, limit: float = float("inf")) -> float | None:
    """The highest running 8-hour mean. It takes `needed` such means, or one that is over the `limit`."""
    means = (mean(hours[first : first + 8], NEEDED_OF_8) for first in range(len(hours) - 7))
    values = [value for value in means if value is not None]
    highest = max(values, default=0.0)
    return highest if len(values) >= needed or highest > limit else None


def nowcast(hours: Hours) -> float | None:
    """The US EPA's PM NowCast (EPA-454/B-24-002, pp. 16-17): the faster the air changes, the less old
    hours weigh. It reads 12 hours and needs two of the latest three.

    The EPA leaves negative hours and all-zero windows open. As in the AirMonitor package, the former
    count as zero and the latter weigh evenly.
    """
    if len(valid(hours[-3:])) < 2:
        return None
    by_age = {age: max(value, 0.0) for age, value in enumerate(reversed(hours[-12:])) if value == value}
    highest = max(by_age.values())
    factor = max(0.5, min(by_age.values()) / highest) if highest else 1.0
    return fsum(factor**age * value for age, value in by_age.items()) / fsum(factor**age for age in by_age)
