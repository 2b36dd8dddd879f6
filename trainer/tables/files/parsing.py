"""Cuts a text into the columns of a sheet."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import reduce
from itertools import pairwise, zip_longest

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from edgeaq.errors import UserError
from trainer.tables.files.blocks import stack
from trainer.tables.files.hours_across import unfold_hours
from trainer.tables.files.lines import (
    COMMENT_MARKS,
    HEAD_BYTES,
    HEAD_LINES,
    Head,
    Row,
    find_head,
    find_separator,
    is_comment,
    is_data,
    lead_of,
    split,
    time_position,
)
from trainer.tables.files.sheet import Sheet
from trainer.tables.table import Account

MAX_COLUMNS = 2000
MAX_BLOCKS = 10_000
MAX_TITLE_LINES = 50  # between two blocks, or below the last

_MARGINS = re.compile(rb"(?m)^ +|(?<! ) +(?=\r?$)")
_SPACES = re.compile(rb"(?<! ) +(?![ (\[])")  # a unit in brackets stays with its name
_PADDING = " \t\r\n\u00a0\u3000\u200b\ufeff\0'\""


def parse_sheet(content: bytes, account: Account) -> Sheet:
    """Return the table in a UTF-8 text, with a row for each time. Its blocks, if any, are put end to end."""
    text = _Text(content)
    content = text.content
    starts = [0, *text.block_starts(), len(content)]
    blocks, line = [], 0
    for start, end in pairwise(starts):
        if not start or text.has_data(start, end):
            blocks.append(text.block(start, end, line, account))
        line += content.count(text.newline, start, end) if end < len(content) else 0
    pa.default_memory_pool().release_unused()
    sheet = stack(blocks)
    return unfold_hours(replace(sheet, titles=sheet.titles + text.titles_before(len(content))[1]))


class _Text:
    """A text that may hold several blocks, each with a header and perhaps titles. Positions count bytes."""

    def __init__(self, content: bytes) -> None:
        self.content = content
        self._lines = self._head(0, len(content))
        separator = find_separator(self._lines)
        self._separator, self._is_spaced = separator or "\t", separator is None
        if self._is_spaced:
            self.content = _SPACES.sub(b"\t", _MARGINS.sub(b"", content))
            self._lines = self._head(0, len(self.content))
        self._rows = split(self._lines, self._separator)
        self._first = find_head(self._rows)
        self._time = time_position(self._rows[self._first.start]) or 0
        self.newline = b"\r" if self._lines[0].endswith("\r") else b"\n"

    def block_starts(self) -> Iterator[int]:
        """Yield the start of each later block. A header that repeats under the same titles starts none."""
        content, top = self.content, self._first.top
        if not self._first.headers:
            return
        header = self._lines[top].rstrip("\r\n").encode()
        cells = len(lead_of(self._rows[top]))
        lead = self.newline + b"".join(re.split(b"(?<=[%b])" % self._separator.encode(), header)[:cells])
        position, count = len("".join(self._lines[: self._first.start]).encode()) - 1, 0
        earlier = _wording([row for row in self._rows[:top] if any(row)])
        while position := content.find(lead, position) + 1:
            start, titles = self.titles_before(position)
            line = content[position : content.find(self.newline, position)].rstrip(b"\r")
            if line != header or (titles and _wording(titles) != earlier[-len(titles) :]):
                if (count := count + 1) >= MAX_BLOCKS:
                    raise UserError(f"it has more than {MAX_BLOCKS} blocks: split it, and give all the parts")
                header, earlier = line, _wording(titles)
                yield start

    def titles_before(self, end: int) -> tuple[int, list[Row]]:
        """Return the start and the cells of the lines between a position and the last row of data."""
        titles: list[Row] = []
        for _ in range(MAX_TITLE_LINES):
            start = self.content.rfind(self.newline, 0, max(end - 1, 0)) + 1
            row = split(self._head(start, end)[:1] or [""], self._separator)[0]
            if not start or self._is_timed(row) or row == self._rows[self._first.top]:
                break
            titles, end = [row] * any(row) + titles, start
        return end, titles

    def has_data(self, start: int, end: int) -> bool:
        return any(map(self._is_timed, split(self._head(start, end), self._separator)))

    def block(self, start: int, end: int, lines_before: int, account: Account) -> Sheet:
        lines = self._head(start, end)
        rows = split(lines, self._separator)
        head = self._first if end - start == len(self.content) else find_head(rows)
        if head.width > MAX_COLUMNS:
            raise UserError(f"it has more than {MAX_COLUMNS} columns: keep those that you need")
        text = memoryview(self.content)[start:end]
        columns, numbers = _read_rows(text, self._separator, head, lines_before, account)
        names = [name or str(n) for name, n in zip_longest(head.headers, range(1, head.width + 1))]
        titles = [row for n, row in enumerate(rows[: head.start]) if n != head.top and any(row)]
        sheet = Sheet(names, columns, numbers, lines[head.top].strip() if head.headers else "", titles)
        sheet = _without_comments(sheet, account)
        if self._is_spaced:  # which cells a short row lacks cannot be told
            is_whole = pc.not_equal(sheet.columns[-1], "").to_numpy()
            account.drop("rows with too few cells", len(is_whole) - is_whole.sum())
            sheet = sheet.keep(is_whole)
        if not len(sheet.lines):
            raise UserError("it has no whole row of data")
        if head.headers:
            _check_unnamed(sheet, len(head.headers))
        return sheet

    def _head(self, start: int, end: int) -> list[str]:
        lines = self.content[start : min(end, start + HEAD_BYTES)].splitlines(True)[:HEAD_LINES]
        return [line.decode(errors="ignore") for line in lines]

    def _is_timed(self, row: Row) -> bool:
        """Tell whether a line is a row of data. A title may hold a date too, but in another column."""
        return is_data(row) and any(map(str.isdigit, "".join(row[self._time : self._time + 1])))


def _wording(titles: list[Row]) -> list[str]:
    """Return titles without their dates and times, in which a logger's restarts differ."""
    return [re.sub(r"\d+([-/.]\d+){2}|\d+(:\d+)+", "", " ".join(row)) for row in titles]


def _read_rows(
    text: memoryview, separator: str, head: Head, lines_before: int, account: Account
) -> tuple[list[pa.ChunkedArray], np.ndarray]:
    """Return the trimmed columns, and each row's line."""
    uneven: dict[int, Row] = {}

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        if len(row.text) > HEAD_BYTES or ("\n" in row.text.strip() and row.text.count('"') % 2):
            return "error"
        uneven[lines_before + row.number] = split(row.text.splitlines(True) or [""], separator)[0]
        return "skip"

    names = [str(n) for n in range(head.width)]
    try:
        reader = pyarrow.csv.open_csv(
            pa.BufferReader(text),
            pyarrow.csv.ReadOptions(use_threads=False, skip_rows=head.start, column_names=names),
            pyarrow.csv.ParseOptions(
                delimiter=separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
        )
        columns = pa.Table.from_batches(_batches(reader), reader.schema).columns
    except pa.ArrowInvalid as error:
        raise UserError(
            f"a quotation mark is never closed, or a line never ends ({str(error)[:150]!r})"
        ) from None
    first, count = lines_before + head.start + 1, len(columns[0])
    last = first + count + len(uneven) - 1
    if count and "\n" in columns[-1][-1].as_py().strip() and bytes(text).count(b'"') % 2:
        raise UserError(f"a quotation mark on line {last} is never closed")
    lines = np.arange(first, last + 1, dtype=np.int32)
    if uneven:
        lines = np.delete(lines, [line - first for line in uneven])
    if last in uneven and len(uneven) == 1 and text[-1] not in b"\r\n":
        account.drop("last lines that are cut short", is_data(uneven.pop(last)))
    columns = [pa.chunked_array(list(map(_trimmed, cells.chunks)), pa.string()) for cells in columns]
    if mended := _mend(uneven, head.width, count, account):
        lines = np.concatenate([lines, list(mended)])
        order = np.argsort(lines)
        extra = (pa.array(cells, pa.string()) for cells in zip(*mended.values(), strict=True))
        columns = [
            pa.chunked_array([*cells.chunks, more]).take(order)
            for cells, more in zip(columns, extra, strict=True)
        ]
        lines = lines[order]
    return columns, lines


def _batches(reader: pyarrow.csv.CSVStreamingReader) -> Iterator[pa.RecordBatch]:
    """Hand back the scratch memory of each batch, which would otherwise add a third to the columns' own."""
    for batch in reader:
        pa.default_memory_pool().release_unused()
        yield batch


def _trimmed(cells: pa.Array) -> pa.Array:
    trimmed = pc.utf8_trim(cells, _PADDING)
    return cells if trimmed.equals(cells) else trimmed  # a copy of every column would double the memory


def _mend(uneven: dict[int, Row], width: int, even: int, account: Account) -> dict[int, Row]:
    """Return the uneven rows that only lack or add empty cells. Surplus values may have shifted others."""
    uneven = {line: row for line, row in uneven.items() if any(row) and not is_comment(row)}
    overfull = [line for line, row in uneven.items() if any(row[width:])]
    if len(overfull) > 1 + even // 100:
        line = overfull[0]
        raise UserError(
            f"line {line} has {len(uneven[line])} cells where the table has {width}: "
            "quote the cells that hold the separator, or split the file where its columns change"
        )
    account.drop("rows with more cells than the header", len(overfull))
    return {line: (row + [""] * width)[:width] for line, row in uneven.items() if not any(row[width:])}


def _without_comments(sheet: Sheet, account: Account) -> Sheet:
    marked = reduce(pc.or_, (pc.starts_with(sheet.columns[0], mark) for mark in COMMENT_MARKS))
    if not pc.any(marked).as_py():
        return sheet
    commented = pc.and_(marked, pc.not_equal(sheet.columns[0], "#N/A")).to_numpy()
    account.drop("rows behind a comment mark", commented.sum())
    return sheet.keep(~commented)


def _check_unnamed(sheet: Sheet, named: int) -> None:
    for column in range(named, len(sheet.headers)):
        row = pc.index(pc.not_equal(sheet.columns[column], ""), True).as_py()
        if row >= 0:
            raise UserError(
                f"line {sheet.lines[row]} has {column + 1} cells but the header has {named}: "
                "name every column, and quote numbers that hold the separator"
            )
