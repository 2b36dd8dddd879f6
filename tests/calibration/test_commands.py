import io
import json

import pandas as pd
import pytest

from edgeaq.cli import main
from trainer.metrics import rmse


def run(*words):
    return main(list(map(str, words)))


@pytest.fixture
def files(hours, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    local = hours.iloc[:300].tz_convert("Asia/Shanghai").round(2)
    local.drop(columns="reference_pm25").to_csv("sensor.csv")
    local.reference_pm25.rename("pm25").shift(-5, "h").to_csv("monitor.csv")
    return local


def test_trains_on_two_files_and_applies_the_model(files, tmp_path, capsys):
    assert run("train", "calibration", "sensor.csv", "--reference", "monitor.csv", "--out", "m.onnx") == 0
    assert "moved 5 h later" in capsys.readouterr().out
    assert json.loads((tmp_path / "m.json").read_text())["clock_offset_hours"] == 5
    assert "US EPA" in (tmp_path / "m.html").read_text()

    assert run("calibrate", "m.onnx", "sensor.csv") == 0
    result = pd.read_csv(io.StringIO(capsys.readouterr().out))
    assert list(result) == ["time", "pm25_raw", "pm25", "pm25_low", "pm25_high", "flags"]
    assert result.time.tolist() == [time.isoformat() for time in files.index]
    assert rmse(files.reference_pm25, result.pm25) < 0.2 * rmse(files.reference_pm25, result.pm25_raw)


def test_a_refusal_writes_nothing(files, tmp_path, capsys):
    files.head(50).to_csv("short.csv")
    assert run("train", "calibration", "short.csv", "--out", "m.onnx") == 2
    assert "barely overlap" in capsys.readouterr().err
    assert not list(tmp_path.glob("m.*"))


def test_epa_needs_the_basis(files, capsys):
    assert run("calibrate", "epa", "sensor.csv") == 2
    assert "--basis" in capsys.readouterr().err
    assert run("calibrate", "epa", "sensor.csv", "--basis", "cf1") == 0
    result, first = pd.read_csv(io.StringIO(capsys.readouterr().out)), files.iloc[0]
    assert result.pm25[0] == pytest.approx(0.524 * first.pm25 - 0.0862 * first.humidity + 5.75, abs=0.01)
    assert result.pm25_low.isna().all()


def test_a_file_that_is_no_model_is_refused(files, capsys):
    assert run("calibrate", "monitor.csv", "sensor.csv") == 2
    assert "cannot use the model" in capsys.readouterr().err
