from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from edgeaq.errors import UserError
from tests.tables.conftest import utc


def stamped(*stamps, header="time"):
    return f"{header};pm25\n" + "".join(f"{stamp};{n}\n" for n, stamp in enumerate(stamps, 1))


@pytest.mark.parametrize(
    "stamp",
    [
        "2024-03-13T14:30:00+08:00",
        "2024-03-13T06:30:00.000Z",
        "2024-03-13 12:00:00+0530",
        "2024-03-13 06:30:00 UTC",
        "2024/03/13T06:30:00z",
        "2024-03-13 14:30:00 CST",
        "2024/3/13 14:30",
        "13.03.2024 14.30",
        "3/13/2024 2:30 PM",
        "3/13/24 2:30:00\u202fpm",
        "14:30 3/13/2024",
        "13-Mar-24 14:30",
        "Mar 13, 2024 2:30 PM",
        "Wed Mar 13 2024 07:30:00 GMT+0100 (Central European Standard Time)",
        "2024年3月13日 14时30分",
        "2024/3/13 下午2:30",
        "20240313T063000Z",
        "202403131430",
        "1710311400",
        "1710311400000",
        "1710311400000000000",
        "45364.6041667",
    ],
)
def test_one_moment_is_read_however_it_is_written(read, stamp):
    assert utc(read(stamped(stamp), timezone="Asia/Shanghai")) == ["2024-03-13 06:30"]


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("Date;Time", "2024-03-13;08:00"),
        ("Date;Time", "2024-03-13 00:00:00;8:00:00 AM"),
        ("date;hour", "20240313;8"),
        ("year;month;day;hour", "2024;3;13;8"),
        ("年;月;日;时;分", "2024;3;13;8;0"),
        ("Date Local;Time Local;Date GMT;Time GMT", "2024-03-13;02:00;2024-03-13;07:00"),
        ("Time (UTC+8)", "2024-03-13 15:00"),
        ("End;Start", "2024-03-13 09:00;2024-03-13 08:00"),
        ("date", "2024031308"),
    ],
)
def test_a_time_may_be_spread_over_columns_or_take_its_offset_from_the_header(read, header, cells):
    assert utc(read(stamped(cells, header=header), timezone="Europe/Berlin")) == ["2024-03-13 07:00"]


def test_day_and_month_are_never_guessed(read):
    content = stamped("01/02/2024 10:00")
    with pytest.raises(
        UserError, match=r"line 2 has '01/02/2024 10:00'.*--date-order dmy or --date-order mdy"
    ):
        read(content)
    assert utc(read(content, date_order="dmy")) == ["2024-02-01 10:00"]
    assert utc(read(content + "01/13/2024 11:00;2\n"))[0] == "2024-01-02 10:00"


@pytest.mark.parametrize(
    ("stamps", "zone", "cause"),
    [
        (["2024-03-01 10:00"], None, "line 2 .* names no zone: add --timezone"),
        (["2024-03-01 10:00 EAT"], None, "EAT is not an offset"),
        (["2024-03-01 10:00 EAT"], "Europe/Berlin", "does not use EAT"),
        (["2024-03-31 01:00", "2024-03-31 02:00"], "Europe/Berlin", "line 3 .* skipped.*--clock UTC\\+1"),
        (["13/01/2024 10:00", "01/14/2024 10:00"], "UTC", "write all dates alike"),
        ([f"2024-13-4{n} 10:00" for n in range(6)], "UTC", "line 2 .* not a time"),
        (["1970-01-01 00:10"], "UTC", "no time lies in"),
        (["1", "2"], "UTC", "no column holds dates"),
    ],
)
def test_a_doubtful_time_is_refused_with_its_remedy(read, stamps, zone, cause):
    with pytest.raises(UserError, match=cause):
        read(stamped(*stamps), timezone=zone)


@pytest.mark.parametrize("direction", [1, -1])
@pytest.mark.parametrize("step", ["1h", "10min"])
def test_the_hour_that_comes_twice_is_told_apart_by_the_order_of_the_rows(read, direction, step):
    times = pd.date_range("2024-10-26 22:00", "2024-10-27 04:00", freq=step, tz="UTC")
    stamps = times.tz_convert("Europe/Berlin").strftime("%Y-%m-%d %H:%M")[::direction]
    frame = read(stamped(*stamps), timezone="Europe/Berlin").frame
    assert frame.index.tolist() == times.tolist()
    assert frame["pm25"].tolist() == list(range(1, len(times) + 1))[::direction]


def test_that_hour_is_dropped_if_it_is_there_only_once(read):
    table = read(stamped(*(f"2024-10-27 0{n}:00" for n in (1, 2, 3))), timezone="Europe/Berlin")
    assert table.frame["pm25"].tolist() == [1, 3]
    assert "--clock UTC+1" in next(iter(table.dropped))


def test_local_standard_time_ignores_summer(read):
    table = read(stamped("2024-07-01 12:00", header="Time (LST)"), timezone="America/New_York")
    assert utc(table) == ["2024-07-01 17:00"]


@pytest.mark.parametrize(
    ("title", "hour"),
    [
        ("Exported 10:15 UTC+5\nAll data GMT", 12),
        ("Time zone;UTC+01:00", 11),
        ("# timestamps are in utc", 12),
        ("Timezone: Europe/London", 11),
        ("All times are local standard time", 11),
        ("Zeitangaben in MEZ/MESZ", 10),
        ("WEST SITE NO2 AND DUST", 10),
    ],
)
def test_a_title_that_states_the_clock_is_believed(read, title, hour):
    table = read(f"{title}\n" + stamped("2024-07-01 12:00"), timezone="Europe/Berlin")
    assert (utc(table), table.zone) == ([f"2024-07-01 {hour}:00"], "Europe/Berlin")


@pytest.mark.parametrize(
    "form",
    [
        "MEZ\n{}",
        "Time zone: CET\n{}",
        "{}Uhrzeiten in MEZ\n",
        "UTC offset: 1\n{}",
        "Time zone: (UTC+01:00) Bern\n{}",
        "{}",
    ],
)
def test_a_zone_that_may_not_be_meant_for_the_summer_is_asked_about(read, form):
    header = "Zeit (MEZ)" if form == "{}" else "time"
    summer, winter = (form.format(stamped(f"2024-{month}-01 12:00", header=header)) for month in ("07", "01"))
    with pytest.raises(UserError, match=r"add --clock UTC\+1 if the times are, or --ignore-offset"):
        read(summer, timezone="Europe/Zurich")
    assert utc(read(summer, timezone="Europe/Zurich", clock="UTC+1")) == ["2024-07-01 11:00"]
    assert utc(read(summer, timezone="Europe/Zurich", ignore_offset=True)) == ["2024-07-01 10:00"]
    assert utc(read(winter, timezone="Europe/Zurich")) == ["2024-01-01 11:00"]


@pytest.mark.parametrize(
    ("header", "cell", "time"),
    [
        ("timezone", "UTC", "12:00"),
        ("basis", "GMT", "12:00"),
        ("TZ", "America/New_York", "16:00"),
        ("Zeitzone", "MEZ", "11:00"),
        ("utc_offset", "+05:30", "06:30"),
        ("GMT Offset", "-7", "19:00"),
        ("zone", "3", "10:00"),
        ("zone", "north", "10:00"),
    ],
)
def test_a_column_may_name_the_clock(read, header, cell, time):
    content = stamped(f"2024-07-01 12:00;{cell}", header=f"time;{header}")
    assert utc(read(content, timezone="Europe/Berlin")) == [f"2024-07-01 {time}"]


def test_unix_time_that_may_count_the_local_clock_is_asked_about(read):
    def content(header, clock):
        return stamped(f"1719835200;2024-07-01 {clock}", header=f"epoch;{header}")

    with pytest.raises(UserError, match="--clock UTC if both are UTC, or --ignore-offset"):
        read(content("time", "12:00"), timezone="Europe/Berlin")
    for header, clock, options, time in [
        ("time", "12:00", {"clock": "UTC"}, "12:00"),
        ("time", "12:00", {"ignore_offset": True}, "10:00"),
        ("local time", "12:00", {}, "10:00"),
        ("time (UTC)", "12:00", {}, "12:00"),
        ("time", "14:00", {}, "12:00"),
    ]:
        assert utc(read(content(header, clock), timezone="Europe/Berlin", **options)) == [
            f"2024-07-01 {time}"
        ]


@pytest.mark.parametrize(
    ("title", "first"),
    [
        ("Hourly means, hour-ending", "06:00"),
        ("Times mark the end of the averaging period", "06:00"),
        ("Time zone: UTC (hour beginning)", "07:00"),
        ("Report for the period ending 2024-03-02", "07:00"),
    ],
)
def test_a_title_may_say_which_end_of_the_hour_is_stamped(read, title, first):
    assert (
        utc(read(f"{title}\n" + stamped("2024-03-01 07:00", "2024-03-01 08:00")))[0] == f"2024-03-01 {first}"
    )


@pytest.mark.parametrize("step", ["1h", "15min"])
def test_days_from_one_step_past_midnight_to_midnight_may_be_named_by_their_ends(read, step):
    def content(last, form="%Y-%m-%d %H:%M", header="time"):
        return stamped(*pd.date_range("2024-02-01", last, freq=step)[1:].strftime(form), header=header)

    with pytest.raises(UserError, match="--hour-ending if so, or else --no-hour-ending"):
        read(content("2024-02-03"))
    assert utc(read(content("2024-03-01")))[0] == "2024-02-01 00:00"
    for unmoved in (
        read(content("2024-02-03"), hour_ending=False),
        read(content("2024-02-03", "%FT%TZ")),
        read(content("2024-02-03", header="start")),
    ):
        assert unmoved.frame.index[0] == pd.Timestamp("2024-02-01", tz="UTC") + pd.Timedelta(step)


@pytest.mark.parametrize("form", ["2024-03-01 0{}:00-0{}:00", "2024-03-01;0{}:00 - 0{}:00"])
def test_a_span_is_read_by_its_start(read, form):
    spans = (form.format(n, n + 1) for n in range(6))
    table = read(stamped(*spans, header="date;time" if ";" in form else "time"))
    assert utc(table) == [f"2024-03-01 0{n}:00" for n in range(6)]


@pytest.mark.parametrize(
    ("form", "options"),
    [
        ("2024-03-0{1} 00:00", {"hour_ending": True}),
        ("2024-03-0{0} 24:00", {}),
        ("2024-03-0{0}T16:00:00Z", {"hour_ending": True}),
        ("2024-03-0{0}", {"hour_ending": True}),
    ],
)
def test_a_day_that_is_stamped_at_its_end_is_moved_to_its_start(read, form, options):
    table = read(stamped(*(form.format(n, n + 1) for n in (2, 3, 4))), timezone="Asia/Shanghai", **options)
    assert (table.daily, utc(table)[0]) == (True, "2024-03-01 16:00")


def test_local_midnights_written_in_utc_keep_their_days(read):
    table = read(stamped(*(f"2024-03-0{n}T16:00:00Z" for n in (1, 2, 3))), timezone="Asia/Shanghai")
    assert (table.daily, utc(table)[0]) == (True, "2024-03-01 16:00")


def test_rows_decades_from_the_rest_are_dropped_if_few_and_refused_if_many(read):
    rest = [f"2024-03-01 {n:02}:30" for n in range(12)]
    assert read(stamped("2000-01-01 00:03", *rest)).dropped == {"rows more than 10 years from the rest": 1}
    with pytest.raises(UserError, match="run from 1981-01-01 to 2098-01-01"):
        read(stamped("1981-01-01 10:00", "2098-01-01 10:00"))


def test_a_false_offset_can_be_ignored(read):
    table = read(stamped("2024-07-01T12:00:00Z"), timezone="Etc/GMT+5", ignore_offset=True)
    assert utc(table) == ["2024-07-01 17:00"]


def test_times_that_end_their_average_are_moved_to_its_start(read):
    assert (
        utc(read(stamped("2024-03-01 10:15", "2024-03-01 10:30"), hour_ending=True))[0] == "2024-03-01 10:00"
    )
    until_24 = stamped("2024-03-01 23:00", "2024-03-01 24:00")
    assert utc(read(until_24)) == ["2024-03-01 22:00", "2024-03-01 23:00"]
    assert utc(read(until_24, hour_ending=False)) == ["2024-03-01 23:00", "2024-03-02 00:00"]


def test_rows_from_before_the_clock_was_set_are_counted(read):
    table = read(stamped("1970-01-01 00:01", "2024-03-01 10:00"))
    assert table.dropped == {"rows from a clock that was not set": 1}


@pytest.mark.parametrize(("offset", "zone"), [("+08:00", "Etc/GMT-8"), ("Z", None), ("+05:30", None)])
def test_one_offset_throughout_implies_a_zone(read, offset, zone):
    assert read(stamped(f"2024-03-01T10:00:00{offset}"), timezone=None).zone == zone


@pytest.mark.parametrize("form", ["2024-03-0{}", "2024-03-0{}T00:00:00+08:00", "2024-03-0{}T00:00:00Z"])
def test_days_start_at_local_midnight(read, form):
    table = read(stamped(*map(form.format, (2, 3, 4))), timezone="Asia/Shanghai")
    assert table.daily
    assert utc(table)[0] == "2024-03-01 16:00"


@settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.integers(10**9, 2 * 10**9),
    st.sampled_from(["Asia/Kathmandu", "America/St_Johns", "Europe/London", "Australia/Lord_Howe"]),
    st.sampled_from(["%Y-%m-%dT%H:%M:%S%z", "%d %b %Y %I:%M:%S %p %z", "%Y/%m/%d %H:%M:%S %z"]),
)
def test_any_moment_with_an_offset_survives(read, seconds, zone, form):
    stamp = datetime.fromtimestamp(seconds, ZoneInfo(zone)).strftime(form)
    assert read(stamped(stamp), timezone=zone).frame.index[0] == datetime.fromtimestamp(seconds, UTC)
