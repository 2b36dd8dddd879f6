import re
from pathlib import Path

from trainer import estimators

PAGE = (Path(__file__).parents[2] / "docs" / "python-api.md").read_text(encoding="utf-8")


def test_the_manual_names_every_estimator():
    assert [name for name in estimators.__all__ if f"`{name}`" not in PAGE] == []


def test_the_manuals_examples_run_in_order():
    names = {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)), names)
    assert names["search"].cost < 1e-6
    assert names["graph"].graph.node
