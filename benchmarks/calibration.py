"""Calibration on real co-locations: accuracy on later time beside the methods in use, and speed.

    python benchmarks/calibration.py accuracy DATA/colocation [--track forward --track short --track follow]
    python benchmarks/calibration.py unseen DATA/colocation [--track smoke --track season]
    python benchmarks/calibration.py transfer UNIT.csv UNIT.csv UNIT.csv
    python benchmarks/calibration.py speed
    python benchmarks/calibration.py batch [--units 200] [--days 30]

A folder holds a tidy hourly CSV for each site, with reference_pm25, and sites.csv (site, timezone).
"""

import argparse
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.linear_model import LinearRegression

from edgeaq.calibration.epa import correct_cf1
from edgeaq.calibration.features import Recent
from edgeaq.calibration.methods import Trained
from trainer.calibration import train_calibration
from trainer.calibration.acceptance import accept_batch
from trainer.calibration.assessment import assess
from trainer.metrics import coverage, rmse
from trainer.offline.calibrating import calibrate_table
from trainer.simulation import ZONE, simulate
from trainer.tables import Table, TableOptions, read_table

TRUTH = "reference_pm25"
CLIMATE = ["pm25", "humidity", "temperature"]
SHORT_HOURS = 720
ROLLING_HOURS = 168
SEASON_EVERY, SEASON_SCORED, FEWEST_SCORED = 1440, 4000, 2000  # paired hours


def trained(units: Sequence[Table]) -> Trained:
    return train_calibration(units).calibration


def until(table: Table, end: pd.Timestamp) -> Table:
    return replace(table, frame=table.frame[table.frame.index < end])


def peers(earlier: pd.DataFrame, later: pd.DataFrame) -> dict[str, np.ndarray]:
    inputs = list(earlier.columns.drop(TRUTH))
    models = {
        "mlr": (LinearRegression(), CLIMATE),
        "linear": (LinearRegression(), ["pm25"]),
        "forest": (RandomForestRegressor(min_samples_leaf=3, max_features=0.6, random_state=0), inputs),
        "boosting": (HistGradientBoostingRegressor(random_state=0), inputs),
    }
    formulas = {"raw": later.pm25, "epa": np.vectorize(correct_cf1)(later.pm25, later.humidity)}
    return formulas | {
        name: model.fit(earlier[columns], earlier[TRUTH]).predict(later[columns])
        for name, (model, columns) in models.items()
    }


def rolling_mlr(paired: pd.DataFrame, later: pd.DataFrame) -> np.ndarray:
    """MLR, refitted every hour on the last week of the reference that is known by then."""
    rows, truth = np.c_[paired[CLIMATE], np.ones(len(paired))], paired[TRUTH].to_numpy()
    ends = paired.index.searchsorted(later.index - pd.Timedelta("2h"), side="right")
    windows = [slice(end - ROLLING_HOURS, end) for end in ends]
    return (rows[-len(later) :] * [np.linalg.lstsq(rows[each], truth[each])[0] for each in windows]).sum(1)


def paired_hours(table: Table) -> pd.DataFrame:
    return table.frame[[*(name for name in table.frame if not name.startswith("reference")), TRUTH]].dropna()


def read_sites(folder: Path) -> dict[str, Table]:
    sites = pd.read_csv(folder / "sites.csv").itertuples(index=False)
    return {site: read_table([folder / f"{site}.csv"], TableOptions(zone)) for site, zone in sites}


def score_site(table: Table, track: str, split: float) -> dict[str, float]:
    paired = paired_hours(table)
    count = SHORT_HOURS if track == "short" else int(split * len(paired))
    earlier, later = paired.iloc[:count], paired.iloc[count:]
    model = trained([until(table, later.index[0])])
    ours = calibrate_table(model, table, table if track == "follow" else None).loc[later.index]
    guesses = peers(earlier, later) | {"edgeaq": ours.pm25.fillna(later.pm25)}
    if track == "follow":
        guesses["rolling mlr"] = rolling_mlr(paired, later)
    errors = {name: rmse(later[TRUTH], np.clip(guess, 0, None)) for name, guess in guesses.items()}
    if track != "follow":
        blind = replace(table, frame=table.frame.drop(columns=["humidity", "temperature"]))
        errors["fallback"] = rmse(later[TRUTH], calibrate_table(model, blind).pm25.loc[later.index])
    return errors | {"covered": coverage(later[TRUTH], ours.pm25_low, ours.pm25_high)}


def accuracy(args: argparse.Namespace) -> None:
    tables = read_sites(args.folder)
    for track in args.track or ("forward", "short", "follow"):
        scores = pd.DataFrame(
            {site: score_site(table, track, args.split) for site, table in tables.items()}
        ).T
        ratios = np.exp(np.log(scores.div(scores.mlr, axis=0)).mean())
        scores.loc["ratio to mlr"] = ratios.mask(ratios.index == "covered", scores.covered.mean())
        print(f"\n{track}: hourly RMSE\n{scores.round(3).to_string()}", flush=True)


def unseen_splits(table: Table, track: str) -> Iterator[tuple[pd.DataFrame, pd.DataFrame]]:
    """Yield hours to train on, and later hours of unlike air to score."""
    paired = paired_hours(table)
    if track == "season":
        for start in range(0, len(paired) - SHORT_HOURS - FEWEST_SCORED, SEASON_EVERY):
            end = start + SHORT_HOURS
            yield paired.iloc[start:end], paired.iloc[end : end + SEASON_SCORED]
        return
    earlier, later = paired.iloc[: int(0.7 * len(paired))], paired.iloc[int(0.7 * len(paired)) :]
    daily = earlier[TRUTH].groupby(earlier.index.tz_convert(table.zone).normalize()).transform("mean")
    # The worst hours are chosen by both instruments, or the choice would favour one's noise.
    badness = (later[TRUTH].rank() + later.pm25.rank()).rank(pct=True)
    yield earlier[daily <= daily.median()], later[badness > 0.95]


def unseen(args: argparse.Namespace) -> None:
    """Errors in heavier smoke than training saw, and in the seasons after a month of training."""
    tables = read_sites(args.folder)
    for track in args.track or ("smoke", "season"):
        rows = {}
        for site, table in tables.items():
            for earlier, later in unseen_splits(table, track):
                ours = calibrate_table(trained([replace(table, frame=earlier)]), table).loc[later.index]
                rows[f"{site} {earlier.index[0]:%Y-%m}"] = {
                    "ratio to raw": rmse(later[TRUTH], ours.pm25.fillna(later.pm25))
                    / rmse(later[TRUTH], later.pm25),
                    "covered": coverage(later[TRUTH], ours.pm25_low, ours.pm25_high),
                }
        scores = pd.DataFrame(rows).T
        scores.loc["all"] = np.exp(np.log(scores["ratio to raw"]).mean()), scores.covered.mean()
        print(f"\n{track}: hourly RMSE\n{scores.round(3).to_string()}", flush=True)


def transfer(args: argparse.Namespace) -> None:
    """Each unit's later hours, under a model of its own earlier hours, and under one of the other units'."""
    units = {path.stem: read_table([path], TableOptions()) for path in args.files}
    times = next(iter(units.values())).frame.index
    end, rows = times[int(args.split * len(times))], {}
    for name, unit in units.items():
        later = unit.frame[unit.frame.index >= end].dropna()
        others = [until(other, end) for other in units.values() if other is not unit]
        models = {"own model": trained([until(unit, end)]), "the others' model": trained(others)}
        guesses = {key: calibrate_table(model, unit).pm25.loc[later.index] for key, model in models.items()}
        pooled = pd.concat([other.frame for other in others]).dropna()
        line = LinearRegression().fit(pooled[CLIMATE], pooled[TRUTH]).predict(later[CLIMATE]).clip(0)
        guesses |= {"the others' mlr": pd.Series(line, later.index), "raw": later.pm25}
        rows[name] = {key: rmse(later[TRUTH], guess.fillna(later.pm25)) for key, guess in guesses.items()}
    print(pd.DataFrame(rows).T.round(2).to_string())


def speed(args: argparse.Namespace) -> None:
    """CPU time, on a simulated year."""
    year = simulate(365, pd.Timestamp("2026-01-01", tz="UTC"))
    readings, reference = Table(year.station, zone=ZONE), Table(year.reference)
    started = time.process_time()
    training = train_calibration([replace(readings, frame=year.station.resample("h").mean())], reference)
    training.report.html()
    print(f"training on a year of hours, with the report: {time.process_time() - started:.1f} s")

    model = training.calibration
    minutes = replace(readings, frame=year.station.resample("min").interpolate().iloc[:100_000])
    for label, followed in ("alone", None), ("following", reference):
        started = time.process_time()
        calibrate_table(model, minutes, followed)
        print(f"calibrating minutes, {label}: {100_000 / (time.process_time() - started):,.0f} rows a second")

    inputs, recent = year.station.iloc[0].to_dict(), Recent()
    for size in 1, 5, 20:
        started = time.process_time()
        for _ in range(100_000 // size):
            model.estimate([model.row(inputs, None, recent) for _ in range(size)])
        print(f"features and model in batches of {size}: {(time.process_time() - started) * 10:.1f} µs a row")


def batch(args: argparse.Namespace) -> None:
    """CPU time to accept and to score simulated units, of which every tenth reads three times too high."""
    simulation, random = simulate(args.days, pd.Timestamp("2026-01-01", tz="UTC")), np.random.default_rng(0)
    hours, reference = simulation.station.resample("h").mean(), Table(simulation.reference)
    gains = random.lognormal(0, 0.08, args.units) * np.where(np.arange(args.units) % 10, 1, 3)
    units = [
        Table(hours.assign(pm25=hours.pm25 * gain * random.lognormal(0, 0.05, len(hours))), zone=ZONE)
        for gain in gains
    ]
    started = time.process_time()
    result = accept_batch(units, reference)
    print(f"accept: {len(result.faults)} of {args.units} rejected in {time.process_time() - started:.1f} s")
    started = time.process_time()
    assess(result.training.calibration, units, reference)
    print(f"score: {time.process_time() - started:.1f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    commands = parser.add_subparsers(required=True)
    parsers = {run: commands.add_parser(run.__name__) for run in (accuracy, unseen, transfer, speed, batch)}
    for run, each in parsers.items():
        each.set_defaults(run=run)
    for run in accuracy, unseen:
        parsers[run].add_argument("folder", type=Path)
    parsers[unseen].add_argument("--track", choices=("smoke", "season"), action="append")
    parsers[accuracy].add_argument("--track", choices=("forward", "short", "follow"), action="append")
    parsers[transfer].add_argument("files", type=Path, nargs="+")
    for run in accuracy, transfer:
        parsers[run].add_argument("--split", type=float, default=0.7, help="the share that trains (0.7)")
    parsers[batch].add_argument("--units", type=int, default=200)
    parsers[batch].add_argument("--days", type=int, default=30)
    arguments = parser.parse_args()
    arguments.run(arguments)
