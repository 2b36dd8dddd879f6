"""A simulated city, whose sensor reads 1.6 times too high and swells with humidity."""

import msgspec
import numpy as np
import pytest
from scipy.signal import lfilter

from edgeaq.calibration.methods import UNCALIBRATED, Epa, Estimate
from edgeaq.calibration.monitors import Monitor, Monitors
from edgeaq.calibration.nearby import MonitorLearner
from edgeaq.places import Place
from edgeaq.readings.means import Hour
from edgeaq.storage.parts import nearby as stored
from edgeaq.times import DAY, HOUR

START, HOURS, HERE = 20_000 * DAY, 1500, Place(50, 10)
CLOCK = np.arange(HOURS)


def wander(seed, spread, memory=0.95):
    noise = np.random.default_rng(seed).normal(size=HOURS)
    return np.exp(spread * lfilter([np.sqrt(1 - memory**2)], [1, -memory], noise))


AIR = 20 * wander(0, 0.7)
DAYTIME = np.sin(CLOCK * np.pi / 12)
HUMIDITY, TEMPERATURE = 55 - 20 * DAYTIME + 10 * np.log(wander(1, 1)).clip(-2, 2), 18 + 5 * DAYTIME


def seen(air, humidity):
    return 1.6 * air * np.exp((humidity - 55) / 100)


SENSOR = seen(AIR, HUMIDITY) * wander(2, 0.05, 0.5)


def monitor(name, km=2, values=AIR, hours=range(400)):
    noisy = values * wander(ord(name), 0.1, 0.7) if values is AIR else values
    return Monitor(name, name, Place(50 + km / 111.2, 10), "Agency").with_hours(
        {START + hour * HOUR: noisy[hour] for hour in hours}
    )


def hour(number, sensor=SENSOR, temperature=TEMPERATURE):
    raw = {"pm25": sensor[number], "humidity": HUMIDITY[number], "temperature": temperature[number]}
    return Hour(START + number * HOUR, raw, 1.0, 60)


def taught(*monitors, hours=range(400), settings=None, **station):
    learner = MonitorLearner(Monitors(**settings or {}), HERE)
    learner.recall([hour(number, **station) for number in hours], UNCALIBRATED, None)
    for each in monitors or map(monitor, "abc"):
        learner.monitors.add(each)
        learner.learn()
    return learner


def ask(learner, air=30.0, humidity=55.0, at=403):
    raw = seen(air, humidity)
    inputs = {"pm25": raw, "humidity": humidity}
    return learner.correct(START + at * HOUR, inputs, Estimate(raw, None, None, ("uncalibrated",)))


def flags(learner):
    return [fault["flag"] for fault in learner.faults()]


def votes(learner):
    return {each["id"]: (each["weight"], each["problem"]) for each in learner.summary()["monitors"]}


@pytest.mark.parametrize("humidity", [30, 55, 85])
def test_learns_gain_and_humidity_at_once_from_stored_hours(humidity):
    learner = taught()
    value, low, high, marks = ask(learner, 30, humidity)
    assert value == pytest.approx(30, rel=0.08)
    assert 15 < low < 30 < high < 45
    assert (marks, flags(learner)) == (("monitors",), [])
    assert learner.summary()["gain"] == pytest.approx(1 / 1.6, rel=0.08)


def test_stays_raw_for_the_first_day():
    learner = taught(hours=range(20))
    assert (ask(learner), learner.summary()["state"]) == ((48, None, None, ("uncalibrated",)), "learning")


def test_a_neighbours_nightly_smoke_survives_and_teaches_nothing():
    learner = taught(sensor=SENSOR + seen(60, HUMIDITY) * np.isin(CLOCK % 24, [13, 14, 15]))
    assert ask(learner, 30).value == pytest.approx(30, rel=0.1)
    assert ask(learner, 300).value == pytest.approx(300, rel=0.15)


@pytest.mark.parametrize(
    ("values", "problem"),
    [
        (AIR / 4, "reads far from the others"),
        (np.full(HOURS, 25.0), "is stuck at one value"),
        (20 * wander(9, 0.7, 0.5), "agrees poorly with this station"),
    ],
    ids=["low", "stuck", "other air"],
)
def test_a_broken_monitor_is_named_and_not_heeded(values, problem):
    learner = taught(monitor("x", 1, values), monitor("a"), monitor("b"))
    assert votes(learner)["x"] == (pytest.approx(0, abs=0.03), problem)
    assert ask(learner).value == pytest.approx(30, rel=0.08)


@pytest.mark.parametrize("others", ["", "ab"])
def test_a_few_hours_of_a_fill_code_do_little_harm(others):
    learner = taught(monitor("x", 1, np.where(CLOCK >= 397, 985, AIR)), *map(monitor, others))
    assert ask(learner).value == pytest.approx(30, rel=0.12)


def test_nearer_monitors_count_more_and_the_config_has_the_last_word():
    monitors = monitor("a", 1), monitor("b", 20), monitor("c", 30), monitor("d", 60)
    weights = votes(taught(*monitors))
    assert list(weights) == ["a", "b", "c"]
    assert weights["a"][0] > 3 * weights["b"][0] > 0
    assert list(votes(taught(*monitors, settings={"count": 2, "pin": ["d"], "exclude": ["a"]}))) == ["d", "b"]


@pytest.mark.parametrize(
    "station",
    [
        {"sensor": 8 * wander(7, 0.6)},
        {"sensor": SENSOR / 3, "temperature": 21 + 0.4 * DAYTIME},
        {"sensor": SENSOR / 12},
    ],
    ids=["other air", "indoors", "dead fan"],
)
def test_stays_raw_and_says_why_when_the_monitors_do_not_describe_its_air(station):
    learner = taught(**station)
    assert (ask(learner), flags(learner)) == ((48, None, None, ("uncalibrated",)), ["monitors_unrelated"])


def test_a_poor_first_day_is_no_fault():
    learner = taught(hours=range(40), sensor=400 / AIR)
    assert (ask(learner).flags, flags(learner)) == (("uncalibrated",), [])


def test_says_so_when_no_monitor_is_within_reach():
    assert flags(taught(monitor("a", 70))) == ["no_monitors"]


def test_late_repeated_and_revised_hours_end_in_the_same_calibration():
    learner = taught(*(monitor(name, values=AIR * 2, hours=range(100, 300)) for name in "abc"), hours=[])
    for number in [*reversed(range(400)), *range(350, 400)]:
        learner.add_hour(hour(number), SENSOR[number])
    learner.learn()
    for name in "abc":
        for hours in range(200, 400), range(250):
            learner.monitors.add(monitor(name, hours=hours))
    learner.learn()
    assert ask(learner)[:3] == pytest.approx(ask(taught())[:3])


def test_a_revision_of_the_past_reaches_the_fit_at_once():
    learner = taught(monitor("a", values=AIR * 2))
    learner.monitors.add(monitor("a"))
    learner.learn()
    assert ask(learner).value == pytest.approx(ask(taught(monitor("a"))).value)


def test_keeps_what_it_learnt_through_a_restart_and_a_month_without_monitors():
    before, learner = taught(), MonitorLearner(Monitors(), HERE)
    text = msgspec.json.encode(stored.dump(before.state))
    learner.state = stored.load(msgspec.json.decode(text, type=stored.StoredNearby))
    assert ask(learner) == ask(before)

    learner.recall(map(hour, range(1300)), UNCALIBRATED, None)
    learner.monitors.add(monitor("a"))
    learner.learn()
    assert flags(learner) == ["monitors_silent"]
    learner.monitors.add(monitor("a", values=AIR * 1.5, hours=range(1270, 1300)))
    learner.learn()
    assert (learner.summary()["gain"], flags(learner)) == (before.summary()["gain"], [])
    assert ask(learner, at=1400).value == pytest.approx(30, rel=0.08)


def test_builds_on_the_epa_formula():
    epa, learner = Epa(), MonitorLearner(Monitors(), HERE, "epa")
    learner.recall(map(hour, range(400)), epa, "cf1")
    learner.monitors.add(monitor("a"))
    learner.learn()
    inputs = {"pm25": seen(60, 55), "humidity": 55}
    (start,) = epa.estimate([epa.row(inputs, "cf1", None)])
    assert abs(learner.correct(START + 403 * HOUR, inputs, start).value - 60) < abs(start.value - 60) / 2


@pytest.mark.parametrize("air", [np.zeros(HOURS), -wander(3, 0.5), 2000 * wander(4, 0.1)])
@pytest.mark.parametrize("sensor", [np.zeros(HOURS), SENSOR])
def test_extreme_series_give_finite_values(air, sensor):
    with np.errstate(divide="raise", invalid="raise"):
        learner = taught(monitor("a", values=air), sensor=sensor)
    assert 0 <= ask(learner).value < 500
