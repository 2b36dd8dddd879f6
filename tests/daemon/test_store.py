import random
import resource
import shutil
import sqlite3
from contextlib import contextmanager
from dataclasses import replace
from types import SimpleNamespace

import pytest

from edgeaq.config.file import load_config
from edgeaq.config.planning import Planner
from edgeaq.daemon.state import DurableFleet
from edgeaq.errors import UserError, reraise
from edgeaq.messages.message import Message
from edgeaq.quantities import Reading
from edgeaq.readings.arrival import Arrival
from edgeaq.readings.means import Hour
from edgeaq.stations.fleet import Changes
from edgeaq.storage.archive import stored_hours
from edgeaq.storage.disk_queue import DiskQueue
from edgeaq.storage.journal import Journal
from edgeaq.storage.schema import FILE_NAME
from edgeaq.storage.snapshots import SAVE_EVERY, routine_share
from edgeaq.storage.store import Store
from edgeaq.times import DAY, HOUR
from tests.core.bench import MIDNIGHT, Bench, Halving
from tests.processes import Peer, eventually, stamp, write_config


@pytest.fixture
def store(tmp_path):
    store = Store(tmp_path)
    store.read("PRAGMA synchronous = OFF")
    return store


def save_hours(bench, starts):
    bench.fleet.changes = Changes(hours=[("roof", Hour(start, {"pm25": 9.0}, 1.0, 6)) for start in starts])
    bench.settle()


@contextmanager
def disk_full_at(size):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def flags_of(faults):
    return [fault["flag"] for fault in faults]


def following(store):
    bench = Bench(calibrations=(Halving(),), follows=True, store=store)
    for number in range(30):
        start = MIDNIGHT + number * HOUR
        bench.fill(start, hours=1, pm25=40 + number % 5, humidity=50 + number)
        bench.fleet.take_reference(["roof"], start, {"pm25": 30.0 + number % 5}, Arrival(start + HOUR))
    bench.settle(routine=1)
    return bench


def test_a_restored_follower_answers_as_if_it_had_never_stopped(store):
    running, restored = following(store), Bench(calibrations=(Halving(),), follows=True, store=store)
    running.snapshots = None  # so that it leaves the store to the other
    answer = running.send(MIDNIGHT + 30 * HOUR, pm25=44)
    assert "following" in answer["flags"]
    assert answer == restored.send(MIDNIGHT + 30 * HOUR, pm25=44)


@pytest.mark.parametrize(
    ("table", "kind"), [("parts", "forecast"), ("parts", "follower"), ("stations", "station")]
)
def test_an_unreadable_part_costs_that_part_alone_and_is_reported(store, table, kind):
    following(store)
    only = f"WHERE kind = '{kind}'" * (table == "parts")
    store.write((f"UPDATE {table} SET content = '{{}}' {only}", [()]))
    bench = Bench(calibrations=(Halving(),), follows=True, store=store)
    roof = bench.fleet.stations["roof"]
    assert bench.snapshots.faults[0]["reason"].endswith(f": the {kind} part of roof")
    kept = {
        "station": roof.activity.measures_pm,
        "forecast": any(getattr(each, "days", None) for each in roof.retell()),
        "follower": "following" in bench.send(MIDNIGHT + 30 * HOUR, pm25=44)["flags"],
    }
    assert [name for name, is_kept in kept.items() if not is_kept] == [kind]


@pytest.mark.parametrize("stations", [1, 50, 51, 1000, 50_000])
def test_every_station_has_its_turn_to_be_saved_within_four_minutes(stations):
    shares = [routine_share(second, stations) for second in range(7, 7 + SAVE_EVERY)]
    assert stations <= sum(shares) < stations + max(shares)


def test_an_hours_log_stays_small_at_any_rate(store):
    bench = Bench(calibrations=(Halving(),), store=store)
    bench.fill(MIDNIGHT, hours=1, step=2, humidity=60, temperature=20)
    bench.settle(routine=1)
    assert 0 < store.read("SELECT length(content) FROM hour_logs")[0][0] < 3000


def test_a_store_that_fails_at_the_start_is_restored_from_before_it_is_written(store, monkeypatch):
    saved = Bench(store=store)
    saved.fill(MIDNIGHT, hours=72)
    saved.settle(routine=1)
    hours = store.read("SELECT * FROM hours")
    with monkeypatch.context() as failing:
        failing.setattr(store, "read", lambda *_: None)
        bench = Bench(store=store)
        bench.fill(MIDNIGHT + 70 * HOUR + 3000, hours=1, pm25=90, step=1500)
    bench.settle(routine=1)
    assert bench.fleet.stations["roof"].retell() == saved.fleet.stations["roof"].retell()
    assert store.read("SELECT * FROM hours") == hours
    bench.fill(MIDNIGHT + 72 * HOUR, hours=2)
    assert bench.published("index")[-1]["yesterday"]["completeness"] > 0.9  # recalled from the store


def test_a_restart_on_a_full_disk_keeps_what_was_learnt_and_saves_once_there_is_room(store, monkeypatch):
    monkeypatch.setattr("edgeaq.storage.store.RETRY_AFTER", 0.0)
    saved, time = following(store), MIDNIGHT + 30 * HOUR
    store.close()
    with disk_full_at(0):
        store = Store(store.path.parent)
        bench = Bench(calibrations=(Halving(),), follows=True, store=store)
        answer = bench.send(time, pm25=40)
    assert flags_of(store.faults) == ["store_failing"]
    assert answer["pm25"] > 25  # the model alone gives 20
    assert bench.means() == {29: saved.last_hours()[24].raw["pm25"]}
    bench.settle(routine=1)
    assert (store.faults, store.read("SELECT count(*) FROM hours")) == ([], [(30,)])


def test_the_time_that_the_daemon_was_down_counts_as_silence(store):
    following(store)
    bench = Bench(store=store)
    assert bench.faults() == []
    bench.fleet.add_downtime(bench.snapshots.unheard, MIDNIGHT + 2 * DAY)
    assert bench.faults() == ["silent"]


def test_history_is_pruned_by_count_whatever_hours_a_station_keeps_and_never_by_a_wrong_clock(
    store, tmp_path
):
    bench = Bench(store=store, max_backlog=DAY)
    save_hours(bench, [*range(0, 40 * DAY, HOUR), 30_000 * DAY])
    bench.fill(MIDNIGHT + 2 * HOUR, hours=2)
    starts = [start for start, _ in stored_hours(tmp_path, "roof")]
    assert (len(starts), starts[0]) == (30 * 24, 10 * DAY + 2 * HOUR)


def test_hours_that_could_not_be_saved_are_saved_later(tmp_path, monkeypatch):
    monkeypatch.setattr("edgeaq.storage.store.RETRY_AFTER", 0)
    (tmp_path / "state").write_text("a file where the folder should be")
    store = Store(tmp_path / "state")
    bench = Bench(store=store)
    save_hours(bench, [0])
    assert flags_of(store.faults) == ["store_failing"]
    (tmp_path / "state").unlink()
    save_hours(bench, [HOUR])
    assert (store.faults, len(list(stored_hours(tmp_path / "state", "roof")))) == ([], 2)


def test_a_journal_that_was_cut_short_loses_its_last_frame_alone(tmp_path):
    bench, path = Bench(), tmp_path / "journal"
    for number in range(3):
        bench.send(MIDNIGHT + number, pm25=number)
        Journal(path).append(bench.fleet.take_samples())
        if number == 1:
            path.write_bytes(path.read_bytes()[:-5])
            assert len(list(Journal(path).read())) == 1
    assert [sample.values["pm25"] for *_, sample in Journal(path).read()] == [0, 2]


@pytest.mark.parametrize("was_reported", [False, True])
def test_an_index_that_a_crash_kept_from_going_out_is_published_after_it(store, was_reported):
    bench, end = Bench(store=store), MIDNIGHT + 3 * HOUR
    bench.fill(MIDNIGHT, hours=3)
    bench.fleet.take_reading("json", Reading("roof", end, {"pm25": 30.0}), Arrival(end))
    bench.fleet.take_answers()
    if was_reported:
        bench.fleet.report_next()
    bench.snapshots.save(bench.fleet, bench.fleet.take_changes())
    restarted = Bench(store=store)
    restarted.fleet.recover(bench.fleet.take_samples())
    restarted.wait(0)
    (index,) = restarted.published("index")
    assert (index["time"], index["hour"]["pm25"]) == ("2026-06-01T03:00:00+08:00", 30)


def test_a_frame_that_a_full_disk_cuts_short_hides_no_later_one(tmp_path):
    bench, journal = Bench(), Journal(tmp_path / "journal")
    for number in range(3):
        bench.send(MIDNIGHT + number, pm25=number)
        with disk_full_at((tmp_path / "journal").stat().st_size + 20 if number == 1 else 10**6):
            journal.append(bench.fleet.take_samples())
    assert [sample.values["pm25"] for *_, sample in journal.read()] == [0, 2]


def test_a_flood_pushes_no_unsaved_reading_out_of_the_journal(tmp_path, monkeypatch):
    monkeypatch.setattr("edgeaq.storage.journal.MAX_BYTES", 2000)
    config = load_config(write_config(tmp_path, "mqtt://127.0.0.1"))
    state = DurableFleet(config, Planner(config), reraise)
    for second, name in enumerate(["slow", *["flood"] * 100], 1):
        state.fleet.take_reading(
            "json", Reading(name, MIDNIGHT + second, {"pm25": 9.0}), Arrival(MIDNIGHT + 200)
        )
        state.fleet.take_answers()
        state.journal_samples()
        state.tick(second)
    state.store.close()
    assert DurableFleet(config, Planner(config), reraise).fleet.stations.keys() == {"slow", "flood"}


def test_an_hour_without_a_log_gives_way_to_none_of_fewer_readings(store):
    """So are the incomplete hours of version 0.1.0."""
    bench = Bench(store=store)
    hours = [Hour(MIDNIGHT - 2 * HOUR, {"pm25": 9.0}, 1.0, 6), Hour(MIDNIGHT - HOUR, {"pm25": 9.0}, 0.5, 3)]
    bench.fleet.changes = Changes(hours=[("roof", hour) for hour in hours])
    bench.settle()
    bench.fill(MIDNIGHT, hours=2)
    bench.send(MIDNIGHT - HOUR + 60, arrival=Arrival(MIDNIGHT + 2 * HOUR), pm25=500)
    bench.wait(0)
    assert store.read("SELECT readings FROM hours") == [(6,), (3,), (6,)]


def test_a_correction_of_the_clock_moves_the_stored_hours_since_the_boot_and_no_other(store):
    bench = Bench(store=store)
    for number in [*range(5), *range(6, 19)]:
        clock = "right" if number < 5 else "unconfirmed"
        bench.send(None, arrival=Arrival(MIDNIGHT + 600 * number, clock), pm25=30 + number % 2)
    bench.fleet.correct_clock(MIDNIGHT + HOUR - 300, 5 * HOUR)
    bench.settle()
    assert store.read("SELECT (start - ?) / 3600, readings FROM hours", MIDNIGHT) == [(0, 5), (6, 6), (7, 6)]


def filled_and_closed(store):
    """The rows of the 3,000 hours that this puts in the store."""
    bench, hour = Bench(store=store), Hour(0, {"pm25": 9.0}, 1.0, 6)
    hours = [(f"s{name}", replace(hour, start=start * HOUR)) for name in range(5) for start in range(600)]
    bench.fleet.changes = Changes(hours=hours)
    bench.settle()
    rows = set(store.read("SELECT * FROM hours"))
    store.close()
    return rows


@pytest.mark.parametrize(
    "harm",
    [
        pytest.param(lambda content: content[:-4096], id="cut short"),
        pytest.param(lambda content: bytes(4096) + content[4096:], id="first page"),
        pytest.param(lambda content: content[:63] + b"\1" + content[64:], id="version"),
        pytest.param(lambda content: content.replace(b"completeness", b"completenfss"), id="column"),
        pytest.param(lambda content: content.replace(b"TABLE parts", b"TAxLE parts"), id="statement"),
    ],
)
def test_the_history_outlasts_damage_to_the_stores_length_header_or_schema(store, tmp_path, harm):
    path, before = tmp_path / FILE_NAME, filled_and_closed(store)
    path.write_bytes(harm(path.read_bytes()))
    store = Store(tmp_path)
    after = set(store.read("SELECT * FROM hours"))
    assert after <= before
    assert len(after) > len(before) - 150
    assert flags_of(store.faults) == ["store_damaged"]


def test_a_salvage_waits_until_the_disk_has_room_for_it(store, tmp_path, monkeypatch):
    path, before = tmp_path / FILE_NAME, filled_and_closed(store)
    path.write_bytes(bytes(16) + path.read_bytes()[16:])
    monkeypatch.setattr("edgeaq.storage.store.RETRY_AFTER", 0.0)
    with monkeypatch.context() as full:
        full.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=50_000))
        store = Store(tmp_path)
    assert ("no room" in store.faults[-1]["reason"], [*tmp_path.iterdir()]) == (True, [path])
    assert set(store.read("SELECT * FROM hours")) == before


@pytest.mark.parametrize("seed", range(20))
def test_damage_anywhere_is_found_and_all_that_can_be_read_is_carried_over(store, tmp_path, seed):
    dice, path, before = random.Random(seed), tmp_path / FILE_NAME, filled_and_closed(store)
    content = bytearray(path.read_bytes())
    at, length = dice.randrange(len(content) // 2, len(content) - 300), dice.choice([1, 300])
    content[at : at + length] = bytes(byte ^ dice.randint(1, 255) for byte in content[at : at + length])
    path.write_bytes(content)

    store = Store(tmp_path)
    eventually(lambda: store.maintain() or store.faults or set(store.read("SELECT * FROM hours")) == before)
    after = set(store.read("SELECT * FROM hours"))
    assert after <= before
    assert len(after) > len(before) - 150  # two pages at most
    if after != before:
        assert flags_of(store.faults) == ["store_damaged"]
        assert [aside.read_bytes() for aside in tmp_path.glob("damaged-*.db")] == [content]


def test_the_disk_queue_keeps_what_is_unanswered_across_a_restart(tmp_path):
    store = Store(tmp_path)
    queue = DiskQueue(store, capacity=3)
    assert queue.append([Message("t", bytes([number])) for number in range(5)]) == 2
    _, (second, _) = queue.take(2)
    queue.settle(first_unanswered=second)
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


def test_a_restart_on_a_full_disk_still_serves(broker, new_daemon, tmp_path):
    config = write_config(tmp_path, broker.url, top="max_backlog = 'unlimited'")
    new_daemon(config).stop()
    new_daemon(config, wrapper=["prlimit", "--fsize=4000"])
    answers_and_reports(broker, "store_failing")
