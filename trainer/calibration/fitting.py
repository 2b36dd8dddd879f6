"""Fits methods, chooses among them and sizes the interval, always from earlier hours to later ones."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise

import numpy as np
import pandas as pd
from sklearn.utils.validation import has_fit_parameter

from edgeaq.calibration.features import DERIVED, MEASURED
from edgeaq.times import DAY
from trainer.calibration.calibrator import Calibrator, Interval, Regression, fill
from trainer.calibration.methods import METHODS, CalibrationMethod
from trainer.calibration.pairing import HELD_OUT_FROM, Pairs
from trainer.estimators.learning import progress
from trainer.metrics import rmse

CUTS = (0.45, 0.6, HELD_OUT_FROM)  # shares of the hours; a fit up to each is validated on what follows
LEAST_PRESENCE = 0.5  # the share of the hours in which an input must have a value
STAND_IN_HALF_LIFE_DAYS = 30
COVERAGE = 0.9
OUTSIDE_WIDENING = 0.2
# Validation within a short co-location sees little of the drift and seasons that service will. So an
# allowance, as a share of the size of a value, joins the interval, and falls away as the days grow.
UNSEEN_DRIFT, UNSEEN_DRIFT_DAYS = 0.33, 60


@dataclass(frozen=True)
class Choice:
    method: str
    calibrator: Calibrator
    errors: dict[str, np.ndarray]  # each candidate's RMSE in each trial: a fit, on a stretch of later hours


def fit_method(method: CalibrationMethod, hours: pd.DataFrame, target: str, seed: int = 0) -> Regression:
    """Fit some rows of `Pairs.frame`."""
    columns = _columns(method, hours, target)
    rows, days = hours[columns].to_numpy(), hours.index.to_numpy() / DAY
    stand_ins = np.transpose([_stand_in(rows[:, 0], column, days) for column in rows.T])
    regressor = method.build(columns, seed)
    timing = {"days": days} if has_fit_parameter(regressor, "days") else {}
    regressor.fit(fill(rows, stand_ins), hours.reference.to_numpy(), **timing)
    return Regression(regressor, columns, stand_ins, np.nanmin(rows, axis=0), np.nanmax(rows, axis=0))


def choose(pairs: Pairs, candidates: Sequence[str], seed: int) -> tuple[Choice, Choice]:
    """The whole procedure twice: without the held-out hours, to be scored on them; and with them, to ship."""
    frame, cuts = pairs.frame, [pairs.time_at(share) for share in CUTS]
    by_inputs = {tuple(_columns(METHODS[name], frame, pairs.target)): name for name in reversed(candidates)}
    candidates = [name for name in candidates if name in by_inputs.values()]
    bar = progress("fitting", len(candidates) * len(cuts) + 1)

    @cache
    def fit_before(name: str, end: int) -> Regression:
        bar.update()
        return fit_method(METHODS[name], frame[frame.index < end], pairs.target, seed)

    def choice_before(end: int) -> Choice:
        stretches = list(pairwise([*(cut for cut in cuts if cut < end), end]))
        trials = [
            (cut, frame[(frame.index >= start) & (frame.index < stop)])
            for cut in cuts
            for start, stop in stretches
            if start >= cut
        ]
        observed = [hours.reference for _, hours in trials]
        predicted = {
            name: [fit_before(name, cut).predict(hours) for cut, hours in trials] for name in candidates
        }
        errors = {name: np.array(list(map(rmse, observed, each))) for name, each in predicted.items()}
        best = _winner(errors)
        blind = [fit_before(best, cut).predict(without_climate(hours)) for cut, hours in trials]
        days = frame.index[frame.index < end].nunique() / 24
        interval = _interval(days, *map(np.concatenate, (observed, predicted[best], blind)))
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


def _winner(errors: dict[str, np.ndarray]) -> str:
    """The favourite, unless another beats it in every trial: a win on average is mostly luck with drift."""
    favourite = next(iter(errors))
    better = [name for name, each in errors.items() if (each < errors[favourite]).all()]
    return min(better, key=lambda name: errors[name].mean(), default=favourite)


def _columns(method: CalibrationMethod, hours: pd.DataFrame, target: str) -> list[str]:
    usable = {target, *MEASURED} - (unusable_inputs(hours).keys() - {target})
    at_hand = [name for name in MEASURED if name in usable and name != target]
    at_hand += [name for name, needs in DERIVED.items() if usable.issuperset(needs)]
    return [target, *method.inputs(target, at_hand)]


def _stand_in(raw: np.ndarray, column: np.ndarray, days: np.ndarray) -> np.ndarray:
    """A column as a line of the raw value, mostly by the latest season, which is the likeliest to go on."""
    known = ~np.isnan(column)
    roots = 0.5 ** ((days.max() - days[known]) / STAND_IN_HALF_LIFE_DAYS / 2)
    return np.linalg.lstsq(np.c_[raw[known] * roots, roots], column[known] * roots)[0]


def _interval(days: float, observed: np.ndarray, predicted: np.ndarray, blind: np.ndarray) -> Interval:
    """Quantiles of the out-of-time errors, relative to a size that grows with the value."""
    floor = float(np.abs(observed).mean()) / 2 or 1.0
    errors = (observed - predicted) / (floor + predicted)
    low, high = np.quantile(errors, [(1 - COVERAGE) / 2, (1 + COVERAGE) / 2])
    # Which way the sensor drifted in validation says little of which way it will, so the sides share.
    sides = (np.maximum([-low, high], 0) + np.quantile(np.abs(errors), COVERAGE)) / 2
    below, above = np.hypot(sides, UNSEEN_DRIFT * np.exp(-days / UNSEEN_DRIFT_DAYS))
    widening = rmse(observed, blind) / max(rmse(observed, predicted), 1e-9) - 1
    return Interval(floor, below, above, float(np.clip(widening, 0, 2)), OUTSIDE_WIDENING)
