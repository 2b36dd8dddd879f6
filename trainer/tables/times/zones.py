"""The names by which files and users call a clock's zone."""

import re
from datetime import datetime, timedelta, timezone, tzinfo
from math import isnan, nan

import numpy as np

from edgeaq.times import HOUR, MINUTE, parse_zone

STANDARD_TIME = "LST"  # the station's zone without its summer time
OFFSET = r"(?:UTC|GMT)? ?([-+−])(\d\d?):?(\d\d)?(?!\d)"
ZONE_NAME = r"(?:Africa|America|Asia|Atlantic|Australia|Europe|Indian|Pacific|Etc|US)/[A-Z][\w/+-]+"

# Hours ahead of UTC. Those that mean several things, such as CST or IST, are known only in a zone of theirs.
ABBREVIATIONS = {"CET": 1, "MEZ": 1, "CEST": 2, "MESZ": 2, "EET": 2, "EEST": 3, "HKT": 8, "JST": 9, "KST": 9}
ABBREVIATIONS |= {"AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13, "EDT": -4, "EST": -5, "MDT": -6, "MST": -7}
ABBREVIATIONS |= {"PDT": -7, "PST": -8}

_NAMED = re.compile(
    # A zone that follows a clock time is that time's, as in "exported at 10:15 UTC".
    rf"{ZONE_NAME}|(?<!:\d\d )(?<![AP]M )"
    r"\b(?:(?i:UTC|GMT)(?: ?[-+−]\d[\d:]*|\b(?! ?(?i:offset)))|[A-Z]{3,4}\b)"
)
_STATED_OFFSET = re.compile(r"\b(?:UTC|GMT) ?offset\W*?([-+]?\d\d?(?::\d\d)?)\b", re.IGNORECASE)


def offset_seconds(label: str) -> float:
    """Return the offset that a label such as `+01:00` or `UTC` states, and NaN for any other."""
    if label.upper() in ("Z", "UTC", "GMT"):
        return 0
    match = re.match(OFFSET, label.upper())
    if not match:
        return nan
    return (1 if match[1] == "+" else -1) * (int(match[2]) * HOUR + int(match[3] or 0) * MINUTE)


def offset_label(seconds: float) -> str:
    """Return an offset as a user would type it: `UTC`, `UTC+1` or `UTC+9:30`."""
    hours, minutes = divmod(int(abs(seconds)) // MINUTE, 60)
    return (
        f"UTC{'-' if seconds < 0 else '+'}{hours}{f':{minutes:02}' if minutes else ''}" if seconds else "UTC"
    )


def parse_clock(name: str) -> tzinfo:
    """Return the zone with an IANA name, or with a fixed offset such as `UTC+1`."""
    offset = offset_seconds(name)
    return (
        parse_zone(name) if isnan(offset) or abs(offset) > 15 * HOUR else timezone(timedelta(seconds=offset))
    )


def seasons(zone: tzinfo, wall: np.ndarray) -> dict[str, float]:
    """Return the zone's offsets by their abbreviations, in the years of the times."""
    first, last = (int(str(moment)[:4]) for moment in (np.nanmin(wall), np.nanmax(wall)))
    moments = (datetime(year, month, 1, tzinfo=zone) for year in range(first, last + 1) for month in (1, 7))
    return {moment.strftime("%Z"): offset_seconds(moment.strftime("%z")) for moment in moments}


def abbreviations(zone: tzinfo | None, wall: np.ndarray) -> dict[str, float]:
    """Return the offsets of the abbreviations that can be understood at a station in this zone."""
    known: dict[str, float] = {name: hours * HOUR for name, hours in ABBREVIATIONS.items()}
    if zone:
        own = seasons(zone, wall)
        known |= own | {STANDARD_TIME: min(own.values())}
    return known


def zones_in(text: str) -> list[str]:
    """Return the words of a title or a header that may name a zone. Not every abbreviation is one."""
    stated = [f"UTC{'+' * number[0].isdigit()}{number}" for number in _STATED_OFFSET.findall(text)]
    return stated + _NAMED.findall(text) + [STANDARD_TIME] * ("standard time" in text.lower())
