"""Reads the JSON, numbers and time stamps in a payload, which may hold any bytes."""

import json
import re
from datetime import datetime
from itertools import accumulate
from math import isfinite
from typing import Any
from zoneinfo import ZoneInfo

from msgspec.json import decode

from edgeaq.errors import BadMessage

MAX_BYTES = 64 * 1024
MAX_NESTING = 200

# Clocks that were never set count up from 1970, or from 2000 on most clock chips.
EARLIEST = 978_307_200  # 2001
LATEST = 4_102_444_800  # 2100

Document = dict[str, Any]

# Firmware that builds JSON with printf writes bare nan, inf or ovf, and leaves commas dangling.
_STRING_OR_SLIP = re.compile(r'("(?:[^"\\]|\\.)*+"?)|(-?\b(?:nan|inf|ovf)\b)|,(?=\s*+[,}\]])', re.I | re.S)
_STRING_OR_BRACKET = re.compile(rb'"(?:[^"\\]|\\.)*+"?|([\[{])|([\]}])', re.S)


class BadStamp(Exception):
    """A time stamp that is unreadable, or from a clock that was never set."""


def check_size(payload: bytes) -> None:
    if len(payload) > MAX_BYTES:
        raise BadMessage(f"the payload is larger than the limit of {MAX_BYTES // 1024} KiB")


def parse_json(payload: bytes) -> Any:
    if payload.count(b"[") + payload.count(b"{") > MAX_NESTING and _nesting(payload) > MAX_NESTING:
        raise BadMessage(f"the payload is nested deeper than the limit of {MAX_NESTING}")
    try:
        return decode(payload)
    except ValueError:
        text = payload.decode(errors="replace").rstrip("\0")  # a C string may come with its terminator
    try:
        return json.loads(_STRING_OR_SLIP.sub(_mend, text))  # slower, but it takes NaN and 1e999
    except ValueError as error:
        raise BadMessage(f"the payload is not JSON: {error}") from None


def _nesting(payload: bytes) -> int:
    return max(accumulate(len(opens) - len(closes) for opens, closes in _STRING_OR_BRACKET.findall(payload)))


def _mend(match: re.Match[str]) -> str:
    return match[1] or ("NaN" if match[2] else "")


def parse_object(payload: bytes) -> Document:
    document = parse_json(payload)
    if type(document) is not dict:
        raise BadMessage("the payload is not a JSON object; for one value a topic, put {field} in the topic")
    return document


def by_position(items: list[Any]) -> Document:
    """Return a list as field mappings see it."""
    return {str(position): item for position, item in enumerate(items)}


def number(raw: Any) -> float | None:
    """Return a finite number, which firmware may send as text. A boolean is none."""
    if type(raw) not in (float, int, str):
        return None
    try:
        value = float(raw)
    except (ValueError, OverflowError):
        return None
    return value if isfinite(value) else None


def parse_stamp(stamp: Any, zone: ZoneInfo | None) -> float | None:
    """Return the seconds since 1970 of ISO 8601 or Unix time, or None if `zone` cannot place it."""
    try:
        # Ten characters are a date with no time, and a string of digits can pass for a compact date.
        if len(stamp) <= 10 or stamp.isdigit():
            return _unix_time(stamp)
        moment = datetime.fromisoformat(stamp.upper())
    except (TypeError, ValueError, AttributeError):
        return _unix_time(stamp)
    if not 2001 <= moment.year < 2100:
        raise BadStamp
    if moment.tzinfo:
        return moment.timestamp()
    if zone is None:
        return None
    first, second = (moment.replace(tzinfo=zone, fold=fold).timestamp() for fold in (0, 1))
    if first > second:  # an hour that summer time skips: the device keeps another zone
        raise BadStamp
    return first if first == second else None  # or else the hour that comes twice in autumn


def _unix_time(stamp: Any) -> float:
    """Return seconds from a count of seconds or their thousandths and so on, whose size tells which."""
    count = number(stamp) or 0.0
    for per_second in (1, 1e3, 1e6, 1e9):
        if EARLIEST <= count / per_second < LATEST:
            return count / per_second
    raise BadStamp
