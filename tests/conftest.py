import logging
import os
from contextlib import ExitStack
from itertools import count
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import settings

from tests.processes import MOSQUITTO, OPEN, Daemon, Mosquitto
from trainer.demo.broker import EmbeddedBroker

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _unfiltered_log():
    """`edgeaq run` limits the rate of every log handler, and pytest's own outlast the test that ran it."""
    for handler in logging.getLogger().handlers:
        handler.filters.clear()


@pytest.fixture(scope="session")
def real_data():
    """The folder of public measurements, which their licences keep out of this repository."""
    folder = Path(os.environ.get("EDGEAQ_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("no real data: name its folder in EDGEAQ_DATA")
    return folder


@pytest.fixture
def broker(tmp_path):
    """A running Mosquitto on a free loopback port or, where that is missing, the embedded broker."""
    with Mosquitto(tmp_path / "broker") if MOSQUITTO else EmbeddedBroker() as running:
        yield running


@pytest.fixture
def new_mosquitto(tmp_path):
    """Starts a Mosquitto with further lines of configuration, for tests that need Mosquitto itself."""
    if not MOSQUITTO:
        pytest.skip("needs Mosquitto: apt install mosquitto")
    numbers = count()
    with ExitStack() as stack:
        yield lambda settings=OPEN: stack.enter_context(
            Mosquitto(tmp_path / f"broker{next(numbers)}", settings)
        )


@pytest.fixture
def new_daemon(tmp_path):
    """Starts `edgeaq run` on a config file and waits until it is ready."""
    with ExitStack() as stack:
        yield lambda config, **options: stack.enter_context(Daemon(config, **options))


@pytest.fixture(scope="session")
def calibration_file(tmp_path_factory):
    """A model of a simulated station."""
    from trainer.calibration import train_calibration
    from trainer.simulation import ZONE, simulate
    from trainer.tables import Table

    simulation = simulate(days=40, end=pd.Timestamp("2026-05-01", tz="UTC"))
    training = train_calibration([Table(simulation.station, zone=ZONE)], Table(simulation.reference))
    path = tmp_path_factory.mktemp("models") / "calibration.onnx"
    path.write_bytes(training.content)
    return path


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """CI installs all that the tests need, so there only those on real data may skip."""
    report = yield
    if report.skipped and os.environ.get("CI") and "real_data" not in item.fixturenames:
        report.outcome, report.longrepr = "failed", f"skipped in CI: {report.longrepr}"
    return report
