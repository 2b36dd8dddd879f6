"""The weather outlook: daily means for the coming days, as they arrive over MQTT."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from math import nan
from typing import Annotated, Literal, NotRequired

import msgspec
import numpy as np
from numpy.typing import NDArray
from typing_extensions import TypedDict

from edgeaq.errors import BadMessage
from edgeaq.formats.payloads import parse_json
from edgeaq.quantities import QUANTITIES, WEATHER, Values
from edgeaq.times import DAY

LEADS = (1, 2, 3)  # days after the day of issue
MAX_BYTES = 16_384
MAX_AGE = DAY
RECENT_HOURS = 72

OutlookUse = Literal["used", "absent", "partial", "stale", "unsupported"]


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


class OutlookMessage(TypedDict):
    """The weather that is expected at the stations' place."""

    issued: str
    """When it was fetched, with a UTC offset. A forecast does without an outlook that is a day old."""
    source: NotRequired[str]
    recent: NotRequired[Weather]
    """The same source's means of the last 72 hours, which show how it differs from a station's sensors."""
    days: list[OutlookDay]


@dataclass(slots=True)
class Outlook:
    issued: float
    days: dict[date, Values]
    recent: Values = field(default_factory=dict)

    def after(self, today: date) -> NDArray[np.float64]:
        """By WEATHER, the recent means and then those of each of the LEADS. NaN stands where it is silent."""
        periods = self.recent, *(self.days.get(today + timedelta(lead), {}) for lead in LEADS)
        return np.array([[values.get(name, nan) for name in WEATHER] for values in periods])

    def use(self, today: date, issue: float, needed: Collection[str]) -> OutlookUse:
        if abs(issue - self.issued) > MAX_AGE:
            return "stale"
        days = (self.days.get(today + timedelta(lead), {}) for lead in LEADS)
        return "used" if all(name in values for values in days for name in needed) else "partial"


NO_OUTLOOK = Outlook(0.0, {}).after(date.min)


class _Payload(msgspec.Struct, kw_only=True):
    issued: Annotated[datetime, msgspec.Meta(tz=True)]
    recent: Weather | None = None
    days: list[OutlookDay]


def parse_outlook(payload: bytes) -> Outlook:
    if len(payload) > MAX_BYTES:
        raise BadMessage(f"the outlook is larger than {MAX_BYTES} bytes")
    try:
        message = msgspec.convert(parse_json(payload), _Payload, strict=False)
        days = {date.fromisoformat(day["date"]): usable_weather(day) for day in message.days}
    except (msgspec.ValidationError, BadMessage) as error:
        raise BadMessage(f"cannot read the outlook: {error}") from None
    except ValueError:
        raise BadMessage("cannot read the outlook: write each date as YYYY-MM-DD") from None
    return Outlook(message.issued.timestamp(), days, usable_weather(message.recent or {}))


def usable_weather(fields: Mapping[str, object]) -> Values:
    """The weather among `fields`. An impossible value, such as pressure in Pa, counts as missing."""
    return {
        name: value
        for name in WEATHER
        if isinstance(value := fields.get(name), float) and QUANTITIES[name].admits(value)
    }
