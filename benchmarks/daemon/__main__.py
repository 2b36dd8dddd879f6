"""The daemon beside the obvious one, through a default Mosquitto on loopback. Linux only.

Usage: python -m benchmarks.daemon CALIBRATION.onnx FORECAST.onnx   (for Asia/Shanghai and cn-2026)
"""

import argparse
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import onnx
import pandas as pd

from benchmarks.daemon.load import Load
from edgeaq.times import DAY, HOUR, local_date, local_time
from tests.processes import Mosquitto, write_config

ZONE = ZoneInfo("Asia/Shanghai")
READINGS = 30_000
WITHOUT_ONNXRUNTIME = "import sys; sys.modules['onnxruntime'] = None; import edgeaq.__main__"
OBVIOUS_NET = (
    '<ir_version: 8, opset_import: ["": 17]> net (float[N,11] x) => (float[N,1] y)'
    f"<float[11,16] w = {{{','.join(['0.01'] * 176)}}}, float[16,1] v = {{{','.join(['0.1'] * 16)}}}>"
    "{a = MatMul(x, w) h = Tanh(a) y = MatMul(h, v)}"
)


@contextmanager
def serving(name, models, stations, start, step):
    """A load, the daemon that has begun to answer it, and how long that took."""
    with (
        tempfile.TemporaryDirectory() as scratch,
        Mosquitto(Path(scratch, "broker"), "allow_anonymous true") as broker,
    ):
        onnx.save(onnx.parser.parse_model(OBVIOUS_NET), f"{scratch}/net.onnx")
        source = f"calibration = '{models.calibration.absolute()}'\nforecast = '{models.forecast.absolute()}'"
        config = write_config(
            Path(scratch), broker.url, "max_backlog = 'unlimited'\nhome_assistant = true", source
        )
        words = {
            "obvious": [Path(__file__).with_name("obvious.py"), str(broker.port), f"{scratch}/net.onnx"],
            "edgeaq": ["-m", "edgeaq", "run", "--config", config],
            "numpy": ["-c", WITHOUT_ONNXRUNTIME, "run", "--config", config],
        }[name]
        load, started = Load(broker.port, stations, start, step), time.perf_counter()
        with subprocess.Popen([sys.executable, *words], stderr=subprocess.DEVNULL) as daemon:
            try:
                yield load, daemon, load.await_daemon() - started
            finally:
                daemon.kill()


def status_of(process, key):
    lines = Path(f"/proc/{process.pid}/status").read_text().splitlines()
    return int(dict(line.split(":", 1) for line in lines)[key].split()[0])


def cpu_per_reading(load, daemon, send):
    """In µs."""
    clock = ~daemon.pid << 3 | 2  # Linux's CPU clock of another process
    before, sent = time.clock_gettime(clock), load.sent
    send()
    return (time.clock_gettime(clock) - before) / (load.sent - sent) * 1e6


def trickle(load, readings, times, pause):
    for _ in range(times):
        load.send(readings)
        load.listen(pause)


def measure(name, models, stations):
    with serving(name, models, stations, (int(time.time()) - DAY) // HOUR * HOUR, 1) as (load, daemon, start):
        load.flood(stations)
        load.listen(2 + stations / 100)  # until every station is announced
        in_a_flood = cpu_per_reading(load, daemon, lambda: load.flood(READINGS))
        one_by_one = cpu_per_reading(load, daemon, lambda: trickle(load, 1, 2000, 0.001))
        seldom = cpu_per_reading(load, daemon, lambda: trickle(load, 1, 200, 0.02))
        load.delays.clear()
        trickle(load, 5, 40, 0.1)
        wakes = status_of(daemon, "voluntary_ctxt_switches")
        time.sleep(4)
        return {
            "CPU a reading in a flood, µs": in_a_flood,
            "CPU a reading, one a millisecond, µs": one_by_one,
            "CPU a reading, fifty a second, µs": seldom,
            "peak memory, MB": status_of(daemon, "VmHWM") / 1024,
            "p90 delay in bursts of 5, ms": np.quantile(load.delays, 0.9) * 1e3,
            "start to first answer, s": start,
            "idle wakes a second": (status_of(daemon, "voluntary_ctxt_switches") - wakes) / 4,
        }


def evening(models):
    """Delays while 1,000 stations, each at a reading a second, pass 20:00 with two days behind them."""
    eight = local_time(local_date(time.time() - DAY, ZONE), ZONE, 20)
    with serving("edgeaq", models, 1000, eight - 2 * DAY, HOUR // 2) as (load, *_):
        load.flood(96_000 - load.sent)
        load.listen(12)
        load.start, load.step = eight - 3 - 96, 1
        for label, seconds in (("before", 3), ("through", 4)):
            load.delays.clear()
            trickle(load, 10, 100 * seconds, 0.01)
            delays = np.quantile(load.delays, [0.5, 0.99, 1]) * 1e3
            print(f"{label} 20:00: median, p99 and longest delay, ms: {delays.round(1)}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("calibration", type=Path)
    parser.add_argument("forecast", type=Path)
    models = parser.parse_args()
    rounds = pd.DataFrame(
        {"name": name, **measure(name, models, 200)}
        for _ in range(3)
        for name in ("obvious", "edgeaq", "numpy")
    )
    medians = rounds.groupby("name").median().T
    print(medians.assign(ratio=medians.edgeaq / medians.obvious).round(2))
    print(pd.DataFrame({f"{n} stations": measure("edgeaq", models, n) for n in (1, 1000)}).round(2))
    evening(models)


if __name__ == "__main__":
    main()
