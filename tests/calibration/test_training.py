import json

import msgspec
import numpy as np
import pandas as pd
import pytest

from edgeaq.calibration.methods import CalibrationCard, Trained
from edgeaq.errors import UserError
from edgeaq.models.model import Model
from tests.calibration.stations import END, colocation, table
from trainer.calibration import train_calibration
from trainer.calibration.sensor_targets import judge
from trainer.metrics import coverage, rmse
from trainer.offline.calibrating import calibrate_table
from trainer.simulation import simulate


def served(model, frame, **options):
    return calibrate_table(model, table(frame, basis="cf1"), **options)


def test_beats_a_regression_on_held_out_hours_and_says_so(training):
    scores = training.card.scores
    assert scores["rmse"] < 0.7 * scores["mlr_rmse"] < scores["raw_rmse"]
    assert training.card.method.startswith("ga-bp")
    assert training.report.verdict.startswith("The calibration works.")


def test_the_card_describes_the_model(training):
    card = training.card
    assert (card.target, card.basis, card.timezone) == ("pm25", "cf1", "Asia/Shanghai")
    assert card.period == ("2026-03-02T08:00:00+08:00", "2026-04-11T08:00:00+08:00")
    assert {each.name: each.unit for each in card.inputs}.items() >= {
        "pm25": "µg/m³",
        "humidity": "%",
    }.items()


def test_the_report_holds_the_comparison_and_the_sensor_targets(training):
    sections = json.loads(training.report.json())["sections"]
    methods = {row["method"] for row in sections["Beside other methods"][0]["rows"]}
    assert methods >= {"calibrated", "raw", "epa", "linear", "mlr", "forest"}
    targets = {row["figure"]: row for row in sections["Daily means"][0]["rows"]}
    assert (targets["RMSE"]["raw result"], targets["RMSE"]["calibrated result"]) == (False, True)


def test_nothing_that_is_scored_has_seen_the_held_out_reference(hours):
    honest = hours.iloc[:400]
    doubled = honest.assign(reference_pm25=honest.reference_pm25 * np.where(np.arange(400) < 300, 1, 2))
    first, second = (train_calibration([table(frame)]).scores for frame in (honest, doubled))
    np.testing.assert_equal(first.guesses, second.guesses)
    pd.testing.assert_series_equal(first.hours.high, second.hours.high)


def test_the_seed_decides_the_file(hours):
    units = [table(hours.iloc[:130])]
    contents = [train_calibration(units, method="ga-bp", seed=seed).content for seed in (1, 1, 2)]
    assert contents[0] == contents[1] != contents[2]


def test_the_simple_model_ships_when_it_wins(hours):
    frame = hours.iloc[:400].assign(reference_pm25=lambda f: 0.6 * f.pm25 - 0.2 * f.humidity + 20)
    assert train_calibration([table(frame)]).card.method == "mlr"


def test_a_sensor_from_which_nothing_can_be_learned_is_refused(hours):
    """The sensor reads high at first, and a little low in all the hours on which a fit is tried."""
    frame = hours.iloc[:200].assign(
        pm25=hours.reference_pm25[:200] * np.where(np.arange(200) < 90, 1.5, 0.98)
    )
    with pytest.raises(UserError, match="nothing can be learned"):
        train_calibration([table(frame[["pm25", "reference_pm25"]])], method="linear")


def test_a_model_that_loses_to_the_raw_sensor_is_shrunk_until_it_does_no_harm(hours):
    """The sensor reads twice the truth, until it mends itself for the last quarter of the hours."""
    frame = hours.iloc[:400]
    frame = frame.assign(pm25=frame.reference_pm25 * np.where(np.arange(400) < 300, 2, 1.1))
    training, later = train_calibration([table(frame)], method="linear"), frame.iloc[300:]
    assert training.scores.rmse() > 2 * training.scores.rmse("raw")
    assert training.card.correction_share == pytest.approx(0.37, abs=0.02)  # a little over twice 0.1 / 0.55
    assert "only 37% of its correction" in training.report.verdict
    assert rmse(later.reference_pm25, served(training.calibration, later).pm25) < training.scores.rmse("raw")
    assert not training.card.is_harmful
    assert msgspec.structs.replace(training.card, correction_share=None).is_harmful


def test_serving_gives_what_the_report_scored(hours):
    frame = hours.iloc[:400]
    scored = train_calibration([table(frame)], method="ga-bp").scores
    shipped = train_calibration([table(frame.iloc[:300])], method="ga-bp").content
    values = served(Trained(Model(shipped, CalibrationCard)), frame).pm25.iloc[300:]
    assert values.to_numpy() == pytest.approx(scored.guesses["calibrated"], abs=0.011)


def test_the_interval_holds_most_later_hours(model, later):
    result = served(model, later)
    assert coverage(later.reference_pm25, result.pm25_low, result.pm25_high) > 0.85
    assert (result.pm25_high - result.pm25_low).mean() < 0.7 * result.pm25.mean()


def test_finer_readings_give_the_same_hourly_means(model, later):
    readings = simulate(60, END).station.loc[later.index[0] :]
    fine, hourly = served(model, readings).pm25.resample("h").mean(), served(model, later).pm25
    assert rmse(later.reference_pm25, fine) == pytest.approx(rmse(later.reference_pm25, hourly), rel=0.05)


def test_a_station_with_no_past_gets_a_good_value(model, later):
    lone = later.iloc[::12]
    assert rmse(lone.reference_pm25, served(model, lone).pm25) < 0.2 * rmse(lone.reference_pm25, lone.pm25)


def test_missing_climate_gives_a_flagged_fallback_with_a_wider_interval(model, later):
    full, blind = served(model, later), served(model, later.drop(columns=["humidity", "temperature"]))
    assert blind["flags"].str.contains("fallback").all()
    assert not full["flags"].str.contains("fallback").any()
    assert rmse(later.reference_pm25, blind.pm25) < 0.4 * rmse(later.reference_pm25, later.pm25)
    assert (blind.pm25_high - blind.pm25_low).mean() > 1.2 * (full.pm25_high - full.pm25_low).mean()


def test_inputs_beyond_training_are_flagged_and_values_are_never_negative(model, hours):
    result = served(model, hours.iloc[:3].assign(pm25=[-10, 30, 2000]))
    assert result["flags"].tolist() == ["outside_training", "", "outside_training"]
    assert result.pm25.iloc[0] == result.pm25_low.iloc[0] == 0
    assert result.pm25.iloc[2] > 700


def test_a_spike_does_not_haunt_the_hours_after_it(model, later):
    spiked = later.assign(pm25=later.pm25.mask(later.index == later.index[50], 2000))
    assert (served(model, spiked).pm25 / served(model, later).pm25).iloc[51:].max() < 1.5


def test_a_faulty_reading_keeps_its_row_and_raw_value(model, hours):
    row = served(model, hours.iloc[:30].assign(pm25=37.0)).iloc[-1]
    assert (row.pm25_raw, row["flags"]) == (37, "stuck")
    assert np.isnan(row.pm25)


def test_a_saturated_sensor_is_calibrated_as_heavy_smoke(model, hours):
    row = served(model, hours.iloc[:1].assign(pm25=999.9)).iloc[0]
    assert "saturated" in row["flags"]
    assert row.pm25 > 500


def test_a_model_never_takes_the_other_basis_silently(model, later):
    with pytest.raises(UserError, match=r"trained on cf1 PM2\.5 and the file holds atmospheric"):
        calibrate_table(model, table(later, basis="atmospheric"))
    assert calibrate_table(model, table(later))["flags"].str.contains("basis_unstated").all()
    both = table(later.assign(pm25_cf1=later.pm25, pm25=0.7 * later.pm25), basis="atmospheric")
    assert calibrate_table(model, both).pm25.equals(served(model, later).pm25)


def test_following_undoes_drift_using_only_hours_that_were_published(model):
    drifted = colocation(days=60, drift_per_year=-3).iloc[-240:]
    monitor = drifted[["reference_pm25"]]
    alone, followed = served(model, drifted), served(model, drifted, reference=table(monitor))
    assert rmse(drifted.reference_pm25, followed.pm25) < 0.35 * rmse(drifted.reference_pm25, alone.pm25)
    assert followed["flags"].str.contains("following").tolist()[:3] == [False, False, True]
    blinkered = served(model, drifted.iloc[:100], reference=table(monitor.iloc[:98]))
    assert blinkered.to_numpy().tolist() == followed.iloc[:100].to_numpy().tolist()


def test_sensor_targets_accept_either_the_absolute_or_the_relative_error():
    index = pd.MultiIndex.from_product([[0, 1], range(3)])
    reference = pd.Series([50.0, 100, 150] * 2, index)
    results = judge(reference + np.repeat([10, 14], 3), reference)
    assert results["RMSE"] == (pytest.approx(12.17, abs=0.01), True)
    assert results["intercept"] == (pytest.approx(12), False)
    assert results["SD between units"] == (pytest.approx((24 / 5) ** 0.5), True)
