"""What the shipped forecast would have said on each day of a study, worked out for many days at once."""

from collections.abc import Iterator
from datetime import date

import numpy as np

from edgeaq.forecast.auto.inputs import Inputs, can_issue, day_inputs
from edgeaq.forecast.auto.learner import Corrected, Draft, Learner, drafts
from edgeaq.forecast.auto.model import AutoCard, run
from edgeaq.forecast.outlook import LEADS
from edgeaq.forecast.prediction import logged
from edgeaq.models.model import Model
from trainer.forecast.study import Study

BATCH = 250  # issues, whose windows are in memory at once


def daily_inputs(study: Study, hour: int, outlooks: np.ndarray) -> Iterator[tuple[np.ndarray, Inputs]]:
    """Yield, in batches, the days that have an issue at `hour` and their inputs. `outlooks` is by day."""
    for days in np.array_split(np.arange(study.days), study.days // BATCH + 1):
        windows = study.windows(study.rows_at(hour)[days])
        if (possible := can_issue(windows[..., 0])).any():
            days = days[possible]
            yield (
                days,
                day_inputs(windows[possible], np.full(len(days), hour), study.weekday(days), outlooks[days]),
            )


def daily_drafts(model: Model[AutoCard], study: Study, hour: int, outlooks: np.ndarray) -> dict[int, Draft]:
    """Return the model's answer on each day that has an issue."""
    return {
        day: draft
        for days, inputs in daily_inputs(study, hour, outlooks)
        for day, draft in zip(days.tolist(), drafts(inputs, run(model, inputs), study.scale), strict=True)
    }


def corrected(study: Study, by_day: dict[int, Draft], cams: np.ndarray | None = None) -> dict[int, Corrected]:
    """Return the drafts as a station that learns would correct them. `cams` is logged, by day and lead."""
    learner, came, forecasts = Learner(), logged(study.outcomes[:, 0]).tolist(), {}
    no_cams = np.full(len(LEADS), np.nan)

    def observed(day: date) -> float:
        return came[(day - study.first_day).days]

    for day, draft in by_day.items():
        learner.learn(study.date(day - 1), observed)
        forecasts[day] = learner.correct(draft, study.date(day), no_cams if cams is None else cams[day])
    return forecasts
