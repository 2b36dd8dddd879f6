"""Finds the column, or the columns, that tell a row's time."""

import re
from dataclasses import dataclass, replace

import pyarrow as pa
import pyarrow.compute as pc

from edgeaq.errors import UserError
from trainer.tables.files.lines import NUMERIC_STAMP, is_stamp
from trainer.tables.files.sheet import Sheet
from trainer.tables.options import TIME_ROLES, TableOptions
from trainer.tables.times.stamps import Describe
from trainer.tables.times.zones import STANDARD_TIME
from trainer.tables.vocabulary import TIME_WORDS, has_word, plain

_PARTS = {
    "year": "year|yr|yyyy|年份?|jahr|ano",
    "month": "month|mo|mon|月份?|monat|mes",
    "day": "day|dy|dd|日|tag|dia",
    "hour": r"(hour|hr|hh|he|小?时|時|stunde|hora)( ?\(?(end(ing)?|beginning|utc|gmt|lst|local)\)?)?",
    "minute": "minute|min|分钟?",
    "second": "second|sec|秒",
}
_CLOCK = r"\d\d?(:\d\d){1,2}(\.\d+)?( ?[AaPp]\.?[Mm]\.?)?( ?(Z|[-+][\d:]+|[A-Z]{3,4}))?"
_MIDNIGHT = r"[ T]0?0:00(:00(\.0+)?)?$"
_OWN_OFFSET = r"^\d{10}(\d{3})*(\.\d*)?$|:\d\d(\.\d+)? ?([Zz]|UTC|GMT|[-+]\d\d:?\d\d)$"
_SPAN_END = r" ?[-–] ?\d\d?:\d\d$"  # as in 10:00-11:00
_UNIX_TIME = r"1\d{9}(\d{3})*(\.\d*)?"
_START = "start(ing)?|begin(ning|n)?|from|von|debut|inicio|开始"
_ENDING = "end(e|ing)?|stop|to|till|until|he|bis|fin|结束"
_MOST_OFFSETS = 4  # more are not offsets, but the ends of spans


@dataclass(frozen=True)
class TimeColumns:
    """Columns that spell a time when each is followed by its piece of `glue`."""

    columns: tuple[int, ...]
    glue: tuple[str, ...]
    title: str  # their headers
    are_spans: bool = False  # such as 10:00-11:00
    twin: str = ""  # of Unix time: the header of other times that equal it, so that both may be local

    @property
    def zone(self) -> str:
        """The zone that the headers state, as in `Time (UTC+8)`; empty if they state none."""
        if offset := re.search(r"(?:UTC|GMT) ?([-+]\d[\d:]*)", self.title, re.IGNORECASE):
            return f"UTC{offset[1]}"
        if has_word("(date|time|datetime)?(utc|gmt)", plain(self.title)):
            return "UTC"
        return STANDARD_TIME if has_word("lst|standard", plain(self.title)) else ""

    @property
    def counts_local_time(self) -> bool:
        return has_word("local(date|time)*", plain(self.twin))

    @property
    def is_start(self) -> bool:
        return self.are_spans or (has_word(_START, plain(self.title)) and not self.is_ending)

    @property
    def is_ending(self) -> bool:
        return has_word(_ENDING, plain(self.title))

    def cells(self, sheet: Sheet) -> pa.ChunkedArray:
        """Return each row's time as one text."""
        times = sheet.columns[self.columns[0]]
        if len(self.columns) > 1:
            pieces = []
            for column, glue in zip(self.columns, self.glue, strict=True):
                cells = pc.replace_substring_regex(sheet.columns[column], rf"{_MIDNIGHT}|\.0$", "")
                pieces += [pc.if_else(pc.equal(cells, ""), None, cells), glue]
            times = pc.binary_join_element_wise(*pieces, "").fill_null("")
        return pc.replace_substring_regex(times, _SPAN_END, "") if self.are_spans else times

    def describer(self, sheet: Sheet) -> Describe:
        def describe(row: int) -> str:
            time = self.cells(sheet)[int(row)].as_py()
            return f"line {sheet.lines[row]} has {time[:60]!r} in column {self.title!r}"

        return describe


def find_time(sheet: Sheet, options: TableOptions) -> TimeColumns:
    named = {role: sheet.find(name) for role in TIME_ROLES if (name := options.column.get(role))}
    chosen = {role: column for role, column in named.items() if column is not None}
    samples = {
        n: [cell for cell in sheet.sample(n) if re.search(r"\d", cell)] for n in range(len(sheet.headers))
    }
    kinds = {
        n: _kind(sample, n in chosen.values() or _is_named(sheet.headers[n])) for n, sample in samples.items()
    }
    if not {"stamp", "date"} & set(kinds.values()) and samples[0] == sorted(samples[0]):
        kinds[0] = _kind(samples[0], may_be_number=True)  # rising numbers in front, under any header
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
    best = max(sources, key=lambda source: _merit(source, samples, kinds))
    ends = {
        match[0]
        for cell in samples[best.columns[-1]]
        if (match := re.search(f"(?<=\\d:\\d\\d){_SPAN_END}", cell))
    }
    twin = next((other.title for other in sources if _are_twins(best, other, sheet)), "")
    return replace(best, are_spans=len(ends) > _MOST_OFFSETS, twin=twin)


def _are_twins(unix: TimeColumns, other: TimeColumns, sheet: Sheet) -> bool:
    """Tell whether a column of Unix time, read as UTC, shows the clock times of one that names no zone."""
    if other is unix or other.zone or unix.zone or len(unix.columns) > 1:
        return False
    first = sheet.between(0, 5)
    for count, text in zip(unix.cells(first).to_pylist(), other.cells(first).to_pylist(), strict=True):
        clock = re.search(r"(\d\d?):(\d\d)", text)
        if not clock or not re.fullmatch(_UNIX_TIME, count) or re.search(_OWN_OFFSET, text):
            return False
        minutes_per_turn = 720 if re.search("[ap]m", text, re.IGNORECASE) else 1440
        if (int(count[:10]) // 60 - int(clock[1]) * 60 - int(clock[2])) % minutes_per_turn:
            return False
    return True


def _source(spelling: list[tuple[int, str]], sheet: Sheet) -> TimeColumns:
    columns, glue = zip(*spelling, strict=True)
    return TimeColumns(columns, glue, " + ".join(sheet.headers[column] for column in columns))


def _is_named(header: str) -> bool:
    return has_word(TIME_WORDS, plain(header))


def _kind(sample: list[str], may_be_number: bool) -> str | None:
    def mostly(pattern: str) -> bool:
        return 2 * sum(re.fullmatch(pattern, cell) is not None for cell in sample) > len(sample)

    if mostly(f"{_CLOCK}({_SPAN_END})?"):
        return "clock"
    if may_be_number and mostly(r"(19|20)\d{6}|[345]\d{4}"):
        return "date"
    if may_be_number and mostly(NUMERIC_STAMP.pattern):
        return "stamp"
    stamps = [cell for cell in sample if is_stamp(cell)]
    if 2 * len(stamps) <= len(sample):
        return None
    has_clock = (
        re.search(r"\d[:时点h]|T\d|\d{4} \d|-\d\d \d", re.sub(_MIDNIGHT, "", cell)) for cell in stamps
    )
    return "stamp" if any(has_clock) else "date"


def _clock_for(date: int, sheet: Sheet, clocks: list[int], parts: dict[str, int]) -> list[tuple[int, str]]:
    """Return the columns of a date's clock time: `date_gmt` goes with `time_gmt`, not `time_local`."""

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
        source.zone.startswith("UTC") or any(re.search(_OWN_OFFSET, cell) for cell in samples[first]),
        not has_word("local", plain(source.title)),  # some loggers mark even that with a Z
        len(source.columns) == 1,
    )
