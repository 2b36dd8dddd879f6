"""An hour depends on its readings alone."""

import random
from itertools import pairwise
from statistics import fmean
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from edgeaq.calibration.methods import load_calibration
from edgeaq.readings.arrival import Arrival
from edgeaq.readings.history import KEPT_HOURS, History
from edgeaq.storage.journal import Journal
from edgeaq.storage.store import Store
from edgeaq.times import DAY, HOUR, MINUTE
from tests.core.bench import MIDNIGHT, Bench, Halving


def random_readings(dice):
    """Six hours at one of several cadences, with an outage, a spike, a plume and some failed reads."""
    step = dice.choice([25, 60, 145, 300, 900, 3600])
    outage, plume = (dice.randrange(6 * HOUR) for _ in range(2))
    seconds = [second + dice.randrange(step // 10) for second in range(0, 6 * HOUR, step)]
    seconds = [second for second in seconds if not 0 < second - outage < dice.choice([600, 5000])]
    pm25 = {second: dice.randint(20, 40) + 300 * (0 < second - plume < 1500) for second in seconds}
    pm25 |= {dice.choice(seconds): 1500, dice.choice(seconds): -1}
    return {MIDNIGHT + second: value for second, value in pm25.items()}


def stored_cells(store):
    pm25 = "json_extract(raw, '$.pm25'), json_extract(calibrated, '$.pm25'), low, high"
    rows = store.read(f"SELECT start, completeness, readings, {pm25}, model, flags FROM hours")
    return [cell for row in rows for cell in row]


@pytest.mark.parametrize("seed", range(24))
def test_any_order_repeat_delay_or_restart_stores_the_hours_of_a_plain_batch(seed, tmp_path):
    dice, now = random.Random(seed), Arrival(MIDNIGHT + 9 * HOUR)
    readings = random_readings(dice) | {now.time: 30}
    stores = [Store(tmp_path / name) for name in ("batch", "shuffled")]
    for store in stores:
        store.read("PRAGMA synchronous = OFF")
    batch = Bench(store=stores[0], calibrations=(Halving(),))
    for time, pm25 in readings.items():
        batch.send(time, pm25=pm25)

    cuts = sorted({0, len(readings), *dice.choices(range(len(readings)), k=dice.choice([3, 40]))})
    runs = [list(readings)[first:last][:: dice.choice([1, -1])] for first, last in pairwise(cuts)]
    runs += dice.choices(runs, k=2)
    dice.shuffle(runs)
    bench, journal = Bench(store=stores[1], calibrations=(Halving(),)), Journal(tmp_path / "journal")
    for run in runs:
        for time in run:
            bench.send(time, arrival=now, pm25=readings[time])
        journal.append(bench.fleet.take_samples())
        event = dice.choice(["nothing", "silence", "save", "kill"])
        bench.wait(dice.choice([60, HOUR]) * (event == "silence"))
        bench.settle(routine=event == "save")
        if event == "kill":
            bench = Bench(store=stores[1], calibrations=(Halving(),))
            bench.fleet.recover(journal.read())
    for each in (batch, bench):
        each.wait(5 * HOUR)
    assert len(batch.last_hours()) >= 5
    # Sums are stored as float32, so a restart can move a mean's last decimal.
    assert stored_cells(stores[1]) == pytest.approx(stored_cells(stores[0]), abs=0.0015)


@pytest.mark.parametrize("seed", range(5))
def test_a_mean_is_that_of_the_air_second_by_second(seed):
    dice, bench = random.Random(seed), Bench()
    minutes = [0, *(minute for minute in range(1, 181) if minute % 5 == 0 or dice.random() < 0.3)]
    sent = {minute: dice.randint(10, 50) for minute in minutes}
    for minute, pm25 in sent.items():
        bench.send(MIDNIGHT + minute * MINUTE, pm25=pm25)
    air = [sent[max(minute for minute in sent if minute <= now)] for now in range(180)]
    assert bench.means() == pytest.approx(
        {hour: fmean(air[60 * hour :][:60]) for hour in range(3)}, abs=0.001
    )


@pytest.mark.parametrize("heartbeat", [5, 15, 30])
def test_a_device_that_sends_on_a_change_is_weighted_by_time(heartbeat):
    bench, plume = Bench(), range(HOUR + 20 * MINUTE, HOUR + 26 * MINUTE, 4)
    for second in sorted({*range(0, 2 * HOUR + 1, heartbeat * MINUTE), *plume, plume.stop}):
        bench.send(MIDNIGHT + second, pm25=310 if second in plume else 10)
    assert (bench.means()[1], bench.last_hours()[1].completeness) == (40, 1)


def test_one_reading_an_hour_with_jitter_gives_every_hour():
    bench, dice = Bench(), random.Random(0)
    for number in range(1, 50):
        bench.send(MIDNIGHT + number * HOUR + dice.randint(-240, 240), pm25=30 + number % 3)
    assert [number for number, hour in bench.last_hours().items() if hour.is_complete][:46] == [*range(1, 47)]


def test_separate_messages_with_one_stamp_are_no_duplicates():
    bench = Bench()
    bench.send(MIDNIGHT, humidity=60)
    assert "duplicate" not in bench.send(MIDNIGHT, pm25=8)["flags"]


@pytest.mark.parametrize("step", [10, 60, 300, 900])
@pytest.mark.parametrize("at", [HOUR, HOUR + 1800, 2 * HOUR - 1])
def test_one_wild_reading_is_in_no_mean_and_a_plume_of_two_is(step, at):
    for length, counts in ((1, False), (2, True)):
        bench, first = Bench(), at // step * step
        for second in range(0, 3 * HOUR + 1, step):
            bench.send(MIDNIGHT + second, pm25=1200 if 0 <= second - first < length * step else 10)
        assert (max(bench.means().values()) > 10) == counts
        assert any("spike" in hour.flags for hour in bench.last_hours().values()) != counts


def test_smoke_at_full_scale_is_a_lower_bound_and_a_pinned_inlet_a_fault():
    smoke, dirt = Bench(calibrations=(Halving(),)), Bench()
    smoke.fill(MIDNIGHT, hours=1, pm25=400)
    dirt.fill(MIDNIGHT, hours=1)
    for time in range(MIDNIGHT + HOUR, MIDNIGHT + 13 * HOUR, 600):
        answer, _ = (bench.send(time, pm25=999.9) for bench in (smoke, dirt))
    assert (answer["pm25"], answer["pm25_high"], answer["flags"]) == (499.95, None, ["saturated"])
    assert (smoke.published("index")[-1]["current"]["level"], smoke.faults()) == (6, [])
    assert (dirt.published("index")[-1]["current"]["level"], dirt.faults()) == (None, ["dirty_inlet"])


def test_a_backlog_after_a_live_reading_revises_its_day_and_never_moves_the_index_back():
    bench, back = Bench(), MIDNIGHT + DAY + 2 * HOUR
    bench.fill(MIDNIGHT, hours=4, pm25=10)
    bench.send(back, pm25=10)
    for number, time in enumerate(range(MIDNIGHT + 4 * HOUR, back, 600)):
        bench.send(time, arrival=Arrival(back), pm25=70 + (-1) ** number)
    bench.send(back + 600, pm25=10)
    indices = bench.published("index")
    assert (indices[-1]["yesterday"]["pm25"], indices[-1]["current"]["pm25"]) == (60, 70)
    assert [index["time"] for index in indices] == sorted(index["time"] for index in indices)


@pytest.mark.parametrize("order", [1, -1])
def test_the_forecasts_come_back_with_a_backlog_that_follows_a_live_reading(order):
    on_time, late, back = Bench(), Bench(), MIDNIGHT + 4 * DAY + 2 * HOUR
    readings = {time: 30 + time // 600 * 37 % 50 for time in range(MIDNIGHT, back + 1, 600)}
    for time, pm25 in readings.items():
        on_time.send(time, pm25=pm25)
    before, missed = [*readings][: 6 * 36], [*readings][6 * 36 : -1]
    for time in [*before, back]:
        late.send(time, pm25=readings[time])
    assert not late.published("forecast")[-1]["days"]
    late.retained.clear()
    for time in missed[::order]:
        late.send(time, arrival=Arrival(back), pm25=readings[time])
    late.wait(60)
    (daily,), (hourly,) = late.published("forecast"), late.published("hourly")
    assert hourly == on_time.published("hourly")[-1]
    assert (daily["issued"], len(daily["days"])) == (on_time.published("forecast")[-1]["issued"], 3)


def test_a_backlog_is_calibrated_from_its_own_past(calibration_file):
    on_time, late = (Bench(calibrations=(load_calibration(calibration_file),)) for _ in range(2))
    readings = {MIDNIGHT + 600 * number: 30 + number * 37 % 50 for number in range(60)}
    first, *rest, last = readings
    for bench, times in ((on_time, readings), (late, [first, last, *rest])):
        for time in times:
            bench.send(time, arrival=Arrival(last), pm25=readings[time], humidity=readings[time])
        bench.wait(0)
    assert late.last_hours() == on_time.last_hours()


@pytest.mark.parametrize("how", ["silence", "return"])
def test_the_index_from_before_an_outage_is_withdrawn(how):
    bench = Bench()
    bench.fill(MIDNIGHT, hours=3, pm25=300)
    if how == "silence":
        bench.wait(3 * HOUR + 30 * MINUTE)
    else:
        bench.send(MIDNIGHT + 6 * HOUR + 20 * MINUTE, pm25=5)
    index = bench.published("index")[-1]
    assert (index["time"], index["current"]["level"]) == ("2026-06-01T06:00:00+08:00", None)


@pytest.mark.parametrize("step", [10, 145, 900, 1800, 3600])
def test_a_steady_station_has_complete_hours_at_any_cadence(step):
    bench = Bench()
    bench.fill(MIDNIGHT, hours=4, step=step)
    assert [hour.completeness for hour in bench.hours] == [1, 1, 1]


@pytest.mark.parametrize("minutes", [22, 24, 35, 40])
def test_a_cadence_that_does_not_divide_the_hour_loses_no_hour(minutes):
    bench = Bench()
    bench.fill(MIDNIGHT, hours=24, step=60 * minutes)
    assert all(hour.is_complete for hour in bench.hours[1:])


def test_an_hour_with_a_long_gap_is_published_as_incomplete_and_grades_nothing():
    bench = Bench()
    bench.fill(MIDNIGHT, hours=1)
    bench.send(MIDNIGHT + HOUR, pm25=300)
    bench.send(MIDNIGHT + 2 * HOUR, pm25=30)
    index = bench.published("index")[-1]
    assert (index["hour"]["completeness"], index["current"]["index"]) == (0.21, None)


def test_hours_follow_a_half_hour_zone():
    bench = Bench(zone=ZoneInfo("Asia/Kolkata"))
    bench.fill(MIDNIGHT, hours=2)
    assert bench.published("index")[-1]["hour"]["start"] == "2026-05-31T22:00:00+05:30"


def test_history_keeps_its_hours_by_count_whatever_their_age():
    history = History()
    for number in range(KEPT_HOURS + 5):
        history.add(number * HOUR, {"pm25": number})
    history.add(10**6 * HOUR, {"pm25": 1})
    pm25 = history.window((KEPT_HOURS + 5) * HOUR, KEPT_HOURS + 5)[:, 0]
    assert np.isnan(pm25[:6]).all()
    assert pm25[6:].tolist() == list(range(6, KEPT_HOURS + 5))
