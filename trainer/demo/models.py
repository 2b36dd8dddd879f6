"""Trains the demo's models on all but the days that it will replay."""

import io
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from edgeaq.errors import UserError
from edgeaq.quantities import QUANTITIES, WEATHER, Basis
from edgeaq.times import DAY, HOUR, local_date, local_time
from trainer.calibration import pair_hours, train_calibration
from trainer.demo.city import simulated_monitors
from trainer.export import check_output, write_model
from trainer.forecast.study import prepare
from trainer.forecast.training import train_forecast
from trainer.report import Report
from trainer.simulation import ZONE, Simulation, simulate
from trainer.tables import Table, write_csv

SIMULATED = "simulated station"
SIMULATED_DAYS = 240
SIMULATION_END = pd.Timestamp("2026-12-20", tz=ZONE)
REPLAYED_DAYS = 4
REPLAY_STEP = "10min"
UNIT_GAINS = (1.0, 0.93, 1.08, 0.4)  # of a batch whose last unit is faulty
BATCH_HOURS = 30 * 24


@dataclass(frozen=True)
class Demo:
    zone: ZoneInfo
    scale: str
    basis: Basis | None
    calibration: Path
    forecast: Path | None
    readings: pd.DataFrame  # which neither model has seen
    reference: dict[int, float]  # by the hour's start


@cache
def simulation() -> Simulation:
    return simulate(SIMULATED_DAYS, SIMULATION_END.tz_convert("UTC"))


def simulated_tables() -> tuple[Table, Table]:
    return Table(simulation().station, zone=ZONE, notes=[SIMULATED]), Table(simulation().reference, zone=ZONE)


def save_simulation(folder: Path) -> None:
    frames = {name: getattr(simulation(), name) for name in ("station", "reference", "history")}
    frames["monitors"] = pd.concat(
        pd.DataFrame({"station": monitor.id, "pm25": monitor.values}, simulation().reference.index)
        for monitor in simulated_monitors(simulation())
    )
    hours = simulation().station.resample("h").mean()[:BATCH_HOURS]
    for number, gain in enumerate(UNIT_GAINS, 1):
        noise = np.random.default_rng(number).lognormal(0, 0.03, len(hours))
        frames[f"unit-{number}"] = hours.assign(pm25=hours.pm25 * gain * noise, pm10=hours.pm10 * gain).round(
            1
        )
    for name, frame in frames.items():
        path, text = folder / f"{name}.csv", io.StringIO()
        write_csv(frame, ZONE, text)
        if path.exists() and path.read_bytes() != text.getvalue().encode():
            raise UserError(f"the simulated data would replace {path}: give --save another folder")
        path.write_bytes(text.getvalue().encode())


def train_models(
    station: Table, reference: Table | None, scale: str, folder: Path, with_reports: bool
) -> Demo:
    calibration_path, forecast_path = folder / "calibration.onnx", folder / "forecast.onnx"
    for path in (calibration_path, forecast_path):
        check_output(path)

    def keep(path: Path, content: bytes, report: Report) -> Path:
        print(f"{path.stem.capitalize()}: {report.verdict}\n", flush=True)
        if SIMULATED in station.notes:
            report = replace(report, title=f"{report.title}: {SIMULATED}")
        if with_reports:
            write_model(path, content, report)
        else:
            path.write_bytes(content)
        return path

    pairs = pair_hours([station], reference, "pm25", None)
    end = int(pairs.frame.index[-1]) + HOUR
    start = local_time(local_date(end - REPLAYED_DAYS * DAY, pairs.zone), pairs.zone)
    first, last = pd.to_datetime([start, end], unit="s", utc=True)
    earlier = replace(station, frame=station.frame[station.frame.index < first])
    calibration = train_calibration([earlier], reference)
    keep(calibration_path, calibration.content, calibration.report)

    hours = pairs.frame[pairs.frame.index < start]
    history = hours[list(WEATHER)].dropna(axis=1, how="all").assign(pm25=hours.reference)
    history.index = pd.to_datetime(history.index, unit="s", utc=True).rename("time")
    forecast = None
    try:
        trained = train_forecast(prepare(Table(history, zone=pairs.zone.key, notes=station.notes), scale))
        forecast = keep(forecast_path, trained.content, trained.report)
    except UserError as error:
        print(f"Forecast: auto, the shipped forecast, stands in, since {error}\n")

    later = station.frame.loc[first:last, station.frame.columns.intersection(list(QUANTITIES))]
    readings = later.resample(REPLAY_STEP).mean().dropna(subset="pm25")
    return Demo(
        pairs.zone,
        scale,
        station.basis,
        calibration_path,
        forecast,
        readings,
        pairs.frame.reference.to_dict(),
    )
