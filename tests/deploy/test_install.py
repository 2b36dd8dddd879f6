import os
import shutil
import subprocess
from pathlib import Path

import pytest

from edgeaq.config.file import load_config
from tests.deploy.device import Device, stand_in
from tests.deploy.shipped import DEPLOY, needs

USERS_FILES = {
    "etc/edgeaq/edgeaq.toml": "my settings",
    "etc/edgeaq/broker-password": "secret",
    "var/lib/edgeaq/edgeaq.db": "my history",
    "var/lib/edgeaq/models/roof.onnx": "my model",
}


@pytest.fixture(scope="module")
def first_install(tmp_path_factory):
    if os.geteuid() or not list(Path("/usr/lib").glob("python3*/ensurepip/__init__.py")):
        pytest.skip("needs root, for private namespaces, and Debian's python3-venv")
    if Path("/etc/edgeaq").exists():
        pytest.skip("this machine's own edgeaq would show through the overlays")
    device = Device(tmp_path_factory.mktemp("device"))
    device.run("ln", "-sf", "/usr/share/zoneinfo/Europe/Berlin", "/etc/localtime")
    ended = device.install("old", "--train")
    assert ended.returncode == 0, ended.stderr
    return device


@pytest.fixture
def device(first_install, tmp_path):
    """A copy of the first install, with a user's files and a running daemon."""
    device = Device(tmp_path)
    subprocess.run(["cp", "--archive", first_install.root, tmp_path], check=True)
    for name, content in USERS_FILES.items():
        (device.root / name).write_text(content)
    device.start_daemon()
    yield device
    shutil.rmtree(device.root)


def users_files(device):
    return {name: (device.root / name).read_text() for name in USERS_FILES}


@needs("shellcheck", "shellcheck")
def test_shellcheck_finds_no_fault():
    verdict = subprocess.run(["shellcheck", *DEPLOY.rglob("*.sh")], capture_output=True, text=True)
    assert verdict.returncode == 0, verdict.stdout


@pytest.mark.parametrize(("kernel", "bits"), [("armv7l", 32), ("aarch64", 32), ("riscv64", 64)])
def test_the_trainer_is_refused_on_a_system_without_its_libraries(tmp_path, kernel, bits):
    stand_in(tmp_path, "uname", f"#!/bin/sh\necho {kernel}")
    stand_in(tmp_path, "getconf", f"#!/bin/sh\necho {bits}")
    for tool in ("dirname", "realpath"):  # and no other, so that a broken guard could install nothing
        (tmp_path / tool).symlink_to(shutil.which(tool))
    ended = subprocess.run(
        [DEPLOY / "install.sh", "--train"], env={"PATH": tmp_path}, capture_output=True, text=True
    )
    assert ended.returncode == 2
    assert "the trainer needs a 64-bit OS" in ended.stderr


def test_a_first_install_writes_a_config_for_the_devices_zone_and_starts_nothing(first_install):
    root = first_install.root
    config = load_config(root / "etc/edgeaq/edgeaq.toml")
    assert (config.timezone, config.scale) == ("Europe/Berlin", "eu-2024")
    assert len((root / "etc/edgeaq/web-token").read_text()) > 20
    assert not (root / "run/active").exists()
    owners = first_install.run("stat", "-c", "%U %a", "/etc/edgeaq/web-token", "/var/lib/edgeaq/models")
    assert owners.stdout.splitlines() == ["root 600", "edgeaq 750"]


def test_under_sudo_a_command_runs_as_the_service_with_its_password(device):
    assert device.run("edgeaq", "check").stdout.split() == ["edgeaq", "secret"]
    assert not list(device.root.glob("run/*/broker-password"))


def test_a_second_run_builds_and_restarts_nothing(device):
    started = (device.root / "run/active").stat().st_mtime_ns
    assert device.install("old").returncode == 0
    assert not (device.root / "opt/edgeaq/b").exists()
    assert (device.root / "run/active").stat().st_mtime_ns == started
    assert users_files(device) == USERS_FILES


def test_an_upgrade_restarts_the_daemon_and_keeps_the_config_the_data_and_the_trainer(device):
    assert "edgeaq[train] new is installed" in device.install("new").stderr
    assert device.versions == ("new", "new", "new")
    assert users_files(device) == USERS_FILES


def test_a_version_whose_libraries_do_not_load_never_takes_over(device):
    ended = device.install("new", model="raise SystemExit('Illegal instruction')")
    assert ended.returncode == 1
    assert "Illegal instruction" in ended.stderr
    assert device.versions == ("old", "old", "old")


def test_a_version_that_does_not_start_gives_way_to_the_old_one_with_its_store(device):
    assert device.install("crashing").returncode == 1
    assert users_files(device) == USERS_FILES
    assert device.versions == ("old", "old", "old")


def test_removal_stops_the_daemon_keeps_config_and_data_and_may_be_repeated(device):
    for _ in range(2):
        assert device.install("old", "--remove").returncode == 0
    left = [path for folder in ("opt", "usr") for path in (device.root / folder).rglob("*edgeaq*")]
    assert not left
    assert not (device.root / "run/active").exists()
    assert users_files(device) == USERS_FILES


def test_start_enables_what_the_config_asks_for_and_nothing_after_a_failed_check(device):
    config, enabled = device.root / "etc/edgeaq/edgeaq.toml", device.root / "run/enabled"
    config.write_text("mistake")
    assert (device.install("old", "--start").returncode, enabled.exists()) == (1, False)
    config.write_text('[monitors]\nprovider = "uba"')
    assert device.install("old", "--start").returncode == 0
    assert enabled.read_text().split()[2:] == [
        "edgeaq.service",
        "edgeaq-web.service",
        "edgeaq-retrain.timer",
        "edgeaq-monitors.timer",
    ]


@needs("mosquitto_passwd", "mosquitto")
def test_the_broker_gets_logins_once_and_one_with_its_own_settings_is_left_alone(device):
    etc = device.root / "etc"
    shutil.copy(DEPLOY / "edgeaq.toml", etc / "edgeaq")
    device.run("sh", "-c", "echo 'listener 1883' >/etc/mosquitto/conf.d/mine.conf")
    assert "Mosquitto is set up already" in device.install("old", "--broker").stderr
    device.run("rm", "/etc/mosquitto/conf.d/mine.conf")
    logins = set()
    for _ in range(2):
        assert device.install("old", "--broker").returncode == 0
        logins.add((etc / "edgeaq/broker-logins").read_text())
    hashed = dict(line.split(":") for line in (etc / "mosquitto/edgeaq.passwords").read_text().split())
    assert (len(logins), list(hashed)) == (1, ["edgeaq", "sensor", "subscriber", "monitor"])
    assert all(password.startswith("$") for password in hashed.values())
    assert load_config(etc / "edgeaq/edgeaq.toml").broker.username == "edgeaq"
    (etc / "mosquitto/edgeaq.acl").write_text("topic read sensors/#")
    assert "lacks rules of this version" in device.install("old").stderr
