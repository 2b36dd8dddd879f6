"""Every command of docs/network.md, in order, beside a real broker and daemon, on a simulated network."""

import json
import re
import shlex
import shutil
import time
from pathlib import Path

import numpy as np
import pandas as pd

from edgeaq.cli import main
from edgeaq.config.file import load_config
from edgeaq.readings.means import Hour
from edgeaq.times import HOUR
from tests.network.city import city
from tests.network.stores import MIDNIGHT, fill_store
from tests.processes import Peer, stamp
from trainer.simulation import simulate

GUIDE = (Path(__file__).parents[2] / "docs/network.md").read_text()
STATIONS = ("library", "market", "park", "school")


def blocks(language):
    return "".join(re.findall(f"```{language}\n(.*?)```", GUIDE, re.DOTALL))


def write_the_past(config):
    """Three weeks of co-location as files, and March 2026 in the store, in which `market` fails."""
    simulation = simulate(35, pd.Timestamp(MIDNIGHT + 14 * 24 * HOUR, unit="s", tz="UTC"))
    sensor, truth = simulation.station.resample("h").mean(), simulation.reference.pm25
    noise = np.random.default_rng(0).lognormal(0, 0.03, (len(STATIONS), len(sensor)))
    units = {name: sensor.assign(pm25=sensor.pm25 * noise[n]).round(2) for n, name in enumerate(STATIONS)}
    pd.concat(unit[:504].assign(station=name) for name, unit in units.items()).to_csv("batch.csv")
    truth[:504].to_csv("reference.csv")
    units["market"].loc[sensor.index[-48] :, "pm25"] += 3000
    starts = range(MIDNIGHT, MIDNIGHT + 14 * 24 * HOUR, HOUR)
    hours = {
        name: [
            Hour(start, raw, 1.0, 6, raw)
            for start, raw in zip(starts, unit[504:].to_dict("records"), strict=True)
        ]
        for name, unit in units.items()
    }
    fill_store(config, hours, references={"park": dict(zip(starts, truth[504:].tolist(), strict=True))})


def send_the_last_days(peer):
    """Both `school` and `library` come to read a quarter of what they did."""
    air, first = dict(zip(STATIONS, city(4, 100).values(), strict=True)), int(time.time()) // HOUR - 99
    air["school"][80:] /= 4
    air["library"][80:] /= 4
    for name, values in air.items():
        for number, pm25 in enumerate(values.round(1).tolist()):
            peer.send(f"sensors/{name}", {"time": stamp((first + number) * HOUR), "pm25": pm25})
    peer.wait_for("edgeaq/+/reading", 400)


def flags_of(health):
    return [fault["flag"] for fault in health["faults"]]


def test_the_guide(new_mosquitto, new_daemon, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    commands, broker = blocks("sh").splitlines(), new_mosquitto()

    def step(name):
        command, _, file = commands.pop(0).partition(" > ")
        assert command.startswith(f"edgeaq {name} ")
        assert main(shlex.split(command)[1:]) == 0
        printed = capsys.readouterr().out
        if file:
            Path(file).write_text(printed)
        return pd.read_csv(file) if file else printed

    top = f'timezone = "Asia/Shanghai"\nscale = "cn-2026"\nstate_dir = "state"\nbroker.url = "{broker.url}"\n'
    (path := tmp_path / "edgeaq.toml").write_text(top + blocks("toml"))
    write_the_past(load_config(path))
    assert "4 accepted, 0 rejected" in step("accept")

    with Peer(broker) as peer:
        daemon = new_daemon(path)
        send_the_last_days(peer)
        daemon.stop()  # which compares the stations at once, and not at the next minute
        peer.received.clear()
        daemon.start()
        peer.wait_for("edgeaq/school/health", where=lambda health: "reads_low" in flags_of(health))
        peer.wait_for("edgeaq/library/health")
        assert re.search("^school .* reads_low", step("status"), re.MULTILINE)
        stations = json.loads(step("status"))["stations"]
        assert [each["station"] for each in stations if "reads_low" in flags_of(each)] == ["school"]

        peer.received.clear()
        for action in ("swap", "move", "invalid", "list", "undo"):
            step(f"mark {action}")
        peer.wait_for("edgeaq/school/health", where=lambda health: "reads_low" not in flags_of(health))
    hours = step("export")
    assert (hours["flags"] == "struck_out").sum() == 72
    assert "park" in hours.dropna(subset="reference_pm25").station.unique()
    assert "RMSE" in step("score")
    shutil.copy("batch.onnx", "batch.onnx.previous")  # as retraining leaves it
    step("rollback")
    assert Path("batch.onnx.rejected").exists()

    faults = step("audit").query("start < '2026-03-15' and fault != 'silent'")
    assert faults[["station", "fault"]].to_numpy().tolist() == [["market", "reads_high"]]
    assert step("export").query("station == 'market' and date < '2026-03-15'").mean_pm25.count() == 11
    assert set(step("export").station) == set(STATIONS)
    assert step("calibrate").query("station == 'park'").pm25.count() >= 14 * 24
    assert commands == []
