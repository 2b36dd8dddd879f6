"""What commit 6112070 stored opens whole. `freeze.py` wrote these files from simulated data."""

import io
import json
import shutil
import signal
import sqlite3
import subprocess
import sys
from datetime import datetime
from pathlib import Path

import onnx
import pandas as pd
import pytest

from edgeaq.cli import main
from edgeaq.config.file import load_config
from edgeaq.config.planning import Planner, router_for
from edgeaq.daemon.state import DurableFleet
from edgeaq.errors import reraise
from edgeaq.messages.render import Renderer
from edgeaq.readings.arrival import Arrival
from edgeaq.storage.disk_queue import DiskQueue
from edgeaq.storage.migrations import MIGRATIONS
from edgeaq.storage.schema import SCHEMA_VERSION
from edgeaq.storage.store import Store

HERE = Path(__file__).parent
EXPECTED = json.loads((HERE / "expected.json").read_text())


@pytest.fixture
def config(tmp_path):
    (tmp_path / "state").mkdir()
    shutil.copy(HERE / "edgeaq.db", tmp_path / "state")
    for name in ("edgeaq.toml", "ga-bp.onnx", "bfgs-bp.onnx"):
        shutil.copy(HERE / name, tmp_path)
    return tmp_path / "edgeaq.toml"


def table_of(capsys, *words):
    assert main([str(word) for word in words]) == 0
    return pd.read_csv(io.StringIO(capsys.readouterr().out))


def dump_of(path):
    return list(sqlite3.connect(path).iterdump())


@pytest.mark.parametrize("method", ["ga-bp", "paper-ga-bp", "mlr"])
def test_a_released_calibration_gives_every_value_that_it_gave(method, capsys):
    table = table_of(capsys, "calibrate", HERE / f"{method}.onnx", HERE / "station.csv")
    pd.testing.assert_frame_equal(table, pd.read_csv(HERE / f"{method}.csv"), atol=0.011)


@pytest.mark.parametrize("method", ["bfgs-bp", "paper-bfgs-bp", "pso-svm", "impmspso-fnn"])
def test_a_released_forecast_gives_the_distribution_that_it_gave(method, capsys):
    """The figure that is shown of it is now its median, with that median's level."""
    then = pd.read_csv(HERE / f"{method}.csv")
    then = then.drop(columns=["pm25", "level"] if method == "bfgs-bp" else [])
    table = table_of(capsys, "forecast", HERE / f"{method}.onnx", HERE / "history.csv")
    pd.testing.assert_frame_equal(table[then.columns], then, atol=0.00011)


def test_a_model_of_other_feature_formulas_is_refused(tmp_path, capsys):
    model = onnx.load(HERE / "mlr.onnx")
    (card,) = (entry for entry in model.metadata_props if entry.key == "edgeaq")
    card.value = json.dumps(json.loads(card.value) | {"feature_version": 2})
    onnx.save(model, tmp_path / "later.onnx")
    assert main(["calibrate", str(tmp_path / "later.onnx"), str(HERE / "station.csv")]) == 2
    assert "version 2 of the feature formulas" in capsys.readouterr().err


@pytest.mark.parametrize("is_migrated", [False, True])
def test_every_released_hour_is_exported_and_none_that_was_raw_as_calibrated(config, is_migrated, capsys):
    if is_migrated:
        Store(config.parent / "state").close()
    then = pd.read_csv(HERE / "export.csv")
    then.loc[then.station != "roof", "calibrated_pm25"] = None
    pd.testing.assert_frame_equal(table_of(capsys, "export", "--config", config)[then.columns], then)


def test_a_released_store_goes_on_with_its_outbox_forecasts_follower_and_open_hour(config):
    settings = load_config(config)
    state, renderer = DurableFleet(settings, Planner(settings), reraise), Renderer(settings.topics)
    fleet, router = state.fleet, router_for(settings, settings.broker)
    assert state.faults == []
    waiting = [
        [topic, text.decode(), retain] for _, (topic, text, retain) in DiskQueue(state.store, 9).take(9)
    ]
    assert waiting == EXPECTED["outbox"]
    forecasts = renderer.events((each, event) for each in fleet.stations.values() for event in each.retell())
    assert len(forecasts) == 2
    for topic, payload, _ in forecasts:
        then, now = EXPECTED["retained"][topic], json.loads(payload)
        assert then["record"]
        assert {key: now[key] for key in then} == then
    for step in EXPECTED["next"]:
        arrival = Arrival(datetime.fromisoformat(step["sent"]["time"]).timestamp())
        router.route("sensors/roof", json.dumps(step["sent"]).encode(), arrival, fleet)
        (answer,) = renderer.answers(fleet.take_answers())
        assert json.loads(answer.payload) == step["answer"]
    ((_, hour),) = fleet.changes.hours
    assert (round(hour.calibrated["pm25"], 2), hour.completeness) == (EXPECTED["next_hour"]["pm25"], 1)


@pytest.mark.parametrize("rows", [1, 200, 280])
def test_a_kill_in_the_middle_of_a_migration_loses_nothing(config, rows, tmp_path):
    """The process kills itself when it has come to so many rows' checksums."""
    code = f"""
import itertools, os, pathlib
from edgeaq.storage import schema, store
counted = itertools.count(1)
schema.checksum = lambda *_: os.kill(os.getpid(), 9) if next(counted) == {rows} else 0
store.Store(pathlib.Path("state"))
"""
    assert (
        subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=False).returncode == -signal.SIGKILL
    )
    untouched = shutil.copy(HERE / "edgeaq.db", tmp_path)
    assert dump_of(tmp_path / "state" / "edgeaq.db") == dump_of(untouched)
    store = Store(tmp_path / "state")
    assert (store.faults, store.read("PRAGMA user_version")) == ([], [(SCHEMA_VERSION,)])
    assert len(MIGRATIONS) == SCHEMA_VERSION
