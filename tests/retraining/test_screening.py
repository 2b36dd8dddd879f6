"""The new data is judged before the new model."""

import numpy as np
import pandas as pd
import pytest

from edgeaq.calibration.methods import load_calibration
from edgeaq.storage.marks import StoredMark, editing_marks
from edgeaq.times import DAY, HOUR
from tests.retraining.conftest import colocation, job, save, store
from trainer.calibration.assessment import training_period
from trainer.retraining.screening import is_doubtful

FAULT_FROM = 14 * 24
MLR = 'method = "mlr"'


def spoiled(column, spoil):
    hours = colocation(drift=1)
    hours.loc[hours.index[FAULT_FROM:], column] = spoil(hours[column].to_numpy()[FAULT_FROM:])
    return hours


@pytest.mark.parametrize(
    ("column", "spoil", "advice"),
    [
        ("reference_pm25", lambda values: values / 2, "--trust-data"),
        ("reference_pm25", lambda values: 3.0, "stuck at one value"),
        ("reference_pm25", np.random.default_rng(0).permutation, "--trust-data"),
        ("pm25", lambda values: values * 3, "--trust-data"),
    ],
)
def test_weeks_of_a_faulty_monitor_or_sensor_replace_nothing(retrain, roof, old_model, column, spoil, advice):
    save(spoiled(column, spoil), roof.with_suffix(".csv"))
    status, summary = retrain(job())
    assert (status, summary.splitlines()[-1], roof.read_bytes()) == (1, "1 held", old_model)
    assert advice in summary


def test_the_operator_can_vouch_for_doubted_data(retrain, roof):
    save(spoiled("pm25", lambda values: values * 3), roof.with_suffix(".csv"))
    assert retrain(job(more=MLR), "--trust-data")[1].endswith("1 replaced\n")


def test_one_broken_unit_is_left_out_and_named(retrain, roof, old_model):
    for name, hours in {
        "": colocation(drift=1),
        "2": colocation(drift=4),
        "3": colocation(drift=1.05),
    }.items():
        save(hours, roof.with_name(f"roof{name}.csv"))
    status, summary = retrain(job(more=MLR))
    assert (status, roof.read_bytes()) == (0, old_model)
    assert "without unit 2 of the files, which reads" in summary


def test_a_swapped_sensor_is_not_judged_by_the_model_of_the_old_one(retrain, tmp_path, old_model):
    hours = colocation(drift=3)
    store(tmp_path, "roof", hours)
    (tmp_path / "roof.onnx").write_bytes(old_model)
    assert retrain(source='calibration = "{station}.onnx"')[1].endswith("1 held\n")
    swapped = int(hours.index[FAULT_FROM].timestamp())
    with editing_marks(tmp_path / "state") as marks:
        marks.append(
            StoredMark(station="roof", kind="swap", start=swapped, end=swapped, reason="", recorded=swapped)
        )
    assert retrain(source='calibration = "{station}.onnx"')[1].endswith("1 replaced\n")
    assert training_period(load_calibration(tmp_path / "roof.onnx").card)[0] == swapped


def test_a_period_that_was_struck_out_is_not_learned_from(retrain, tmp_path):
    hours = spoiled("reference_pm25", lambda values: values / 2)
    store(tmp_path, "roof", hours)
    start = int(hours.index[FAULT_FROM].timestamp())
    with editing_marks(tmp_path / "state") as marks:
        marks.append(StoredMark("roof", "invalid", start, start + 40 * DAY, "the monitor leaked", start))
    assert retrain(f'[[retrain.job]]\nmodel = "{{station}}.onnx"\n{MLR}')[1].endswith("1 replaced\n")
    assert training_period(load_calibration(tmp_path / "roof.onnx").card)[1] < start


def doubted_days(gains):
    """The days that are doubted when the reference is each day's gain times the model's value."""
    modelled = np.random.default_rng(0).uniform(20, 60, 24 * len(gains))
    hours = pd.DataFrame(
        {"reference": modelled * np.repeat(gains, 24), "unit": 0}, np.arange(len(modelled)) * HOUR
    )
    return sorted(set(hours.index[is_doubtful(hours, modelled, "pm25")] // DAY))


def test_a_fault_that_was_mended_costs_its_own_days_alone():
    assert doubted_days([1] * 30 + [0.5] * 10 + [1] * 30) == list(range(30, 40))


def test_slow_ageing_is_believed_however_far_it_goes():
    assert doubted_days(np.geomspace(1, 2.5, 200)) == []
