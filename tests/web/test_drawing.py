import json
from datetime import date, datetime
from zoneinfo import ZoneInfo

import pytest

from edgeaq.places import Place, distance_km
from edgeaq.scales import SCALES
from edgeaq.times import HOUR
from edgeaq.web.charts import ChartSeries, line_chart
from edgeaq.web.months import calendar_months, first_calendar_day
from edgeaq.web.periods import ChartPeriod, chart_period
from edgeaq.web.site_map import site_map

UTC = ZoneInfo("UTC")


def test_a_gap_breaks_the_line_and_the_band_and_a_lone_value_is_a_dot():
    values = {0: 10, HOUR: 20, 3 * HOUR: 40}
    series = ChartSeries("PM2.5", "", values, {at: (value - 5, value + 10) for at, value in values.items()})
    chart = line_chart([series], ChartPeriod("day", 0, 5 * HOUR, UTC), SCALES["cn-2026"])
    (curve,) = chart.curves
    assert [label for _, label in chart.y_ticks] == ["0", "10", "20", "30", "40", "50"]
    assert (curve.line, curve.dots) == ("M10,80 30,60M70,20", "M70,20h0")
    assert curve.band == "M10,60 30,40 30,70 10,90zM70,0 70,30z"
    assert [tuple(band) for band in chart.levels] == [(1, 29, 71), (2, 0, 29)]
    assert json.loads(chart.readout)[1] == [["PM2.5", ["10 (5.0–20)", "20 (15–30)", "–", "40 (35–50)", "–"]]]


@pytest.mark.parametrize(
    ("zone", "day", "hours"),
    [("Europe/Berlin", date(2026, 10, 25), 25), ("Asia/Kolkata", date(2026, 3, 1), 24)],
)
def test_a_day_runs_from_local_midnight_to_local_midnight(zone, day, hours):
    period = chart_period("day", day, 0, ZoneInfo(zone))
    assert (len(period.steps()), period.last_day) == (hours, day)
    assert datetime.fromtimestamp(period.start, period.zone).strftime("%H:%M") == "00:00"


@pytest.mark.parametrize(("scale", "figure", "level"), [("cn-2026", 12, 1), ("eu-2024", 58, 4)])
def test_the_calendar_grades_finished_days_by_the_rule_of_the_scale(scale, figure, level):
    day = [10.0] * 23 + [58.0]
    hours = {date(2025, 12, 31): day, date(2026, 1, 1): day[:10], date(2026, 1, 2): day}
    december, january = calendar_months(hours.items(), date(2026, 1, 2), SCALES[scale])
    assert december[-1] == (date(2025, 12, 31), figure, level)
    assert {each.level for each in january} == {None}
    assert first_calendar_day(date(2026, 1, 2)) == date(2025, 2, 1)


def test_the_map_is_true_to_its_bar_across_the_date_line():
    west, east, north = Place(-17, 179.9), Place(-17, -179.9), Place(-16.99, 180)
    drawn = site_map({west: "west", east: "east", north: "north"})
    left, right, upper = drawn.pins
    assert drawn.bar_label == "5 km"
    assert (right.x - left.x) / drawn.bar_length * 5 == pytest.approx(distance_km(west, east), rel=0.01)
    assert upper.y < left.y


def test_labels_on_the_map_avoid_each_other():
    places = {
        Place(0, 0): "Harbour gate",
        Place(0, 0.01): "Harbour office",
        Place(0, 1): "Far",
        Place(0, -1): "Farther",
    }
    assert [pin.side for pin in site_map(places).pins] == ["below", "above", "below", "below"]
