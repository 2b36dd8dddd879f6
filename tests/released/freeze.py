"""Writes the files beside it from simulated data. It runs only with commit 6112070 installed.

They stand for what users of that release have stored, so they are never written again.
"""

import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd
from edgeaq.arrival import Arrival
from edgeaq.daemon.config_file import load_config
from edgeaq.daemon.keeper import Keeper
from edgeaq.daemon.models import Models
from edgeaq.daemon.spool import Spool
from edgeaq.daemon.store import Store
from edgeaq.fleet import Fleet

from trainer.simulation import ZONE, simulate

HERE = Path(__file__).parent
END = pd.Timestamp("2026-06-01", tz=ZONE)
CONFIG = f"""timezone = "{ZONE}"
scale = "cn-2026"
state_dir = "state"
name = "field"

[[source]]
format = "json"
topic = "sensors/{{station}}"

[station.roof]
calibration = "ga-bp.onnx"
forecast = "bfgs-bp.onnx"
reference_topic = "monitor"
"""


def edgeaq(*words):
    return subprocess.check_output([sys.executable, "-m", "edgeaq", *map(str, words)], text=True)


def freeze_models(work):
    simulation = simulate(days=200, end=END)
    hours = simulation.station.resample("h").mean().round(1)
    hours.tail(40 * 24).assign(reference_pm25=simulation.reference.pm25).to_csv(work / "paired.csv")
    simulation.history.to_csv(work / "history.csv")
    hours.tail(48).to_csv(HERE / "station.csv")
    simulation.history.tail(6 * 24).to_csv(HERE / "history.csv")
    jobs = {
        "calibration": (["ga-bp", "paper-ga-bp", "mlr"], "paired.csv", [], "calibrate", "station.csv"),
        "forecast": (
            ["bfgs-bp", "paper-bfgs-bp", "pso-svm", "impmspso-fnn"],
            *("history.csv", ["--scale", "cn-2026"], "forecast", "history.csv"),
        ),
    }
    for kind, (methods, table, options, command, sample) in jobs.items():
        for method in methods:
            model = work / f"{method}.onnx"
            edgeaq(
                "train", kind, work / table, "--timezone", ZONE, "--method", method, "--out", model, *options
            )
            shutil.copy(model, HERE)
            (HERE / f"{method}.csv").write_text(edgeaq(command, model, HERE / sample))


def freeze_store(work):
    """Four days of two stations, which end in an open hour, with the last answers still in the outbox."""
    for folder in (work, HERE):
        (folder / "edgeaq.toml").write_text(CONFIG)
    config, simulation = load_config(work / "edgeaq.toml"), simulate(days=4, end=END, seed=1)
    store = Store(config.state_dir)
    keeper, decoders = Keeper(store, config.keep_days), config.decoders(config.broker)
    fleet, retained = Fleet(Models(config).plan(), keeper.recall), {}

    def take(topic, time, values, delay=0):
        payload = {"time": time.isoformat(), **values}
        fleet.take(topic, json.dumps(payload).encode(), Arrival(time.timestamp() + delay), decoders)
        answers = fleet.answers()
        while fleet.chores:
            fleet.do_chore()
        changes = fleet.take_changes()
        keeper.save(fleet, changes, routine=2)
        retained.update({topic: json.loads(payload) for topic, payload, _ in changes.bulletins})
        return answers

    rows = list(simulation.station.to_dict("index").items())
    for time, values in rows[:-3]:
        answers = take("sensors/roof", time, values) + take("sensors/后院", time, {"pm25": values["pm25"]})
        if (start := time - pd.Timedelta("2h")) in simulation.reference.index:
            take("monitor", start, {"pm25": simulation.reference.pm25[start]}, delay=7200)
    Spool(store, 100).append(answers)
    store.close()
    shutil.copy(config.state_dir / "edgeaq.db", HERE)
    (HERE / "export.csv").write_text(edgeaq("export", "--config", work / "edgeaq.toml"))
    expected = {
        "outbox": [[topic, payload.decode(), retain] for topic, payload, retain in answers],
        "retained": dict(retained),
        "next": [
            {"sent": {"time": time.isoformat(), **values}, "answer": json.loads(answer.payload)}
            for time, values in [*rows[-3:], (END, rows[-1][1])]
            for answer in take("sensors/roof", time, values)
        ],
        "next_hour": retained["edgeaq/roof/index"]["hour"],
    }
    (HERE / "expected.json").write_text(json.dumps(expected, indent=1, ensure_ascii=False) + "\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        freeze_models(Path(scratch))
        freeze_store(Path(scratch))
