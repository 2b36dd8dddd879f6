import json

import pytest

from edgeaq.cli import main


def aqi(capsys, scale, *terms):
    assert main(["aqi", "--scale", scale, *terms]) == 0
    return json.loads(capsys.readouterr().out)


def test_daily_means_give_sub_indices_level_and_category(capsys):
    result = aqi(capsys, "cn-2026", "PM2.5=60.6", "co=2.2", "o3=100")
    assert result["sub_indices"] == {"pm25": 101, "co": 55, "o3": 50}
    assert (result["level"], result["category"], result["category_english"]) == (
        3,
        "轻度污染",
        "Lightly polluted",
    )
    assert result["means"] == {"pm25": {"24h": 60.6}, "co": {"24h": 2.2}, "o3": {"8h": 100}}


def test_other_windows_and_units_can_be_given(capsys):
    result = aqi(capsys, "us-2024", "pm25:nowcast=28.4", "o3:1h=0.162ppm", "no2=54 ppb", "co=5200ug/m3")
    assert result["sub_indices"] == {"pm25": 87, "o3": 147, "no2": 51, "co": 51}
    assert (result["aqi"], result["primary"]) == (147, ["o3"])


def test_a_pollutant_outside_the_scale_is_left_out_with_a_note(capsys, caplog):
    assert aqi(capsys, "eu-2024", "pm25=16", "co=3")["sub_indices"] == {"pm25": 3}
    assert "co is left out" in caplog.text


def test_india_grades_ammonia(capsys):
    assert aqi(capsys, "in-2014", "nh3=400")["label"] == "NH3 sub-index"


@pytest.mark.parametrize(
    ("terms", "cause"),
    [
        ("pm25", "such as pm25=60.6"),
        ("pm25=-3", "from 0 up"),
        ("pm25=nan", "from 0 up"),
        ("pm25=6,5", "cannot read"),
        ("pm25=1e999", "beyond the limit"),
        ("co=800", "another unit"),
        ("dust=3", "unknown pollutant"),
        ("pm25=3ppb", "not a unit of pm25"),
        ("pm25:8h=3", "24h or nowcast"),
        ("pm25=3 pm25=4", "twice"),
        ("o3:1h=10", "no index"),
    ],
)
def test_a_mistake_gets_its_cause(capsys, terms, cause):
    assert main(["aqi", "--scale", "us-2024", *terms.split()]) == 2
    assert cause in capsys.readouterr().err
