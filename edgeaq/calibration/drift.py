"""A model's error against a reference, tracked by two Kalman filters and blended by their recent skill.

The error is a sum of terms whose coefficients wander, and return to zero when nothing is heard. Quick terms
stand for the air of the moment, and slow ones for the sensor's drift.
"""

from dataclasses import dataclass, field
from math import cos, exp, log, pi, sin
from operator import mul
from typing import NamedTuple

import numpy as np

from edgeaq.times import DAY, HOUR


class Conditions(NamedTuple):
    """What the error may depend on, at one reading or over one hour."""

    modelled: float
    last_hour: float  # the model's values before, and then their mean over a week
    last_hours: float
    level: float
    dampness: float  # these two are near 0 when ordinary or unknown
    coarseness: float

    @property
    def size(self) -> float:
        """What errors are in proportion to: the value, or in clean air the site's usual level."""
        return self.modelled + self.level / 2


def terms(time: float, now: Conditions) -> list[float]:
    size, angle = now.size, 2 * pi * (time // HOUR * HOUR % DAY) / DAY
    lasting = [now.modelled, now.level, now.modelled - now.last_hours]
    return [
        *lasting,  # once as quick terms, and again as slow ones
        *lasting,
        now.modelled - now.last_hour,
        now.modelled * now.dampness,
        size * now.coarseness,
        size * sin(angle),
        size * cos(angle),
        size * sin(2 * angle),
        size * cos(2 * angle),
    ]


QUICK_TERMS = 3
QUICK_HOURS, SLOW_HOURS = 10.0, 400.0  # time constants of the return to zero
SPREADS = np.array([0.18, 0.15, 0.15, 0.2, 0.13, 0.07, 0.15, 0.07, 0.6, 0.025, 0.025, 0.022, 0.022])
IS_QUICK = np.arange(len(SPREADS)) < QUICK_TERMS
MEMORIES = np.where(IS_QUICK, QUICK_HOURS, SLOW_HOURS)
# The first filter suits a precise reference, and believes each hour. The second suits a noisy one.
VARIANCES = (SPREADS * np.where(IS_QUICK, [[1.5], [0.3]], 1)) ** 2
NOISES = np.array([0.02, 0.11])  # of the reference, as a share of the size
NEW_AIR_HOURS = 8.0  # a change in concentration by a factor of e ages what is known by so long
MOST_SIGMAS = 4.0  # an hour that is further off than this teaches no more than one that is so far off
SKILL_HOURS, SKILL_POWER = 120, 6


@dataclass(slots=True)
class Drift:
    hour: int | None = None  # the start of the newest hour learnt
    size: float = 1.0  # in that hour
    hours: int = 0
    means: list[list[float]] = field(default_factory=lambda: np.zeros_like(VARIANCES).tolist())
    covariances: list[list[list[float]]] = field(
        default_factory=lambda: [np.diag(variances).tolist() for variances in VARIANCES]
    )
    misses: list[float] = field(default_factory=lambda: [0.04, 0.04])  # mean squares, relative to the size
    blend: list[float] = field(default_factory=lambda: [0.0] * len(SPREADS))

    def error(self, time: float, now: Conditions) -> tuple[float, float]:
        """What to add to the modelled value, and from 0 to 1 how much the quick terms still know."""
        age, products = self._age(time, now), list(map(mul, self.blend, terms(time, now)))
        quick, slow = exp(-age / QUICK_HOURS), exp(-age / SLOW_HOURS)
        return quick * sum(products[:QUICK_TERMS]) + slow * sum(products[QUICK_TERMS:]), quick

    def learn(self, start: int, then: Conditions, reference: float) -> None:
        row, kept = np.array(terms(start, then)), np.exp(-self._age(start, then) / MEMORIES)
        means, covariances = np.array(self.means), np.array(self.covariances)
        noises, faded = (NOISES * then.size) ** 2, VARIANCES * (1 - kept**2)
        if self.hour is None or start >= self.hour:
            means *= kept
            covariances = covariances * np.outer(kept, kept) + faded[:, None] * np.eye(len(row))
            self.hour, self.size = start, then.size
        else:  # an hour that comes out of order says that much less about the present
            noises, row = noises + faded @ row**2, row * kept

        surprises, shared = reference - then.modelled - means @ row, covariances @ row
        variances = shared @ row + noises
        variances *= np.maximum(1, np.abs(surprises) / np.sqrt(variances) / MOST_SIGMAS)
        means += shared * (surprises / variances)[:, None]
        covariances -= shared[:, :, None] * shared[:, None, :] / variances[:, None, None]

        self.hours += 1
        misses = np.array(self.misses)
        misses += (np.minimum((surprises / then.size) ** 2, 1) - misses) / min(self.hours + 4, SKILL_HOURS)
        weights = (misses + 1e-6) ** -SKILL_POWER
        self.means, self.covariances, self.misses = means.tolist(), covariances.tolist(), misses.tolist()
        self.blend = (weights @ means / weights.sum()).tolist()

    def _age(self, time: float, now: Conditions) -> float:
        if self.hour is None:
            return 0.0
        return abs((time - self.hour) // HOUR) + NEW_AIR_HOURS * abs(log(now.size / self.size))
