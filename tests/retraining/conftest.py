"""A simulated sensor that reads 30% higher from its third week on, and a model from before that."""

import pandas as pd
import pytest

from edgeaq.cli import main
from edgeaq.config.sections import Source
from edgeaq.readings.means import Hour
from edgeaq.storage.hours import hour_row, means_text
from edgeaq.storage.schema import insert
from edgeaq.storage.store import Store
from tests.processes import write_config
from trainer.calibration import train_calibration
from trainer.simulation import ZONE, simulate
from trainer.tables import Table, write_csv

END = pd.Timestamp("2024-06-01", tz=ZONE)


def colocation(seed=0, drift=1.3, days=44):
    simulation = simulate(days, END, seed, drift_per_year=0)
    hours = simulation.station[["pm25", "temperature", "humidity"]].resample("h").mean()
    hours.iloc[14 * 24 :, 0] *= drift
    return hours.assign(reference_pm25=simulation.reference["pm25"]).round(2).tz_convert("UTC")


def model_of(hours):
    return train_calibration([Table(hours, zone=ZONE)], method="mlr").content


def save(frame, path):
    with path.open("w") as file:
        write_csv(frame, ZONE, file)


@pytest.fixture(scope="session")
def old_model():
    return model_of(colocation()[: 14 * 24])


def job(name="roof", more=""):
    return f'[[retrain.job]]\nmodel = "{name}.onnx"\nfiles = "{name}*.csv"\n{more}\n'


def store(folder, station, hours, calibrated=None):
    """Leaves hours in the store as the daemon does."""
    source = Source(format="json", topic="sensors/{station}").key
    rows = {int(time.timestamp()): values for time, values in hours.to_dict("index").items()}
    references = {start: values.pop("reference_pm25", None) for start, values in rows.items()}
    published = [{}] * len(rows) if calibrated is None else [{"pm25": value} for value in calibrated]
    closed = [
        Hour(start, raw, 1, 6, means, model="model" if means else None)
        for (start, raw), means in zip(rows.items(), published, strict=True)
    ]
    known = [
        (station, start, means_text({"pm25": value}))
        for start, value in references.items()
        if value is not None
    ]
    saved = Store(folder / "state")
    assert saved.write(
        (insert("stations"), [(station, source, 1, "{}")]),
        (insert("hours"), [hour_row(station, hour) for hour in closed]),
        (insert("reference_hours"), known),
    )
    saved.close()


@pytest.fixture
def roof(tmp_path, old_model):
    """A deployed model, and a file in which its sensor has drifted."""
    save(colocation(), tmp_path / "roof.csv")
    (tmp_path / "roof.onnx").write_bytes(old_model)
    return tmp_path / "roof.onnx"


@pytest.fixture
def retrain(tmp_path, capsys):
    """Runs the job on a config with further tables. Gives its exit status and its summary."""

    def retrain(tables="", *words, source=""):
        config = write_config(tmp_path, "mqtt://127.0.0.1:1", source=source, tables=tables)
        status = main(["retrain", "--config", str(config), *(words or ["--workers", "1"])])
        summary, messages = capsys.readouterr()
        return status, summary or messages  # on a busy machine the messages hold progress bars

    return retrain
