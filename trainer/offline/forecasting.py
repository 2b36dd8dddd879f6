"""The forecasts that the daemon would have issued over a history."""

from collections import deque
from collections.abc import Iterator
from datetime import date, timedelta
from zoneinfo import ZoneInfo

import pandas as pd

from edgeaq.forecast import Forecaster, ForecastModel, Outlook
from edgeaq.forecast.days import issue_time
from edgeaq.forecast.outlook import LEADS, usable_weather
from edgeaq.messages.forecast import ForecastMessage
from edgeaq.quantities import Values
from edgeaq.readings.history import History
from edgeaq.scales import SCALES
from edgeaq.times import local_date
from trainer.offline.history import Hours


def replay(
    model: ForecastModel, hours: Hours, outlooks: pd.DataFrame | None = None
) -> Iterator[ForecastMessage]:
    """`outlooks` is the table of `read_outlook`."""
    means = hours.means
    zone, hour = ZoneInfo(model.card.timezone), model.card.issue_hour
    forecaster, history, waiting = Forecaster(model, SCALES[model.card.scale], zone), History(), deque(means)
    by_day = {} if outlooks is None else _by_day_of_issue(outlooks)
    # An issue can follow an hour by less than a day, and come on the next date.
    days = {local_date(start, zone) + timedelta(later) for start in means for later in (0, 1)}
    for day in sorted(days):
        due = issue_time(day, hour, zone)
        if due > hours.end:
            return
        while waiting and waiting[0] < due:
            start = waiting.popleft()
            history.add(start, means[start])
        forecaster.state.outlook = Outlook(due, by_day[day]) if day in by_day else None
        if (message := forecaster.advance(due, history)) and message["status"] == "current":
            yield message


def _by_day_of_issue(outlooks: pd.DataFrame) -> dict[date, dict[date, Values]]:
    by_day: dict[date, dict[date, Values]] = {}
    for row in outlooks.to_dict("records"):
        if row["lead"] in LEADS:
            by_day.setdefault(row["date"] - timedelta(row["lead"]), {})[row["date"]] = usable_weather(row)
    return by_day
