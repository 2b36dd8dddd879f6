"""The time of each page and the memory of `edgeaq web`, beside the real daemon and Mosquitto. Linux only.

The store holds simulated hours. Usage: python -m benchmarks.web [--stations 200] [--days 730]
"""

import argparse
import random
import re
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from statistics import median

from edgeaq.storage.schema import COLUMNS, FILE_NAME, connect
from edgeaq.times import DAY, HOUR, MINUTE
from tests.processes import Daemon, Mosquitto, Peer, eventually, stamp, write_config
from tests.web.stage import AIRROHR, Web, hours_before, store_hours

REPEATS = 11
CLIENTS = 8
LIVE_HOURS = 3  # the last ones, which go through the daemon
WEATHER = "'$.pm10', 61.27, '$.temperature', 17.31, '$.humidity', 58.44, '$.pressure', 1013.25"


def fill_store(state_dir, names, days):
    """Give every station the same hours, as wide as those of a sensor that also measures the weather."""
    walk = [30.0]
    for _ in range(days * 24):
        walk.append(round(30 * (walk[-1] / 30) ** 0.98 * random.lognormvariate(0, 0.12), 2))
    store_hours(state_dir, names[0], hours_before(walk, time.time() - LIVE_HOURS * HOUR))
    with closing(connect(state_dir / FILE_NAME)) as database:
        database.execute("PRAGMA journal_mode = OFF")
        database.execute(f"UPDATE hours SET raw = json_set(raw, {WEATHER})")
        database.execute("CREATE TEMP TABLE copy AS SELECT * FROM hours")
        database.execute("DELETE FROM hours")
        columns = COLUMNS["hours"]
        for name in names:
            database.execute("UPDATE copy SET station = ?", (name,))
            database.execute(f"INSERT INTO hours SELECT {columns}, checksum({columns}) FROM copy")
        database.commit()
        database.execute("PRAGMA journal_mode = WAL")


def feed(peer, names):
    now = time.time()
    for age in range(LIVE_HOURS * HOUR, -1, -10 * MINUTE):
        for name in names:
            values = {"pm25": round(random.uniform(20, 40), 1), "humidity": random.randrange(40, 70)}
            sent = peer.send(f"sensors/{name}", {"time": stamp(now - age), **values})
        sent.wait_for_publish()


def paths(names):
    station, year = f"station={names[0]}", f"from={stamp(time.time() - 365 * DAY)[:10]}"
    six = "&".join(f"compare={name}" for name in names[:6])
    return {
        "all stations": "/",
        "all stations, six compared over a month": f"/?{six}&span=month",
        "all stations, six compared over a year": f"/?{six}&span=year",
        **{f"one station, a {span}": f"/?{station}&span={span}" for span in ("day", "month", "year")},
        "/api/stations": "/api/stations",
        "/api/forecasts": "/api/forecasts",
        "/metrics": "/metrics",
        "a year of hours as JSON": f"/api/history?{station}&{year}",
        "a year of hours as CSV": f"/api/history.csv?{station}&{year}",
    }


def cpu_seconds(pid):
    return (
        sum(int(path.read_text().split()[0]) for path in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9
    )


def peak_megabytes(pid):
    return int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


def measure(web, path, body=None):
    """Return the median and the longest time to the whole reply, and the mean CPU time, in milliseconds."""
    times, cpu_before = [], cpu_seconds(web.process.pid)
    for _ in range(REPEATS):
        start = time.perf_counter()
        status, text = web.ask(path, body)
        times.append(time.perf_counter() - start)
        assert status == 200, text
    cpu = (cpu_seconds(web.process.pid) - cpu_before) / REPEATS
    return f"{1000 * median(times):7.0f} {1000 * max(times):8.0f} {1000 * cpu:5.0f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stations", type=int, default=200)
    parser.add_argument("--days", type=int, default=730)
    args = parser.parse_args()
    random.seed(0)
    names = [f"station-{number:04}" for number in range(args.stations)]
    tables = '[[source]]\nformat = "airrohr"\n[web]\nlisten = "127.0.0.1:0"\n' + "".join(
        f"[station.{name}]\nlatitude = {31 + random.random()}\nlongitude = {121 + random.random()}\n"
        for name in names
    )
    with tempfile.TemporaryDirectory() as scratch, Mosquitto(Path(scratch, "broker")) as broker:
        config = write_config(Path(scratch), broker.url, tables=tables)
        fill_store(Path(scratch, "state"), names, args.days)
        with Daemon(config), Peer(broker, "edgeaq/+/hourly") as peer:
            feed(peer, names)
            eventually(lambda: len({message.topic for message in peer.received}) == len(names), 300)
            with Web(config) as web:
                eventually(lambda: all(each["pm25"] for each in web.json("/api/stations")), 120)
                print(f"{'ms':42}{'median':>7} {'longest':>8} {'CPU':>5}")
                for label, path in paths(names).items():
                    print(f"{label:42}{measure(web, path)}")
                print(f"{'an upload':42}{measure(web, '/ingest/airrohr', AIRROHR)}")
                with ThreadPoolExecutor(CLIENTS) as clients:
                    statuses = {
                        status for status, _ in clients.map(web.ask, [*paths(names).values()] * CLIENTS)
                    }
                assert statuses == {200}
                peak = peak_megabytes(web.process.pid)
                print(f"peak memory, after {CLIENTS} clients asked for all of them at once: {peak:.1f} MB")


if __name__ == "__main__":
    main()
