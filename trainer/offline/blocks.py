"""Does for a block of a table's rows at once what `Stream.admit` and `Batch.estimate` do for each reading.

The screen, the means, the features and the models are the daemon's own. Only the walk over the rows differs.
"""

from array import array
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from math import nan
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from tqdm import tqdm

from edgeaq.calibration.features import MEMORY_HOURS, REMEMBERED, Recent
from edgeaq.calibration.methods import FLAGS_BY_CODE, Calibration, Estimate, Trained, despite_basis
from edgeaq.quantities import QUANTITIES, Basis, Reading
from edgeaq.readings.minutes import Minutes, Names
from edgeaq.stations.hour_logs import HourLog
from edgeaq.stations.stream import Answer, Stream
from edgeaq.times import HOUR, MINUTE, QUARTER, hour_start
from trainer.offline.screening import Columns, Mask, Rows, TableScreen, flag_text, values_of

BLOCK_ROWS = 8192
BLOCK_HOURS = 512

_FLAG_TEXTS = np.array([*map(flag_text, FLAGS_BY_CODE.values())], object)
_FORGOTTEN = [nan] * len(MEMORY_HOURS)


class Estimates(NamedTuple):
    """One target's estimate for each row."""

    figures: NDArray[np.float64]  # the value and the interval's two ends, each NaN if there is none
    flags: NDArray[np.object_]


@dataclass
class Block:
    """Some whole hours of a table, screened and estimated."""

    place: slice  # among the table's rows
    rows: Rows
    logs: dict[int, HourLog]
    estimates: dict[str, Estimates]  # by target

    def answers(self, chosen: slice | NDArray[np.intp] = slice(None)) -> Iterator[Answer]:
        """Yield the chosen rows for `Stream.finish`. Their own values are in the logs, and are left out."""
        rows = self.rows
        columns = (each[chosen].tolist() for each in (rows.times, rows.starts, rows.is_counted, rows.flags))
        by_target = [(target, _one_by_one(each, chosen)) for target, each in self.estimates.items()]
        for time, start, is_counted, flags, inputs in zip(
            *columns, values_of(rows.inputs, chosen), strict=True
        ):
            estimates = {}
            for target, following in by_target:
                if estimate := next(following):
                    estimates[target] = estimate
            reading, log = (
                Reading("", time, {}, None, flags.split()),
                self.logs[start] if is_counted else None,
            )
            yield Answer(reading, time, "stamp", {}, inputs, log, estimates)


def seconds_of(times: pd.DatetimeIndex) -> NDArray[np.float64]:
    return times.as_unit("us").asi8 / 1e6


def hour_starts(seconds: NDArray[np.float64], zone: ZoneInfo) -> NDArray[np.int64]:
    """Return the start of the local hour of each moment."""
    rows, quarters = pd.factorize(seconds // QUARTER * QUARTER, sort=True)
    starts: list[int] = []
    for quarter in quarters.tolist():
        starts.append(starts[-1] if starts and quarter < starts[-1] + HOUR else hour_start(quarter, zone))
    return np.array(starts, np.int64)[rows]


def blocks(stream: Stream, frame: pd.DataFrame, basis: Basis | None = None) -> Iterator[Block]:
    """Yield a table's rows, whose times must be in order, as the stream admits them."""
    table = {name: frame[name].to_numpy(float) for name in frame.columns if name in QUANTITIES}
    screen, first = TableScreen(stream, basis), 0
    with tqdm(desc="rows", total=len(frame), delay=2, leave=False, mininterval=1) as progress:
        while table and first < len(frame):
            times, starts = _whole_hours(frame.index[first:], stream.zone)
            place = slice(first, first + len(times))
            rows = screen.screen(times, starts, {name: column[place] for name, column in table.items()})
            logs = _fill_logs(stream, rows)
            estimates = {each.target: _estimate(each, rows, logs, basis) for each in stream.calibrations}
            yield Block(place, rows, logs, estimates)
            stream.release(keep=3)  # a mean reads only the two hours before it
            first = place.stop
            progress.update(len(times))


def _whole_hours(index: pd.DatetimeIndex, zone: ZoneInfo) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """Return the times and the hours' starts of the first rows: about a block, up to the end of an hour."""
    last = min(index[:BLOCK_ROWS][-1], index[0] + pd.Timedelta(hours=BLOCK_HOURS))
    times = seconds_of(index[: index.searchsorted(last + pd.Timedelta(hours=1))])
    starts = hour_starts(times, zone)
    count = np.searchsorted(starts, hour_start(last.timestamp(), zone), "right")
    return times[:count], starts[:count]


def _fill_logs(stream: Stream, rows: Rows) -> dict[int, HourLog]:
    """Open each hour's log in turn, since its features depend on the hours before, and put its rows in."""
    logs, tracks = {}, _tracks(rows)
    with_features = any(each.reads_past for each in stream.calibrations)
    for start in sorted(tracks):
        log = logs[start] = stream.logs.open(start, stream.zone, with_features)
        log.raw = Minutes(tracks[start])
    return logs


def _tracks(rows: Rows) -> dict[int, list[tuple[Names, "array[float]"]]]:
    """Return each hour's counted rows summed by minute, in the packed form of `Minutes`."""
    tracks, table = defaultdict(list), np.column_stack([*rows.values.values()])
    is_present = ~np.isnan(table)
    layouts = is_present @ 2 ** np.arange(len(rows.values))
    for layout in pd.unique(layouts[rows.is_counted]):
        chosen = np.flatnonzero(rows.is_counted & (layouts == layout))
        has_value = is_present[chosen[0]]
        names = tuple(name for name, has in zip(rows.values, has_value, strict=True) if has)
        times, starts = rows.times[chosen], rows.starts[chosen]
        firsts = _changes(times // MINUTE)
        pm25 = rows.values["pm25"][chosen] if "pm25" in names else np.zeros(len(chosen))
        packed = np.column_stack(
            [
                (times - starts)[firsts] // MINUTE,
                np.diff(firsts, append=len(chosen)),
                np.maximum.reduceat(pm25, firsts),
                np.add.reduceat(table[chosen][:, has_value], firsts),
            ]
        ).astype(np.float32)
        hours = starts[firsts]
        for first, end in pairwise([*_changes(hours).tolist(), len(hours)]):
            tracks[int(hours[first])].append((names, array("f", packed[first:end].tobytes())))
    return tracks


def _changes(keys: NDArray[Any]) -> NDArray[np.intp]:
    """Return the first row, and each row whose key differs from the one before."""
    return np.flatnonzero(np.r_[True, keys[1:] != keys[:-1]])


def _estimate(
    calibration: Calibration, rows: Rows, logs: dict[int, HourLog], basis: Basis | None
) -> Estimates:
    count, target = len(rows.times), calibration.target
    estimates = Estimates(np.full((count, 3), nan), np.full(count, "", object))
    if target not in rows.inputs:
        return estimates
    # Another pollutant may stand in rows of its own: each row with PM2.5 carries its latest.
    has_pm25 = ~np.isnan(rows.values.get("pm25", nan))
    has_target = ~np.isnan(np.where(has_pm25, rows.inputs[target], rows.values[target]))
    by_basis: list[tuple[Basis | None, Mask]] = [(basis, ~rows.is_swapped), ("cf1", rows.is_swapped)]
    for own_basis, has_basis in by_basis:
        if (chosen := has_target & has_basis).any():
            method, flags = despite_basis(calibration, own_basis)
            rows.flags[chosen] += flag_text(flags)
            inputs: Any = {name: column[chosen] for name, column in rows.inputs.items()}
            recent = _recent_columns(logs, rows.starts[chosen], inputs)
            features = np.column_stack(np.broadcast_arrays(*method.row(inputs, own_basis, recent)))
            estimates.figures[chosen], estimates.flags[chosen] = _run(method, features)
    return estimates


def _recent_columns(logs: dict[int, HourLog], starts: NDArray[np.int64], inputs: Columns) -> Recent:
    """Return a `Recent` with a column in place of each number. With no past, a mean is the present value."""
    pasts, hours = [log.recent for log in logs.values()], np.searchsorted([*logs], starts)
    means: dict[str, Any] = {}
    for name in inputs.keys() & REMEMBERED:
        past = np.array([each.means.get(name, _FORGOTTEN) for each in pasts]).T[:, hours]
        means[name] = [*np.where(np.isnan(past + inputs[name]), inputs[name], past)]
    sine, cosine = np.array([each.clock for each in pasts]).T[:, hours]
    return Recent((sine, cosine), means)


def _run(method: Calibration, features: NDArray[np.float64]) -> Estimates:
    if isinstance(method, Trained):
        table = method.run(features)
        return Estimates(table[:, :3].astype(float), _FLAG_TEXTS[table[:, 3].astype(int)])
    *figures, flags = zip(*method.estimate(features.tolist()), strict=True)
    texts = {each: flag_text(each) for each in set(flags)}
    return Estimates(np.array(figures, float).T, np.array([*map(texts.get, flags)], object))


def _one_by_one(estimates: Estimates, chosen: slice | NDArray[np.intp]) -> Iterator[Estimate | None]:
    flags = {text: tuple(text.split()) for text in set(estimates.flags)}
    for (value, low, high), text in zip(
        estimates.figures[chosen].tolist(), estimates.flags[chosen], strict=True
    ):
        if low != low:
            low = high = None
        yield Estimate(value, low, high, flags[text]) if value == value else None
