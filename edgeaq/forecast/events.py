"""What a station's forecaster issues. Times are seconds since 1970 UTC, and PM2.5 is in µg/m³."""

from dataclasses import dataclass
from datetime import date
from typing import NamedTuple

from edgeaq.forecast.outlook import OutlookUse
from edgeaq.forecast.prediction import Figure, Grade
from edgeaq.forecast.record import LeadScore


class DayAhead(NamedTuple):
    """The forecast for one local calendar day."""

    date: date
    lead: int  # days after the day of issue; 0 in a label
    level: int
    top_level: int  # above `level` where the method cannot tell the levels between them apart
    chances: list[float]  # of levels 1 to 6
    chance_polluted: float  # of POLLUTED_LEVEL or worse
    pm25: Figure | None  # None from a method that only classifies
    primary: str | None


@dataclass(frozen=True, slots=True)
class DailyForecast:
    """The next days, or the label of a finished one. It has no days when it is withdrawn."""

    issued: int
    valid_until: int
    scale: str
    grade: Grade
    is_label: bool
    model: str
    outlook: OutlookUse
    note: str | None
    days: list[DayAhead]
    record: list[LeadScore]


@dataclass(frozen=True, slots=True)
class HourlyForecast:
    """The 24 hours that start at `issued`. It has no hours when it is withdrawn."""

    issued: int
    model: str
    hours: list[Figure]


Forecast = DailyForecast | HourlyForecast
