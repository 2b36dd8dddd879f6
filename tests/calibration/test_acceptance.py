"""A simulated batch: four sound units, and one of each fault."""

import json

import numpy as np
import pandas as pd
import pytest

from edgeaq.calibration.methods import load_calibration
from edgeaq.cli import main
from tests.calibration.stations import table
from trainer.calibration import pair_hours
from trainer.calibration.acceptance import accept_batch
from trainer.metrics import rmse
from trainer.offline.calibrating import calibrate_table
from trainer.simulation import ZONE

FAULTS = {
    "high": "reads 4 times",
    "low": "reads 0.26 times",
    "noise": "does not follow",
    "pinned": "in only 0% of the hours",
    "absent": "in only 50% of the hours",
}


@pytest.fixture(scope="module")
def batch(hours):
    frame, rng = hours.iloc[:336], np.random.default_rng(0)
    raws = {f"good {gain}": frame.pm25 * gain for gain in (0.92, 0.97, 1.03, 1.08)}
    raws |= {
        "high": frame.pm25 * 4,
        "low": frame.pm25 / 4,
        "noise": rng.permutation(frame.pm25),
        "pinned": 999.9,
    }
    return {name: frame.assign(pm25=raw) for name, raw in raws.items()} | {"absent": frame[:168]}


def test_each_bad_unit_is_rejected_and_does_not_spoil_the_shared_model(batch, hours, tmp_path, capsys):
    path, model = tmp_path / "batch.csv", tmp_path / "batch.onnx"
    pd.concat(batch, names=["station"]).round(2).to_csv(path)
    assert main(["accept", str(path), "--timezone", ZONE, "--out", str(model), "--json"]) == 0
    rows = {row["unit"]: row for row in json.loads(capsys.readouterr().out)}
    assert [name for name, row in rows.items() if row["result"] == "reject"] == list(FAULTS)
    assert [fault in rows[name]["why"] for name, fault in FAULTS.items()] == [True] * len(FAULTS)
    assert rows["good 1.08"]["slope"] / rows["good 0.92"]["slope"] == pytest.approx(1.08 / 0.92, abs=0.04)
    later = hours.iloc[336:500]
    calibrated = calibrate_table(load_calibration(model), table(later)).pm25
    assert rmse(later.reference_pm25, calibrated) < 0.15 * later.reference_pm25.mean()
    assert "The units" in model.with_suffix(".html").read_text()


def test_with_no_reference_the_units_judge_each_other(batch):
    result = accept_batch(
        {name: table(frame.drop(columns="reference_pm25")) for name, frame in batch.items()}
    )
    assert (set(result.faults), result.training) == (set(FAULTS), None)


def test_a_lone_unit_is_judged_by_the_targets(batch):
    frame = batch["good 0.97"]
    wander = np.repeat(np.random.default_rng(0).lognormal(0, 0.6, 14), 24)
    faults = accept_batch({"lone": table(frame.assign(pm25=frame.pm25 * wander))}).faults
    assert faults["lone"].startswith("misses the target for")


@pytest.mark.parametrize("bad", ["high", "noise"])
def test_between_two_units_the_reference_decides(batch, bad):
    assert list(pair_hours({name: table(batch[name]) for name in ("good 0.97", bad)}, None).left_out) == [bad]


def test_a_units_few_bad_days_are_dropped_and_the_unit_is_kept(hours):
    spoilt = hours.assign(pm25=hours.pm25.mask(hours.index >= hours.index[-48], hours.pm25 / 2))
    pairs = pair_hours([table(hours), table(hours), table(spoilt)], None)
    assert (pairs.left_out, pairs.frame.groupby("unit").size().tolist()) == ({}, [1440, 1440, 1392])
