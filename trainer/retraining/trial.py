"""Fits a challenger to the data before a trial, and sets it against the deployed model on the trial."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from datetime import date, timedelta

import numpy as np
import pandas as pd
from scipy.stats import sem

from edgeaq.calibration.alignment import correlation
from edgeaq.calibration.methods import CalibrationCard, Trained
from edgeaq.errors import UserError
from edgeaq.forecast import ISSUE_HOUR, ForecastModel
from edgeaq.forecast.days import MIDNIGHT
from edgeaq.models.model import Model
from edgeaq.readings.history import KEPT_HOURS
from edgeaq.times import DAY, HOUR, local_date, local_time, parse_zone
from trainer.calibration.assessment import training_period
from trainer.calibration.methods import CANDIDATES, METHODS
from trainer.calibration.pairing import FEWEST_HOURS, Pairs, all_pairs
from trainer.calibration.scoring import estimates
from trainer.calibration.training import train_on_pairs
from trainer.forecast.methods import METHODS as FORECAST_METHODS
from trainer.forecast.study import LEAST_DAYS, Study, prepare
from trainer.forecast.training import train_forecast
from trainer.metrics import rmse, rps
from trainer.offline.forecasting import replay
from trainer.offline.history import Hours, kept_hours
from trainer.report import Report
from trainer.retraining.gathering import JobData, TooEarly
from trainer.retraining.screening import is_doubtful
from trainer.tables import Table

CALIBRATION_TRIAL_DAYS = 7
FEWEST_TRIAL_HOURS = 48
FORECAST_TRIAL_DAYS = 90  # a day gives one outcome, not 24
FEWEST_TRIAL_DAYS = 30
MOST_DOUBTED = 0.5  # of the newest hours: beyond it, the fault is no longer that of a few units or days
# The share by which a challenger's error must be lower. Two forecasts differ less, as each is blended with
# the shipped one.
MARGINS = {"RMSE": 0.05, "RPS": 0.02}
STANDARD_ERRORS = 1.3  # of the mean daily gain. A gain that comes of one day alone reaches 1


class DoubtfulData(UserError):
    """The newest data looks faulty, and someone must look at it before a model is fitted to it."""


@dataclass(frozen=True)
class Trial:
    """Both models' errors on days that neither was fitted to."""

    measure: str
    deployed: float
    challenger: float
    gains: list[float]  # for each day, by how much the challenger's loss was lower

    @property
    def days(self) -> int:
        return len(self.gains)

    @property
    def days_won(self) -> int:
        return sum(gain > 0 for gain in self.gains)

    @property
    def is_won(self) -> bool:
        is_steady = self.days > 1 and np.mean(self.gains) > STANDARD_ERRORS * sem(self.gains)
        return bool(is_steady and self.challenger < (1 - MARGINS[self.measure]) * self.deployed)


@dataclass(frozen=True)
class Challenge:
    trial: Trial
    content: bytes  # the very file that stood the trial
    report: Report
    left_out: dict[str, str] = field(default_factory=dict)  # the fault of each unit that was left out


def challenge(data: JobData) -> Challenge:
    return _challenge_forecast(data) if data.kind == "forecast" else _challenge_calibration(data)


def _challenge_calibration(data: JobData) -> Challenge:
    deployed = Trained(Model(data.deployed, CalibrationCard)) if data.deployed else None
    target = deployed.target if deployed else "pm25"
    method = data.job.method or (deployed.card.method if deployed else None)
    _check_method(method, METHODS)
    if method in CANDIDATES and not data.job.method:
        method = None  # validation chose it, and may choose again

    _require_hours(_referenced_hours(data, target), FEWEST_HOURS + FEWEST_TRIAL_HOURS, "beside a reference")
    span = (data.job.trial_days or CALIBRATION_TRIAL_DAYS) * DAY
    pairs = _trusted_pairs(data, target, deployed, span)
    starts = pairs.frame.index.unique()
    _require_hours(len(starts), FEWEST_HOURS + FEWEST_TRIAL_HOURS, "beside a reference")
    # A short record is not all spent on the trial.
    cut = max(starts[-1] + HOUR - span, starts[max(FEWEST_HOURS, len(starts) * 2 // 3)])
    cut = max(cut, training_period(deployed.card)[1] if deployed else 0)
    earlier, later = pairs.frame[pairs.frame.index < cut], pairs.frame[pairs.frame.index >= cut]
    _require_hours(later.index.nunique(), FEWEST_TRIAL_HOURS, "that the deployed model has not seen")

    training = train_on_pairs(replace(pairs, frame=earlier), method, deployed.card.seed if deployed else 0)
    old = estimates(deployed, later)[:, 0] if deployed else later[target].to_numpy()
    new = estimates(training.calibration, later)[:, 0]
    truth = later["reference"].to_numpy()
    gains = pd.Series((old - truth) ** 2 - (new - truth) ** 2).groupby((later.index - cut) // DAY).sum()
    trial = Trial("RMSE", rmse(truth, old), rmse(truth, new), gains.tolist())
    return Challenge(trial, training.content, training.report, pairs.left_out)


def _trusted_pairs(data: JobData, target: str, deployed: Trained | None, span: int) -> Pairs:
    """Return the job's pairs, less those that the other units or the deployed model contradict.

    Raise DoubtfulData if that leaves too little of the newest `span` seconds.
    """
    pairs = all_pairs(data.tables, data.companion, target).without_odd_units()
    if pairs.stuck_until > pairs.frame.index[-1] + span // 2:
        raise DoubtfulData("the reference is stuck at one value: check the monitor")
    if deployed and not data.is_trusted:
        is_recent = pairs.frame.index > pairs.frame.index[-1] - span
        modelled, hours = estimates(deployed, pairs.frame)[:, 0], pairs.frame
        doubtful = is_doubtful(hours, modelled, target)
        if doubtful[is_recent].mean() > MOST_DOUBTED:
            observed, expected = hours.reference.to_numpy()[is_recent], modelled[is_recent]
            raise DoubtfulData(
                f"in the newest days the reference reads {observed.mean():.3g} and the model "
                f"{expected.mean():.3g}, with r = {correlation(observed, expected):.2f}: check the monitor "
                "and the sensor, and if both are sound, run again with --trust-data"
            )
        pairs = pairs.without(doubtful, "hours in stretches that contradicted the deployed model")
    pairs.require_fit()
    return pairs


def _referenced_hours(data: JobData, target: str) -> int:
    """Return a bound on the paired hours, which tells a young station from files that do not match."""
    name, counts = f"reference_{target}", []
    for unit in data.tables.values():
        referenced = unit.frame if data.companion else unit.frame.filter([name]).dropna(how="all")
        counts.append(referenced.index.floor("h").nunique())
    if data.job.files and not data.companion and not any(counts):
        raise UserError(f"the files have no {name}: give the job the monitor's files as reference = [...]")
    return max(counts)


def _challenge_forecast(data: JobData) -> Challenge:
    deployed, (history,) = ForecastModel(data.deployed or b""), data.tables.values()
    card, zone = deployed.card, parse_zone(deployed.card.timezone)
    method = data.job.method or card.method
    _check_method(method, FORECAST_METHODS)
    hours = kept_hours(history, zone)
    days = len({local_date(start, zone) for start in hours.means})
    if days < LEAST_DAYS + 2 * FEWEST_TRIAL_DAYS:
        raise TooEarly(f"{days} days of history; it takes {LEAST_DAYS + 2 * FEWEST_TRIAL_DAYS}")
    span = timedelta(min(data.job.trial_days or FORECAST_TRIAL_DAYS, days // 3))
    first_day = max(
        local_date(hours.end - HOUR, zone) - span, local_date(training_period(card)[1] + DAY - 1, zone)
    )
    cut = local_time(first_day, zone)

    def study_of(table: Table) -> Study:
        hour = ISSUE_HOUR if card.issue_hour == MIDNIGHT else card.issue_hour
        return prepare(table, card.scale, card.grade, hour, data.companion)

    study = study_of(history)
    outcomes = study.examples(card.issue_hour, [0], card.seed)
    levels = {study.date(day): level for day, level in zip(outcomes.day, outcomes.level[:, 0], strict=True)}
    needed = {start: means for start, means in hours.means.items() if start >= cut - KEPT_HOURS * HOUR}
    recent, fewest = replace(hours, means=needed), min(FEWEST_TRIAL_DAYS, span.days)
    old = _forecast_errors(deployed, recent, levels, first_day)
    if old.index.get_level_values("date").nunique() < fewest:
        raise TooEarly(f"it takes {fewest} graded days that the deployed model has not seen")

    trained = train_forecast(study_of(_before(history, cut)), method, card.seed)
    # Past outlooks are not kept, so the trial cannot see such a loss.
    if lost := set(card.outlook) - set(trained.card.outlook):
        raise UserError(
            f"a new model would lose the outlook's {', '.join(sorted(lost))}: give the job weather"
        )
    new = _forecast_errors(ForecastModel(trained.content), recent, levels, first_day)
    old, new = old.align(new, join="inner")
    gains = (old - new).groupby("date").sum()
    trial = Trial("RPS", old.mean(), new.mean(), gains.tolist())
    return Challenge(trial, trained.content, trained.report)


def _forecast_errors(
    model: ForecastModel, hours: Hours, levels: dict[date, float], first_day: date
) -> pd.Series:
    """Return the ranked probability score of each forecast that the daemon would issue, by date and lead."""
    rows = []
    for message in replay(model, hours):
        for day in message["days"]:
            when = date.fromisoformat(day["date"])
            if when >= first_day and levels.get(when, np.nan) >= 1:
                rows.append((when, day["lead"], rps([levels[when] - 1], np.array([day["probabilities"]]))))
    return pd.DataFrame(rows, columns=["date", "lead", "error"]).set_index(["date", "lead"])["error"]


def _before(table: Table, cut: int) -> Table:
    return replace(table, frame=table.frame[table.frame.index < pd.Timestamp(cut, unit="s", tz="UTC")])


def _require_hours(hours: int, needed: int, kind: str) -> None:
    if hours < needed:
        raise TooEarly(f"{hours} hours {kind}; it takes {needed}")


def _check_method(method: str | None, methods: Collection[str]) -> None:
    if method is not None and method not in methods:
        raise UserError(f"no method {method!r}: give the job one of {', '.join(methods)}")
