"""A simulated city's hourly PM2.5, and the ways in which its sensors fail."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

START = 1_767_225_600  # 2026-01-01T00:00Z
ONSET, REPAIR, HOURS = 168, 240, 288


class Ill(NamedTuple):
    flag: str
    spoil: Callable


ILLS = {
    "3333": Ill("reads_high", lambda values, random: 3300 + 40 * random.random(len(values))),
    "40 too high": Ill("reads_high", lambda values, random: values + 40),
    "quarter": Ill("reads_low", lambda values, random: values / 4),
    "noise": Ill("noisy", lambda values, random: random.uniform(0, 80, len(values))),
    "dead fan": Ill("not_responding", lambda values, random: 2 + 3 * random.random(len(values))),
}


def city(stations, hours=HOURS):
    """Return the values of stations s0, s1 and so on, each with its own gain and noise."""
    random, time = np.random.default_rng(0), np.arange(hours)
    air = 30 * np.exp(0.7 * np.sin(time / 8) + 0.3 * np.sin(time * 2 * np.pi / 24))
    return {
        f"s{n}": air * random.uniform(0.8, 1.4) * random.lognormal(0, 0.1, hours) for n in range(stations)
    }


def made_ill(air, ill, hours=slice(ONSET, REPAIR), station="s0"):
    air[station][hours] = ILLS[ill].spoil(air[station][hours], np.random.default_rng(1))
    return air
