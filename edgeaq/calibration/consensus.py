"""Merges several monitors into one series of the city's air, trusting each as far as it deserves.

A table here has a row for each monitor and a column for each hour, in µg/m³, with NaN where a value lacks.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]

STUCK_HOURS = 8  # of one value. Whole numbers in clean air do repeat, but seldom for so long.
ABSURD = 8.0  # times what the sensor suggests. It leaves room for dust, and a fill code is far above.
FEWEST_HOURS = 12  # shared with the station, before a monitor counts at all
HALF_WEIGHT_HOURS = 48
HALF_WEIGHT_KM = 10.0  # a judgement, not a measurement: about the size of a city's district
LEVEL_SPREAD = 0.4  # in log units: sound monitors of one city differ by up to a factor of 1.5
SENSOR_SPREAD = 0.7  # in log units: a sound sensor is commonly wrong by up to a factor of 2
HIGHER_FIRST = 0.2  # in log units: in a close call believe the higher monitor, the safer mistake for health
HOUR_SPREAD = 0.7  # a monitor this far from an hour's median, as a share of its size, counts half in it
BEST_CORRELATION = 0.97  # beyond this, agreement earns no more weight


class Vote(NamedTuple):
    """One monitor's part in the city's series."""

    weight: float  # they sum to 1, or are all 0
    scale: float  # the factor that brings it to the common level, so that its gaps move nothing
    problem: str | None


def size_of(value: Array, level: float | Array) -> Array:
    """Return what errors are in proportion to: the value, or in clean air half the usual level."""
    return np.maximum(value, 0) + level / 2


def correlation(first: Array, second: Array, weights: Array) -> Array:
    """Return Pearson's r along the last axis, weighted; 0 where a series does not vary."""
    weights = weights / (weights.sum(-1, keepdims=True) + 1e-12)
    first = first - (weights * first).sum(-1, keepdims=True)
    second = second - (weights * second).sum(-1, keepdims=True)
    spread = np.sqrt((weights * first**2).sum(-1) * (weights * second**2).sum(-1))
    return (weights * first * second).sum(-1) / (spread + 1e-6)


def is_stuck(values: Array) -> bool:
    """Tell whether a monitor's latest hours are a run of one value."""
    return len(values) >= STUCK_HOURS and bool(np.ptp(values[-STUCK_HOURS:]) == 0)


def screened(table: Array, sensor: Array) -> Array:
    """Return the table with NaN in place of each long run of one value, and of each absurdly high one."""
    changes = np.ones(table.shape, bool)
    changes[:, 1:] = table[:, 1:] != table[:, :-1]
    runs = changes.cumsum().reshape(table.shape)
    in_long_run = np.bincount(runs.ravel())[runs] >= STUCK_HOURS
    present, usual = np.isfinite(table), max(float(sensor.mean()), 1.0)
    levels = np.where(present, table, 0).sum(1, keepdims=True) / np.maximum(present.sum(1, keepdims=True), 1)
    expected = size_of(sensor, usual) / usual * np.maximum(levels, 1.0)
    return np.where(in_long_run | (table > ABSURD * expected), np.nan, table)


def weigh(table: Array, sensor: Array, distances_km: Array) -> list[Vote]:
    """Return a vote for each monitor, by its distance, its agreement with the sensor, and its level.

    Agreement counts as r / sqrt(1 - r²), the ratio of what the two series share to what they do not. A
    monitor can follow the air well and still read a third of it, so it must also lie near the level that
    most monitors support. Between two that disagree, the sensor's own level decides.
    """
    present = np.isfinite(table)
    hours, values = present.sum(1), np.where(present, np.maximum(table, 0), 0)
    own, sensors = (
        np.maximum(sums / np.maximum(hours, 1), 0.1) for sums in (values.sum(1), present @ sensor)
    )
    levels = np.log(own / sensors)
    agreement = correlation(
        np.log(size_of(values, own[:, None])), np.log(size_of(sensor, sensors[:, None])), present * 1.0
    ).clip(0.01, BEST_CORRELATION)
    weights = agreement / np.sqrt(1 - agreement**2) * (hours >= FEWEST_HOURS)
    weights *= hours / (hours + HALF_WEIGHT_HOURS)
    if not weights.any():
        return [Vote(0.0, 1.0, "has too few usable hours")] * len(table)

    is_voter = weights > weights.max() / 3
    plausible = _bell((levels - HIGHER_FIRST) / SENSOR_SPREAD)
    support = _bell((levels[:, None] - levels) / LEVEL_SPREAD) @ is_voter * plausible
    apart = abs(levels - levels[np.argmax(support * is_voter)]) / (1.5 * LEVEL_SPREAD)
    weights /= (1 + apart**6) * (1 + (distances_km / HALF_WEIGHT_KM) ** 2)
    weights /= weights.sum()
    problems = np.select(
        [hours < FEWEST_HOURS, apart > 1.2, ~is_voter],
        ["has too few usable hours", "reads far from the others", "agrees poorly with this station"],
        "",
    )
    scales = np.exp(weights @ levels - levels)
    return [
        Vote(weight, scale, problem or None)
        for weight, scale, problem in zip(weights.tolist(), scales.tolist(), problems.tolist(), strict=True)
    ]


def merge(table: Array, votes: list[Vote]) -> tuple[Array, Array]:
    """Return the city's value in each hour, and from 0 to 1 the weight of the monitors behind it.

    A monitor that leaves the others for an hour, through a fault or smoke of its own, counts little in it.
    """
    weights, scales = np.array([vote[:2] for vote in votes]).T[:, :, None]
    present = np.isfinite(table) & (weights > 0)
    scaled = np.where(present, table * scales, np.nan)
    ordered, counts, hours = np.sort(scaled, 0), present.sum(0), np.arange(table.shape[1])
    median = (ordered[(counts - 1) // 2, hours] + ordered[counts // 2, hours]) / 2
    level = max(float(median[counts > 0].mean()), 1.0) if counts.any() else 1.0
    apart = (scaled - median) / size_of(median, level) / HOUR_SPREAD
    weights = np.where(present, weights / (1 + apart**4), 0)
    backing = weights.sum(0)
    return (weights * np.where(present, scaled, 0)).sum(0) / (backing + 1e-12), backing


def _bell(distance: Array) -> Array:
    return np.exp(-(distance**2) / 2)
