"""From a list of cities to the two files of the shipped forecast."""

import logging
from collections.abc import Sequence
from typing import Any

import numpy as np

from edgeaq.forecast.auto.model import NAME, AutoCard, Horizon
from edgeaq.models.card import Input
from trainer.export import export_model
from trainer.forecast.auto.cities import City
from trainer.forecast.auto.examples import TrainingRows, draw
from trainer.forecast.auto.networks import MEMBERS, DayNetworks, fit_hours
from trainer.forecast.training import VERIFIED_ROWS

ISSUES = 8000  # that are drawn from each region

log = logging.getLogger(__name__)


def train_auto(
    cities: Sequence[City], seed: int = 0, issues: int = ISSUES, members: int = MEMBERS
) -> dict[Horizon, bytes]:
    """Return the content of each model file. The same cities and seed give the same bytes."""
    rng, contents = np.random.default_rng(seed), dict[Horizon, bytes]()
    for horizon in ("days", "hours"):
        log.info("fitting the next %s to %d regions", horizon, len({city.region for city in cities}))
        contents[horizon] = fit_model(horizon, draw(cities, horizon, issues, rng), cities, seed, members)
    return contents


def fit_model(
    horizon: Horizon, sample: TrainingRows, cities: Sequence[City], seed: int, members: int
) -> bytes:
    """Return the model file for a sample that was drawn from these cities."""
    estimator: Any
    if horizon == "days":
        estimator, call = DayNetworks(members, seed).fit(sample), "predict"
    else:
        estimator, call = fit_hours(sample, members, seed), "predict_distribution"
    lows, highs = (ends.astype(float).round(3) for ends in (sample.rows.min(axis=0), sample.rows.max(axis=0)))
    first = min(city.study.first_day for city in cities)
    last = max(city.study.date(city.study.days) for city in cities)
    card = AutoCard(
        method=NAME,
        seed=seed,
        timezone="UTC",
        period=(f"{first}T00:00:00+00:00", f"{last}T00:00:00+00:00"),
        inputs=[
            Input(name, "", low, high) for name, low, high in zip(sample.names, lows, highs, strict=True)
        ],
        scores={},  # a fit to every city has seen them all
        credits=[city.credit for city in cities],
    )
    return export_model(estimator, card, sample.rows[:: len(sample.rows) // VERIFIED_ROWS + 1], call)
