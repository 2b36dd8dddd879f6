"""Writes a frame as tidy CSV."""

from collections.abc import Callable
from typing import TextIO
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from edgeaq.spreadsheets import as_text

CHUNK_ROWS = 50_000


def write_csv(frame: pd.DataFrame, zone: ZoneInfo | str | None, file: TextIO, header: bool = True) -> None:
    """Write the frame with every digit, and its index as `time`, in ISO 8601 with the zone's offset."""
    if header:
        file.write(",".join(["time", *frame.columns]) + "\n")
    for start in range(0, len(frame), CHUNK_ROWS):
        chunk = frame.iloc[start : start + CHUNK_ROWS]
        cells = [_iso(chunk.index, zone or "UTC"), *(_cells(values) for _, values in chunk.items())]
        lines = pc.binary_join_element_wise(*cells, ",", null_handling="replace")
        file.write(pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "\n")[0].as_py())
        file.write("\n")


def _spelled(values: np.ndarray | pd.Series, spell: Callable[[np.ndarray], pa.Array]) -> pa.Array:
    """Return the text of each value. Values repeat, so each different one is spelled once."""
    codes, different = pd.factorize(values)
    return spell(np.asarray(different)).take(pa.array(codes, mask=codes < 0))


def _cells(values: pd.Series) -> pa.Array:
    if pd.api.types.is_numeric_dtype(values):
        return _spelled(values, lambda numbers: pa.array(numbers).cast(pa.string()))
    return _spelled(values, lambda texts: pa.array([_quoted(str(text)) for text in texts], pa.string()))


def _quoted(text: str) -> str:
    text = as_text(text)
    return '"' + text.replace('"', '""') + '"' if set(text) & set(',"') else text


def _iso(times: pd.DatetimeIndex, zone: ZoneInfo | str) -> pa.Array:
    utc = times.tz_convert(None).as_unit("us").to_numpy()
    wall = times.tz_convert(zone).tz_localize(None).as_unit("us").to_numpy()
    days = wall.astype("datetime64[D]")
    return pc.binary_join_element_wise(
        _spelled(
            days.view(np.int64),
            lambda days: pa.array(days.astype(np.int32)).cast(pa.date32()).cast(pa.string()),
        ),
        "T",
        _spelled((wall - days).view(np.int64), _clocks),
        _spelled((wall - utc).view(np.int64) // 60_000_000, _offsets),
        "",
    )


def _clocks(microseconds: np.ndarray) -> pa.Array:
    return pc.replace_substring(pa.array(microseconds, pa.time64("us")).cast(pa.string()), ".000000", "")


def _offsets(minutes: np.ndarray) -> pa.Array:
    return pa.array(f"{'-' if each < 0 else '+'}{abs(each) // 60:02}:{abs(each) % 60:02}" for each in minutes)
