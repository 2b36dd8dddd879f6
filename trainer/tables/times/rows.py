"""Gives each row of a sheet its time in UTC, and tells what kind of average the rows are."""

import re
from dataclasses import dataclass, replace
from itertools import compress, groupby

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from edgeaq.errors import UserError
from trainer.tables.files.sheet import Sheet
from trainer.tables.options import TableOptions
from trainer.tables.profiles import FileProfile
from trainer.tables.table import Account, usual_step
from trainer.tables.times.clocks import ClockEvidence, implied_zone
from trainer.tables.times.columns import TimeColumns
from trainer.tables.times.stamps import parse_stamps

FIRST_YEAR, LAST_YEAR = 1980, 2099  # outside them, a logger's clock was never set

_HALF_DAY = pd.Timedelta("12h")
_SPAN = r"(hour|hourly|interval|period|average|averaging period|sample|measurement)s?"
_SAYS = {
    True: re.compile(
        rf"{_SPAN}[- ]end(ing|ed)\b(?!\W*\d)|end of (the |each )?(\w+ )?{_SPAN}|(preceding|previous) hour|"
        r"ende de[rs] (stunde|\w*intervalls?|mittelung)|stundenende|fin de l.(heure|intervalle)",
        re.IGNORECASE,
    ),
    False: re.compile(
        rf"{_SPAN}[- ](beginning|starting)\b(?!\W*\d)|(start|beginning) of (the |each )?(\w+ )?{_SPAN}",
        re.IGNORECASE,
    ),
}


@dataclass(frozen=True)
class Times:
    """The rows that have a time, and those times. Whole days are already at their start."""

    sheet: Sheet
    index: pd.DatetimeIndex
    zone: str | None  # the station's
    daily: bool
    are_endings: bool
    are_iso: bool  # under `time` and with offsets, as edgeaq writes them


def read_times(
    sheet: Sheet,
    columns: TimeColumns,
    series: np.ndarray,
    profile: FileProfile,
    options: TableOptions,
    account: Account,
) -> Times:
    """Return the rows that have a time, with those times. `series` numbers a long table's parameters."""
    written = parse_stamps(columns.cells(sheet), options.date_order, options, columns.describer(sheet))
    if not (usable := _usable(written.wall, sheet, columns, account)).all():
        written = replace(written, wall=written.wall[usable], label_of_row=written.label_of_row[usable])
        sheet, series = sheet.keep(usable), series[usable]
    own_labels = _in_use(written.labels, written.label_of_row)
    has_clock = any(own_labels) or any(
        ":" in cell for cell in columns.cells(sheet.between(0, 50)).to_pylist()
    )
    are_iso = columns.title.lower() == "time" and all(own_labels)

    clock = ClockEvidence(sheet, columns, written, profile.clock, options, columns.describer(sheet))
    labels, codes = clock.labels()
    used, zone = _in_use(labels, codes), options.timezone or _named_zone(clock)
    daily, utc = _is_daily(written.wall, has_clock), None
    if not (daily and zone and "" in used):  # local days need no offset, and some zones skip a midnight
        offsets = clock.offsets(labels, codes, series, account)
        zone = zone or (None if profile.clock or options.clock else implied_zone(offsets))
        utc = pd.DatetimeIndex(written.wall - offsets.astype("timedelta64[s]"), tz="UTC", copy=False)
        daily = daily or (zone is not None and _are_midnights(utc, zone))
    if daily or utc is None:
        are_marked = profile.day_ending or written.has_hour_24 or columns.is_ending
        ends = has_clock and (are_marked if options.hour_ending is None else options.hour_ending)
        utc = _days(written.wall, utc, zone, ends)
        account.note(f"time: {columns.title!r}, whole days{', stamped at their end' * ends}")
    else:
        names = sorted({"Z": "UTC", "": str(zone)}.get(label, label) for label in used)
        account.note(f"time: {columns.title!r}, in {', '.join(names)}")
    are_endings = not daily and _are_endings(clock, utc, profile, are_iso)
    if utc.hasnans:
        sheet, utc = sheet.keep(utc.notna()), utc.dropna()
    if not len(utc):
        raise UserError("no row has a time that can be placed")
    return Times(sheet, utc.rename("time"), zone, daily, are_endings, are_iso)


def _in_use(labels: list[str], codes: np.ndarray) -> set[str]:
    is_used = np.zeros(len(labels), bool)
    is_used[codes] = True
    return set(compress(labels, is_used))


def _usable(wall: np.ndarray, sheet: Sheet, columns: TimeColumns, account: Account) -> np.ndarray:
    """Return a mask of the rows with a time. Footers and the odd garbled line may lack one, but no more."""
    describe = columns.describer(sheet)
    if (lacking := np.isnat(wall)).any():
        rest = sheet.keep(lacking)
        _refuse_second_header(rest, columns)
        garbled = pc.match_substring_regex(columns.cells(rest), r"^\d|\d:\d").to_numpy()
        if lacking.all() or garbled.sum() > 2 + len(wall) // 100:
            row = np.flatnonzero(lacking)[np.argmax(garbled)]
            raise UserError(f"{describe(row)}, which is not a time: write it as in 2024-01-31 14:00")
        filled = np.any([pc.not_equal(cells, "").to_numpy() for cells in rest.columns], axis=0)
        _refuse_sections(wall, np.flatnonzero(lacking)[filled & ~garbled], sheet)
        account.drop(f"rows with no time, first on line {rest.lines[np.argmax(filled)]}", filled.sum())
    unset = (wall < np.datetime64(str(FIRST_YEAR))) | (wall >= np.datetime64(str(LAST_YEAR + 1)))
    if (unset | lacking).all():
        raise UserError(f"{describe(int(np.argmax(unset)))}, and no time lies in {FIRST_YEAR} to {LAST_YEAR}")
    account.drop("rows from a clock that was not set", unset.sum())
    return ~(unset | lacking)


def _refuse_second_header(timeless: Sheet, columns: TimeColumns) -> None:
    """Refuse a later header that was not taken for a block's, since the columns below it are unknown."""
    name = timeless.headers[columns.columns[0]]
    rows = zip(*(cells.to_pylist() for cells in timeless.columns), strict=True)
    for line, row in zip(timeless.lines, rows, strict=True):
        repeats = all(
            header.startswith(cell) for header, cell in zip(timeless.headers[:-1], row, strict=False)
        )
        if timeless.header_line and name in row and not repeats:
            raise UserError(f"line {line} starts a table with other columns: split the file there")


def _refuse_sections(wall: np.ndarray, titles: np.ndarray, sheet: Sheet) -> None:
    """Refuse a line of text below which the times start over: it names another station or quantity."""
    timed = np.flatnonzero(~np.isnat(wall))
    for count, group in groupby(titles, lambda row: int(timed.searchsorted(row))):
        if not 1 < count < len(timed):
            continue
        first, last, following = wall[timed[0]], wall[timed[count - 1]], wall[timed[count]]
        if abs(following - first) < abs(last - first) / 10:
            rows = list(map(int, group))
            texts = [next(filter(None, (cells[row].as_py() for cells in sheet.columns))) for row in rows]
            if not any(header.startswith(text) for header in sheet.headers for text in texts):
                raise UserError(
                    f"line {sheet.lines[rows[0]]} has {texts[0][:60]!r}, and the times start over below it: "
                    "repeat the header under each section's title, or split the file there"
                )


def _named_zone(clock: ClockEvidence) -> str | None:
    """Return the station's zone where a column gives it by name."""
    names = set((clock.zone_column() or ([], None))[0]) - {""}
    return names.pop() if len(names) == 1 and "/" in min(names) else None


def _are_endings(clock: ClockEvidence, utc: pd.DatetimeIndex, profile: FileProfile, are_iso: bool) -> bool:
    """Tell whether each time marks the end of its average. The first of the signs that speaks decides."""
    columns, options, remarks = clock.columns, clock.options, clock.sheet.remarks
    said = {answer for answer, pattern in _SAYS.items() if any(map(pattern.search, remarks))}
    signs = [
        options.hour_ending,
        False if columns.is_start else None,
        profile.hour_ending,
        clock.written.has_hour_24 or columns.is_ending or None,
        said.pop() if len(said) == 1 else None,
    ]
    answer = next((sign for sign in signs if sign is not None), None)
    return not are_iso and _run_to_midnight(clock, utc) if answer is None else answer


def _run_to_midnight(clock: ClockEvidence, utc: pd.DatetimeIndex) -> bool:
    """Tell whether the times run from 01:00 to a midnight, as hours do that are named by their end.

    For a month or more from a month's first day, that is no chance, unless the days are those of UTC.
    Otherwise the user must say.
    """
    wall = clock.written.wall
    first, last = pd.Timestamp(wall.min()), pd.Timestamp(wall.max())
    step = first - first.normalize()
    if last != last.normalize() or not pd.Timedelta("5min") <= step <= pd.Timedelta("1h"):
        return False
    if usual_step(pd.DatetimeIndex(wall)) != step:
        return False
    if first.day == 1 and (last - first).days >= 27 and utc.min() != utc.min().normalize():
        return True
    flag = clock.options.flag("hour-ending")
    raise UserError(
        f"{clock.describe(int(wall.argmin()))} and the last time is a midnight, as if each marked the end "
        f"of its average: add {flag} if so, or else --no-{flag.removeprefix('--')}"
    )


def _is_daily(wall: np.ndarray, has_clock: bool) -> bool:
    for some in wall[:100], wall:  # the first rows mostly settle it
        clock = some - some.astype("datetime64[D]")
        if not (clock == clock[0]).all():
            return False
    return len(np.unique(wall)) > 2 or not (has_clock or clock[0])


def _are_midnights(utc: pd.DatetimeIndex, zone: str) -> bool:
    local = utc[:1000].dropna().tz_convert(zone).tz_localize(None)
    return local.nunique() > 2 and bool((local == local.normalize()).all())


def _days(
    wall: np.ndarray, utc: pd.DatetimeIndex | None, zone: str | None, are_endings: bool
) -> pd.DatetimeIndex:
    """Return the local midnight that starts each row's day. `utc` is None for times that name no zone."""
    days = pd.DatetimeIndex(wall)
    if utc is not None and zone and (days != days.normalize()).any():
        local = utc.tz_convert(zone).tz_localize(None)
        if are_endings or (local.hour <= 1).all():  # a local midnight, written in another zone
            days = local
    if zone is None and utc is not None:
        return utc - 2 * _HALF_DAY * int(are_endings)
    days = (days - _HALF_DAY * int(are_endings)).normalize()
    return days.tz_localize(zone, ambiguous=np.ones(len(days), bool), nonexistent="shift_forward").tz_convert(
        "UTC"
    )
