"""The operator's commands, and what the daemon publishes, held to its schemas."""

import json
import signal
import subprocess
import sys
import time

import jsonschema
import pytest

from edgeaq.cli import main
from edgeaq.storage.archive import stored_hours
from edgeaq.storage.recording import Captured, read_recording
from edgeaq.times import HOUR
from tests.processes import Peer, eventually, stamp, write_config
from trainer.tables import TableOptions, read_table

START = (int(time.time()) // HOUR - 47) * HOUR
READINGS = [
    {"time": stamp(START + 1200 * n), "pm25": 30 + n % 17, "humidity": 50 + n % 7} for n in range(3 * 46)
]


def output_of(capsys, *words, status=0):
    assert main([str(word) for word in words]) == status
    return capsys.readouterr().out


def test_every_published_message_fits_its_schema(
    new_mosquitto, new_daemon, tmp_path, calibration_file, capsys
):
    broker = new_mosquitto()
    daemon = new_daemon(write_config(tmp_path, broker.url, source=f"calibration = '{calibration_file}'"))
    with Peer(broker) as peer:
        for reading in [*READINGS, {"pm25": 9999}]:
            peer.send("sensors/roof", reading)
        peer.wait_for("edgeaq/roof/forecast")
        peer.wait_for("edgeaq/roof/health", where=lambda health: health["faults"])
        peer.wait_for("edgeaq/roof/alert")
        daemon.kill()
        peer.wait_for("edgeaq/daemons/+/status", where=lambda status: status["state"] == "offline")
    for kind in ("reading", "now", "index", "forecast", "alert", "health", "status"):
        schema = json.loads(output_of(capsys, "schema", kind)) | {"additionalProperties": False}
        messages = peer.payloads("edgeaq/daemons/+/status" if kind == "status" else f"edgeaq/roof/{kind}")
        assert messages
        validator = jsonschema.Draft202012Validator(schema)
        assert [error.message for message in messages for error in validator.iter_errors(message)] == []


def test_status_check_and_export_work_while_the_daemon_runs(new_mosquitto, new_daemon, tmp_path, capsys):
    broker = new_mosquitto()
    config = write_config(tmp_path, broker.url, tables="[station.'=roof']\nreference_topic = 'monitor'")
    daemon = new_daemon(config)
    with Peer(broker) as peer:
        peer.send("monitor", {"time": stamp(START), "pm25": 21.5})
        for reading in READINGS[:7]:
            peer.send("sensors/=roof", reading)
        peer.send("sensors/shed", {"pm25": 9999})
        peer.wait_for("edgeaq/+/health", 2)
    table = output_of(capsys, "status", "--config", config).splitlines()
    assert [(row.split()[0], row.split()[-1]) for row in table[3:5]] == [
        ("shed", "out_of_range"),
        ("=roof", "-"),
    ]
    assert "FAIL" not in output_of(capsys, "check", "--config", config)

    eventually(lambda: len(list(stored_hours(tmp_path / "state", "=roof"))) == 2)
    exported = output_of(capsys, "export", "--config", config, "--station", "=roof")
    assert exported.splitlines()[1].split(",")[1] == "'=roof"
    (tmp_path / "export.csv").write_text(exported)
    first = read_table([tmp_path / "export.csv"], TableOptions()).frame.iloc[0]
    assert first.to_dict() == {"pm25": 31, "humidity": 51, "reference_pm25": 21.5}

    daemon.stop()
    assert "offline" in output_of(capsys, "status", "--config", config, status=1)


def test_one_stations_epa_formula_is_served_without_a_stated_basis_but_fails_the_check(
    broker, new_daemon, tmp_path, capsys
):
    tables = "[station.roof]\ncalibration = 'epa'"
    config = write_config(tmp_path, broker.url, tables=tables)
    assert "station roof: basis is required" in output_of(capsys, "check", "--config", config, status=1)
    new_daemon(config)
    with Peer(broker) as peer:
        peer.send("sensors/roof", {"pm25": 50, "humidity": 60, "basis": "cf1"})
        assert peer.wait_for("edgeaq/roof/reading")[0]["model"] == "epa"
    write_config(tmp_path, broker.url, source="basis = 'cf1'", tables=tables)
    assert "FAIL" not in output_of(capsys, "check", "--config", config)


def test_a_missing_config_gets_advice(tmp_path, capsys):
    assert main(["status", "--config", str(tmp_path / "absent.toml")]) == 2
    assert "`edgeaq discover`" in capsys.readouterr().err


def test_a_replay_gives_what_the_daemon_gave(new_mosquitto, new_daemon, tmp_path, calibration_file, capsys):
    broker = new_mosquitto()
    config = write_config(tmp_path, broker.url, source=f"calibration = '{calibration_file}'")
    new_daemon(config)
    words = [sys.executable, "-m", "edgeaq", "record", "--config", config]
    with (
        Peer(broker) as peer,
        subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as recorder,
    ):
        assert b"recording" in recorder.stderr.readline()
        for reading in READINGS:
            peer.send("sensors/roof", reading)
        (tmp_path / "traffic.jsonl").write_bytes(b"".join(recorder.stdout.readline() for _ in READINGS))
        recorder.terminate()
        peer.wait_for("edgeaq/roof/index", 45)
    replayed = [
        json.loads(line)
        for line in output_of(capsys, "replay", tmp_path / "traffic.jsonl", "--config", config).splitlines()
    ]

    def payloads(kind):
        return [message["payload"] for message in replayed if message["topic"] == f"edgeaq/roof/{kind}"]

    live = [answer["pm25"] for answer in peer.payloads("edgeaq/roof/reading")]
    assert [answer["pm25"] for answer in payloads("reading")] == pytest.approx(live, abs=0.011)
    assert payloads("forecast")[-1]["issued"] == peer.payloads("edgeaq/roof/forecast")[-1]["issued"]


def test_a_recording_keeps_any_bytes():
    captured = Captured(START, "sensors/é", b"\xff\xfe\0\n", retain=True)
    assert list(read_recording([captured.line().encode()])) == [captured]


def test_a_model_is_swapped_without_losing_a_reading_and_a_bad_one_refused(
    broker, new_daemon, tmp_path, calibration_file
):
    daemon = new_daemon(write_config(tmp_path, broker.url, source="calibration = '{station}.onnx'"))
    with Peer(broker) as peer:
        sent = []

        def answer():
            sent.append(peer.send("sensors/roof", {"pm25": 40 + len(sent) % 9, "humidity": 60}))
            return peer.wait_for("edgeaq/roof/reading", len(sent))[-1]

        assert answer()["model"] is None
        (tmp_path / "roof.onnx").write_bytes(calibration_file.read_bytes())
        model = eventually(lambda: answer()["model"])
        (tmp_path / "roof.onnx").write_bytes(calibration_file.read_bytes()[:-99])
        peer.wait_for(
            "edgeaq/roof/health", where=lambda health: f"{model} stays in use" in str(health["faults"])
        )
        assert answer()["model"] == model
        daemon.process.send_signal(signal.SIGHUP)
        eventually(lambda: "reloaded" in daemon.log)
        assert answer()["model"] == model
