"""The shipped networks. Each is a BFGSBPRegressor, and those for the days build on one another."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator

from trainer.estimators.distribution import BFGSBPRegressor
from trainer.forecast.auto.examples import TrainingRows
from trainer.graph import Tensor, converter

MEMBERS = 12
ITERATIONS = 60
ROWS_PER_MEMBER = 30_000
# Fits to the weather see these of the PM2.5 inputs, beside the answer that was made from all of them.
CONTEXT = ("air_traits", "air_horizon", "air_today_far")
GROUPS = {
    "air": ("air",),
    "station": (*CONTEXT, "station"),
    "outlook": (*CONTEXT, "station", "outlook"),
    "worst": ("air",),
    "use_station": ("use_station",),
    "use_outlook": ("use_outlook",),
}
GIVEN = ("location", "log_spread")  # the answer of the fit before


class Design(NamedTuple):
    hidden: int
    ridge: float  # for each row, as is the decay. Both are large, since it is regions that are few.
    decay: float
    # The slopes towards which the fit shrinks. They also carry it into smoke beyond any that it has seen.
    prior: dict[str, float]
    linear_share: float = 0.5


DESIGNS = {
    "air": Design(
        8, 5e-2, 2e-3, {"air_latest_far_0": 0.3, "air_latest_far_2": 0.1, "air_today_far_0": 0.25}, 1
    ),
    "station": Design(5, 0.15, 5e-3, {"location": 1}),
    "outlook": Design(8, 0.15, 5e-3, {"location": 1}),
    "worst": Design(4, 1e-2, 1e-3, {"location": 1, "air_peak_0": 0.7, "air_peak_1": 0.2}),
    "hours": Design(8, 3e-3, 8e-4, {"fading_6h_0": 0.5, "fading_24h_0": 0.4, "same_hour_0": 1}),
}


class DayNetworks(BaseEstimator):
    """Gives the columns that `edgeaq.forecast.auto.model` names.

    The first fit reads PM2.5 alone. Where there is weather, a fit to the station's or one to the outlook as
    well revises its answer. The last fit goes from the day's mean to its worst hour.
    """

    def __init__(self, members: int = MEMBERS, random_state: Any = 0) -> None:
        self.members = members
        self.random_state = random_state

    def fit(self, sample: TrainingRows) -> "DayNetworks":
        rng, rows, (means, worst) = np.random.default_rng(self.random_state), sample.rows, sample.outcomes.T
        self.columns_ = {name: _columns(sample.names, groups) for name, groups in GROUPS.items()}

        def fit(name: str, given: np.ndarray, chosen: np.ndarray, outcomes: np.ndarray) -> BFGSBPRegressor:
            names = [*GIVEN[: given.shape[1]], *(sample.names[column] for column in self.columns_[name])]
            inputs = np.hstack([given[chosen], rows[np.ix_(chosen, np.array(self.columns_[name]))]])
            return _fit(name, names, inputs, outcomes[chosen], self.members, rng)

        every = np.ones(len(rows), bool)
        self.fits_ = {"air": fit("air", rows[:, :0], every, means)}
        air = _predict(self.fits_["air"], rows[:, self.columns_["air"]])
        for name in ("station", "outlook"):
            known = rows[:, _columns(sample.names, [f"{name}_known"])].sum(axis=1) > 0
            if known.any():
                self.fits_[name] = fit(name, air, known, means)
        self.fits_["worst"] = fit("worst", self._mean(air, rows, _predict, _beside), every, worst)
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.outputs(X, _predict, _beside)

    def outputs(self, rows: Any, apply: Callable[..., Any], beside: Callable[..., Any]) -> Any:
        """Work out the columns, of an array or of a graph's tensor, with the functions that suit it."""
        own = rows[:, self.columns_["air"]]
        air = apply(self.fits_["air"], own)
        mean = self._mean(air, rows, apply, beside)
        return beside(mean, apply(self.fits_["worst"], beside(mean, own)), air[:, :1])

    def _mean(self, air: Any, rows: Any, apply: Callable[..., Any], beside: Callable[..., Any]) -> Any:
        mean = air
        for name in sorted(self.fits_.keys() & {"station", "outlook"}):
            revised = apply(self.fits_[name], beside(air, rows[:, self.columns_[name]]))
            mean = mean + (revised - air) * rows[:, self.columns_[f"use_{name}"]]
        return mean


@converter(DayNetworks)
def _convert(networks: DayNetworks, rows: Tensor) -> Tensor:
    return networks.outputs(rows, BFGSBPRegressor.to_graph, Tensor.beside)


def fit_hours(sample: TrainingRows, members: int = MEMBERS, seed: int = 0) -> BFGSBPRegressor:
    """Return the fit whose `predict_distribution` gives the columns of the hourly model."""
    return _fit(
        "hours", sample.names, sample.rows, sample.outcomes[:, 0], members, np.random.default_rng(seed)
    )


def _fit(
    design: str,
    names: list[str],
    rows: np.ndarray,
    outcomes: np.ndarray,
    members: int,
    rng: np.random.Generator,
) -> BFGSBPRegressor:
    hidden, ridge, decay, prior, linear_share = DESIGNS[design]
    return BFGSBPRegressor(
        hidden=hidden,
        members=members,
        iterations=ITERATIONS,
        ridge=ridge * len(rows),
        decay=decay * len(rows),
        row_share=min(1, ROWS_PER_MEMBER / len(rows)),
        prior=[prior.get(name, 0.0) for name in names],
        linear_share=linear_share,
        random_state=rng,
    ).fit(rows, outcomes)


def _columns(names: Sequence[str], groups: Sequence[str]) -> list[int]:
    return [column for column, name in enumerate(names) if name.startswith(tuple(groups))]


def _predict(fit: BFGSBPRegressor, rows: np.ndarray) -> np.ndarray:
    """Predict in pieces, since every member's units for every row would fill the memory."""
    pieces = np.array_split(rows, len(rows) // 5000 + 1)
    return np.vstack([fit.predict_distribution(piece) for piece in pieces])


def _beside(*tables: np.ndarray) -> np.ndarray:
    return np.hstack(tables)
