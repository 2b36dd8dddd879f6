import pytest

from edgeaq.calibration.methods import CalibrationCard, Trained
from edgeaq.models.model import Model
from tests.calibration.stations import colocation, table
from trainer.calibration import train_calibration


@pytest.fixture(scope="package")
def hours():
    return colocation(days=60)


@pytest.fixture(scope="package")
def later(hours):
    return hours.iloc[40 * 24 :]


@pytest.fixture(scope="package")
def training(hours):
    return train_calibration([table(hours.iloc[: 40 * 24], basis="cf1")])


@pytest.fixture(scope="package")
def model(training):
    return Trained(Model(training.content, CalibrationCard))
