"""Averages a table into hours, as the daemon would have."""

from collections import Counter
from dataclasses import dataclass
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from edgeaq.quantities import Basis
from edgeaq.readings.means import Hour
from edgeaq.readings.quality import REASONS
from edgeaq.stations.stream import Stream
from edgeaq.times import HOUR, hour_start
from trainer.offline.blocks import blocks, seconds_of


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
    for block in blocks(stream, _on_the_hour(frame, stream.zone), basis):
        # Without an estimate to publish, only an hour's first row and the flagged ones have more to add.
        has_news = (block.rows.flags != "") | (np.diff(block.rows.starts, prepend=0) != 0)
        for answer in block.answers(np.flatnonzero(has_news | bool(block.estimates))):
            stream.finish(answer)
            for hour in answer.closed:
                hours[hour.start] = hour
            for flag in answer.reading.flags:
                flagged[flag] += 1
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
