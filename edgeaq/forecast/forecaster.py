"""When a station's forecast is issued, made up and withdrawn."""

from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray

from edgeaq.forecast import baseline
from edgeaq.forecast.days import MIDNIGHT, day_index, day_length, issue_time, persistence_level
from edgeaq.forecast.events import DailyForecast, DayAhead, Forecast
from edgeaq.forecast.model import ForecastModel, lacking
from edgeaq.forecast.outlook import NO_OUTLOOK, Outlook, OutlookUse
from edgeaq.forecast.prediction import POLLUTED_LEVEL, Grade, Prediction
from edgeaq.forecast.record import Record
from edgeaq.readings.history import KEPT_HOURS, History
from edgeaq.scales import Scale
from edgeaq.times import DAY, HOUR, hour_start, local_date

ISSUE_HOUR = 20
HOURS_NEEDED = 6  # of PM2.5, before a new station's model has anything to go by
ONE_DAY = timedelta(1)


@dataclass(slots=True)
class ForecastState:
    daily: DailyForecast | None = None
    next_try: int = 0
    outlook: Outlook | None = None
    record: Record = field(default_factory=Record)


class Issue(NamedTuple):
    time: int
    predictions: list[Prediction]
    model: str = baseline.NAME
    outlook: OutlookUse = "unsupported"
    note: str | None = None


class Forecaster:
    """One station's forecast. A model issues at the hour that it was made for."""

    def __init__(
        self, model: ForecastModel | None, scale: Scale, zone: ZoneInfo, issue_hour: int = ISSUE_HOUR
    ) -> None:
        self.model = model
        self.scale = scale
        self.zone = zone
        self.issue_hour = issue_hour
        self.state = ForecastState()

    def take_outlook(self, outlook: Outlook) -> None:
        self.state.outlook = outlook

    def published(self) -> list[Forecast]:
        """Return what was issued earlier and is still to be shown, for a broker that may have lost it."""
        self._forget_other_scale()
        return [self.state.daily] if self.state.daily else []

    def issue(self, now: float, history: History) -> list[Forecast]:
        """Return the forecasts that have become due by `now`, which is the time by the station's readings."""
        daily = self._daily(now, history)
        return [daily] if daily else []

    def current(self) -> Any:  # goes once Station calls `published`
        from edgeaq.messages.forecast import daily_content

        self._forget_other_scale()
        return self.state.daily and daily_content(self.state.daily, self.zone)

    def advance(self, now: float, history: History) -> Any:  # goes once Station calls `issue`
        return self._daily(now, history) and self.current()

    def _daily(self, now: float, history: History) -> DailyForecast | None:
        """Return the new forecast, if one is due. A missed one is made up from the hours before its time."""
        self._forget_other_scale()
        state = self.state
        if state.next_try - 2 * DAY < now < state.next_try:  # further back, a wrong clock has been put right
            return None
        today = local_date(now, self.zone)
        while self._due(today) > now:
            today -= ONE_DAY
        due = self._due(today)
        last_whole_day = local_date(due, self.zone) - ONE_DAY
        state.record.settle(last_whole_day, lambda day, grade: self._observed(history, day, grade))
        hours = history.window(due, KEPT_HOURS)
        if self.model:
            issue = self._by_model(self.model, hours, today, due)
            state.next_try = self._due(today + ONE_DAY)
        else:
            issue = self._by_baseline(hours, today, due)
            if not issue:  # a new station need not wait for the evening
                latest = hour_start(now, self.zone)
                issue = self._by_baseline(history.window(latest, KEPT_HOURS), today, latest)
                state.next_try = latest + HOUR
            if issue:
                state.next_try = self._due(today + ONE_DAY)
        if not issue:
            return self._withdraw()
        if issue.time == due:
            self._keep_for_scoring(issue.predictions, hours, today)
        state.daily = self._forecast(issue, today)
        return state.daily

    def _forget_other_scale(self) -> None:
        if self.state.daily and self.state.daily.scale != self.scale.name:
            self.state = ForecastState(outlook=self.state.outlook)

    @property
    def _hour(self) -> int:
        return self.model.card.issue_hour if self.model else self.issue_hour

    def _due(self, day: date) -> int:
        return issue_time(day, self._hour, self.zone)

    def _by_baseline(
        self,
        hours: NDArray[np.float64],
        today: date,
        time: int,
        why: str | None = "the station has no forecast model",
    ) -> Issue | None:
        hour = self._hour + (time - self._due(today)) // HOUR
        predictions = baseline.baseline(hours[:, 0], hour, self.scale)
        return Issue(time, predictions, note=why) if predictions else None

    def _by_model(
        self, model: ForecastModel, hours: NDArray[np.float64], today: date, due: int
    ) -> Issue | None:
        card, outlook = model.card, self.state.outlook
        if np.count_nonzero(~np.isnan(hours[:, 0])) < HOURS_NEEDED:
            return None
        use: OutlookUse = "unsupported"
        if card.outlook:
            use = outlook.use(today, due, card.outlook) if outlook else "absent"
        row = model.inputs(
            hours, today, self.zone, outlook.after(today) if outlook and use == "used" else NO_OUTLOOK
        )
        note = card.shortcoming(row)
        if not lacking(row, card.required):
            if predictions := model.predict(row):
                return Issue(due, predictions, model.name, use, note)
            note = "the model gave no usable answer"
        return None if card.is_label else self._by_baseline(hours, today, due, note)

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

    def _observed(self, history: History, day: date, grade: Grade) -> int | None:
        hours = history.window(issue_time(day, MIDNIGHT, self.zone), day_length(day, self.zone))
        index = day_index(hours, self.scale, grade)
        return index.level if index else None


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
