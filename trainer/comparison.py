"""Every method and baseline, fitted to the same earlier time of a file and ranked on the same later time."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import date
from time import perf_counter
from typing import NamedTuple

import numpy as np
from sklearn.metrics import f1_score

from edgeaq.errors import UserError
from edgeaq.forecast.days import MIDNIGHT
from edgeaq.forecast.model import LEVELS
from edgeaq.quantities import QUANTITIES
from edgeaq.times import HOUR, iso
from trainer import calibration, metrics
from trainer.calibration.scoring import formula_guesses
from trainer.estimators.baselines import CLASSIFIERS
from trainer.forecast.evaluation import AUTO, CLIMATOLOGY, LOGISTIC, MODEL, PERSISTENCE, HeldOut, held_out
from trainer.forecast.methods import DEFAULT, METHODS, Method
from trainer.forecast.study import Study
from trainer.report import Grid

# Each baseline forecasts from the inputs of the paper that compares itself with it.
BASELINE_OF = {"plain FNN": "impmspso-fnn", "SVM": "pso-svm"}
LABELLER, FORECASTER = "pso-svm", "paper-bfgs-bp"
# What the default method's own report scores beside it, and their names here.
RIVALS = {
    PERSISTENCE: PERSISTENCE,
    CLIMATOLOGY: CLIMATOLOGY,
    AUTO: AUTO,
    LOGISTIC: f"{LOGISTIC} on {DEFAULT}'s inputs",
}

log = logging.getLogger(__name__)


class Contender(NamedTuple):
    """One forecaster's held-out days."""

    name: str
    issue_hour: int
    days: dict[date, tuple[int, np.ndarray]]  # the observed grade, and its chances for each
    seconds: float | None


def compare_calibrations(pairs: calibration.Pairs, seed: int = 0) -> Grid:
    earlier, later = pairs.split()
    guesses, seconds = formula_guesses(later, pairs.target, pairs.basis), {}
    for name, method in (calibration.METHODS | calibration.BASELINES).items():
        log.info("fitting %s", name)
        started = perf_counter()
        fit = calibration.fit_method(method, earlier, pairs.target, seed)
        seconds[name], guesses[name] = perf_counter() - started, fit.predict(later)

    observed, rows = later.reference, []
    for name, guess in sorted(guesses.items(), key=lambda each: metrics.rmse(observed, each[1])):
        errors = [score(observed, guess) for score in (metrics.rmse, metrics.mae, metrics.bias, metrics.r2)]
        papers = metrics.mape(observed, guess), metrics.scaled_mse(observed, guess, earlier.reference)
        rows.append([name, *errors, *papers, seconds.get(name)])
    note = f"Each was fitted to the {len(earlier):,} hours before. MAPE and scaled MSE are the GA-BP paper's."
    if shift := pairs.alignment.shift // HOUR:
        note += f" The two clocks differ, so the reference's times were moved by {shift:+} h."
    quantity, first, last = (
        QUANTITIES[pairs.target],
        *(iso(start, pairs.zone)[:10] for start in later.index[[0, -1]]),
    )
    return Grid(
        f"{quantity.label} in {quantity.unit}, on {len(later):,} later hours ({first} to {last}), by RMSE",
        ["method", "RMSE", "MAE", "bias", "R²", "MAPE %", "scaled MSE", "seconds"],
        rows,
        note,
        {"MAPE %": ".1f", "scaled MSE": ".4f"},
    )


def compare_grades(study: Study, seed: int = 0) -> Iterator[Grid]:
    """Yield a table of forecasts for the next day, then one of labels for the finished day."""
    forecasters = {name: method for name, method in METHODS.items() if method.lead}
    labellers = {name: method for name, method in METHODS.items() if not method.lead}
    for name, classifier in CLASSIFIERS.items():
        inputs = METHODS[BASELINE_OF.get(name, FORECASTER)].inputs
        forecasters[name] = Method(name, classifier, inputs)
        labellers[name] = replace(METHODS[LABELLER], classifier=classifier)

    contenders, levels, note = _contenders(study, forecasters, seed)
    yield _ranking("Forecasts of the next day's grade", contenders, levels, "RPS", note)
    try:
        contenders, levels, note = _contenders(study, labellers, seed)
    except UserError as error:
        log.info("no labels of the finished day are compared: %s", error)
        return
    note += " These forecast nothing, and the scale's own rule is always right."
    yield _ranking("Labels of the finished day", contenders, levels, "accuracy", note)


def _contenders(
    study: Study, methods: Mapping[str, Method], seed: int
) -> tuple[list[Contender], list[int], str]:
    """Return the contenders, the levels that they all tell apart, and a note of what was left out."""
    merged = tuple(sorted({level for method in methods.values() for level in method.merged}))
    whole_days = study.examples(MIDNIGHT, [0], seed)
    contenders, failures = [], {}
    for name, method in methods.items():
        log.info("fitting %s", name)
        started, examples = perf_counter(), whole_days if method.classifier else None
        try:
            result = held_out(study, replace(method, merged=merged), seed, examples)[0]
        except UserError as error:
            failures[name] = error
            continue
        hour = MIDNIGHT if method.classifier else study.issue_hour
        contenders.append(Contender(name, hour, _days(result, MODEL), perf_counter() - started))
        if name == DEFAULT:
            contenders += [
                Contender(shown, hour, _days(result, rival), None)
                for rival, shown in RIVALS.items()
                if rival in result.chances
            ]
    if not contenders:
        raise next(iter(failures.values()))
    notes = [f"Level {level} counts as {level - 1}." for level in merged]
    notes += [f"{name} is left out: {error}." for name, error in failures.items()]
    return contenders, [level for level in LEVELS if level not in merged], " ".join(notes)


def _days(result: HeldOut, forecaster: str) -> dict[date, tuple[int, np.ndarray]]:
    return dict(zip(result.dates, zip(result.grades, result.chances[forecaster], strict=True), strict=True))


def _ranking(title: str, contenders: Sequence[Contender], levels: list[int], by: str, note: str) -> Grid:
    """Return the table of scores on the days that every contender answered."""
    days = sorted(set.intersection(*(set(contender.days) for contender in contenders)))
    if not days:
        raise UserError("the end of the history has no day with the inputs of every method: add more days")
    kept, scored = np.subtract(levels, 1), []
    for contender in contenders:
        grades, chances = map(np.array, zip(*(contender.days[day] for day in days), strict=True))
        scored.append((contender, _grade_scores(kept.searchsorted(grades), chances[:, kept])))
    scored.sort(key=lambda each: each[1][by] if by == "RPS" else -each[1][by])
    return Grid(
        f"{title}, on {len(days)} later days ({days[0]} to {days[-1]}), by {by}",
        ["method", "issued", *scored[0][1], "seconds"],
        [[each.name, f"{each.issue_hour}:00", *scores.values(), each.seconds] for each, scores in scored],
        f"Seconds are to fit and score. {note}",
        {"RPS": ".4f", "accuracy": ".1%", "mean recall": ".1%"},
    )


def _grade_scores(grades: np.ndarray, chances: np.ndarray) -> dict[str, float]:
    likeliest, is_certain = chances.argmax(axis=1), np.isin(chances, (0, 1)).all()
    return {
        "RPS": metrics.rps(grades, chances),
        "accuracy": metrics.accuracy(grades, likeliest),
        "mean recall": np.nanmean(metrics.accuracy_by_grade(grades, likeliest, chances.shape[1])),
        "F1": f1_score(grades, likeliest, labels=np.unique(grades), average="macro"),
        "MSE": metrics.rmse(grades, likeliest) ** 2,
        "R²": metrics.r2(grades, likeliest),
        "log loss": np.nan if is_certain else metrics.log_loss(grades, chances),
    }
