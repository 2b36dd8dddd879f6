import subprocess
import sys

import pytest

from edgeaq.cli import main


def run_with_only(missing, *words):
    """The command, in a Python where the `missing` libraries cannot be imported."""
    code = f"import sys; sys.modules.update(dict.fromkeys({missing})); import edgeaq.__main__"
    return subprocess.run([sys.executable, "-c", code, *words], capture_output=True, text=True, check=False)


def test_a_trainer_command_without_the_extra_says_how_to_install_it():
    done = run_with_only(["pandas", "sklearn"], "train", "calibration", "station.csv")
    assert done.returncode == 2
    assert 'pip install ".[train]"' in done.stderr


@pytest.mark.parametrize("words", [["--help"], ["aqi", "--help"], ["decode", "--help"], ["status", "--help"]])
def test_the_quick_commands_need_no_heavy_library(words):
    assert run_with_only(["numpy", "onnxruntime"], *words).stdout.startswith("usage: edgeaq")


def test_an_unknown_command_lists_the_known_ones(capsys):
    assert main(["train"]) == 2
    assert "train calibration, train forecast" in capsys.readouterr().err


def test_another_trainer_package_stops_no_device_command_and_is_named(tmp_path):
    (tmp_path / "trainer").mkdir()
    (tmp_path / "trainer" / "__init__.py").write_text("raise RuntimeError('a stranger')")

    def run(*words):
        words = [sys.executable, "-m", "edgeaq", *words]
        return subprocess.run(words, cwd=tmp_path, capture_output=True, text=True, check=False)

    assert "run the daemon" in run("--help").stdout
    assert run("aqi", "--scale", "us-2024", "pm25=9").returncode == 0
    refused = run("calibrate", "epa", "station.csv")
    assert refused.returncode == 2
    assert "Another distribution's `trainer` package" in refused.stderr


@pytest.mark.parametrize("words", [["--password", "hunter2"], ["--password=hunter2"]])
def test_a_password_on_the_command_line_is_neither_taken_nor_shown(capsys, words):
    with pytest.raises(SystemExit):
        main(["discover", "--timezone", "UTC", "--scale", "us-2024", "--username", "me", *words])
    error = capsys.readouterr().err
    assert "unrecognized arguments: --pass" in error
    assert "hunter2" not in error
