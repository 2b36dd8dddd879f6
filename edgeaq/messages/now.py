"""The message on a station's `now` topic."""

from typing import Literal
from zoneinfo import ZoneInfo

from typing_extensions import TypedDict

from edgeaq.scales import Scale
from edgeaq.stations.airing import Advice, WindowHint
from edgeaq.stations.alerts import ExpectedDay
from edgeaq.stations.watch import Conditions
from edgeaq.times import iso


class NowDay(TypedDict):
    """The latest forecast for one local day."""

    date: str
    level: int
    category: str
    pm25: float | None
    """Expected µg/m³: the day's mean, or its worst hour under eu-2024."""


class NowWindow(TypedDict):
    """Whether opening a window would lower the PM2.5 indoors."""

    advice: Advice
    outdoor_station: str
    outdoor_pm25: float


class NowMessage(TypedDict):
    """A station's present air. It is sent when its level changes, and otherwise every 3 to 10 minutes."""

    time: str
    """Of the latest reading. Once that is stale, all measured values are null."""
    expires: str
    """If no newer message has come by then, this one no longer tells of the present."""
    device: Literal["online", "offline"]
    """Offline from the device's own last will until it is heard again."""
    pm25: float | None
    """The latest reading's, as on the reading topic."""
    pm25_raw: float | None
    pm10_raw: float | None
    temperature: float | None
    humidity: float | None
    pm25_recent: float | None
    """The median of the last five minutes, or of the last three readings, which the level grades."""
    scale: str
    level: int | None
    """From 1 to 6, by the scale's PM2.5 table. It is no official index, as those grade hours or days."""
    category: str | None
    category_english: str | None
    colour: str | None
    advice: str | None
    window: NowWindow | None
    """Only for an indoor station beside an outdoor one."""
    today: NowDay | None
    tomorrow: NowDay | None


INDOOR_ADVICE = (
    "The air in this room is clean.",
    "The air in this room is fine for most people.",
    "Sensitive people may be affected. Stop the source, and air or filter the room.",
    *["Stop the source, air or filter the room, and keep sensitive people out of it."] * 3,
)


def advice_for(level: int, scale: Scale, is_indoor: bool) -> str:
    """Return the health advice for a level. A scale's own advice is about being outdoors."""
    return INDOOR_ADVICE[level - 1] if is_indoor else scale.categories[level - 1].advice


def now_message(conditions: Conditions, scale: Scale, zone: ZoneInfo, is_indoor: bool) -> NowMessage:
    level, values = conditions.level, conditions.values
    category = scale.categories[level - 1] if level else None
    return NowMessage(
        time=iso(conditions.time, zone),
        expires=iso(conditions.expires // 1, zone),
        device="online" if conditions.is_connected else "offline",
        pm25=rounded(conditions.pm25),
        pm25_raw=conditions.pm25_raw,
        pm10_raw=rounded(values.get("pm10")),
        temperature=rounded(values.get("temperature")),
        humidity=rounded(values.get("humidity")),
        pm25_recent=rounded(conditions.figure),
        scale=scale.name,
        level=level,
        category=category.name if category else None,
        category_english=category.english if category else None,
        colour=category.colour if category else None,
        advice=advice_for(level, scale, is_indoor) if level else None,
        window=_window(conditions.window) if conditions.window else None,
        today=_day(conditions.today, scale) if conditions.today else None,
        tomorrow=_day(conditions.tomorrow, scale) if conditions.tomorrow else None,
    )


def rounded(amount: float | None) -> float | None:
    return None if amount is None else round(amount, 2)


def _window(hint: WindowHint) -> NowWindow:
    return NowWindow(
        advice=hint.advice, outdoor_station=hint.outdoor.station, outdoor_pm25=round(hint.outdoor.pm25, 2)
    )


def _day(expected: ExpectedDay, scale: Scale) -> NowDay:
    return NowDay(
        date=expected.day.isoformat(),
        level=expected.level,
        category=scale.categories[expected.level - 1].name,
        pm25=rounded(expected.pm25),
    )
