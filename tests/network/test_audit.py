"""`edgeaq audit`, on files of a simulated city."""

import pandas as pd
import pytest

from tests.network.city import ONSET, REPAIR, START, city, made_ill
from tests.network.stores import steady


def time_of(hour):
    return (pd.Timestamp(START, unit="s", tz="Asia/Shanghai") + pd.Timedelta(hours=hour)).isoformat()


def written(path, air, per_hour=1):
    wide = pd.DataFrame(air).round(1)
    wide = wide.loc[wide.index.repeat(per_hour)].reset_index(drop=True)
    wide["time"] = [time_of(row / per_hour) for row in wide.index]
    wide.melt("time", var_name="station", value_name="pm25").dropna().to_csv(path, index=False)
    return path


def found(operator, *words):
    return [tuple(row.values()) for row in operator.rows("audit", *words)]


@pytest.mark.parametrize("per_hour", [1, 3])
def test_a_sick_station_is_listed_from_when_it_would_have_been_raised(operator, tmp_path, per_hour):
    path = written(tmp_path / "city.csv", made_ill(city(3), "quarter"), per_hour)
    ((station, fault, start, end),) = found(operator, path)
    assert (station, fault, start) == ("s0", "reads_low", time_of(ONSET + 6))
    assert time_of(REPAIR) < end < time_of(REPAIR + 24)


def test_later_rows_change_no_start(operator, tmp_path):
    air = {name: values[: ONSET + 6] for name, values in made_ill(city(3), "quarter").items()}
    assert found(operator, written(tmp_path / "city.csv", air)) == [
        ("s0", "reads_low", time_of(ONSET + 6), "")
    ]


def test_the_faults_of_single_readings_and_silences_are_listed(operator, tmp_path):
    air = city(2, 60)
    air["s0"][10:20], air["s0"][30], air["s1"][20:40], air["s1"][50:] = 33.0, 7000, None, None
    assert found(operator, written(tmp_path / "city.csv", {"=s": air["s0"], "s1": air["s1"]})) == [
        ("'=s", "stuck", time_of(14), time_of(20)),
        ("s1", "silent", time_of(22), time_of(40)),
        ("'=s", "out_of_range", time_of(30), time_of(31)),
        ("s1", "silent", time_of(52), ""),
    ]


def test_monitors_are_witnesses(operator, tmp_path):
    air = made_ill(city(3), "quarter")
    station, *monitors = (written(tmp_path / f"{name}.csv", {name: air[name]}) for name in air)
    assert found(operator, station, "--monitor", monitors[0]) == []
    ((name, fault, *_),) = found(operator, station, "--monitor", monitors[0], "--monitor", monitors[1])
    assert (name, fault) == ("s0", "reads_low")


@pytest.mark.parametrize("setting", ["indoor = true", "latitude = 40\nlongitude = 116"])
def test_a_station_indoors_or_far_away_is_not_compared(operator, tmp_path, setting):
    operator.configure(top="latitude = 31\nlongitude = 121", tables=f"[station.s0]\n{setting}")
    assert found(operator, written(tmp_path / "city.csv", made_ill(city(4), "quarter"))) == []


def test_a_swap_ends_the_fault_and_a_period_that_is_struck_out_raises_none(operator, tmp_path):
    path = written(tmp_path / "city.csv", made_ill(city(4), "quarter"))
    operator.store({"s0": steady(1, 40)})
    operator.run("mark", "swap", "s0", "--at", time_of(REPAIR))
    assert found(operator, path) == [("s0", "reads_low", time_of(ONSET + 6), time_of(REPAIR))]
    operator.run(
        "mark", "invalid", "s0", "--from", time_of(ONSET), "--to", time_of(REPAIR), "--reason", "fan"
    )
    assert found(operator, path) == []


def test_daily_rows_are_refused(operator, tmp_path):
    path = tmp_path / "days.csv"
    path.write_text("date,station,pm25\n" + "".join(f"2026-03-0{day},roof,2{day}\n" for day in range(1, 9)))
    assert "a row a day" in operator.run("audit", path, status=2)
