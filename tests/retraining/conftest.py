"""A simulated sensor that reads 60% higher from its third week on, and a model from before that."""

import pandas as pd
import pytest

from edgeaq.cli import main
from tests.processes import write_config
from trainer.calibration import train_calibration
from trainer.simulation import ZONE, simulate
from trainer.tables import Table, write_csv

END = pd.Timestamp("2024-06-01", tz=ZONE)


def colocation(seed=0, drift=1.6, days=44):
    simulation = simulate(days, END, seed, drift_per_year=0)
    hours = simulation.station[["pm25", "temperature", "humidity"]].resample("h").mean()
    hours.iloc[14 * 24 :, 0] *= drift
    return hours.assign(reference_pm25=simulation.reference["pm25"]).round(2).tz_convert("UTC")


def model_of(hours):
    return train_calibration([Table(hours, zone=ZONE)], method="linear").content


def save(frame, path):
    with path.open("w") as file:
        write_csv(frame, ZONE, file)


@pytest.fixture(scope="session")
def old_model():
    return model_of(colocation()[: 14 * 24])


@pytest.fixture
def retrain(tmp_path, capsys):
    """Runs the job on a config with further tables. Gives its exit status and its summary."""

    def retrain(tables="", *words, source=""):
        config = write_config(tmp_path, "mqtt://127.0.0.1:1", source=source, tables=tables)
        status = main(["retrain", "--config", str(config), *(words or ["--workers", "1"])])
        return status, "".join(capsys.readouterr())

    return retrain
