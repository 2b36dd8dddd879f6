"""Record that a station's sensor was swapped or moved, or strike out a period. The daemon may be running.

  edgeaq mark swap roof --at 2026-03-14T09:30
  edgeaq mark move roof --reason "to the gym"
  edgeaq mark invalid roof yard --from 2026-03-01 --to 2026-03-04 --reason "roof being tarred"
  edgeaq mark list
  edgeaq mark undo 3

Times are in the station's zone, unless they have an offset. No stored hour is changed or deleted.
"""

import time
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Mapping
from zoneinfo import ZoneInfo

from msgspec.structs import replace

from edgeaq.commands.columns import aligned
from edgeaq.commands.moments import parse_moment
from edgeaq.commands.options import add_config_option
from edgeaq.commands.stored import selected, station_zones
from edgeaq.config.file import load_config
from edgeaq.errors import UserError
from edgeaq.storage.marks import StoredMark, editing_marks, stored_marks
from edgeaq.times import iso

HEADINGS = ("NUMBER", "STATION", "KIND", "FROM", "TO", "UNDONE", "REASON")
OPTIONS = {"swap": ("at", "reason"), "move": ("at", "reason"), "invalid": ("from", "to", "reason")}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("action", choices=(*OPTIONS, "list", "undo"))
    parser.add_argument("targets", nargs="*", metavar="STATION", help="or, for undo, a mark's number")
    parser.add_argument("--at", metavar="TIME", help="when it was swapped or moved (default: now)")
    parser.add_argument("--from", metavar="TIME", help="the start of the invalid period")
    parser.add_argument("--to", metavar="TIME", help="its end; a date includes that day (default: now)")
    parser.add_argument("--reason", metavar="TEXT", help="why; an invalid period needs one")
    add_config_option(parser)


def run(args: Namespace) -> None:
    _check_options(args)
    config, now = load_config(args.config), int(time.time())
    zones = station_zones(config)
    if args.action == "list":
        marks = stored_marks(config.state_dir)
        names = selected(args.targets, zones | dict.fromkeys(mark.station for mark in marks))
        shown = [number for number, mark in enumerate(marks, 1) if mark.station in names]
    else:
        with editing_marks(config.state_dir) as marks:
            if args.action == "undo":
                shown = [_undo(marks, number, now) for number in dict.fromkeys(args.targets)]
            else:
                names = selected(args.targets, zones)
                shown = [_add(marks, _new_mark(args, name, zones[name], now)) for name in names]
    print(_table(marks, shown, zones, ZoneInfo(config.timezone)))


def _check_options(args: Namespace) -> None:
    for option in ("at", "from", "to", "reason"):
        if vars(args)[option] is not None and option not in OPTIONS.get(args.action, ()):
            raise UserError(f"`mark {args.action}` takes no --{option}")
    if args.action != "list" and not args.targets:
        raise UserError(f"`mark {args.action}` needs a {'number' if args.action == 'undo' else 'station'}")
    if args.action == "invalid" and not (vars(args)["from"] and (args.reason or "").strip()):
        raise UserError("`mark invalid` needs --from and --reason")


def _new_mark(args: Namespace, station: str, zone: ZoneInfo, now: int) -> StoredMark:
    if args.action == "invalid":
        start = parse_moment(vars(args)["from"], zone)
        end = now if args.to is None else parse_moment(args.to, zone, is_end=True)
        if end <= start:
            raise UserError(f"the period must end after {iso(start, zone)}, and ends at {iso(end, zone)}")
    else:
        start = end = now if args.at is None else parse_moment(args.at, zone)
        if start > now:
            raise UserError(f"{iso(start, zone)} lies in the future: record a {args.action} once it is done")
    reason = (
        (args.reason or "").encode(errors="replace").decode()
    )  # a terminal may send bytes that are not UTF-8
    return StoredMark(station, args.action, start, end, reason, now)


def _add(marks: list[StoredMark], mark: StoredMark) -> int:
    """Add the mark and return its number. One that is in force already keeps the number that it has."""
    for number, other in enumerate(marks, 1):
        if other == replace(mark, recorded=other.recorded):
            return number
    marks.append(mark)
    return len(marks)


def _undo(marks: list[StoredMark], number: str, now: int) -> int:
    mark = {str(each): mark for each, mark in enumerate(marks, 1)}.get(number)
    if mark is None:
        raise UserError(f"there is no mark number {number!r}: `edgeaq mark list` shows them")
    mark.undone = mark.undone or now
    return int(number)


def _table(
    marks: list[StoredMark], numbers: Iterable[int], zones: Mapping[str, ZoneInfo], default: ZoneInfo
) -> str:
    def row(number: int, mark: StoredMark) -> tuple[object, ...]:
        times = mark.start, mark.end if mark.kind == "invalid" else None, mark.undone
        zone = zones.get(mark.station, default)
        return number, mark.station, mark.kind, *(each and iso(each, zone) for each in times), mark.reason

    return aligned([HEADINGS, *(row(number, marks[number - 1]) for number in numbers)])
