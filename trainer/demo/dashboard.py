"""Serves the dashboard on a small simulated fleet, with weeks of history and live readings."""

import sys
import webbrowser
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from tqdm import tqdm

from trainer.demo.broker import free_port
from trainer.demo.city import CENTRE, local_factor, published_by, simulated_monitors
from trainer.demo.testbed import Testbed, settings
from trainer.simulation import STEP, STEPS_PER_HOUR, ZONE, simulate

PAST_DAYS, FUTURE_DAYS = 21, 60
BROKEN_FOR = pd.Timedelta("3D")
LIVE_EVERY = 10.0  # seconds


class DemoStation(NamedTuple):
    display_name: str
    north: float  # degrees from the centre
    east: float
    gain: float


STATIONS = {
    "balcony": DemoStation("Balcony (simulated)", 0.002, 0.001, 1.0),
    "school": DemoStation("School roof (simulated)", 0.015, -0.02, 0.55),
    "main-road": DemoStation("Main road (simulated)", -0.012, 0.018, 1.2),
    "library": DemoStation("Library (simulated)", -0.008, -0.03, 0.8),
    "park": DemoStation("Park (simulated)", 0.02, 0.025, 0.9),
    "kitchen": DemoStation("Kitchen (simulated)", 0.002, 0.001, 0.3),
}
INDOORS, BROKEN = "kitchen", "park"


def serve_dashboard(scale: str, folder: Path) -> None:
    """Run until interrupted."""
    now, address = pd.Timestamp.now("UTC"), f"127.0.0.1:{free_port()}"
    simulation = simulate(PAST_DAYS + FUTURE_DAYS, now + pd.Timedelta(days=FUTURE_DAYS))
    frames = {name: _readings(name, simulation.station, now) for name in STATIONS}
    monitors = simulated_monitors(simulation)
    top = settings(timezone=ZONE, scale=scale, **CENTRE._asdict())
    with Testbed(folder, top, tables=f"[monitors]\n[web]\n{settings(listen=address)}{_tables()}") as testbed:

        def send(moment: pd.Timestamp, noise: float = 1.0) -> None:
            for name, frame in frames.items():
                values = frame.loc[moment.floor(STEP)].to_dict()
                testbed.send_reading(name, moment, values | {"pm25": round(values["pm25"] * noise, 1)})

        def send_monitors(moment: pd.Timestamp, hours: int) -> None:
            for monitor in monitors:
                testbed.send_monitor(published_by(monitor, moment, hours))
            testbed.await_answers()

        testbed.start("web", "serving on")
        # One reading an hour gives the same history as six, in a sixth of the time.
        times = simulation.station.index
        past = times[(times <= now) & ((times.minute == 0) | (times > now - pd.Timedelta("12h")))]
        for moment in tqdm(past, "simulating the past", leave=False, disable=None):
            send(moment)
            if moment.hour % 12 == moment.minute == 0:
                send_monitors(moment, 13)
        send_monitors(now, 24)
        testbed.restart_daemon()  # which compares the stations and tells their health now, not in a minute

        print(f"The dashboard is at http://{address}/ until you press Ctrl-C.", flush=True)
        if sys.stdout.isatty():
            webbrowser.open(f"http://{address}/")
        random = np.random.default_rng(0)
        while (moment := pd.Timestamp.now("UTC").floor("s")) < times[-1]:
            send(moment, random.lognormal(0, 0.03))
            if moment.floor("h") > now:
                send_monitors(now := moment, 24)
            testbed.listen(LIVE_EVERY)


def _readings(name: str, city: pd.DataFrame, now: pd.Timestamp) -> pd.DataFrame:
    frame, seed = city.copy(), list(STATIONS).index(name)
    factor = STATIONS[name].gain * local_factor(len(frame), seed, memory=0.95)
    if name == BROKEN:  # its inlet has become blocked
        factor = np.where(frame.index > now - BROKEN_FOR, factor / 5, factor)
    frame[["pm25", "pm10"]] = frame[["pm25", "pm10"]].mul(factor, axis=0)
    if name == INDOORS:
        local, fading = frame.index.tz_convert(ZONE), np.exp(-1 / STEPS_PER_HOUR)
        pm25 = frame.pm25 + lfilter([60], [1, -fading], (local.hour == 18) & (local.minute == 30))  # dinner
        climate = {"temperature": 21 + frame.temperature / 20, "humidity": 35 + frame.humidity / 6}
        frame = pd.DataFrame({"pm25": pm25, **climate})
    return frame.round(1)


def _tables() -> str:
    return "".join(
        f"[station.{name}]\n"
        + settings(
            display_name=station.display_name,
            latitude=round(CENTRE.latitude + station.north, 3),
            longitude=round(CENTRE.longitude + station.east, 3),
            indoor=name == INDOORS,
        )
        for name, station in STATIONS.items()
    )
