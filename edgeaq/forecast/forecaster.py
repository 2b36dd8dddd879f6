"""When a station's forecast is issued, made up and withdrawn."""

from dataclasses import dataclass, field
from datetime import date, timedelta
from zoneinfo import ZoneInfo

from edgeaq.forecast import baseline
from edgeaq.forecast.days import (
    MIDNIGHT,
    daily_values,
    day_length,
    graded_pollutants,
    issue_time,
    level_of,
    persistence_level,
)
from edgeaq.forecast.messages import ForecastMessage, forecast_day
from edgeaq.forecast.model import ForecastModel
from edgeaq.forecast.outlook import Outlook
from edgeaq.forecast.prediction import Grade
from edgeaq.forecast.record import Record
from edgeaq.history import KEPT_HOURS, History
from edgeaq.scales import Scale
from edgeaq.times import HOUR, hour_start, iso, local_date

ISSUE_HOUR = 20


@dataclass(slots=True)
class ForecastState:
    message: ForecastMessage | None = None
    day: date | None = None  # of the latest issue
    next_try: int = 0
    outlook: Outlook | None = None
    record: Record = field(default_factory=Record)


class Forecaster:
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
        return self.state.message

    def advance(self, now: float, history: History) -> ForecastMessage | None:
        state = self.state
        if now < state.next_try:
            return None
        hour = self.issue_hour
        today = local_date(now, self.zone)
        while issue_time(today, hour, self.zone) > now:
            today -= timedelta(1)
        due, next_due = issue_time(today, hour, self.zone), issue_time(today + timedelta(1), hour, self.zone)
        state.record.settle(
            local_date(due, self.zone) - timedelta(1), lambda *key: self._observed(history, *key)
        )
        for end in (due, hour_start(now, self.zone)):
            hours = history.window(end, KEPT_HOURS)
            if predictions := baseline.baseline(hours[:, 0], self.scale):
                break
        else:
            state.next_try = end + HOUR
            if state.message is None or state.message["status"] == "withdrawn":
                return None
            state.message = {**state.message, "status": "withdrawn", "days": [], "note": "no recent PM2.5"}
            return state.message
        if persistence := persistence_level(hours, hour, self.scale, "pm25"):
            for prediction in predictions:
                state.record.add(today, prediction, persistence)
        state.next_try = next_due
        state.message = ForecastMessage(
            kind="forecast",
            status="current",
            issued=iso(end, self.zone),
            valid_until=iso(next_due, self.zone),
            official=False,
            scale=self.scale.name,
            grade="pm25",
            model=baseline.NAME,
            outlook="unsupported",
            note="the station has no forecast model",
            days=[forecast_day(prediction, today, self.scale) for prediction in predictions],
            record=state.record.summary(),
        )
        return state.message

    def _observed(self, history: History, day: date, grade: Grade) -> int | None:
        hours = history.window(issue_time(day, MIDNIGHT, self.zone), day_length(day, self.zone))
        return level_of(
            daily_values(hours, self.scale, graded_pollutants(self.scale, grade)), self.scale, grade
        )
