"""Sensors whose response in smoke or winter differs from the one that they showed in training."""

import numpy as np
import pandas as pd
import pytest

from tests.calibration.stations import END, table
from trainer.calibration import train_calibration
from trainer.offline.calibrating import calibrate_table


def summer(gain, offset=0.0, smoky_hours=0, basis=None):
    """A model of a clean, warm month, in which the truth is a line of the raw value."""
    rng, count = np.random.default_rng(0), 720
    raw = rng.lognormal(3, 0.4, count)
    raw[rng.choice(count, smoky_hours, replace=False)] = rng.uniform(300, 400, smoky_hours)
    frame = pd.DataFrame(
        {"pm25": raw, "temperature": rng.uniform(20, 30, count), "humidity": rng.uniform(30, 70, count)},
        pd.date_range(end=END, periods=count, freq="h"),
    ).assign(reference_pm25=gain * raw + offset + rng.normal(0, 1, count))
    return train_calibration([table(frame, basis=basis)], method="mlr").calibration


def answer(model, pm25, temperature=25.0):
    reading = pd.DataFrame({"pm25": pm25, "temperature": temperature, "humidity": 50.0}, [END])
    return calibrate_table(model, table(reading)).iloc[0]


@pytest.fixture(scope="module")
def model():
    return summer(0.7)


def test_usual_air_gets_the_fitted_value(model):
    assert answer(model, 25).pm25 == pytest.approx(17.5, abs=0.2)


def test_unseen_smoke_is_not_corrected_down_and_the_interval_holds_both_possibilities(model):
    result = answer(model, 300)
    assert result.pm25 == pytest.approx(300)
    assert result.pm25_low < 0.7 * 300 < 300 < result.pm25_high


def test_the_value_rises_with_the_raw_one_without_a_jump(model):
    steps = np.diff([answer(model, raw).pm25 for raw in range(0, 300, 5)])
    assert 3 < steps.min() < steps.max() < 10


def test_an_upward_correction_is_kept_in_smoke_and_in_winter():
    assert answer(summer(1.6), 300, temperature=0).pm25 == pytest.approx(480, rel=0.01)


def test_another_season_goes_half_way_to_the_raw_value(model):
    assert answer(model, 25, temperature=0).pm25 == pytest.approx(25 * 0.85, abs=0.5)


def test_smoke_that_training_saw_weakens_the_lean():
    assert answer(summer(0.7, smoky_hours=30), 300).pm25 == pytest.approx(210 + 90 * 48 / 78, rel=0.01)
    assert answer(summer(0.7, smoky_hours=100), 300).pm25 == pytest.approx(210, rel=0.01)


def test_cf1_values_go_on_at_their_known_slope_however_flat_clean_air_made_the_fit():
    model = summer(0.2, offset=4, basis="cf1")
    assert answer(model, 100).pm25 - answer(model, 60).pm25 == pytest.approx(0.524 * 40, rel=0.01)
    assert answer(model, 500).pm25 == pytest.approx(0.524 * 500, rel=0.01)
