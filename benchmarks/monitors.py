"""Calibration from a city's monitors, scored against the reference beside each sensor, which it never sees.

    python benchmarks/monitors.py accuracy DATA   # beside simple baselines, with a stove and a broken monitor
    python benchmarks/monitors.py trained DATA    # on top of a model that was trained on the first month
    python benchmarks/monitors.py speed

DATA/colocation holds a tidy hourly CSV for each site, with reference_pm25, and sites.csv (site, timezone).
DATA/monitors holds time,pm25 for each monitor. The files of one city share the part before the first "_".
"""

import argparse
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from calibration import CLIMATE, SHORT_HOURS, TRUTH, trained, until

from edgeaq.calibration.epa import correct_cf1
from edgeaq.calibration.methods import UNCALIBRATED, Calibration, Estimate
from edgeaq.calibration.monitors import KEPT_HOURS, Monitor, Monitors
from edgeaq.calibration.nearby import MonitorLearner
from edgeaq.readings.means import Hour
from edgeaq.times import HOUR
from trainer.demo.city import published_by, simulated_monitors
from trainer.metrics import coverage, rmse
from trainer.offline.blocks import seconds_of
from trainer.offline.calibrating import calibrate_table
from trainer.simulation import ZONE, simulate
from trainer.tables import Table, TableOptions, read_table

DELAY = 2 * HOUR
AGE = pd.Timedelta(seconds=HOUR + DELAY)  # of the newest hour that is known
SETTLING = pd.Timedelta("14D")
STOVE, STOVE_HOURS = 40, (18, 19, 20)  # µg/m³, and local hours


def sites(data: Path) -> Iterator[tuple[str, Table, pd.DataFrame, pd.DataFrame]]:
    """Yield each site's name and table, the city's other monitors, and the hours to score."""
    for site, zone in pd.read_csv(data / "colocation" / "sites.csv").itertuples(index=False):
        options = TableOptions(timezone=zone)
        table = read_table([data / "colocation" / f"{site}.csv"], options)
        frame, files = table.frame, sorted((data / "monitors").glob(f"{site.split('_')[0]}_*.csv"))
        series = {file.stem: read_table([file], options).frame.pm25 for file in files}
        others = {
            name: values[frame.index[0] : frame.index[-1]]
            for name, values in series.items()
            if not (values - frame[TRUTH]).dropna().abs().lt(0.02).mean() > 0.9  # the reference itself
        }
        if others:
            monitors = pd.DataFrame(others)
            start = frame.index.intersection(monitors.index)[0] + SETTLING
            is_alive = frame.pm25.rolling("7D").max() >= 1
            yield site, table, monitors, frame[is_alive][start:].dropna(subset=["pm25", TRUTH])


def calibrate(table: Table, monitors: pd.DataFrame, model: Calibration = UNCALIBRATED) -> pd.DataFrame:
    known = [
        Monitor(name, name, None, "", seconds_of(values.index).astype(np.int64), values.to_numpy())
        for name in monitors
        if len(values := monitors[name].dropna())
    ]
    return calibrate_table(model, replace(table, frame=table.frame.drop(columns=TRUTH)), None, DELAY, known)


def error(guess: pd.Series, test: pd.DataFrame) -> float:
    """An hour with no guess is scored as raw."""
    return rmse(test[TRUTH], guess.reindex(test.index).fillna(test.pm25).clip(lower=0))


def daily_regression(frame: pd.DataFrame, city: pd.Series) -> pd.Series:
    """MLR on the monitors' median, refitted each day on the latest month."""
    inputs = frame[CLIMATE].assign(one=1.0).dropna()
    past, guess = inputs.join(city.rename("city")).dropna(), frame.pm25.copy()
    for day, rows in inputs.groupby(inputs.index.normalize()):
        if len(known := past[: day - AGE].tail(KEPT_HOURS)) >= 72:
            guess[rows.index] = rows @ np.linalg.lstsq(known.drop(columns="city"), known.city)[0]
    return guess


def accuracy(data: Path) -> None:
    rows = {}
    for site, table, monitors, test in sites(data):
        frame, city, ours = table.frame, monitors.median(axis=1), calibrate(table, monitors)
        slope = test.pm25.cov(test[TRUTH]) / test.pm25.var()
        is_evening = pd.Series(frame.index.tz_convert(table.zone).hour.isin(STOVE_HOURS), frame.index)
        smoky = replace(table, frame=frame.assign(pm25=frame.pm25 + is_evening * STOVE / slope))
        rise = (calibrate(smoky, monitors).pm25 - ours.pm25)[is_evening].reindex(test.index)
        broken = (city / 3).mask(city.index > test.index[len(test) // 2], 25.0)
        scored = ours.reindex(test.index)
        rows[site] = {
            "raw": error(frame.pm25, test),
            "epa": error(frame.pm25.combine(frame.humidity, correct_cf1), test),
            "latest": error(city.shift(freq=AGE), test),
            "regression": error(daily_regression(frame.tz_convert(table.zone), city), test),
            "edgeaq": error(ours.pm25, test),
            "level known": error(calibrate(table, at_level(monitors, frame[TRUTH])).pm25, test),
            "covered": coverage(test[TRUTH], scored.pm25_low, scored.pm25_high),
            "plume": rise.mean() / STOVE,
            "broken": error(calibrate(table, monitors.assign(broken=broken)).pm25, test)
            / error(ours.pm25, test),
        }
    report(rows, ["epa", "latest", "regression", "edgeaq", "level known"])


def at_level(monitors: pd.DataFrame, truth: pd.Series) -> pd.DataFrame:
    """Scale each monitor to the site's true mean, which no real station knows, to show what that costs."""
    pairs = {
        name: pd.concat([truth, values], axis=1, join="inner").dropna().mean()
        for name, values in monitors.items()
    }
    return monitors * pd.Series({name: means.iloc[0] / means.iloc[1] for name, means in pairs.items()})


def with_a_model(data: Path) -> None:
    rows = {}
    for site, table, monitors, test in sites(data):
        end = table.frame.dropna(subset=["pm25", TRUTH]).index[SHORT_HOURS]
        model, test = trained([until(table, end)]), test[end:]
        rows[site] = {
            "raw": error(table.frame.pm25, test),
            "model": error(calibrate(table, monitors[[]], model).pm25, test),
            "monitors": error(calibrate(table, monitors).pm25, test),
            "both": error(calibrate(table, monitors, model).pm25, test),
        }
    report(rows, ["model", "monitors", "both"])


def report(rows: dict[str, dict[str, float]], errors: list[str]) -> None:
    table = pd.DataFrame(rows).T
    print(table.round(2).to_string())
    print("over raw's:", np.exp(np.log(table[errors].div(table.raw, axis=0)).mean()).round(3).to_dict())
    for name in table.columns.drop(["raw", *errors]):
        print(f"mean of {name}: {table[name].mean():.3f}")


def speed() -> None:
    end = pd.Timestamp("2026-05-01", tz="UTC")
    simulation = simulate(365, end)
    table, monitors = (
        Table(simulation.station.resample("min").ffill(), zone=ZONE),
        simulated_monitors(simulation),
    )
    for name, given in ("with no monitors", []), ("with three monitors", monitors):
        began = time.process_time()
        calibrate_table(UNCALIBRATED, table, monitors=given)
        print(f"a year of minutes {name}: {time.process_time() - began:.1f} s")

    held, means = Monitors(), simulation.station.resample("h").mean().tail(KEPT_HOURS)
    for monitor in monitors:
        held.add(published_by(monitor, end))
    hours = [Hour(int(start.timestamp()), raw, 1.0, 6) for start, raw in means.to_dict("index").items()]
    learners, raw = [MonitorLearner(held) for _ in range(1000)], Estimate(30.0, None, None, ())
    steps = {
        "recalling a month": lambda learner: learner.recall(hours, UNCALIBRATED, None),
        "a whole fit": MonitorLearner.learn,
        "an update between fits": lambda learner: (learner.add_hour(hours[-1], 30.0), learner.learn()),
        "correcting 100 readings": lambda learner: [
            learner.correct(0, hours[0].raw, raw) for _ in range(100)
        ],
    }
    for name, step in steps.items():
        began = time.process_time()
        for learner in learners:
            step(learner)
        print(f"{name}: {time.process_time() - began:.2f} ms a station")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    tracks = parser.add_subparsers(dest="track", required=True)
    for name in ("accuracy", "trained"):
        tracks.add_parser(name).add_argument("data", type=Path)
    tracks.add_parser("speed")
    args = parser.parse_args()
    if args.track == "speed":
        speed()
    else:
        (accuracy if args.track == "accuracy" else with_a_model)(args.data)


if __name__ == "__main__":
    main()
