"""Compares the units of a batch with each other, so that a bad one does not spoil their shared model."""

from math import nan
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from edgeaq.calibration.alignment import correlation
from edgeaq.calibration.features import NOISE_FLOOR
from edgeaq.times import DAY

FEWEST_SHARED_HOURS = 48
MOST_GAIN = 1.5  # either way. The sound units of one batch differ by up to about a third
LEAST_LIKENESS = 0.75  # a unit's correlation with its siblings, as a share of that of the better units
MOST_DEVIATION = 0.3  # of the mean, or else the noise floor: the EPA's target for precision


class Agreement(NamedTuple):
    """How a unit compares with the median of the units that stood with it."""

    gain: float = nan  # the ratio of their means
    correlation: float = nan  # of their hours
    deviation: float = nan  # the root mean square difference of their daily means
    fault: str | None = None


def agreements(hours: pd.DataFrame, target: str) -> dict[int, Agreement]:
    """Return an Agreement for each unit of `Pairs.frame` that has siblings in enough of its hours."""
    floor, figures, means = NOISE_FLOOR[target], {}, {}
    for unit, both in _beside_siblings(hours, target).groupby("unit"):
        if len(both) >= FEWEST_SHARED_HOURS:
            days = (both.own - both.siblings).groupby(both.day).mean()
            means[unit] = both.siblings.mean()
            gain = float(clean_air_ratio(both.own.mean(), means[unit], target))
            figures[unit] = Agreement(gain, likeness(both.own, both.siblings), np.sqrt((days**2).mean()))
    usual = np.quantile([each.correlation for each in figures.values()] or [0], 0.75)

    def fault(each: Agreement, mean: float) -> str | None:
        if each.correlation < LEAST_LIKENESS * usual:
            return "does not follow the other units"
        if not 1 / MOST_GAIN <= each.gain <= MOST_GAIN:
            return f"reads {each.gain:.2g} times as much as the other units"
        return "strays from the other units" if each.deviation > max(floor, MOST_DEVIATION * mean) else None

    return {unit: each._replace(fault=fault(each, means[unit])) for unit, each in figures.items()}


def odd_units(hours: pd.DataFrame, target: str) -> dict[int, str]:
    """Return the fault of each unit that should be left out of a fit.

    If no two agree, the one that follows the reference best is kept.
    """
    faults = {unit: each.fault for unit, each in agreements(hours, target).items() if each.fault}
    if faults and len(faults) == hours.unit.nunique():
        units = dict(iter(hours.groupby("unit")))
        del faults[max(faults, key=lambda unit: likeness(units[unit][target], units[unit].reference))]
    return faults


def is_on_odd_day(hours: pd.DataFrame, target: str) -> np.ndarray:
    """Tell for each row whether its unit stood far from its siblings on that day."""
    both = _beside_siblings(hours.assign(row=np.arange(len(hours))), target)
    days = both.groupby(["unit", "day"])[["own", "siblings"]].transform("mean").clip(0) + NOISE_FLOOR[target]
    is_odd = np.zeros(len(hours), bool)
    is_odd[both.row] = ~(days.own / days.siblings).between(1 / MOST_GAIN, MOST_GAIN)
    return is_odd


def clean_air_ratio(top: ArrayLike, bottom: ArrayLike, target: str) -> np.ndarray:
    """Return the ratio of two means of many hours, kept near 1 where both are as small as their errors."""
    error = NOISE_FLOOR[target] / 5
    return (np.maximum(top, 0) + error) / (np.maximum(bottom, 0) + error)


def likeness(one: pd.Series, other: pd.Series) -> float:
    """Return the correlation of two series, or that of their ranks if a few wild hours have lowered it.

    The ranks' is squared, since even a broken sensor can rank the hours a little like a sound one.
    """
    both = pd.DataFrame(np.c_[one, other]).dropna()
    by_value, by_rank = (correlation(*table.to_numpy().T) for table in (both, both.rank()))
    return max(by_value, by_rank * abs(by_rank))


def _beside_siblings(hours: pd.DataFrame, target: str) -> pd.DataFrame:
    """Return the rows that have siblings, with their `own` value, the median of the `siblings`, and a `day`.

    Units stand together when they have the same reference value in the same hour. Two units cannot outvote
    each other, so there the reference casts the third vote.
    """
    hours = hours.filter([target, "reference", "unit", "row"]).reset_index(names="start")
    groups = hours.groupby(["start", "reference"], dropna=False)[target]
    count, median = groups.transform("size"), groups.transform("median")
    third_vote = hours.reference.clip(groups.transform("min"), groups.transform("max")).fillna(median)
    siblings = median.where(count > 2, third_vote)
    return hours.assign(own=hours[target], siblings=siblings, day=hours.start // DAY)[count > 1]
