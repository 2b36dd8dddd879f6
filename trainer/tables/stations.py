"""Keeps the rows of different stations and instruments from being taken for one."""

import re
from collections.abc import Collection, Iterator
from unicodedata import normalize

import numpy as np
import pandas as pd

from edgeaq.errors import UserError
from trainer.tables.files.sheet import Sheet, distinct, each, is_blank
from trainer.tables.options import TableOptions
from trainer.tables.vocabulary import plain

_LABEL = "( ?(id|name|code|number|num|no|index|aqs|名称?|编[码号]))?"
PLACE = rf"(local )?(station|site|location|city|county|estacao|estacion|城市|站点|监测点|点位){_LABEL}"
INSTRUMENT = (
    rf"(sensors?|device|node|instrument|serial|设备){_LABEL}|(unit|monitor) id|mac( address)?|poc|channel|"
    r"sampling ?point|(sample )?duration"
)

Identity = dict[str, str]  # the one value of each column that names a place or an instrument


def select_station(sheet: Sheet, options: TableOptions) -> Sheet:
    """The rows that `--station` asks for. A file that names no station is left whole."""
    for wanted in options.station:
        header, equals, name = wanted.rpartition("=")
        column = sheet.find(header) if equals else None
        if column is None:
            name, columns = wanted, _naming(sheet, f"{PLACE}|{INSTRUMENT}", options)
        else:
            columns = [column]
        if not columns:
            continue
        rows = np.any([each(sheet.cells(column), name.__eq__, bool) for column in columns], axis=0)
        if not rows.any():
            raise UserError(
                f"no row is of {options.flag('station', wanted)}: column {sheet.headers[columns[0]]!r} "
                f"has {_listing(distinct(sheet.cells(columns[0]))[0])}"
            )
        sheet = sheet.keep(rows)
    return sheet


def split_stations(sheet: Sheet, options: TableOptions) -> Iterator[tuple[str, Sheet]]:
    """Yield each wanted station's name and rows. The name is empty where the file names no station."""
    columns = _naming(sheet, "station", options) or _naming(sheet, f"{PLACE}|{INSTRUMENT}", options)
    if not columns:
        yield "", sheet
        return
    names, codes = max((distinct(sheet.cells(column)) for column in columns), key=lambda pair: len(pair[0]))
    if unknown := set(options.station) - set(names):
        raise UserError(f"no row is of {options.flag('station', min(unknown))}: there are {_listing(names)}")
    for code, rows in pd.Series(codes).groupby(codes).indices.items():
        if names[code] and (not options.station or names[code] in options.station):
            yield names[code], sheet.take(rows)


def _naming(sheet: Sheet, pattern: str, options: TableOptions) -> list[int]:
    if "station" not in options.column:
        return sheet.matching(pattern)
    column = sheet.find(options.column["station"]) if options.column["station"] else None
    return [] if column is None else [column]


def identify(sheet: Sheet, pattern: str, measured: Collection[int], options: TableOptions) -> Identity:
    identity = {}
    for column in _naming(sheet, pattern, options):
        names = [name for name in distinct(sheet.cells(column))[0] if not is_blank(name)]
        if column in measured or not names:
            continue
        if len({normalize("NFC", name) for name in names}) > 1:
            together = options.flag("column", "station=")
            raise UserError(f"{_several(sheet, column, options)}; if they are one, add {together}")
        identity[plain(sheet.headers[column])] = normalize("NFC", names[0])
    return identity


def differ(one: Identity, other: Identity, pattern: str = ".*") -> bool:
    return any(one[key] != other[key] for key in one.keys() & other.keys() if re.fullmatch(pattern, key))


def refuse_mixture(
    sheet: Sheet, values: pd.Series, measured: Collection[int], step: pd.Timedelta, options: TableOptions
) -> None:
    """Many different values for one time come from several sources, whatever their column is called."""
    if values.index.is_unique:
        return
    rows = pd.DataFrame({"time": values.index.asi8, "value": values.to_numpy()}).dropna().drop_duplicates()
    clashes = rows.index[rows["time"].duplicated()]
    if len(clashes) < max(3, len(rows) / 5):
        return
    for column in range(len(sheet.columns)):
        names, codes = distinct(sheet.cells(column))
        is_label = column not in measured and len(names) <= len(rows) / 3
        if is_label and rows.assign(value=codes[rows.index]).duplicated().sum() < len(clashes) / 10:
            raise UserError(_several(sheet, column, options))
    # Spreadsheets drop the seconds, so several readings in a minute are no sign of a second sensor.
    if step > pd.Timedelta("1min") and options.column.get("station") != "" and len(clashes) >= 10:
        raise UserError(
            f"line {sheet.lines[clashes[0]]} and {len(clashes) - 1} more repeat a time with another value: "
            f"if the time of day has a column of its own, add {options.flag('column', 'time=COLUMN')}; "
            "if the rows are of several sensors, split the file; "
            f"to average them, add {options.flag('column', 'station=')}"
        )


def _several(sheet: Sheet, column: int, options: TableOptions) -> str:
    names, codes = distinct(sheet.cells(column))
    first, second = sorted(names, key=is_blank)[:2]
    header = sheet.headers[column]
    choice = options.flag("station", first if re.fullmatch(PLACE, plain(header)) else f"{header}={first}")
    return (
        f"it holds several stations or sensors ({_listing(names)}); "
        f"{sheet.place(np.argmax(codes == names.index(second)), column)}: choose one, as in {choice}"
    )


def _listing(names: list[str]) -> str:
    return ", ".join(repr(name[:40]) for name in names[:8]) + (", ..." if len(names) > 8 else "")
