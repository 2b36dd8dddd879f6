"""Files to tables."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from edgeaq.errors import UserError
from edgeaq.quantities import QUANTITIES, WEATHER
from trainer.tables.options import TableOptions
from trainer.tables.table import Table


def read_table(paths: Sequence[str | Path], options: TableOptions, keep_duplicates: bool = False) -> Table:
    frame = pd.concat(pd.read_csv(path, engine="pyarrow") for path in paths)
    if "time" not in frame:
        raise UserError("no time column")
    frame.index = pd.DatetimeIndex(pd.to_datetime(frame["time"], utc=True), name="time").as_unit("us")
    frame = frame[[name for name in frame if name.removeprefix("reference_") in QUANTITIES]].astype(float)
    frame = frame.sort_index(kind="stable") if keep_duplicates else frame.groupby("time").mean()
    return Table(frame, zone=options.timezone)


def read_units(paths: Sequence[str | Path], options: TableOptions) -> list[Table]:
    return [read_table([path], options) for path in paths]


def read_outlook(path: str | Path) -> pd.DataFrame:
    frame = pd.read_csv(path)
    frame["date"] = pd.to_datetime(frame["date"]).dt.date
    return frame[["lead", "date", *(name for name in frame if name in WEATHER)]]
