"""A wide table has a column for each quantity, a long one has rows. Both are seen here as named series."""

import re
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from edgeaq.errors import UserError
from trainer.tables.files.sheet import Sheet, distinct, each
from trainer.tables.options import TableOptions
from trainer.tables.profiles import FileProfile
from trainer.tables.table import COLUMNS, REFERENCE
from trainer.tables.vocabulary import has_word, is_blank, meaning_of, named_quantity, plain

MAX_PARAMETERS = 500  # a column with more different names is not one of parameters

# In order of preference.
_PARAMETER = (
    "parameter name|entity id|field",
    "param(eter)?|(air )?pollutant( id)?|variable|quantity|species?|component|metric|schadstoff|"
    "污染物|指标|监测项目|測項",
    "measurement|(value |sensor )?type|name|key|topic",
)
_VALUE = (
    r"raw (conc(entration|\.)?|value)|sample measurement",
    r"(value|state|conc(entration|\.)?|arithmetic mean|(mess)?wert|waarde|valor|valeur|浓度|数值|监测值)"
    r"( ?\(.*\)| [um]g/m3)?",
)
_UNIT = (r"(conc\.? )?units?( of measure(ment)?)?|einheit|单位",)
_VERDICT = "qc( name| flag)?|status|validity|flags?|quality"
_REJECTED = "invalid|missing|suspect|bad|error|fault|无效"


class SheetSeries(NamedTuple):
    header: str
    column: int
    rows: np.ndarray | None = None  # a mask; None for all


@dataclass(frozen=True)
class Layout:
    """Where a table names its parameters and units and keeps its values. All None for a wide one."""

    parameter: int | None = None
    value: int | None = None
    unit: int | None = None

    @property
    def is_long(self) -> bool:
        return self.parameter is not None

    def series_of_row(self, sheet: Sheet) -> np.ndarray:
        if self.parameter is None:
            return np.zeros(len(sheet.lines), np.int8)
        return distinct(sheet.columns[self.parameter])[1]

    def series(self, sheet: Sheet) -> list[SheetSeries]:
        if self.parameter is None or self.value is None:
            return [SheetSeries(header, column) for column, header in enumerate(sheet.headers)]
        names, codes = distinct(sheet.columns[self.parameter])
        return [SheetSeries(name, self.value, codes == code) for code, name in enumerate(names)]

    def sheet_of(self, series: SheetSeries, sheet: Sheet) -> Sheet:
        """Return the series' rows, with its name over its values."""
        if series.rows is None:
            return sheet
        headers = [series.header if n == series.column else name for n, name in enumerate(sheet.headers)]
        return replace(sheet.keep(series.rows), headers=headers)

    def stated_unit(self, series: SheetSeries, own: Sheet) -> str:
        """Return the text in the series' column of units. In a wide table that is the next one, if any."""
        column = self.unit
        if series.rows is None:
            column = series.column + 1
            if column == len(own.headers) or not has_word("units?|单位", plain(own.headers[column])):
                return ""
        if column is None:
            return ""
        units, codes = distinct(own.columns[column])
        named = [unit for unit in units if not is_blank(unit)]
        if len({plain(unit) for unit in named}) > 1:
            where = own.place(np.argmax(codes == units.index(named[1])), column)
            raise UserError(
                f"{where}, but earlier rows of {series.header!r} are in {named[0]!r}: keep to one unit"
            )
        return named[0] if named else ""


def find_layout(sheet: Sheet, options: TableOptions) -> tuple[Layout, TableOptions]:
    """Return the layout, and the options as they apply to it."""

    def find(role: str, patterns: tuple[str, ...]) -> list[int]:
        if role in options.column:
            column = sheet.find(options.column[role]) if options.column[role] else None
            return [] if column is None else [column]
        return [column for pattern in patterns for column in sheet.matching(pattern)]

    is_wide = any(map(meaning_of, sheet.headers)) and "parameter" not in options.column
    names = {n: own for n in find("parameter", _PARAMETER) if (own := _names(sheet, n))}
    if not is_wide and "parameter" not in options.column:  # under any header, a column may name quantities
        others = (
            n for n in range(len(sheet.headers)) if n not in names and any(map(meaning_of, sheet.sample(n)))
        )
        names |= {n: own for n in others if _are_quantities(own := _names(sheet, n))}
    telling = [n for n, own in names.items() if any(map(named_quantity, own))]
    values = find("value", _VALUE)
    named = {name: found[0] for name in COLUMNS if (found := find(name, ()))}
    if len(named) == 1 and telling and not is_wide and len(_quantities(names[telling[0]])) > 1:
        ((name, column),) = named.items()  # the user has named a column in which all quantities are stacked
        values, options = [column], _for_rows(name, names[telling[0]], options)
    elif named and telling and len(names[telling[0]]) == 1:
        return Layout(), options
    elif telling and not values and not is_wide and not named:
        raise UserError(
            f"column {sheet.headers[telling[0]]!r} names the quantities, but which holds their values? "
            f"Add {options.flag('column', 'value=COLUMN')}, with one of {', '.join(sheet.headers[:20])}"
        )
    if not names or not values or (is_wide and not telling):
        return Layout(), options
    return Layout((telling or list(names))[0], values[0], next(iter(find("unit", _UNIT)), None)), options


def _names(sheet: Sheet, column: int) -> list[str]:
    names = pc.unique(sheet.columns[column])
    return names.to_pylist() if len(names) <= MAX_PARAMETERS else []


def _quantities(names: list[str]) -> set[str]:
    return {meaning.quantity for name in names if (meaning := meaning_of(name))}


def _are_quantities(names: list[str]) -> bool:
    """Tell whether the texts name quantities. One among other words may be chance, as in `Rain Street`."""
    plainly = (meaning_of(name) for name in names)
    return len(_quantities(names)) > 1 or any(meaning and not meaning.doubt for meaning in plainly)


def _for_rows(name: str, parameters: list[str], options: TableOptions) -> TableOptions:
    """Return options in which a quantity's column is that quantity's rows instead."""
    own = [each for each in parameters if _quantities([each]) == {name.removeprefix(REFERENCE)}]
    if len(own) != 1:
        raise UserError(
            f"column {options.column[name]!r} holds several quantities ({', '.join(parameters[:12])}): "
            f"name one of them, as in {options.flag('column', f'value={options.column[name]},{name}=NAME')}"
        )
    return replace(options, column={**options.column, name: own[0]})


def rejected_rows(sheet: Sheet, measured: str, profile: FileProfile) -> dict[str, np.ndarray]:
    """Return, by column, the rows in which the file itself calls a quantity, or the whole row, invalid."""
    patterns, quantity = {}, measured.removeprefix(REFERENCE)
    for column, header in enumerate(sheet.headers):
        name = plain(header)
        if profile.rejected and name == profile.rejected[0]:
            if measured == quantity:  # the verdict is on the station, not on the monitor beside it
                patterns[column] = profile.rejected[1]
        elif re.fullmatch(_VERDICT, name) or (
            has_word(_VERDICT, name) and named_quantity(header) == quantity
        ):
            patterns[column] = _REJECTED + (r"|-\d+|n" if name == "validity" else "")
    return {
        sheet.headers[column]: each(sheet.columns[column], re.compile(pattern, re.IGNORECASE).fullmatch, bool)
        for column, pattern in patterns.items()
    }
