import json

import numpy as np
import pandas as pd
import pytest

from edgeaq.calibration.methods import Epa
from edgeaq.cli import main
from edgeaq.errors import UserError
from tests.calibration.stations import table
from trainer.calibration.assessment import assess
from trainer.metrics import rmse
from trainer.offline.calibrating import calibrate_table
from trainer.simulation import ZONE


def test_a_sound_model_is_scored_as_it_is_served_on_the_hours_that_it_has_not_seen(model, hours, later):
    result = assess(model, [table(hours)])
    served = calibrate_table(model, table(hours)).pm25[later.index]
    low, high = result.scores.rmse_range()
    assert low < result.scores.rmse() == pytest.approx(rmse(later.reference_pm25, served), abs=0.01)
    assert result.scores.rmse() < high < 1.5 * low
    assert result.report.verdict.startswith("The model is still good. On 480 hours that it had not seen")
    assert "covers April to May, with PM2.5 of" in result.report.verdict


@pytest.mark.parametrize(
    ("spoil", "opening"),
    [
        (lambda raw: raw * 1.4, "The model reads too high"),
        (lambda raw: raw * 0.55, "The model is worse than the raw sensor"),
        (np.random.default_rng(0).permutation, "Even calibrated"),
    ],
)
def test_a_model_that_no_longer_fits_is_told_so(model, later, spoil, opening):
    report = assess(model, [table(later.assign(pm25=spoil(later.pm25)))]).report
    assert (report.verdict.startswith(opening), report.tone == "good") == (True, False)


def test_a_score_on_the_training_hours_says_so(model, hours):
    report = assess(model, [table(hours.iloc[:900])]).report
    assert (report.tone, "within its own training period" in report.verdict) == ("fair", True)


def test_the_basis_must_fit(model, later):
    with pytest.raises(UserError, match="trained on cf1"):
        assess(model, [table(later, basis="atmospheric")])
    with pytest.raises(UserError, match="--basis"):
        assess(Epa(), [table(later)])


def test_the_command_takes_an_export_and_scores_the_stations_with_a_reference(later, tmp_path, capsys):
    path, page = tmp_path / "export.csv", tmp_path / "score.html"
    stations = {"roof": later, "far": (later * 3).drop(columns="reference_pm25")[["pm25"]]}
    pd.concat(stations, names=["station"]).round(2).to_csv(path)
    words = ["score", "epa", str(path), "--timezone", ZONE, "--basis", "cf1", "--json", "--out"]
    assert main([*words, str(page)]) == 0
    scores = json.loads(capsys.readouterr().out)["scores"]
    assert scores["raw_rmse"] == pytest.approx(rmse(later.reference_pm25, later.pm25), abs=0.01)
    assert ("coverage" in scores, "Score of epa" in page.read_text()) == (False, True)
    assert main([*words, str(path)]) == 2
