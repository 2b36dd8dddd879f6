from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest

from edgeaq.cli import main
from trainer.comparison import compare_grades
from trainer.forecast.methods import METHODS
from trainer.forecast.study import prepare
from trainer.simulation import ZONE, simulate
from trainer.tables import Table

END = pd.Timestamp("2026-06-01", tz=ZONE)


def hurried(classifier, seed):
    estimator = classifier(seed)
    few = {"particles": 4, "steps": 2, "iterations": 30}
    return estimator.set_params(**{name: few[name] for name in few.keys() & estimator.get_params()})


@pytest.fixture
def short_searches(monkeypatch):
    for name, method in METHODS.items():
        if method.classifier:
            monkeypatch.setitem(
                METHODS, name, replace(method, classifier=partial(hurried, method.classifier))
            )


def daily_study(pm25):
    days = pd.date_range(end=END, periods=len(pm25), freq="D").tz_convert("UTC")
    return prepare(Table(pd.DataFrame({"pm25": pm25}, days), zone=ZONE, daily=True), "cn-2026")


def by_method(grid):
    return {row["method"]: row for row in grid.figures()["rows"]}


def test_calibrations_are_ranked_by_their_error_on_later_hours(tmp_path, capsys):
    simulation = simulate(20, END)
    simulation.station.to_csv(tmp_path / "station.csv")
    simulation.reference.shift(freq="8h").to_csv(tmp_path / "reference.csv")
    files = [str(tmp_path / "station.csv"), "--reference", str(tmp_path / "reference.csv")]
    assert main(["compare", *files, "--timezone", ZONE]) == 0

    title, table, note = capsys.readouterr().out.strip().split("\n\n")
    errors = {name: float(rmse) for name, rmse, *_ in map(str.split, table.splitlines()[2:])}
    assert "2026-05-27 to 2026-05-31" in title
    assert "moved by -8 h" in " ".join(note.split())
    assert errors.keys() >= {"ga-bp", "paper-ga-bp", "bp", "mlr", "forest", "epa", "raw"}
    assert list(errors.values()) == sorted(errors.values())
    assert errors["paper-ga-bp"] < errors["raw"] / 2


@pytest.mark.usefixtures("short_searches")
def test_on_days_of_pure_chance_labels_are_right_and_no_forecast_is():
    forecasts, labels = compare_grades(daily_study(np.random.default_rng(0).choice([20.0, 90, 130], 200)))
    baselines = {"logistic regression", "KNN", "plain BP", "SVM", "plain FNN"}
    assert by_method(forecasts).keys() >= {
        "bfgs-bp",
        "paper-bfgs-bp",
        "impmspso-fnn",
        "persistence",
        "auto (no training)",
        *baselines,
    }
    assert "pso-svm" not in by_method(forecasts)
    assert by_method(labels).keys() == {"pso-svm", *baselines}
    assert max(row["accuracy"] for row in by_method(forecasts).values()) < 0.55
    assert min(row["accuracy"] for row in by_method(labels).values()) > 0.95
    scores = [row["RPS"] for row in by_method(forecasts).values()]
    assert scores == sorted(scores)


def test_a_method_with_nothing_to_learn_is_left_out_with_the_reason():
    (forecasts,) = compare_grades(daily_study(np.random.default_rng(0).uniform(5, 30, 100)))
    assert "bfgs-bp" in by_method(forecasts)
    assert "paper-bfgs-bp is left out: " in forecasts.note


@pytest.mark.parametrize(
    ("options", "message"),
    [([], "add --reference FILE"), (["--scale", "cn-2026", "--target", "o3"], "not both")],
)
def test_it_must_be_told_which_kind_to_compare(tmp_path, capsys, options, message):
    simulate(2, END).station.to_csv(tmp_path / "station.csv")
    assert main(["compare", str(tmp_path / "station.csv"), *options]) == 2
    assert message in capsys.readouterr().err
