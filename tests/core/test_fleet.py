import json
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgeaq.errors import BadMessage
from edgeaq.formats import Decoder
from edgeaq.messages.topics import Topics, escape
from edgeaq.readings.arrival import Arrival
from edgeaq.readings.marks import Mark, StationMarks
from edgeaq.scales import SCALES
from edgeaq.stations.fleet import Fleet
from edgeaq.storage.store import Store
from edgeaq.times import DAY, HOUR
from tests.core.bench import MIDNIGHT, Bench, Halving
from tests.processes import stamp


def test_without_a_model_the_raw_value_is_published_and_flagged():
    assert Bench().send(MIDNIGHT, pm25=12.5) == {
        "time": "2026-06-01T00:00:00+08:00",
        "pm25": 12.5,
        "pm25_low": None,
        "pm25_high": None,
        "pm25_raw": 12.5,
        "flags": ["uncalibrated"],
        "model": None,
    }


def test_faulty_pm_is_answered_with_null_shows_in_health_and_stays_out_of_the_mean():
    bench = Bench()
    bench.fill(MIDNIGHT, hours=1)
    answer = bench.send(MIDNIGHT + 3590, pm25=9999)
    assert (answer["pm25"], answer["pm25_raw"], bench.faults()) == (None, 9999, ["out_of_range"])
    bench.send(MIDNIGHT + HOUR, pm25=30)
    assert (bench.hours[0].calibrated, bench.faults()) == ({"pm25": 30}, [])


def test_values_from_separate_topics_are_joined_until_they_are_too_old():
    model = Halving()
    bench = Bench(Decoder("esphome"), calibrations=(model,))
    assert bench.take("shed/sensor/humidity/state", 80, Arrival(MIDNIGHT)) == []
    for minutes in (1, 19, 21):
        bench.take("shed/sensor/pm_2_5/state", minutes, Arrival(MIDNIGHT + 60 * minutes))
    assert [inputs.get("humidity") for inputs in model.seen] == [80, 80, None]


def test_only_a_calibrated_gas_sets_a_grade():
    bench = Bench(calibrations=(Halving(), Halving("no2")))
    bench.fill(MIDNIGHT, hours=2, no2=400, o3=900)
    answer = bench.send(MIDNIGHT + 2 * HOUR, pm25=30, no2=400)
    assert (answer["no2"], answer["no2_raw"], answer["models"]) == (200, 400, {"no2": "halving"})
    assert bench.published("index")[-1]["current"]["sub_indices"] == {"pm25": 22, "no2": 100}


@pytest.mark.parametrize(
    ("basis", "values", "pm25", "flags"),
    [
        ("atmospheric", {"pm25": 80, "pm25_cf1": 120}, 60, []),
        ("atmospheric", {"pm25": 80}, 80, ["wrong_basis", "uncalibrated"]),
        (None, {"pm25": 80}, 40, ["basis_unstated"]),
    ],
)
def test_a_cf1_model_never_takes_another_basis_silently(basis, values, pm25, flags):
    bench = Bench(Decoder("json", basis=basis), calibrations=(Halving(basis="cf1"),))
    answer = bench.send(MIDNIGHT, **values)
    assert (answer["pm25"], answer["flags"]) == (pm25, flags)


def test_a_reference_on_its_topic_pulls_the_station_towards_it():
    bench = Bench(calibrations=(Halving(),), follows=True)
    for number in range(48):
        start, pm25 = MIDNIGHT + number * HOUR, 40 + 4 * (number % 7)
        bench.fill(start, hours=1, pm25=pm25)
        bench.take("monitor", {"time": stamp(start), "pm25": 0.75 * pm25}, Arrival(start + HOUR))
    answer = bench.send(MIDNIGHT + 48 * HOUR, pm25=52)
    assert answer["pm25"] == pytest.approx(39, abs=3)
    assert "following" in answer["flags"]


def test_health_tells_a_silent_station_from_a_dead_pm_sensor():
    bench = Bench()
    bench.send(MIDNIGHT, pm25=9)
    bench.wait(20 * 60)
    assert bench.faults() == ["silent"]
    bench.send(MIDNIGHT + 20 * 60, humidity=50)
    assert bench.faults() == ["pm_missing"]


def test_a_thermometer_on_the_same_topics_gets_no_messages():
    bench = Bench()
    assert [bench.send(MIDNIGHT + number * HOUR, temperature=20) for number in range(3)] == [None] * 3
    assert bench.retained == []


def test_the_daemon_never_reads_its_own_output():
    bench = Bench(Decoder("json", "#"))
    assert bench.take("edgeaq/roof/reading", {"pm25": 9}, Arrival(MIDNIGHT)) == []
    assert len(bench.take("edgeaq-sensors/roof/reading", {"pm25": 9}, Arrival(MIDNIGHT))) == 1


def test_stray_names_crowd_out_no_real_or_listed_station():
    bench = Bench(max_stations=10, listed=["listed"])
    bench.fill(MIDNIGHT, hours=1)
    bench.send(MIDNIGHT, station="listed", pm25=9)
    roof = bench.fleet.stations["roof"]
    for number in range(500):
        bench.send(MIDNIGHT + HOUR + number, station=f"stray{number}", pm25=9)
    assert bench.send(MIDNIGHT + 2 * HOUR, station="new", pm25=9)["pm25"] == 9
    assert (len(bench.fleet.stations), bench.fleet.stations["roof"]) == (10, roof)
    assert "listed" in bench.fleet.stations


def test_a_full_fleet_refuses_a_new_name_until_a_station_is_abandoned():
    bench = Bench(max_stations=1)
    bench.fill(MIDNIGHT, hours=1)
    with pytest.raises(BadMessage, match="raise max_stations"):
        bench.send(MIDNIGHT + HOUR, station="new", pm25=9)
    bench.wait(8 * DAY)
    assert bench.send(MIDNIGHT + 8 * DAY, station="new", pm25=9)


def test_a_long_name_is_refused():
    with pytest.raises(BadMessage, match="1 to 64 characters"):
        Bench().send(MIDNIGHT, station="x" * 65, pm25=9)


@given(st.text(min_size=1), st.text(min_size=1))
def test_a_name_stays_within_its_own_topic_level(name, other):
    topic = Topics("edgeaq", "test").station(name, "reading")
    assert topic.count("/") == 2
    assert topic.isprintable()
    assert not set(topic) & set("+#")
    assert (escape(name) == escape(other)) == (name == other)


def test_repeats_do_not_make_a_dead_station_look_alive():
    bench = Bench()
    bench.send(MIDNIGHT, station="retained", arrival=Arrival(MIDNIGHT + DAY, retained=True), pm25=9)
    for minutes in (0, 10, 20):
        bench.wait(600)
        bench.send(MIDNIGHT, station="frozen", arrival=Arrival(MIDNIGHT + 60 * minutes), pm25=9)
    assert [bench.faults(name) for name in ("retained", "frozen")] == [["silent"]] * 2


def test_a_pollutant_on_its_own_topic_travels_with_the_next_pm25():
    bench = Bench(Decoder("esphome"), calibrations=(Halving(), Halving("pm10")))
    assert bench.take("shed/sensor/pm_10/state", 80, Arrival(MIDNIGHT)) == []
    (answer,) = bench.take("shed/sensor/pm_2_5/state", 20, Arrival(MIDNIGHT + 1))
    assert (answer["pm25"], answer["pm10"], answer["pm10_raw"]) == (10, 40, 80)


def test_undated_humidity_joins_pm_whose_stamp_is_a_moment_older():
    model = Halving()
    bench = Bench(calibrations=(model,))
    bench.send(None, arrival=Arrival(MIDNIGHT + 5.4), humidity=80)
    bench.send(MIDNIGHT + 5, pm25=9)
    assert model.seen == [{"humidity": 80, "pm25": 9}]


def test_the_index_is_called_calibrated_only_once_no_raw_hour_is_left_in_it():
    bench = Bench()
    bench.fill(MIDNIGHT, hours=3)
    bench.fleet.stations["roof"].configure(replace(bench.profile, calibrations=(Halving(),)))
    bench.fill(MIDNIGHT + 3 * HOUR, hours=47)
    assert [index["calibrated"] for index in bench.published("index")] == [False] * 47 + [True] * 2


def test_a_new_scale_gets_a_new_forecast_at_the_next_hour():
    bench = Bench()
    bench.fill(MIDNIGHT, hours=24)
    bench.fleet.stations["roof"].configure(replace(bench.profile, scale=SCALES["us-2024"]))
    bench.send(MIDNIGHT + DAY, pm25=30)
    assert bench.published("forecast")[-1]["scale"] == "us-2024"


def test_no_forecast_is_made_blind_while_readings_may_wait_at_the_broker():
    bench = Bench()
    bench.fill(MIDNIGHT, hours=36)
    bench.fleet.pass_time(9 * HOUR, listens_to=lambda source: False)
    assert not bench.fleet.reports_due


def test_flags_do_not_depend_on_how_the_values_were_packed():
    packed, apart = Bench(), Bench(Decoder("esphome"))
    for number in range(52):
        time, values = MIDNIGHT + 1800 * number, {"humidity": 99.9, "temperature": 20 + 500 * (number == 3)}
        for name, value in values.items():
            apart.take(f"roof/sensor/{name}/state", value, Arrival(time))
        (answer,) = apart.take("roof/sensor/pm_2_5/state", 40 + number, Arrival(time))
        assert answer == packed.send(time, pm25=40 + number, **values)
    seen = {flag for hour in apart.hours for flag in hour.flags}
    assert {"likely_fog", "humidity_stuck", "bad_temperature"} <= seen


@pytest.mark.parametrize("breaks", ["row", "estimate", "finish"])
def test_an_error_in_one_station_costs_no_other_its_answer(breaks, monkeypatch):
    bench, errors, broken = Bench(calibrations=(Halving(),)), [], Halving()
    profiles = {"good": bench.profile, "bad": replace(bench.profile, calibrations=(broken,))}
    fleet = Fleet(
        replace(bench.fleet.plan, profile_of=lambda _, name: profiles[name]), on_error=errors.append
    )
    bad = fleet.enrol("bad", "json")
    monkeypatch.setattr(bad if breaks == "finish" else broken, breaks, lambda *_: 1 / 0)
    for second, name in enumerate(["good", "bad", "good"]):
        bench.router.route(f"sensors/{name}", b'{"pm25": 8}', Arrival(MIDNIGHT + second), fleet)
    answers = [json.loads(message.payload) for message in bench.renderer.answers(fleet.take_answers())]
    assert [(each["pm25"], each["flags"]) for each in answers] == [
        (4, []),
        (None, ["internal_error"]),
        (4, []),
    ]
    assert len(errors) == 1


@pytest.mark.parametrize("breaks", ["review", "rendering"])
def test_an_error_in_one_station_costs_no_other_its_events(breaks, monkeypatch):
    bench, errors = Bench(), []
    fleet = bench.fleet = Fleet(bench.fleet.plan, on_error=errors.append)
    for name in ("bad", "good"):
        bench.send(MIDNIGHT, name, pm25=8)
    if breaks == "review":
        monkeypatch.setattr(fleet.stations["bad"], "review", lambda *_: 1 / 0)
    fleet.review(MIDNIGHT)
    fleet.stations["bad"].profile = None
    messages = bench.renderer.events(fleet.take_changes().events, errors.append)
    assert [message.topic for message in messages] == ["edgeaq/good/now", "edgeaq/good/alert"]
    assert errors


def test_a_station_is_reviewed_only_once_its_readings_no_longer_wait_at_the_broker():
    bench = Bench()
    bench.send(MIDNIGHT, pm25=8)
    for is_listening in (False, True):
        bench.fleet.review(MIDNIGHT, listens_to={"json": is_listening}.get)
        bench.settle()
        assert len(bench.published("now")) == is_listening


def test_a_reference_on_a_sources_topic_is_a_station_too_but_never_its_own_reference():
    bench = Bench(follows=True)
    bench.router.references.update({"sensors/shed": ["roof"], "sensors/roof": ["roof"]})
    for name in ("shed", "roof"):
        bench.router.route(
            f"sensors/{name}",
            json.dumps({"time": stamp(MIDNIGHT), "pm25": len(name) + 5}).encode(),
            Arrival(MIDNIGHT),
            bench.fleet,
        )
    assert [station.name for station, _ in bench.fleet.take_answers()] == ["shed", "roof"]
    assert bench.fleet.changes.references == [("roof", MIDNIGHT, {"pm25": 9})]


def test_a_swapped_sensor_starts_afresh_and_undoing_the_swap_brings_back_what_was_learnt():
    bench = Bench(calibrations=(Halving(),), follows=True)
    for number in range(30):
        bench.fill(MIDNIGHT + number * HOUR, hours=1, pm25=40 + number % 5)
        bench.take(
            "monitor", {"time": stamp(MIDNIGHT + number * HOUR), "pm25": 30 + number % 5}, Arrival(2e9)
        )
    roof, now = bench.fleet.stations["roof"], MIDNIGHT + 30 * HOUR
    roof.configure(replace(bench.profile, marks=StationMarks((Mark("roof", "swap", now, now),))))
    assert bench.send(now, pm25=44)["pm25"] == 22
    roof.configure(bench.profile)
    assert bench.send(now + 60, pm25=44)["pm25"] == pytest.approx(34, abs=3)


def test_a_struck_out_period_leaves_the_index_at_once(tmp_path):
    bench = Bench(store=Store(tmp_path))
    bench.fill(MIDNIGHT, hours=22)
    bench.fill(MIDNIGHT + 22 * HOUR, hours=2, pm25=390)
    bench.fill(MIDNIGHT + DAY, hours=1)
    assert bench.published("index")[-1]["yesterday"]["pm25"] == 60
    marks = StationMarks((Mark("roof", "invalid", MIDNIGHT + 22 * HOUR, MIDNIGHT + DAY),))
    bench.fleet.stations["roof"].configure(replace(bench.profile, marks=marks))
    bench.wait(60)
    assert bench.published("index")[-1]["yesterday"]["pm25"] == 30


def test_an_indoor_station_gets_no_forecast_and_may_have_clean_air_for_weeks():
    bench = Bench(is_indoors=True)
    for number in range(9 * 24):
        bench.send(MIDNIGHT + number * HOUR, pm25=0)
    assert (bench.faults(), bench.published("forecast"), bench.published("hourly")) == ([], [], [])


def test_the_index_names_a_measured_pollutant_that_it_leaves_out():
    for trusted, left_out in (((), ["pm10"]), (("pm10",), [])):
        bench = Bench(trusted=trusted)
        bench.fill(MIDNIGHT, hours=2, pm10=400)
        assert bench.published("index")[-1]["left_out"] == left_out
