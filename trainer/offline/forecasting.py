"""The forecasts that the daemon would have issued over a history."""

from collections import deque
from collections.abc import Iterator
from datetime import date, timedelta
from zoneinfo import ZoneInfo

import pandas as pd

from edgeaq.forecast import DailyForecast, Forecaster, ForecastModel, HourlyForecast, Outlook
from edgeaq.forecast.outlook import LEADS, usable_values
from edgeaq.messages.forecast import ForecastMessage, daily_content
from edgeaq.quantities import Values
from edgeaq.readings.history import History
from edgeaq.scales import SCALES
from edgeaq.times import HOUR, local_date
from trainer.offline.history import Hours


def forecaster_for(model: ForecastModel) -> Forecaster:
    """Return a new station's forecaster with the scale and zone that a trained model was made for."""
    return Forecaster(model, SCALES[model.card.scale], ZoneInfo(model.card.timezone))


def replay(
    model: ForecastModel, hours: Hours, outlooks: pd.DataFrame | None = None
) -> Iterator[ForecastMessage]:
    """Yield the messages of a trained model's `daily_forecasts`."""
    forecaster = forecaster_for(model)
    return (daily_content(each, forecaster.zone) for each in daily_forecasts(forecaster, hours, outlooks))


def daily_forecasts(
    forecaster: Forecaster, hours: Hours, outlooks: pd.DataFrame | None = None
) -> Iterator[DailyForecast]:
    """Yield the forecast of each day's issue hour. `outlooks` is the table of `read_outlook`."""
    means = hours.means
    history, waiting = History(), deque(means)
    by_day = {} if outlooks is None else _by_day_of_issue(outlooks)
    # An issue can follow an hour by less than a day, and come on the next date.
    days = {local_date(start, forecaster.zone) + timedelta(later) for start in means for later in (0, 1)}
    for day in sorted(days):
        due = forecaster.due(day)
        if due > hours.end:
            return
        while waiting and waiting[0] < due:
            start = waiting.popleft()
            history.add(start, means[start])
        forecaster.state.outlook = Outlook(due, by_day[day]) if day in by_day else None
        if (forecast := forecaster.daily(due, history)) and forecast.days:
            yield forecast


def hourly_forecasts(forecaster: Forecaster, hours: Hours) -> Iterator[HourlyForecast]:
    """Yield the next 24 hours as they were forecast at the end of each complete hour."""
    history = History()
    for start, means in hours.means.items():
        history.add(start, means)
        if (forecast := forecaster.hourly(start + HOUR, history)) and forecast.hours:
            yield forecast


def _by_day_of_issue(outlooks: pd.DataFrame) -> dict[date, dict[date, Values]]:
    by_day: dict[date, dict[date, Values]] = {}
    for row in outlooks.to_dict("records"):
        if row["lead"] in (0, *LEADS):
            by_day.setdefault(row["date"] - timedelta(row["lead"]), {})[row["date"]] = usable_values(row)
    return by_day
