"""A trained forecast's skill on real stations, and what it costs.

Usage: python benchmarks/forecast.py DATA [skill] [short] [lengths] [speed]

DATA holds history/ and colocation/: hourly tidy CSV files, and a sites.csv with site and timezone. It also
holds cities/, the folder that `edgeaq train auto` reads.
"""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from datetime import timedelta
from itertools import product
from pathlib import Path

import msgspec
import numpy as np
import pandas as pd
from scipy.stats import gmean
from sklearn.ensemble import HistGradientBoostingClassifier

from edgeaq.errors import UserError
from edgeaq.forecast import Forecaster, Outlook, load_forecast
from edgeaq.forecast.features import FEATURES, NAMES
from edgeaq.quantities import WEATHER
from edgeaq.readings.history import History
from edgeaq.storage.parts import forecast as stored
from edgeaq.times import HOUR, local_date
from trainer import metrics
from trainer.forecast import networks
from trainer.forecast.auto.cities import read_cities
from trainer.forecast.evaluation import AUTO, AUTO_WITH_OUTLOOK, MODEL, PERSISTENCE, WITH_OUTLOOK, held_out
from trainer.forecast.methods import DEFAULT, METHODS
from trainer.forecast.study import MOST_HELD_OUT, Study, prepare
from trainer.offline.history import kept_hours
from trainer.tables import TableOptions, read_table, write_csv

OUTLOOK = [column for column, feature in enumerate(FEATURES) if feature.lead]
LENGTHS = (90, 365, 730)  # days of history to train on


class LastYearHeldOut(Study):
    @property
    def split(self):
        return self.days - MOST_HELD_OUT


def tables(folder):
    for site in pd.read_csv(folder / "sites.csv").itertuples():
        scale = "cn-2026" if site.timezone == "Asia/Shanghai" else "us-2024"
        yield site.site, read_table([folder / f"{site.site}.csv"], TableOptions(site.timezone)), scale


def boosting(study, examples, result, with_outlook):
    """Gradient boosting on the same features and days."""
    issues = examples[examples.shift == 0]
    rows, levels = issues.rows[:, : len(NAMES)], issues.level[:, result.lead]
    rows = rows if with_outlook else np.delete(rows, OUTLOOK, axis=1)
    earlier = (issues.day < study.split - 4) & ~np.isnan(levels)
    rows = rows[:, ~np.isnan(rows[earlier]).all(axis=0)]
    trees = HistGradientBoostingClassifier(learning_rate=0.04, max_depth=3, random_state=0)
    trees.fit(rows[earlier], levels[earlier].astype(int))
    chances = np.zeros((len(result.dates), 6))
    days = [(date - study.first_day).days - result.lead for date in result.dates]
    chances[:, trees.classes_ - 1] = trees.predict_proba(rows[days])
    return chances


def scores(site, study):
    examples = study.examples(study.issue_hour, networks.shifts(study), seed=0)
    for result in held_out(study, METHODS[DEFAULT], examples=examples):
        chances = result.chances | {
            "boosting": boosting(study, examples, result, with_outlook=False),
            "boosting with the outlook": boosting(study, examples, result, with_outlook=True),
        }
        low, high = np.array([each.pm25[1:] for each in result.predictions]).T
        for name, table in chances.items():
            yield {
                "site": site,
                "lead": result.lead,
                "forecaster": name,
                "days": len(result.dates),
                "ratio": metrics.rps(result.grades, table) / metrics.rps(result.grades, chances[PERSISTENCE]),
                "right": metrics.accuracy(result.grades, (table.cumsum(axis=1) >= 0.5).argmax(axis=1)),
                "inside": metrics.coverage(result.pm25.clip(0), low, high),
            }


def show(rows):
    table = pd.DataFrame(rows)
    first = table[table.lead == 1]
    means = np.exp(
        np.log(table.pivot_table("ratio", ["forecaster", "site"], "lead")).groupby("forecaster").mean()
    )
    means["day 1 level right"] = first.groupby("forecaster").right.mean()
    print(
        "RPS / persistence by lead, geometric mean over the stations", means.sort_values(1).round(3), sep="\n"
    )
    print(
        "\nDay 1", first.pivot_table("ratio", "forecaster", ["site", "days"]).round(3).to_string(), sep="\n"
    )
    print(f"\nInside the 90% interval: {table[table.forecaster == MODEL].inside.mean():.1%}\n")


def skill(data):
    show(
        [
            row
            for site, table, scale in tables(data / "history")
            for row in scores(site, prepare(table, scale))
        ]
    )


def short(data):
    """The monitors of the co-locations, with their sensors' weather: short histories from other places."""
    rows = []
    for site, table, scale in tables(data / "colocation"):
        frame = table.frame.filter(WEATHER).assign(pm25=table.frame.reference_pm25)
        try:
            study = prepare(replace(table, frame=frame), scale)
            rows += scores(site, study)
            print(f"{site}: {len(study.graded_days)} graded days")
        except UserError as error:
            print(f"{site}: {error}")
    show(rows)


def last_days(study, days):
    first = study.days - days
    kept = {name: getattr(study, name)[study.rows_at(0)[first] :] for name in ("hours", "provided")}
    return LastYearHeldOut(
        *(study.table, study.zone, study.scale, study.grade, study.issue_hour, study.date(first), days),
        **kept,
        findings={},
    )


def lengths(data):
    """Each station's last year, after training on the days just before it. `auto` learns from those too."""
    studies = {site: prepare(table, scale) for site, table, scale in tables(data / "history")}
    studies |= {city.name: city.study for city in read_cities(data / "cities", "score")}
    rows = []
    for (site, study), days in product(studies.items(), LENGTHS):
        if study.days < days + MOST_HELD_OUT:
            continue
        for result in held_out(last_days(study, days + MOST_HELD_OUT), METHODS[DEFAULT]):
            rps = {name: metrics.rps(result.grades, table) for name, table in result.chances.items()}
            rows += [
                {
                    "forecaster": ours,
                    "days": days,
                    "site": site,
                    "lead": result.lead,
                    "ratio": rps[ours] / rps[auto],
                }
                for ours, auto in ((MODEL, AUTO), (WITH_OUTLOOK, AUTO_WITH_OUTLOOK))
                if ours in rps
            ]
    ratios = pd.DataFrame(rows).pivot_table("ratio", ["forecaster", "days", "site"], "lead")
    groups = ratios.groupby(["forecaster", "days"])
    means = groups.agg(gmean).assign(stations=groups.size(), worst=groups[1].max())
    print("RPS / auto's by lead, and the worst station's on day 1", means.round(3), sep="\n")


def speed(data):
    _, table, scale = next(tables(data / "history"))
    with tempfile.TemporaryDirectory() as folder:
        history, out = Path(folder, "history.csv"), Path(folder, "model.onnx")
        for days in (200, 365, 1461):
            with history.open("w") as file:
                write_csv(table.frame[: days * 24], table.zone, file)
            seconds = command_seconds("train", "forecast", history, "--scale", scale, "--out", out)
            replayed = command_seconds("forecast", out, history)
            print(
                f"{days} days: train {seconds:.1f} s, forecast {replayed:.1f} s, {out.stat().st_size} bytes"
            )
        issue_cost(load_forecast(out), prepare(table, scale))


def command_seconds(*words):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([sys.executable, "-m", "edgeaq", *map(str, words)], check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def issue_cost(model, study):
    forecaster, history, seconds = Forecaster(model, study.scale, study.zone), History(), []
    for start, means in list(kept_hours(study.table, study.zone).means.items())[: 200 * 24]:
        history.add(start, means)
        today = local_date(start, study.zone)
        weather = {name: means[name] for name in WEATHER if name in means}
        forecaster.take_outlook(
            Outlook(start, {today + timedelta(lead): weather for lead in (1, 2, 3, 4)}, weather)
        )
        started = time.process_time()
        if forecaster.daily(start + HOUR, history):
            seconds.append(time.process_time() - started)
    state = msgspec.json.encode(stored.dump(forecaster.state))
    print(f"one issue: {np.median(seconds) * 1000:.2f} ms; stored state: {len(state)} bytes")


def main():
    parts = {part.__name__: part for part in (skill, short, lengths, speed)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", default=parts)
    args = parser.parse_args()
    for name in args.parts:
        parts[name](args.data)


if __name__ == "__main__":
    main()
