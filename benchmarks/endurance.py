"""Bytes written a day, and memory and disk over some weeks, with the daemon's own fleet and store.

Simulated stations send PM2.5, PM10, temperature, humidity and pressure. Linux only.
Usage: python -m benchmarks.endurance CALIBRATION.onnx FORECAST.onnx   (for Asia/Shanghai and cn-2026)
"""

import argparse
import random
import tempfile
from contextlib import contextmanager
from pathlib import Path

from edgeaq.config.file import load_config
from edgeaq.config.planning import Planner, router_for
from edgeaq.daemon.state import DurableFleet
from edgeaq.errors import reraise
from edgeaq.readings.arrival import Arrival
from edgeaq.storage.snapshots import SAVE_EVERY
from edgeaq.times import DAY
from tests.processes import write_config

START = 1_767_225_600


def proc(file, key):
    lines = Path("/proc/self", file).read_text().splitlines()
    return int(dict(line.split(":", 1) for line in lines)[key].split()[0])


@contextmanager
def simulation(models, stations, step, top=""):
    """A function that lives through a day, and the store's folder. Stations are spread evenly over `step`."""
    with tempfile.TemporaryDirectory() as scratch:
        source = f"calibration = '{models.calibration.absolute()}'\nforecast = '{models.forecast.absolute()}'"
        config = load_config(write_config(Path(scratch), "mqtt://127.0.0.1", top, source))
        state, noise = DurableFleet(config, Planner(config), reraise), random.Random(0)
        fleet, router = state.fleet, router_for(config, config.broker)
        tick = 1 if step <= 60 else SAVE_EVERY
        due = {}
        for station in range(stations):
            due.setdefault(station * step // stations // tick * tick, []).append(f"sensors/s{station}")

        def live(day):
            for time in range(START + day * DAY, START + (day + 1) * DAY, tick):
                for topic in due.get(time % step, ()):
                    pm25, humidity = noise.uniform(20, 90), noise.uniform(40, 90)
                    payload = f'{{"pm25":{pm25:.1f},"pm10":{1.4 * pm25:.1f},"temperature":{humidity / 4:.2f},'
                    payload += f'"humidity":{humidity:.2f},"pressure":{950 + humidity:.2f}}}'
                    router.route(topic, payload.encode(), Arrival(time + noise.random()), fleet)
                fleet.take_answers()
                fleet.take_samples()  # under systemd the journal lies in memory, not on the card
                if time % 60 == 0:
                    fleet.pass_time(max(tick, 60))
                while fleet.reports_due:
                    fleet.report_next()
                fleet.review(time)
                state.tick(time)

        yield live, config.state_dir


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("calibration", type=Path)
    parser.add_argument("forecast", type=Path)
    models = parser.parse_args()
    for stations, step in ((1, 10), (100, 60)):
        with simulation(models, stations, step) as (live, _):
            live(0)
            live(1)
            before = proc("io", "wchar"), proc("io", "write_bytes")
            live(2)
            by_sqlite, to_disk = (
                (proc("io", "wchar") - before[0]) / 1e6,
                (proc("io", "write_bytes") - before[1]) / 1e6,
            )
            print(f"{stations} at {step} s: {by_sqlite:.1f} MB a day written, {to_disk:.1f} MB in disk pages")
    with simulation(models, 100, 1200, "keep_days = 35") as (live, folder):
        for day in range(50):
            live(day)
            if day + 1 in (31, 40, 50):
                disk = sum(path.stat().st_size for path in folder.iterdir()) / 1e6
                print(
                    f"day {day + 1}: memory {proc('status', 'VmRSS') / 1024:.0f} MB, store {disk:.0f} MB",
                    flush=True,
                )


if __name__ == "__main__":
    main()
