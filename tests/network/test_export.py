"""`edgeaq export`, on stores of composed hours."""

import pytest

from edgeaq.readings.summaries import DAILY_LIMITS
from edgeaq.scales import SCALES
from edgeaq.times import DAY, HOUR
from tests.network.stores import MIDNIGHT, steady
from trainer.tables import TableOptions, read_stations


def cells(rows, *names):
    return [tuple(row[name] for name in names) for row in rows]


def test_an_hour_has_its_values_interval_model_flags_and_completeness(operator):
    operator.store({"roof": steady(1, 40, 30, flags=("likely_fog",))}, references={"roof": {MIDNIGHT: 28.5}})
    assert operator.run("export").splitlines() == [
        "time,station,pm25,humidity,calibrated_pm25,reference_pm25,calibrated_pm25_low,calibrated_pm25_high,"
        "model,flags,completeness,installation,usable,excluded_pm25,excluded_humidity,excluded_calibrated_pm25",
        "2026-03-01T00:00:00+08:00,roof,40.0,50.0,30.0,28.5,25.0,35.0,epa,likely_fog,1.0,1,true,,,",
    ]


def test_a_raw_value_is_never_called_calibrated(operator):
    operator.store({"roof": steady(1, 40)})
    assert cells(operator.rows("export"), "pm25", "calibrated_pm25", "model") == [("40.0", "", "")]


def test_unusable_hours_are_kept_where_no_reader_takes_them_for_valid(operator):
    hours = steady(3, 40, 30)
    hours[1].completeness = 0.5
    operator.store({"roof": hours})
    operator.run("mark", "invalid", "roof", "--from", "2026-03-01T02:30", "--reason", "tar")
    assert cells(operator.rows("export"), "pm25", "calibrated_pm25", "excluded_pm25", "flags", "usable") == [
        ("40.0", "30.0", "", "", "true"),
        ("", "", "40.0", "incomplete", "false"),
        ("", "", "40.0", "struck_out", "false"),
    ]
    (operator.folder / "hours.csv").write_text(operator.run("export"))
    (table,) = read_stations([operator.folder / "hours.csv"], TableOptions()).values()
    assert table.frame.dropna().to_dict("records") == [{"pm25": 40, "humidity": 50}]
    assert table.calibrated["pm25"].dropna().tolist() == [30]


@pytest.mark.parametrize("by", ["hour", "day", "year"])
def test_no_name_becomes_a_formula_or_a_row(operator, by):
    shown = {"=1+1": "'=1+1", " @A1": "' @A1", "a\r=1": r"a\r=1", "b\n-1": r"b\n-1", "c;=1": "c;'=1"}
    shown |= {'后院, "1"': '后院, "1"'}
    operator.store({name: steady(1, 40) for name in shown})
    assert len(operator.run("export", "--by", by).splitlines()) == 1 + len(shown)
    assert {row["station"] for row in operator.rows("export", "--by", by)} == set(shown.values())


def test_each_station_has_its_own_zone(operator):
    india = '[[source]]\nformat = "tasmota"\ntimezone = "Asia/Kolkata"\n[station.yard]\ntimezone = "UTC"'
    operator.configure(source='timezone = "Europe/Berlin"', tables=india)
    operator.store({name: steady(1, 40) for name in ("roof", "shed", "yard")}, sources={"shed": 1})
    assert [row["time"][-6:] for row in operator.rows("export")] == ["+01:00", "+05:30", "+00:00"]


def test_stations_and_periods_are_selected(operator):
    operator.store({"roof": steady(72, 40), "yard": steady(72, 20)})
    day = operator.rows("export", "--station", "yard", "--from", "2026-03-02", "--to", "2026-03-02")
    assert cells(day, "time", "pm25") == [(f"2026-03-02T{hour:02}:00:00+08:00", "20.0") for hour in range(24)]
    assert len(operator.rows("export", "--to", "2026-02-28T18:00Z")) == 4
    assert operator.rows("export", "--from", "2026-04-01") == []


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--station rooof", "nearest names are: 'roof'"),
        ("--from 01/03/2026", "is not a time"),
        ("--to 9999-12-31", "is not a time"),
        ("--from 2026-03-02 --to 2026-03-01", "is not after"),
        ("--limit 15", "--by day"),
        ("--by day --limit 0", "positive number"),
    ],
)
def test_a_mistake_is_named(operator, words, cause):
    operator.store({"roof": steady(1, 40)})
    assert cause in operator.run("export", *words.split(), status=2)


@pytest.fixture
def five_days(operator):
    """At the limit, over it, too short, absent, and uncalibrated."""
    days = (24, 90, 60.4, MIDNIGHT), (20, 90, 60.6, MIDNIGHT + DAY), (19, 300, 200, MIDNIGHT + 2 * DAY)
    hours = [hour for day in [*days, (24, 20, None, MIDNIGHT + 4 * DAY)] for hour in steady(*day)]
    operator.store({"roof": hours})


def test_days_have_their_capture_mean_and_verdict(operator, five_days):
    assert operator.run("export", "--by", "day").splitlines() == [
        "date,station,hours,calibrated_hours,capture,mean_pm25,mean_raw_pm25,level,over_limit,limit",
        "2026-03-01,roof,24,24,1.0,60.4,90.0,2,false,60",
        "2026-03-02,roof,20,20,0.833,60.6,90.0,3,true,60",
        "2026-03-03,roof,19,19,0.792,,,,,60",
        "2026-03-04,roof,0,0,0.0,,,,,60",
        "2026-03-05,roof,24,0,1.0,20.0,20.0,1,false,60",
    ]


def test_a_year_counts_the_days_over_the_limit(operator, five_days):
    march = "export", "--by", "year", "--from", "2026-03-01", "--to", "2026-03-10"
    assert operator.run(*march).splitlines() == [
        "year,station,hours,calibrated_hours,capture,mean_pm25,mean_raw_pm25,highest_day_pm25,days,"
        "days_over_limit,limit",
        f"2026,roof,87,63,{round(87 / 240, 3)},47.0,66.667,60.6,3,1,60",
    ]
    assert cells(operator.rows(*march, "--limit", "15"), "days_over_limit") == [("3",)]
    operator.run("mark", "invalid", "roof", "--from", "2026-03-02", "--to", "2026-03-02", "--reason", "tar")
    assert cells(operator.rows(*march), "days", "days_over_limit") == [("2", "0")]


@pytest.mark.parametrize(
    ("zone", "start", "hours"),
    [("Europe/Berlin", 1_743_289_200, 23), ("Asia/Kolkata", 1_743_273_000, 24)],  # 2025-03-30
)
def test_a_day_is_the_local_one(operator, zone, start, hours):
    operator.configure(zone=zone)
    operator.store({"roof": steady(hours + 2, 40, start=start - HOUR)})
    days = cells(operator.rows("export", "--by", "day"), "date", "hours", "capture")
    assert days[1] == ("2025-03-30", str(hours), "1.0")
    assert cells(operator.rows("export", "--by", "year"), "capture") == [("0.003",)]


def test_every_scale_has_a_limit():
    assert DAILY_LIMITS.keys() == SCALES.keys()


def test_a_damaged_value_is_not_exported(operator):
    operator.store({"roof": steady(1, 47.25)})
    path = operator.config.state_dir / "edgeaq.db"
    path.write_bytes(path.read_bytes().replace(b"47.25", b"17.25"))
    assert "damaged" in operator.run("export", status=2)
