"""How well sick stations are found, and what an operator's commands cost.

Usage: python -m benchmarks.network faults FOLDER [SEED]   (the folder of public measurements)
       python -m benchmarks.network speed                  (Linux only)

`faults` takes half a year of real networks. Each station gets a simulated gain and noise. Every 300 hours one
falls ill for 130, in three cases of ten gradually over 12. One has a stove next door on eight evenings. Any
hour under a fault is a false alarm, except in an illness and for two days after it. The constants in
edgeaq/stations/peers were chosen by a numerical search on such trials, of the networks marked as tuned.
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from edgeaq.config.file import load_config
from edgeaq.mqtt.session import Session
from edgeaq.places import Place
from edgeaq.readings.means import Hour
from edgeaq.stations.peers import REASONS, Peers
from edgeaq.times import HOUR
from tests.network.city import START, city
from tests.network.stores import fill_store
from tests.processes import Mosquitto, write_config
from trainer.offline.auditing import AuditedStation, audit

HALF_YEAR, ILL_FOR, FOUND_WITHIN = 4344, 130, 96
ILLS = {
    "low": lambda values, random: values * random.uniform(0.2, 0.48),
    "high": lambda values, random: values * random.uniform(2.1, 3),
    "offset": lambda values, random: values + random.uniform(35, 70),
    "noisy": lambda values, random: values * random.lognormal(0, random.uniform(0.7, 1.1), len(values)),
    "pure noise": lambda values, random: random.uniform(0, 2.5 * np.nanmean(values), len(values)),
    "dead fan": lambda values, random: random.uniform(0, 3) + 3 * random.random(len(values)),
    "flat": lambda values, random: np.nanmedian(values) * random.normal(1, 0.04, len(values)),
    "3,333": lambda values, random: 3300 + 40 * random.random(len(values)),
}
# Measures in a child of its own, since a child of this large process would inherit its peak memory.
MEASURE = """import resource, subprocess, sys
subprocess.run(sys.argv[2:], stdout=open(sys.argv[1], "w"), stderr=-3, check=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(f"{used.ru_utime + used.ru_stime:7.2f} s CPU {used.ru_maxrss / 1024:6.0f} MB", end="  ")"""


def networks(folder):
    """Yield each network's name, its table of a column per station, how many to draw, and its trials."""

    def read(path):
        table = pd.read_csv(path)
        return table.set_index(pd.to_datetime(table.time, utc=True))

    def joined(start, *patterns):
        paths = [path for pattern in patterns for path in sorted(folder.glob(pattern))]
        return pd.DataFrame({path: read(path).pm25 for path in paths}).asfreq("h")[start:]

    beijing = read(folder / "network/beijing.csv").pivot(columns="station", values="pm25").asfreq("h")
    dutch = (f"cities/{town}*" for town in ("amsterdam", "utrecht", "rotterdam", "the_hague", "cabauw"))
    yield "Beijing, 8 monitors (tuned)", beijing, 8, 8
    yield "Beijing, 3 of them (tuned)", beijing, 3, 8
    yield "Beijing, 2 of them", beijing, 2, 1
    yield "Beijing's region, 9 mixed (tuned)", joined("2017-10-25", "monitors/bei*", "colocation/bei*"), 9, 6
    yield "Denver, 3 units side by side (tuned)", joined("2018-11-11", "*/denver_cs*"), 3, 6
    yield "Denver, 7 mixed (tuned)", joined("2018-08-20", "monitors/denver*", "*/denver_cs*"), 7, 6
    yield "Kampala, 5 mixed (tuned)", joined("2020-08-23", "monitors/kam*", "colocation/kam*"), 5, 6
    yield "Netherlands, 7 monitors", joined("2020-07-01", *dutch), 7, 6


def sickened(air, random):
    """Make stations ill in place, and return each illness as its name, first row and column."""
    illnesses = []
    for onset in range(400 + random.integers(300), len(air) - 300, 300):
        column, ill = random.integers(air.shape[1] - 1), random.choice(list(ILLS))
        known = np.isfinite(air[onset - 200 : onset + FOUND_WITHIN])
        if known[:, column].mean() > 0.75 and (known.sum(axis=1) >= min(3, air.shape[1])).mean() > 0.7:
            values = air[onset : onset + ILL_FOR, column]
            ramp = np.minimum(np.arange(1, ILL_FOR + 1) / random.choice([1, 12], p=[0.7, 0.3]), 1)
            values += (ILLS[ill](values, random) - values) * ramp
            illnesses.append((ill, onset, column))
    for day in random.integers(25, 150, 8):
        hours = random.integers(3, 9)
        air[24 * day : 24 * day + hours, -1] += 100 * random.lognormal(0, 0.7, hours)
    return illnesses


def trial(table, count, random):
    """Return each illness with the hours that it took to find, and whether each healthy hour was blamed."""
    table = table.iloc[:HALF_YEAR, random.permutation(table.shape[1])[:count]]
    air = table.to_numpy().clip(0) * random.uniform(0.8, 1.4, count) * random.lognormal(0, 0.08, table.shape)
    illnesses, blamed, healthy = sickened(air, random), np.zeros(air.shape, bool), np.isfinite(air)
    frames = (pd.DataFrame({"pm25": column}, table.index).dropna() for column in air.T)
    ends = table.index.as_unit("s").asi8 + HOUR
    for episode in audit(
        {str(n): AuditedStation(frame, ZoneInfo("UTC")) for n, frame in enumerate(frames)}, {}
    ):
        if episode.fault in REASONS:
            blamed[:, int(episode.station)] |= (ends >= episode.start) & (ends < (episode.end or np.inf))
    found = []
    for ill, onset, column in illnesses:
        healthy[onset : onset + ILL_FOR + 48, column] = False
        raised = np.flatnonzero(blamed[onset : onset + ILL_FOR, column])
        found.append((ill, raised[0] + 1 if len(raised) else np.inf))
    return found, blamed[healthy]


def faults(folder, seed="0"):
    random, every = np.random.default_rng(int(seed)), []
    for name, table, count, trials in networks(Path(folder)):
        found, blamed = zip(*(trial(table, count, random) for _ in range(trials)), strict=True)
        every.append(pd.DataFrame([row for rows in found for row in rows], columns=["ill", name]))
        hours = every[-1][name]
        print(
            f"{name:38}{len(hours):4} faults, {(hours <= FOUND_WITHIN).mean():4.0%} found in four days, "
            f"median {hours.median():3.0f} h, false alarms {np.concatenate(blamed).mean():.2%}",
            flush=True,
        )
    print(f"\nmedian hours\n{pd.concat(every).groupby('ill').median().T.to_string()}")


def timed(folder, command, output="/dev/null", options=("--config", "edgeaq.toml")):
    words = [sys.executable, "-m", "edgeaq", *command.split(), *options]
    subprocess.run([sys.executable, "-c", MEASURE, output, *words], cwd=folder, check=True)
    print(command, flush=True)


def time_peers(air):
    peers, random = Peers(), np.random.default_rng(0)
    for name in air:
        peers.join(name, Place(*random.normal((52.5, 13.4), 0.05)))
    costs = []
    for hour in range(100):
        started = time.process_time()
        for name, values in air.items():
            peers.add(name, START + hour * HOUR, values[hour])
        peers.judge()
        costs.append(1000 * (time.process_time() - started))
    print(f"comparing: {np.median(costs):.1f} ms CPU an hour, and {costs[0]:.0f} ms when a station joins")


def time_commands(folder, air):
    def hours(values):
        for number, pm25 in enumerate(values.round(2).tolist()):
            raw = {"pm25": pm25, "temperature": 10.25 + number % 9, "humidity": 55.5 + number % 20}
            calibrated = {"pm25": round(0.8 * pm25, 2)}
            yield Hour(START + number * HOUR, raw, 1.0, 60, calibrated, round(0.6 * pm25, 2), pm25, "epa")

    with Mosquitto(folder / "broker") as broker:
        config = load_config(write_config(folder, broker.url, source='calibration = "epa"\nbasis = "cf1"'))
        monitor = {START + number * HOUR: 0.6 * pm25 for number, pm25 in enumerate(air["s1"].tolist())}
        fill_store(config, {name: hours(values) for name, values in air.items()}, references={"s0": monitor})
        with Session(config.broker) as session:
            online = {"state": "online", "daemon": config.topics.daemon}
            session.publish(config.topics.status, json.dumps(online).encode(), retain=True)
            for name in air:
                health = json.dumps(online | {"station": name}).encode()
                session.publish(config.topics.station(name, "health"), health, retain=True)
        timed(folder, "status")
    timed(folder, "mark swap s0 --at 2026-01-20")
    timed(folder, "export --station s0")
    timed(folder, "export", "hours.csv")
    timed(folder, "export --by day")
    timed(folder, "export --by year")
    timed(folder, "audit hours.csv")
    timed(folder, "calibrate hours.csv")
    timed(folder, "score epa hours.csv --basis cf1", options=())


def speed():
    for stations, days in (200, 730), (2000, 30):
        print(f"{stations} stations, {days} days")
        air = city(stations, days * 24)
        time_peers(air)
        with tempfile.TemporaryDirectory() as folder:
            time_commands(Path(folder), air)


if __name__ == "__main__":
    {"faults": faults, "speed": speed}[sys.argv[1]](*sys.argv[2:])
