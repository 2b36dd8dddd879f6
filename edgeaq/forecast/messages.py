"""What is published on a station's `forecast` topic."""

from datetime import date, timedelta
from typing import Literal

from typing_extensions import TypedDict

from edgeaq.forecast.outlook import OutlookUse
from edgeaq.forecast.prediction import Grade, Prediction
from edgeaq.forecast.record import LeadRecord
from edgeaq.scales import Scale

POLLUTED_LEVEL = 3


class ForecastDay(TypedDict):
    """One local calendar day."""

    date: str
    lead: int
    """Days after the day of issue. 0 in a label."""
    level: int
    """The likeliest level, from 1 to 6."""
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
    """Expected µg/m³: the day's mean, or its worst hour under eu-2024. Null from a classifier."""
    pm25_low: float | None
    """With pm25_high, a 90% interval."""
    pm25_high: float | None
    primary: str | None
    """The pollutant that is likeliest to set the AQI, where `grade` is aqi and the scale names one."""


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
    """The model's name, or `baseline`."""
    outlook: OutlookUse
    """Whether the weather outlook was used, or why not. Unsupported: the model takes none."""
    note: str | None
    """What the forecast had to do without, or why it is withdrawn."""
    days: list[ForecastDay]
    record: list[LeadRecord]


def forecast_day(prediction: Prediction, today: date, scale: Scale) -> ForecastDay:
    level, pm25, primary = prediction.level, prediction.pm25, prediction.primary
    category = scale.categories[level - 1]
    merged = scale.categories[level - 1 : prediction.top_level]
    low, high = (round(amount, 1) for amount in pm25.interval) if pm25 else (None, None)
    names_primary = level > 1 or scale.primary_above < 0
    return ForecastDay(
        date=(today + timedelta(prediction.lead)).isoformat(),
        lead=prediction.lead,
        level=level,
        category=" / ".join(each.name for each in merged),
        category_english=" / ".join(each.english for each in merged),
        colour=category.colour,
        advice=category.advice,
        probabilities=[round(chance, 4) for chance in prediction.chances],
        chance_polluted=round(sum(prediction.chances[POLLUTED_LEVEL - 1 :]), 4),
        pm25=round(pm25.mean, 1) if pm25 else None,
        pm25_low=low,
        pm25_high=high,
        primary=max(primary, key=primary.__getitem__) if primary and names_primary else None,
    )
