import io
import json
import shutil

import pandas as pd
import pytest

from edgeaq.cli import main
from tests.processes import write_config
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


def printed(capsys):
    return pd.read_csv(io.StringIO(capsys.readouterr().out), keep_default_na=False, na_values=[""])


def test_auto_learns_from_monitors_and_reads_only_the_past(files, capsys, caplog):
    files.reference_pm25.rename("pm25").to_csv("town.csv")
    (files.reference_pm25 * ([1] * 200 + [2] * 100)).rename("pm25").to_csv("changed.csv")
    assert run("calibrate", "auto", "sensor.csv", "--monitor", "town.csv", "--reference-delay", "2h") == 0
    result, truth = printed(capsys), files.reference_pm25.to_numpy()
    assert (result["flags"][0], result["flags"][100]) == ("uncalibrated", "monitors")
    assert rmse(truth[48:], result.pm25[48:]) < 0.3 * rmse(truth[48:], result.pm25_raw[48:])
    assert "the gain is 0.7" in caplog.text

    assert run("calibrate", "auto", "sensor.csv", "--monitor", "changed.csv", "--reference-delay", "2h") == 0
    assert (printed(capsys).pm25 - result.pm25).ne(0).idxmax() == 203


@pytest.fixture
def export(files, calibration_file, tmp_path):
    """Two stations, of which only `roof` has a model of its own."""
    pd.concat([files.assign(station=name) for name in ("roof", "yard")]).to_csv("export.csv")
    shutil.copy(calibration_file, tmp_path / "roof.onnx")


@pytest.mark.parametrize(
    ("words", "calibrated"),
    [
        (["roof.onnx"], {"roof", "yard"}),
        (["{station}.onnx"], {"roof"}),
        (["--config", "edgeaq.toml"], {"yard"}),
    ],
    ids=["one model", "own models", "config"],
)
def test_calibrates_an_export_station_by_station(export, tmp_path, capsys, words, calibrated):
    write_config(tmp_path, "mqtt://127.0.0.1:1", tables="[station.yard]\ncalibration = 'roof.onnx'")
    assert run("calibrate", "roof.onnx", "sensor.csv") == 0
    alone = printed(capsys)
    assert run("calibrate", *words, "export.csv") == 0
    result = printed(capsys)
    assert list(result) == ["time", "station", *alone.columns[1:]]
    assert result.station.unique().tolist() == ["roof", "yard"]
    for name, rows in result.groupby("station"):
        assert rows.time.tolist() == alone.time.tolist()
        assert rows.pm25.tolist() == pytest.approx(
            alone["pm25" if name in calibrated else "pm25_raw"], abs=0.01
        )


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        (["auto", "sensor.csv"], "--monitor FILE"),
        (["sensor.csv"], "give a MODEL"),
        (["epa", "sensor.csv", "--config", "edgeaq.toml"], "no MODEL"),
        (["auto", "sensor.csv", "--monitor", "monitor.csv", "--reference", "monitor.csv"], "either"),
    ],
)
def test_a_mistake_in_the_words_is_named(files, capsys, words, complaint):
    assert run("calibrate", *words) == 2
    assert complaint in capsys.readouterr().err
