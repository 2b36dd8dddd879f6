import re
import shlex
import subprocess
import sys

import pytest

from edgeaq.commands.options import DEFAULT_CONFIG
from tests.deploy.shipped import SYSTEMD, needs

SERVICES = sorted(SYSTEMD.glob("*.service"))
LAUNCHER = "/usr/local/bin/edgeaq"

every_service = pytest.mark.parametrize("service", SERVICES, ids=lambda path: path.name)


def analyze(*words):
    return subprocess.run(["systemd-analyze", *words], capture_output=True, text=True)


@needs("systemd-analyze", "systemd")
def test_systemd_finds_no_fault_in_any_unit(tmp_path):
    for unit in SYSTEMD.iterdir():  # systemd also wants the program to be there
        (tmp_path / unit.name).write_text(unit.read_text().replace(LAUNCHER, sys.executable))
    verdict = analyze("verify", "--recursive-errors=no", *tmp_path.iterdir())
    assert (verdict.returncode, verdict.stderr) == (0, "")


@needs("systemd-analyze", "systemd")
@every_service
def test_the_exposure_is_two_at_most(service):
    verdict = analyze("security", "--offline=true", "--threshold=20", service)
    assert verdict.returncode == 0, verdict.stdout


def test_the_services_share_one_sandbox():
    sandboxes = [re.search(r"^# The sandbox(.+\n)+", path.read_text(), re.MULTILINE)[0] for path in SERVICES]
    assert sandboxes == [sandboxes[0]] * len(SERVICES)


@every_service
def test_a_service_runs_a_command_that_reads_the_config(service, tmp_path):
    program, *words, config = shlex.split(re.search(r"^ExecStart=(.*)", service.read_text(), re.MULTILINE)[1])
    assert (program, config) == (LAUNCHER, str(DEFAULT_CONFIG))
    missing = tmp_path / "missing.toml"
    ended = subprocess.run([sys.executable, "-m", "edgeaq", *words, missing], capture_output=True, text=True)
    assert f"cannot read the config {missing}" in ended.stderr
