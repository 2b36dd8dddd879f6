import csv
from math import nan
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgeaq.scales import SCALES
from edgeaq.scales.averaging import nowcast
from edgeaq.scales.grade import grade
from edgeaq.units import conversion

VECTORS = list(csv.DictReader(Path(__file__).with_name("aqi_vectors.csv").read_text("utf-8").splitlines()))
CN, CN_2012, US, EU, INDIA = (
    SCALES[name] for name in ("cn-2026", "cn-2012", "us-2024", "eu-2024", "in-2014")
)
CLEAN = {"pm25": 10, "pm10": 20, "co": 0.4, "no2": 10, "so2": 5, "o3": 40}
every_scale = pytest.mark.parametrize("scale", SCALES.values(), ids=SCALES)


def ppb(gas, amount):
    return conversion(gas, "ppb")(amount)


@every_scale
def test_every_test_vector_gives_its_index_and_category(scale):
    rows = [row for row in VECTORS if row["scale"] == scale.name]
    assert len(rows) > 40
    for row in rows:
        pollutant, value = row["pollutant"], float(row["concentration"])
        if row["unit"].startswith("pp"):
            value = conversion(pollutant, row["unit"])(value)
        result = grade(scale, scale.index({pollutant: {row["averaging"]: value}}))
        assert (result["index"], result["category"]) == (int(row["index"]), row["category"]), row


@every_scale
def test_pm25_edges_are_where_the_level_changes(scale):
    sides = [
        tuple(scale.daily_index({"pm25": edge + side}).level for side in (-1e-4, 1e-4))
        for edge in scale.pm25_edges
    ]
    assert sides == [(1, 2), (2, 3), (3, 4), (4, 5), (5, 6)]


@given(
    st.sampled_from(list(SCALES.values())),
    st.sampled_from(list(CLEAN)),
    st.lists(st.floats(-20, 6000), min_size=2),
)
def test_more_pollution_never_lowers_an_index(scale, pollutant, values):
    indices = [
        scale.daily_index({"pm25": 0, pollutant: value}).value
        for value in sorted(values)
        if pollutant in scale.daily_windows
    ]
    assert indices == sorted(indices)
    assert all(1 <= scale.level(index) <= 6 for index in indices)


@every_scale
def test_pm25_alone_is_never_called_the_aqi(scale):
    result = grade(scale, scale.daily_index({"pm25": 300}))
    assert (result["label"], result["aqi"], result["level"]) == ("PM2.5 sub-index", None, 6)


@pytest.mark.parametrize(
    ("scale", "values", "is_aqi"),
    [
        (CN, CLEAN, True),
        (CN, {"pm25": 60, "pm10": 20}, False),
        (CN, {"pm25": 61, "pm10": 20}, True),
        (CN_2012, CLEAN, True),
        (CN_2012, {"pm25": 200, "pm10": 20}, False),
        (US, {"pm25": 5, "o3": 20}, True),
        (EU, {"pm25": 5, "no2": 5}, False),
        (EU, {"pm25": 5, "no2": 5, "o3": 5}, True),
        (INDIA, {"pm25": 5, "pm10": 5}, False),
        (INDIA, {"no2": 5, "so2": 5, "o3": 5}, False),
        (INDIA, {"pm10": 5, "so2": 5, "o3": 5}, True),
    ],
)
def test_each_scale_says_which_pollutants_make_an_aqi(scale, values, is_aqi):
    assert scale.daily_index(values).is_aqi is is_aqi


def test_china_names_primary_pollutants_only_above_50_and_lists_ties():
    assert CN.daily_index(CLEAN | {"pm25": 35}).primary == []
    assert CN.daily_index(CLEAN | {"pm25": 60, "pm10": 120}).primary == ["pm25", "pm10"]
    assert US.daily_index({"pm25": 8, "pm10": 5}).primary == ["pm25"]


def test_only_the_2026_edition_starts_at_1():
    assert (CN.daily_index({"pm25": 0}).value, CN_2012.daily_index({"pm25": 0}).value) == (1, 0)


def test_china_2012_turns_to_the_other_window_where_a_table_ends():
    assert CN_2012.index({"so2": {"1h": 150, "24h": 475}}).value == 50
    assert CN_2012.index({"so2": {"1h": 900, "24h": 1600}}).value == 300
    assert CN_2012.index({"o3": {"8h": 900, "1h": 1000}}).value == 400


def test_us_so2_stays_at_200_until_the_daily_mean_reaches_305_ppb():
    assert US.index({"so2": {"1h": ppb("so2", 700), "24h": ppb("so2", 304)}}).value == 200
    assert US.index({"so2": {"1h": ppb("so2", 700), "24h": ppb("so2", 305)}}).value == 201


def test_us_ozone_takes_the_higher_of_its_windows():
    assert US.index({"o3": {"8h": ppb("o3", 78), "1h": ppb("o3", 162)}}).value == 147
    assert US.index({"o3": {"8h": ppb("o3", 78), "1h": ppb("o3", 124)}}).value == 126
    assert US.index({"o3": {"1h": ppb("o3", 124)}}) is None


@pytest.mark.parametrize(("scale", "needed"), [(CN, 20), (CN_2012, 20), (US, 18), (EU, 18), (INDIA, 16)])
def test_a_day_needs_the_scales_number_of_hours(scale, needed):
    assert scale.daily_value("pm25", [30.0] * needed + [nan] * (24 - needed)) == 30
    assert scale.daily_value("pm25", [30.0] * (needed - 1) + [nan] * (25 - needed)) is None


def test_a_european_day_takes_its_worst_hour():
    day = [10.0] * 23 + [58.0]
    assert (EU.daily_value("pm25", day), CN.daily_value("pm25", day)) == (58, 12)


def test_chinese_ozone_needs_14_running_means_unless_it_is_over_the_limit():
    assert CN.daily_value("o3", [nan] * 5 + [100.0] * 19) == 100
    assert CN.daily_value("o3", [nan] * 6 + [100.0] * 18) is None
    assert CN.daily_value("o3", [nan] * 18 + [170.0] * 6) == 170


def test_us_ozone_runs_from_7_in_the_morning_into_the_next_day():
    day = [130.0] * 7 + [50.0] * 17
    assert US.daily_value("o3", day) is None
    assert US.daily_value("o3", day, after=[50.0]) == 50
    assert US.daily_value("o3", day, after=[90.0] * 7 + [500.0]) == 85


@pytest.mark.parametrize(
    ("newest_first", "expected", "index"),
    [
        ([21, nan, 35, 49.2, 48.6, 53.7, 66.2, 69.2, 64.9, 50, 43, 34.9], 28.409801, 87),
        ([46.3, 27.4, 59.8, 129.2, 130.6, 215.4, 143.2, 93.7, 101.8, 49.3, 80.2, 123.3], 54.811258, 149),
        ([20, 22, 24, 25, 23, 21, 20, 22, 24, 25, 23, 21], 22.243386, 75),
        ([nan, 30, 20] + [10] * 9, 22.506106, 76),
        ([0, -2, 0], 0, 0),
        ([9.1] * 12 + [500], 9.1, 51),
    ],
)
def test_nowcast_matches_worked_examples(newest_first, expected, index):
    value = nowcast(newest_first[::-1])
    assert value == pytest.approx(expected, abs=1e-6)
    assert US.sub_index("pm25", "nowcast", value) == index


def test_nowcast_needs_two_of_the_last_three_hours():
    assert nowcast([10] * 9 + [nan, nan, 30]) is None
