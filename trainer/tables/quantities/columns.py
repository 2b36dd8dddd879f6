"""Decides which column holds which quantity, and makes one value of a sensor's channels."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from edgeaq.errors import UserError
from edgeaq.quantities import WEATHER, Basis
from trainer.tables.files.sheet import Sheet, find_column
from trainer.tables.options import DEW_POINT, MEASURED, TableOptions
from trainer.tables.profiles import FileProfile
from trainer.tables.quantities.indices import NEEDS_MASS
from trainer.tables.quantities.units import humidity_from
from trainer.tables.table import CALIBRATED, CALIBRATED_COLUMNS, DECIMALS, REFERENCE, TIDY_COLUMNS, Account
from trainer.tables.vocabulary import Meaning, is_blank, meaning_of, not_mass, own_unit, unit_in

_FLAGS = ("0", "1", "0.0", "1.0", "true", "false", "yes", "no", "y", "n")


class Measure(NamedTuple):
    """What one column can hold."""

    name: str  # such as pm25 or reference_pm10
    basis: Basis | None = None
    channel: str = ""

    @property
    def quantity(self) -> str:
        return self.name.removeprefix(REFERENCE).removeprefix(CALIBRATED)

    def __str__(self) -> str:
        details = [self.basis or "", self.channel and f"channel {self.channel.upper()}"]
        return f"{self.name} ({', '.join(filter(None, details))})" if any(details) else self.name


def _measure(meaning: Meaning) -> Measure:
    basis = meaning.basis if meaning.quantity.startswith("pm") else None
    return Measure(REFERENCE * meaning.is_reference + meaning.quantity, basis, meaning.channel)


def idle_columns(sheet: Sheet) -> list[int]:
    """Return the columns that may name a quantity but hold none: the empty ones, and those of yes and no.

    Exporters list every sensor that they know. edgeaq's own columns stay, to read back unchanged.
    """

    def is_flag(column: int) -> bool:
        meaning = meaning_of(sheet.headers[column])
        if not meaning or not meaning.doubt or meaning.quantity == "precipitation":
            return False
        cells = sheet.columns[column]
        return not unit_in(sheet.headers[column], meaning.quantity) and all(
            text.lower() in _FLAGS or is_blank(text)
            for some in (cells[:50], cells)
            for text in pc.unique(some).to_pylist()
        )

    others = (n for n, header in enumerate(sheet.headers) if header not in TIDY_COLUMNS)
    return [column for column in others if sheet.is_empty(column) or is_flag(column)]


def choose_columns(
    headers: list[str], taken: set[int], profile: FileProfile, options: TableOptions, account: Account
) -> dict[Measure, int]:
    """Return the column of each measure. Those in `taken` have another role, or nothing in them."""
    chosen = _named_by_user(headers, options)
    free = {header: column for column, header in enumerate(headers) if column not in chosen.values()}
    chosen |= {Measure(name): free[name] for name in CALIBRATED_COLUMNS if name in free}
    offers: dict[str, dict[int, Meaning]] = defaultdict(dict)
    for column, header in enumerate(headers):
        meaning = meaning_of(profile.translate(header))
        if meaning and column not in taken and column not in chosen.values():
            offers[_measure(meaning).name][column] = meaning
    for name, meanings in offers.items():
        if name in options.column or name not in MEASURED:
            continue
        least = min(meaning.doubt for meaning in meanings.values())
        rivals = defaultdict(list)
        for column, meaning in meanings.items():
            if meaning.doubt == least and _measure(meaning) not in chosen:
                rivals[_measure(meaning)].append(column)
        for measure, columns in rivals.items():
            columns = [n for n in columns if meanings[n].is_raw] or columns
            if all(unit_in(headers[n], measure.quantity) for n in columns):  # the same, in °C and in °F
                own = own_unit(measure.quantity)
                columns = [n for n in columns if unit_in(headers[n], measure.quantity) == own] or columns
            if len(columns) == 1:
                chosen[measure] = columns[0]
            else:
                _report_rivals(name, columns, headers, options, account)
    return chosen


def _named_by_user(headers: list[str], options: TableOptions) -> dict[Measure, int]:
    chosen = {}
    for name, header in options.column.items():
        column = find_column(headers, header) if header and name in MEASURED else None
        if column is None:
            continue
        is_pollutant = name.removeprefix(REFERENCE) not in (*WEATHER, DEW_POINT)
        if is_pollutant and name not in options.unit and (kind := not_mass(headers[column])):
            raise UserError(f"column {headers[column]!r} holds {kind}, and {NEEDS_MASS}")
        measure, said = _measure(meaning_of(name) or Meaning(name)), meaning_of(headers[column])
        if name == "pm25" and said:
            measure = measure._replace(basis=said.basis)
        chosen[measure] = column
    return chosen


def _report_rivals(
    name: str, columns: list[int], headers: list[str], options: TableOptions, account: Account
) -> None:
    first = headers[columns[0]]
    choice = options.flag("column", f"{name}={first if headers.count(first) == 1 else columns[0] + 1}")
    doubt = f"{' and '.join(repr(headers[column]) for column in columns[:6])} may each be {name}"
    if name.endswith("pm25"):
        raise UserError(f"the columns {doubt}: choose one, as in {choice}")
    account.note(f"{name}: left out, because {doubt}; choose one, as in {choice}")


def combine(columns: dict[Measure, pd.Series], account: Account) -> tuple[pd.DataFrame, Basis | None]:
    """Return the tidy columns, from series on one index, and the basis of their pm25."""
    tidy: dict[str, pd.Series] = {}
    basis = None
    for name in dict.fromkeys(measure.name for measure in columns):
        bases: tuple[Basis | None, ...] = ("atmospheric", None, "cf1")
        found = {each: channels for each in bases if (channels := _channels(columns, name, each))}
        best, channels = next(iter(found.items()))
        tidy[name] = channels[""]
        if name.endswith("pm25"):
            tidy |= {f"{name}_{channel}": values for channel, values in channels.items() if channel}
            if "cf1" in found:
                tidy[f"{name}_cf1"] = found["cf1"][""]
        if name == "pm25":
            basis = best or _basis_beside(tidy["pm25"], tidy.get("pm25_cf1"))
    if "humidity" not in tidy and tidy.keys() >= {"temperature", DEW_POINT}:
        tidy["humidity"] = humidity_from(tidy["temperature"], tidy[DEW_POINT])
        account.note("humidity: computed from temperature and dew point")
    index = next(iter(columns.values())).index
    values = {name: tidy[name].to_numpy() for name in TIDY_COLUMNS if name in tidy}
    return pd.DataFrame(values, index, copy=False), basis


def _channels(columns: dict[Measure, pd.Series], name: str, basis: Basis | None) -> dict[str, pd.Series]:
    """Return the values by channel; "" is the sensor as a whole."""
    found = {measure.channel: values for measure, values in columns.items() if measure[:2] == (name, basis)}
    if basis and found.keys() == {"", "b"}:  # PurpleAir's SD card gives channel A no suffix
        found["a"] = found.pop("")
    if found and "" not in found:
        both = pd.DataFrame({channel: values.to_numpy() for channel, values in found.items()})
        found[""] = both.mean(axis=1).round(DECIMALS).set_axis(next(iter(found.values())).index)
    return found


def _basis_beside(pm25: pd.Series, pm25_cf1: pd.Series | None) -> Basis | None:
    if pm25_cf1 is None:
        return None
    return "cf1" if np.array_equal(pm25, pm25_cf1, equal_nan=True) else "atmospheric"
