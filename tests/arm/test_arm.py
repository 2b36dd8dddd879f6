"""Installs edgeaq on emulated ARM systems, and holds their messages equal to this machine's.

`make test-arm` runs it. It needs root and the network, and is far too slow for CI.
"""

import json
import subprocess
import sys
import time

import numpy as np
import pytest

from edgeaq.times import DAY, HOUR
from tests.arm.device import EmulatedDevice
from tests.processes import Daemon, Peer, stamp, write_config

PROGRAM = "/opt/edgeaq/current/bin"
END_OF_32_BITS = 2**31  # 19 January 2038


@pytest.fixture(scope="module", params=["armhf-bookworm", "armhf-trixie", "arm64-bookworm"])
def device(request, tmp_path_factory):
    """Debian 12 for armhf has numpy 1.24 and counts seconds in 32 bits; Debian 13 has numpy 2 and 64."""
    device = EmulatedDevice(*request.param.split("-"), tmp_path_factory.getbasetemp())
    device.run("/clone/deploy/install.sh")
    return device


def readings(start, hours, step):
    noise = np.random.default_rng(0)
    for moment in range(start, start + hours * HOUR, step):
        pm25 = round(45 + 35 * np.sin(moment / (5 * HOUR)) + noise.uniform(0, 9), 1)
        yield (
            moment,
            {"time": stamp(moment), "pm25": pm25, "humidity": noise.uniform(30, 90), "temperature": 9},
        )


def assert_alike(theirs, ours):
    """Numbers may differ in their last published digit, as float32 sums depend on their order."""
    if isinstance(ours, dict):
        assert theirs.keys() == ours.keys()
        for key in ours:
            assert_alike(theirs[key], ours[key])
    elif isinstance(ours, list):
        for pair in zip(theirs, ours, strict=True):
            assert_alike(*pair)
    else:
        assert theirs == (pytest.approx(ours, abs=0.011, rel=0.005) if isinstance(ours, float) else ours)


def test_onnxruntime_is_installed_only_where_it_has_a_build(device):
    assert ("onnxruntime" in device.run(f"{PROGRAM}/pip", "list")) == ("arm64" in device.root.name)


def test_the_daemon_gives_this_machines_values(device, new_mosquitto, calibration_file, tmp_path):
    sent = [reading for _, reading in readings(int(time.time()) - 4 * HOUR, 4, 60)]
    answers = []
    for name in ("there", "here"):
        broker = new_mosquitto()
        config = write_config(tmp_path / name, broker.url, source=f'calibration = "{calibration_file}"')
        daemon = Daemon(config)
        if name == "there":
            daemon.words = device.words(f"{PROGRAM}/edgeaq", "run", "--config", config)
        with daemon, Peer(broker) as peer:
            for reading in [*sent, sent[-1] | {"time": stamp(END_OF_32_BITS + DAY)}]:
                peer.send("sensors/roof", reading)
            *dated, misdated = peer.wait_for("edgeaq/roof/reading", len(sent) + 1, seconds=300)
            assert "bad_clock" in misdated["flags"]
            peer.wait_for("edgeaq/roof/now")
            answers.append(dated)
            daemon.stop()
    assert answers[0][-1]["model"]
    assert_alike(*answers)


def recording_across_2038():
    """Yield four days of a small fleet, with a public monitor that reads 0.6 of what its sensors do."""
    hours = []
    for moment, reading in readings(END_OF_32_BITS // HOUR * HOUR - 2 * DAY, 96, 600):
        for number, station in enumerate(["roof", "a", "b", "c", "d"]):
            yield moment, f"sensors/{station}", reading | {"pm25": reading["pm25"] + number}
        if moment % HOUR == 0:
            yield moment, "edgeaq/monitors/park", {"hours": hours}
        if moment % HOUR == HOUR // 2:
            hours.append({"time": stamp(moment - HOUR // 2), "pm25": 0.6 * reading["pm25"]})


def test_calibration_indices_and_forecasts_go_on_through_2038(device, calibration_file, tmp_path):
    recording = tmp_path / "recording.jsonl"
    lines = (
        json.dumps({"time": stamp(moment), "topic": topic, "payload": json.dumps(content)})
        for moment, topic, content in recording_across_2038()
    )
    recording.write_text("\n".join(lines))
    tables = f'[monitors]\n[station.roof]\ncalibration = "{calibration_file}"'
    words = [
        "replay",
        recording,
        "--config",
        write_config(tmp_path, "mqtt://127.0.0.1", 'name = "pi"', tables=tables),
    ]
    here = subprocess.check_output([sys.executable, "-m", "edgeaq", *words], text=True)
    theirs, ours = (
        sorted(map(json.loads, text.splitlines()), key=lambda message: message["topic"])
        for text in (device.run(f"{PROGRAM}/edgeaq", *words), here)
    )
    assert {"reading", "index", "forecast", "hourly"} <= {message["topic"].split("/")[-1] for message in ours}
    assert any("monitors" in message["payload"].get("flags", ()) for message in ours)
    assert_alike(theirs, ours)
