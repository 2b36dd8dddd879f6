"""Joins frames by time: the same columns end to end, other columns side by side."""

from collections import defaultdict
from itertools import pairwise

import numpy as np
import pandas as pd

from edgeaq.errors import UserError
from trainer.tables.table import DECIMALS, REFERENCE, TIDY_COLUMNS, Account, usual_step

MAX_YEARS, MAX_GAP_YEARS = 50, 10  # later steps take memory for every hour of the span
HELD_FOR = pd.Timedelta("15min")  # a value with a stamp of its own serves the readings after it this long
SAME_READING = pd.Timedelta("10s")  # a station uploads its sensors one after the other


def join(frames: list[pd.DataFrame], keep_duplicates: bool, account: Account) -> pd.DataFrame:
    """Return one frame on the times of PM2.5, to which the other quantities are matched."""
    groups: dict[tuple[str, ...], list[pd.DataFrame]] = defaultdict(list)
    for frame in frames:
        groups[("pm25",) if "pm25" in frame else tuple(frame.columns)].append(frame)
    leading = ("pm25",) if ("pm25",) in groups else next(iter(groups))
    base = _end_to_end(groups.pop(leading), keep_duplicates, account)
    for group in groups.values():
        other = _end_to_end(group, False, account)
        if "pm25" in base and not other.columns[0].startswith(REFERENCE):
            other = _matched(other, base.index.unique(), account)
        if not keep_duplicates:
            base = base.reindex(base.index.union(other.index))
        for name, values in other.reindex(base.index).items():
            if name in base and "pm25" in base and base[name].notna().any():
                account.note(f"{name}: in several files; that beside PM2.5 is read")
            else:
                base[name] = (
                    np.where(base[name].isna(), values, base[name]) if name in base else values.to_numpy()
                )
    return base[[name for name in TIDY_COLUMNS if name in base]]


def without_strays(frame: pd.DataFrame, account: Account) -> pd.DataFrame:
    """Drop the few rows that lie years from the rest, as after a clock's reset. Refuse many such rows."""
    times = frame.index
    if not len(times) or times[-1] - times[0] < pd.Timedelta(days=365 * MAX_GAP_YEARS):
        return frame
    gaps = np.flatnonzero(times[1:] - times[:-1] > pd.Timedelta(days=365 * MAX_GAP_YEARS)) + 1
    start, end = max(pairwise([0, *gaps, len(times)]), key=lambda span: span[1] - span[0])
    if end - start < 0.9 * len(times) or times[end - 1].year - times[start].year > MAX_YEARS:
        raise UserError(
            f"the times run from {times[0]:%Y-%m-%d} to {times[-1]:%Y-%m-%d}, and a table may span "
            f"{MAX_YEARS} years with no gap of over {MAX_GAP_YEARS}: remove the stray rows"
        )
    account.drop(f"rows more than {MAX_GAP_YEARS} years from the rest", len(times) - (end - start))
    return frame.iloc[start:end]


def _end_to_end(frames: list[pd.DataFrame], keep_duplicates: bool, account: Account) -> pd.DataFrame:
    frame = pd.concat(frames) if len(frames) > 1 else frames[0]
    if not frame.index.is_monotonic_increasing:
        frame = frame.sort_index(kind="stable")
    if keep_duplicates or frame.index.is_unique:
        return frame
    repeated = frame.index.duplicated(keep=False)
    by_time = frame[repeated].groupby(level=0)
    lowest = by_time.min()
    merged = lowest.where(lowest == by_time.max(), by_time.mean().round(DECIMALS))
    account.drop("rows that repeat a time (their values are averaged)", repeated.sum() - len(merged))
    return pd.concat([frame[~repeated], merged]).sort_index()


def _matched(other: pd.DataFrame, times: pd.DatetimeIndex, account: Account) -> pd.DataFrame:
    """Return `other` on the given times: its mean where it is finer, else its latest value."""
    if not len(times) or not len(other):
        return other
    step, own_step = usual_step(times), usual_step(other.index)
    names = ", ".join(other.columns)
    if own_step < step / 2 and step >= HELD_FOR:
        rows = times.searchsorted(other.index, "right") - 1
        inside = (rows >= 0) & (other.index - times[rows] < step)
        account.note(f"{names}: averaged over the span of each PM2.5 value")
        return other[inside].groupby(times[rows[inside]]).mean().round(DECIMALS)
    if own_step < 2 * step and other.index.isin(times).mean() > 0.5:
        return other
    rows = other.index.searchsorted(times + SAME_READING, "right") - 1
    fresh = (rows >= 0) & (times - other.index[rows] < max(own_step, HELD_FOR))
    account.note(f"{names}: the latest value at the time of each PM2.5 value")
    return other.iloc[rows[fresh]].set_axis(times[fresh])
