"""Tidy CSV out."""

from typing import TextIO
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

CHUNK_ROWS = 100_000


def write_csv(frame: pd.DataFrame, zone: ZoneInfo | str | None, file: TextIO) -> None:
    """The index becomes `time`, in ISO 8601 with the zone's offset. Numbers keep every digit."""
    file.write(",".join(["time", *frame.columns]) + "\n")
    for start in range(0, len(frame), CHUNK_ROWS):
        chunk = frame.iloc[start : start + CHUNK_ROWS]
        cells = [_iso(chunk.index, zone or "UTC"), *(_cells(values) for _, values in chunk.items())]
        lines = pc.binary_join_element_wise(*cells, ",", null_handling="replace")
        file.write("\n".join(lines.to_pylist()) + "\n")


def _iso(times: pd.DatetimeIndex, zone: ZoneInfo | str) -> pa.Array:
    utc = times.tz_convert(None).as_unit("us")
    codes, quarters = pd.factorize(utc.floor("15min"))  # clocks change on no other minute
    offsets = quarters.tz_localize("UTC").tz_convert(zone).tz_localize(None) - quarters
    wall = pa.array((utc + offsets[codes]).to_numpy()).cast(pa.string())
    wall = pc.replace_substring(pc.binary_replace_slice(wall, 10, 11, "T"), ".000000", "")
    minutes, kinds = np.unique(offsets.total_seconds().astype(int) // 60, return_inverse=True)
    labels = pa.array(
        f"{'-' if each < 0 else '+'}{abs(each) // 60:02}:{abs(each) % 60:02}" for each in minutes
    )
    return pc.binary_join_element_wise(wall, labels.take(kinds[codes]), "")


def _cells(values: pd.Series) -> pa.Array:
    if pd.api.types.is_numeric_dtype(values):
        return pa.array(values).cast(pa.string())
    codes, texts = pd.factorize(values)
    return pa.array([_quoted(str(text)) for text in texts], pa.string()).take(pa.array(codes, mask=codes < 0))


def _quoted(text: str) -> str:
    if text.startswith(("=", "+", "-", "@")):  # a spreadsheet would run it as a formula
        text = f"'{text}"
    return '"' + text.replace('"', '""') + '"' if set(text) & set(',"\r\n') else text
