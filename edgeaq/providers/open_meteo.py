"""Open-Meteo's forecast and archive APIs (open-meteo.com/en/docs): what to ask, and what an answer means."""

from collections import defaultdict
from datetime import date
from statistics import fmean
from typing import Annotated, Any
from zoneinfo import ZoneInfo

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from edgeaq.errors import UserError
from edgeaq.forecast.outlook import LEADS, RECENT_HOURS, usable_weather
from edgeaq.quantities import WEATHER, Values
from edgeaq.times import HOUR, iso, local_date

SOURCE = "Weather data by Open-Meteo.com (CC BY 4.0)"
FORECAST_URL = "https://api.open-meteo.com/v1/forecast"
ARCHIVE_URL = "https://archive-api.open-meteo.com/v1/archive"
VARIABLES = {
    "temperature": "temperature_2m",
    "humidity": "relative_humidity_2m",
    "pressure": "surface_pressure",
    "wind_speed": "wind_speed_10m",
    "precipitation": "precipitation",
}
# One day more than a forecast reads, so that an outlook from before midnight still serves after it.
DAYS_AHEAD = len(LEADS) + 1
HOURS_NEEDED = 20  # for a mean


class _Hourly(BaseModel):
    model_config = ConfigDict(defer_build=True, extra="allow")

    __pydantic_extra__: dict[str, list[float | None]]
    time: list[Annotated[int, Field(ge=-(2**31), le=2**33)]]


class _Answer(BaseModel):
    model_config = ConfigDict(defer_build=True)

    hourly: _Hourly


def query(latitude: float, longitude: float, period: tuple[date, date] | None = None) -> dict[str, object]:
    """Hours are asked for in UTC, since the API applies one offset to a whole answer, even across DST."""
    days = (
        {"start_date": period[0], "end_date": period[1]}
        if period
        else {"past_days": RECENT_HOURS // 24 + 1, "forecast_days": DAYS_AHEAD + 3}
    )
    return {
        "latitude": latitude,
        "longitude": longitude,
        "hourly": ",".join(VARIABLES.values()),
        "wind_speed_unit": "ms",
        "timeformat": "unixtime",
        **days,
    }


def hourly_means(answer: bytes) -> dict[int, Values]:
    """By the start of each hour. Open-Meteo gives rain for the hour before a time, and the rest at it."""
    try:
        hourly = _Answer.model_validate_json(answer).hourly
        columns = [(hourly.model_extra or {})[variable] for variable in VARIABLES.values()]
        at = {
            time: usable_weather(dict(zip(VARIABLES, values, strict=True)))
            for time, *values in zip(hourly.time, *columns, strict=True)
        }
    except (ValidationError, KeyError, ValueError):
        raise UserError("the answer is not Open-Meteo's hourly weather") from None
    hours = {}
    for start, first in at.items():
        last = at.get(start + HOUR, {})
        means = {
            name: last[name] if name == "precipitation" else (first[name] + last[name]) / 2
            for name in last
            if name in first
        }
        if means:
            hours[start] = means
    return hours


def outlook_message(hours: dict[int, Values], now: float, zone: ZoneInfo) -> dict[str, Any]:
    """An OutlookMessage. It starts with today, for an issue of last night that has to be made up."""
    today, by_day = local_date(now, zone), defaultdict(list)
    for start, means in sorted(hours.items()):
        by_day[local_date(start, zone)].append(means)
    days = [
        {"date": day.isoformat(), **means}
        for day, its_hours in by_day.items()
        if 0 <= (day - today).days <= DAYS_AHEAD and (means := _means(its_hours))
    ]
    if len(days) <= len(LEADS):
        raise UserError(
            f"the answer does not cover the {len(LEADS)} days after {today}: check this device's clock"
        )
    recent = [means for start, means in hours.items() if 0 < now - start <= RECENT_HOURS * HOUR]
    return {"issued": iso(now // 1, zone), "source": SOURCE, "recent": _means(recent), "days": days}


def _means(hours: list[Values]) -> Values:
    columns = {name: [means[name] for means in hours if name in means] for name in WEATHER}
    return {name: round(fmean(values), 3) for name, values in columns.items() if len(values) >= HOURS_NEEDED}
