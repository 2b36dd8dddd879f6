"""Each paper's method, from a simulated table through its model file to the daemon's messages."""

import numpy as np
import pandas as pd
import pytest

from edgeaq.calibration.methods import load_calibration
from edgeaq.forecast import load_forecast
from tests.core.bench import MIDNIGHT, Bench
from tests.test_comparison import END, daily_study, short_searches  # noqa: F401
from trainer.calibration import train_calibration
from trainer.forecast.training import train_forecast
from trainer.metrics import rmse
from trainer.simulation import ZONE, simulate
from trainer.tables import Table


def serving(method, tmp_path):
    """A station that has had a day of 90 µg/m³ (level 3), where days run 20, 90, 130, 20 and so on."""
    days = np.tile([20.0, 90, 130], 40) + np.random.default_rng(0).uniform(-5, 5, 120)
    trained = train_forecast(daily_study(days), method)
    assert "Convergence" in trained.report.json()
    (tmp_path / "model.onnx").write_bytes(trained.content)
    bench = Bench(forecast=load_forecast(tmp_path / "model.onnx"))
    bench.fill(MIDNIGHT, 25, pm25=90)
    return bench


@pytest.mark.parametrize("method", ["paper-ga-bp", "bp"])
def test_a_papers_calibration_corrects_later_readings(method, tmp_path):
    simulation = simulate(16, END)
    earlier, later = simulation.station[:-144], simulation.station[-144:]
    training = train_calibration(
        [Table(earlier, zone=ZONE)], Table(simulation.reference, zone=ZONE), method=method
    )
    (tmp_path / "model.onnx").write_bytes(training.content)
    bench = Bench(calibrations=(load_calibration(tmp_path / "model.onnx"),))

    answers = pd.DataFrame(
        [bench.send(time.timestamp(), **row) for time, row in later.iterrows()], later.index
    )
    hourly, truth = answers[["pm25", "pm25_raw"]].resample("h").mean(), simulation.reference.pm25[-24:]
    assert answers.model.str.startswith(f"{method}-").all()
    assert (answers.pm25_low < answers.pm25_high).all()
    assert rmse(truth, hourly.pm25) < rmse(truth, hourly.pm25_raw) / 2


@pytest.mark.usefixtures("short_searches")
@pytest.mark.parametrize("method", ["paper-bfgs-bp", "impmspso-fnn"])
def test_a_papers_forecast_is_issued_at_midnight_for_the_day_that_begins(method, tmp_path):
    *_, message = serving(method, tmp_path).published("/forecast")  # auto serves the first hours
    assert message["model"].startswith(method)
    assert message["issued"] == "2026-06-02T00:00:00+08:00"
    assert [(day["date"], day["level"]) for day in message["days"]] == [("2026-06-02", 4)]


@pytest.mark.usefixtures("short_searches")
def test_pso_svm_labels_the_finished_day_and_is_never_a_forecast(tmp_path):
    bench = serving("pso-svm", tmp_path)
    (message,) = bench.published("/label")
    assert [(day["date"], day["level"]) for day in message["days"]] == [("2026-06-01", 3)]
    assert not any(each["model"].startswith("pso-svm") for each in bench.published("/forecast"))
