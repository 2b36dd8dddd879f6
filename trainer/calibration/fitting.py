"""Fits methods, chooses among them and sizes the interval, always from earlier hours to later ones."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd
from sklearn.utils.validation import has_fit_parameter

from edgeaq.features import DERIVED, MEASURED
from edgeaq.times import DAY
from trainer.calibration.calibrator import Calibrator, Fit, Interval, fill
from trainer.calibration.methods import METHODS, Method
from trainer.calibration.pairing import HELD_OUT_FROM, Pairs
from trainer.estimators.learning import progress
from trainer.metrics import rmse

CUTS = (0.45, 0.6, HELD_OUT_FROM)  # shares of the hours; a fit up to each is validated on what follows
LEAST_PRESENCE = 0.5  # the share of the hours in which an input must have a value
MARGIN = 0.95  # the favourite gives way to a candidate whose error is under this share of its own
TAILS = (0.05, 0.95)
OUTSIDE_WIDENING = 0.15


@dataclass(frozen=True)
class Choice:
    method: str
    calibrator: Calibrator
    errors: dict[str, float]  # each candidate's RMSE in forward validation


def fit_method(method: Method, hours: pd.DataFrame, target: str, seed: int = 0) -> Fit:
    """Fit some rows of `Pairs.frame`."""
    columns = _columns(method, hours, target)
    rows = hours[columns].to_numpy()
    stand_ins = np.transpose([_line(rows[:, 0], column) for column in rows.T])
    regressor = method.build(columns, seed)
    timing = {"days": hours.index / DAY} if has_fit_parameter(regressor, "days") else {}
    regressor.fit(fill(rows, stand_ins), hours.reference.to_numpy(), **timing)
    return Fit(regressor, columns, stand_ins, np.nanmin(rows, axis=0), np.nanmax(rows, axis=0))


def choose(pairs: Pairs, candidates: Sequence[str], seed: int) -> tuple[Choice, Choice]:
    """The whole procedure twice: without the held-out hours, to be scored on them; and with them, to ship."""
    frame, cuts = pairs.frame, [pairs.time_at(share) for share in CUTS]
    by_inputs = {tuple(_columns(METHODS[name], frame, pairs.target)): name for name in reversed(candidates)}
    candidates = [name for name in candidates if name in by_inputs.values()]
    bar = progress("fitting", len(candidates) * len(cuts) + 1)

    @cache
    def fit_before(name: str, end: int) -> Fit:
        bar.update()
        return fit_method(METHODS[name], frame[frame.index < end], pairs.target, seed)

    def choice_before(end: int) -> Choice:
        folds = {cut: frame[(frame.index >= cut) & (frame.index < end)] for cut in cuts if cut < end}
        observed = np.concatenate([later.reference for later in folds.values()])

        def validate(name: str, blind: bool = False) -> np.ndarray:
            return np.concatenate([
                fit_before(name, cut).predict(without_climate(later) if blind else later)
                for cut, later in folds.items()
            ])  # fmt: skip

        errors = {name: rmse(observed, validate(name)) for name in candidates}
        best = min(candidates, key=lambda name: errors[name] * (MARGIN if name == candidates[0] else 1))
        days = frame.index[frame.index < end].nunique() / 24
        interval = _interval(observed, validate(best), validate(best, blind=True), days)
        return Choice(best, Calibrator(fit_before(best, end), interval), errors)

    with bar:
        return choice_before(cuts[-1]), choice_before(frame.index[-1] + 1)


def without_climate(hours: pd.DataFrame) -> pd.DataFrame:
    """The hours as they would be with a dead humidity and temperature sensor."""
    lost = {"humidity", "temperature"}
    lost |= {name for name, needs in DERIVED.items() if lost.intersection(needs)}
    return hours.assign(**dict.fromkeys(lost, np.nan))


def unusable_inputs(hours: pd.DataFrame) -> dict[str, str]:
    """The measured quantities that a fit should leave out, with the reason."""
    reasons = {}
    for name in MEASURED:
        if hours[name].notna().mean() < LEAST_PRESENCE:
            reasons[name] = "it is missing in most hours"
        elif hours[name].min() == hours[name].max():
            reasons[name] = "it never changes"
    return reasons


def _columns(method: Method, hours: pd.DataFrame, target: str) -> list[str]:
    usable = {target, *MEASURED} - (unusable_inputs(hours).keys() - {target})
    at_hand = [name for name in MEASURED if name in usable and name != target]
    at_hand += [name for name, needs in DERIVED.items() if usable.issuperset(needs)]
    return [target, *method.inputs(target, at_hand)]


def _line(raw: np.ndarray, column: np.ndarray) -> np.ndarray:
    known = ~np.isnan(column)
    return np.linalg.lstsq(np.c_[raw, np.ones(len(raw))][known], column[known])[0]


def _interval(observed: np.ndarray, predicted: np.ndarray, blind: np.ndarray, days: float) -> Interval:
    """Quantiles of the out-of-time errors, relative to a size that grows with the value."""
    errors, level = observed - predicted, float(np.abs(observed).mean()) or 1.0

    def unlikelihood(floor: float) -> float:  # for Laplace errors in proportion to floor + value
        sizes = floor + predicted
        return np.log(sizes).mean() + np.log(np.abs(errors / sizes).mean() + 1e-9)

    floor = min(level * np.array([0.25, 0.5, 1, 2]), key=unlikelihood)
    low, high = np.quantile(errors / (floor + predicted), TAILS)
    # Which way the sensor drifted in validation says little of which way it will, so the sides share.
    half, caution = np.quantile(np.abs(errors) / (floor + predicted), TAILS[1] - TAILS[0]), _caution(days)
    below, above = (caution * (max(side, 0) + half) / 2 for side in (-low, high))
    widening = rmse(observed, blind) / max(rmse(observed, predicted), 1e-9) - 1
    return Interval(floor, below, above, float(np.clip(widening, 0, 2)), OUTSIDE_WIDENING)


def _caution(days: float) -> float:
    """Validation within a short co-location sees little of the drift and seasons that service will."""
    return 1 + 0.25 * np.exp(-days / 60)
