"""Adds up, hour by hour, the evidence that a station is sick.

Each fault has a cumulative sum (the CUSUM of E. S. Page, 1954). An hour adds at most 1 to it, so that no
short event raises a fault, however large. A fault is raised when its sum is full, and cleared when it is
empty. The bare numbers in the formulas were fitted together, by the method of benchmarks/network.py.
"""

import numpy as np
from numpy.typing import NDArray

from edgeaq.stations.peers.relations import (
    CLEAN,
    MEMORY,
    Expectation,
    Floats,
    clip,
    expectation,
    learn_relations,
    level_of,
)
from edgeaq.stations.peers.witnesses import PEERS

# Where several faults are raised, the first of them is the one reported.
REASONS = {
    "not_responding": "PM2.5 stays flat while it changes nearby: check the fan, the laser and the inlet",
    "noisy": "PM2.5 jumps from hour to hour while it is steady nearby: check the sensor and its power",
    "reads_low": "PM2.5 is far lower than usual against the stations nearby: check the inlet and the fan",
    "reads_high": "PM2.5 is far higher than usual against the stations nearby: check for dirt or insects",
}
FLAGS = tuple(REASONS)
# The sums that raise them. Clean air can reach one side of a city some hours early, and a stove can burn for
# a long evening.
FULL = np.array([10, 4, 6, 9], np.float32)
CEILING = FULL + np.array([0, 1.5, 0, 0], np.float32)  # noise has quiet hours, which must not clear it

LOW_TOLERANCE = 0.35  # the least deviation that counts at once: 30% under the expected value,
HIGH_TOLERANCE = 0.2  # or 22% over it
HOLDING = 0.6  # the share of the tolerance that keeps a fault once it is raised, so that it does not flap
LEAST_GAP = 5.0  # µg/m³, as in the US EPA's rule for two channels: sound sensors read 0 in air below that
MONITORS_ALONE = 1.5  # widens the tolerance: damp and dust move all cheap sensors away from monitors
BIAS_HOURS = 16  # in the running mean that tells to which side a station leans
IMPLAUSIBLE = 1000.0  # µg/m³, which few plumes hold for an hour, and failed sensors do for ever
RECENT = 8  # hours in the running means that tell a flat line
LAPSE = 0.1  # what a sum loses in an hour without enough witnesses

CONDITION = np.dtype(
    [
        ("hours", "f4"),  # that the usual figures were learned from
        ("usual_deviation", "f4"),
        ("usual_jump", "f4"),
        ("usual_peak", "f4"),  # about the highest expected level of recent weeks
        ("bias", "f4"),  # the running mean of the deviation over its tolerance
        ("last_deviation", "f4"),
        ("last_expected", "f4"),
        ("last_level", "f4"),
        ("recent_expected", "f4"),
        ("recent_level", "f4"),
        ("sums", "f4", len(FLAGS)),
        ("raised", "?", len(FLAGS)),
    ]
)


def weigh_hour(conditions: np.ndarray, relations: np.ndarray, own: Floats, heard: Floats) -> None:
    """Update the stations' conditions and relations with one hour's PM2.5, theirs and their witnesses'."""
    expected, level = expectation(relations, own, heard), level_of(own)
    known = expected.is_known
    if (is_first := known & (conditions["hours"] == 0)).any():
        _begin(conditions, is_first, expected, level)
    jump = _jump(conditions, expected, level)
    caution = np.where((heard[:, :PEERS] >= 0).any(axis=1), 1, MONITORS_ALONE)
    low, high = _bias_evidence(conditions, expected, own, caution)
    flat, noisy = _flat_evidence(conditions, expected, own), _noise_evidence(conditions, expected, jump)
    evidence = np.where(known, (flat, noisy, low, high), -LAPSE).T
    sums = conditions["sums"] = clip(conditions["sums"] + evidence, 0, CEILING)
    conditions["raised"] = (sums >= FULL) | (conditions["raised"] & (sums > 0))

    # A suspect's hours teach nothing, lest its fault become the usual.
    is_sound = ~(conditions["raised"] | (sums > 0.6 * FULL)).any(axis=1)
    _learn_usual(conditions, known & is_sound, expected, jump)
    _remember(conditions, expected, level)
    learn_relations(relations, own, np.where(is_sound[:, None], heard, np.nan))


def _bias_evidence(
    conditions: np.ndarray, expected: Expectation, own: Floats, caution: Floats
) -> tuple[Floats, Floats]:
    """Return the evidence of reading low and of reading high, and update the station's running bias.

    Evidence is a deviation beyond the tolerance. That grows with the station's usual deviation, the
    witnesses' disagreement, clean air, and smoke beyond what the relations were learned in. For reading low,
    it also grows while the air is changing, since a front reaches one station hours before another. It
    narrows on the side to which the station has leaned for a day, which finds a slow fade.
    """
    size, deviation, bias = np.exp(expected.level), expected.deviation, conditions["bias"]
    tolerance = caution * np.sqrt(
        (2.2 * conditions["usual_deviation"]) ** 2
        + (2.7 * expected.disagreement) ** 2
        + (1.3 / size) ** 2
        + (0.6 * np.maximum(expected.level - conditions["usual_peak"], 0)) ** 2
        + (0.8 * (expected.level - conditions["recent_expected"])) ** 2 * (deviation < 0)
    )
    visible = np.maximum(1 - CLEAN / size, 0)  # the share of a wrong gain that shows in the level
    least = np.where(deviation < 0, LOW_TOLERANCE * visible, HIGH_TOLERANCE)
    excess = deviation / np.maximum(least, tolerance)
    bias += expected.is_known * (clip(excess, -1.3, 1.3) - bias) / BIAS_HOURS
    excess /= clip(1.4 - 1.35 * bias * np.sign(deviation), 0.58, 1)
    is_low, is_high = conditions["raised"].T[2:]
    excess /= np.where(np.where(deviation < 0, is_low, is_high), HOLDING, 1)

    # An ordinary hour takes evidence away: less in clean air, which tells little, and less from a fault.
    telling = np.minimum(0.35 * (visible / tolerance) ** 2, 1)
    relief = np.where((is_low, is_high), 0.6 + 1.4 * telling, 0.7 + 3 * telling)
    low, high = clip(2 * (np.array([-excess, excess]) - 1), -relief, abs(own + CLEAN - size) > LEAST_GAP)
    return low, high * np.where((own > IMPLAUSIBLE) & (deviation > 1.5), 3, 1)


def _jump(conditions: np.ndarray, expected: Expectation, level: Floats) -> Floats:
    """Return the change in deviation since the last hour, as far as it is the station's own doing."""
    apart, own = expected.deviation - conditions["last_deviation"], level - conditions["last_level"]
    return np.minimum(abs(apart), abs(own)) * (apart * own > 0)


def _noise_evidence(conditions: np.ndarray, expected: Expectation, jump: Floats) -> Floats:
    """Return the evidence of noise: jumps that reach below the expected level, as no plume's do."""
    tolerance = np.sqrt(
        (2.4 * np.minimum(conditions["usual_jump"], 0.3)) ** 2  # more is noise, even if it was always so
        + (1.4 * (expected.level - conditions["last_expected"])) ** 2
        + (1.1 * expected.disagreement) ** 2
        + 0.08**2
    )
    reaches_below = np.minimum(expected.deviation, conditions["last_deviation"]) < 0
    return clip(1.3 * (jump / tolerance - 1), -0.35, reaches_below)


def _flat_evidence(conditions: np.ndarray, expected: Expectation, own: Floats) -> Floats:
    """Return the evidence of not responding: the station keeps still while its witnesses clearly move."""
    recent, recent_expected = np.exp(conditions["recent_level"]), np.exp(conditions["recent_expected"])
    stillness = np.maximum(0.12 * recent, 1.6)  # µg/m³
    has_moved = abs(own + CLEAN - recent) > stillness
    should_move = (abs(np.exp(expected.level) - recent_expected) > 1.2 * stillness) & (
        abs(expected.level - conditions["recent_expected"]) > expected.disagreement + 0.04
    )
    return np.where(has_moved, -2.8, np.where(should_move, 1, -0.03))


def _begin(conditions: np.ndarray, rows: NDArray[np.bool_], expected: Expectation, level: Floats) -> None:
    for name in ("usual_peak", "last_expected", "recent_expected"):
        conditions[name][rows] = expected.level[rows]
    for name in ("last_level", "recent_level"):
        conditions[name][rows] = level[rows]
    conditions["usual_deviation"][rows] = expected.scatter[rows]
    conditions["usual_jump"][rows] = 0.2
    conditions["hours"][rows] = 24  # the weight of these first guesses


def _learn_usual(
    conditions: np.ndarray, rows: NDArray[np.bool_], expected: Expectation, jump: Floats
) -> None:
    conditions["hours"] = np.minimum(conditions["hours"] + rows, MEMORY)
    rate = rows / np.maximum(conditions["hours"], 1)
    for name, size in ("usual_deviation", abs(expected.deviation)), ("usual_jump", jump):
        usual = conditions[name]
        usual += rate * (np.minimum(size, 4 * usual + 0.05) - usual)
    excess = expected.level - conditions["usual_peak"]
    # The peak rises no faster than the relations can follow it.
    conditions["usual_peak"] += rows * np.where(excess > 0, np.minimum(excess, 0.7) / 48, -0.3 / MEMORY)


def _remember(conditions: np.ndarray, expected: Expectation, level: Floats) -> None:
    known = expected.is_known
    for name, value, hours in (
        ("last_deviation", expected.deviation, 1),
        ("last_expected", expected.level, 1),
        ("last_level", level, 1),
        ("recent_expected", expected.level, RECENT),
        ("recent_level", level, RECENT),
    ):
        conditions[name] += known * (value - conditions[name]) / hours
