"""Brings a column to edgeaq's unit. Where the file names none, the values must leave no doubt."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from edgeaq.errors import UserError
from edgeaq.units import conversion
from trainer.tables.options import DEW_POINT
from trainer.tables.table import DECIMALS, usual_step
from trainer.tables.vocabulary import own_unit

RAIN_PER_ROW = {"mm": 1.0, "in": 25.4}
RAIN_COUNTER = "counter"  # millimetres since some reset


@dataclass(frozen=True)
class UnitClues:
    """What bears on a unit that is not stated."""

    is_tidy: bool  # the file has edgeaq's own names and times, so only the impossible is doubted
    in_america: bool
    daily: bool


def likely_units(values: np.ndarray, quantity: str, clues: UnitClues) -> list[str]:
    """Return the units that the values could be in, the likeliest first."""
    is_known = np.isfinite(values)
    known = values if is_known.all() else values[is_known]
    middle, high = np.quantile(known[:: 1 + len(known) // 10_000], [0.5, 0.95])
    if quantity in ("temperature", DEW_POINT):
        warmest = 55 if clues.is_tidy else 33 if clues.in_america else 45
        if 200 < middle < 350:
            return ["K"]
        if (middle > warmest or high > warmest + 20) and middle < 150:
            return ["°F", "°C"]
    if quantity == "pressure":
        return _pressure_units(middle, clues)
    if quantity == "humidity" and 0 < high <= 1.05:
        return ["fraction", "%"]
    if quantity == "co" and middle > 30:
        return ["µg/m³", "ppb", "mg/m³"]
    if quantity in ("no2", "so2", "o3") and 0 < high < 0.3 and not clues.is_tidy:
        return ["ppm", "mg/m³", "µg/m³"]
    if quantity in ("pm25", "pm10") and 0 < high < 0.3 and len(known) > 100 and not clues.is_tidy:
        return ["mg/m³", "µg/m³"]
    if quantity == "wind_speed" and middle > 12 and not clues.is_tidy:
        return ["km/h", "mph", "kn", "m/s"]
    return [own_unit(quantity)]


def _pressure_units(middle: float, clues: UnitClues) -> list[str]:
    for unit, low, high in ("Pa", 30_000, 110_000), ("kPa", 50, 110), ("inHg", 15, 33):
        if low <= middle <= high:
            return [unit]
    return ["mmHg", "hPa"] if 450 < middle < 790 and not clues.is_tidy else ["hPa"]


def is_counter(rain: pd.Series) -> bool:
    """Tell whether the values are a running total, which climbs or holds its level until it is reset."""
    totals = rain.dropna().sort_index().to_numpy()
    steps = np.diff(totals)
    rises, falls = np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)
    holds = np.count_nonzero((steps == 0) & (totals[1:] > 1))
    return bool((rises >= 5 and rises > 3 * falls) or holds > max(10, len(steps) / 2))


def in_own_unit(values: pd.Series, quantity: str, unit: str, daily: bool) -> pd.Series:
    if unit == own_unit(quantity):
        return values
    if quantity == "precipitation" and unit == RAIN_COUNTER:
        return _rain_from_counter(values).round(DECIMALS)
    if quantity == "precipitation" and unit in RAIN_PER_ROW:
        hours = 24 if daily else usual_step(values.index) / pd.Timedelta("1h") or 1
        return (values * RAIN_PER_ROW[unit] / hours).round(DECIMALS)
    try:
        factor, offset = conversion("temperature" if quantity == DEW_POINT else quantity, unit)
    except UserError as error:
        others = f", {', '.join(RAIN_PER_ROW)} or {RAIN_COUNTER}" if quantity == "precipitation" else ""
        raise UserError(f"{error}{others}") from None
    return (values * factor + offset).round(DECIMALS)


def _rain_from_counter(totals: pd.Series) -> pd.Series:
    """Return the rise since the row before, per hour. It is unknown at a reset, and just after one."""
    known = totals.dropna().groupby(level=0).max()
    rises, hours = known.diff(), known.index.to_series().diff() / pd.Timedelta("1h")
    rates = (rises / hours).where((rises >= 0) & ~(rises.shift() < 0))
    return rates.reindex(totals.index)


def humidity_from(temperature: pd.Series, dew_point: pd.Series) -> pd.Series:
    """Return the relative humidity in %, from a temperature and a dew point in °C.

    The saturation pressure over water is proportional to exp(17.625 t / (243.04 + t)): the Magnus formula,
    with the constants of Alduchov and Eskridge (1996).
    """

    def log_pressure(celsius: pd.Series) -> pd.Series:
        return 17.625 * celsius.clip(-100, 100) / (243.04 + celsius.clip(-100, 100))

    return (100 * np.exp(log_pressure(dew_point) - log_pressure(temperature))).clip(upper=100).round(2)
