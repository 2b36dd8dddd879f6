"""Runs a table through the daemon's own core."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
from tqdm import tqdm

from edgeaq.quantities import QUANTITIES, Basis, Reading
from edgeaq.readings.means import Hour
from edgeaq.readings.quality import REASONS
from edgeaq.stations.stream import Answer, Batch, Stream
from edgeaq.times import HOUR, hour_start

CHUNK_ROWS = 512


def seconds_of(times: pd.DatetimeIndex) -> np.ndarray:
    return times.as_unit("us").asi8 / 1e6


def answers(stream: Stream, frame: pd.DataFrame, basis: Basis | None = None) -> Iterator[Answer]:
    """Yield an estimated answer for each row. The caller passes each to `stream.finish`, in order."""
    names = [name for name in frame.columns if name in QUANTITIES]
    table, times, batch = frame[names].to_numpy(float), seconds_of(frame.index), Batch()
    starts = range(0, len(frame), CHUNK_ROWS)
    for start in tqdm(starts, "rows", unit_scale=CHUNK_ROWS, delay=2, leave=False, mininterval=1):
        chunk, admitted = slice(start, start + CHUNK_ROWS), []
        gaps = np.isnan(table[chunk]).any(axis=1)
        for time, row, has_gap in zip(
            times[chunk].tolist(), table[chunk].tolist(), gaps.tolist(), strict=True
        ):
            values = dict(zip(names, row, strict=False))
            if has_gap:
                values = {name: value for name, value in values.items() if value == value}
            admitted.append(stream.admit(Reading("", time, values, basis), time, batch))
        batch.estimate()
        yield from admitted
        stream.release(keep=3)  # the rows are in order, and a mean reads only the two hours before it


@dataclass(frozen=True)
class Screened:
    """A table as the daemon would have averaged it."""

    hours: list[Hour]  # every hour with a value, complete or not, in order
    flagged: dict[str, int]  # how many rows got each flag

    @property
    def findings(self) -> dict[str, int]:
        """The counts of what was flagged or left out, by reason, for a report."""
        counts = {
            f"rows where {REASONS.get(flag, f'the time is {flag}')}": n for flag, n in self.flagged.items()
        }
        incomplete = sum(not hour.is_complete for hour in self.hours)
        return counts | ({"hours with too few good readings": incomplete} if incomplete else {})


def averaged(stream: Stream, frame: pd.DataFrame, basis: Basis | None = None) -> Screened:
    """Return the hours that a stream makes of a table's rows, with the flags that the rows got."""
    hours, flagged = dict[int, Hour](), Counter[str]()
    for answer in answers(stream, _on_the_hour(frame, stream.zone), basis):
        stream.finish(answer)
        for hour in answer.closed:
            hours[hour.start] = hour
        if answer.reading.flags:
            flagged.update(answer.reading.flags)
    if len(frame):
        hours |= {hour.start: hour for hour in stream.close_until(seconds_of(frame.index).max() + HOUR)}
    return Screened([hour for _, hour in sorted(hours.items()) if not hour.is_empty], dict(flagged))


def screened_hours(frame: pd.DataFrame, zone: ZoneInfo) -> Screened:
    """Return a table's hours to train on. A saturated hour is only a lower bound, and is left out."""
    screened = averaged(Stream(zone), frame)
    return Screened([hour for hour in screened.hours if "saturated" not in hour.flags], screened.flagged)


def _on_the_hour(frame: pd.DataFrame, zone: ZoneInfo) -> pd.DataFrame:
    """Each row of an hourly table is the mean of the hour that it lies in, whatever its minute."""
    seconds = seconds_of(frame.index)
    if len(frame) < 2 or np.ptp(seconds % HOUR) > 0:
        return frame
    return frame.set_axis(frame.index - pd.Timedelta(seconds=seconds[0] - hour_start(seconds[0], zone)))
