"""A station's usual relation to each of its witnesses, and what they together expect it to read.

A witness is a peer or a monitor. Concentrations x are compared as levels, ln(x + CLEAN), so that a difference
is a ratio in polluted air, and a few µg/m³ count for little in clean air. Arrays have a row for each station
and a column for each witness. The constants were chosen by the method of benchmarks/network.py.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating]

CLEAN = 4.5  # µg/m³, about what a cheap sensor cannot tell from zero
MEMORY = 720  # hours: a month follows the seasons, and is slow to take a fault for the usual
LEARNED_AFTER = 48  # shared hours, so that a relation has seen days and nights
MAX_LOG_GAIN = np.log(4.0)  # no sound units in one city differ more, so a unit that was always sick is found
TRIM = 0.3  # the share of the witnesses' weight that is ignored at either end

RELATION = np.dtype(
    [
        ("log_gain", "f4"),  # ln of the station's reading over the witness's
        ("weight", "f4"),  # of the hours behind that gain; those in clean air tell little
        ("scatter", "f4"),  # the mean absolute miss of the level that this gain predicts
        ("hours", "f4"),
    ]
)
NEW_RELATION = np.array((0.0, 0.5, 0.4, 0.0), RELATION)


class Expectation(NamedTuple):
    """What the witnesses say of one hour, with a figure for each station."""

    is_known: NDArray[np.bool_]  # it takes two witnesses, as one alone may be the one that is wrong
    level: Floats
    deviation: Floats  # of the station's level from it, but only as far as two witnesses bear it out
    disagreement: Floats  # the witnesses' mean distance from that level
    scatter: Floats  # their mean usual scatter


def level_of(pm25: Floats) -> Floats:
    return np.log(pm25 + CLEAN)


def expectation(relations: np.ndarray, own: Floats, heard: Floats) -> Expectation:
    """Return the trimmed mean of the witnesses' predictions, weighted by 1 / scatter².

    `own` and `heard` are the stations' and their witnesses' PM2.5. A missing witness is NaN.
    """
    counts = (heard == heard) & (relations["hours"] >= LEARNED_AFTER)
    gains = np.exp(clip(relations["log_gain"], -MAX_LOG_GAIN, MAX_LOG_GAIN))
    levels = np.where(counts, level_of(heard * gains), 99)  # the missing sort last
    weights = counts / (relations["scatter"] + 0.05) ** 2
    weights /= weights.sum(axis=1, keepdims=True) + 1e-9

    rows, order = np.arange(len(own)), levels.argsort(axis=1)
    ranked = levels[rows[:, None], order]
    shares = weights[rows[:, None], order]
    above = shares.cumsum(axis=1)
    kept = clip(above, TRIM, 1 - TRIM) - clip(above - shares, TRIM, 1 - TRIM)
    level = (kept * ranked).sum(axis=1) / (1 - 2 * TRIM)

    count, own_level = counts.sum(axis=1), level_of(own)
    over_two, under_two = own_level - ranked[:, 1], own_level - ranked[rows, count - 2]
    return Expectation(
        is_known=count >= 2,
        level=level,
        deviation=clip(own_level - level, np.minimum(under_two, 0), np.maximum(over_two, 0)),
        disagreement=(weights * abs(levels - level[:, None])).sum(axis=1),
        scatter=(weights * relations["scatter"]).sum(axis=1),
    )


def learn_relations(relations: np.ndarray, own: Floats, heard: Floats) -> None:
    """Move each relation towards one more hour, by a recursive Gauss-Newton step. NaN teaches nothing.

    A miss counts for at most three times the usual scatter, so that a plume leaves little trace.
    """
    is_shared = heard == heard
    predicted = np.where(is_shared, heard, 0) * np.exp(relations["log_gain"])
    limit = 3 * relations["scatter"] + 0.05
    miss = clip(level_of(own)[:, None] - level_of(predicted), -limit, limit)
    between = np.sqrt(predicted * own[:, None])
    slope = is_shared * (between + 0.5) / (between + CLEAN)  # of the level in the log gain, never quite 0
    relations["hours"] = np.minimum(relations["hours"] + is_shared, MEMORY)
    relations["weight"] = np.minimum(relations["weight"] + slope**2, MEMORY)
    relations["log_gain"] = clip(relations["log_gain"] + slope * miss / relations["weight"], -9, 9)
    relations["scatter"] += is_shared * (abs(miss) - relations["scatter"]) / (relations["hours"] + 3)


def clip(values: Floats, low: Floats | float, high: Floats | float) -> Floats:
    """Return what np.clip would, in a third of its time on short arrays."""
    return np.minimum(np.maximum(values, low), high)
