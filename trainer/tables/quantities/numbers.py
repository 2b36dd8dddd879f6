"""Reads cells as numbers, however they are punctuated, and drops what only stands for a gap."""

import re
import unicodedata
from collections.abc import Iterable
from math import nan
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from edgeaq.errors import UserError
from trainer.tables.files.sheet import Sheet, cast, distinct
from trainer.tables.options import TableOptions
from trainer.tables.table import Account
from trainer.tables.vocabulary import is_blank, is_unit, unit_in

MISSING_CODES = (
    -99,
    -99.9,
    -99.99,
    -127,
    -128,
    -200,
    -999,
    -999.9,
    -999.99,
    -9900,
    -9999,
    -99999,
    9999,
    9999.9,
    32766,
    99999,
    999999,
)
# What a beta monitor reports when it fails, and how often that must recur: it is a possible value too.
FULL_SCALE_CODES = {985: 1, 995: 1, 485: 3}

_NUMBER_AND_REST = re.compile(
    r"([-+]?(?:\d|[.,]\d)(?:[\d.,]|[ '’](?=\d{3}))*(?:e[-+]?\d+)?) ?(.*)", re.IGNORECASE
)
_SPELLINGS = {
    "point": re.compile(r"[-+]?(\d*|[1-9]\d{0,2}(,\d{3})+)(\.\d*)?(e[-+]?\d+)?", re.IGNORECASE),
    "comma": re.compile(r"[-+]?(\d*|[1-9]\d{0,2}(\.\d{3})+)(,\d*)?(e[-+]?\d+)?", re.IGNORECASE),
}


class Numbers(NamedTuple):
    values: np.ndarray
    unit: str | None = None  # if the cells carry one, as in "12 µg/m³"


def decimal_mark(sheet: Sheet, columns: Iterable[int], options: TableOptions) -> str | None:
    """Return the decimal mark of the columns, or None if they show both, or only cases such as 1,234."""
    if options.decimal:
        return options.decimal
    texts = [sheet.columns[column] for column in columns]
    if not any(_holds_comma(cells) for cells in texts):
        return "point"
    readings = (_readings(_cut(text)[0]) for cells in texts for text in pc.unique(cells).to_pylist())
    marks = {next(iter(reading)) for reading in readings if len(reading) == 1}
    return marks.pop() if len(marks) == 1 else None


def _holds_comma(cells: pa.ChunkedArray) -> bool:
    return any(b"," in (chunk.buffers()[2] or pa.py_buffer(b"")).to_pybytes() for chunk in cells.chunks)


def _cut(text: str) -> tuple[str, str]:
    """Return a cell's number, without spaces between its thousands, and what follows it."""
    match = _NUMBER_AND_REST.fullmatch(unicodedata.normalize("NFKC", text[:100]).replace("−", "-").strip())
    return (re.sub("[ '’]", "", match[1]), match[2]) if match else ("", text)


def _readings(number: str) -> dict[str, float]:
    readings = {}
    if number and _SPELLINGS["point"].fullmatch(number):
        readings["point"] = float(number.replace(",", ""))
    if number and _SPELLINGS["comma"].fullmatch(number):
        readings["comma"] = float(number.replace(".", "").replace(",", "."))
    return readings


def read_numbers(
    sheet: Sheet, column: int, quantity: str, mark: str | None, options: TableOptions, account: Account
) -> Numbers:
    if mark == "point" and (numbers := cast(sheet.columns[column], pa.float64(), "float64")) is not None:
        return Numbers(numbers)
    texts, codes = distinct(sheet.columns[column])
    values, is_flag = np.full(len(texts), nan), np.zeros(len(texts), bool)
    units: dict[str | None, int] = {}
    for n, text in enumerate(texts):
        number, rest = _cut(text)
        readings = _readings(number)
        if not readings or (rest and not is_unit(rest, quantity)):
            is_flag[n] = not is_blank(text)
            continue
        if mark not in readings and (mark or len(set(readings.values())) > 1):
            raise UserError(
                f"{sheet.place(np.argmax(codes == n), column)}, whose decimal mark is in doubt: "
                f"say {options.flag('decimal', 'comma')} or {options.flag('decimal', 'point')}"
            )
        values[n] = readings[mark or next(iter(readings))]
        if rest:
            units.setdefault(unit_in(rest, quantity), n)
    if len(units) > 1:
        where = sheet.place(np.argmax(codes == list(units.values())[1]), column)
        raise UserError(f"{where}, but other rows are in {next(iter(units))}: keep to one unit")
    _count_flags(sheet, column, is_flag[codes], np.isfinite(values)[codes], account)
    return Numbers(values[codes], next(iter(units), None))


def _count_flags(
    sheet: Sheet, column: int, is_flag: np.ndarray, is_number: np.ndarray, account: Account
) -> None:
    if not is_flag.any():
        return
    flags = sheet.columns[column].filter(pa.array(is_flag))
    numeric = pc.match_substring_regex(flags, r"^[^<]*\d").to_numpy()
    if numeric.sum() > 2 + is_number.sum() // 10:
        where = sheet.place(np.flatnonzero(is_flag)[np.argmax(numeric)], column)
        raise UserError(f"{where}, which is not a number: leave only the numbers in that column")
    example = flags[0].as_py()[:20]
    account.drop(f"cells of {sheet.headers[column]!r} with text such as {example!r}", is_flag.sum())


def is_minus_one_a_code(values: np.ndarray) -> bool:
    """Tell whether -1 occurs with no other value near it. A monitor's noise would also give 0 or -2."""
    count = np.count_nonzero(values == -1)
    return bool(count and count == np.count_nonzero((values > -10) & (values < 1)))


def drop_codes(
    values: np.ndarray, header: str, quantity: str, more: Iterable[float], account: Account
) -> None:
    """Put NaN in place of the numbers that stand for no value: the usual ones, and `more`."""
    codes = [*MISSING_CODES, *more, np.inf, -np.inf]
    if quantity == "pressure" and ((values > 90_000) & (values < 99_999)).any():
        codes.remove(99_999)  # a fine day, in Pa
    if quantity in ("pm25", "pm10"):
        for code, least in FULL_SCALE_CODES.items():
            count = np.count_nonzero(values == code)
            if count >= least and count > 0.75 * np.count_nonzero(np.abs(values - code) < 0.2 * code):
                codes.append(code)
    is_code = np.isin(values, codes)
    for code, count in zip(*np.unique(values[is_code], return_counts=True), strict=True):
        account.drop(f"cells of {header!r} with the code {code:g}", count)
    values[is_code] = nan
