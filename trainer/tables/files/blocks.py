"""Puts a file's blocks end to end, and makes a column of what their titles say of them."""

import re
from collections import Counter

import numpy as np
import pyarrow as pa

from trainer.tables.files.sheet import Sheet
from trainer.tables.vocabulary import INSTRUMENT, PLACE, named_quantity, names_a_unit, plain

_DATE_OR_NUMBER = re.compile(r"\d[-/.]\d\d?[-/.]\d|\d:\d\d(?!\w)|^[-+\d., ]*$")


def stack(blocks: list[Sheet]) -> Sheet:
    """Return one sheet with every block's columns. Titles that differ name a station or a parameter."""
    if len(blocks) == 1:
        return blocks[0]
    named = [dict(zip(_keys(block.headers), block.columns, strict=True)) for block in blocks]
    keys = list(dict.fromkeys(key for columns in named for key in columns))
    sizes = [len(block.lines) for block in blocks]

    def joined(key: tuple[str, int]) -> pa.ChunkedArray:
        parts = (
            own[key].chunks if key in own else [pa.repeat("", n)] for own, n in zip(named, sizes, strict=True)
        )
        return pa.chunked_array([chunk for part in parts for chunk in part], pa.string())

    lines = np.concatenate([block.lines for block in blocks])
    titles = [list(row) for row in dict.fromkeys(tuple(row) for block in blocks for row in block.titles)]
    sheet = Sheet([name for name, _ in keys], list(map(joined, keys)), lines, blocks[0].header_line, titles)
    role, labels = _labels(blocks)
    if len(set(labels) - {""}) < 2:
        return sheet
    return sheet.with_column(role, pa.chunked_array(list(map(pa.repeat, labels, sizes))))


def _keys(headers: list[str]) -> list[tuple[str, int]]:
    """Return the headers with the number of each repeat, since `status` may stand several times."""
    return [(header, headers[:n].count(header)) for n, header in enumerate(headers)]


def _labels(blocks: list[Sheet]) -> tuple[str, list[str]]:
    """Return what the blocks differ in, "parameter" or "station", and each one's name."""
    depth = min(
        filter(None, (len(block.titles) for block in blocks)), default=1
    )  # the first has the file's too
    titles = [block.titles[-depth:] for block in blocks]
    uses = Counter(cell for rows in titles for cell in {cell for row in rows for cell in row})
    own = [
        [(row, cell) for row in rows for cell in row if cell and uses[cell] < len(blocks)] for rows in titles
    ]
    quantities = {named_quantity(cell) for cells in own for _, cell in cells} - {None}
    if quantities and not any(map(named_quantity, blocks[0].headers)):
        said = ([cell for _, cell in cells if named_quantity(cell) or names_a_unit(cell)] for cells in own)
        return "parameter", [
            " ".join(words) or _station(cells) for words, cells in zip(said, own, strict=True)
        ]
    return "station", list(map(_station, own))


def _station(cells: list[tuple[list[str], str]]) -> str:
    """Return the name in a title such as `Station: Park`, or else the first words that are no date."""
    for row, cell in cells:
        if re.fullmatch(f"{PLACE}|{INSTRUMENT}", plain(row[0].partition(":")[0].lstrip("# "))):
            return cell.partition(":")[2].strip() if cell == row[0] else cell
    return next((cell.lstrip("# ") for _, cell in cells if not _DATE_OR_NUMBER.search(cell)), "")
