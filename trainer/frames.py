"""Read, train, apply and score a calibration on pandas DataFrames.

A frame has its times in its index or in a `time` column, and its quantities under edgeaq's names and in its
units: `pm25`, `humidity`, `temperature` and so on, and `reference_pm25` for the monitor. A `station` column
tells the units of a batch apart, as does an export's `installation`. The levels of a MultiIndex count as
columns, and other columns are ignored. A mistake raises `edgeaq.errors.UserError`.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from edgeaq.calibration.methods import Epa, Trained, load_calibration
from edgeaq.errors import UserError
from edgeaq.quantities import POLLUTANTS, Basis
from edgeaq.times import parse_zone
from trainer.calibration.assessment import Assessment, assess
from trainer.calibration.training import Training, train_calibration
from trainer.offline.calibrating import calibrate_table
from trainer.tables import Table, TableOptions, read_table
from trainer.tables.table import COLUMNS, REFERENCE

__all__ = ["apply", "read", "score", "train"]


def read(*files: str | Path, reference: str | Path | None = None, **options: Any) -> pd.DataFrame:
    """Return one station's files as a frame on its local clock, with a monitor's file as `reference_*`.

    The options are the fields of `trainer.tables.TableOptions`, such as `timezone`. They apply to the
    station's files; to give the monitor's file its own, read it by itself and join the two frames.
    """
    if not files:
        raise UserError("name a file to read")
    table = read_table(files, TableOptions(**options))
    frame = table.frame
    if reference is not None:
        monitor = (
            read_table([reference], TableOptions(table.zone)).frame.filter(POLLUTANTS).add_prefix(REFERENCE)
        )
        frame = frame.drop(columns=monitor.columns, errors="ignore").join(monitor, how="outer")
    frame = frame.tz_convert(table.zone or "UTC")
    frame.attrs["basis"] = table.basis
    return frame


def train(
    frame: pd.DataFrame,
    *,
    target: str = "pm25",
    method: str | None = None,
    seed: int = 0,
    timezone: str | None = None,
    basis: Basis | None = None,
) -> Training:
    """Fit a calibration, as `edgeaq train calibration` does. `save` on the result writes the model file."""
    _require(frame, target, REFERENCE + target)
    units = {name: table for name, _, table in _stations(frame, timezone, basis)}
    return train_calibration(units, target=target, method=method, seed=seed)


def apply(
    model: Training | str | Path,
    frame: pd.DataFrame,
    *,
    timezone: str | None = None,
    basis: Basis | None = None,
) -> pd.DataFrame:
    """Return, on the frame's own index, the raw and calibrated value, the interval and the flags of each row.

    `model` is a result of `train`, the path of a model file, or "epa".
    """
    calibration = _loaded(model)
    _require(frame, calibration.target)
    parts = [
        calibrate_table(calibration, table).set_axis(rows)
        for _, rows, table in _stations(frame, timezone, basis, calibration)
    ]
    return pd.concat(parts).sort_index().set_axis(frame.index)


def score(
    model: Training | str | Path,
    frame: pd.DataFrame,
    *,
    timezone: str | None = None,
    basis: Basis | None = None,
) -> Assessment:
    """Score a model on the hours that it has not seen, as `edgeaq score` does."""
    calibration = _loaded(model)
    _require(frame, calibration.target, REFERENCE + calibration.target)
    units = {name: table for name, _, table in _stations(frame, timezone, basis, calibration)}
    return assess(calibration, units)


def _loaded(model: Training | str | Path) -> Trained | Epa:
    if isinstance(model, pd.DataFrame):
        raise UserError("give the model first, and then the frame")
    return model.calibration if isinstance(model, Training) else load_calibration(model)


def _require(frame: pd.DataFrame, *names: str) -> None:
    if not isinstance(frame, pd.DataFrame):
        raise UserError(f"the data must be a DataFrame, and is a {type(frame).__name__}")
    for name in frame.columns[frame.columns.duplicated()].intersection(COLUMNS):
        raise UserError(f"the frame has more than one column {name}")
    for name in names:
        if name not in frame:
            raise UserError(f"the frame has no column {name}: it has {', '.join(map(str, frame.columns))}")


def _stations(
    frame: pd.DataFrame, timezone: str | None, basis: Basis | None, model: Trained | Epa | None = None
) -> Iterator[tuple[str, np.ndarray, Table]]:
    """Yield each station's name, the positions of its rows in order of time, and those rows as a table."""
    basis = basis or frame.attrs.get("basis")
    if isinstance(model, Epa) and not basis:
        raise UserError('the EPA formula depends on the PM basis: pass basis="cf1" or basis="atmospheric"')
    if frame.index.nlevels > 1:
        frame = frame.reset_index([name for name in frame.index.names if name and name not in frame])
    times, zone = _times(frame, timezone, model)
    try:
        values = frame[[name for name in frame if name in COLUMNS]].astype(float)
    except (TypeError, ValueError) as error:
        raise UserError(f"a column of the frame does not hold numbers: {error}") from None
    values = values.set_axis(times).replace([np.inf, -np.inf], np.nan)
    for name, own in values.groupby(_unit_names(frame).to_numpy(), dropna=False).indices.items():
        rows = own[times[own].argsort(kind="stable")]
        yield name, rows, Table(values.iloc[rows], basis, zone)


def _unit_names(frame: pd.DataFrame) -> pd.Series:
    names = frame["station"].astype(str) if "station" in frame else pd.Series("the sensor", frame.index)
    if "installation" in frame and frame["installation"].nunique() > 1:
        return names + ", installation " + frame["installation"].astype(str)
    return names


def _parsed(texts: pd.Index) -> pd.Index:
    """Return ISO 8601 texts as times. Their offsets may differ, as they do across a change of clocks."""
    has_offsets = bool(texts.str.contains(r":\d\d(?:\.\d+)?(?:Z|[+-]\d\d:?\d\d)$", na=False).all())
    try:
        return pd.to_datetime(texts, format="ISO8601", utc=has_offsets)
    except ValueError:
        raise UserError("times that are text must be in ISO 8601, with an offset in all or in none") from None


def _times(
    frame: pd.DataFrame, timezone: str | None, model: Trained | Epa | None
) -> tuple[pd.DatetimeIndex, str]:
    """Return the frame's times in UTC, and the station's zone, on whose clock the hour of day is taken."""
    times = pd.Index(frame.get("time", frame.index))
    if times.inferred_type == "string":
        times = _parsed(times)
    if not isinstance(times, pd.DatetimeIndex) or times.hasnans or times.empty:
        raise UserError("every row of the frame needs a time, in its index or in a column named time")
    if timezone:
        parse_zone(timezone)
    if times.tz is None:
        if not timezone:
            raise UserError(
                'the times have no zone: pass that of their clock, such as timezone="Europe/Berlin"'
            )
        try:
            times = times.tz_localize(timezone, ambiguous="infer")
        except ValueError as error:
            raise UserError(f"the times do not fit the clock of {timezone}: {error}") from None
    own = times.tz.key if isinstance(times.tz, ZoneInfo) and times.tz.key != "UTC" else None
    zone = timezone or own or (model.card.timezone if isinstance(model, Trained) else model and "UTC")
    if not zone:
        raise UserError(
            'the times do not say where the station is: pass its zone, such as timezone="Europe/Berlin"'
        )
    return times.tz_convert("UTC").rename("time"), zone
