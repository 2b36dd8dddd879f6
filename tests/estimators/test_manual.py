import re
from pathlib import Path

from tests.calibration.stations import colocation
from trainer import estimators

PAGE = (Path(__file__).parents[2] / "docs" / "python-api.md").read_text(encoding="utf-8")


def test_the_manual_names_every_estimator():
    assert [name for name in estimators.__all__ if f"`{name}`" not in PAGE] == []


def test_the_manuals_examples_run_in_order(tmp_path, monkeypatch, capsys):
    hours = colocation(days=9)
    hours.drop(columns="reference_pm25").round(2).to_csv(tmp_path / "station.csv")
    hours.reference_pm25.rename("pm25").to_csv(tmp_path / "reference.csv")
    monkeypatch.chdir(tmp_path)
    names = {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)), names)
    assert "On 72 hours that it had not seen" in capsys.readouterr().out
    assert len(names["calibrated"]) == len(hours)
    assert names["search"].cost < 1e-6
    assert names["graph"].graph.node
