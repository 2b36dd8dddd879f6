"""One function for each experiment, which yields its tables."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from time import process_time
from typing import Any

import numpy as np
import pandas as pd
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import train_test_split

from benchmarks.papers import data
from edgeaq.quantities import POLLUTANTS, WEATHER
from trainer import metrics
from trainer.estimators import (
    BFGSBPClassifier,
    BPClassifier,
    BPRegressor,
    FuzzyNetworkClassifier,
    GABPRegressor,
    PSOSVMClassifier,
)
from trainer.estimators.baselines import CLASSIFIERS, plain_svm
from trainer.optimizers import SWARMS
from trainer.report import Grid

Split = tuple[pd.DataFrame, pd.DataFrame]
Models = Mapping[str, Callable[[int], Any] | str]  # an estimator from a seed, or a column taken as it is
Scores = Callable[[pd.Series, np.ndarray, pd.Series], dict[str, float]]  # observed, predicted, trained on

TEST_FUNCTIONS = {  # and the usual half-width of each one's box
    "Sphere": (lambda x: (x**2).sum(axis=1), 100),
    "Rastrigin": (lambda x: (x**2 - 10 * np.cos(2 * np.pi * x) + 10).sum(axis=1), 5.12),
    "Ackley": (
        lambda x: (
            20
            + np.e
            - 20 * np.exp(-0.2 * (x**2).mean(axis=1) ** 0.5)
            - np.exp(np.cos(2 * np.pi * x).mean(axis=1))
        ),
        32,
    ),
}


def ga_bp(folder: Path) -> Iterator[Grid]:
    hours = data.cumcm(folder)

    def papers_sample(seed: int) -> Split:
        deciles = pd.qcut(hours["reference_pm25"], 10)
        return train_test_split(hours, train_size=80, test_size=30, stratify=deciles, random_state=seed)

    def scores(observed: pd.Series, predicted: np.ndarray, trained_on: pd.Series) -> dict[str, float]:
        return {
            "MAPE %": metrics.mape(observed, predicted),
            "scaled MSE": metrics.scaled_mse(observed, predicted, trained_on),
            "RMSE": metrics.rmse(observed, predicted),
        }

    models: Models = {
        "GA-BP": _seeded(GABPRegressor),
        "BP": _seeded(BPRegressor),
        "GA-BP without PCA": _seeded(GABPRegressor, components=None),
        "linear regression": lambda seed: LinearRegression(),
        "raw sensor": "pm25",
    }
    run = partial(_run, models, [*POLLUTANTS, *WEATHER], "reference_pm25", scores)
    yield run("GA-BP: 80 stratified hours, tested on 30 others", papers_sample, seeds=50)
    yield run(
        "GA-BP: the first 70% of hours, tested on the rest", lambda seed: _by_time(hours, 0.7), seeds=10
    )


def bfgs_bp(folder: Path) -> Iterator[Grid]:
    days = pd.concat(map(data.with_next_grade, data.zhejiang(folder))).sort_index(kind="stable")
    rivals = {name: CLASSIFIERS[name] for name in ("plain BP", "logistic regression", "KNN")}
    splits = {
        "a random 70% of days": lambda seed: train_test_split(days, train_size=0.7, random_state=seed),
        "the first 70% of days": lambda seed: _by_time(days, 0.7),
    }
    for day, target, naive in (("same", "grade", {}), ("next", "next_grade", {"persistence": "grade"})):
        models: Models = {"BFGS-BP": _seeded(BFGSBPClassifier), **rivals, **naive}
        for name, split in splits.items():
            title = f"BFGS-BP, the {day} day's grade: {name}, tested on the rest"
            yield _run(models, [*POLLUTANTS, "aqi"], target, _label_scores, title, split, seeds=10)


def pso_svm(folder: Path) -> Iterator[Grid]:
    days = data.beijing(folder)
    days["grade"] = (days["grade"] - 1).clip(0, 3)  # the paper's four classes

    def papers_sample(seed: int) -> Split:
        counts = enumerate((60, 60, 10, 20))
        train = pd.concat(days[days["grade"] == grade].sample(n, random_state=seed) for grade, n in counts)
        return train, days.drop(train.index)

    kernels = {
        f"SVM, {name}": lambda seed, name=name: plain_svm(name)
        for name in ("rbf", "poly", "linear", "sigmoid")
    }
    run = partial(_run, inputs=list(POLLUTANTS), target="grade", scores=_label_scores, seeds=20)
    models: Models = {"PSO-SVM": _seeded(PSOSVMClassifier), **kernels}
    yield run(
        kernels,
        title="SVM kernels: fit to the 150 training days",
        split=lambda seed: (papers_sample(seed)[0],) * 2,
    )
    yield run(models, title="PSO-SVM: 60/60/10/20 days by class, tested on the rest", split=papers_sample)
    yield run(
        models,
        title="PSO-SVM: the first 150 days, tested on the rest",
        split=lambda seed: (days[:150], days[150:]),
    )


def impmspso_fnn(folder: Path) -> Iterator[Grid]:
    days = data.shanghai(folder)
    days = data.with_next_grade(days.assign(grade=days["grade"].clip(upper=4)))  # the paper's five classes
    split = days["2015-01-01":"2017-09-25"], days["2017-10-14":"2018-10-30"]

    def scores(observed: pd.Series, predicted: np.ndarray, trained_on: pd.Series) -> dict[str, float]:
        recalls = 100 * metrics.accuracy_by_grade(observed, predicted, 5)
        by_level = {f"level {grade + 1} %": recall for grade, recall in enumerate(recalls)}
        return {
            "accuracy %": 100 * metrics.accuracy(observed, predicted),
            "mean of levels %": recalls.mean(),
            **by_level,
        }

    models: Models = {
        "IMPMSPSO-FNN": _seeded(FuzzyNetworkClassifier),
        "MPMSPSO-FNN": _seeded(FuzzyNetworkClassifier, swarm="mpmspso"),
        "IMPMSPSO-BP": _seeded(BPClassifier, hidden=15, epochs=10, swarm="impmspso"),
        "FNN": CLASSIFIERS["plain FNN"],
        "BP": _seeded(BPClassifier, hidden=15, epochs=10),
        "logistic regression": CLASSIFIERS["logistic regression"],
        "persistence": "grade",
        "commonest grade": lambda seed: DummyClassifier(),
    }
    title = "IMPMSPSO-FNN, the next day's grade: the paper's dates"
    yield _run(models, [*POLLUTANTS, *WEATHER], "next_grade", scores, title, lambda seed: split, seeds=5)


def swarms(folder: Path) -> Iterator[Grid]:
    rows = [
        [
            name.upper(),
            *(
                _spread([swarm(function, 30, -bound, bound, seed=seed).cost for seed in range(15)])
                for function, bound in TEST_FUNCTIONS.values()
            ),
        ]
        for name, swarm in SWARMS.items()
    ]
    yield Grid(
        "The swarms: 30 dimensions, 100 particles, 100 steps (15 seeds)", ["swarm", *TEST_FUNCTIONS], rows
    )


EXPERIMENTS = {
    "ga-bp": ga_bp,
    "bfgs-bp": bfgs_bp,
    "pso-svm": pso_svm,
    "impmspso-fnn": impmspso_fnn,
    "swarms": swarms,
}


def _run(
    models: Models,
    inputs: list[str],
    target: str,
    scores: Scores,
    title: str,
    split: Callable[[int], Split],
    seeds: int,
) -> Grid:
    rows = []
    for name, model in models.items():
        runs = []
        for seed in range(seeds):
            train, test = split(seed)
            started = process_time()
            fitted = None if isinstance(model, str) else model(seed).fit(train[inputs], train[target])
            seconds = process_time() - started
            predicted = test[model] if fitted is None else fitted.predict(test[inputs])
            runs.append(scores(test[target], predicted, train[target]) | {"CPU s": seconds})
        figures = pd.DataFrame(runs)
        seconds = figures.pop("CPU s").mean()
        rows.append([name, *(_spread(figures[column]) for column in figures), seconds])
    sizes = f"({len(train)} and {len(test)} rows, {seeds} seeds)"
    return Grid(f"{title} {sizes}", ["model", *figures, "CPU s"], rows)


def _seeded(estimator: type, **settings: Any) -> Callable[[int], Any]:
    return lambda seed: estimator(random_state=seed, **settings)


def _by_time(rows: pd.DataFrame, share: float) -> Split:
    earlier = rows.index < rows.index[int(share * len(rows))]
    return rows[earlier], rows[~earlier]


def _label_scores(observed: pd.Series, predicted: np.ndarray, trained_on: pd.Series) -> dict[str, float]:
    return {
        "accuracy %": 100 * metrics.accuracy(observed, predicted),
        "MSE": metrics.rmse(observed, predicted) ** 2,
        "R²": metrics.r2(observed, predicted),
    }


def _spread(values: Any) -> str:
    mean, deviation = np.mean(values), np.std(values, ddof=1)
    digits = 1 if abs(mean) >= 10 or mean == 0 else 2 if abs(mean) >= 1 else 3
    return f"{mean:.{digits}f} ± {deviation:.{digits}f}"
