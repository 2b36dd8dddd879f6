"""A table as the hours that the daemon would have kept of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from edgeaq.calibration.methods import UNCALIBRATED, Calibration
from edgeaq.errors import UserError
from edgeaq.forecast.days import day_length
from edgeaq.quantities import POLLUTANTS, QUANTITIES, Values
from edgeaq.readings.history import COLUMNS, usable_means
from edgeaq.readings.quality import REASONS
from edgeaq.stations.stream import Stream
from edgeaq.times import HOUR, local_date, local_time
from trainer.offline.blocks import hour_starts, seconds_of
from trainer.offline.streaming import Screened, averaged
from trainer.tables import Table


@dataclass(frozen=True)
class Hours:
    means: dict[int, Values]  # of the complete hours, by their start, in order
    end: int  # of the last hour that has a row
    findings: dict[str, int]  # what was left out, by reason


def kept_hours(table: Table, zone: ZoneInfo, calibrations: Sequence[Calibration] = ()) -> Hours:
    """Return a table's complete hours. Its pollutants are trusted, unless it is a cheap sensor's."""
    if "pm25" not in table.frame:
        raise UserError("the history has no PM2.5: name its column with --column pm25=...")
    if table.daily:
        if calibrations:
            raise UserError("a calibration cannot be applied to a daily table")
        means = _spread_over_hours(table.frame, zone)
        return Hours(means, max(means) + HOUR, {})
    frame, trusted = (table.frame, ()) if calibrations else _as_published(table)
    calibrates_pm25 = any(each.target == "pm25" for each in calibrations)
    stream = Stream(zone, calibrations if calibrates_pm25 else (UNCALIBRATED, *calibrations))
    screened = averaged(stream, frame, table.basis)
    if calibrates_pm25 and "uncalibrated" in screened.flagged:
        raise UserError(
            "the calibration needs another PM basis than the file states: use the history that "
            "`edgeaq export` writes, without --calibration, as it is calibrated already"
        )
    if not screened.hours:
        raise UserError("the history has no usable value")
    means = {hour.start: usable_means(hour, trusted) for hour in screened.hours if hour.is_complete}
    flagged = {flag: count for flag, count in screened.flagged.items() if flag in REASONS}
    return Hours(means, screened.hours[-1].start + HOUR, Screened(screened.hours, flagged).findings)


def _as_published(table: Table) -> tuple[pd.DataFrame, Sequence[str]]:
    """Return a table's values as a forecast will be fed them, and the pollutants among them to trust.

    The daemon feeds it calibrated values, so an export's take the place of the raw ones. Raw PM2.5 from
    before the calibration began is on another scale, and is left out, as are the other raw pollutants.
    """
    calibrated = None if table.calibrated is None else table.calibrated.dropna(axis=1, how="all")
    if calibrated is None or calibrated.empty:
        return table.frame, POLLUTANTS
    return table.frame.assign(**calibrated), list(calibrated)


def weather_hours(table: Table, zone: ZoneInfo) -> dict[int, Values]:
    """The hourly means of a table that need not hold PM2.5."""
    if table.daily:
        return _spread_over_hours(table.frame, zone)
    starts = hour_starts(seconds_of(table.frame.index), zone)
    return _possible(table.frame).groupby(starts).mean().to_dict("index")


def on_grid(means: dict[int, Values], first: int, count: int) -> np.ndarray:
    """`count` hours from the moment `first`, as `History.window` lays them out."""
    rows = (np.fromiter(means, np.int64, len(means)) - first) // HOUR
    inside = (rows >= 0) & (rows < count)
    grid = np.full((count, len(COLUMNS)), np.nan)
    grid[rows[inside]] = pd.DataFrame(list(means.values()), columns=COLUMNS).to_numpy(float)[inside]
    return grid.round(3)


def _spread_over_hours(frame: pd.DataFrame, zone: ZoneInfo) -> dict[int, Values]:
    """Each hour takes its day's value, so that any mean or maximum of the day gives that value back."""
    means: dict[int, Values] = {}
    for time, values in zip(seconds_of(frame.index), _possible(frame).to_dict("records"), strict=True):
        day = local_date(time, zone)
        midnight = local_time(day, zone)
        means |= dict.fromkeys(range(midnight, midnight + day_length(day, zone) * HOUR, HOUR), values)
    return means


def _possible(frame: pd.DataFrame) -> pd.DataFrame:
    names = [name for name in COLUMNS if name in frame]
    return frame[names].apply(lambda column: column.where(QUANTITIES[column.name].admits(column)))
