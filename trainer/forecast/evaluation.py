"""A method's forecasts for days after those that it was fitted on, beside the forecasts to beat."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date

import numpy as np
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from edgeaq.errors import UserError
from edgeaq.forecast.auto.learner import Corrected
from edgeaq.forecast.auto.model import shipped
from edgeaq.forecast.days import persistence_level
from edgeaq.forecast.features import FEATURES
from edgeaq.forecast.model import LEVELS, columns_of
from edgeaq.forecast.prediction import LogNormal, Prediction
from edgeaq.quantities import POLLUTANTS
from edgeaq.readings.history import COLUMNS
from trainer.forecast.auto.replay import corrected, daily_drafts
from trainer.forecast.fitting import Fit, examples_for, fit, merged_levels
from trainer.forecast.methods import Method
from trainer.forecast.study import Examples, Study

MODEL = "this model"
WITH_OUTLOOK = "with a simulated outlook"
WITHOUT_WEATHER = "if the weather sensors fail"
PERSISTENCE = "persistence"
CLIMATOLOGY = "climatology"
LOGISTIC = "logistic regression"
AUTO = "auto (no training)"
AUTO_WITH_OUTLOOK = "auto with a simulated outlook"
LEAST_DAYS = 5

_OUTLOOK = columns_of(feature.name for feature in FEATURES if feature.lead)
_WEATHER = columns_of(feature.name for feature in FEATURES if feature.series not in POLLUTANTS)


@dataclass(frozen=True)
class HeldOut:
    """The held-out days of one lead. Levels that the method merges are merged in `chances` and `grades`."""

    lead: int
    dates: list[date]  # of the days that were forecast
    levels: np.ndarray  # as observed, from 1 to 6
    grades: np.ndarray  # counted from 0, as trainer.metrics takes them
    chances: dict[str, np.ndarray]  # a column for each level, by forecaster: MODEL and its rivals
    predictions: list[Prediction]  # the model's
    pm25: np.ndarray  # as observed
    primary: np.ndarray


def held_out(study: Study, method: Method, seed: int = 0, examples: Examples | None = None) -> list[HeldOut]:
    """Return the held-out days of each lead. The fit sees no day from the study's split on.

    `auto` goes on learning through those days, from its past alone, as it does on a device.
    """
    examples = examples or examples_for(study, method, seed)
    earlier = examples[examples.day < study.split - (method.lead if method.classifier else 4)]
    fitted = fit(study, earlier, "held-out", method, seed)
    issues = _real_issues(examples)
    earlier = _real_issues(earlier)
    later = issues[(issues.day >= study.split) & fitted.can_answer(issues.rows)]
    _check_enough(len(later.day))
    inputs = variants(fitted, later.rows)
    autos = {name: _auto(study, fitted, issues.outlook, name, later.day) for name in inputs}
    predictions = {name: fitted.predict(rows, autos[name]) for name, rows in inputs.items()}
    ends = study.rows_at(fitted.card.issue_hour)
    repeated = np.array([_persistence(study, fitted, ends, day) for day in later.day], float)
    results = []
    for place, lead in enumerate(fitted.card.leads):
        chances = {
            name: np.array([each[place].chances for each in rows]) for name, rows in predictions.items()
        }
        chances |= _rivals(fitted, earlier, inputs[MODEL], lead)
        chances[PERSISTENCE] = np.equal.outer(repeated, LEVELS).astype(float)
        if study.grade == "pm25" and lead:
            for name, variant in (AUTO, MODEL), (AUTO_WITH_OUTLOOK, WITH_OUTLOOK):
                if variant in autos:
                    chances[name] = _chances(study, autos[variant], place, chances[variant])
        known = ~np.isnan(later.level[:, lead]) & ~np.isnan(repeated)
        _check_enough(known.sum())
        levels = later.level[known, lead].astype(int)
        results.append(
            HeldOut(
                lead,
                [study.date(day + lead) for day in later.day[known]],
                levels,
                merged_levels(levels, method.merged) - 1,
                {name: _merged(table[known], method.merged) for name, table in chances.items()},
                [predictions[MODEL][row][place] for row in np.flatnonzero(known)],
                later.pm25[known, lead],
                later.primary[known, lead],
            )
        )
    return results


def variants(fitted: Fit, rows: np.ndarray) -> dict[str, np.ndarray]:
    """Return the rows as the model may get them in service, where that makes a difference to it."""
    inputs = {MODEL: _without(rows, _OUTLOOK)}
    if fitted.card.outlook:
        inputs[WITH_OUTLOOK] = rows
    if set(columns_of(column.name for column in fitted.card.inputs)) & set(_WEATHER) - set(_OUTLOOK):
        inputs[WITHOUT_WEATHER] = _without(rows, _WEATHER)
    return inputs


def _check_enough(days: int) -> None:
    if days < LEAST_DAYS:
        raise UserError("the end of the history has too many gaps to score a model on: add more days")


def _real_issues(examples: Examples) -> Examples:
    unshifted = examples[examples.shift == 0]
    return unshifted[np.unique(unshifted.day, return_index=True)[1]]


def _without(rows: np.ndarray, columns: list[int]) -> np.ndarray:
    rows = rows.copy()
    rows[:, columns] = np.nan
    return rows


def _persistence(study: Study, fitted: Fit, ends: np.ndarray, day: int) -> int | None:
    """Return the level that persistence repeats, which for a label is that of the day before."""
    (hours,) = study.windows(ends[[day - fitted.card.is_label]])
    return persistence_level(hours, fitted.card.issue_hour, study.scale, study.grade)


def _rivals(fitted: Fit, earlier: Examples, rows: np.ndarray, lead: int) -> dict[str, np.ndarray]:
    """Return the chances by climatology and a logistic regression, from the model's own days and inputs."""
    earlier = earlier[~np.isnan(earlier.level[:, lead]) & fitted.can_answer(earlier.rows)]
    levels = earlier.level[:, lead].astype(int)
    climatology = np.tile(np.equal.outer(levels, LEVELS).mean(axis=0), (len(rows), 1))
    logistic = climatology.copy()
    if len(set(levels)) > 1:
        steps = (
            SimpleImputer(keep_empty_features=True),
            StandardScaler(),
            LogisticRegression(C=0.1, max_iter=1000),
        )
        regression = make_pipeline(*steps).fit(fitted.inputs(_without(earlier.rows, _OUTLOOK)), levels)
        logistic[:, regression.classes_ - 1] = regression.predict_proba(fitted.inputs(rows))
    return {LOGISTIC: logistic, CLIMATOLOGY: climatology}


def _auto(
    study: Study, fitted: Fit, outlooks: np.ndarray, variant: str, days: np.ndarray
) -> list[Corrected | None]:
    """Return the shipped model's forecast on each of the days, from what one of the `variants` is given."""
    if fitted.card.is_label:
        return [None] * len(days)
    if variant != WITH_OUTLOOK:
        outlooks = np.full_like(outlooks, np.nan)
    if variant == WITHOUT_WEATHER:
        study = replace(study, hours=np.where(np.isin(COLUMNS, POLLUTANTS), study.hours, np.nan))
    by_day = corrected(study, daily_drafts(shipped("days"), study, fitted.card.issue_hour, outlooks))
    return [by_day.get(day) for day in days]


def _chances(study: Study, autos: list[Corrected | None], place: int, otherwise: np.ndarray) -> np.ndarray:
    edges = study.scale.pm25_edges
    return np.array(
        [
            LogNormal(auto.location[place], auto.spread[place]).chances(edges) if auto else row
            for auto, row in zip(autos, otherwise, strict=True)
        ]
    )


def _merged(chances: np.ndarray, merged: Sequence[int]) -> np.ndarray:
    return chances @ np.equal.outer(merged_levels(np.array(LEVELS), merged), LEVELS)
