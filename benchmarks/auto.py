"""The shipped forecast's skill in cities that its fit has not seen, and what it costs.

    python benchmarks/auto.py CITIES [PART ...]

CITIES is the folder that `edgeaq train auto` reads. The parts are `left-out`, which refits the model four
times, each time without some countries; `days`, `hours`, `cams` and `faults`, which score the shipped files
on the cities whose use is `score`; and `cost`. Only each city's first two years are scored.
"""

import sys
import time
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from pathlib import Path

import msgspec
import numpy as np
import pandas as pd
from scipy.special import ndtr

from edgeaq.forecast import Forecaster
from edgeaq.forecast.auto.arrays import mean, otherwise
from edgeaq.forecast.auto.inputs import HOURS_AHEAD, can_issue, hour_inputs
from edgeaq.forecast.auto.learner import Corrected, Draft
from edgeaq.forecast.auto.model import AutoCard, distribution, run, shipped
from edgeaq.forecast.outlook import LEADS
from edgeaq.forecast.prediction import OFFSET, logged
from edgeaq.models.model import Model
from edgeaq.readings.history import COLUMNS, History
from edgeaq.scales import SCALES
from edgeaq.storage.parts import forecast as stored
from edgeaq.times import HOUR, local_time
from trainer.forecast.auto.cities import City, read_cities
from trainer.forecast.auto.examples import draw
from trainer.forecast.auto.replay import corrected, daily_drafts
from trainer.forecast.auto.training import fit_model
from trainer.forecast.study import Study

DAYS, FIRST_DAYS, ISSUE_HOUR = 730, 90, 20
FOLDS, FOLD_ISSUES, FOLD_MEMBERS = 4, 4000, 4  # smaller than the shipped fit, to save time
HOURS_SHOWN = (1, 3, 6, 12, 24)
Z_90 = 1.645
LEAST_SCORE = 0.005


def first_years(city: City) -> Study:
    """Return the city's first DAYS, on whichever of two scales spreads its days over more levels."""
    study = city.study
    scale = "cn-2026" if np.nanmedian(study.hours[:, 0]) > 25 else "us-2024"
    return replace(study, days=min(study.days, DAYS), scale=SCALES[scale])


def came(study: Study) -> np.ndarray:
    """Return logged PM2.5 by day of issue and lead, from the fourth day on."""
    days = np.append(logged(study.outcomes[:, 0]), [np.nan] * len(LEADS))
    days[:3] = np.nan
    return days[np.add.outer(np.arange(study.days), LEADS)]


def scores(study: Study, locations: np.ndarray, spreads: np.ndarray) -> np.ndarray:
    """Return the ranked probability score by day of issue and lead."""
    edges, observed = logged(study.scale.pm25_edges), came(study)[..., None]
    below = ndtr((edges - locations[..., None]) / spreads[..., None])
    return ((below - (observed < edges)) ** 2 + 0 * observed).mean(axis=-1)


def fade(study: Study) -> np.ndarray:
    """Score the untrained rival: the last three hours fade to the month's level, with its own past spread."""
    hours, ends = pd.Series(study.hours[:, 0]).clip(lower=0), study.rows_at(ISSUE_HOUR) - 1
    latest, today, month = (logged(hours.rolling(span, min_periods=1).mean())[ends] for span in (3, 20, 720))
    departure = (latest.fillna(today) - month).to_numpy()
    locations = month.to_numpy()[:, None] + np.outer(departure, 0.55 ** np.array(LEADS))
    if study.scale.daily_windows["pm25"][0] == "1h":  # a day is graded by its worst hour
        day = hours.rolling(24, min_periods=12)
        peaks = (logged(day.max()) - logged(day.mean())).rolling(720, min_periods=1).mean()
        locations += peaks[ends].to_numpy()[:, None]
    squares = pd.DataFrame((came(study) - locations) ** 2).apply(lambda lead: lead.shift(lead.name + 2))
    past = squares.rolling(90, min_periods=0)
    return scores(study, locations, np.sqrt((past.sum() + 2) / (past.count() + 10)).to_numpy())


def by_day(study: Study, forecasts: dict[int, Corrected] | dict[int, Draft]) -> tuple[np.ndarray, np.ndarray]:
    locations, spreads = np.full((2, study.days, len(LEADS)), np.nan)
    for day, forecast in forecasts.items():
        locations[day], spreads[day] = forecast.location, forecast.spread
    return locations, spreads


def ratio(ours: np.ndarray, theirs: np.ndarray) -> float:
    both = ~np.isnan(ours + theirs)
    return ours[both].sum() / theirs[both].sum()


def first_days_ratio(ours: np.ndarray, theirs: np.ndarray) -> float:
    """Return NaN for a city that kept to one level, where a ratio of two tiny scores would flatter us."""
    ours, theirs = ours[:FIRST_DAYS, 0], theirs[:FIRST_DAYS, 0]
    return ratio(ours, theirs) if np.nanmean(theirs) > LEAST_SCORE else np.nan


def outlooks(study: Study) -> np.ndarray:
    bounds = study.rows_at(0, len(LEADS) + 1)[np.add.outer(np.arange(study.days), range(len(LEADS) + 2))]
    return study.simulated_outlook(study.rows_at(ISSUE_HOUR), bounds, np.random.default_rng(0))


def own_drafts(study: Study, model: Model[AutoCard] | None = None) -> dict[int, Draft]:
    return daily_drafts(model or shipped("days"), study, ISSUE_HOUR, outlooks(study) * np.nan)


def skill(study: Study, forecasts: dict[int, Corrected] | dict[int, Draft]) -> dict[str, float]:
    (locations, spreads), rival = by_day(study, forecasts), fade(study)
    ours, misses = scores(study, locations, spreads), abs(came(study) - locations) / spreads
    return {
        **{f"day {lead}": ratio(ours[:, lead - 1], rival[:, lead - 1]) for lead in LEADS},
        "first 90": first_days_ratio(ours, rival),
        "in 90%": (misses[~np.isnan(misses)] < Z_90).mean(),
    }


def day_rows(city: City, model: Model[AutoCard]) -> list[dict]:
    study = first_years(city)
    drafts = own_drafts(study, model)
    variants = {"own history": corrected(study, drafts), "own history, not learning": drafts}
    if np.isfinite(study.hours[: DAYS * 24, COLUMNS.index("wind_speed")]).mean() > 0.6:
        bare = replace(study, hours=np.where(np.equal(COLUMNS, "pm25"), study.hours, np.nan))
        weather = replace(bare, provided=study.hours)
        variants |= {
            "weather: no sensor": corrected(bare, own_drafts(bare, model)),
            "weather: sensors": variants["own history"],
            "weather: outlook": corrected(bare, daily_drafts(model, bare, ISSUE_HOUR, outlooks(weather))),
            "weather: both": corrected(study, daily_drafts(model, study, ISSUE_HOUR, outlooks(study))),
        }
    european = replace(study, scale=SCALES["eu-2024"])
    rows = {name: skill(study, forecasts) for name, forecasts in variants.items()}
    rows["own history, by the worst hour"] = skill(european, corrected(european, own_drafts(european, model)))
    return [{"case": name, "region": city.region, "city": city.name} | row for name, row in rows.items()]


def show(title: str, rows: list[dict]) -> None:
    """Print geometric means, in which each country weighs the same."""
    table = pd.DataFrame(rows).set_index(["case", "region", "city"])
    regions = np.log(table).groupby(["case", "region"], sort=False).mean().groupby("case", sort=False)
    summary = np.exp(regions.mean()).assign(countries=regions.size())
    summary[f"worst city, {table.columns[0]}"] = table.iloc[:, 0].groupby("case").max()
    print(f"\n{title}\n{summary.round(3).to_string()}", flush=True)


def left_out(cities: list[City]) -> None:
    regions, rows = sorted({city.region for city in cities}), []
    sample = draw(cities, "days", FOLD_ISSUES, np.random.default_rng(0))
    for fold in (regions[start::FOLDS] for start in range(FOLDS)):
        model = Model(fit_model("days", sample.without(fold), cities, 0, FOLD_MEMBERS), AutoCard)
        rows += [row for city in cities if city.region in fold for row in day_rows(city, model)]
    show("RPS / fade, in countries left out of the fit", rows)


def days(cities: list[City]) -> None:
    show("RPS / fade", [row for city in cities for row in day_rows(city, shipped("days"))])


def hours(cities: list[City]) -> None:
    rows = []
    for city in cities:
        study = first_years(city)
        ends = np.arange(3 * 24, study.days * 24 - 2 * HOURS_AHEAD, 13)
        ends = ends[np.isfinite(study.hours[ends - 1, 0])]
        past = study.windows(ends)[..., 0].clip(0)
        ends, past = ends[can_issue(past)], past[can_issue(past)]
        day = study.rows_at(0).searchsorted(ends, "right") - 1
        inputs = hour_inputs(past, ends - study.rows_at(0)[day], study.weekday(day))
        locations, spreads = distribution(run(shipped("hours"), inputs), inputs.level)
        observed = study.hours[np.add.outer(ends, range(HOURS_AHEAD)), 0].clip(0)
        cycle = otherwise(mean(past.reshape(len(past), -1, 24), 1), past[:, -1:])
        forecasts = {
            "auto": np.exp(locations) - OFFSET,
            "the daily cycle": cycle,
            "the cycle, scaled to the last hour": (cycle + OFFSET)
            * (past[:, -1:] + OFFSET)
            / (cycle[:, -1:] + OFFSET)
            - OFFSET,
        }
        persistence = np.nanmean(abs(observed - past[:, -1:]), axis=0)
        figures = {
            name: np.nanmean(abs(observed - each), axis=0) / persistence for name, each in forecasts.items()
        }
        misses = abs(logged(observed) - locations) / spreads
        figures["share inside the 90% interval"] = (misses < Z_90).sum(axis=0) / np.isfinite(misses).sum(
            axis=0
        )
        rows += [
            {"case": name, "region": city.region, "city": city.name, "all": each.mean()}
            | {f"hour {ahead}": each[ahead - 1] for ahead in HOURS_SHOWN}
            for name, each in figures.items()
        ]
    show("Mean absolute error / persistence", rows)


def cams(cities: list[City]) -> None:
    """Simulate forecasts of PM2.5 that read twice too high: a good one, and two that know nothing."""
    rows, rng = [], np.random.default_rng(0)
    for city in cities:
        study = first_years(city)
        drafts, observed = own_drafts(study), came(study)
        plain = scores(study, *by_day(study, corrected(study, drafts)))
        noise = rng.normal(size=observed.shape)
        simulated = {
            "good: the truth, with errors of 0.3": observed + 0.3 * noise,
            "useless: another time of the same city": np.roll(observed, study.days // 3, axis=0),
            "useless: noise of 0.7": np.nanmean(observed) + 0.7 * noise,
        }
        for name, forecast in simulated.items():
            ours = scores(study, *by_day(study, corrected(study, drafts, forecast + np.log(2))))
            rows.append(
                {"case": name, "region": city.region, "city": city.name}
                | {f"day {lead}": ratio(ours[:, lead - 1], plain[:, lead - 1]) for lead in LEADS}
                | {"first 90": first_days_ratio(ours, plain)}
            )
    show("RPS with a simulated CAMS forecast / RPS without", rows)


def faults(cities: list[City]) -> None:
    """Spoil the week from day 200, and score the next-day forecasts after it against unspoilt ones."""
    rows, week = [], slice(200 * 24, 207 * 24)
    periods = {"days 2-7": slice(208, 214), "days 8-28": slice(214, 235), "days 29-120": slice(235, 327)}
    spoilers: dict[str, Callable[[np.ndarray], np.ndarray]] = {
        "zeros": lambda pm25: 0 * pm25,
        "500 µg/m³": lambda pm25: 0 * pm25 + 500,
        "three times too high": lambda pm25: 3 * pm25,
    }
    for city in cities:
        study = replace(first_years(city), days=330)
        plain = scores(study, *by_day(study, corrected(study, own_drafts(study))))[:, 0]
        for name, spoil in spoilers.items():
            spoilt = replace(study, hours=study.hours.copy())
            spoilt.hours[week, 0] = spoil(spoilt.hours[week, 0])
            ours = scores(study, *by_day(study, corrected(spoilt, own_drafts(spoilt))))[:, 0]
            rows += [
                (
                    name,
                    period,
                    np.nansum(ours[days] + 0 * plain[days]),
                    np.nansum(plain[days] + 0 * ours[days]),
                )
                for period, days in periods.items()
            ]
    totals = (
        pd.DataFrame(rows, columns=["fault", "after", "spoilt", "plain"])
        .groupby(["fault", "after"], sort=False)
        .sum()
    )
    print("\nRPS after a bad week / RPS without it")
    print((totals.spoilt / totals.plain).unstack(sort=False).round(2))


def cost(cities: list[City]) -> None:
    study = cities[0].study
    forecaster, history = Forecaster(None, study.scale, study.zone), History()
    first, spent = local_time(study.first_day, study.zone), {"daily": [], "hourly": []}
    for hour, means in enumerate(study.hours[: 60 * 24].tolist()):
        history.add(first + hour * HOUR, dict(zip(COLUMNS, means, strict=True)))
        for kind, times in spent.items():
            started = time.process_time()
            if getattr(forecaster, kind)(first + (hour + 1) * HOUR, history):
                times.append(time.process_time() - started)
    print(
        "\nCPU for an issue in ms, and so for 1,000 stations in s:",
        {kind: round(1000 * float(np.median(times)), 2) for kind, times in spent.items()},
    )
    print("Stored state, bytes:", len(msgspec.json.encode(stored.dump(forecaster.state))))


PARTS = {"left-out": left_out, "days": days, "hours": hours, "cams": cams, "faults": faults, "cost": cost}


def main() -> None:
    folder, *parts = sys.argv[1:]
    cities = cache(lambda use: read_cities(Path(folder), use))
    for part in parts or PARTS:
        PARTS[part](cities("ship" if part == "left-out" else "score"))


if __name__ == "__main__":
    main()
