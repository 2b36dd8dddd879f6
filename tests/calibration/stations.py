"""Simulated co-locations."""

import pandas as pd

from trainer.simulation import ZONE, simulate
from trainer.tables import Table

END = pd.Timestamp("2026-05-01", tz="UTC")


def colocation(days=40, **settings):
    """A sensor's hourly means, with the monitor's beside them."""
    simulation = simulate(days, END, **settings)
    return simulation.station.resample("h").mean().assign(reference_pm25=simulation.reference.pm25)


def table(frame, **fields):
    return Table(frame, **{"zone": ZONE} | fields)
