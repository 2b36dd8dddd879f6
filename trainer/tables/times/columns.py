"""Finds the column, or the columns, that tell a row's time."""

import re
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from edgeaq.errors import UserError
from trainer.tables.files.sheet import Sheet, is_stamp
from trainer.tables.options import TIME_ROLES, TableOptions
from trainer.tables.vocabulary import TIME_WORDS, has_word, plain

_PARTS = {
    "year": "year|yr|yyyy|年份?|jahr|ano",
    "month": "month|mo|mon|月份?|monat|mes",
    "day": "day|dy|dd|日|tag|dia",
    "hour": r"(hour|hr|hh|小?时|stunde|hora)( ?\(?(ending|utc|gmt|lst|local)\)?)?",
    "minute": "minute|min|分钟?",
    "second": "second|sec|秒",
}
_CLOCK = r"\d\d?(:\d\d){1,2}(\.\d+)?( ?[AaPp]\.?[Mm]\.?)?( ?(Z|[-+][\d:]+|[A-Z]{3,4}))?"
_MIDNIGHT = r"[ T]0?0:00(:00(\.0+)?)?$"
_OWN_OFFSET = r"^\d{10}(\d{3})*(\.\d*)?$|:\d\d(\.\d+)? ?([Zz]|UTC|GMT|[-+]\d\d:?\d\d)$"
_ENDING = "end(ing)?|stop|to|till|until|结束"


@dataclass(frozen=True)
class TimeColumns:
    """Columns that spell a time when each is followed by its piece of `glue`."""

    columns: tuple[int, ...]
    glue: tuple[str, ...]
    title: str  # their headers

    @property
    def is_utc(self) -> bool:
        return has_word(r"(date|time|datetime)?(utc|gmt)(?! ?[-+]\d)", plain(self.title))

    @property
    def offset(self) -> str | None:
        """As in `Time (UTC+8)`."""
        match = re.search(r"(?:UTC|GMT) ?([-+][\d:]+)", self.title, re.IGNORECASE)
        return match[1] if match else None

    @property
    def is_standard_time(self) -> bool:
        return has_word("lst|standard", plain(self.title))

    @property
    def is_ending(self) -> bool:
        return has_word(_ENDING, plain(self.title))

    def cells(self, sheet: Sheet) -> pa.ChunkedArray:
        if len(self.columns) == 1:
            return sheet.cells(self.columns[0])
        pieces = []
        for column, glue in zip(self.columns, self.glue, strict=True):
            cells = pc.replace_substring_regex(sheet.cells(column), rf"{_MIDNIGHT}|\.0$", "")
            pieces += [pc.if_else(pc.equal(cells, ""), None, cells), glue]
        return pc.binary_join_element_wise(*pieces, "").fill_null("")


def find_time(sheet: Sheet, options: TableOptions) -> TimeColumns:
    named = {role: sheet.find(name) for role in TIME_ROLES if (name := options.column.get(role))}
    chosen = {role: column for role, column in named.items() if column is not None}
    samples = _samples(sheet)
    kinds = {
        n: _kind(sample, n in chosen.values() or _is_named(sheet.headers[n])) for n, sample in samples.items()
    }
    if chosen.keys() & {"time", "date"}:
        rivals = {kinds[column] for column in chosen.values()} | {"stamp"}
        kinds = {n: kind for n, kind in kinds.items() if n in chosen.values() or kind not in rivals}
    parts = {role: found[0] for role, pattern in _PARTS.items() if (found := sheet.matching(pattern))}
    parts = {
        role: n for role, n in (parts | chosen).items() if kinds.get(n) not in ("clock", "date", "stamp")
    }
    clocks = [n for n, kind in kinds.items() if kind == "clock"]

    spellings = [[(n, "")] for n, kind in kinds.items() if kind == "stamp"]
    dates = [[(n, " ")] for n, kind in kinds.items() if kind == "date"]
    if parts.keys() >= {"year", "month", "day"}:
        dates.append([(parts["year"], "-"), (parts["month"], "-"), (parts["day"], " ")])
    spellings += [date + _clock_for(date[0][0], sheet, clocks, parts) for date in dates]
    sources = [_source(spelling, sheet) for spelling in spellings]
    if not sources:
        raise UserError(
            f"no column holds dates; line {sheet.lines[0]} has "
            f"{', '.join(repr(cells[0].as_py()[:30]) for cells in sheet.columns[:12])}: write times as in "
            f"2024-01-31 14:00, and name their column with {options.flag('column', 'time=COLUMN')}"
        )
    return max(sources, key=lambda source: _merit(source, samples, kinds))


def _source(spelling: list[tuple[int, str]], sheet: Sheet) -> TimeColumns:
    columns, glue = zip(*spelling, strict=True)
    return TimeColumns(columns, glue, " + ".join(sheet.headers[column] for column in columns))


def _samples(sheet: Sheet) -> dict[int, list[str]]:
    count = len(sheet.lines)
    rows = np.unique(np.r_[: min(count, 10), np.random.default_rng(0).integers(count, size=30)])
    taken = ([cells[int(row)].as_py().strip(" \t\u00a0'\"") for row in rows] for cells in sheet.columns)
    return {column: [cell for cell in cells if re.search(r"\d", cell)] for column, cells in enumerate(taken)}


def _is_named(header: str) -> bool:
    return has_word(TIME_WORDS, plain(header))


def _kind(sample: list[str], may_be_number: bool) -> str | None:
    def mostly(pattern: str) -> bool:
        return 2 * sum(re.fullmatch(pattern, cell) is not None for cell in sample) > len(sample)

    if mostly(_CLOCK):
        return "clock"
    if may_be_number and mostly(r"(19|20)\d{6}|[345]\d{4}"):
        return "date"
    if may_be_number and mostly(r"[12]\d{9,18}([.,]\d*)?|[345]\d{4}([.,]\d+)?"):
        return "stamp"
    stamps = [cell for cell in sample if is_stamp(cell)]
    if 2 * len(stamps) <= len(sample):
        return None
    has_clock = (
        re.search(r"\d[:时点h]|T\d|\d{4} \d|-\d\d \d", re.sub(_MIDNIGHT, "", cell)) for cell in stamps
    )
    return "stamp" if any(has_clock) else "date"


def _clock_for(date: int, sheet: Sheet, clocks: list[int], parts: dict[str, int]) -> list[tuple[int, str]]:
    """`date_gmt` goes with `time_gmt`, not with `time_local`."""

    def qualifier(column: int) -> str:
        return re.sub("date|time", "", plain(sheet.headers[column]))

    if clocks:
        return [(min(clocks, key=lambda n: (qualifier(n) != qualifier(date), abs(n - date - 0.5))), "")]
    columns = [parts[role] for role in ("hour", "minute", "second") if role in parts and "hour" in parts]
    if len(columns) == 1:
        return [(columns[0], ":00")]
    return [(column, "" if column == columns[-1] else ":") for column in columns]


def _merit(
    source: TimeColumns, samples: dict[int, list[str]], kinds: dict[int, str | None]
) -> tuple[bool, ...]:
    first = source.columns[0]
    return (
        any(len(set(samples[column])) > 1 for column in source.columns),
        not has_word("(last )?change|modified|uploaded|received|exported", plain(source.title)),
        kinds.get(first) == "stamp" or len(source.columns) not in (1, 3) or source.glue[-1] == "",
        _is_named(source.title),
        not source.is_ending,
        source.is_utc or any(re.search(_OWN_OFFSET, cell) for cell in samples[first]),
        not has_word("local", plain(source.title)),  # some loggers mark even that with a Z
        len(source.columns) == 1,
    )
