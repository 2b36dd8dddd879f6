"""Dates and times as an operator types them."""

from contextlib import suppress
from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

from edgeaq.errors import UserError
from edgeaq.times import local_time

YEARS = range(1971, 3000)


def parse_moment(text: str, zone: ZoneInfo, is_end: bool = False) -> int:
    """Return the epoch seconds of an ISO 8601 date or time, which is in `zone` unless it has an offset.

    A date stands for its first moment. As the end of a period, it takes in the whole day.
    """
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        moment = None
    if moment is None or moment.year not in YEARS:
        raise UserError(f"{text!r} is not a time: write it as 2026-03-14 or 2026-03-14T09:30")
    with suppress(ValueError):
        return local_time(date.fromisoformat(text) + timedelta(is_end), zone)
    if moment.tzinfo is None:
        moment = moment.replace(tzinfo=zone)
        if moment.utcoffset() != moment.replace(fold=1).utcoffset():
            raise UserError(f"the clocks of {zone} changed at {text}: add the offset, as in {text}+01:00")
    return int(moment.timestamp())
