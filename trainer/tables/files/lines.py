"""Tells a text's lines apart: its titles, its header and its rows of data."""

import csv
import re
from collections import Counter
from itertools import groupby, zip_longest
from typing import NamedTuple

from edgeaq.errors import UserError
from trainer.tables.files.hours_across import hour_columns
from trainer.tables.vocabulary import has_word, is_blank, is_known, named_quantity, names_a_unit, plain

SEPARATORS = ",;\t|"
HEAD_LINES = 300  # within which the table must start
HEAD_BYTES = 128_000  # under the csv module's limit for one cell
COMMENT_MARKS = ("#", "//", "%", ";", "!")

_COMMENT = re.compile(
    rf"(?!#N/A)({'|'.join(COMMENT_MARKS)})+ *((columns?|fields|header) *: *)?", re.IGNORECASE
)
_NUMBER = re.compile(r"[-+−]?(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?")
_STAMP = re.compile(
    r"([\d: ]+|[^\W\d]{3,9},? )?"  # a clock time or a weekday may lead
    r"(\d{1,4}[-/. 年]+(\d\d?|[^\W\d]{3,9})[-/., 月]+\d{1,4}|[^\W\d]{3,9}\.? \d\d?,? \d{2,4}|\d{8}T\d+)"
    r"(?![.,]\d+$)([,.]\d+|,? [^;|\t,]*|[^;|\t,])*"
)
# Unix time, YYYYMMDD with or without a clock time, and a spreadsheet's days since 1900.
NUMERIC_STAMP = re.compile(r"(19|20)\d{6}|[12]\d{9,18}([.,]\d*)?|[345]\d{4}([.,]\d+)?")

Row = list[str]


class Head(NamedTuple):
    """The start of a table. Positions count lines from 0."""

    headers: list[str]  # empty if it has none
    top: int  # the header's line
    start: int  # the first line of data
    width: int


def is_stamp(cell: str) -> bool:
    return len(cell) < 80 and _STAMP.fullmatch(cell) is not None


def is_comment(row: Row) -> bool:
    return bool(row and _COMMENT.match(row[0]))


def time_position(row: Row) -> int | None:
    """Return the position of the row's first date, or else of a number that may be one."""
    dates = [n for n, cell in enumerate(row) if is_stamp(cell)]
    return next(iter(dates or [n for n, cell in enumerate(row) if NUMERIC_STAMP.fullmatch(cell)]), None)


def is_data(row: Row) -> bool:
    filled = [cell for cell in row if cell]
    if len(row) < 2 or not filled or is_comment(row) or hour_columns(row):
        return False
    numbers = sum(_NUMBER.fullmatch(cell) is not None for cell in filled)
    if 2 * numbers > len(filled) or any(map(is_stamp, filled)):
        return True
    return len(filled) > 2 and any(map(NUMERIC_STAMP.fullmatch, filled))


def split(lines: list[str], separator: str) -> list[Row]:
    """Return the cells of each line. A row with a quoted line break leaves its further lines empty."""
    rows: list[Row] = []
    reader = csv.reader(lines, delimiter=separator)
    for cells in reader:
        rows.append([" ".join(cell.split()).strip("'\"\ufeff") for cell in cells])
        rows += [[]] * (reader.line_num - len(rows))
    return rows


def find_separator(lines: list[str]) -> str | None:
    """Return the separator that sets the most numbers and dates free, if any does. A date weighs most."""

    def count(separator: str) -> int:
        cells = (cell for row in split(lines, separator) if len(row) > 1 for cell in row)
        return sum(1 if _NUMBER.fullmatch(cell) else 100 * is_stamp(cell) for cell in cells)

    counts = {separator: count(separator) for separator in SEPARATORS}
    return max(counts, key=counts.__getitem__) if any(counts.values()) else None


def find_head(rows: list[Row]) -> Head:
    filled = [n for n, row in enumerate(rows) if any(row)]
    runs = [list(run) for are_data, run in groupby(filled, lambda n: is_data(rows[n])) if are_data]
    if not runs:
        raise UserError(
            "it has no rows of times and numbers separated by commas, semicolons, tabs or spaces "
            f"in its first {HEAD_LINES} lines"
        )
    body = max(runs, key=lambda run: sum(len(rows[n]) - rows[n].count("") for n in run))
    width = Counter(len(rows[n]) for n in body).most_common(1)[0][0]
    names = {n: _names(rows[n], width) for n in filled if n < body[0] and not is_data(rows[n])}
    titles = [n for n, row in names.items() if _could_name(row, width)]
    if not titles:
        start = next(n for run in runs for n in run if len(rows[n]) == len(rows[body[0]]))
        return Head([], start, start, width)
    titles = [n for n in titles if len(names[n]) >= width or not is_comment(rows[n])] or titles
    best = max(titles, key=lambda n: (sum(map(is_known, names[n])), len(set(names[n]) - {""}), n))
    top = next(n for n in titles if lead_of(names[n]) == lead_of(names[best]))  # of the first block
    start = next(n for run in runs for n in run if n > top)
    headers = names[top]
    for n in range(top + 1, start):
        if n in names and len(names[n]) > 1 and (not is_comment(rows[n]) or _is_unit_row(names[n], headers)):
            headers = [_with_unit(*pair) for pair in zip_longest(headers, names[n], fillvalue="")]
    if not any(map(named_quantity, headers)) and sum(has_word("value", plain(name)) for name in headers) > 1:
        for above in (names[n] for n in names if n < top and len(names[n]) == len(headers)):
            headers = [_with_title(*pair) for pair in zip(headers, above, strict=True)]
    own = next(run for run in runs if start in run)
    return Head(
        headers, top, start, max(len(headers), Counter(len(rows[n]) for n in own).most_common(1)[0][0])
    )


def lead_of(header: Row) -> Row:
    """Return a header's cells up to the first that names something. Every block's header starts so."""
    named = [n for n, cell in enumerate(header) if is_known(cell)] or [n for n, c in enumerate(header) if c]
    return header[: named[0] + 1] if named else header


def _names(row: Row, width: int) -> Row:
    """Return a line's cells without a comment mark. Behind one, they may have a separator of their own."""
    if not (mark := _COMMENT.match(row[0])):
        return row
    names = [row[0][mark.end() :].strip("'\""), *row[1:]]
    if len(names) == 1:
        splits = (split(names, separator)[0] for separator in ",;| " if names[0])
        return next(
            (cells for cells in splits if len(cells) == width and sum(map(is_known, cells)) > 1), names
        )
    return names[1:] if not names[0] and len(names) > width else names


def _could_name(row: Row, width: int) -> bool:
    return len(row) > 1 and (2 * (len(row) - row.count("")) >= width or sum(map(is_known, row)) > 1)


def _is_unit_row(row: Row, headers: Row) -> bool:
    return len(row) == len(headers) and any(len(cell) < 12 and names_a_unit(cell) for cell in row)


def _with_unit(name: str, below: str) -> str:
    """Return a header with the cell below it, if that gives a unit or the name itself."""
    tells = not name or named_quantity(name) or is_known(below) or names_a_unit(below)
    return f"{name} {below}".strip() if tells and below != name and not is_blank(below) else name


def _with_title(name: str, above: str) -> str:
    """Return a header such as `value` with the cell above it, if that gives its quantity or unit."""
    tells = has_word("value", plain(name)) and (named_quantity(above) or names_a_unit(above))
    return f"{name} {above}" if tells else name
