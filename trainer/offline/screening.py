"""Takes a table's rows through the daemon's screen, and spares it the stretches where it can find nothing.

Where PM2.5 and humidity both change between two ordinary rows, the screen has nothing left to remember. Such
rows cut a table into stretches that can be judged apart. A short stretch of ordinary rows gets no flag.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from math import nan

import numpy as np
from numpy.typing import NDArray

from edgeaq.quantities import QUANTITIES, Basis, Reading, Values
from edgeaq.readings.quality import (
    FOG_HUMIDITY,
    NEAR_ZERO,
    PM_FROM_ONE_LASER,
    SHORTEST_STUCK,
    channels_disagree,
    is_saturated,
)
from edgeaq.stations.hour_logs import HourLog
from edgeaq.stations.stream import Stream

Columns = dict[str, NDArray[np.float64]]  # by quantity, with NaN for a missing value
Mask = NDArray[np.bool_]


@dataclass
class Rows:
    """Readings in the order of their times. Each field holds a column of what an `Answer` holds."""

    times: NDArray[np.float64]
    starts: NDArray[np.int64]  # of each row's hour
    given: Columns
    values: Columns  # the usable ones
    inputs: Columns  # the same, joined with those still fresh from earlier rows
    flags: NDArray[np.object_]  # each as `flag_text` gives it
    is_counted: Mask
    is_swapped: Mask  # whether its CF=1 value has taken the place of its PM2.5


class TableScreen:
    """Screens one block of a station's rows after another."""

    def __init__(self, stream: Stream, basis: Basis | None) -> None:
        self._stream, self._basis = stream, basis
        self._past = HourLog(0)

    def screen(self, times: NDArray[np.float64], starts: NDArray[np.int64], columns: Columns) -> Rows:
        given, values, inputs = ({name: each.copy() for name, each in columns.items()} for _ in range(3))
        flags, everywhere = np.full(len(times), "", object), np.ones(len(times), bool)
        rows = Rows(times, starts, given, values, inputs, flags, everywhere, ~everywhere)
        will_swap = "pm25_cf1" in columns and self._basis != "cf1" and self._stream.wants_cf1
        for stretch in _doubtful_stretches(times, columns, _is_ordinary(times, columns) & (not will_swap)):
            if stretch.start:
                self._past = HourLog(0)
            self._judge(rows, stretch)
        return rows

    def _judge(self, rows: Rows, stretch: slice) -> None:
        """Screen the rows of a stretch one by one, and write down what the screen changes."""
        times, starts = rows.times[stretch].tolist(), rows.starts[stretch].tolist()
        for row, (time, start, given) in enumerate(
            zip(times, starts, values_of(rows.given, stretch), strict=True), stretch.start
        ):
            if start != self._past.start:
                self._past = self._past.successor(start)
            past, reading = self._past, Reading("", time, given, self._basis)
            if refusal := past.claim(time, "stamp", given):
                past, rows.is_counted[row] = past.successor(0), False
                reading.flags.append(refusal)
            values, inputs = self._stream.screen(reading, time, past)
            if values is not given:
                _write(rows.values, row, values)
            if inputs is not given:
                _write(rows.inputs, row, inputs)
            if reading.basis != self._basis:
                rows.given["pm25"][row], rows.is_swapped[row] = reading.values["pm25"], True
            if reading.flags:
                rows.flags[row] = flag_text(reading.flags)


def flag_text(flags: Iterable[str]) -> str:
    """Return flags as one text, which `+` extends and `split` takes apart."""
    return "".join(f"{flag} " for flag in flags)


def values_of(columns: Columns, rows: slice | NDArray[np.intp]) -> Iterator[Values]:
    """Yield the values of each of the chosen rows, without the missing ones."""
    names, table = [*columns], np.column_stack([column[rows] for column in columns.values()])
    gaps = np.isnan(table).sum(axis=1)
    for row, has_gap in zip(table.tolist(), gaps.tolist(), strict=True):
        values = dict(zip(names, row, strict=False))
        yield {name: value for name, value in values.items() if value == value} if has_gap else values


def _write(columns: Columns, row: int, values: Values) -> None:
    for name, column in columns.items():
        column[row] = values.get(name, nan)


def _is_ordinary(times: NDArray[np.float64], columns: Columns) -> Mask:
    """Tell which rows are whole, and give the screen no cause for a flag unless they repeat for hours."""
    is_ordinary = np.diff(times, prepend=-np.inf) > 0
    for name, column in columns.items():
        is_ordinary &= QUANTITIES[name].admits(column)
        if name in PM_FROM_ONE_LASER:
            is_ordinary &= column >= 0
    pm25, pm25_a, pm25_b, humidity = (
        columns.get(name, np.float64(nan)) for name in ("pm25", "pm25_a", "pm25_b", "humidity")
    )
    return is_ordinary & ~(
        is_saturated(pm25) | channels_disagree(pm25_a, pm25_b) | (humidity >= FOG_HUMIDITY)
    )


def _doubtful_stretches(times: NDArray[np.float64], columns: Columns, is_ordinary: Mask) -> list[slice]:
    """Return the stretches that the screen must see. The first and last may reach into other blocks."""
    if "pm25" not in columns:
        return [slice(0, len(times))]
    is_cut = is_ordinary[1:] & is_ordinary[:-1] & (columns["pm25"][1:] >= NEAR_ZERO)
    for name in {"pm25", "humidity"} & columns.keys():
        is_cut &= np.diff(columns[name]) != 0
    bounds = np.r_[0, np.flatnonzero(is_cut) + 1, len(times)]
    is_short = times[bounds[1:] - 1] - times[bounds[:-1]] < SHORTEST_STUCK
    is_doubtful = ~(is_short & np.logical_and.reduceat(is_ordinary, bounds[:-1]))
    is_doubtful[[0, -1]] = True
    edges = bounds[np.flatnonzero(np.diff(is_doubtful, prepend=False, append=False))].tolist()
    return [*map(slice, edges[::2], edges[1::2])]
