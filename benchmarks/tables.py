"""CPU time to write and read tidy CSV: simulated minute rows of a time and eleven quantities."""

import argparse
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd

from edgeaq.quantities import POLLUTANTS, WEATHER
from trainer.tables import TableOptions, read_table, write_csv

MINUTES_PER_YEAR = 525_600


def write(path: Path, rows: int) -> float:
    times = pd.date_range("2015-01-01", periods=rows, freq="min", tz="UTC")
    values = np.random.default_rng(0).uniform(0, 30, (rows, len(POLLUTANTS + WEATHER)))
    frame = pd.DataFrame(values, times, POLLUTANTS + WEATHER).eval("pressure = pressure + 990").round(2)
    started = time.process_time()
    with path.open("w") as file:
        write_csv(frame, "Europe/Berlin", file)
    return time.process_time() - started


def read(path: Path) -> tuple[float, float]:
    started = time.process_time()
    read_table([path], TableOptions())
    return time.process_time() - started, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("years", nargs="*", type=int, default=[1, 10])
    print("rows, file MB, write s, read s, reader's peak MB")
    for years in parser.parse_args().years:
        # A process for each step, so that the peak is the reader's own.
        with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
            path, rows = Path(folder) / "minutes.csv", years * MINUTES_PER_YEAR
            writing = pool.submit(write, path, rows).result()
            reading, peak = pool.submit(read, path).result()
            print(f"{rows}, {path.stat().st_size / 1e6:.0f}, {writing:.1f}, {reading:.1f}, {peak:.0f}")


if __name__ == "__main__":
    main()
