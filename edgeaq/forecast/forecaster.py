"""When a station's forecasts are issued, made up and withdrawn, and by which model."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from math import nan
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray

from edgeaq.forecast.auto.arrays import HOURS
from edgeaq.forecast.auto.inputs import can_issue, day_inputs, hour_inputs
from edgeaq.forecast.auto.learner import Corrected, Learner, drafts
from edgeaq.forecast.auto.model import distribution, run, shipped
from edgeaq.forecast.days import MIDNIGHT, daily_values, day_index, day_length, issue_time, persistence_level
from edgeaq.forecast.events import DailyForecast, DayAhead, Forecast, HourlyForecast
from edgeaq.forecast.model import ForecastModel, lacking
from edgeaq.forecast.outlook import LEADS, NO_OUTLOOK, Outlook, OutlookUse
from edgeaq.forecast.prediction import (
    POLLUTED_LEVEL,
    Grade,
    LogNormal,
    Prediction,
    figures,
    logged,
    pm25_prediction,
)
from edgeaq.forecast.record import Record
from edgeaq.readings.history import KEPT_HOURS, History
from edgeaq.scales import Scale
from edgeaq.times import DAY, HOUR, hour_start, local_date, local_time

ISSUE_HOUR = 20
HOURS_NEEDED = 6  # of PM2.5, before a new station's trained model has anything to go by
MOST_SILENCE = 6  # hours without PM2.5, after which the hourly forecast is withdrawn
MOST_STEP_BACK = 2 * DAY  # A time that is further behind the last issue comes of a clock that was put right.
ONE_DAY = timedelta(1)


@dataclass(slots=True)
class ForecastState:
    daily: DailyForecast | None = None
    next_try: int = 0
    outlook: Outlook | None = None
    record: Record = field(default_factory=Record)
    learner: Learner = field(default_factory=Learner)
    has_hourly: bool = False  # whether there is an hourly forecast to withdraw
    moved: int = 0  # when the station came to the place that the record and the learner describe


class Issue(NamedTuple):
    time: int
    predictions: list[Prediction]
    model: str
    outlook: OutlookUse
    note: str | None


class Forecaster:
    """One station's forecasts. The shipped model gives the hours, and without a trained `model` the days.

    A trained model issues at the hour that it was made for.
    """

    def __init__(
        self, model: ForecastModel | None, scale: Scale, zone: ZoneInfo, issue_hour: int = ISSUE_HOUR
    ) -> None:
        self.model = model
        self.scale = scale
        self.zone = zone
        self.issue_hour = issue_hour
        self.state = ForecastState()
        self._next_hour = 0

    def take_outlook(self, outlook: Outlook) -> None:
        self.state.outlook = outlook

    def take_move(self, time: int) -> None:
        """Forget what was learnt at an earlier place, and have its forecast replaced or withdrawn."""
        state = self.state
        if time > state.moved:
            self.state = ForecastState(
                daily=state.daily, outlook=state.outlook, has_hourly=state.has_hourly, moved=time
            )

    def take_late_hours(self, now: float, history: History) -> None:
        """Have the hourly forecast made again, and a missing daily one, if the history now reaches `now`."""
        state = self.state
        if can_issue(history.window(hour_start(now, self.zone), HOURS)[:, 0], MOST_SILENCE):
            self._next_hour = 0
            if not (state.daily and state.daily.days):
                state.next_try = 0

    def published(self) -> list[Forecast]:
        """Return what was issued earlier and is still to be shown, for a broker that may have lost it."""
        self._forget_other_scale()
        return [self.state.daily] if self.state.daily else []

    def issue(self, now: float, history: History) -> list[Forecast]:
        """Return the forecasts that have become due by `now`, which is the time by the station's readings."""
        return [each for each in (self.daily(now, history), self.hourly(now, history)) if each]

    def daily(self, now: float, history: History) -> DailyForecast | None:
        """Return the next days, if they are due. A missed issue is made up from the hours before its time."""
        self._forget_other_scale()
        state = self.state
        if state.next_try - MOST_STEP_BACK < now < state.next_try:
            return None
        today = local_date(now, self.zone)
        while self.due(today) > now:
            today -= ONE_DAY
        due, latest = self.due(today), hour_start(now, self.zone)
        last_whole_day = local_date(due, self.zone) - ONE_DAY
        state.record.settle(last_whole_day, lambda day, grade: self._level(history, day, grade))
        state.learner.learn(last_whole_day, lambda day: self._logged_pm25(history, day))
        hours = history.window(due, KEPT_HOURS)
        if issue := self._on_time(hours, today):
            self._keep_for_scoring(issue.predictions, hours, today)
        elif latest > due:  # a new station need not wait for the evening
            hours = history.window(latest, HOURS)
            issue = self._by_auto(self._auto(hours, today, latest), today, latest)
        if not issue:
            state.next_try = latest + HOUR
            return self._withdraw()
        state.next_try = self.due(today + ONE_DAY)
        state.daily = self._forecast(issue, today)
        return state.daily

    def hourly(self, now: float, history: History) -> HourlyForecast | None:
        """Return the next 24 hours, once in each hour."""
        if self._next_hour - MOST_STEP_BACK < now < self._next_hour:
            return None
        start, had_hourly = hour_start(now, self.zone), self.state.has_hourly
        self._next_hour = start + HOUR
        pm25 = history.window(start, HOURS)[None, :, 0]
        self.state.has_hourly = bool(can_issue(pm25[0], MOST_SILENCE))
        if not self.state.has_hourly:
            return HourlyForecast(start, shipped("hours").name, []) if had_hourly else None
        model, today = shipped("hours"), local_date(start, self.zone)
        inputs = hour_inputs(pm25, *self._calendar(today, start))
        (locations,), (spreads,) = distribution(run(model, inputs), inputs.level)
        return HourlyForecast(start, model.name, figures(locations, spreads))

    def due(self, day: date) -> int:
        """Return when the forecast for the days after `day` is issued."""
        return issue_time(day, self._hour, self.zone)

    @property
    def _hour(self) -> int:
        return self.model.card.issue_hour if self.model else self.issue_hour

    def _forget_other_scale(self) -> None:
        state = self.state
        if state.daily and state.daily.scale != self.scale.name:
            self.state = ForecastState(outlook=state.outlook, has_hourly=state.has_hourly, moved=state.moved)

    def _on_time(self, hours: NDArray[np.float64], today: date) -> Issue | None:
        """Issue by the trained model, or by the shipped one where there is none or it cannot answer."""
        model, due = self.model, self.due(today)
        auto = self._auto(hours, today, due)
        if not model or np.count_nonzero(~np.isnan(hours[:, 0])) < HOURS_NEEDED:
            return self._by_auto(auto, today, due)
        card = model.card
        use, outlook = (
            self._outlook(today, due, card.outlook) if card.outlook else ("unsupported", NO_OUTLOOK)
        )
        row = model.inputs(hours, today, self.zone, outlook)
        note = card.shortcoming(row)
        if not lacking(row, card.required):
            if predictions := model.predict(row, auto):
                if auto and card.auto_share and use != "used":
                    use, _ = self._outlook(today, due)
                return Issue(due, predictions, model.name, use, note)
            note = "the model gave no usable answer"
        return self._by_auto(auto, today, due, note)

    def _auto(self, hours: NDArray[np.float64], today: date, time: int) -> Corrected | None:
        """Return the shipped model's forecast from the hours before `time`, as this station corrects it."""
        if not can_issue(hours[:, 0]) or (self.model and self.model.card.is_label):
            return None
        inputs = day_inputs(hours[None], *self._calendar(today, time), self._outlook(today, time)[1][None])
        (draft,) = drafts(inputs, run(shipped("days"), inputs), self.scale)
        outlook = self.state.outlook
        cams = outlook.pm25(today) if outlook and outlook.is_fresh(time) else [nan] * len(LEADS)
        return self.state.learner.correct(draft, today, logged(cams))

    def _by_auto(
        self, auto: Corrected | None, today: date, time: int, note: str | None = None
    ) -> Issue | None:
        if not auto:
            return None
        outcomes = map(LogNormal, auto.location.tolist(), auto.spread.tolist())
        predictions = [pm25_prediction(*pair, self.scale) for pair in zip(LEADS, outcomes, strict=True)]
        return Issue(time, predictions, shipped("days").name, self._outlook(today, time)[0], note)

    def _outlook(
        self, today: date, time: int, needed: Collection[str] = ()
    ) -> tuple[OutlookUse, NDArray[np.float64]]:
        """Return whether the outlook is of use for an issue at `time`, and its table if so."""
        if not (outlook := self.state.outlook):
            return "absent", NO_OUTLOOK
        use = outlook.use(today, time, needed)
        return use, outlook.around(today) if use == "used" else NO_OUTLOOK

    def _calendar(self, day: date, time: int) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Return the hours from the start of `day` to `time`, and its weekday, as arrays of one issue."""
        return np.array([(time - local_time(day, self.zone)) // HOUR]), np.array([day.weekday()])

    def _forecast(self, issue: Issue, today: date) -> DailyForecast:
        return DailyForecast(
            issued=issue.time,
            valid_until=self.state.next_try,
            scale=self.scale.name,
            grade=issue.predictions[0].grade,
            is_label=not issue.predictions[0].lead,
            model=issue.model,
            outlook=issue.outlook,
            note=issue.note,
            days=[_day_ahead(prediction, today, self.scale) for prediction in issue.predictions],
            record=self.state.record.summary(),
        )

    def _withdraw(self) -> DailyForecast | None:
        state = self.state
        if state.daily is None or not state.daily.days:
            return None
        note = "it is out of date, and the last day has too few hours for a new one"
        state.daily = replace(state.daily, days=[], note=note)
        return state.daily

    def _keep_for_scoring(
        self, predictions: list[Prediction], hours: NDArray[np.float64], today: date
    ) -> None:
        first = predictions[0]
        if first.lead and (persistence := persistence_level(hours, self._hour, self.scale, first.grade)):
            for prediction in predictions:
                self.state.record.add(today, prediction, persistence)

    def _hours_of(self, history: History, day: date) -> NDArray[np.float64]:
        return history.window(issue_time(day, MIDNIGHT, self.zone), day_length(day, self.zone))

    def _level(self, history: History, day: date, grade: Grade) -> int | None:
        index = day_index(self._hours_of(history, day), self.scale, grade)
        return index.level if index else None

    def _logged_pm25(self, history: History, day: date) -> float:
        return float(
            logged(daily_values(self._hours_of(history, day), self.scale, ["pm25"]).get("pm25", nan))
        )


def _day_ahead(prediction: Prediction, today: date, scale: Scale) -> DayAhead:
    return DayAhead(
        date=today + timedelta(prediction.lead),
        lead=prediction.lead,
        level=prediction.level,
        top_level=prediction.top_level,
        chances=[round(chance, 4) for chance in prediction.chances],
        chance_polluted=round(sum(prediction.chances[POLLUTED_LEVEL - 1 :]), 4),
        pm25=prediction.pm25,
        primary=prediction.primary if prediction.level > 1 or scale.primary_above < 0 else None,
    )
