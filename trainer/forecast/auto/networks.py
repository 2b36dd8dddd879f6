"""The shipped networks. Each is a BFGSBPRegressor, and those for the days build on one another."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from trainer.estimators.distribution import BFGSBPRegressor
from trainer.forecast.auto.examples import Sample
from trainer.graph import Tensor, converter

MEMBERS = 10
ROWS_PER_MEMBER = 30_000
# Fits to the weather see these of the PM2.5 inputs, beside the answer that was made from all of them.
CONTEXT = ("air_traits", "air_horizon", "air_today_far")
SETTINGS = {
    "air": {"hidden": 8, "ridge": 1.5e-2, "decay": 4e-4},
    "station": {"hidden": 5, "ridge": 0.15, "decay": 5e-3},
    "outlook": {"hidden": 8, "ridge": 0.15, "decay": 5e-3},
    "worst": {"hidden": 5, "ridge": 1e-2, "decay": 1e-3},
    "hours": {"hidden": 8, "ridge": 3e-3, "decay": 2e-4},
}


class DayNetworks(BaseEstimator):
    """Gives the columns that `edgeaq.forecast.auto.model` names.

    The first fit reads PM2.5 alone. Where there is weather, a fit to the station's or one to the outlook as
    well revises its answer. The last fit goes from the day's mean to its worst hour.
    """

    def __init__(self, members: int = MEMBERS, random_state: Any = 0) -> None:
        self.members = members
        self.random_state = random_state

    def fit(self, sample: Sample) -> "DayNetworks":
        rng, rows, (means, worst) = np.random.default_rng(self.random_state), sample.rows, sample.outcomes.T
        self.columns_ = {
            name: _columns(sample.names, groups)
            for name, groups in {
                "air": ("air",),
                "station": (*CONTEXT, "station"),
                "outlook": (*CONTEXT, "station", "outlook"),
                "use_station": ("use_station",),
                "use_outlook": ("use_outlook",),
            }.items()
        }
        own = rows[:, self.columns_["air"]]
        anchor = _anchor(
            [sample.names[column] for column in self.columns_["air"]],
            {"air_latest_far_0": 0.25, "air_latest_far_2": 0.1, "air_today_far_0": 0.2},
        )
        self.fits_ = {"air": _fit("air", own, means, anchor, self.members, rng)}
        air = _predict(self.fits_["air"], own)
        for name in ("station", "outlook"):
            has = rows[:, _columns(sample.names, [f"{name}_known"])].any(axis=1)
            if has.any():
                inputs = np.hstack([air[has], rows[np.ix_(has, self.columns_[name])]])
                self.fits_[name] = _fit(
                    name, inputs, means[has], np.eye(1, inputs.shape[1])[0], self.members, rng
                )
        inputs = np.hstack([self._mean(air, rows, _predict, _beside), own])
        self.fits_["worst"] = _fit(
            "worst", inputs, worst, np.eye(1, inputs.shape[1])[0], self.members // 2, rng
        )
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


def fit_hours(sample: Sample, members: int = MEMBERS, seed: int = 0) -> BFGSBPRegressor:
    """Return the fit whose `predict_distribution` gives the columns of the hourly model."""
    anchor = _anchor(sample.names, {"fading_6h_0": 0.5, "fading_24h_0": 0.4, "same_hour_0": 1})
    return _fit("hours", sample.rows, sample.outcomes[:, 0], anchor, members, np.random.default_rng(seed))


def _fit(
    name: str,
    rows: np.ndarray,
    outcomes: np.ndarray,
    prior: np.ndarray,
    members: int,
    rng: np.random.Generator,
) -> BFGSBPRegressor:
    settings = SETTINGS[name]
    return BFGSBPRegressor(
        hidden=int(settings["hidden"]),
        members=members,
        iterations=60,
        ridge=settings["ridge"] * len(rows),
        decay=settings["decay"] * len(rows),
        row_share=min(1, ROWS_PER_MEMBER / len(rows)),
        prior=prior,
        random_state=rng,
    ).fit(rows, outcomes)


def _anchor(names: Sequence[str], slopes: dict[str, float]) -> np.ndarray:
    """Return the slopes towards which a fit shrinks. They also carry it into smoke beyond any it has seen."""
    return np.array([slopes.get(name, 0.0) for name in names])


def _columns(names: Sequence[str], groups: Sequence[str]) -> list[int]:
    return [column for column, name in enumerate(names) if name.startswith(tuple(groups))]


def _predict(fit: BFGSBPRegressor, rows: np.ndarray) -> np.ndarray:
    """Predict in pieces, since every member's units for every row would fill the memory."""
    pieces = np.array_split(rows, len(rows) // 5000 + 1)
    return np.vstack([fit.predict_distribution(piece) for piece in pieces])


def _beside(*tables: np.ndarray) -> np.ndarray:
    return np.hstack(tables)
