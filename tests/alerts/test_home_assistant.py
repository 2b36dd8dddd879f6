"""The announced templates, rendered on our own messages as Home Assistant would render them."""

import json
import re
from datetime import UTC, date, datetime

import pytest
from jinja2 import Environment, StrictUndefined
from paho.mqtt.client import topic_matches_sub

from edgeaq.messages.home_assistant import Device, announcement
from edgeaq.messages.topics import Topics
from edgeaq.scales import SCALES
from edgeaq.stations.airing import OutdoorAir
from edgeaq.stations.alerts import ExpectedDay
from tests.alerts.household import Household

TOPICS = Topics("edgeaq", "pi")
ROOF = Device("roof", None, SCALES["eu-2024"], ["pm25"], {"temperature"})


class HomeAssistant:
    def __init__(self, clock):
        self.entities, self.heard, self.states, self.attributes = {}, {}, {}, {}
        self.templates = Environment(undefined=StrictUndefined)
        self.templates.globals |= {
            "now": lambda: datetime.fromtimestamp(clock(), UTC).isoformat(),
            "as_timestamp": lambda text: datetime.fromisoformat(text).timestamp(),
        }

    def discover(self, payload):
        """An entity that is merely left out stays, as it does there."""
        self.device = json.loads(payload)
        for key, entity in self.device["components"].items():
            if entity.keys() == {"platform"}:
                self.entities.pop(key, None)
            else:
                self.entities[key] = {"availability": self.device["availability"]} | entity

    def hear(self, topic, content):
        self.heard[topic] = content
        for key, entity in self.entities.items():
            if topic_matches_sub(entity["state_topic"], topic):
                if state := self.render(entity["value_template"], content):
                    assert state == "None" or state in entity.get("options", [state])
                    self.states[key] = state
                if template := entity.get("json_attributes_template"):
                    self.attributes[key] = json.loads(self.render(template, content))

    def render(self, template, content):
        return self.templates.from_string(template).render(value_json=content)

    def shown(self):
        """The states of the available entities."""
        return {
            key: self.states.get(key)
            for key, entity in self.entities.items()
            if all(
                each["topic"] in self.heard
                and self.render(each["value_template"], self.heard[each["topic"]]) == "online"
                for each in entity["availability"]
            )
        }


def started(home, device=ROOF):
    """A Home Assistant that has only the retained messages to go by."""
    assistant = HomeAssistant(lambda: home.time)
    for message in announcement(TOPICS, device, "homeassistant"):
        assistant.discover(message.payload)
    assistant.hear(TOPICS.status, {"state": "online"})
    assistant.hear("edgeaq/roof/now", home.now)
    assistant.hear("edgeaq/roof/alert", home.alerts[-1])
    assistant.hear("edgeaq/roof/health", {"state": "online", "faults": [], "model": None})
    return assistant


def components(device):
    return json.loads(announcement(TOPICS, device, "ha")[-1].payload)["components"]


@pytest.fixture
def home():
    home = Household()
    home.watch.expect(date(2026, 3, 14), [ExpectedDay(date(2026, 3, 15), 2, [0, 1, 0, 0, 0, 0], 12.0)])
    home.send(*[62.0] * 5, temperature=9.5)
    return home


def test_a_restarted_home_assistant_shows_the_latest_reading_while_it_is_fresh(home):
    assistant = started(home)
    assert {key: state for key, state in assistant.shown().items() if state} == {
        "pm25": "62.0",
        "pm25_raw": "62.0",
        "category_now": "Poor",
        "level_now": "4",
        "temperature": "9.5",
        "today": "None",
        "today_pm25": "None",
        "tomorrow": "Fair",
        "tomorrow_pm25": "12.0",
        "air_alert": "ON",
        "forecast_alert": "OFF",
        "problem": "OFF",
    }
    assert "62.0 µg/m³" in assistant.attributes["air_alert"]["alerts"][0]["text"]
    home.time += 3600
    assert {started(home).shown()[key] for key in ("pm25", "category_now", "temperature")} == {"None"}


def test_a_last_will_leaves_only_the_forecasts_the_alerts_and_the_problem(home):
    home.watch.hear_will(False)
    home.review()
    assistant = started(home)
    assert {key.split("_")[0] for key in assistant.shown()} == {
        "today",
        "tomorrow",
        "forecast",
        "air",
        "problem",
    }
    assistant.hear(TOPICS.status, {"state": "offline"})
    assert not assistant.shown()


def test_a_station_that_moves_indoors_loses_its_forecasts_and_gains_the_window_advice(home):
    assistant = started(home, ROOF._replace(targets=["pm25", "no2"]))
    for message in announcement(TOPICS, ROOF._replace(is_indoor=True, display_name="Küche"), "homeassistant"):
        assistant.discover(message.payload)
    assert not [key for key in assistant.entities if re.match("today|tomorrow|forecast|no2", key)]
    assert assistant.entities.keys() == assistant.device["components"].keys()
    home.outdoor = OutdoorAir("balcony", 5.0)
    home.wait(60)
    assistant.hear("edgeaq/roof/now", home.now)
    assert (assistant.device["device"]["name"], assistant.shown()["window"]) == ("Küche", "open")


@pytest.mark.parametrize(
    ("scale", "names"),
    [
        ("eu-2024", ["Category, last hour", "Tomorrow PM2.5, worst hour"]),
        ("us-2024", ["Category, NowCast", "Tomorrow PM2.5, daily mean"]),
        ("in-2014", ["Category, last 24 hours", "Tomorrow PM2.5, daily mean"]),
    ],
)
def test_a_name_says_which_period_is_graded(scale, names):
    entities = components(ROOF._replace(scale=SCALES[scale]))
    assert [entities[key]["name"] for key in ("category", "tomorrow_pm25")] == names


def test_similar_names_get_distinct_ids_that_home_assistant_allows():
    names = ["Living room", "living-room", "living_room", "living/room", "屋顶", "花园", "{{ 1 }}"]
    topics = {
        announcement(Topics(prefix, "pi"), ROOF._replace(station=name), "ha")[0].topic
        for name in names
        for prefix in ("edgeaq", "aq")
    }
    assert len(topics) == 2 * len(names)
    assert all(re.fullmatch("ha/device/[a-z0-9_]+/config", topic) for topic in topics)


def test_each_further_pollutant_is_an_entity_in_the_unit_that_all_releases_accept():
    entities = components(ROOF._replace(targets=["pm25", "no2", "co"]))
    assert entities["no2"]["unit_of_measurement"] == "\u00b5g/m\u00b3"
    assert (entities["co"]["unit_of_measurement"], "device_class" in entities["co"]) == ("mg/m³", False)
    assert len({entity["unique_id"] for entity in entities.values()}) == len(entities)
