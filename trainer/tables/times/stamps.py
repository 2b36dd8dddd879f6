"""Reads written dates and clock times, without yet placing them in a zone."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from itertools import islice
from math import nan

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from edgeaq.errors import UserError
from edgeaq.times import DAY, HOUR, MINUTE
from trainer.tables.files.sheet import cast, distinct, each
from trainer.tables.options import DATE_ORDERS, TableOptions
from trainer.tables.times.zones import OFFSET, offset_seconds

Describe = Callable[[int], str]  # describes a row's time for a message

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = re.compile(rf"({'|'.join(_MONTHS)})[a-z]*", re.IGNORECASE)
_IDLE_WORDS = re.compile(
    r"(mon|tue|wed|thu|fri|sat|sun)[a-z]*|\bat\b|(?<=\d)(st|nd|rd|th)|[年月日]", re.IGNORECASE
)
_HALF_DAY = re.compile(r"(?<![a-z])([ap])\.? ?m\b\.?|([上下])午?", re.IGNORECASE)
_OFFSET = re.compile(rf"{OFFSET}( [A-Z]{{3,5}}\b)?|\b(?:[Zz]|[A-Z]{{3,5}})\b")
_AROUND_THE_CLOCK = (
    r"^(?P<before>.*?)"
    r"(?P<clock>(?:^|[Tt_ ,日午])\d\d?(?::\d\d?){1,2}|[ T]\d\d?(?:[.h]\d\d){1,2}|"
    r"T\d{4,6}|\d\d?[时点](?:\d\d?分)?)"
    r"(?P<fraction>[.,]\d+)?(?P<after>.*)$"
)
_EXCEL_DAYS_TO_1970 = 25_569


@dataclass(frozen=True)
class Written:
    """Times as a file writes them."""

    wall: np.ndarray  # what the clock showed, as datetime64[us]; NaT where that cannot be read
    labels: list[str]  # the offsets or abbreviations that follow the times; "" for none
    label_of_row: np.ndarray
    has_hour_24: bool = False


def parse_stamps(
    cells: pa.ChunkedArray, order: str | None, options: TableOptions, describe: Describe
) -> Written:
    sample = list(islice(filter(None, (cell.as_py() for cell in cells)), 50))
    if 2 * sum(re.fullmatch(r"\d{5,19}([.,]\d*)?", cell) is not None for cell in sample) > len(sample):
        return _parse_numbers(cells)
    return _parse_iso(cells, sample) or _parse_any(cells, order, options, describe)


def _as_times(seconds: np.ndarray) -> np.ndarray:
    return np.where(np.abs(seconds) < 1e11, seconds * 1e6, nan).round().astype("datetime64[us]")


def _parse_iso(cells: pa.ChunkedArray, sample: list[str]) -> Written | None:
    """Return the times if all are in ISO 8601, which Arrow reads twenty times faster than we can."""
    has_offsets = bool(sample and re.search(r"(Z|[-+]\d\d:?\d\d)$", sample[0]))
    times = cast(cells, pa.timestamp("ns", "UTC" if has_offsets else None), "datetime64[us]")
    if times is None:
        return None
    codes, labels, start = np.zeros(len(times), np.int16), {} if has_offsets else {"": 0}, 0
    for chunk in cells.chunks if has_offsets else ():
        tails = pc.utf8_slice_codeunits(chunk, -6).dictionary_encode()
        own = [re.sub(r"^.*(?=[-+Z])", "", tail or sample[0]) for tail in tails.dictionary.to_pylist()]
        rows, which = slice(start, start := start + len(chunk)), tails.indices.to_numpy()
        codes[rows] = np.array([labels.setdefault(label, len(labels)) for label in own], int)[which]
        times[rows] += np.array(list(map(offset_seconds, own))).astype("timedelta64[s]")[which]
    return Written(times, list(labels), codes)


def _parse_numbers(cells: pa.ChunkedArray) -> Written:
    """Read Unix time, a spreadsheet's days since 1900, or YYYYMMDD[hh[mm[ss]]]."""
    is_number = pc.match_substring_regex(cells, r"^\d+([.,]\d*)?$")
    numbers = pc.replace_substring(pc.if_else(is_number, cells, None), ",", ".").cast(pa.float64()).to_numpy()
    usual, label, has_hour_24 = np.nanmedian(numbers), "", False
    digits = len(str(int(usual)))
    if digits == 5:
        seconds = np.round((numbers - _EXCEL_DAYS_TO_1970) * DAY)
    elif digits in (8, 12, 14) or (digits == 10 and _is_hourly_calendar(numbers)):
        days, clock = np.divmod(np.nan_to_num(numbers) * 10 ** (14 - digits), 1e6)
        clock_seconds = each(
            pa.chunked_array([clock.astype(int).astype(str)]), lambda text: _clock(text.zfill(6))
        )
        seconds = each(pa.chunked_array([days.astype(int).astype(str)]), _day) + clock_seconds
        has_hour_24 = bool((clock_seconds == DAY).any())
    else:
        seconds, label = numbers / 1000 ** ((digits - 9) // 3), "Z"
    return Written(_as_times(seconds), [label], np.zeros(len(numbers), np.int16), has_hour_24)


def _is_hourly_calendar(numbers: np.ndarray) -> bool:
    known = numbers[np.isfinite(numbers)]
    return bool(np.mean((known > 1.99e9) & (known % 100 <= 24) & (known // 1e4 % 100 <= 12)) > 0.9)


def _parse_any(
    cells: pa.ChunkedArray, order: str | None, options: TableOptions, describe: Describe
) -> Written:
    """Cut each stamp at its clock time. The pieces repeat, so each different one is parsed once."""
    cells = pc.replace_substring_regex(cells, r"[\x{a0}\x{202f}]", " ")
    pieces = pc.extract_regex(cells, _AROUND_THE_CLOCK)
    before, clock, fraction, after = (pc.struct_field(pieces, n) for n in range(4))
    rests, rest_of_row = distinct(pc.coalesce(pc.binary_join_element_wise(before, after, "\n"), cells))
    dates, halves, labels = zip(*map(_take_apart, rests), strict=True)

    seconds = each(clock.fill_null("0:00"), _clock)
    half = np.array(halves)[rest_of_row]
    seconds = np.where(np.isnan(half) | (seconds >= 13 * HOUR), seconds, seconds % (12 * HOUR) + half)
    decimals = pc.binary_join_element_wise("0.", pc.utf8_slice_codeunits(fraction.fill_null(""), 1), "0", "")
    days = _days(dates, rest_of_row, order, options, describe)
    wall = _as_times(days + seconds + decimals.cast(pa.float64()).to_numpy())
    return Written(wall, list(labels), rest_of_row, bool((seconds == DAY).any()))


def _take_apart(rest: str) -> tuple[str, float, str]:
    """Return the date, the seconds that AM or PM adds (NaN for neither), and the offset or abbreviation."""
    half = _HALF_DAY.search(rest)
    added = nan if not half else 12 * HOUR if (half[1] or half[2]) in "pP下" else 0
    before, _, after = _HALF_DAY.sub(" ", rest).partition("\n")
    after = re.sub(r"\([\w ]{6,}\)|\[.*\]", "", after).strip()  # the zone's full name
    label = _OFFSET.match(after)
    if not label or _MONTH.fullmatch(label[0]):
        return f"{before} {after}", added, ""
    return f"{before} {after[label.end() :]}", added, label[0]


def _clock(text: str) -> float:
    parts = re.findall(r"\d\d?", text)
    hour, minute, second = (*map(int, parts), 0, 0)[:3]
    seconds = hour * HOUR + minute * MINUTE + second
    return seconds if minute < 60 and second <= 60 and seconds <= DAY else nan


def _day(text: str, order: str = "ymd") -> float:
    """Return the seconds from 1970 to a date. `order` counts only where the text itself leaves a doubt."""
    text = _IDLE_WORDS.sub(" ", text)
    month = _MONTH.search(text)
    parts = re.findall(r"\d{1,8}", text)
    if len(parts) == 1 and len(parts[0]) == 8:
        parts = [parts[0][:4], parts[0][4:6], parts[0][6:]]
    if len(parts) == 1 and len(parts[0]) == 5:
        return (int(parts[0]) - _EXCEL_DAYS_TO_1970) * DAY
    if month:
        parts.insert(1, str(_MONTHS.index(month[1].lower()) + 1))
        order = "dmy"
    if len(parts) != 3 or re.search(r"[^\W\d_]", _MONTH.sub("", text)):
        return nan
    fields = dict(zip("ymd" if len(parts[0]) == 4 else order, parts, strict=True))
    if len(fields["y"]) not in (2, 4):
        return nan
    year = int(fields["y"])
    year += 0 if year > 99 else 1900 if year >= 70 else 2000
    try:
        return (date(year, int(fields["m"]), int(fields["d"])) - date(1970, 1, 1)).days * DAY
    except ValueError:
        return nan


def _days(
    dates: tuple[str, ...],
    date_of_row: np.ndarray,
    order: str | None,
    options: TableOptions,
    describe: Describe,
) -> np.ndarray:
    """Return each row's date in seconds since 1970, in the one order of day and month that fits all."""
    readings = {name: np.array([_day(text, name) for text in dates]) for name in DATE_ORDERS}
    readable = np.isfinite(list(readings.values())).any(axis=0)
    fitting = [
        name for name in ([order] if order else DATE_ORDERS) if np.isfinite(readings[name][readable]).all()
    ]
    if not fitting:
        order = order or max(readings, key=lambda name: np.isfinite(readings[name]).sum())
        row = np.argmax((readable & np.isnan(readings[order]))[date_of_row])
        raise UserError(
            f"{describe(int(row))}, which is no date in the order {order}: write all dates alike, "
            f"or correct {options.flag('date-order')}"
        )
    days = readings[fitting[0]]
    for rival in fitting[1:]:
        if (differs := readable & (readings[rival] != days)).any():
            choices = " or ".join(options.flag("date-order", name) for name in fitting)
            raise UserError(
                f"{describe(int(np.argmax(differs[date_of_row])))}, and no date shows which part is the day: "
                f"add {choices}"
            )
    return days[date_of_row]
