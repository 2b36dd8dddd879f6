"""When a station's forecast is issued, made up and withdrawn."""

from dataclasses import dataclass, field
from datetime import date, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray

from edgeaq.forecast import baseline
from edgeaq.forecast.days import MIDNIGHT, day_index, day_length, issue_time, persistence_level
from edgeaq.forecast.messages import ForecastMessage, forecast_day
from edgeaq.forecast.model import ForecastModel, lacking
from edgeaq.forecast.outlook import NO_OUTLOOK, Outlook, OutlookUse
from edgeaq.forecast.prediction import Grade, Prediction
from edgeaq.forecast.record import Record
from edgeaq.readings.history import KEPT_HOURS, History
from edgeaq.scales import Scale
from edgeaq.times import DAY, HOUR, hour_start, iso, local_date

ISSUE_HOUR = 20
HOURS_NEEDED = 6  # of PM2.5, before a new station's model has anything to go by
ONE_DAY = timedelta(1)


@dataclass(slots=True)
class ForecastState:
    message: ForecastMessage | None = None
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

    def current(self) -> ForecastMessage | None:
        self._forget_other_scale()
        return self.state.message

    def advance(self, now: float, history: History) -> ForecastMessage | None:
        """The new message, if one is due. A missed issue is made up from the hours before its own time."""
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
        state.message = self._message(issue, today)
        return state.message

    def _forget_other_scale(self) -> None:
        if self.state.message and self.state.message["scale"] != self.scale.name:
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

    def _message(self, issue: Issue, today: date) -> ForecastMessage:
        return ForecastMessage(
            kind="forecast" if issue.predictions[0].lead else "label",
            status="current",
            issued=iso(issue.time, self.zone),
            valid_until=iso(self.state.next_try, self.zone),
            official=False,
            scale=self.scale.name,
            grade=issue.predictions[0].grade,
            model=issue.model,
            outlook=issue.outlook,
            note=issue.note,
            days=[forecast_day(prediction, today, self.scale) for prediction in issue.predictions],
            record=self.state.record.summary(),
        )

    def _withdraw(self) -> ForecastMessage | None:
        state = self.state
        if state.message is None or state.message["status"] == "withdrawn":
            return None
        note = "it is out of date, and the last day has too few hours for a new one"
        state.message = {**state.message, "status": "withdrawn", "days": [], "note": note}
        return state.message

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
