"""Places written times on the world's clock."""

import re
from dataclasses import dataclass
from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from edgeaq.errors import UserError
from edgeaq.times import HOUR, parse_zone
from trainer.tables.files.sheet import Sheet
from trainer.tables.options import TableOptions
from trainer.tables.profiles import FileProfile
from trainer.tables.table import Account
from trainer.tables.times.columns import TimeColumns
from trainer.tables.times.stamps import Place, Written, offset_seconds, parse_stamps

FIRST_YEAR, LAST_YEAR = 1980, 2099  # outside them, a logger's clock was never set
MAX_OFFSETS = 4  # more are not offsets, but the ends of spans such as 10:00-11:00

_NAT = np.datetime64("NaT", "us")


@dataclass(frozen=True)
class Times:
    utc: np.ndarray  # datetime64[us]; NaT for a row that has no time
    zone: str | None
    daily: bool
    are_endings: bool
    are_iso: bool  # with offsets, as edgeaq writes them


def read_times(
    sheet: Sheet,
    source: TimeColumns,
    series: np.ndarray,
    profile: FileProfile,
    options: TableOptions,
    account: Account,
) -> Times:
    """`series` tells apart the rows of a long table, in which each parameter passes through time anew."""
    cells = source.cells(sheet)

    def place(row: int) -> str:
        return f"line {sheet.lines[row]} has {cells[int(row)].as_py()[:60]!r} in column {source.title!r}"

    written = parse_stamps(cells, options.date_order or profile.date_order, options, place)
    wall = _usable(written.wall, sheet, source, place, account)
    known = ~np.isnat(wall)
    labels = [""] * len(written.labels) if options.ignore_offset else written.labels
    if len({labels[n] for n in np.unique(written.label_of_row[known])}) > MAX_OFFSETS:
        raise UserError(f"{place(int(np.argmax(known)))}: write each time as one moment, not as a span")
    if not options.ignore_offset:
        stated = source.offset or ("Z" if source.is_utc or profile.is_utc else "")
        labels = [label or stated for label in labels]
    offsets = _labelled_offsets(Written(wall, labels, written.label_of_row), options, place)
    zone = options.timezone or _implied_zone(offsets[known])
    has_clock = any(written.labels) or pc.any(pc.match_substring(cells, ":")).as_py()
    daily = _is_daily(wall[known], has_clock)
    are_iso = bool(np.isfinite(offsets[known]).all()) and source.title == "time"

    if daily and zone:
        utc = _midnights(wall, parse_zone(zone))
    else:
        if (local := known & np.isnan(offsets)).any():
            offsets[local] = _local_offsets(wall, local, series, source, options, place, account)
            _heed_preamble(sheet.preamble, offsets[local], options)
        utc = wall - offsets.astype("timedelta64[s]")
        daily = daily or (zone is not None and _are_midnights(utc[known], parse_zone(zone)))
    are_endings = options.hour_ending
    if are_endings is None:
        are_endings = profile.hour_ending or written.has_hour_24 or source.is_ending
    marked = ", ".join(sorted({label for label in labels if label}))
    clock = "whole days" if daily else f"marked {marked}" if marked else f"taken as {zone}"
    account.note(f"time: {source.title!r}, {clock}")
    return Times(utc, zone, daily, are_endings and not daily, are_iso)


def _usable(
    wall: np.ndarray, sheet: Sheet, source: TimeColumns, place: Place, account: Account
) -> np.ndarray:
    """Footers and the odd garbled line are dropped. More than that, and we have misunderstood the file."""
    if (lacking := np.isnat(wall)).any():
        rest = sheet.keep(lacking)
        _refuse_second_header(rest, source)
        garbled = pc.match_substring_regex(source.cells(rest), r"^\d|\d:\d").to_numpy()
        if lacking.all() or garbled.sum() > 2 + len(wall) // 100:
            row = np.flatnonzero(lacking)[np.argmax(garbled)]
            raise UserError(f"{place(row)}, which is not a time: write it as in 2024-01-31 14:00")
        filled = np.any(
            [pc.not_equal(rest.cells(n), "").to_numpy() for n in range(len(rest.columns))], axis=0
        )
        if filled.any():
            account.drop(f"rows with no time, first on line {rest.lines[np.argmax(filled)]}", filled.sum())
    unset = (wall < np.datetime64(str(FIRST_YEAR))) | (wall >= np.datetime64(str(LAST_YEAR + 1)))
    if (unset | lacking).all():
        raise UserError(f"{place(int(np.argmax(unset)))}, and no time lies in {FIRST_YEAR} to {LAST_YEAR}")
    account.drop("rows from a clock that was not set", unset.sum())
    return np.where(unset, _NAT, wall)


def _refuse_second_header(timeless: Sheet, source: TimeColumns) -> None:
    """Files pasted together repeat their header. If it changes, so do the columns below it."""
    name = timeless.headers[source.columns[0]]
    rows = zip(*(timeless.cells(n).to_pylist() for n in range(len(timeless.columns))), strict=True)
    for line, row in zip(timeless.lines, rows, strict=True):
        repeats = all(header.startswith(cell) for header, cell in zip(timeless.headers, row, strict=True))
        if timeless.has_header and name in row and not repeats:
            raise UserError(f"line {line} starts a table with other columns: split the file there")


def _zone(options: TableOptions, doubt: str) -> ZoneInfo:
    if options.timezone is None:
        raise UserError(
            f"{doubt}: add {options.flag('timezone')} with the zone of the clock, such as Europe/Berlin, "
            "UTC, or Etc/GMT-8 for UTC+8 all year"
        )
    return parse_zone(options.timezone)


def _seasons(zone: ZoneInfo, wall: np.ndarray) -> dict[str, float]:
    """The zone's offsets by their abbreviations, in the years of the data."""
    years = np.unique(wall[~np.isnat(wall)].astype("datetime64[Y]")).astype(int) + 1970
    moments = (datetime(year, month, 1, tzinfo=zone) for year in years for month in (1, 7))
    return {moment.strftime("%Z"): offset_seconds(moment.strftime("%z")) for moment in moments}


def _labelled_offsets(written: Written, options: TableOptions, place: Place) -> np.ndarray:
    by_label = {label: offset_seconds(label) for label in written.labels}
    for label, offset in by_label.items():
        if label and np.isnan(offset):
            rows = (np.array(written.labels) == label)[written.label_of_row] & ~np.isnat(written.wall)
            if not rows.any():
                continue
            where = place(int(np.argmax(rows)))
            seasons = _seasons(_zone(options, f"{where}, and {label} is not an offset"), written.wall)
            if label not in seasons:
                raise UserError(
                    f"{where}, but {options.timezone} does not use {label}: correct "
                    f"{options.flag('timezone')}, or add {options.flag('ignore-offset')}"
                )
            by_label[label] = seasons[label]
    return np.array([by_label[label] for label in written.labels], float)[written.label_of_row]


def _heed_preamble(preamble: list[str], offsets: np.ndarray, options: TableOptions) -> None:
    """A title such as "All data GMT" may or may not speak of the rows, so the user settles a conflict."""
    for number, line in enumerate(preamble, 1):
        match = re.search(r"(?<!\d )\b(UTC|GMT)\b( ?[-+][\d:]+)?", line)
        stated = offset_seconds(match[0]) if match else np.nan
        if match and not options.ignore_offset and (np.abs(offsets - stated) > 0).any():
            raise UserError(
                f"line {number} says {match[0]}, which {options.timezone} is not throughout: use "
                f"{options.flag('timezone', _fixed_zone(stated))}, or add {options.flag('ignore-offset')}"
            )


def _implied_zone(offsets: np.ndarray) -> str | None:
    """One offset throughout places the station. UTC does not: servers write it everywhere."""
    hours = offsets[0] / HOUR
    return (
        _fixed_zone(offsets[0])
        if hours in range(-12, 15) and hours and (offsets == offsets[0]).all()
        else None
    )


def _fixed_zone(offset: float) -> str:
    return f"Etc/GMT{-offset / HOUR:+.0f}"


def _is_daily(wall: np.ndarray, has_clock: bool) -> bool:
    clock = wall - wall.astype("datetime64[D]")
    if not (clock == clock[0]).all():
        return False
    return len(np.unique(wall)) > 2 or not (has_clock or clock[0])


def _are_midnights(utc: np.ndarray, zone: ZoneInfo) -> bool:
    if len(np.unique(utc[:1000])) < 3:
        return False
    local = pd.DatetimeIndex(utc[:1000], tz="UTC").tz_convert(zone)
    return bool(((local.hour == 0) & (local.minute == 0) & (local.second == 0)).all())


def _midnights(wall: np.ndarray, zone: ZoneInfo) -> np.ndarray:
    days = pd.DatetimeIndex(wall).normalize()
    first = days.tz_localize(zone, ambiguous=np.ones(len(days), bool), nonexistent="shift_forward")
    return first.tz_convert(None).to_numpy()


def _local_offsets(
    wall: np.ndarray,
    wanted: np.ndarray,
    series: np.ndarray,
    source: TimeColumns,
    options: TableOptions,
    place: Place,
    account: Account,
) -> np.ndarray:
    """The offsets of the wanted rows, which name none. NaN where the hour came twice and may be either."""
    rows = np.flatnonzero(wanted)
    wall, series = wall[rows], series[rows]
    zone = _zone(options, f"{place(rows[0])}, which names no zone")
    standard = min(_seasons(zone, wall).values())
    if source.is_standard_time:
        return np.full(len(rows), standard)
    codes, quarters = pd.factorize(pd.DatetimeIndex(wall).floor("15min"))  # clocks change on no other minute

    def offsets(is_summer: bool) -> np.ndarray:
        placed = quarters.tz_localize(zone, ambiguous=np.full(len(quarters), is_summer), nonexistent="NaT")
        return (quarters - placed.tz_convert(None)).total_seconds().to_numpy()[codes]

    summer, winter = offsets(True), offsets(False)
    remedy = f"if the clock ignores summer time, use {options.flag('timezone', _fixed_zone(standard))}"
    if (skipped := np.isnan(summer)).any():
        raise UserError(f"{place(rows[np.argmax(skipped)])}, a time that {zone} skipped: {remedy}")
    twice = np.flatnonzero(summer != winter)
    is_reversed = np.mean(wall[1:] < wall[:-1]) > 0.5 if len(twice) and len(wall) > 1 else False
    nights = pd.Series(twice).groupby([wall[twice].astype("datetime64[D]"), series[twice]])
    for _, night in nights:
        order = night.to_numpy()[:: -1 if is_reversed else 1]
        steps = np.diff(wall[order]).astype(int)
        turns = np.flatnonzero(steps < 0 if (steps < 0).any() else steps == 0)
        if len(turns) == 1:
            winter[order[: turns[0] + 1]] = summer[order[: turns[0] + 1]]
        else:
            winter[order] = np.nan
            account.drop(f"rows in the hour that {zone} had twice ({remedy})", len(order))
    return winter
