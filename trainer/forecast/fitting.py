"""From a study to a fitted estimator with its card."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from edgeaq.errors import UserError
from edgeaq.forecast.auto.learner import Corrected
from edgeaq.forecast.days import MIDNIGHT, issue_time
from edgeaq.forecast.features import FEATURES
from edgeaq.forecast.model import ForecastCard, columns_of
from edgeaq.forecast.prediction import Prediction
from edgeaq.models.card import Input
from edgeaq.quantities import QUANTITIES
from edgeaq.times import iso
from trainer.forecast import networks
from trainer.forecast.inputs import LEAST_COVERAGE
from trainer.forecast.methods import Method
from trainer.forecast.study import Examples, Study

_UNITS = {feature.name: feature.unit for feature in FEATURES} | {
    f"{name}_day": quantity.unit for name, quantity in QUANTITIES.items()
}


class Fit(NamedTuple):
    estimator: Any
    call: str  # the estimator's method that gives the card's outputs
    card: ForecastCard
    curves: dict[str, np.ndarray]

    def inputs(self, rows: np.ndarray) -> np.ndarray:
        return rows[:, columns_of(column.name for column in self.card.inputs)]

    def can_answer(self, rows: np.ndarray) -> np.ndarray:
        return ~np.isnan(rows[:, columns_of(self.card.required + self.card.required_for_aqi)]).any(axis=1)

    def predict(self, rows: np.ndarray, autos: Sequence[Corrected | None]) -> list[list[Prediction]]:
        """Return each row's predictions, as the daemon blends them with the shipped model's."""
        outputs = getattr(self.estimator, self.call)(self.inputs(rows))
        return [self.card.predictions(*each) for each in zip(rows, outputs, autos, strict=True)]


def examples_for(study: Study, method: Method, seed: int) -> Examples:
    if method.classifier:
        return study.examples(MIDNIGHT, [0], seed)
    return study.examples(study.issue_hour, networks.shifts(study), seed)


def fit(study: Study, examples: Examples, name: str, method: Method, seed: int) -> Fit:
    """Fit a method to some of a study's examples. The card has no scores yet."""
    if method.classifier:
        estimator, call = method.classifier(seed), "predict_proba"
        inputs, fields = _classify(estimator, examples, method)
        curves = getattr(estimator, "curves_", {})
    else:
        (estimator, inputs, fields, curves), call = networks.fit_panel(study, examples, seed), "predict"
    last_day = study.date(min(examples.day[-1] + fields["leads"][-1], study.days - 1))
    period = issue_time(study.first_day, 0, study.zone), issue_time(last_day, MIDNIGHT, study.zone)
    card = ForecastCard(
        method=name,
        seed=seed,
        timezone=study.zone.key,
        period=(iso(period[0], study.zone), iso(period[1], study.zone)),
        inputs=_described(inputs, examples.rows),
        scores={},
        scale=study.scale.name,
        grade=study.grade,
        **fields,
    )
    return Fit(estimator, call, card, curves)


def merged_levels(levels: np.ndarray, merged: Sequence[int]) -> np.ndarray:
    """Return each level as a method that cannot tell the `merged` ones from the one below would name it."""
    for level in sorted(merged, reverse=True):
        levels = np.where(levels == level, level - 1, levels)
    return levels


def _classify(classifier: Any, examples: Examples, method: Method) -> tuple[list[str], networks.CardFields]:
    """Fit on the days that have every input. A gap is never filled, since that would read the future."""
    levels = merged_levels(examples.level[:, method.lead], method.merged)
    names, graded = [], ~np.isnan(levels)
    usable = graded
    for name in method.inputs:
        has = usable & ~np.isnan(examples.rows[:, columns_of([f"{name}_day"])[0]])
        if has.sum() >= LEAST_COVERAGE * graded.sum():
            names.append(f"{name}_day")
            usable = has
    if not names or len(np.unique(levels[usable])) < 2:
        raise UserError(
            "the complete days of the history are all in one of this method's classes, so it has nothing to "
            "learn: use the default method"
        )
    classifier.fit(examples.rows[usable][:, columns_of(names)], levels[usable].astype(int))
    return names, {
        "issue_hour": MIDNIGHT,
        "leads": [method.lead],
        "outputs": [f"level_{level}" for level in classifier.classes_],
        "merged": method.merged,
        "required": names,
    }


def _described(names: list[str], rows: np.ndarray) -> list[Input]:
    values = rows[:, columns_of(names)]
    ranges = zip(names, np.nanmin(values, axis=0).round(3), np.nanmax(values, axis=0).round(3), strict=True)
    return [Input(name=name, unit=_UNITS.get(name, ""), low=low, high=high) for name, low, high in ranges]
