"""A table as columns of text, before anything is known of what they mean."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from trainer.tables.vocabulary import plain


@dataclass(frozen=True)
class Sheet:
    """Columns of trimmed text. Those of a file with no header are named by their numbers."""

    headers: list[str]
    columns: list[pa.ChunkedArray]
    lines: np.ndarray  # of each row, counted from 1
    header_line: str  # as it was written; empty if there is none
    titles: list[list[str]]  # the cells of the other lines above and below the rows

    @property
    def remarks(self) -> list[str]:
        """The titles and footers as lines of text."""
        return [" ".join(filter(None, row)) for row in self.titles]

    def is_empty(self, column: int) -> bool:
        return not any(pc.max(pc.binary_length(chunk)).as_py() for chunk in self.columns[column].chunks)

    def sample(self, column: int) -> list[str]:
        """Return the first cells of a column, and some from all over it."""
        count = len(self.lines)
        rows = np.unique(np.r_[: min(count, 10), np.random.default_rng(0).integers(count, size=30)])
        return [self.columns[column][int(row)].as_py() for row in rows]

    def keep(self, wanted: np.ndarray) -> Self:
        """Return the rows that a mask selects. They are not copied if they follow one another."""
        first, count = int(wanted.argmax()) if len(wanted) else 0, int(np.count_nonzero(wanted))
        if wanted[first : first + count].all():
            return self.between(first, first + count)
        mask = pa.array(wanted)
        return replace(self, columns=[cells.filter(mask) for cells in self.columns], lines=self.lines[wanted])

    def between(self, start: int, end: int) -> Self:
        return replace(
            self, columns=[cells[start:end] for cells in self.columns], lines=self.lines[start:end]
        )

    def take(self, rows: np.ndarray) -> Self:
        return replace(self, columns=[cells.take(rows) for cells in self.columns], lines=self.lines[rows])

    def with_column(self, header: str, cells: pa.ChunkedArray) -> Self:
        return replace(self, headers=[*self.headers, header], columns=[*self.columns, cells])

    def find(self, name: str) -> int | None:
        """Return the column that a user means by a header or a number."""
        return find_column(self.headers, name)

    def matching(self, pattern: str) -> list[int]:
        return [column for column, header in enumerate(self.headers) if re.fullmatch(pattern, plain(header))]

    def place(self, row: int | np.integer, column: int) -> str:
        """Describe one cell for a message."""
        cell = self.columns[column][int(row)].as_py()
        return f"line {self.lines[row]} has {cell[:60]!r} in column {self.headers[column]!r}"


def find_column(headers: list[str], name: str) -> int | None:
    if name in headers:
        return headers.index(name)
    if name.isdecimal():
        return int(name) - 1 if 1 <= int(name) <= len(headers) else None
    alike = [column for column, header in enumerate(headers) if plain(header) == plain(name)]
    if not alike:  # the unit may be left off
        alike = [n for n, header in enumerate(headers) if plain(re.split(r"[(\[]", header)[0]) == plain(name)]
    return alike[0] if len(alike) == 1 else None


def distinct(cells: pa.ChunkedArray) -> tuple[list[str], np.ndarray]:
    """Return the different texts, and which of them each row has. Few differ, so Python can parse them."""
    texts = pc.unique(cells)
    return texts.to_pylist(), pc.index_in(cells, texts).to_numpy()


def each(cells: pa.ChunkedArray, parse: Callable[[str], object], dtype: type = float) -> np.ndarray:
    """Return `parse` of every cell, calling it once for each different text."""
    texts, codes = distinct(cells)
    return np.array([parse(text) for text in texts], dtype)[codes]


def cast(cells: pa.ChunkedArray, kind: pa.DataType, dtype: str) -> np.ndarray | None:
    """Have Arrow parse a column, with gaps for its empty cells. Return None if a cell is of another kind."""
    values, start = np.empty(len(cells), dtype), 0
    try:
        for chunk in [cells[:100].combine_chunks(), *cells[100:].chunks]:  # a large chunk is slow to fail
            is_empty = pc.equal(pc.binary_length(chunk), 0)
            filled = pc.if_else(is_empty, None, chunk) if is_empty.true_count else chunk
            values[start : start + len(chunk)] = filled.cast(kind).to_numpy(zero_copy_only=False)
            start += len(chunk)
    except pa.ArrowInvalid:
        return None
    return values
