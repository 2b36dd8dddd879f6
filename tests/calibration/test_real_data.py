"""Public co-locations, in the files that their users had."""

from dataclasses import replace

import pandas as pd
import pytest

from edgeaq.calibration.methods import CalibrationCard, Trained
from edgeaq.errors import UserError
from edgeaq.models.model import Model
from edgeaq.times import HOUR
from trainer.calibration import pair_hours, train_calibration
from trainer.metrics import rmse
from trainer.offline.calibrating import calibrate_table
from trainer.tables import TableOptions, read_table, read_units


def read(folder, zone, sensor, reference, columns=({}, {}), **reference_options):
    units = read_units(sorted(folder.glob(sensor)), TableOptions(zone, columns[0]))
    return units, read_table(
        sorted(folder.glob(reference)), TableOptions(zone, columns[1], **reference_options)
    )


def test_two_purpleairs_in_virginia_are_five_hours_off_their_monitor(real_data):
    tables = read(real_data / "exports/virginia_purpleair", "America/New_York", "159*", "deq*")
    training = train_calibration(*tables)
    assert training.report.figures["clock_offset_hours"] == 5
    assert training.card.basis == "cf1"
    assert training.scores.rmse() < 0.8 * training.scores.rmse("mlr")


def test_a_sensor_in_kampala_is_an_hour_off_its_monitor(real_data):
    columns = {"pm25": "field1"}, {"pm25": "ConcHR"}
    tables = read(
        real_data / "exports/kampala_airqo", "Africa/Kampala", "AQ*", "MUK*", columns, hour_ending=False
    )
    assert pair_hours(*tables).alignment.shift == -HOUR


def test_a_sensor_in_brazil_is_unrelated_to_its_monitor(real_data):
    with pytest.raises(UserError, match="unrelated"):
        pair_hours(*read(real_data / "exports/brazil_multisensor", "America/Sao_Paulo", "PMS*", "BAM*"))


@pytest.fixture(scope="module")
def cumcm(real_data):
    return read_table([real_data / "colocation/cumcm.csv"], TableOptions("Asia/Shanghai"))


def test_a_model_of_hours_does_as_well_on_minutes(real_data, cumcm):
    start, end = pd.Timestamp("2019-03-01", tz="UTC"), pd.Timestamp("2019-03-29", tz="UTC")
    training = train_calibration([replace(cumcm, frame=cumcm.frame[:start])], method="ga-bp")
    model = Trained(Model(training.content, CalibrationCard))
    minutes = read_table([real_data / "exports/cumcm/station_minutes.csv.gz"], TableOptions("Asia/Shanghai"))
    hourly = [
        calibrate_table(model, replace(table, frame=table.frame[start:end])).pm25.resample("h").mean()
        for table in (cumcm, minutes)
    ]
    truth, from_hours, from_minutes = (
        pd.concat([cumcm.frame.reference_pm25, *hourly], axis=1, sort=True).dropna().T.values
    )
    assert rmse(truth, from_minutes) == pytest.approx(rmse(truth, from_hours), rel=0.05)


@pytest.mark.parametrize("target", ["pm10", "no2"])
def test_other_pollutants_are_calibrated_alike(cumcm, target):
    training = train_calibration([cumcm], target=target, method="ga-bp")
    result = calibrate_table(Trained(Model(training.content, CalibrationCard)), cumcm)
    assert list(result) == [f"{target}_raw", target, f"{target}_low", f"{target}_high", "flags"]
    assert training.scores.rmse() < 0.8 * training.scores.rmse("raw")
