import random
from datetime import date, datetime
from itertools import pairwise

import pytest

from edgeaq.places import Place
from edgeaq.scales import SCALES
from edgeaq.stations.airing import OutdoorAir, outdoor_neighbours
from edgeaq.stations.alerts import ExpectedDay
from edgeaq.times import DAY, HOUR, MINUTE
from tests.alerts.household import ZONE, Household

CLEAN, SMOKE = 4.0, 303.0
SATURDAY, SUNDAY, MONDAY = (date(2026, 3, day) for day in (14, 15, 16))


@pytest.fixture
def home():
    home = Household()
    home.send(*[CLEAN] * 10)
    return home


def expected(day, chance_polluted):
    level = 3 if chance_polluted >= 0.5 else 2
    return ExpectedDay(day, level, [0, 1 - chance_polluted, chance_polluted, 0, 0, 0], 10.0 * level)


@pytest.mark.parametrize(("every", "minutes"), [(1, 3), (60, 3), (145, 5), (300, 10)])
def test_a_plume_sets_the_level_and_raises_an_alert_within_minutes(every, minutes):
    home = Household()
    home.send(*[CLEAN] * (900 // every), every=every)
    home.send(*[SMOKE] * (minutes * MINUTE // every), every=every)
    assert (home.now["category"], home.active) == ("Extremely poor", ["pm25"])
    assert home.alerts[-1]["active"][0]["text"].startswith("PM2.5 reached 303.0 µg/m³")
    home.send(*[CLEAN] * (minutes * MINUTE // every), every=every)
    assert home.now["category"] == "Good"


@pytest.mark.parametrize("every", [1, 60, 300, 900, HOUR])
@pytest.mark.parametrize("before", [0, 1, 2, 55, 110])
def test_one_wild_reading_raises_no_alert(every, before):
    home = Household(patience=max(900, 3 * every))
    home.send(*[CLEAN] * before, 900.0, *[CLEAN] * 5, every=every)
    assert not home.raised


def test_an_hourly_station_shows_each_reading_and_alerts_on_the_second():
    home = Household(patience=3 * HOUR)
    home.send(CLEAN, CLEAN, SMOKE, every=HOUR)
    assert (home.now["level"], home.active) == (6, [])
    home.send(SMOKE, every=HOUR)
    home.wait(MINUTE)
    assert home.active == ["pm25"]


def test_the_all_clear_follows_a_quarter_of_an_hour_of_clean_air(home):
    home.send(*[SMOKE] * 10, *[CLEAN] * 15)
    assert home.active == ["pm25"]
    home.send(*[CLEAN] * 4)
    assert home.active == []


def test_worsening_air_heightens_the_alert_and_easing_air_does_not_lower_it(home):
    home.send(*[20.0] * 5, *[100.0] * 5, *[20.0] * 5, *[100.0] * 5)
    assert [alert["level"] for each in home.alerts for alert in each["active"]] == [3, 5]
    assert len(home.raised) == 1


@pytest.mark.parametrize("scale", SCALES)
def test_air_that_hovers_at_the_edge_raises_one_alert_and_its_figure_agrees_with_its_level(scale):
    home, noise = Household(scale), random.Random(1)
    edge = SCALES[scale].pm25_edges[1]
    home.send(*(round(edge * noise.gauss(1, 0.06), 2) for _ in range(12 * 60)))
    assert (len(home.raised), home.active) == (1, ["pm25"])
    assert all(SCALES[scale].pm25_level(each["pm25_recent"]) == each["level"] for each in home.nows)
    assert sum(old["level"] != new["level"] for old, new in pairwise(home.nows)) < 25


def test_a_plume_that_keeps_returning_stops_raising_new_alerts(home):
    home.send(*([SMOKE] * 5 + [CLEAN] * 30) * 10)
    assert len(home.raised) == 2


def test_air_just_under_the_level_clears_in_the_end(home):
    home.send(*[20.0] * 5, *[14.5] * 140)
    assert (home.now["level"], home.active) == (2, [])


def test_a_backlog_raises_no_alert_for_the_past_but_one_for_the_present():
    for last, active in ((CLEAN, []), (SMOKE, ["pm25"])):
        home = Household()
        for minutes_ago in range(120, -1, -1):
            home.send(SMOKE if minutes_ago > 6 else last, every=0.01, delay=minutes_ago * MINUTE)
            home.review()
        assert [subject for subject, _ in home.raised] == active
        assert {each["level"] for each in home.nows} == {None, home.watch.scale.pm25_level(last)}


def test_a_device_whose_clock_is_slow_still_raises_alerts():
    home = Household()
    home.send(*[SMOKE] * 5, delay=20 * MINUTE)
    assert (home.now["pm25"], home.active) == (SMOKE, ["pm25"])


def test_readings_count_again_after_a_clock_that_ran_ahead(home):
    home.send(CLEAN, delay=-DAY)
    home.send(*[SMOKE] * 3)
    assert home.active == ["pm25"]


def test_a_restart_neither_repeats_nor_drops_an_alert(home):
    home.watch.expect(SATURDAY, [expected(SUNDAY, 0.8)])
    home.flags = ["stuck"]
    home.send(*[SMOKE] * 15, temperature=20.0)
    before, now = home.alerts[-1], home.now
    home.restart()
    home.send(*[SMOKE] * 20, temperature=20.0)
    assert len(before["active"]) == 3
    assert home.alerts[home.alerts.index(before) :] == [before, before]
    assert (home.now["tomorrow"], home.watch.quantities) == (now["tomorrow"], {"temperature"})


def test_a_silent_station_has_no_present_air_and_gives_no_all_clear(home):
    home.send(*[SMOKE] * 5, humidity=50.0)
    home.wait(3 * HOUR)
    assert [home.now[key] for key in ("pm25", "level", "humidity")] == [None] * 3
    assert home.active == ["pm25"]


def test_steady_air_is_told_sparingly_and_never_expires():
    home = Household()
    for _ in range(120):
        home.send(CLEAN)
        assert datetime.fromisoformat(home.now["expires"]).timestamp() > home.time + 5 * MINUTE
    assert len(home.nows) <= 13


def test_a_fault_must_last_and_outlast_the_reading_that_showed_it(home):
    home.send(None)
    home.flags = ["out_of_range", "likely_fog"]
    home.wait(14 * MINUTE)
    assert not home.raised
    home.send(None, None)
    assert home.active == ["out_of_range"]
    home.flags = []
    home.send(*[CLEAN] * 17)
    assert home.active == []


def test_silence_does_not_clear_another_fault(home):
    home.flags = ["stuck"]
    home.send(*[None] * 12)
    home.flags = ["silent"]
    home.wait(2 * HOUR)
    assert home.active == ["stuck", "silent"]


def test_a_likely_bad_day_is_an_alert_until_the_forecast_changes_its_mind(home):
    for chance, active in ((0.45, []), (0.6, ["2026-03-15"]), (0.4, ["2026-03-15"]), (0.2, [])):
        home.watch.expect(SATURDAY, [expected(SUNDAY, chance), expected(MONDAY, 0.9)])
        home.wait(MINUTE)
        assert home.active == active
    assert home.alerts[1]["active"][0]["text"].startswith("The worst hour of Sunday 15 March will probably")


def test_a_forecast_for_a_day_that_is_over_raises_nothing(home):
    home.watch.expect(date(2026, 3, 12), [expected(date(2026, 3, 13), 0.9)])
    home.wait(MINUTE)
    assert not home.raised


def test_today_and_tomorrow_keep_their_meaning_across_midnight_and_the_next_issue(home):
    def days():
        home.wait(MINUTE)
        return [home.now[key] and home.now[key]["date"] for key in ("today", "tomorrow")]

    home.watch.expect(SATURDAY, [expected(SUNDAY, 0.1), expected(MONDAY, 0.1)])
    assert days() == [None, "2026-03-15"]
    home.wait(13 * HOUR)
    assert days() == ["2026-03-15", "2026-03-16"]
    home.watch.expect(SUNDAY, [expected(MONDAY, 0.9)])
    assert days() == ["2026-03-15", "2026-03-16"]
    home.watch.expect(SUNDAY, [])
    assert days() == [None, None]


def test_another_scale_drops_the_levels_of_the_old_one(home):
    home.send(*[20.0] * 5)
    home.watch.configure(SCALES["cn-2026"], ZONE, 3)
    home.wait(MINUTE)
    assert (home.now["level"], home.active) == (1, [])


def test_a_last_will_makes_the_device_offline_until_its_next_reading(home):
    home.watch.hear_will(False)
    home.review()
    assert (home.now["device"], home.active) == ("offline", [])
    home.send(CLEAN, every=1)
    assert home.now["device"] == "online"


def test_the_window_hint_compares_the_two_airs_and_does_not_waver():
    kitchen = Household(is_indoor=True)
    hints = []
    for indoors, outdoors in ((80, 10), (14, 10), (11, 10), (14, 10), (10, 60)):
        kitchen.outdoor = OutdoorAir("balcony", outdoors)
        kitchen.send(*[indoors] * 6)
        hints.append(kitchen.now["window"]["advice"])
    assert hints == ["open", "open", "either", "either", "close"]
    assert "outdoors" not in kitchen.alerts[1]["active"][0]["text"] + kitchen.now["advice"]


def test_only_outdoor_stations_nearby_are_neighbours():
    outdoor = {
        "park": Place(52.505, 13.4),
        "balcony": Place(52.5, 13.4),
        "far": Place(52.6, 13.4),
        "roof": None,
    }
    assert outdoor_neighbours(Place(52.5, 13.4), outdoor) == ["balcony", "park"]
    assert outdoor_neighbours(None, outdoor) == ["roof"]


def test_a_station_that_has_not_been_heard_yet_has_no_present_air():
    home = Household()
    home.review()
    assert (home.nows, home.active) == ([], [])
