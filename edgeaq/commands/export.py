"""Write the stored hours, or a summary of each day or year, as CSV. The daemon may be running.

An hour has its raw means, calibrated_* where a model ran, reference_* where a reference stands beside it,
and its interval, model, flags and completeness. One that is incomplete or struck out has usable = false,
and its values stand under excluded_*, so that no reader takes them for valid.
"""

import time
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import groupby
from sqlite3 import Connection
from typing import NamedTuple
from zoneinfo import ZoneInfo

from msgspec.json import encode

from edgeaq.commands.moments import parse_moment
from edgeaq.commands.options import add_config_option
from edgeaq.commands.stored import selected, station_zones
from edgeaq.config.file import load_config
from edgeaq.errors import UserError
from edgeaq.quantities import POLLUTANTS, QUANTITIES
from edgeaq.readings.marks import UNMARKED, StationMarks
from edgeaq.readings.summaries import (
    DAILY_LIMITS,
    DaySummary,
    YearSummary,
    day_summaries,
    year_summary,
)
from edgeaq.scales import SCALES, Scale
from edgeaq.spreadsheets import as_text
from edgeaq.storage.archive import ALWAYS, archived_columns, archived_hours
from edgeaq.storage.marks import read_marks
from edgeaq.storage.reader import read_only
from edgeaq.times import iso

DETAILS = (
    *("calibrated_pm25_low", "calibrated_pm25_high"),
    *("model", "flags", "completeness", "installation", "usable"),
)


class _Selection(NamedTuple):
    station: str
    zone: ZoneInfo
    marks: StationMarks
    period: range


def add_arguments(parser: ArgumentParser) -> None:
    add_config_option(parser)
    parser.add_argument("--station", action="append", metavar="NAME", help="only this one; may be repeated")
    parser.add_argument("--from", metavar="TIME", help="the first date or time, in each station's zone")
    parser.add_argument("--to", metavar="TIME", help="the last date, or the time to stop before")
    parser.add_argument("--by", choices=("hour", "day", "year"), default="hour", help="what a row covers")
    parser.add_argument("--limit", type=int, metavar="PM25", help="a daily limit in place of the scale's")


def run(args: Namespace) -> None:
    if args.limit is not None and (args.by == "hour" or args.limit <= 0):
        raise UserError("--limit is a positive number of µg/m³, for use with --by day or --by year")
    config = load_config(args.config)
    zones, marks = station_zones(config), read_marks(config.state_dir)
    selections = [
        _Selection(name, zones[name], marks.get(name, UNMARKED), _period(args, zones[name]))
        for name in selected(args.station or (), zones)
    ]
    with read_only(config.state_dir) as database:
        if args.by == "hour":
            rows = _hour_rows(database, selections)
        else:
            limit = args.limit or DAILY_LIMITS[config.scale]
            rows = _summary_rows(database, selections, SCALES[config.scale], limit, args.by == "year")
        for lines in rows:
            print(lines)


def _period(args: Namespace, zone: ZoneInfo) -> range:
    first = vars(args)["from"]
    start = ALWAYS.start if first is None else parse_moment(first, zone)
    end = ALWAYS.stop if args.to is None else parse_moment(args.to, zone, is_end=True)
    if end <= start:
        raise UserError(f"--to {args.to} is not after --from {first}")
    return range(start, end)


def _hour_rows(database: Connection, selections: list[_Selection]) -> Iterator[str]:
    # The hours are read twice, so that a large store need not fit in memory.
    used = {name for each in selections for name in archived_columns(database, each.station, each.period)}
    used |= {"pm25", "calibrated_pm25"}
    raw = [name for name in QUANTITIES if name in used]
    calibrated, reference = (
        [name for name in POLLUTANTS if prefix + name in used] for prefix in ("calibrated_", "reference_")
    )
    own = [*raw, *(f"calibrated_{name}" for name in calibrated)]
    references, excluded = (f"reference_{name}" for name in reference), (f"excluded_{name}" for name in own)
    yield _cells("time", "station", *own, *references, *DETAILS, *excluded)
    # Hours are many and their texts few, so each text is formatted once.
    blank, stamp, cells = [None] * len(own), lru_cache(50_000)(iso), lru_cache(10_000, typed=True)(_cells)
    for station, zone, marks, period in selections:
        name, lines = _cells(station), []
        for hour in archived_hours(database, station, marks, period):
            values = [*map(hour.raw.get, raw), *map(hour.calibrated.get, calibrated)]
            valid, struck = (values, blank) if hour.usable else (blank, values)
            numbers = _numbers([*valid, *map(hour.reference.get, reference), hour.low, hour.high])
            installation = marks.installation(hour.start) if marks.marks else 1
            details = cells(hour.model, hour.flags, hour.completeness, installation, hour.usable)
            lines.append(f"{stamp(hour.start, zone)},{name},{numbers},{details},{_numbers(struck)}")
        if lines:
            yield "\n".join(lines)


def _summary_rows(
    database: Connection, selections: list[_Selection], scale: Scale, limit: int, is_yearly: bool
) -> Iterator[str]:
    first, *figures = YearSummary._fields if is_yearly else ("date", *DaySummary._fields[1:])
    yield _cells(first, "station", *figures, "limit")
    for station, zone, marks, period in selections:
        hours = archived_hours(database, station, marks, period)
        if not hours:
            continue
        usable = {
            hour.start: (hour.raw["pm25"], hour.calibrated.get("pm25"))
            for hour in hours
            if hour.usable and "pm25" in hour.raw
        }
        days = day_summaries(usable, range(hours[0].start, hours[-1].start + 1), zone, scale, limit)
        elapsed = range(period.start, min(period.stop, int(time.time())))
        years = (year_summary(list(own), elapsed, zone) for _, own in groupby(days, lambda day: day.day.year))
        for label, *values in years if is_yearly else days:
            yield _cells(label, station, *values, limit)


def _numbers(values: Sequence[float | None]) -> str:
    """Return numbers as CSV cells. JSON writes them alike, and five times as fast as the csv module."""
    return encode(values)[1:-1].decode().replace("null", "")


def _cells(*values: object) -> str:
    return ",".join(map(_cell, values))


def _cell(value: object) -> str:
    match value:
        case None:
            return ""
        case bool():
            return str(value).lower()
        case float():
            return str(round(value, 3))
        case str():
            text = as_text(value)
            return '"' + text.replace('"', '""') + '"' if "," in text or '"' in text else text
    return str(value)
