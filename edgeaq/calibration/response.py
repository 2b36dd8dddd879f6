"""Fits a sensor's response to the air, from hours that it shares with monitors elsewhere in the city.

    dry   = value * exp(-swelling * dampness),  with dampness = (humidity - 55%) / 50%
    PM2.5 = dry * (gain + damp * dampness) + offset

No term knows the time of day or a monitor's value, so whatever the sensor sees alone, such as a neighbour's
stove, passes through at the sensor's own gain.
"""

from dataclasses import dataclass
from math import exp, log, sqrt, tanh
from typing import NamedTuple, TypeVar

import numpy as np

from edgeaq.calibration.consensus import Array, Vote, correlation, size_of

Figure = TypeVar("Figure", float, Array)

USUAL_HUMIDITY, HUMIDITY_STEP = 55.0, 50.0  # %


class Prior(NamedTuple):
    """What is believed of the values to be corrected, before any hour is seen."""

    swelling: float
    # For gain, damp and offset. The first two are in units of the ratio of the city's mean to the values',
    # and the offset is in units of the city's mean.
    means: tuple[float, float, float]
    spreads: tuple[float, float, float]
    level_spread: float  # of the error in their mean level, in log units, with long (Laplace) tails


# An uncorrected sensor reads about 40% higher for each HUMIDITY_STEP, which is the middle of the sensors in
# benchmarks/monitors.py. It also misses the smallest particles, so its offset tends to be positive.
RAW = Prior(0.35, (0.9, 0.0, 0.1), (0.5, 0.2, 0.2), 0.4)
FORMULA = RAW._replace(swelling=0.0)  # which allows for humidity, but does not know this sensor
# A trained model has seen this very site, and has only drifted since.
TRAINED = Prior(0.0, (1.0, 0.0, 0.0), (0.5, 0.2, 0.05), 0.15)

INDEPENDENT_HOURS = 12  # errors last about so long, and so many hours count as one observation
ROUNDS = 3  # of reweighting
# An hour's weight falls to a quarter at so many standard deviations. Smoke beside the sensor is commoner
# than smoke beside every monitor, so a sensor that reads above them is doubted sooner.
SIGMAS_ABOVE, SIGMAS_BELOW = 2.0, 3.0

# The true mean level at the sensor differs from the monitors' by about this much, in log units: a part
# that every site has, a part that grows as their hours agree less, and a part for each kilometre. The
# first two were chosen by trial on the sites of benchmarks/monitors.py, and the last is a judgement.
SITE_SPREAD, UNSHARED_SPREAD, SPREAD_PER_KM = 0.1, 1.0, 0.005


@dataclass(frozen=True, slots=True)
class Response:
    """The formula's coefficients, which give the air at the monitors' level, and how well they fit."""

    gain: float
    damp: float
    offset: float  # µg/m³
    level: float  # the city's mean, in µg/m³
    scatter: float  # the standard deviation of its errors, as a share of their size
    correlation: float  # between its values and the city's, in hours with no local smoke
    site_spread: float  # how unsure the level at this site is, in log units
    site_factor: float  # the likeliest ratio of this site's level to the monitors'

    def city_value(self, dry: Figure, dampness: Figure) -> Figure:
        return dry * (self.gain + self.damp * dampness) + self.offset


def belief(errors: Array) -> Array:
    """Return each hour's weight from 0 to 1, given the city's value less the fit's in deviations."""
    return 1 / (1 + (errors / np.where(errors < 0, SIGMAS_ABOVE, SIGMAS_BELOW)) ** 2) ** 2


def fit_response(
    dry: Array,
    dampness: Array,
    city: Array,
    backing: Array,
    votes: list[Vote],
    distance_km: float,
    prior: Prior,
) -> Response:
    """Fit the formula to the city's hours by Bayesian regression, reweighted to resist outliers.

    `backing` weighs the hours, and `distance_km` is the monitors' mean distance.
    """
    level = max(float(backing @ city / backing.sum()), 1.0)
    ratio = level / max(float(backing @ dry / backing.sum()), 1.0)
    units = np.array([ratio, ratio, level])
    terms = np.column_stack([dry, dry * dampness, np.ones(len(dry))]) * units

    coefficients = believed = np.array(prior.means)
    surprises = city - terms @ believed
    for _ in range(ROUNDS):
        fitted = terms @ coefficients
        sizes = size_of((fitted + city) / 2, level)  # of both, since either may be the one that is off
        errors = (city - fitted) / sizes
        scatter = 1.48 * float(np.median(abs(errors))) + 0.02  # 1.48 turns the median into a deviation
        weighted = terms.T * (backing * belief(errors / scatter) / (sizes * scatter) ** 2 / INDEPENDENT_HOURS)
        precision = weighted @ terms + np.diag(np.array(prior.spreads) ** -2)
        coefficients = believed + np.linalg.solve(precision, weighted @ surprises)

    fitted = terms @ coefficients
    smokeless = backing * np.sqrt(belief(np.minimum(errors, 0) / scatter))
    agreement = float(correlation(np.log(size_of(fitted, level)), np.log(size_of(city, level)), smokeless))
    spread = _site_spread(agreement, votes, distance_km)
    disagreement = log(max(float(smokeless @ fitted), 0.1) / max(float(smokeless @ dry), 0.1))
    gain, damp, offset = (coefficients * units).tolist()
    factor = exp(-_share_of_the_air(disagreement, spread, prior.level_spread))
    return Response(gain, damp, offset, level, scatter, agreement, spread, factor)


def _site_spread(agreement: float, votes: list[Vote], distance_km: float) -> float:
    """Return how far this site's level may lie from the monitors', in log units.

    Each monitor's site is as odd as the sensor's, which matters less the more of them there are.
    """
    one_site = SITE_SPREAD**2 + (UNSHARED_SPREAD * (1 - agreement**2)) ** 2
    monitors = sum(vote.weight**2 * one_site + vote.weight * log(vote.scale) ** 2 for vote in votes)
    return sqrt(one_site / 2 + monitors + (SPREAD_PER_KM * distance_km) ** 2)


def _share_of_the_air(disagreement: float, site_spread: float, sensor_spread: float) -> float:
    """Return the part of a difference in level, in log units, that is likely the air's and not the sensor's.

    A small difference is shared out by the two variances. Sites differ only so much, so the air's part
    levels off, and the rest of a large difference is the sensor's.
    """
    most = site_spread**2 / sensor_spread
    return most * tanh(disagreement / (most + sensor_spread))
