"""One file, from its cells to series of known quantities in known units."""

from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from edgeaq.errors import UserError
from edgeaq.quantities import POLLUTANTS, Basis
from trainer.tables import stations
from trainer.tables.files.layouts import Series, find_layout, rejected_rows
from trainer.tables.files.sheet import Sheet, parse_sheet
from trainer.tables.files.text import delimited_text
from trainer.tables.options import TableOptions
from trainer.tables.profiles import recognise
from trainer.tables.quantities.columns import Measure, choose_columns, combine
from trainer.tables.quantities.numbers import decimal_mark, read_numbers, without_codes
from trainer.tables.quantities.units import RAIN_COUNTER, UnitClues, in_own_unit, is_counter, likely_units
from trainer.tables.table import TIDY_COLUMNS, Account, usual_step
from trainer.tables.times.clocks import Times, read_times
from trainer.tables.times.columns import find_time
from trainer.tables.vocabulary import own_unit, unit_in

_HOUR = pd.Timedelta("1h")


@dataclass(eq=False)
class Extract:
    """What one file holds."""

    path: Path
    frames: list[pd.DataFrame]  # in the file's order; several if its quantities have rows of their own
    basis: Basis | None
    zone: str | None
    daily: bool
    identity: stations.Identity
    account: Account
    headers: list[str]  # with a long table's parameters
    unread: list[str]


def read_file(path: Path, options: TableOptions) -> Extract:
    account = Account()
    try:
        sheet = parse_sheet(delimited_text(path, options), account)
        return _Reader(stations.select_station(sheet, options), options, account).read(path)
    except UserError as error:
        raise UserError(f"{path}: {error}") from None


def read_file_by_station(path: Path, options: TableOptions) -> dict[str, Extract]:
    """Read each station's rows on their own. A file that names no station is named after its stem."""
    account = Account()
    try:
        sheet = parse_sheet(delimited_text(path, options), account)
        return {
            name or path.stem: _Reader(rows, options, deepcopy(account)).read(path)
            for name, rows in stations.split_stations(sheet, options)
        }
    except UserError as error:
        raise UserError(f"{path}: {error}") from None


class _Reader:
    def __init__(self, sheet: Sheet, options: TableOptions, account: Account) -> None:
        self.options, self.account = options, account
        self.profile = recognise(sheet.headers)
        if self.profile.name:
            account.note(f"layout: {self.profile.name}")
        self.layout = find_layout(sheet, options)
        self.source = find_time(sheet, options)
        series_of_row = self.layout.series_of_row(sheet)
        self.times: Times = read_times(sheet, self.source, series_of_row, self.profile, options, account)
        timed = ~np.isnat(self.times.utc)
        self.sheet = sheet.keep(timed)
        self.index = pd.DatetimeIndex(self.times.utc[timed], tz="UTC", name="time")
        self.is_long = self.layout.parameter is not None
        self.doubts: list[tuple[str, str]] = []  # about units: what is seen, and the likeliest answer

    def read(self, path: Path) -> Extract:
        offered = self.layout.series(self.sheet)
        headers = [series.header for series in offered]
        taken = set() if self.is_long else {*self.source.columns, *self._empty_columns()}
        chosen = choose_columns(headers, taken, self.profile, self.options, self.account)
        measured = {offered[n].column for n in chosen.values()}
        identity = stations.identify(self.sheet, stations.PLACE, measured, self.options)
        is_tidy = self.times.are_iso and all(headers[n] in TIDY_COLUMNS for n in chosen.values())
        clues = UnitClues(is_tidy, (self.times.zone or "").startswith(("America/", "US/")), self.times.daily)
        mark = decimal_mark(self.sheet, measured, self.options)

        columns: dict[Measure, pd.Series] = {}
        for measure, n in sorted(chosen.items(), key=lambda pair: pair[1]):
            own = self.layout.sheet_of(offered[n], self.sheet)
            values = self._values(measure, offered[n], own, mark, clues)
            if values is not None:
                if self.is_long or not columns:
                    instrument = stations.identify(own, stations.INSTRUMENT, measured, self.options)
                    identity |= instrument if measure.name == "pm25" or not self.is_long else {}
                    used = measured | set(self.source.columns)
                    stations.refuse_mixture(own, values, used, usual_step(values.index), self.options)
                columns[measure] = values
        self._refuse_doubts()
        frames, basis = self._frames(columns)
        if self.times.daily and frames and not is_tidy:
            self._refuse_indices(frames[0])
        unread = [header for n, header in enumerate(headers) if n not in taken and n not in chosen.values()]
        if unread and self.sheet.has_header:
            self.account.note(f"not read: {', '.join(unread[:40])}{', ...' * (len(unread) > 40)}")
        if not self.sheet.has_header and not self.is_long:
            unread = [f"{name} ({self.sheet.cells(int(name) - 1)[0].as_py()[:20]})" for name in unread]
        everything = [*self.sheet.headers, *(headers if self.is_long else [])]
        basis = basis or self.profile.basis
        return Extract(
            path, frames, basis, self.times.zone, self.times.daily, identity, self.account, everything, unread
        )

    def _empty_columns(self) -> list[int]:
        """Exporters list every sensor that they know. edgeaq's own columns stay, to read back unchanged."""
        headers = enumerate(self.sheet.headers)
        return [
            column for column, header in headers if header not in TIDY_COLUMNS and self.sheet.is_empty(column)
        ]

    def _values(
        self, measure: Measure, series: Series, own: Sheet, mark: str | None, clues: UnitClues
    ) -> pd.Series | None:
        """A series in edgeaq's unit, or None if it is of no use."""
        numbers = read_numbers(own, series.column, measure.quantity, mark, self.options, self.account)
        array = without_codes(numbers.values, series.header, measure.quantity, self.options, self.account)
        for header, rows in rejected_rows(own, measure.name, self.profile).items():
            self.account.drop(f"values that {header!r} marks as invalid", np.isfinite(array[rows]).sum())
            array[rows] = np.nan
        if clues.daily and measure.quantity in POLLUTANTS and not clues.is_tidy:
            array = self._without_zeros(array, series.header)
        values = pd.Series(array, self.index if series.rows is None else self.index[series.rows], copy=False)
        if np.isnan(array).all():
            self.account.note(f"{measure}: {series.header!r} holds no usable numbers")
            return values if measure.name == "pm25" or clues.is_tidy else None
        if self.times.are_endings:
            span = min(usual_step(values.index) or _HOUR, _HOUR)
            values.index -= span
            self.account.note(
                f"time: moved back {span.total_seconds() / 60:g} min, from each average's end to its start"
            )
        unit = self._unit(measure, series, own, values, numbers.unit, clues)
        if unit is None:
            return None
        change = "" if unit == own_unit(measure.quantity) else f", converted to {own_unit(measure.quantity)}"
        self.account.note(f"{measure}: {series.header!r} in {unit}{change}")
        return in_own_unit(values, measure.quantity, unit, clues.daily)

    def _without_zeros(self, values: np.ndarray, header: str) -> np.ndarray:
        """No day's mean is exactly 0, so daily tables use it for a gap. Mostly 0 means rounded away."""
        zeros = values == 0
        self.account.drop(f"days on which {header!r} is 0", zeros.sum())
        return np.where(zeros | (zeros.mean() > 0.5), np.nan, values)

    def _unit(
        self,
        measure: Measure,
        series: Series,
        own: Sheet,
        values: pd.Series,
        in_cells: str | None,
        clues: UnitClues,
    ) -> str | None:
        if measure.name in self.options.unit:
            return self.options.unit[measure.name]
        quantity, beside = measure.quantity, self.layout.stated_unit(series, own)
        stated = in_cells or unit_in(beside, quantity) or unit_in(series.header, quantity)
        stated = stated or (unit_in(self.sheet.headers[series.column], quantity) if self.is_long else None)
        stated = stated or self.profile.units.get(quantity)
        remedy = self.options.flag("unit", f"{measure.name}=UNIT")
        if beside and not unit_in(beside, quantity):
            unknown = f"{series.header!r} is in {beside!r}, which is no known unit of it: add {remedy}"
            if quantity == "pm25":
                raise UserError(unknown)
            self.account.note(f"{measure}: left out, because {unknown}")
            return None
        if quantity == "precipitation":
            return self._rain_unit(measure, series.header, values, stated, clues)
        if stated and (stated != "%" or clues.is_tidy):  # a spreadsheet keeps 45% as 0.45
            return stated
        units = likely_units(values.to_numpy(), quantity, clues)
        if len(units) > 1:
            row = np.nanargmin(np.abs(values.to_numpy() - values.median()))
            seen = f"{own.place(row, series.column)}, which may be in {' or '.join(units)}"
            self.doubts.append((seen, f"{measure.name}={_as_typed(units[0])}"))
        return units[0]

    def _rain_unit(
        self, measure: Measure, header: str, values: pd.Series, stated: str | None, clues: UnitClues
    ) -> str | None:
        def say(unit: str) -> str:
            return self.options.flag("unit", f"{measure.name}={unit}")

        if is_counter(values):
            self.account.note(
                f"{measure}: left out, because {header!r} looks like a running total; "
                f"{say(RAIN_COUNTER)} reads it as one"
            )
            return None
        if stated or clues.is_tidy or (header == measure.name and not clues.daily):
            return stated or "mm/h"
        if usual_step(values.index) >= _HOUR:
            return "mm"
        self.account.note(
            f"{measure}: left out, because {header!r} has no unit; add {say('mm')} or {say('mm/h')}"
        )
        return None

    def _refuse_doubts(self) -> None:
        if self.doubts:
            seen, answers = zip(*self.doubts, strict=True)
            remedy = self.options.flag("unit", ",".join(dict.fromkeys(answers)))
            raise UserError(f"{'; '.join(seen)}: say which, as in {remedy}")

    def _frames(self, columns: dict[Measure, pd.Series]) -> tuple[list[pd.DataFrame], Basis | None]:
        if not columns:
            return [], None
        if not self.is_long:
            frame, basis = combine(columns, self.account)
            return [frame], basis
        for measure, values in columns.items():
            self.account.drop("rows that repeat a time", values.index.duplicated().sum())
            columns[measure] = values.groupby(level=0).mean()
        wide = pd.concat(list(columns.values()), axis=1, sort=True)
        frame, basis = combine({measure: wide[n] for n, measure in enumerate(columns)}, self.account)
        particles = [name for name in frame if name.startswith("pm25")]
        groups = [particles] * bool(particles) + [[name] for name in frame if name not in particles]
        frames = (frame[names].dropna(how="all") for names in groups)
        return [frame for frame in frames if len(frame)], basis

    def _refuse_indices(self, frame: pd.DataFrame) -> None:
        """PM2.5 is a part of PM10. Only as indices, which aqicn.org's downloads hold, is it the larger."""
        if "pm25" in frame and "pm10" in frame and "pm25" not in self.options.unit:
            both = frame[["pm25", "pm10"]].dropna()
            if len(both) and (both % 1 == 0).all(axis=None) and (both["pm25"] > both["pm10"]).mean() > 0.7:
                raise UserError(
                    "PM2.5 is above PM10 on most days, so these are indices, not concentrations; "
                    f"if they are concentrations, add {self.options.flag('unit', 'pm25=ug/m3')}"
                )


def _as_typed(unit: str) -> str:
    return unit.replace("µ", "u").replace("³", "3").replace("°", "")
