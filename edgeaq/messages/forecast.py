"""What is published on a station's `forecast`, `label` and `hourly` topics."""

from typing import Literal, cast
from zoneinfo import ZoneInfo

from typing_extensions import TypedDict

from edgeaq.forecast.events import DailyForecast, DayAhead, Forecast, HourlyForecast
from edgeaq.forecast.outlook import OutlookUse
from edgeaq.forecast.prediction import Grade
from edgeaq.messages.message import Message, retained
from edgeaq.messages.topics import Topics
from edgeaq.scales import SCALES, Scale
from edgeaq.times import HOUR, iso


class ForecastDay(TypedDict):
    """One local calendar day."""

    date: str
    lead: int
    """Days after the day of issue. 0 in a label."""
    level: int
    """From 1 to 6: the level of the median, or from a classifier the likeliest level."""
    category: str
    """Several, as in `Excellent / Good`, where the method cannot tell them apart."""
    category_english: str
    colour: str
    advice: str
    probabilities: list[float]
    """Of levels 1 to 6. A method that merges levels puts their chance on the lowest of them."""
    chance_polluted: float
    """Of level 3 or worse."""
    pm25: float | None
    """The median, in µg/m³, of the day's mean, or under eu-2024 its worst hour. Null from a classifier."""
    pm25_low: float | None
    """With pm25_high, a 90% interval."""
    pm25_high: float | None
    primary: str | None
    """The pollutant that is likeliest to set the AQI, where `grade` is aqi and the scale names one."""


class LeadRecord(TypedDict):
    """The scores of the forecasts for one lead, over this calendar month and the three before."""

    lead: int
    days: int
    rps: float
    """The mean ranked probability score: 0 is perfect, and a sure forecast one level off scores 0.2."""
    rps_persistence: float
    """The same for repeating the level of the day of issue."""
    hit_rate: float
    """How often the level came true."""
    hit_rate_persistence: float


class ForecastMessage(TypedDict):
    """The unofficial forecast of one station. It stays the same until the next issue."""

    kind: Literal["forecast", "label"]
    """A label grades a day that is over, and forecasts nothing."""
    status: Literal["current", "withdrawn"]
    """A forecast that is out of date and has no successor is withdrawn: it has no days."""
    issued: str
    valid_until: str
    """When the next issue is due. Well after that, the daemon has stopped."""
    official: Literal[False]
    scale: str
    grade: Grade
    """What the levels grade: the PM2.5 sub-index, or the overall AQI."""
    model: str
    """The model's name. That of the shipped model begins with `auto`."""
    outlook: OutlookUse
    """Whether the weather outlook was used, or why not. Unsupported: the model takes none."""
    note: str | None
    """What the forecast had to do without, or why it is withdrawn."""
    days: list[ForecastDay]
    record: list[LeadRecord]


class ForecastHour(TypedDict):
    """The mean PM2.5 of one hour."""

    time: str
    """The start of the hour."""
    pm25: float
    """The median, in µg/m³."""
    pm25_low: float
    """With pm25_high, a 90% interval."""
    pm25_high: float


class HourlyMessage(TypedDict):
    """The unofficial forecast of one station's next 24 hours. It is renewed every hour."""

    status: Literal["current", "withdrawn"]
    """When the station has had no PM2.5 for some hours, the forecast is withdrawn: it has no hours."""
    issued: str
    valid_until: str
    """When the next issue is due. Well after that, the daemon has stopped."""
    official: Literal[False]
    model: str
    hours: list[ForecastHour]


def forecast_message(forecast: Forecast, station: str, topics: Topics, zone: ZoneInfo) -> Message:
    """Return the retained message of a station's forecast, with its times in `zone`."""
    if isinstance(forecast, HourlyForecast):
        return retained(topics.station(station, "hourly"), hourly_content(forecast, zone))
    content = daily_content(forecast, zone)
    return retained(topics.station(station, content["kind"]), content)


def daily_content(forecast: DailyForecast, zone: ZoneInfo) -> ForecastMessage:
    return ForecastMessage(
        kind="label" if forecast.is_label else "forecast",
        status="current" if forecast.days else "withdrawn",
        issued=iso(forecast.issued, zone),
        valid_until=iso(forecast.valid_until, zone),
        official=False,
        scale=forecast.scale,
        grade=forecast.grade,
        model=forecast.model,
        outlook=forecast.outlook,
        note=forecast.note,
        days=[_day(day, SCALES[forecast.scale]) for day in forecast.days],
        record=[cast(LeadRecord, score._asdict()) for score in forecast.record],
    )


def hourly_content(forecast: HourlyForecast, zone: ZoneInfo) -> HourlyMessage:
    return HourlyMessage(
        status="current" if forecast.hours else "withdrawn",
        issued=iso(forecast.issued, zone),
        valid_until=iso(forecast.issued + HOUR, zone),
        official=False,
        model=forecast.model,
        hours=[
            {
                "time": iso(forecast.issued + ahead * HOUR, zone),
                "pm25": median,
                "pm25_low": low,
                "pm25_high": high,
            }
            for ahead, (median, low, high) in enumerate(forecast.hours)
        ],
    )


def _day(day: DayAhead, scale: Scale) -> ForecastDay:
    merged = scale.categories[day.level - 1 : day.top_level]
    median, low, high = day.pm25 or (None, None, None)
    return ForecastDay(
        date=day.date.isoformat(),
        lead=day.lead,
        level=day.level,
        category=" / ".join(each.name for each in merged),
        category_english=" / ".join(each.english for each in merged),
        colour=merged[0].colour,
        advice=merged[0].advice,
        probabilities=day.chances,
        chance_polluted=day.chance_polluted,
        pm25=median,
        pm25_low=low,
        pm25_high=high,
        primary=day.primary,
    )
