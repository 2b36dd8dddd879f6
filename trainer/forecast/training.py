"""From a study to a model file and its report."""

import logging
from dataclasses import dataclass

import numpy as np
from msgspec import structs

from edgeaq.forecast.model import ForecastCard
from trainer.export import export_model
from trainer.forecast.evaluation import held_out, variants
from trainer.forecast.fitting import examples_for, fit
from trainer.forecast.methods import DEFAULT, METHODS
from trainer.forecast.report import card_scores, forecast_report, skill_grid
from trainer.forecast.study import Study
from trainer.report import Grid, Report

VERIFIED_ROWS = 1000

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TrainedForecast:
    content: bytes
    card: ForecastCard
    report: Report
    skill: Grid


def train_forecast(study: Study, method: str = DEFAULT, seed: int = 0) -> TrainedForecast:
    """Score the method on the study's later days, then fit it to all of them. Writes no file."""
    examples = examples_for(study, METHODS[method], seed)
    log.info("fitting %s to the days before %s, to score it on the rest", method, study.date(study.split))
    results = held_out(study, METHODS[method], seed, examples)
    log.info("fitting %s to all %d graded days", method, len(study.graded_days))
    fitted = fit(study, examples, method, METHODS[method], seed)
    card = structs.replace(fitted.card, scores=card_scores(results))
    rows = examples.rows[fitted.can_answer(examples.rows)]
    rows = rows[:: len(rows) // VERIFIED_ROWS + 1]
    samples = np.vstack([fitted.inputs(each) for each in variants(fitted, rows).values()])
    content = export_model(fitted.estimator, card, samples, fitted.call)
    return TrainedForecast(
        content, card, forecast_report(study, card, results, fitted.curves), skill_grid(results)
    )
