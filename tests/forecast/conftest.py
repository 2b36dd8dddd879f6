import pytest

from edgeaq.cli import main
from edgeaq.forecast import load_forecast
from tests.forecast.stations import simulated, write


@pytest.fixture(scope="session")
def history_file(tmp_path_factory):
    return write(simulated(), tmp_path_factory.mktemp("forecast") / "history.csv")


@pytest.fixture(scope="session")
def model_file(history_file):
    """Trained on the first 150 days of the simulated history, which has every kind of weather but rain."""
    earlier, out = (
        write(simulated()[: 150 * 24], history_file.with_name("earlier.csv")),
        history_file.with_name("model.onnx"),
    )
    assert main(["train", "forecast", str(earlier), "--scale", "cn-2026", "--out", str(out)]) == 0
    return out


@pytest.fixture(scope="session")
def model(model_file):
    return load_forecast(model_file)
