"""The report on a forecast model: how it did on days that it had not seen."""

from math import nan

import numpy as np
import pandas as pd
from msgspec import to_builtins

from edgeaq.forecast.days import MIDNIGHT
from edgeaq.forecast.model import ForecastCard
from edgeaq.forecast.prediction import POLLUTED_LEVEL
from edgeaq.quantities import POLLUTANTS, QUANTITIES, WEATHER
from trainer import metrics
from trainer.forecast.evaluation import (
    AUTO,
    AUTO_WITH_OUTLOOK,
    CLIMATOLOGY,
    LOGISTIC,
    MODEL,
    PERSISTENCE,
    WITH_OUTLOOK,
    HeldOut,
)
from trainer.forecast.study import OUTLOOK_NOISE, Study
from trainer.report import Bars, Block, Chapter, Confusion, Curves, Grid, Report, TimeSeries, convergence

SHORT = {AUTO: "auto", LOGISTIC: "logistic", WITH_OUTLOOK: "sim. outlook"}  # for legends
RELIABILITY_BINS = 8
FEW_DAYS = 60  # fewer held-out days than this give a rough score


def card_scores(results: list[HeldOut]) -> dict[str, float]:
    keys = {
        MODEL: "rps",
        WITH_OUTLOOK: "rps_simulated_outlook",
        PERSISTENCE: "rps_persistence",
        AUTO: "rps_auto",
    }
    return {
        f"{key}_day{result.lead}": round(_rps(result, name), 5)
        for result in results
        for name, key in keys.items()
        if name in result.chances
    }


def skill_grid(results: list[HeldOut]) -> Grid:
    first = results[0]
    scores = [f"RPS, day {result.lead}" if result.lead else "RPS" for result in results]
    rows = [
        [name, *(_rps(result, name) for result in results), _ratio(first, name), _hit_rate(first, name)]
        for name in sorted(first.chances, key=lambda name: _rps(first, name))
    ]
    day = f"day {first.lead} " if first.lead else ""
    columns = ["", *scores, f"{day}RPS / {_short(_rival(first))}", f"{day}level right"]
    return Grid(
        f"Skill on {len(first.dates)} held-out days, {first.dates[0]} to {first.dates[-1]}",
        ["forecaster", *columns[1:]],
        rows,
        "RPS is the ranked probability score: 0 is perfect, and a sure forecast that is one level off scores "
        "0.2. Auto is the shipped forecast, which a station has without training. Persistence repeats the "
        "latest day's level, and climatology gives each level its usual share.",
        dict.fromkeys(scores, ".4f") | {columns[-1]: ".0%"},
        highlight=MODEL,
    )


def forecast_report(
    study: Study, card: ForecastCard, results: list[HeldOut], curves: dict[str, np.ndarray]
) -> Report:
    first = results[0]
    graded = "AQI" if card.grade == "aqi" else "PM2.5 sub-index"
    rivals = [name for name in (PERSISTENCE, CLIMATOLOGY, AUTO) if name in first.chances]
    unbeaten = [name for name in rivals if _rps(first, name) < _rps(first, MODEL)]
    headlines = {
        f"RPS / {_short(_rival(first))}": _ratio(first, MODEL),
        **(
            {"both with a simulated outlook": _ratio(first, WITH_OUTLOOK, AUTO_WITH_OUTLOOK)}
            if AUTO_WITH_OUTLOOK in first.chances
            else {}
        ),
        "Level right": f"{_hit_rate(first, MODEL):.0%}",
        "Held-out days": len(first.dates),
    }
    return Report(
        f"{'Label' if card.is_label else 'Forecast'} of the daily {graded} level ({card.scale})",
        _verdict(card, first, unbeaten),
        [
            Chapter(
                "Skill on later days", [skill_grid(results), *_outlook_note(first), *_charts(study, results)]
            ),
            Chapter("Polluted days", [_polluted_grid(results)]),
            *_amounts(study, results),
            Chapter("Training", [_facts(study, card), _monthly_means(study), *convergence(curves)]),
            Chapter("How the data was read", [_account(study)]),
        ],
        "poor" if unbeaten else "fair" if len(first.dates) < FEW_DAYS else "good",
        headlines,
        {"card": to_builtins(card, enc_hook=float)},
    )


def _rps(result: HeldOut, name: str) -> float:
    return metrics.rps(result.grades, result.chances[name])


def _rival(result: HeldOut) -> str:
    """Return what the user would otherwise have. `auto` neither grades the overall AQI nor labels a day."""
    return AUTO if AUTO in result.chances else PERSISTENCE


def _short(name: str) -> str:
    return SHORT.get(name, name)


def _ratio(result: HeldOut, name: str, rival: str | None = None) -> float:
    return _rps(result, name) / (_rps(result, rival or _rival(result)) or nan)


def _called(result: HeldOut, name: str) -> np.ndarray:
    """Return the level, from 0, that a message would show: the median's, or a classifier's likeliest."""
    chances = result.chances[name]
    return (chances.cumsum(axis=1) >= 0.5 if result.predictions[0].pm25 else chances).argmax(axis=1)


def _hit_rate(result: HeldOut, name: str) -> float:
    return metrics.accuracy(result.grades, _called(result, name))


def _verdict(card: ForecastCard, first: HeldOut, unbeaten: list[str]) -> str:
    days, right = len(first.dates), f"{_hit_rate(first, MODEL):.0%}"
    if card.is_label:
        return (
            f"This model labels a day that is over, and forecasts nothing. It got {right} of {days} "
            "later days right; the scale's own table gets all of them."
        )
    rival = _rival(first)
    verdict = (
        f"On {days} later days that it had not seen, the next day's level was right {right} of the time "
        f"({_short(rival)}: {_hit_rate(first, rival):.0%}), with a ranked probability score of "
        f"{_rps(first, MODEL):.4f} ({_short(rival)}: {_rps(first, rival):.4f}; lower is better)."
    )
    if len(set(first.levels)) == 1:
        verdict += f" All of these days were of level {first.levels[0]}, so the scores say little."
    elif unbeaten:
        verdict += f" It scored worse than {' and '.join(unbeaten)}, so it may not be worth using."
    return verdict + (" So few days give only a rough score." if days < FEW_DAYS else "")


def _outlook_note(first: HeldOut) -> list[Block]:
    note = (
        "The outlook's score is simulated. Each coming day's outlook was its observed weather plus random "
        f"errors of {', '.join(map(str, OUTLOOK_NOISE))} times the usual day-to-day change, for days 1, 2 "
        "and 3. A real outlook may do better or worse: the daemon's published record will tell."
    )
    return [note] if WITH_OUTLOOK in first.chances else []


def _charts(study: Study, results: list[HeldOut]) -> list[Block]:
    first, levels = results[0], [str(level) for level in range(1, 7)]
    shown = [
        name
        for name in (PERSISTENCE, CLIMATOLOGY, LOGISTIC, AUTO, MODEL, WITH_OUTLOOK)
        if name in first.chances
    ]
    ours = [name for name in shown if name in (MODEL, WITH_OUTLOOK)]
    return [
        Bars(
            "Score by lead (lower is better)",
            [f"day {result.lead}" for result in results],
            {_short(name): [_rps(result, name) for result in results] for name in shown},
            y_label="RPS",
        ),
        Curves(
            "Reliability",
            {_short(name): _reliability(results, name) for name in ours},
            diagonal=True,
            x_label="stated chance of a level or worse",
            y_label="how often it came true",
            note="Over all leads and levels. On the dashed line the chances mean what they say.",
        ),
        Confusion(
            f"Forecast level, day {first.lead}",
            [
                f"{level} {category.name}"
                for level, category in zip(levels, study.scale.categories, strict=True)
            ],
            metrics.confusion(first.grades, _called(first, MODEL), len(levels)),
        ),
        Bars(
            f"Days of each level that were called right, day {first.lead}",
            levels,
            {
                _short(name): metrics.accuracy_by_grade(first.grades, _called(first, name), len(levels))
                for name in (PERSISTENCE, *ours)
            },
            x_label="observed level",
            y_label="share",
        ),
    ]


def _reliability(results: list[HeldOut], name: str) -> tuple[np.ndarray, np.ndarray]:
    stated = np.concatenate([1 - result.chances[name].cumsum(axis=1)[:, :-1] for result in results]).ravel()
    came = np.concatenate([np.greater.outer(result.grades, range(5)) for result in results]).ravel()
    bins = (stated * RELIABILITY_BINS).astype(int).clip(0, RELIABILITY_BINS - 1)
    counts = np.bincount(bins)
    used = counts >= 5
    return np.bincount(bins, stated)[used] / counts[used], np.bincount(bins, came)[used] / counts[used]


def _polluted_grid(results: list[HeldOut]) -> Grid:
    rows = []
    for result in results:
        came = result.levels >= POLLUTED_LEVEL
        for name in filter(result.chances.__contains__, (MODEL, WITH_OUTLOOK, PERSISTENCE)):
            called = result.chances[name][:, POLLUTED_LEVEL - 1 :].sum(axis=1) >= 0.5
            shares = ((came & called).sum() / (total.sum() or nan) for total in (came, called))
            rows.append([name, result.lead, came.sum(), called.sum(), *shares])
    return Grid(
        f"Days of level {POLLUTED_LEVEL} or worse",
        ["forecaster", "day", "polluted days", "warnings", "recall", "precision"],
        rows,
        "A warning is a stated chance of one half or more. Recall is the share of polluted days that had "
        "one, and precision the share of warnings that came true.",
        {"recall": ".0%", "precision": ".0%"},
        highlight=MODEL,
    )


def _amounts(study: Study, results: list[HeldOut]) -> list[Chapter]:
    if results[0].predictions[0].pm25 is None:
        return []
    rows, series = [], []
    for result in results:
        known = ~np.isnan(result.pm25)
        median, low, high = np.array([each.pm25 for each in result.predictions if each.pm25])[known].T
        observed = result.pm25[known].clip(0)
        errors = (score(observed, median) for score in (metrics.rmse, metrics.mae, metrics.bias))
        rows.append([result.lead, *errors, metrics.coverage(observed, low, high)])
        series.append(
            TimeSeries(
                f"Day {result.lead}",
                pd.DatetimeIndex(result.dates)[known],
                {"observed": observed, "median": median},
                ("90% interval", low, high),
                y_label="µg/m³",
            )
        )
    columns = ["day", "RMSE", "MAE", "bias", "inside the 90% interval"]
    grid = Grid("Median PM2.5 in µg/m³, without an outlook", columns, rows, formats={columns[-1]: ".0%"})
    sections = [Chapter("PM2.5", [grid, series[0]])]
    if study.grade == "aqi":
        sections.append(Chapter("Primary pollutant", [_primary_grid(results)]))
    return sections


def _primary_grid(results: list[HeldOut]) -> Grid:
    rows = []
    for result in results:
        named = [POLLUTANTS.index(each.primary) for each in result.predictions if each.primary]
        counts = np.bincount(result.primary.astype(int))
        commonest = QUANTITIES[POLLUTANTS[counts.argmax()]].label
        rows.append(
            [result.lead, metrics.accuracy(result.primary, named), commonest, counts.max() / counts.sum()]
        )
    columns = ["day", "named right", "commonest", "its share"]
    return Grid(
        "The pollutant with the highest sub-index", columns, rows, formats=dict.fromkeys(columns[1::2], ".0%")
    )


def _facts(study: Study, card: ForecastCard) -> list[str]:
    names = [column.name for column in card.inputs]
    read = [
        QUANTITIES[name].label
        for name in (*POLLUTANTS, *WEATHER)
        if any(f"{name}_{term}" in names for term in ("24h", "24h_less_month", "day"))
    ]
    outlook = ", ".join(QUANTITIES[name].label for name in card.outlook)
    when = "after midnight, from whole days" if card.issue_hour == MIDNIGHT else f"at {card.issue_hour:02}:00"
    facts = [
        f"Method {card.method}, seed {card.seed}. It issues {when}, in {card.timezone}.",
        f"The scores come from a fit to the days before {study.date(study.split)}. The model file is a "
        f"second fit, to all {len(study.graded_days)} graded days from {study.first_day} to "
        f"{study.date(study.days - 1)}.",
        f"From the station it reads {', '.join(read)}.",
        f"From an outlook it reads {outlook}." if outlook else "It takes no weather outlook.",
    ]
    if card.auto_share:
        facts.append(
            f"Its forecast of PM2.5 is blended with auto, which has {card.auto_share:.0%} of the weight."
        )
    if card.merged:
        facts.append(
            f"It counts level {' and '.join(map(str, card.merged))} with the one below, as all scores do."
        )
    return facts


def _account(study: Study) -> list[str]:
    counts = study.table.dropped | study.findings
    return [*study.table.notes, *(f"{reason}: {count:,}" for reason, count in counts.items())] or [
        "Nothing was left out."
    ]


def _monthly_means(study: Study) -> Bars:
    days = pd.period_range(study.first_day, periods=study.days, freq="D")
    means = pd.Series(study.outcomes[:, 0]).groupby(days.strftime("%Y-%m")).mean()
    return Bars("Daily PM2.5, by month", list(means.index), {"PM2.5": means}, y_label="µg/m³")
