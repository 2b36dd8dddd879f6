"""Keeps the rows of different stations and instruments from being taken for one."""

import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import pairwise
from unicodedata import normalize

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from edgeaq.errors import UserError
from trainer.tables.files.sheet import Sheet, distinct, each
from trainer.tables.options import TableOptions
from trainer.tables.table import usual_step
from trainer.tables.vocabulary import INSTRUMENT, PLACE, is_blank, plain


class SeveralStations(UserError):
    """A column of the file names several stations, which `read_stations` would keep apart."""


Identity = dict[str, str]  # the one value of each column that names a place or an instrument


def one_station(sheet: Sheet, options: TableOptions) -> list[tuple[str, Sheet]]:
    return [("", _select(sheet, options))]


def installations(sheet: Sheet, options: TableOptions) -> Iterator[tuple[str, Sheet]]:
    """Yield the rows of each sensor that has served a station, where an export counts them."""
    sheet = _select(sheet, options)
    columns = sheet.matching("installation")
    yield from _groups(sheet, columns[0]) if columns else [("", sheet)]


def _select(sheet: Sheet, options: TableOptions) -> Sheet:
    """Return the rows that `--station` asks for. A file that names no station is left whole."""
    for wanted in options.station:
        header, equals, name = wanted.rpartition("=")
        column = sheet.find(header) if equals else None
        if column is None:
            name, columns = wanted, _naming(sheet, f"{PLACE}|{INSTRUMENT}", options)
        else:
            columns = [column]
        if not columns:
            sheet = _own_columns(sheet, name)
            continue
        rows = np.any(
            [each(sheet.columns[column], _plain_name, object) == _plain_name(name) for column in columns],
            axis=0,
        )
        if not rows.any():
            raise UserError(
                f"no row is of {options.flag('station', wanted)}: column {sheet.headers[columns[0]]!r} "
                f"has {_listing(distinct(sheet.columns[columns[0]])[0])}"
            )
        sheet = sheet.keep(rows)
    return sheet


def _plain_name(name: str) -> str:
    return " ".join(normalize("NFKC", name).split())


def _own_columns(sheet: Sheet, name: str) -> Sheet:
    """Where a title names stations side by side, take their headers from the columns of the others."""
    for row in sheet.titles:
        if name in row[1:]:
            owners = (
                pd.Series(["", *(cell or None for cell in row[1:])])
                .reindex(range(len(sheet.headers)))
                .ffill()
            )
            headers = [
                header if owners[n] in ("", name) else str(n + 1) for n, header in enumerate(sheet.headers)
            ]
            return replace(sheet, headers=headers)
    return sheet


def all_stations(sheet: Sheet, options: TableOptions) -> Iterator[tuple[str, Sheet]]:
    """Yield each wanted station's name and rows. The name is empty where the file names no station."""
    columns = _naming(sheet, "station", options) or _naming(sheet, f"{PLACE}|{INSTRUMENT}", options)
    columns = [column for column in columns if not sheet.is_empty(column)]
    if not columns:
        yield "", sheet
        return
    column = max(columns, key=lambda column: len(pc.unique(sheet.columns[column])))
    for name, rows in _groups(sheet, column):
        if name and (not options.station or name in options.station):
            yield name, rows


def _groups(sheet: Sheet, column: int) -> Iterator[tuple[str, Sheet]]:
    """Yield each text in a column with its rows, but for the header where that is repeated."""
    names, codes = distinct(sheet.columns[column])
    if (np.diff(codes) < 0).any():
        order = np.argsort(codes, kind="stable")
        sheet, codes = sheet.take(order), codes[order]
    for name, (start, end) in zip(
        names, pairwise(np.searchsorted(codes, range(len(names) + 1))), strict=True
    ):
        if name != sheet.headers[column]:
            yield name, sheet.between(start, end)


def _naming(sheet: Sheet, pattern: str, options: TableOptions) -> list[int]:
    if "station" not in options.column:
        return sheet.matching(pattern)
    column = sheet.find(options.column["station"]) if options.column["station"] else None
    return [] if column is None else [column]


def identify(
    sheet: Sheet, times: pd.DatetimeIndex, pattern: str, measured: Collection[int], options: TableOptions
) -> Identity:
    """Return what the columns that match `pattern` say of the sheet. Refuse one that names several."""
    identity = {}
    for column in _naming(sheet, pattern, options):
        names = [name for name in distinct(sheet.columns[column])[0] if not is_blank(name)]
        if column in measured or not names:
            continue
        if len(set(map(_plain_name, names))) > 1:
            spans = (
                pd.Series(times)
                .groupby(distinct(sheet.columns[column])[1])
                .agg(["min", "max"])
                .sort_values("min")
            )
            in_turn = (spans["min"].array[1:] > spans["max"].array[:-1]).all()
            renamed = f"; if it is one that was renamed, add {options.flag('column', 'station=')}"
            raise SeveralStations(_several(sheet, column, options) + renamed * bool(in_turn))
        identity[plain(sheet.headers[column])] = _plain_name(names[0])
    return identity


def differ(one: Identity, other: Identity, pattern: str = ".*") -> bool:
    return any(one[key] != other[key] for key in one.keys() & other.keys() if re.fullmatch(pattern, key))


def refuse_mixture(sheet: Sheet, values: pd.Series, measured: Collection[int], options: TableOptions) -> None:
    """Refuse a series that often has different values for one time, since it mixes several sources."""
    times = values.index.asi8
    if (times[1:] > times[:-1]).all():
        return
    rows = pd.DataFrame({"time": times, "value": values.to_numpy()}).dropna().drop_duplicates()
    clashes = rows.index[rows["time"].duplicated()]
    if len(clashes) < max(3, len(rows) / 5):
        return
    for column in range(len(sheet.columns)):
        names, codes = distinct(sheet.columns[column])
        is_label = column not in measured and len(names) <= len(rows) / 3
        if is_label and rows.assign(value=codes[rows.index]).duplicated().sum() < len(clashes) / 10:
            raise UserError(_several(sheet, column, options))
    # Spreadsheets drop the seconds, so several readings in a minute are no sign of a second sensor.
    if (
        not pd.Timedelta(0) < usual_step(values.index) <= pd.Timedelta("1min")
        and options.column.get("station") != ""
        and len(clashes) >= 10
    ):
        raise UserError(
            f"line {sheet.lines[clashes[0]]} and {len(clashes) - 1} more repeat a time with another value: "
            f"if the time of day has a column of its own, add {options.flag('column', 'time=COLUMN')} "
            "or hour=COLUMN; "
            "if the rows are of several sensors or quantities, split the file; "
            f"only if one sensor read several times, add {options.flag('column', 'station=')}"
        )


def _several(sheet: Sheet, column: int, options: TableOptions) -> str:
    names, codes = distinct(sheet.columns[column])
    first, second = sorted(names, key=is_blank)[:2]
    header = sheet.headers[column]
    choice = options.flag("station", first if re.fullmatch(PLACE, plain(header)) else f"{header}={first}")
    return (
        f"it holds several stations or sensors ({_listing(names)}); "
        f"{sheet.place(np.argmax(codes == names.index(second)), column)}: choose one, as in {choice}"
    )


def _listing(names: list[str]) -> str:
    return ", ".join(repr(name[:40]) for name in names[:8]) + (", ..." if len(names) > 8 else "")
