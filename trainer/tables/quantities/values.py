"""Reads a chosen column as a series in edgeaq's unit, without the values that stand for none."""

import numpy as np
import pandas as pd

from edgeaq.errors import UserError
from edgeaq.quantities import POLLUTANTS
from trainer.tables.files.layouts import Layout, SheetSeries, rejected_rows
from trainer.tables.files.sheet import Sheet
from trainer.tables.options import TableOptions
from trainer.tables.profiles import FileProfile
from trainer.tables.quantities.columns import Measure
from trainer.tables.quantities.indices import NEEDS_MASS
from trainer.tables.quantities.numbers import decimal_mark, drop_codes, is_minus_one_a_code, read_numbers
from trainer.tables.quantities.units import RAIN_COUNTER, UnitClues, in_own_unit, is_counter, likely_units
from trainer.tables.table import TIDY_COLUMNS, Account, usual_step
from trainer.tables.times.rows import Times
from trainer.tables.vocabulary import not_mass, own_unit, unit_in

_HOUR, _DAY = pd.Timedelta("1h"), pd.Timedelta("24h")


class ValueReader:
    """Reads the series of one sheet. Doubts about units are collected, so that one message has them all."""

    def __init__(
        self,
        layout: Layout,
        times: Times,
        chosen: list[SheetSeries],
        profile: FileProfile,
        options: TableOptions,
        account: Account,
    ) -> None:
        self._layout, self._times, self._profile = layout, times, profile
        self._options, self._account = options, account
        is_tidy = times.are_iso and all(series.header in TIDY_COLUMNS for series in chosen)
        self.clues = UnitClues(is_tidy, (times.zone or "").startswith(("America/", "US/")), times.daily)
        self._mark = decimal_mark(times.sheet, {series.column for series in chosen}, options)
        self._doubts: list[tuple[str, str]] = []  # what is seen, and the likeliest answer

    def read(self, measure: Measure, series: SheetSeries, own: Sheet) -> pd.Series | None:
        """Return a series, whose rows are `own`, or None if it is of no use."""
        numbers = read_numbers(own, series.column, measure.quantity, self._mark, self._options, self._account)
        self._drop_gaps(numbers.values, measure, series.header, own)
        index = self._times.index if series.rows is None else self._times.index[series.rows]
        values = pd.Series(numbers.values, index, copy=False)
        if np.isnan(numbers.values).all():
            self._account.note(f"{measure}: {series.header!r} holds no usable numbers")
            return self._at_starts(values) if measure.name == "pm25" or self.clues.is_tidy else None
        unit = self._unit(measure, series, own, values, numbers.unit)
        if unit is None:
            return None
        change = "" if unit == own_unit(measure.quantity) else f", converted to {own_unit(measure.quantity)}"
        self._account.note(f"{measure}: {series.header!r} in {unit}{change}")
        return in_own_unit(self._at_starts(values), measure.quantity, unit, self.clues.daily)

    def refuse_doubts(self) -> None:
        if self._doubts:
            seen, answers = zip(*self._doubts, strict=True)
            remedy = self._options.flag("unit", ",".join(dict.fromkeys(answers)))
            raise UserError(f"{'; '.join(seen)}: say which, as in {remedy}")

    def _drop_gaps(self, values: np.ndarray, measure: Measure, header: str, own: Sheet) -> None:
        """Put NaN in place of codes for no value, and of what the file itself calls invalid."""
        codes, is_tidy = list(self._options.missing), self.clues.is_tidy
        if measure.quantity not in ("temperature", "dew_point") and not is_tidy:
            codes += [-1] * (self._profile.has_marks or is_minus_one_a_code(values))
        drop_codes(values, header, measure.quantity, codes, self._account)
        for verdict, rows in rejected_rows(own, measure.name, self._profile).items():
            self._account.drop(f"values that {verdict!r} marks as invalid", np.isfinite(values[rows]).sum())
            values[rows] = np.nan
        if self.clues.daily and measure.quantity in POLLUTANTS and not is_tidy:
            # No day's mean is exactly 0, so daily tables use it for a gap. Mostly 0 means rounded away.
            zeros = values == 0
            self._account.drop(f"days on which {header!r} is 0", zeros.sum())
            values[zeros | (zeros.mean() > 0.5)] = np.nan

    def _at_starts(self, values: pd.Series) -> pd.Series:
        if not self._times.are_endings:
            return values
        step = usual_step(values.index) or _HOUR
        span = _DAY if self._profile.day_ending and step >= _DAY else min(step, _HOUR)
        self._account.note(
            f"time: moved back {span.total_seconds() / 60:g} min, from each average's end to its start"
        )
        return values.set_axis(values.index - span)

    def _unit(
        self, measure: Measure, series: SheetSeries, own: Sheet, values: pd.Series, in_cells: str | None
    ) -> str | None:
        if measure.name in self._options.unit:
            return self._options.unit[measure.name]
        quantity, beside = measure.quantity, self._layout.stated_unit(series, own)
        if beside and not unit_in(beside, quantity):
            self._report_unit(measure, series.header, beside)
            return None
        stated = in_cells or unit_in(beside, quantity) or unit_in(series.header, quantity)
        if not stated and self._layout.is_long:
            stated = unit_in(self._times.sheet.headers[series.column], quantity)
        stated = stated or self._profile.units.get(quantity)
        if quantity == "precipitation":
            return self._rain_unit(measure, series.header, values, stated)
        if stated and (stated != "%" or self.clues.is_tidy):  # a spreadsheet keeps 45% as 0.45
            return stated
        units = likely_units(values.to_numpy(), quantity, self.clues)
        if len(units) > 1:
            row = np.nanargmin(np.abs(values.to_numpy() - values.median()))
            seen = f"{own.place(row, series.column)}, which may be in {' or '.join(units)}"
            typed = units[0].replace("µ", "u").replace("³", "3").replace("°", "")
            self._doubts.append((seen, f"{measure.name}={typed}"))
        return units[0]

    def _report_unit(self, measure: Measure, header: str, unit: str) -> None:
        remedy = self._options.flag("unit", f"{measure.name}=UNIT")
        cause = f"{header!r} is in {unit!r}, which is no known unit of it: add {remedy}"
        if kind := not_mass(unit):
            cause = f"{header!r} is in {unit!r}, which is {kind}, and {NEEDS_MASS}"
        if measure.quantity == "pm25":
            raise UserError(cause)
        self._account.note(f"{measure}: left out, because {cause}")

    def _rain_unit(self, measure: Measure, header: str, values: pd.Series, stated: str | None) -> str | None:
        def say(unit: str) -> str:
            return self._options.flag("unit", f"{measure.name}={unit}")

        if is_counter(values):
            cause = f"looks like a running total; {say(RAIN_COUNTER)} reads it as one"
        elif stated or self.clues.is_tidy or (header == measure.name and not self.clues.daily):
            return stated or "mm/h"
        elif usual_step(values.index) >= _HOUR:
            return "mm"
        else:
            cause = f"has no unit; add {say('mm')} or {say('mm/h')}"
        self._account.note(f"{measure}: left out, because {header!r} {cause}")
        return None
