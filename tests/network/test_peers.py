"""Comparison with peers, on a simulated city."""

import msgspec
import numpy as np
import pytest

from edgeaq.places import Place, distance_km
from edgeaq.stations.peers import Peers
from edgeaq.stations.peers.witnesses import PEERS, choose_witnesses
from edgeaq.storage.parts import peers as stored
from edgeaq.times import HOUR
from tests.network.city import ILLS, ONSET, REPAIR, START, city, made_ill


def enrolled(names):
    peers = Peers()
    for name in names:
        peers.join(name)
    return peers


def play(air, peers=None, hours=None):
    """Return each change of fault as (hour, station, flag)."""
    peers, changes = peers or enrolled(air), []
    for hour in hours or range(len(air["s0"])):
        for name, values in air.items():
            peers.add(name, START + hour * HOUR, values[hour])
        changes += [(hour, name, peers.fault(name)) for name in peers.judge()]
    return changes


def stored_form(peers, name):
    return msgspec.json.encode(stored.dump(peers.memory(name)))


@pytest.mark.parametrize("ill", ILLS)
def test_a_fault_is_named_within_a_day_and_cleared_after_repair(ill):
    changes = play(made_ill(city(5), ill))
    assert {name for _, name, _ in changes} == {"s0"}
    assert ONSET <= changes[0][0] < ONSET + 24
    (_, _, flag), (cleared, _, nothing) = changes[-2:]
    assert (flag, nothing) == (ILLS[ill].flag, None)
    assert REPAIR <= cleared < REPAIR + 24


def test_a_slow_fade_is_found_and_never_becomes_the_usual():
    air = city(4, 1200)
    air["s0"] *= np.interp(np.arange(1200), (400, 900), (1, 0.4))
    ((hour, *fault),) = play(air)
    assert (fault, 400 < hour < 900) == (["s0", "reads_low"], True)


def test_two_stations_outvote_a_third_but_one_cannot_outvote_another():
    assert {name for _, name, _ in play(made_ill(city(3), "quarter"))} == {"s0"}
    assert play(made_ill(city(2), "quarter")) == []


def test_a_stove_that_burns_every_evening_is_no_fault():
    air = city(5)
    hours = np.arange(len(air["s0"]))
    is_burning = (hours >= ONSET) & (hours % 24 >= 16)
    air["s0"] += is_burning * 150 * np.random.default_rng(0).lognormal(0, 0.6, len(hours))
    assert play(air) == []


def test_smoke_over_the_city_is_no_fault_though_one_make_of_sensor_reads_it_lower():
    air = city(5)
    for name, values in air.items():
        values[ONSET:REPAIR] *= 12 if name == "s0" else 20
    assert play(air) == []


def test_clean_air_in_which_one_sensor_reads_zero_is_no_fault():
    air = city(5)
    for name, values in air.items():
        values[ONSET:REPAIR] *= 0 if name == "s0" else 0.06
    assert play(air) == []


@pytest.mark.parametrize("ill", ["3333", "dead fan", "noise"])
def test_a_unit_that_was_never_sound_is_found(ill):
    changes = play(made_ill(city(5), ill, slice(None)))
    assert {name for _, name, _ in changes} == {"s0"}
    assert changes[-1][2] == ILLS[ill].flag


@pytest.mark.parametrize(("sick", "blamed"), [("s0", {"s0"}), ("s1", set())])
def test_late_monitors_judge_a_lone_station_and_a_broken_one_blames_nobody(sick, blamed):
    air, peers, found = made_ill(city(3), "quarter", station=sick), enrolled(["s0"]), set()
    for hour in range(3, REPAIR):
        peers.add("s0", START + hour * HOUR, air["s0"][hour])
        for monitor, delay in ("s1", 1), ("s2", 3):
            peers.add_monitor(monitor, None, {START + (hour - delay) * HOUR: air[monitor][hour - delay]})
        found.update(peers.judge())
    assert found == blamed


def test_late_shuffled_repeated_and_revised_hours_teach_what_prompt_ones_do():
    air, random = city(4), np.random.default_rng(1)
    prompt, late = enrolled(air), enrolled(air)
    play(air, prompt, range(96))
    for day in np.arange(96).reshape(-1, 24).tolist():
        late.add("s1", START + day[3] * HOUR, 900.0)
        arrivals = [(name, hour) for name in air for hour in day] * 2
        for each in random.permutation(len(arrivals)):
            name, hour = arrivals[each]
            late.add(name, START + hour * HOUR, air[name][hour])
        late.judge()
    assert [stored_form(late, name) for name in air] == [stored_form(prompt, name) for name in air]


def test_a_station_that_uploads_once_a_day_is_judged():
    air = made_ill(city(5), "quarter")
    peers, daily = enrolled(air), air.pop("s0")
    for day in np.arange(ONSET + 24).reshape(-1, 24).tolist():
        play(air, peers, day)
        assert peers.fault("s0") is None
        play({"s0": daily}, peers, day)
    assert peers.fault("s0") == "reads_low"


def test_a_restart_changes_nothing():
    air = made_ill(city(4), "quarter")
    steady, restarted = enrolled(air), Peers()
    play(air, steady, range(ONSET + 4))
    for name in reversed(air):
        memory = stored.load(msgspec.json.decode(stored_form(steady, name), type=stored.StoredPeers))
        restarted.join(name, memory=memory)
    rest = range(ONSET + 4, REPAIR + 24)
    assert play(air, restarted, rest) == play(air, steady, rest) != []
    assert stored_form(restarted, "s0") == stored_form(steady, "s0")


def test_a_swap_clears_the_fault_and_the_new_sensor_is_learned_afresh():
    air = city(4)
    air["s0"][ONSET:] *= 0.4
    peers = enrolled(air)
    play(air, peers, range(ONSET + 24))
    assert peers.fault("s0") == "reads_low"
    peers.join("s0", installed=START + (ONSET + 24) * HOUR, memory=peers.memory("s0"))
    assert peers.fault("s0") is None
    assert play(air, peers, range(ONSET + 24, len(air["s0"]))) == []
    peers.join("s0")  # as when the mark is undone
    assert peers.fault("s0") == "reads_low"


def test_a_fault_is_dropped_when_no_witnesses_are_left():
    air = made_ill(city(3), "quarter", slice(ONSET, None))
    peers = enrolled(air)
    play(air, peers, range(ONSET + 24))
    peers.leave("s2")
    assert play(air, peers, range(ONSET + 24, ONSET + 96)) == [(ONSET + 72, "s0", None)]


def test_a_station_is_judged_again_after_its_clock_ran_years_ahead():
    air = made_ill(city(4), "quarter")
    peers = enrolled(air)
    peers.add("s0", START + 90_000 * HOUR, 20.0)
    assert play(air, peers) == play(air) != []


def test_witnesses_are_near_and_never_out_of_reach():
    places = [Place(*pair) for pair in np.random.default_rng(0).normal((51.5, 0), 0.1, (150, 2))]
    *chosen, remote = choose_witnesses([*places, Place(48.9, 2.4)], [Place(48.8, 2.3), places[0]])
    assert remote == ([], [0])
    right = 0
    for place, (peers, monitors) in zip(places, chosen, strict=True):
        nearest = np.argsort([distance_km(place, other) for other in places])[1 : PEERS + 1]
        right += len({*peers} & {*nearest})
        assert monitors == [1]
    assert right > 0.9 * PEERS * len(places)
