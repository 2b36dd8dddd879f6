from datetime import datetime
from random import Random

import pytest

from edgeaq.errors import UserError
from edgeaq.readings.arrival import MAX_BACKLOG, Arrival
from edgeaq.times import DAY, HOUR, hour_start, iso, local_date, parse_duration, parse_zone
from tests.core.bench import MIDNIGHT, ZONE, Bench

NOON = MIDNIGHT + 12 * HOUR


@pytest.mark.parametrize(
    ("age", "keeps_it", "flags"),
    [
        (0, True, []),
        (30 * DAY, True, []),
        (-30, True, []),
        (32 * DAY, True, ["bad_clock", "too_old"]),
        (-HOUR, False, ["bad_clock"]),
    ],
)
def test_a_reading_keeps_its_time_unless_that_is_yet_to_come(age, keeps_it, flags):
    answer = Bench(max_backlog=MAX_BACKLOG).send(NOON - age, arrival=Arrival(NOON), pm25=9)
    assert (answer["time"], answer["flags"][:-1]) == (iso(NOON - age if keeps_it else NOON, ZONE), flags)


def test_a_duplicate_is_answered_and_not_counted_even_after_its_hour():
    bench = Bench()
    bench.fill(MIDNIGHT, hours=2)
    assert all("duplicate" in bench.send(time, pm25=50)["flags"] for time in (MIDNIGHT + HOUR, MIDNIGHT))
    bench.send(MIDNIGHT + 2 * HOUR, pm25=30)
    assert bench.means() == {0: 30, 1: 30}


@pytest.mark.parametrize(
    ("lag", "step", "is_flagged"),
    [
        (7 * HOUR, 300, True),
        (HOUR, 60, True),
        (7 * HOUR, HOUR, True),
        (HOUR + 300, HOUR, False),
        (600, 60, False),
    ],
)
def test_a_clock_that_is_behind_is_told_from_a_slow_delivery(lag, step, is_flagged):
    bench = Bench(max_backlog=MAX_BACKLOG)
    for number, time in enumerate(range(NOON, NOON + 3 * HOUR, step)):
        answer = bench.send(time - lag, arrival=Arrival(time), pm25=20 + number % 3)
    assert bench.faults() == ["bad_clock"] * is_flagged
    assert answer["time"] == iso(time if is_flagged else time - lag, ZONE)


@pytest.mark.parametrize(("step", "jitter"), [(1, 0.5), (2.5, 0), (10, 5), (60, 15)])
def test_a_clock_that_is_behind_is_found_though_deliveries_jitter_and_stamps_are_whole(step, jitter):
    bench, dice = Bench(max_backlog=MAX_BACKLOG), Random(0)
    for number in range(int(15 * 60 / step)):
        time = NOON + number * step
        bench.send(int(time) - 7 * HOUR, arrival=Arrival(time + dice.random() * jitter), pm25=20 + number % 3)
    assert bench.faults() == ["bad_clock"]


def test_a_clock_that_is_behind_is_found_when_each_quantity_has_its_own_message():
    bench = Bench(max_backlog=MAX_BACKLOG)
    for number, time in enumerate(range(NOON, NOON + 15 * 60, 60)):
        bench.send(time - 7 * HOUR, arrival=Arrival(time + 0.9), humidity=50 + number)
        answer = bench.send(time + 1 - 7 * HOUR, arrival=Arrival(time + 1), pm25=20 + number % 3)
    assert (answer["time"], answer["flags"]) == (iso(time + 1, ZONE), ["bad_clock", "uncalibrated"])


def test_undated_readings_under_an_unconfirmed_clock_are_refiled_when_it_is_set():
    bench = Bench()
    bench.fill(MIDNIGHT, hours=1)
    for number in range(12):
        bench.send(None, arrival=Arrival(MIDNIGHT + HOUR + 600 * number, "unconfirmed"), pm25=90 + number % 2)
    bench.fleet.correct_clock(MIDNIGHT + HOUR, 5 * HOUR)
    bench.send(None, arrival=Arrival(MIDNIGHT + 8 * HOUR), pm25=9)
    assert bench.means() == {0: 30, 6: 90.5, 7: 90.5}
    assert bench.published("index")[-1]["time"] == iso(MIDNIGHT + 8 * HOUR, ZONE)


def test_one_stamp_far_ahead_does_not_freeze_the_index_under_a_clock_that_is_never_confirmed():
    bench = Bench(max_backlog=MAX_BACKLOG)
    for number, time in enumerate(range(MIDNIGHT, MIDNIGHT + 4 * HOUR + 1, 600)):
        stamp = time + 900 * DAY * (number == 8)
        bench.send(stamp, arrival=Arrival(time, "unconfirmed"), pm25=30 + number % 2)
    index = bench.published("index")[-1]
    assert (index["time"], index["hour"]["pm25"]) == (iso(MIDNIGHT + 4 * HOUR, ZONE), 30.5)


def test_an_unconfirmed_clock_overrules_no_stamp():
    answer = Bench(max_backlog=MAX_BACKLOG).send(NOON, arrival=Arrival(MIDNIGHT, "unconfirmed"), pm25=9)
    assert (answer["time"], answer["flags"]) == (iso(NOON, ZONE), ["uncalibrated"])


@pytest.mark.parametrize(
    ("arrival", "flag"),
    [
        (Arrival(MIDNIGHT + 3590, redelivered=True), "redelivered"),
        (Arrival(MIDNIGHT + 3590, queued=True), "queued"),
        (Arrival(12.0, clock="wrong"), "bad_clock"),
    ],
)
def test_an_undated_reading_of_doubtful_time_is_answered_and_not_counted(arrival, flag):
    bench = Bench()
    bench.fill(MIDNIGHT, hours=1)
    assert flag in bench.send(None, arrival=arrival, pm25=500)["flags"]
    bench.send(MIDNIGHT + HOUR, pm25=30)
    assert bench.means() == {0: 30}


def test_the_too_old_start_of_a_backlog_spoils_neither_the_present_nor_the_rest():
    bench = Bench(max_backlog=2 * HOUR)
    for time in range(NOON - 4 * HOUR, NOON + 1, 600):
        bench.send(time, arrival=Arrival(NOON), pm25=time // HOUR - MIDNIGHT // HOUR)
    bench.send(NOON + HOUR, pm25=9)
    assert bench.means() == {10: 10, 11: 11, 12: 12}


def test_a_station_whose_clock_is_days_behind_counts_by_arrival():
    bench = Bench(max_backlog=48 * HOUR)
    for number in range(7):
        bench.send(NOON - 9 * DAY + 600 * number, arrival=Arrival(NOON + 600 * number), pm25=number)
    assert bench.means() == {12: 3}


def test_after_a_1970_boot_dated_readings_keep_their_time_and_count():
    bench = Bench(max_backlog=48 * HOUR)
    for number in range(7):
        answer = bench.send(
            MIDNIGHT + 600 * number, arrival=Arrival(600.0 * number, clock="wrong"), pm25=number
        )
    assert (answer["flags"], bench.means()) == (["uncalibrated"], {0: 2.5})


@pytest.mark.parametrize("step", [3650 * DAY, -DAY, -HOUR])
def test_a_wrong_step_of_the_clock_spoils_no_earlier_mean_and_is_recovered_from(step):
    bench = Bench()

    def run(first_hour, hours, offset, pm25):
        for number in range(6 * hours):
            time = MIDNIGHT + first_hour * HOUR + 600 * number + offset
            bench.send(None, arrival=Arrival(time), pm25=pm25 + (-1) ** number)

    run(0, 30, 0, pm25=30)
    run(30, 1, step, pm25=200)
    run(31, 40, 0, pm25=50)
    assert {bench.means()[number] for number in range(29)} == {30}
    assert {bench.means()[number] for number in range(31, 70)} == {50}
    assert bench.published("forecast")[-1]["issued"] == "2026-06-03T20:00:00+08:00"


def test_an_undated_retained_message_makes_no_station_and_no_answer():
    bench = Bench()
    assert bench.send(None, arrival=Arrival(NOON, retained=True), pm25=212) is None
    assert (bench.fleet.stations, bench.fleet.counts["stale_retained"]) == ({}, 1)


def test_silence_closes_an_hour_once_after_the_grace():
    bench = Bench()
    bench.fill(MIDNIGHT, hours=1)
    bench.wait(15 * 60)
    assert bench.hours == []
    bench.wait(10 * 60)
    bench.wait(10 * 60)
    bench.send(MIDNIGHT + 3 * HOUR, pm25=9)
    assert [hour.start for hour in bench.hours] == [MIDNIGHT]


def test_a_backlog_completes_an_hour_that_silence_had_closed():
    bench = Bench()
    bench.fill(MIDNIGHT, hours=1)
    bench.send(MIDNIGHT + HOUR, pm25=90)
    bench.wait(3 * HOUR)
    for minutes in range(70, 130, 10):
        bench.send(MIDNIGHT + 60 * minutes, arrival=Arrival(MIDNIGHT + 4 * HOUR), pm25=30)
    assert [(hour.is_complete, hour.raw["pm25"]) for hour in bench.hours[1:]] == [(False, 90), (True, 40)]


def test_a_station_that_falls_silent_still_gets_its_evening_forecast():
    bench = Bench()
    bench.fill(MIDNIGHT, hours=24 + 19)
    bench.wait(2 * HOUR)
    assert bench.published("forecast")[-1]["issued"] == "2026-06-02T20:00:00+08:00"


def test_durations_need_a_unit():
    assert [parse_duration(text) for text in ("90s", "15m", "1.5h", "2D", "5 min")] == [
        90,
        900,
        5400,
        2 * DAY,
        300,
    ]
    for text in ("48", "h", "-1h", "nanh", "soon"):
        with pytest.raises(UserError, match="not a duration"):
            parse_duration(text)


@pytest.mark.parametrize(
    "name", ["Asia/Kathmandu", "Australia/Lord_Howe", "America/St_Johns", "Europe/Berlin"]
)
def test_remembered_quarters_give_the_times_that_the_zone_gives(name):
    zone, random = parse_zone(name), Random(0)
    for moment in [1.77e9 + random.randrange(365 * DAY) + random.choice([0, 0, 0.25]) for _ in range(2000)]:
        shown = datetime.fromtimestamp(moment, zone)
        assert (iso(moment, zone), local_date(moment, zone)) == (shown.isoformat(), shown.date())
        assert hour_start(moment, zone) == moment // 1 - 60 * shown.minute - shown.second
