import json
import re
from base64 import b64decode
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from trainer.report import Bars, Chapter, Confusion, Curves, Grid, Report, Scatter, TimeSeries, convergence

AWKWARD = '<script>alert("优")</script> $\\bad{$ & {{ 7 * 7 }}'
HOURS = pd.date_range("2026-10-24", periods=72, freq="h", tz="Europe/Berlin")  # the clocks go back
GRID = Grid(
    "Scores",
    ["method", "RMSE", "hours", "share", "target"],
    [["raw", np.float32(12.5), np.int64(4000), 0.25, np.False_], ["ga-bp", np.nan, 3, None, True]],
    formats={"share": ".0%"},
)


def svg_of(chart):
    return b64decode(chart.image().split(",")[1]).decode()


def test_a_table_lines_up_in_the_terminal():
    assert GRID.text().splitlines() == [
        "method   RMSE  hours  share  target",
        "------  -----  -----  -----  ------",
        "raw     12.50  4,000    25%    fail",
        "ga-bp       –      3      –    pass",
    ]


def test_the_json_holds_the_figures_with_null_for_nan():
    blocks = [GRID, Bars("Months", ["May"], {"raw": pd.Series([np.nan])})]
    report = Report("Title", "Verdict", [Chapter("Held out", blocks)], figures={"seed": np.int64(3)})
    figures = json.loads(report.json(), parse_constant=pytest.fail)
    table, bars = figures["sections"]["Held out"]
    assert figures["seed"] == 3
    assert [(row["RMSE"], row["target"]) for row in table["rows"]] == [(12.5, False), (None, True)]
    assert bars["series"] == {"raw": [None]}


def test_the_page_opens_with_the_verdict_needs_no_other_file_and_repeats():
    report = Report("Title", "It works.", [Chapter("Held out", [GRID, *convergence({"GA": [30, 2, 1]})])])
    page = report.html()
    assert page.index("It works.") < page.index("Held out") < page.index("12.50") < page.index("<img")
    assert set(re.findall(r'(?:src|href)="(#|\w+)', page)) == {"#", "data"}
    assert page == report.html()


def test_text_stays_text_on_the_page():
    blocks = [AWKWARD, [AWKWARD], Grid(AWKWARD, [AWKWARD], [[AWKWARD]], note=AWKWARD)]
    page = Report(AWKWARD, AWKWARD, [Chapter(AWKWARD, blocks)], headlines={AWKWARD: AWKWARD}).html()
    assert "<script" not in page
    assert page.count("&lt;script&gt;") == page.count("{{ 7 * 7 }}") == 14


@pytest.mark.parametrize(
    "chart",
    [
        TimeSeries("", HOURS, {AWKWARD: np.arange(72)}, ("90%", np.zeros(72), np.full(72, 80))),
        Scatter("", [1, 2], {AWKWARD: [2, np.nan], "other": [1, 2]}),
        Bars("", ["a", "b"], {AWKWARD: [1, None], "other": [1, 2]}),
        Curves("", {AWKWARD: ([0, 1], [0, 1]), "other": ([], [])}, diagonal=True),
        Confusion("", ["a", "b"], np.array([[3, 1], [0, 0]]), x_label=AWKWARD),
    ],
    ids=lambda chart: type(chart).__name__,
)
def test_a_chart_copes_with_gaps_and_shows_its_labels_as_they_are(chart):
    assert AWKWARD in ElementTree.fromstring(svg_of(chart)).itertext()


def test_scatter_plots_with_one_span_have_the_same_axes():
    plots = [Scatter("", [1, 20], {"raw": values}, (0, 90)) for values in ([2, 90], [1, 19])]
    first, second = (ElementTree.fromstring(svg_of(plot)).itertext() for plot in plots)
    ticks = [text for text in first if text.isdecimal()]
    assert ticks == [text for text in second if text.isdecimal()] == ["0", "20", "40", "60", "80"] * 2


def test_years_of_hours_make_a_small_chart_that_says_it_is_averaged():
    hours = pd.date_range("2020", periods=50_000, freq="h", tz="UTC")
    svg = svg_of(TimeSeries("", hours, {"raw": np.random.default_rng(0).random(len(hours))}))
    assert len(svg) < 60_000
    assert "means over 34 hours" in svg
