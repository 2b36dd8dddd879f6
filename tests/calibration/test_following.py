import msgspec
import numpy as np
import pytest
from scipy.signal import lfilter

from edgeaq.calibration.following import Follower
from edgeaq.calibration.methods import Estimate
from edgeaq.readings.means import Hour
from edgeaq.storage.parts import follower as stored
from edgeaq.times import DAY, HOUR

START = 20_000 * DAY
TRUTH = (30 * np.exp(lfilter([0.2], [1, -0.9], np.random.default_rng(0).normal(size=400)))).tolist()
GAIN = 0.7  # the model has come to read low


def tell(follower, hours, reference=TRUTH, stamped_early=0):
    for hour in hours:
        follower.add_hour(Hour(START + hour * HOUR, {}, 1.0, 1), GAIN * TRUTH[hour])
        follower.add_reference(START + (hour - stamped_early) * HOUR, reference[hour])
    return follower


def ask(follower, hour, truth=None):
    modelled = GAIN * (truth or TRUTH[hour])
    return follower.correct(START + hour * HOUR, {}, Estimate(modelled, modelled - 10, modelled + 10, ()))


def test_changes_nothing_before_the_first_reference():
    assert ask(Follower(), 0, truth=50) == (35, 25, 45, ())


def test_corrects_drift_says_so_and_narrows_the_interval():
    value, low, high, flags = ask(tell(Follower(), range(100)), 101)
    assert value == pytest.approx(TRUTH[101], rel=0.03)
    assert low < TRUTH[101] < high < low + 15
    assert flags == ("following",)


def test_a_model_with_no_interval_gets_none():
    estimate = tell(Follower(), range(10)).correct(START + 11 * HOUR, {}, Estimate(20.0, None, None, ()))
    assert (estimate.low, estimate.high) == (None, None)


@pytest.mark.parametrize("wild", [[985.0], [0.0], [-9.0], [150.0] * 5, [0.0] * 5, [900.0, 950.0, 990.0]])
def test_shrugs_off_wild_references(wild):
    follower = tell(Follower(), range(100), TRUTH[: 100 - len(wild)] + wild)
    assert ask(follower, 101).value == pytest.approx(TRUTH[101], rel=0.06)


def test_believes_a_large_change_that_lasts():
    follower = tell(Follower(), range(100), TRUTH[:94] + [3 * value for value in TRUTH[94:]])
    assert ask(follower, 101).value > 2 * TRUTH[101]


def test_fades_back_to_the_model_when_the_feed_stops():
    follower = tell(Follower(), range(100))
    values = [ask(follower, 100 + 24 * days, truth=30).value for days in range(7)]
    assert values == sorted(values, reverse=True)
    assert values[1] > 27
    assert ask(follower, 100 + 24 * 7, truth=30) == (21, 11, 31, ())


def test_references_may_come_early_twice_or_out_of_order():
    early, shuffled = Follower(), tell(Follower(), range(40))
    for hour in [*range(60), *range(60)]:
        early.add_reference(START + hour * HOUR, TRUTH[hour])
    tell(early, range(60))
    for hour in range(40, 60):
        shuffled.add_hour(Hour(START + hour * HOUR, {}, 1.0, 1), GAIN * TRUTH[hour])
    tell(shuffled, reversed(range(40, 60)))
    for follower in early, shuffled:
        assert follower.state.drift.hours == 60
        assert ask(follower, 61).value == pytest.approx(TRUTH[61], rel=0.04)


def test_a_revised_reference_hour_replaces_the_first_value():
    follower = tell(Follower(), range(100), [*TRUTH[:99], 1.5 * TRUTH[99]])
    assert ask(follower, 101).value > 1.1 * TRUTH[101]
    follower.add_reference(START + 99 * HOUR, TRUTH[99])
    assert ask(follower, 101)[:3] == pytest.approx(ask(tell(Follower(), range(100)), 101)[:3], rel=0.001)


def test_a_revised_station_hour_replaces_the_first_mean():
    follower = tell(Follower(), range(99))
    follower.add_hour(Hour(START + 99 * HOUR, {}, 0.8, 1), GAIN * TRUTH[99] / 1.5)
    assert ask(tell(follower, [99]), 101).value == pytest.approx(TRUTH[101], rel=0.04)


def test_an_incomplete_hour_teaches_nothing():
    follower = Follower()
    follower.add_hour(Hour(START, {}, 0.3, 2), 20)
    follower.add_reference(START, 30)
    assert ask(follower, 2).flags == ()


@pytest.mark.parametrize("offset", [0, 5, -3])
def test_finds_a_reference_on_another_clock(offset):
    follower = tell(Follower(), range(120), stamped_early=offset)
    assert follower.state.shift == offset * HOUR
    assert ask(follower, 121).value == pytest.approx(TRUTH[121], rel=0.04)


def test_returns_to_the_stamps_once_the_reference_clock_is_mended():
    assert tell(tell(Follower(), range(120), stamped_early=5), range(120, 300)).state.shift == 0


def test_recovers_from_a_station_clock_that_ran_ahead():
    follower = Follower()
    follower.add_hour(Hour(START + 900 * DAY, {}, 1.0, 1), 20)
    follower.add_reference(START + 900 * DAY, 22)
    assert ask(tell(follower, range(100)), 101).value == pytest.approx(TRUTH[101], rel=0.04)


def test_a_restart_changes_nothing_and_the_state_stays_bounded():
    unbroken, restarted = tell(Follower(), range(300)), Follower()
    text = msgspec.json.encode(stored.dump(unbroken.state))
    restarted.state = stored.load(msgspec.json.decode(text, type=stored.StoredFollower))
    assert ask(tell(restarted, range(300, 390)), 391) == ask(tell(unbroken, range(300, 390)), 391)
    assert len(text) < 25_000


def test_forgets_the_errors_of_a_model_that_was_replaced():
    follower = tell(Follower("old"), range(50))
    follower.model = "new"
    assert ask(follower, 51, truth=50) == (35, 25, 45, ())
