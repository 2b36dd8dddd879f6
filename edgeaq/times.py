"""Times are seconds since 1970 UTC; hours and days are those of the station's zone."""

from datetime import UTC, date, datetime, time, timedelta, tzinfo
from functools import lru_cache
from typing import NamedTuple
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from edgeaq.errors import UserError

MINUTE = 60
QUARTER = 900  # every zone's hours begin on a quarter of a UTC hour
HOUR = 3600
DAY = 86_400

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_TWO_DIGITS = [f"{number:02}" for number in range(60)]
_SECONDS_PER = {"s": 1, "m": MINUTE, "min": MINUTE, "h": HOUR, "d": DAY}


def parse_zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise UserError(
            f"unknown time zone {name!r}: use an IANA name such as Europe/Berlin, or Etc/GMT-8 for UTC+8"
        ) from None


def parse_duration(text: str) -> float:
    """Return the seconds in a text such as `90s`, `15m`, `1.5h` or `2d`."""
    number = text.lower().rstrip("dhimns ")
    try:
        seconds = float(number) * _SECONDS_PER[text[len(number) :].strip().lower()]
    except (KeyError, ValueError):
        seconds = -1
    if not seconds >= 0:
        raise UserError(f"{text!r} is not a duration: write a number and a unit, such as 90s, 15m, 1h or 2d")
    return seconds


def local(moment: float, zone: tzinfo) -> datetime:
    """Return a moment in a zone. `datetime.fromtimestamp` would overflow in 2038 on a 32-bit system."""
    return (_EPOCH + timedelta(0, float(moment))).astimezone(zone)


def iso(moment: float, zone: ZoneInfo) -> str:
    number, rest = divmod(moment, QUARTER)
    quarter = _quarter(number, zone)
    if rest % 1 or quarter.second % QUARTER:  # a fraction of a second, or a zone of long ago
        return local(moment, zone).isoformat()
    minute, second = divmod(quarter.second + int(rest), MINUTE)
    return f"{quarter.hour_text}{_TWO_DIGITS[minute]}:{_TWO_DIGITS[second]}{quarter.offset_text}"


def hour_start(moment: float, zone: ZoneInfo) -> int:
    """Return the start of the local hour, which in India or Nepal is not that of a UTC hour."""
    number = int(moment // QUARTER)
    return number * QUARTER - _quarter(number, zone).second


def local_date(moment: float, zone: ZoneInfo) -> date:
    return _quarter(moment // QUARTER, zone).day


def local_time(day: date, zone: ZoneInfo, hour: int = 0) -> int:
    """Return the moment when the zone's clocks show `hour` o'clock on `day`."""
    return int(datetime.combine(day, time(hour), zone).timestamp())


class _Quarter(NamedTuple):
    """What a zone's clocks show at the start of a quarter of an hour."""

    day: date
    second: int  # of the hour
    hour_text: str  # in ISO 8601, up to the minute
    offset_text: str


@lru_cache(256)  # every reading needs one, and a zone's arithmetic is slow
def _quarter(number: float, zone: ZoneInfo) -> _Quarter:
    shown = local(number * QUARTER, zone)
    text = shown.isoformat()
    return _Quarter(shown.date(), shown.minute * MINUTE + shown.second, text[:14], text[19:])
