"""Tracks a model's error against a reference with two Kalman filters, blended by their recent skill.

    reference - modelled = sum(coefficient * term) + noise

Each coefficient wanders around zero, as an Ornstein-Uhlenbeck process, so it returns to zero when no
reference is heard. Quick terms stand for the air of the moment, and slow ones for the sensor's drift.

The spreads, memories and noises below were found by a search for the lowest error on the eight co-locations
of benchmarks/calibration.py. They are fitted values and no physical constants; the comments say what each
one means and why a value of its size is plausible.
"""

from dataclasses import dataclass, field
from math import cos, exp, log, pi, sin
from operator import mul
from typing import NamedTuple

import numpy as np

from edgeaq.times import DAY, HOUR


class Predictors(NamedTuple):
    """What the error may depend on, at one reading or over one hour."""

    modelled: float  # the model's value
    last_hour: float  # its mean over the hour before
    last_hours: float  # its fading mean over about four hours
    level: float  # its mean over a week
    dampness: float  # (humidity - 60%) / 25%, or 0 if unknown
    coarseness: float  # see features.coarseness, or 0 if unknown

    @property
    def size(self) -> float:
        """What errors are in proportion to: the value, or in clean air the site's usual level."""
        return self.modelled + self.level / 2


def terms(time: float, now: Predictors) -> list[float]:
    """Return the error's terms in the pollutant's unit, ordered as QUICK_SPREADS and SLOW_SPREADS are."""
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


# The standard deviation of each coefficient before any hour is seen. All are pure numbers.
QUICK_SPREADS = (
    0.18,  # gain: the particles' size and make-up change the sensor's answer by about a fifth
    0.15,  # offset, as a share of the week's level: particles that the sensor cannot see at all
    0.15,  # rise over the last hours: a fresh plume is not made of the same particles as the air before it
)
SLOW_SPREADS = (
    0.2,  # gain: a laser dims, and seasons differ, by about a fifth
    0.13,  # offset, as a share of the week's level: dust in the chamber shifts the zero
    0.07,  # rise over the last hours: small, since the model has mostly learnt it
    0.15,  # rise since the last hour: a reference that samples only part of its hour answers late
    0.07,  # gain for each 25% of humidity: what the model's own humidity term leaves over
    0.6,  # coarseness: wide, because coarseness itself varies by only about a tenth
    0.025,  # the sine of the time of day: the sun on the housing, and the daily sources, give a few per cent
    0.025,  # its cosine, which is equal so that no hour of the day is favoured
    0.022,  # the sine of the half day: the same for the two rush hours
    0.022,  # its cosine
)
QUICK_HOURS = 10.0  # the time constant of the return to zero: about how long one air mass stays
SLOW_HOURS = 400.0  # the same for drift: some weeks, which is long enough to average the weather out
# The first filter suits a precise reference, and believes each hour. The second suits a noisy one.
QUICK_FACTORS = (1.5, 0.3)  # on QUICK_SPREADS: the noisier the reference, the less of a quick change is real
# The reference's standard deviation, as a share of the size: nearly none, and about a beta monitor's.
NOISES = np.array([0.02, 0.11])
# A change in concentration by a factor of e means other air. It ages what is known by so many hours, which
# is most of the life of a quick term.
NEW_AIR_HOURS = 8.0
MOST_SIGMAS = 4.0  # no hour teaches more than one that is so far off, which a sound hour hardly ever is
SKILL_HOURS = 120  # the filters' errors are compared over about five days, which span several air masses
SKILL_POWER = 6  # a filter's weight is that error to minus this power: 11% less error doubles it
FIRST_MISS = 0.04  # that error before any hour, which is a miss of a fifth; it counts as four hours

QUICK_TERMS = len(QUICK_SPREADS)
MEMORIES = np.array([QUICK_HOURS] * QUICK_TERMS + [SLOW_HOURS] * len(SLOW_SPREADS))
VARIANCES = np.array([[*np.multiply(QUICK_SPREADS, factor), *SLOW_SPREADS] for factor in QUICK_FACTORS]) ** 2


@dataclass(slots=True)
class Drift:
    """The two filters' coefficients, and their blend."""

    hour: int | None = None  # the start of the newest hour learnt
    size: float = 1.0  # in that hour
    hours: int = 0
    means: list[list[float]] = field(default_factory=lambda: np.zeros_like(VARIANCES).tolist())
    covariances: list[list[list[float]]] = field(
        default_factory=lambda: [np.diag(variances).tolist() for variances in VARIANCES]
    )
    # Each filter's mean square error, as a share of the size:
    misses: list[float] = field(default_factory=lambda: [FIRST_MISS] * 2)
    blend: list[float] = field(default_factory=lambda: [0.0] * len(MEMORIES))

    def error(self, time: float, now: Predictors) -> tuple[float, float]:
        """Return what to add to the modelled value, and the share of the quick terms that has not faded."""
        age, products = self._age(time, now), list(map(mul, self.blend, terms(time, now)))
        quick, slow = exp(-age / QUICK_HOURS), exp(-age / SLOW_HOURS)
        return quick * sum(products[:QUICK_TERMS]) + slow * sum(products[QUICK_TERMS:]), quick

    def learn(self, start: int, then: Predictors, reference: float) -> None:
        """Update both filters with the reference's mean for the hour that began at `start`."""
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

    def _age(self, time: float, now: Predictors) -> float:
        """Return the hours since the newest hour learnt, and more if the air has changed since."""
        if self.hour is None:
            return 0.0
        return abs((time - self.hour) // HOUR) + NEW_AIR_HOURS * abs(log(now.size / self.size))
