"""A table of figures, for the page, its JSON and the terminal."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from math import isfinite
from numbers import Integral, Real
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Grid:
    """Cells are text, numbers, None (shown as a dash, as NaN is) or booleans (shown as pass or fail)."""

    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Any]]
    note: str = ""
    formats: Mapping[str, str] = field(default_factory=dict)  # by column, such as ".3f" or ".1%"
    highlight: str | None = None  # the first cell of a row that should stand out

    @property
    def cells(self) -> list[list[str]]:
        specs = [self.formats.get(column) for column in self.columns]
        return [[shown(cell, spec) for cell, spec in zip(row, specs, strict=True)] for row in self.rows]

    @property
    def is_numeric(self) -> list[bool]:
        """For each column, whether it holds no text, and so lines up on the right."""
        return [not any(isinstance(row[at], str) for row in self.rows) for at in range(len(self.columns))]

    def text(self) -> str:
        """Return the table in aligned plain text."""
        lines = [list(self.columns), *self.cells]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        specs = [
            f"{'>' if right else '<'}{width}" for right, width in zip(self.is_numeric, widths, strict=True)
        ]
        lines.insert(1, ["-" * width for width in widths])
        return "\n".join(
            "  ".join(f"{cell:{spec}}" for cell, spec in zip(line, specs, strict=True)).rstrip()
            for line in lines
        )

    def figures(self) -> dict[str, object]:
        return {"rows": [dict(zip(self.columns, row, strict=True)) for row in self.rows]}


def shown(cell: Any, spec: str | None = None) -> str:
    if isinstance(cell, bool | np.bool_):
        return "pass" if cell else "fail"
    if cell is None or (isinstance(cell, Real) and not isfinite(cell)):
        return "–"
    if isinstance(cell, Real):
        return format(cell, spec or ("," if isinstance(cell, Integral) else "z,.2f"))
    return str(cell)
