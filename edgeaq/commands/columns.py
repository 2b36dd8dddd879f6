"""Tables for a terminal."""

from collections.abc import Sequence

from edgeaq.daemon.logs import printable


def aligned(rows: Sequence[Sequence[object]]) -> str:
    """Return the rows as lines of padded columns. None and empty text show as a dash."""
    cells = [["-" if cell in (None, "") else printable(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)
