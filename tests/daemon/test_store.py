import resource
import sqlite3

import pytest

from edgeaq.errors import UserError
from edgeaq.messages.message import Message
from edgeaq.readings.means import Hour
from edgeaq.stations.fleet import Changes, Fleet
from edgeaq.storage.archive import stored_hours
from edgeaq.storage.disk_queue import DiskQueue
from edgeaq.storage.snapshots import SAVE_EVERY, Snapshots, routine_share
from edgeaq.storage.store import FILE_NAME, Store
from edgeaq.times import DAY, HOUR
from tests.core.bench import MIDNIGHT, Bench, Halving
from tests.processes import Peer, eventually, stamp, write_config


def save_hours(keeper, starts):
    hours = [("roof", Hour(start, {"pm25": 9.0}, 1.0, 6)) for start in starts]
    keeper.save(Bench().fleet, Changes(hours=hours))


def flags_of(faults):
    return [fault["flag"] for fault in faults]


def test_a_restored_follower_answers_as_if_it_had_never_stopped(tmp_path):
    running, restored = (Bench(calibrations=(Halving(),), follows=True) for _ in range(2))
    for number in range(30):
        start = MIDNIGHT + number * HOUR
        running.fill(start, hours=1, pm25=40 + number % 5, humidity=50 + number)
        running.fleet.stations["roof"].stream.followers["pm25"].add_reference(start, 30.0 + number % 5)
    store = Store(tmp_path)
    Snapshots(store, keep_days=30).save(
        running.fleet, Changes(heard=set(running.fleet.stations.values())), routine=1
    )
    Snapshots(store, keep_days=30).restore(restored.fleet)
    answer = restored.send(MIDNIGHT + 30 * HOUR, pm25=44)
    assert "following" in answer["flags"]
    assert answer == running.send(MIDNIGHT + 30 * HOUR, pm25=44)


@pytest.mark.parametrize("stations", [1, 50, 51, 1000, 50_000])
def test_every_station_has_its_turn_to_be_saved_within_four_minutes(stations):
    shares = [routine_share(second, stations) for second in range(7, 7 + SAVE_EVERY)]
    assert stations <= sum(shares) < stations + max(shares)


def test_what_is_saved_every_few_minutes_stays_small(tmp_path):
    bench, store = Bench(calibrations=(Halving(),)), Store(tmp_path)
    bench.fill(MIDNIGHT, hours=2, step=10, humidity=60, temperature=20)
    Snapshots(store, keep_days=30).save(bench.fleet, Changes(stations=set(bench.fleet.stations.values())))
    assert 0 < store.read("SELECT length(state) FROM stations")[0][0] < 1200


def saved_days(store, days=3):
    """A bench whose station, hours and forecast are in the store."""
    bench = Bench()
    bench.fill(MIDNIGHT, hours=24 * days)
    changes = Changes(hours=[("roof", hour) for hour in bench.hours], stations={bench.fleet.stations["roof"]})
    Snapshots(store, keep_days=30).save(bench.fleet, changes)
    return bench


def test_a_store_that_fails_at_the_start_is_restored_from_before_it_is_written(tmp_path, monkeypatch):
    store = Store(tmp_path)
    forecast = saved_days(store).published("forecast")[-1]
    keeper, bench = Snapshots(store, keep_days=30), Bench()
    bench.fleet = Fleet(bench.fleet.plan, keeper.recall)
    with monkeypatch.context() as failing:
        failing.setattr(store, "read", lambda *_: None)
        assert not keeper.restore(bench.fleet)
        bench.fill(MIDNIGHT + 3 * DAY, hours=2)
    roof = bench.fleet.stations["roof"]
    keeper.save(bench.fleet, Changes(stations={roof}))
    assert (roof.forecaster.current(), MIDNIGHT in roof.history) == (forecast, True)


def test_the_time_that_the_daemon_was_down_counts_as_silence_once_the_clock_is_trusted(tmp_path):
    store, bench = Store(tmp_path), Bench()
    saved_days(store, days=1)
    Snapshots(store, keep_days=30).restore(bench.fleet)
    assert bench.faults() == []
    bench.fleet.reckon_absence(MIDNIGHT + 2 * DAY)
    assert bench.faults() == ["silent"]


def test_a_backlog_is_saved_without_waiting_for_its_turn(tmp_path):
    bench, store = Bench(), Store(tmp_path)
    bench.fill(MIDNIGHT, hours=1)
    Snapshots(store, keep_days=30).save(bench.fleet, Changes(heard={bench.fleet.stations["roof"]}))
    assert store.read("SELECT station FROM stations") == [("roof",)]


def test_history_is_pruned_by_count_and_never_by_a_wrong_clock(tmp_path):
    keeper = Snapshots(Store(tmp_path), keep_days=30)
    save_hours(keeper, range(0, 40 * DAY, HOUR))
    save_hours(keeper, [20_000 * DAY])
    starts = [start for start, _ in stored_hours(tmp_path, "roof")]
    assert (len(starts), starts[0]) == (30 * 24, 10 * DAY + HOUR)


def test_hours_that_could_not_be_saved_are_saved_later(tmp_path, monkeypatch):
    monkeypatch.setattr("edgeaq.storage.store.RETRY_AFTER", 0)
    (tmp_path / "state").write_text("a file where the folder should be")
    store = Store(tmp_path / "state")
    keeper = Snapshots(store, keep_days=30)
    save_hours(keeper, [0])
    assert flags_of(store.faults) == ["store_failing"]
    (tmp_path / "state").unlink()
    save_hours(keeper, [HOUR])
    assert (store.faults, len(list(stored_hours(tmp_path / "state", "roof")))) == ([], 2)


def test_the_spool_keeps_what_is_unanswered_across_a_restart(tmp_path):
    store = Store(tmp_path)
    spool = DiskQueue(store, capacity=3)
    assert spool.append([Message("t", bytes([number])) for number in range(5)]) == 2
    _, (second, _) = spool.take(2)
    spool.settle(first_unanswered=second)
    store.close()
    assert [message.payload for _, message in DiskQueue(Store(tmp_path), 3).take(9)] == [b"\3", b"\4"]


def test_a_newer_store_and_a_second_daemon_are_refused(tmp_path):
    store = Store(tmp_path)
    with pytest.raises(UserError, match="another daemon"):
        Store(tmp_path)
    store.close()
    sqlite3.connect(tmp_path / FILE_NAME).execute("PRAGMA user_version = 99")
    with pytest.raises(UserError, match="needs a newer edgeaq"):
        Store(tmp_path)


def answers_and_reports(broker, flag):
    with Peer(broker) as peer:
        for number in range(3):
            peer.send("sensors/roof", {"time": stamp(MIDNIGHT + number * HOUR), "pm25": number})
        assert peer.wait_for(
            "edgeaq/daemons/+/status", where=lambda status: flag in flags_of(status["faults"])
        )
        peer.send("sensors/shed", {"pm25": 9})
        assert peer.wait_for("edgeaq/shed/reading")[0]["pm25"] == 9


def test_a_damaged_store_is_set_aside_and_calibration_goes_on(broker, new_daemon, tmp_path):
    (tmp_path / "state").mkdir()
    (tmp_path / "state" / FILE_NAME).write_bytes(b"rubbish" * 1000)
    new_daemon(write_config(tmp_path, broker.url, top="max_backlog = 'unlimited'"))
    answers_and_reports(broker, "store_damaged")
    (aside,) = (tmp_path / "state").glob("damaged-*.db")
    assert aside.read_bytes() == b"rubbish" * 1000
    assert eventually(lambda: list(stored_hours(tmp_path / "state", "roof")))


def test_a_full_disk_shows_in_health_and_calibration_goes_on(broker, new_daemon, tmp_path):
    daemon = new_daemon(write_config(tmp_path, broker.url, top="max_backlog = 'unlimited'"))
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (4096, 4096))
    answers_and_reports(broker, "store_failing")
