"""Unfolds a table that has a row for each day and a column for each hour."""

import re
from dataclasses import replace

import numpy as np
import pyarrow as pa

from trainer.tables.files.sheet import Sheet

# Such as 7, 07:00, 7:00-8:00, H07 or 7時. A bilingual header repeats itself after two slashes.
_HOUR = r"(\d\d?)(?::00){0,2}(?: ?[h時时시]| ?- ?[\d:]+|//.*)?"
_VALUES = re.compile(rf"(?:(?:h|hr|hour|hora|x)[ _]?)?{_HOUR}", re.IGNORECASE)
_VERDICTS = re.compile(rf"(?:v|flag|status)[ _]?{_HOUR}", re.IGNORECASE)
_DAYS = ([*range(24)], [*range(1, 25)], [*range(1, 24), 0])


def hour_columns(headers: list[str], pattern: re.Pattern[str] = _VALUES) -> list[int]:
    """Return the 24 columns that are headed by a day's hours in their order, or none."""
    if len(headers) < 24:
        return []
    hours = {n: int(match[1]) for n, header in enumerate(headers) if (match := pattern.fullmatch(header))}
    runs = (list(hours)[start : start + 24] for start in range(len(hours) - 23))
    return next((run for run in reversed(list(runs)) if [hours[n] for n in run] in _DAYS), [])


def unfold_hours(sheet: Sheet) -> Sheet:
    """Return a row for each hour, under `hour` and `value`. Any other sheet is returned as it is."""
    values, verdicts = hour_columns(sheet.headers), hour_columns(sheet.headers, _VERDICTS)
    if not values or not sheet.header_line:
        return sheet
    count = len(sheet.lines)
    days, hours = np.divmod(np.arange(24 * count), 24)
    others = [n for n in range(len(sheet.headers)) if n not in values and n not in verdicts]
    rows = replace(
        sheet, headers=[sheet.headers[n] for n in others], columns=[sheet.columns[n] for n in others]
    ).take(days)
    first = int(re.findall(r"\d+", sheet.headers[values[0]])[0])
    rows = rows.with_column("hour", pa.chunked_array([hours + first]).cast(pa.string()))
    for header, columns in ("value", values), ("validity", verdicts):
        if columns:
            cells = pa.chunked_array([chunk for n in columns for chunk in sheet.columns[n].chunks])
            rows = rows.with_column(header, cells.take(hours * count + days))
    return rows
