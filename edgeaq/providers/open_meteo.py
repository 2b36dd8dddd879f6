"""Open-Meteo's weather and air-quality APIs (open-meteo.com/en/docs): what to ask, and what answers mean."""

from collections import defaultdict
from collections.abc import Mapping
from datetime import date
from statistics import fmean
from typing import cast
from urllib.parse import parse_qsl, urlsplit
from zoneinfo import ZoneInfo

import msgspec

from edgeaq.errors import UserError
from edgeaq.forecast.outlook import LEADS, OUTLOOK_QUANTITIES, RECENT_HOURS, usable_values
from edgeaq.messages.outlook import OutlookDay, OutlookMessage, Weather
from edgeaq.places import Place
from edgeaq.providers.http import ServiceError, fetch, host_of
from edgeaq.quantities import WEATHER, Values
from edgeaq.times import HOUR, iso, local_date

SOURCE = "Weather data by Open-Meteo.com (CC BY 4.0)"
CAMS_SOURCE = "PM2.5 forecast by the Copernicus Atmosphere Monitoring Service (CAMS), through Open-Meteo.com"
FORECAST_URL = "https://api.open-meteo.com/v1/forecast"
ARCHIVE_URL = "https://archive-api.open-meteo.com/v1/archive"
CAMS_URL = "https://air-quality-api.open-meteo.com/v1/air-quality"
WEATHER_VARIABLES = {
    "temperature": "temperature_2m",
    "humidity": "relative_humidity_2m",
    "pressure": "surface_pressure",
    "wind_speed": "wind_speed_10m",
    "precipitation": "precipitation",
}
CAMS_VARIABLES = {"pm25": "pm2_5"}
# One day more than a forecast reads, so that an outlook from before midnight still serves after it.
DAYS_AHEAD = len(LEADS) + 1
HOURS_NEEDED = 20  # for a mean
DECIMALS = 2  # of a coordinate that is sent: about a kilometre, which is finer than the forecasts' grids
TIMES = range(-(2**31), 2**33)  # from 1901 to 2242

Hours = dict[int, Values]  # means by the start of their hour


class _Answer(msgspec.Struct):
    hourly: dict[str, list[float | None]]


class _Refusal(msgspec.Struct):
    reason: str


def fetch_weather(url: str, place: Place, period: tuple[date, date] | None = None) -> Hours:
    """Return the weather of a past period, or else that of the last few days and the coming ones."""
    days = (
        {"start_date": period[0], "end_date": period[1]}
        if period
        else {"past_days": RECENT_HOURS // 24 + 1, "forecast_days": DAYS_AHEAD + 3}
    )
    return _fetch(url, place, WEATHER_VARIABLES, {"wind_speed_unit": "ms", **days})


def fetch_cams(url: str, place: Place) -> Hours:
    """Return CAMS's forecast of PM2.5 in µg/m³. It reaches four or five days ahead."""
    return _fetch(url, place, CAMS_VARIABLES, {"forecast_days": DAYS_AHEAD + 2})


def hourly_means(answer: bytes, variables: Mapping[str, str]) -> Hours:
    """Return an answer's means. Open-Meteo gives rain for the hour before a time, and the rest at it."""
    try:
        hourly = msgspec.json.decode(answer, type=_Answer).hourly
        columns = [hourly[variable] for variable in ("time", *variables.values())]
        at = {
            int(time): usable_values(dict(zip(variables, values, strict=True)))
            for time, *values in zip(*columns, strict=True)
            if time is not None and int(time) in TIMES
        }
    except (KeyError, ValueError, RecursionError):
        raise UserError("the answer is not Open-Meteo's hourly data") from None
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


def outlook_message(weather: Hours, cams: Hours, now: float, zone: ZoneInfo) -> OutlookMessage:
    """Return the outlook's message. It starts with today, for an issue of last night that is made up."""
    today, by_day = local_date(now, zone), defaultdict(list)
    for start, means in sorted(weather.items()):
        by_day[local_date(start, zone)].append(means | cams.get(start, {}))
    days = [
        cast(OutlookDay, {"date": day.isoformat(), **means})
        for day, its_hours in by_day.items()
        if 0 <= (day - today).days <= DAYS_AHEAD and (means := _means(its_hours, OUTLOOK_QUANTITIES))
    ]
    if len(days) <= len(LEADS):
        raise UserError(
            f"the answer does not cover the {len(LEADS)} days after {today}: check this device's clock"
        )
    recent = [means for start, means in weather.items() if 0 < now - start <= RECENT_HOURS * HOUR]
    return OutlookMessage(
        issued=iso(now // 1, zone),
        source=f"{SOURCE}. {CAMS_SOURCE}" if any("pm25" in day for day in days) else SOURCE,
        recent=cast(Weather, _means(recent, WEATHER)),
        days=days,
    )


def _fetch(url: str, place: Place, variables: Mapping[str, str], options: Mapping[str, object]) -> Hours:
    """Ask for hours in UTC, since the API applies one offset to a whole answer, even across DST."""
    query = {name: round(degrees, DECIMALS) for name, degrees in place._asdict().items()}
    query |= {"hourly": ",".join(variables.values()), "timeformat": "unixtime", **options}
    try:
        answer = fetch(url, query).body
    except ServiceError as error:
        raise UserError(f"{error}{_reason(error.body, url)}") from None
    if not (hours := hourly_means(answer, variables)):
        raise UserError(f"{host_of(url)} has no data for that place and time")
    return hours


def _reason(body: bytes, url: str) -> str:
    """Return the reason that a refusal gives, without any value of the URL's query, which may be a key."""
    try:
        reason = msgspec.json.decode(body, type=_Refusal).reason
    except (ValueError, RecursionError):
        return ""
    for _, value in parse_qsl(urlsplit(url).query):
        reason = reason.replace(value, "...")
    return f": {reason!r}"


def _means(hours: list[Values], names: tuple[str, ...]) -> Values:
    columns = {name: [means[name] for means in hours if name in means] for name in names}
    return {name: round(fmean(values), 3) for name, values in columns.items() if len(values) >= HOURS_NEEDED}
