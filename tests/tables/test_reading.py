import contextlib
from datetime import date

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from edgeaq.errors import UserError
from tests.tables.conftest import hourly, utc
from tests.tables.test_quantities import EXPORTS
from trainer.tables import TableOptions, read_outlook, read_units


def two_sensors(header, hours=12):
    rows = (
        f"2024-03-01 {n:02}:00,{name},{n + gap}\n"
        for n in range(hours)
        for name, gap in [("a", 0), ("b", 50)]
    )
    return f"time,{header},pm25\n" + "".join(rows)


@pytest.mark.parametrize(
    ("header", "choice"), [("station", "a"), ("device_id", "device_id=a"), ("box", "box=a")]
)
def test_stations_in_one_file_are_never_merged(read, header, choice):
    with pytest.raises(UserError, match=f"line 3 has 'b'.* --station {choice}"):
        read(two_sensors(header))
    assert read(two_sensors(header), station=[choice]).frame["pm25"].tolist() == list(range(12))


def test_stations_that_nothing_tells_apart_are_refused_unless_declared_one(read):
    content = two_sensors("x").replace(",a,", ",,").replace(",b,", ",,")
    with pytest.raises(UserError, match="repeat a time with another value"):
        read(content)
    assert read(content, column={"station": ""}).frame["pm25"].iloc[0] == 25


def test_hours_under_an_unknown_header_are_not_averaged_into_a_day(read):
    content = "date,uur,pm25\n" + "".join(f"2024-03-01,{n},{n}.5\n" for n in range(24))
    with pytest.raises(UserError, match="hour=COLUMN"):
        read(content)
    assert len(read(content, column={"hour": "uur"}).frame) == 24


def test_a_station_that_is_not_there_lists_those_that_are(read):
    with pytest.raises(UserError, match="has 'a', 'b'"):
        read(two_sensors("station"), station=["c"])


def test_rows_are_sorted_and_a_repeated_time_is_averaged_or_kept(read):
    content = "time,pm25\n2024-03-01 01:00,4\n2024-03-01 00:00,1\n2024-03-01 01:00,2\n"
    assert read(content).frame["pm25"].tolist() == [1, 3]
    assert read(content, keep_duplicates=True).frame["pm25"].tolist() == [1, 4, 2]


def test_overlapping_downloads_of_one_sensor_are_joined(read):
    assert read(hourly("pm25", 1, 2, 3), hourly("pm25", "", 2, 3, 4)).frame["pm25"].tolist() == [1, 2, 3, 4]


def test_files_that_overlap_and_disagree_are_separate_units(read, save):
    contents = hourly("pm25", 1, 2, 3), hourly("pm25", 2, 3, 4), hourly("rh", 50, 60, 70)
    units = read_units([*map(save, contents)], TableOptions("UTC"))
    assert [unit.frame.iloc[0].tolist() for unit in units] == [[1, 50], [2, 50]]
    with pytest.raises(UserError, match="different stations or sensors"):
        read(*contents)


def test_files_that_name_different_stations_are_not_joined_end_to_end(read):
    with pytest.raises(UserError, match="different stations or sensors"):
        read(hourly("site,pm25", "a,1"), hourly("site,pm25", "b,2").replace("03-01", "04-01"))


def test_weather_with_stamps_of_its_own_serves_the_readings_after_it_for_a_while(read):
    pm25 = "time,pm25\n" + "".join(f"2024-03-01 00:{minute:02}:00,5\n" for minute in (0, 1, 2, 30))
    table = read(pm25, "time,rh\n2024-03-01 00:00:02,50\n2024-03-01 00:01:30,60\n")
    np.testing.assert_array_equal(table.frame["humidity"], [50, 50, 60, np.nan])


def test_finer_weather_is_averaged_over_each_day(read):
    table = read("date,pm25\n2024-03-01,5\n2024-03-02,6\n", hourly("rh", 40, 50, 90))
    assert (table.daily, utc(table)[0]) == (True, "2024-03-01 00:00")
    np.testing.assert_array_equal(table.frame["humidity"], [60, np.nan])


def test_days_and_hours_or_two_bases_are_not_mixed(read):
    with pytest.raises(UserError, match="a row a day"):
        read("date,pm25\n2023-03-01,5\n", hourly("pm25", 1, 2))
    with pytest.raises(UserError, match="export them all alike"):
        read(hourly("pm25_cf1", 1), hourly("pm25_atm", 1).replace("03-01", "04-01"))


def test_an_outlook_is_read_by_lead_and_date(save):
    outlook = read_outlook(save("lead;date;temperature;note\n1;2024-03-02;5,5;x\n\n"))
    assert outlook.to_dict("records") == [{"lead": 1, "date": date(2024, 3, 2), "temperature": 5.5}]
    assert read_outlook(save("lead,date,pm25\n1,2024-03-02,9\n"))["pm25"].tolist() == [9]
    with pytest.raises(UserError, match=r"line 2 has '1\.5'.*not a number of days"):
        read_outlook(save("lead,date,temperature\n1.5,2024-03-02,5\n"))
    with pytest.raises(UserError, match="has the columns lead, date"):
        read_outlook(save(hourly("pm25", 1)))


SAMPLES = [content.encode() for content, _, _ in EXPORTS.values()] + [
    hourly("pm25,rain,temp", "1.5,0,5", "2,1,6", "3,2,7").encode(),
    b"Date;Time;pm25\n13.03.2024;23:00;1,5\n13.03.2024;24:00;2\n",
    b"time,pm25\n1710311400,1\n1710311460,2\n",
    b"date,pm25\n20240301,1\n20240302,2\n",
]
DAMAGE = st.tuples(
    st.floats(0, 1),
    st.integers(0, 12),
    st.binary(max_size=3) | st.text('0123456789,;:.-+"\n TZe/', max_size=12).map(str.encode),
)


@settings(max_examples=200, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.sampled_from(SAMPLES), st.lists(DAMAGE, min_size=1, max_size=3))
def test_a_damaged_file_gives_a_sound_table_or_a_refusal(read, content, damage):
    for where, length, junk in damage:
        start = int(where * len(content))
        content = content[:start] + junk + content[start + length :]
    with contextlib.suppress(UserError):
        frame = read(content, timezone="Europe/Berlin").frame
        assert len(frame)
        assert frame.index.is_monotonic_increasing
        assert frame.index.is_unique
        assert not np.isinf(frame.to_numpy()).any()
