"""Finds the table in a text: its separator, its header and its rows, as cells not yet understood."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from itertools import groupby, zip_longest
from typing import Self, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from edgeaq.errors import UserError
from trainer.tables.table import Account
from trainer.tables.vocabulary import is_known, named_quantity, names_a_unit, plain

SEPARATORS = ",;\t|"
HEAD_LINES = 300  # within which the table must start
HEAD_BYTES = 128_000  # under the csv module's limit for one cell
MAX_COLUMNS = 2000

_BLANK = re.compile(r"|[-–—.?/]+|#?n/?a|nan|nat|null|none", re.IGNORECASE)
_NUMBER = re.compile(r"[-+−]?(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?")
_STAMP = re.compile(
    r"([\d: ]+|[^\W\d]{3,9},? )?"  # a clock time or a weekday may lead
    r"(\d{1,4}[-/. 年]+(\d\d?|[^\W\d]{3,9})[-/., 月]+\d{1,4}|[^\W\d]{3,9}\.? \d\d?,? \d{2,4}|\d{8}T\d+)"
    r"(?![.,]\d+$)([,.]\d+|,? [^;|\t,]*|[^;|\t,])*"
)

Parsed = TypeVar("Parsed")


@dataclass(frozen=True)
class Sheet:
    """Columns of text. Those of a file with no header are named by their numbers."""

    headers: list[str]
    columns: list[pa.ChunkedArray]
    lines: np.ndarray  # of each row, counted from 1
    has_header: bool
    preamble: list[str]  # the lines above the table

    def cells(self, column: int) -> pa.ChunkedArray:
        return pc.utf8_trim(self.columns[column], " \t\u00a0\u3000\u200b\ufeff\0'\"")

    def is_empty(self, column: int) -> bool:
        return not pc.max(pc.binary_length(self.columns[column])).as_py()

    def keep(self, wanted: np.ndarray) -> Self:
        if wanted.all():
            return self
        mask = pa.array(wanted)
        return replace(self, columns=[cells.filter(mask) for cells in self.columns], lines=self.lines[wanted])

    def take(self, rows: np.ndarray) -> Self:
        return replace(self, columns=[cells.take(rows) for cells in self.columns], lines=self.lines[rows])

    def find(self, name: str) -> int | None:
        """The column that a user means by a header or a number."""
        return find_header(self.headers, name)

    def matching(self, pattern: str) -> list[int]:
        return [column for column, header in enumerate(self.headers) if re.fullmatch(pattern, plain(header))]

    def place(self, row: int | np.integer, column: int) -> str:
        """Points a message at one cell."""
        cell = self.columns[column][int(row)].as_py().strip()
        return f"line {self.lines[row]} has {cell[:60]!r} in column {self.headers[column]!r}"


def find_header(headers: list[str], name: str) -> int | None:
    if name in headers:
        return headers.index(name)
    if name.isdecimal():
        return int(name) - 1 if 1 <= int(name) <= len(headers) else None
    alike = [column for column, header in enumerate(headers) if plain(header) == plain(name)]
    if not alike:  # the unit may be left off
        alike = [n for n, header in enumerate(headers) if plain(re.split(r"[(\[]", header)[0]) == plain(name)]
    return alike[0] if len(alike) == 1 else None


def distinct(cells: pa.ChunkedArray) -> tuple[list[str], np.ndarray]:
    """The different texts, and which of them each row has. Few differ, so Python can afford to parse them."""
    texts = pc.unique(cells)
    return texts.to_pylist(), pc.index_in(cells, texts).to_numpy()


def each(cells: pa.ChunkedArray, parse: Callable[[str], Parsed], dtype: type = float) -> np.ndarray:
    texts, codes = distinct(cells)
    return np.array([parse(text) for text in texts], dtype)[codes]


def is_blank(cell: str) -> bool:
    return _BLANK.fullmatch(cell) is not None


def is_stamp(cell: str) -> bool:
    return len(cell) < 80 and _STAMP.fullmatch(cell) is not None


def parse_sheet(text: bytes, account: Account) -> Sheet:
    head = [line.decode(errors="ignore") for line in text[:HEAD_BYTES].splitlines(True)[:HEAD_LINES]]
    splits = {separator: _split(head, separator) for separator in SEPARATORS}
    separator = max(SEPARATORS, key=lambda separator: _count_values(splits[separator]))
    rows = splits[separator]
    headers, top, start = _find_header(rows)
    width = Counter(len(row) for row in rows[start:] if _is_data(row)).most_common(1)[0][0]
    width = max(width, len(headers))
    if width > MAX_COLUMNS:
        raise UserError(f"it has more than {MAX_COLUMNS} columns: keep those that you need")
    columns, lines = _read_rows(text, separator, start, width, account)
    if not len(lines):
        raise UserError("it has no whole row of data")
    names = [name or str(n) for name, n in zip_longest(headers, range(1, width + 1))]
    sheet = Sheet(names, columns, lines, bool(headers), head[:top])
    if headers:
        _check_unnamed(sheet, len(headers))
    return sheet


def _split(lines: list[str], separator: str) -> list[list[str]]:
    """The cells of each line. A row with a quoted line break leaves its further lines empty."""
    rows: list[list[str]] = []
    reader = csv.reader(lines, delimiter=separator)
    for cells in reader:
        rows.append([" ".join(cell.split()).strip("'\"\ufeff") for cell in cells])
        rows += [[]] * (reader.line_num - len(rows))
    return rows


def _count_values(rows: Iterable[list[str]]) -> int:
    """A separator is the right one if it sets numbers and dates free. A date weighs most."""
    return sum(
        1 if _NUMBER.fullmatch(cell) else 100 * is_stamp(cell) for row in rows if len(row) > 1 for cell in row
    )


def _is_data(row: list[str]) -> bool:
    filled = [cell for cell in row if cell]
    if len(row) < 2 or not filled or row[0].startswith("#"):
        return False
    numbers = sum(_NUMBER.fullmatch(cell) is not None for cell in filled)
    return 2 * numbers > len(filled) or any(map(is_stamp, filled))


def _find_header(rows: list[list[str]]) -> tuple[list[str], int, int]:
    """The names, if any, and the indices of the table's first line and of its first line of data."""
    filled = [n for n, row in enumerate(rows) if any(row)]
    runs = [list(run) for is_data, run in groupby(filled, lambda n: _is_data(rows[n])) if is_data]
    if not runs:
        raise UserError(
            "it has no rows of times and numbers separated by commas, semicolons or tabs "
            f"in its first {HEAD_LINES} lines"
        )
    body = max(runs, key=lambda run: sum(len(rows[n]) - rows[n].count("") for n in run))
    width = len(rows[body[0]])
    titles = [n for n in filled if n < body[0] and not _is_data(rows[n]) and _could_name(rows[n], width)]
    if not titles:
        start = next(n for run in runs for n in run if len(rows[n]) == width)
        return [], start, start
    top = max(titles, key=lambda n: (sum(map(is_known, rows[n])), len(set(rows[n]) - {""})))
    headers = [rows[top][0].lstrip("# "), *rows[top][1:]]
    start = next(n for run in runs for n in run if n > top)
    for row in rows[top + 1 : start]:
        if len(row) > 1 and not row[0].startswith("#"):
            headers = [_with_unit(name, below) for name, below in zip_longest(headers, row, fillvalue="")]
    return headers, top, start


def _with_unit(name: str, below: str) -> str:
    """A second row of the header may give units, or the names themselves."""
    tells = not name or named_quantity(name) or is_known(below) or names_a_unit(below)
    return f"{name} {below}".strip() if tells and below != name and not is_blank(below) else name


def _could_name(row: list[str], width: int) -> bool:
    return len(row) > 1 and (2 * (len(row) - row.count("")) >= width or sum(map(is_known, row)) > 1)


def _read_rows(
    text: bytes, separator: str, start: int, width: int, account: Account
) -> tuple[list[pa.ChunkedArray], np.ndarray]:
    uneven: dict[int, list[str]] = {}

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        if len(row.text) > HEAD_BYTES or ("\n" in row.text.strip() and row.text.count('"') % 2):
            return "error"
        uneven[row.number] = _split(row.text.splitlines(True) or [""], separator)[0]
        return "skip"

    names = [str(n) for n in range(width)]
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(text),
            pyarrow.csv.ReadOptions(use_threads=False, skip_rows=start, column_names=names),
            pyarrow.csv.ParseOptions(
                delimiter=separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
        )
    except pa.ArrowInvalid as error:
        raise UserError(
            f"a quotation mark is never closed, or a line never ends ({str(error)[:150]!r})"
        ) from None
    if len(table) and "\n" in table[-1][-1].as_py().strip() and text.count(b'"') % 2:
        raise UserError(f"a quotation mark on line {start + len(table) + len(uneven)} is never closed")
    last = start + len(table) + len(uneven)
    lines = np.setdiff1d(np.arange(start + 1, last + 1), list(uneven), assume_unique=True)
    if last in uneven and len(uneven) == 1 and not text.endswith((b"\n", b"\r")):
        account.drop("last lines that are cut short", _is_data(uneven.pop(last)))
    mended = _mend(uneven, width, len(table), account)
    if mended:
        extra = pa.table(dict(zip(names, map(list, zip(*mended.values(), strict=True)), strict=True)))
        lines = np.concatenate([lines, list(mended)])
        table, lines = pa.concat_tables([table, extra]).take(np.argsort(lines)), np.sort(lines)
    return table.columns, lines


def _mend(uneven: dict[int, list[str]], width: int, even: int, account: Account) -> dict[int, list[str]]:
    """Writers leave off or add empty cells at a row's end. Surplus values may have shifted the others."""
    overfull = [line for line, row in uneven.items() if any(row[width:])]
    if len(overfull) > 1 + even // 100:
        line = overfull[0]
        raise UserError(
            f"line {line} has {len(uneven[line])} cells where the table has {width}: "
            "quote the cells that hold the separator, or split the file where its columns change"
        )
    account.drop("rows with more cells than the header", len(overfull))
    return {line: (row + [""] * width)[:width] for line, row in uneven.items() if not any(row[width:])}


def _check_unnamed(sheet: Sheet, named: int) -> None:
    for column in range(named, len(sheet.headers)):
        row = pc.index(pc.not_equal(sheet.cells(column), ""), True).as_py()
        if row >= 0:
            raise UserError(
                f"line {sheet.lines[row]} has {column + 1} cells but the header has {named}: "
                "name every column, and quote numbers that hold the separator"
            )
