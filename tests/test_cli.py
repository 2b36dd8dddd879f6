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
