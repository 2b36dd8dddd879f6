"""Wall time and peak memory of each offline command, on one and on ten years of simulated data.

Usage: python -m benchmarks.commands   (Linux only)
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

from edgeaq.storage.recording import Captured
from tests.processes import Daemon, Mosquitto, write_config
from trainer.simulation import ZONE, simulate
from trainer.tables import write_csv

EDGEAQ = Path(sys.executable).with_name("edgeaq")
QUICK = [
    "--help",
    "aqi --scale cn-2026 pm25=60.6",
    "decode --format tasmota --topic tele/roof/SENSOR",
    "status --config edgeaq.toml",
    "check --config edgeaq.toml",
]
SIZED = [
    f"train calibration hours.csv --reference reference.csv --timezone {ZONE} --out calibration.onnx",
    f"train forecast history.csv --timezone {ZONE} --scale cn-2026 --out forecast.onnx",
    f"train calibration minutes.csv --reference reference.csv --timezone {ZONE} --out minutes.onnx",
    "convert minutes.csv",
    "calibrate calibration.onnx minutes.csv",
    "calibrate calibration.onnx minutes.csv --reference reference.csv",
    "calibrate calibration.onnx hours.csv",
    "forecast forecast.onnx history.csv",
    "replay traffic.jsonl --config served/edgeaq.toml",
]
# Measures in a child of its own, since a child of this large process would inherit its peak memory.
MEASURE = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], input=b'{"SDS0X1": {"PM2.5": 7}}', stdout=-3, stderr=-3, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""


def timed(command, rounds=1):
    seconds = []
    for _ in range(rounds):
        started = time.perf_counter()
        kilobytes = int(subprocess.check_output([sys.executable, "-c", MEASURE, EDGEAQ, *command.split()]))
        seconds.append(time.perf_counter() - started)
    print(f"{min(seconds):7.2f} s {kilobytes / 1024:6.0f} MB  {command}", flush=True)


def write_inputs(years):
    simulation = simulate(365 * years, pd.Timestamp("2026-12-01", tz="UTC"))
    tables = {
        "hours": simulation.station.resample("h").mean().round(2),
        "minutes": simulation.station.resample("min").interpolate().round(2),
        "reference": simulation.reference,
        "history": simulation.history,
    }
    for name, table in tables.items():
        with Path(f"{name}.csv").open("w") as file:
            write_csv(table, ZONE, file)
    with Path("traffic.jsonl").open("w") as file:
        for moment, row in zip(simulation.station.index, simulation.station.to_dict("records"), strict=True):
            print(Captured(moment.timestamp(), "sensors/roof", json.dumps(row).encode()).line(), file=file)


def main():
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        with Mosquitto(Path(scratch, "broker")) as broker, Daemon(write_config(Path(scratch), broker.url)):
            for command in QUICK:
                timed(command, rounds=5)
        models = "calibration = '../calibration.onnx'\nforecast = '../forecast.onnx'"
        write_config(Path("served"), broker.url, source=models)
        for years in (1, 10):
            print(f"{years} year(s)")
            write_inputs(years)
            for command in SIZED:
                timed(command)


if __name__ == "__main__":
    main()
