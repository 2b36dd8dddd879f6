"""The message that brings the weather outlook to the daemon."""

from datetime import date, datetime
from typing import Annotated, NotRequired

import msgspec
from typing_extensions import TypedDict

from edgeaq.errors import BadMessage
from edgeaq.forecast.outlook import Outlook, usable_values
from edgeaq.formats.payloads import parse_json

MAX_BYTES = 16_384


class Weather(TypedDict):
    """Means of the weather."""

    temperature: NotRequired[float | None]
    """°C"""
    humidity: NotRequired[float | None]
    """%"""
    pressure: NotRequired[float | None]
    """hPa, at the height of the station"""
    wind_speed: NotRequired[float | None]
    """m/s"""
    precipitation: NotRequired[float | None]
    """mm/h: the day's total divided by 24"""


class OutlookDay(Weather):
    """The means of one local calendar day."""

    date: str
    pm25: NotRequired[float | None]
    """µg/m³, as a chemical transport model such as CAMS forecasts it. Each station learns its weight."""


class OutlookMessage(TypedDict):
    """The weather that is expected at the stations' place."""

    issued: str
    """When it was fetched, with a UTC offset. A forecast does without an outlook that is a day old."""
    source: NotRequired[str]
    recent: NotRequired[Weather]
    """The same source's means of the last 72 hours, which show how it differs from a station's sensors."""
    days: list[OutlookDay]


class _ParsedOutlook(msgspec.Struct, kw_only=True):
    issued: Annotated[datetime, msgspec.Meta(tz=True)]
    recent: Weather | None = None
    days: list[OutlookDay]


def parse_outlook(payload: bytes) -> Outlook:
    """Return the outlook in an OutlookMessage, or raise BadMessage."""
    if len(payload) > MAX_BYTES:
        raise BadMessage(f"the outlook is larger than {MAX_BYTES} bytes")
    try:
        message = msgspec.convert(parse_json(payload), _ParsedOutlook, strict=False)
        days = {date.fromisoformat(day["date"]): usable_values(day) for day in message.days}
    except (msgspec.ValidationError, BadMessage) as error:
        raise BadMessage(f"cannot read the outlook: {error}") from None
    except ValueError:
        raise BadMessage("cannot read the outlook: write each date as YYYY-MM-DD") from None
    return Outlook(message.issued.timestamp(), days, usable_values(message.recent or {}))
