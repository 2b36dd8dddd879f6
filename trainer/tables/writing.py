"""Tidy CSV out."""

from typing import TextIO
from zoneinfo import ZoneInfo

import pandas as pd


def write_csv(frame: pd.DataFrame, zone: ZoneInfo | str | None, file: TextIO) -> None:
    times = [time.isoformat() for time in frame.index.tz_convert(zone or "UTC")]
    frame.set_axis(pd.Index(times, name="time")).to_csv(file, lineterminator="\n")
