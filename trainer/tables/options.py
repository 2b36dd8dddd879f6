"""What a user can say about a file that the file does not say itself."""

import argparse
import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, Self

from edgeaq.errors import UserError
from edgeaq.quantities import QUANTITIES
from edgeaq.times import parse_zone
from trainer.tables.table import COLUMNS, REFERENCE
from trainer.tables.times.zones import parse_clock

DEW_POINT = "dew_point"
MEASURED = (*COLUMNS, DEW_POINT)
TIME_ROLES = ("time", "date", "year", "month", "day", "hour", "minute")
ROLES = (*TIME_ROLES, "station", "parameter", "value", "unit")
DATE_ORDERS = ("dmy", "mdy", "ymd")


@dataclass(frozen=True)
class TableOptions:
    """Each field is the command-line option of its name."""

    timezone: str | None = None
    column: Mapping[str, str] = field(default_factory=dict)  # a header, a number from 1, or "" for none
    unit: Mapping[str, str] = field(default_factory=dict)
    station: Sequence[str] = ()
    missing: Sequence[float] = ()
    hour_ending: bool | None = None  # None leaves it to the file's layout
    ignore_offset: bool = False
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    decimal: Literal["point", "comma"] | None = None
    sheet: str | None = None
    clock: str | None = None
    encoding: str | None = None
    prefix: str = ""  # of the options' names in messages

    def __post_init__(self) -> None:
        if self.timezone is not None:
            parse_zone(self.timezone)
        if self.clock is not None:
            parse_clock(self.clock)
        for option, given, known in ("column", self.column, MEASURED + ROLES), ("unit", self.unit, MEASURED):
            for name in given:
                if name not in known:
                    names = ", ".join(name for name in known if not name.startswith(REFERENCE))
                    raise UserError(
                        f"{self.flag(option)} cannot set {name!r}: left of the = put one of {names}, "
                        f"or {REFERENCE}{next(iter(QUANTITIES))} and the like"
                    )

    @classmethod
    def from_args(cls, args: argparse.Namespace, prefix: str = "") -> Self:
        start = f"{prefix}_" if prefix else ""
        given = {name: getattr(args, start + name) for name in cls.__dataclass_fields__ if name != "prefix"}
        given["timezone"] = given["timezone"] or args.timezone
        for option in ("column", "unit"):
            given[option] = _pairs(given[option], _flag(prefix, option))
        return cls(**given, prefix=prefix)

    def flag(self, option: str, value: str = "") -> str:
        """Return an option as the user would type it."""
        return f"{_flag(self.prefix, option)} {shlex.quote(value)}" if value else _flag(self.prefix, option)


def _flag(prefix: str, option: str) -> str:
    return f"--{prefix}-{option}" if prefix else f"--{option}"


def _pairs(texts: Iterable[str], flag: str) -> dict[str, str]:
    pairs = {}
    for text in texts:
        for pair in re.split(r",\s*(?=\w+=)", text):
            name, equals, value = pair.partition("=")
            if not equals:
                raise UserError(f"{flag} {pair!r} lacks an =: write it as in {flag} pm25=...")
            pairs[name.strip().lower()] = value.strip()
    return pairs


def add_table_options(parser: argparse.ArgumentParser, prefix: str = "") -> None:
    group = parser.add_argument_group(
        f"reading the {prefix or 'data'} files",
        "as above, for these files alone" if prefix else "a file that needs one of these says so",
    )

    def add(option: str, explanation: str, **settings: object) -> None:
        group.add_argument(_flag(prefix, option), help=None if prefix else explanation, **settings)  # type: ignore[arg-type]

    repeated = {"action": "append", "default": []}
    add("timezone", "the station's zone, such as Europe/Berlin, or Etc/GMT-8 for UTC+8", metavar="ZONE")
    add("clock", "the zone of the file's times, if not the station's: UTC, UTC+1 or a name", metavar="ZONE")
    add(
        "column",
        "say what a column holds, by header or number: pm25=field1,humidity=7; co= leaves CO out",
        metavar="NAME=COLUMN",
        **repeated,
    )
    add("unit", "the unit of a quantity: temperature=F,co=ug/m3", metavar="NAME=UNIT", **repeated)
    add("station", "read only this station's rows; or COLUMN=VALUE", metavar="NAME", **repeated)
    add("missing", "a further number that stands for no value", metavar="NUMBER", type=float, **repeated)
    add("hour-ending", "times mark the end of each average", action=argparse.BooleanOptionalAction)
    add("ignore-offset", "times are in the given zone, whatever the file says", action="store_true")
    add("date-order", "how to read a date such as 01/02/2024", choices=DATE_ORDERS)
    add("decimal", "how to read a number such as 1,234", choices=("point", "comma"))
    add("sheet", "the sheet of a workbook", metavar="NAME")
    add("encoding", "of a text that is not read rightly, such as big5, cp949 or cp1250", metavar="NAME")
