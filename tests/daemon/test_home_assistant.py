import json
import re
from zoneinfo import ZoneInfo

import pytest
from jinja2 import StrictUndefined, Template

from edgeaq.formats import Decoder
from edgeaq.messages.home_assistant import discovery
from edgeaq.messages.topics import Topics
from edgeaq.readings.arrival import Arrival
from edgeaq.scales import SCALES
from edgeaq.stations.fleet import Fleet, Plan
from edgeaq.stations.station import Profile
from edgeaq.times import DAY, HOUR

TOPICS = Topics("edgeaq", "pi")
SCALE = SCALES["cn-2026"]
MIDNIGHT = 1_773_417_600  # that begins 14 March 2026 in Shanghai


class Home:
    """A fleet of one station, and the last message on each topic as Home Assistant would see it."""

    def __init__(self):
        profile = Profile(ZoneInfo("Asia/Shanghai"), SCALE)
        self.fleet = Fleet(Plan(TOPICS, lambda *_: profile, (), {}, (), DAY, 10))
        self.decoders = [("json", Decoder("json"))]
        self.device = discovery(TOPICS, "roof", SCALE, ["pm25"], "homeassistant")[1]
        self.heard = {TOPICS.status: {"state": "online"}}
        for hour in range(46):
            self.send(hour, 40 + hour % 2)

    def send(self, hour, pm25):
        payload = json.dumps({"pm25": pm25}).encode()
        self.fleet.take("sensors/roof", payload, Arrival(MIDNIGHT + hour * HOUR), self.decoders)
        self.listen()

    def listen(self):
        fleet = self.fleet
        messages = fleet.answers()
        while fleet.chores:
            fleet.do_chore()
        for message in messages + fleet.take_changes().bulletins:
            self.heard[message.topic] = json.loads(message.payload)
        self.heard[TOPICS.station("roof", "health")] = fleet.stations["roof"].health()

    def render(self, topic, template):
        return Template(template, undefined=StrictUndefined).render(value_json=self.heard[topic])

    def states(self):
        return {key: self.state(self.device | entity) for key, entity in self.device["components"].items()}

    def state(self, entity):
        if any(
            self.render(each["topic"], each["value_template"]) != "online" for each in entity["availability"]
        ):
            return "unavailable"
        state = self.render(entity["state_topic"], entity["value_template"])
        assert state == "None" or state in entity.get("options", [state])
        return state

    def attributes(self, key):
        entity = self.device["components"][key]
        return json.loads(self.render(entity["json_attributes_topic"], entity["json_attributes_template"]))


@pytest.fixture
def home():
    return Home()


def test_the_templates_read_our_own_messages(home):
    states = home.states()
    assert float(states.pop("forecast_pm25")) > 0
    assert states.pop("forecast") in [category.name for category in SCALE.categories]
    assert states == {
        "pm25": "41.0",
        "pm25_raw": "41.0",
        "index": "60",
        "category": "良",
        "forecast_date": "2026-03-16",
        "problem": "OFF",
    }
    assert {"label": "PM2.5 sub-index", "window": "1h", "scale": "cn-2026"}.items() <= home.attributes(
        "index"
    ).items()
    assert home.attributes("forecast")["official"] is False


def test_a_faulty_value_is_unknown_and_a_problem(home):
    home.send(46, 999.9)
    states = home.states()
    assert (states["pm25"], states["pm25_raw"], states["problem"]) == ("None", "999.9", "ON")
    assert home.attributes("problem")["faults"][0]["flag"] == "saturated"


def test_a_silent_station_is_unavailable_but_for_its_problem_and_its_withdrawn_forecast(home):
    for _ in range(4):
        home.fleet.pass_time(DAY)
        home.listen()
    available = {key: state for key, state in home.states().items() if state != "unavailable"}
    assert available == {
        "problem": "ON",
        "forecast": "None",
        "forecast_pm25": "None",
        "forecast_date": "None",
    }


def test_everything_is_unavailable_without_the_daemon(home):
    home.heard[TOPICS.status] = {"state": "offline"}
    assert set(home.states().values()) == {"unavailable"}


def test_similar_names_get_distinct_ids_that_home_assistant_allows():
    names = ["Living room", "living-room", "living_room", "living/room", "屋顶", "花园", "{{ 1 }}"]
    topics = {
        discovery(Topics(prefix, "pi"), name, SCALE, [], "ha")[0]
        for name in names
        for prefix in ("edgeaq", "aq")
    }
    assert len(topics) == 2 * len(names)
    assert all(re.fullmatch("ha/device/[a-z0-9_]+/config", topic) for topic in topics)


def test_each_further_pollutant_is_an_entity_in_the_unit_that_all_releases_accept():
    components = discovery(TOPICS, "roof", SCALE, ["pm25", "no2", "co"], "ha")[1]["components"]
    assert components["no2"]["unit_of_measurement"] == "\u00b5g/m\u00b3"
    assert (components["co"]["unit_of_measurement"], "device_class" in components["co"]) == ("mg/m³", False)
    assert len({entity["unique_id"] for entity in components.values()}) == len(components)
