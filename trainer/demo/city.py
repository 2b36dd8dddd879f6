"""A simulated city: public monitors, and cheap stations that breathe nearly the same air."""

from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.signal import lfilter

from edgeaq.calibration.monitors import KEPT_HOURS, Monitor
from edgeaq.places import Place
from edgeaq.times import HOUR
from trainer.offline.blocks import seconds_of
from trainer.simulation import Simulation

CENTRE = Place(30.25, 120.15)
MONITORS = {"North": (0.03, 0.01), "Harbour": (-0.02, 0.05), "University": (-0.01, -0.07)}  # degrees off
DELAY = 2 * HOUR  # from an hour's end until a monitor publishes it


def local_factor(length: int, seed: int, memory: float = 0.8) -> NDArray[np.float64]:
    """Return one site's air over the city's, which differs by about 12% and remembers for some steps."""
    noise = np.random.default_rng(seed).normal(0, 0.12, length)
    return np.exp(lfilter([np.sqrt(1 - memory**2)], [1, -memory], noise))


def simulated_monitors(simulation: Simulation) -> list[Monitor]:
    air = simulation.reference.pm25
    return [
        Monitor(
            f"simulated-{name.lower()}",
            name,
            Place(CENTRE.latitude + north, CENTRE.longitude + east),
            "Simulated data",
            seconds_of(air.index).astype(np.int64),
            (air.to_numpy() * local_factor(len(air), seed)).round(1),
        )
        for seed, (name, (north, east)) in enumerate(MONITORS.items(), 100)
    ]


def published_by(monitor: Monitor, moment: pd.Timestamp, hours: int = KEPT_HOURS) -> Monitor:
    """Return the monitor with the last `hours` of those that it has published by `moment`."""
    end = int(np.searchsorted(monitor.starts, moment.timestamp() - HOUR - DELAY, "right"))
    span = slice(max(end - hours, 0), end)
    return replace(monitor, starts=monitor.starts[span], values=monitor.values[span])
