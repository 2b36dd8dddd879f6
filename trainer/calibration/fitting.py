"""Fits methods, chooses among them and sizes the interval, always from earlier hours to later ones."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import pairwise

import numpy as np
import pandas as pd
from sklearn.utils.validation import has_fit_parameter

from edgeaq.calibration.features import DERIVED, MEASURED
from edgeaq.times import DAY
from trainer.calibration.calibrator import Calibrator, Interval, Regression, fill
from trainer.calibration.extrapolation import Extrapolation
from trainer.calibration.methods import METHODS, CalibrationMethod
from trainer.calibration.pairing import HELD_OUT_FROM, Pairs
from trainer.estimators.learning import progress
from trainer.metrics import rmse

CUTS = (0.45, 0.6, HELD_OUT_FROM)  # shares of the hours; a fit up to each is validated on what follows
LEAST_PRESENCE = 0.5  # the share of the hours in which an input must have a value
STAND_IN_HALF_LIFE_DAYS = 30
COVERAGE = 0.9
OUTSIDE_WIDENING = 0.1
# A model's RMSE may pass the raw sensor's by less than a stretch of days can resolve: by this share over the
# root of their number, and never by more than the second.
CHANCE_OF_A_DAY, MOST_CHANCE = 0.15, 0.05
# The units of a batch repeat the same air. With more rows than this for each hour, the fit would take the
# repeats for evidence, and outweigh its priors.
MOST_ROWS_AN_HOUR = 3
# Validation within a short co-location sees little of the drift and seasons that service will. So an
# allowance, as a share of the size of a value, joins the interval, and falls away as the days grow.
UNSEEN_DRIFT, UNSEEN_DRIFT_DAYS = 0.33, 60


@dataclass(frozen=True)
class Choice:
    method: str
    calibrator: Calibrator
    errors: dict[str, np.ndarray]  # each candidate's RMSE in each trial: a fit, on a stretch of later hours
    helps: bool  # False if it lost to the raw sensor, and no share of its correction helped in any trial


def fit_method(method: CalibrationMethod, hours: pd.DataFrame, target: str, seed: int = 0) -> Regression:
    """Fit some rows of `Pairs.frame`."""
    columns = _columns(method, hours, target)
    low, high = hours[columns].min().to_numpy(), hours[columns].max().to_numpy()
    if len(hours) > (most := MOST_ROWS_AN_HOUR * hours.index.nunique()):
        hours = hours.sample(most, random_state=seed).sort_index(kind="stable")
    rows, days = hours[columns].to_numpy(), hours.index.to_numpy() / DAY
    stand_ins = np.transpose([_stand_in(rows[:, 0], column, days) for column in rows.T])
    regressor = method.build(columns, seed)
    timing = {"days": days} if has_fit_parameter(regressor, "days") else {}
    regressor.fit(fill(rows, stand_ins), hours.reference.to_numpy(), **timing)
    return Regression(regressor, columns, stand_ins, low, high)


def fit_calibrator(method: CalibrationMethod, pairs: Pairs, seed: int = 0) -> Calibrator:
    """Fit all the pairs. The result has no interval yet, and takes its whole correction."""
    hours = pairs.frame
    regression = fit_method(method, hours, pairs.target, seed)
    if pairs.target != "pm25":  # what is known of smoke and of optical sensors says nothing of gas cells
        return Calibrator(regression)
    rows = fill(hours[regression.columns].to_numpy(), regression.stand_ins)
    fitted, reference = regression.predict(hours), hours.reference.to_numpy()
    return Calibrator(
        regression,
        Extrapolation.of(
            regression.columns, rows, fitted, reference, pairs.basis == "cf1", hours.index.nunique()
        ),
    )


def choose(pairs: Pairs, candidates: Sequence[str], seed: int) -> tuple[Choice, Choice]:
    """Run the whole procedure twice: without the held-out hours, to be scored on them, and with them."""
    frame, cuts = pairs.frame, [pairs.time_at(share) for share in CUTS]
    by_inputs = {tuple(_columns(METHODS[name], frame, pairs.target)): name for name in reversed(candidates)}
    candidates = [name for name in candidates if name in by_inputs.values()]
    bar = progress("fitting", len(candidates) * len(cuts) + 1)

    @cache
    def fit_before(name: str, end: int) -> Calibrator:
        bar.update()
        return fit_calibrator(METHODS[name], replace(pairs, frame=frame[frame.index < end]), seed)

    def choice_before(end: int) -> Choice:
        stretches = list(pairwise([*(cut for cut in cuts if cut < end), end]))
        trials = [
            (cut, frame[(frame.index >= start) & (frame.index < stop)])
            for cut in cuts
            for start, stop in stretches
            if start >= cut
        ]
        errors = {
            name: np.array(
                [
                    rmse(hours.reference, fit_before(name, cut).regression.predict(hours))
                    for cut, hours in trials
                ]
            )
            for name in candidates
        }
        best = _winner(errors)
        tried = [(fit_before(best, cut), hours) for cut, hours in trials]
        share = _harmless_share(*tried[-1])
        tried = [(replace(calibrator, correction_share=share), hours) for calibrator, hours in tried]
        interval = _interval(frame.index[frame.index < end].nunique() / 24, tried)
        helps = share == 1 or any(_has_right_direction(fit_before(best, cut), hours) for cut, hours in trials)
        return Choice(
            best, replace(fit_before(best, end), correction_share=share, interval=interval), errors, helps
        )

    with bar:
        return choice_before(cuts[-1]), choice_before(frame.index[-1] + 1)


def without_climate(hours: pd.DataFrame) -> pd.DataFrame:
    """Return the hours as they would be with a dead humidity and temperature sensor."""
    lost = {"humidity", "temperature"}
    lost |= {name for name, needs in DERIVED.items() if lost.intersection(needs)}
    return hours.assign(**dict.fromkeys(lost, np.nan))


def unusable_inputs(hours: pd.DataFrame) -> dict[str, str]:
    """Return the measured quantities that a fit should leave out, with the reason."""
    reasons = {}
    for name in MEASURED:
        if hours[name].notna().mean() < LEAST_PRESENCE:
            reasons[name] = "it is missing in most hours"
        elif hours[name].min() == hours[name].max():
            reasons[name] = "it never changes"
    return reasons


def _winner(errors: dict[str, np.ndarray]) -> str:
    """Return the first method, unless another beats it in every trial.

    With a drifting sensor, a win on average is mostly luck.
    """
    favourite = next(iter(errors))
    better = [name for name, each in errors.items() if (each < errors[favourite]).all()]
    return min(better, key=lambda name: errors[name].mean(), default=favourite)


def _columns(method: CalibrationMethod, hours: pd.DataFrame, target: str) -> list[str]:
    usable = {target, *MEASURED} - (unusable_inputs(hours).keys() - {target})
    at_hand = [name for name in MEASURED if name in usable and name != target]
    at_hand += [name for name, needs in DERIVED.items() if usable.issuperset(needs)]
    return [target, *method.inputs(target, at_hand)]


def _stand_in(raw: np.ndarray, column: np.ndarray, days: np.ndarray) -> np.ndarray:
    """Return the slope and intercept of a column against the raw value.

    Recent days weigh most, since the latest season is the likeliest to go on.
    """
    known = ~np.isnan(column)
    roots = 0.5 ** ((days.max() - days[known]) / STAND_IN_HALF_LIFE_DAYS / 2)
    return np.linalg.lstsq(np.c_[raw[known] * roots, roots], column[known] * roots)[0]


def _steps(calibrator: Calibrator, hours: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Return the steps from each raw value to the model's value, and to the reference's."""
    raw = hours[calibrator.regression.columns[0]].to_numpy()
    return calibrator.values(hours) - raw, hours.reference.to_numpy() - raw


def _has_right_direction(calibrator: Calibrator, hours: pd.DataFrame) -> bool:
    """Tell whether some share of the correction, however small, lowers the squared error of these hours."""
    taken, needed = _steps(calibrator, hours)
    return bool(taken @ needed > 0)


def _harmless_share(calibrator: Calibrator, hours: pd.DataFrame) -> float:
    """Return the largest share of the correction whose RMSE on these hours is within chance of raw's."""
    taken, needed = _steps(calibrator, hours)
    chance = min(CHANCE_OF_A_DAY / (hours.index.nunique() / 24) ** 0.5, MOST_CHANCE)
    shares = np.linspace(0, 1, 101).round(2)
    squares = shares**2 * (taken @ taken) - 2 * shares * (taken @ needed) + needed @ needed
    return float(shares[squares <= (1 + chance) ** 2 * (needed @ needed)].max())


def _interval(days: float, trials: Sequence[tuple[Calibrator, pd.DataFrame]]) -> Interval:
    """Return quantiles of the errors on later hours, relative to a size that grows with the value."""
    observed = np.concatenate([hours.reference for _, hours in trials])
    predicted = np.concatenate([calibrator.values(hours) for calibrator, hours in trials])
    blind = np.concatenate([calibrator.values(without_climate(hours)) for calibrator, hours in trials])
    floor = float(np.abs(observed).mean()) / 2 or 1.0
    errors = (observed - predicted) / (floor + predicted)
    low, high = np.quantile(errors, [(1 - COVERAGE) / 2, (1 + COVERAGE) / 2])
    # Which way the sensor drifted in validation says little of which way it will, so the sides share.
    sides = (np.maximum([-low, high], 0) + np.quantile(np.abs(errors), COVERAGE)) / 2
    below, above = np.hypot(sides, UNSEEN_DRIFT * np.exp(-days / UNSEEN_DRIFT_DAYS))
    widening = rmse(observed, blind) / max(rmse(observed, predicted), 1e-9) - 1
    return Interval(floor, below, above, float(np.clip(widening, 0, 2)), OUTSIDE_WIDENING)
