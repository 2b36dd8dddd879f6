"""Home Assistant's MQTT discovery: one retained message makes a station a device with its entities."""

import re
from collections.abc import Sequence
from hashlib import sha256
from typing import Any

from edgeaq import __version__
from edgeaq.messages.topics import Topics
from edgeaq.quantities import QUANTITIES
from edgeaq.scales import Scale

Entity = dict[str, Any]

# CO has none here, because older releases take its class with ppm alone.
DEVICE_CLASSES = {
    "pm25": "pm25",
    "pm10": "pm10",
    "pm1": "pm1",
    "no2": "nitrogen_dioxide",
    "so2": "sulphur_dioxide",
    "o3": "ozone",
}


def discovery(
    topics: Topics, station: str, scale: Scale, targets: Sequence[str], discovery_prefix: str
) -> tuple[str, dict[str, Any]]:
    """The topic and payload that announce a station. `targets` are the pollutants in its readings."""
    device = device_id(topics.prefix, station)
    daemon_is_up = _online_when(topics.status)
    # A forecast outlasts a silence, and a silence is just what the problem sensor has to show.
    lasting = {"availability": [daemon_is_up]}
    entities = {
        **_reading_entities(targets),
        **_on(topics.station(station, "index"), _index_entities(scale)),
        **_on(topics.station(station, "forecast"), _forecast_entities(scale), lasting),
        **_on(topics.station(station, "health"), {"problem": _problem()}, lasting),
    }
    return f"{discovery_prefix}/device/{device}/config", {
        "device": {"identifiers": [device], "name": station, "manufacturer": "edgeaq"},
        "origin": {"name": "edgeaq", "sw_version": __version__},
        "state_topic": topics.station(station, "reading"),
        "availability": [daemon_is_up, _online_when(topics.station(station, "health"))],
        "availability_mode": "all",
        "components": {
            key: {"platform": "sensor", "unique_id": f"{device}_{key}", **entity}
            for key, entity in entities.items()
        },
    }


def device_id(prefix: str, station: str) -> str:
    """Ids allow few signs, so a digest keeps `Living room` from `living-room`, and Chinese names apart."""
    words = re.findall("[a-z0-9]+", station.lower())
    return "_".join(["edgeaq", *words, sha256(repr((prefix, station)).encode()).hexdigest()[:12]])


def _reading_entities(targets: Sequence[str]) -> dict[str, Entity]:
    return {
        **{
            target: _concentration(target, QUANTITIES[target].label, f"value_json.{target}")
            for target in ("pm25", *targets)
        },
        "pm25_raw": _concentration("pm25", "PM2.5 raw", "value_json.pm25_raw")
        | {"entity_category": "diagnostic"},
    }


def _index_entities(scale: Scale) -> dict[str, Entity]:
    """Not named AQI: from PM2.5 alone it is a sub-index, as its `label` attribute says."""
    index = {
        "name": "Index",
        "device_class": "aqi",
        "state_class": "measurement",
        "value_template": _template("value_json.current.index"),
    }
    attributes = "dict(value_json.current, scale=value_json.scale, calibrated=value_json.calibrated)"
    return {
        "index": index | _attributes(attributes),
        "category": _category(scale, "Category", "value_json.current.category"),
    }


def _forecast_entities(scale: Scale) -> dict[str, Entity]:
    """The first day ahead is tomorrow when issued and today after midnight, so it comes with its date."""

    def first_day(key: str) -> str:
        return f"value_json.days[0].{key} if value_json.days else None"

    return {
        "forecast": _category(scale, "Forecast", first_day("category")) | _attributes("value_json"),
        "forecast_pm25": _concentration("pm25", "Forecast PM2.5", first_day("pm25"), is_measured=False),
        "forecast_date": {
            "name": "Forecast date",
            "device_class": "date",
            "value_template": _template(first_day("date")),
        },
    }


def _problem() -> Entity:
    return {
        "platform": "binary_sensor",
        "name": "Problem",
        "device_class": "problem",
        "entity_category": "diagnostic",
        "value_template": _template("'ON' if value_json.faults else 'OFF'"),
        **_attributes("dict(faults=value_json.faults, model=value_json.model)"),
    }


def _concentration(quantity: str, name: str, expression: str, is_measured: bool = True) -> Entity:
    entity = {
        "name": name,
        "device_class": DEVICE_CLASSES.get(quantity),
        "state_class": "measurement" if is_measured else None,
        "unit_of_measurement": QUANTITIES[quantity].unit,  # its µ is U+00B5, the one that all releases accept
        "value_template": _template(expression),
    }
    return {key: value for key, value in entity.items() if value}


def _category(scale: Scale, name: str, expression: str) -> Entity:
    options = [category.name for category in scale.categories]
    return {"name": name, "device_class": "enum", "options": options, "value_template": _template(expression)}


def _attributes(expression: str) -> Entity:
    return {"json_attributes_template": _template(f"{expression} | tojson")}


def _on(topic: str, entities: dict[str, Entity], shared: Entity | None = None) -> dict[str, Entity]:
    """Have entities read their state, and their attributes if any, from `topic`."""
    for entity in entities.values():
        entity.update(shared or {}, state_topic=topic)
        if "json_attributes_template" in entity:
            entity["json_attributes_topic"] = topic
    return entities


def _online_when(topic: str) -> dict[str, str]:
    return {
        "topic": topic,
        "value_template": _template("'online' if value_json.state == 'online' else 'offline'"),
    }


def _template(expression: str) -> str:
    """JSON's null renders as `None`, which Home Assistant shows as unknown."""
    return "{{ " + expression + " }}"
