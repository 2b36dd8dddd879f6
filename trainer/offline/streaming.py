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

CHUNK_ROWS = 512


def seconds_of(times: pd.DatetimeIndex) -> np.ndarray:
    return times.as_unit("us").asi8 / 1e6


def answers(stream: Stream, frame: pd.DataFrame, basis: Basis | None = None) -> Iterator[Answer]:
    """An estimated answer for each row. The caller passes each to `stream.finish`, in order."""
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


@dataclass(frozen=True)
class Screened:
    """A table as the daemon would have averaged it."""

    hours: list[Hour]  # every hour with a row, complete or not
    flagged: dict[str, int]  # how many rows got each flag

    @property
    def findings(self) -> dict[str, int]:
        """Counts by reason, for a report."""
        counts = {
            f"rows where {REASONS.get(flag, f'the time is {flag}')}": n for flag, n in self.flagged.items()
        }
        incomplete = sum(not hour.is_complete for hour in self.hours)
        return counts | ({"hours with too few good readings": incomplete} if incomplete else {})


def screened_hours(frame: pd.DataFrame, zone: ZoneInfo) -> Screened:
    stream, hours, flagged = Stream(zone), [], Counter[str]()
    for answer in answers(stream, frame):  # with nothing to calibrate there is nothing to finish
        if answer.closed:
            hours.append(answer.closed)
        if answer.reading.flags:
            flagged.update(answer.reading.flags)
    if last := stream.hour_so_far():
        hours.append(last)
    return Screened(hours, dict(flagged))
