"""Home Assistant's MQTT discovery, by which each station becomes a device with its entities."""

import re
from collections.abc import Collection, Sequence
from hashlib import sha256
from typing import Literal, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from edgeaq import __version__
from edgeaq.messages.alert import grades_worst_hour
from edgeaq.messages.message import Message, retained
from edgeaq.messages.topics import Kind, Topics
from edgeaq.quantities import POLLUTANTS, QUANTITIES
from edgeaq.scales import Scale

# CO has none here, because older releases take its class with ppm alone.
DEVICE_CLASSES = {
    "pm25": "pm25",
    "pm10": "pm10",
    "pm1": "pm1",
    "no2": "nitrogen_dioxide",
    "so2": "sulphur_dioxide",
    "o3": "ozone",
    "temperature": "temperature",
    "humidity": "humidity",
}
WINDOW_NAMES = {"1h": "last hour", "24h": "last 24 hours", "nowcast": "NowCast"}


class Device(NamedTuple):
    """What decides a station's entities. It needs a new announcement whenever this changes."""

    station: str
    display_name: str | None
    scale: Scale
    targets: Sequence[str]  # the pollutants in its readings
    quantities: Collection[str]  # the others that it measures
    is_indoor: bool = False


class Availability(Struct):
    topic: str
    value_template: str


class Entity(Struct, omit_defaults=True):
    """One component of a device, under Home Assistant's own keys."""

    platform: Literal["sensor", "binary_sensor"]
    name: str | None = None
    unique_id: str | None = None
    device_class: str | None = None
    state_class: str | None = None
    entity_category: str | None = None
    enabled_by_default: bool = True
    unit_of_measurement: str | None = None
    options: Sequence[str] | None = None
    state_topic: str | None = None
    value_template: str | None = None
    json_attributes_topic: str | None = None
    json_attributes_template: str | None = None
    availability: list[Availability] | None = None


def announcement(topics: Topics, device: Device, discovery_prefix: str) -> list[Message]:
    """Return the two retained messages that announce a station.

    Home Assistant removes an entity only if it is first sent with its platform alone, and then left out.
    The first message does that to every entity that does not apply, so no earlier one need be remembered.
    """
    identifier = _device_id(topics.prefix, device.station)
    entities = {
        key: replace(entity, unique_id=f"{identifier}_{key}")
        for key, entity in _entities(topics, device).items()
    }
    fullest = device._replace(targets=[*POLLUTANTS, "pm1"], quantities=QUANTITIES)
    possible = _entities(topics, fullest._replace(is_indoor=False)) | {"window": _window(topics, device)}
    removed = {key: Entity(entity.platform) for key, entity in possible.items() if key not in entities}
    shared = {
        "device": {
            "identifiers": [identifier],
            "name": device.display_name or device.station,
            "manufacturer": "edgeaq",
        },
        "origin": {"name": "edgeaq", "sw_version": __version__},
        "availability": [
            _daemon_is_up(topics),
            _online_when(topics.station(device.station, "health"), "state"),
            _online_when(topics.station(device.station, "now"), "device"),
        ],
        "availability_mode": "all",
    }
    topic = discovery_topic(topics, device.station, discovery_prefix)
    return [retained(topic, {**shared, "components": each}) for each in (entities | removed, entities)]


def discovery_topic(topics: Topics, station: str, discovery_prefix: str) -> str:
    """Return the topic of a station's announcement. An empty retained message there removes the device."""
    return f"{discovery_prefix}/device/{_device_id(topics.prefix, station)}/config"


def _device_id(prefix: str, station: str) -> str:
    """Ids allow few signs, so a digest keeps `Living room` from `living-room`, and Chinese names apart."""
    words = re.findall("[a-z0-9]+", station.lower())
    return "_".join(["edgeaq", *words, sha256(repr((prefix, station)).encode()).hexdigest()[:12]])


def _entities(topics: Topics, device: Device) -> dict[str, Entity]:
    def on(kind: Kind, entities: dict[str, Entity]) -> dict[str, Entity]:
        return {
            key: _reading_from(topics.station(device.station, kind), each) for key, each in entities.items()
        }

    scale = device.scale
    further = [target for target in device.targets if target != "pm25"]
    live = {
        **_latest_entities(topics.station(device.station, "reading")),
        **on("reading", {target: _amount(target, f"value_json.{target}") for target in further}),
        **on("now", _now_entities(device)),
        **on("index", _index_entities(scale)),
    }
    lasting = on("health", {"problem": _problem()}) | on("alert", _alert_entities(device))
    if device.is_indoor:
        live["window"] = _window(topics, device)
    else:
        lasting |= on("now", _day_entities(scale)) | on("forecast", _forecast_entities(scale))
    # A forecast outlasts a silence, and a silence is just what the problem sensor has to show.
    return live | {key: replace(each, availability=[_daemon_is_up(topics)]) for key, each in lasting.items()}


def _latest_entities(reading_topic: str) -> dict[str, Entity]:
    """Return the entities that follow every reading, and that start from the retained `now` message.

    An entity has one topic, so these take all of the station's. The other messages render as an empty text,
    which leaves a number as it is.
    """

    def latest(key: str, name: str) -> Entity:
        is_reading = "value_json is mapping and 'pm25_raw' in value_json and 'time' in value_json"
        entity = _amount("pm25", f"({_unless_expired(key)}) if {is_reading} else ''", name)
        return _reading_from(reading_topic.removesuffix("reading") + "+", entity)

    return {
        "pm25": latest("pm25", "PM2.5"),
        "pm25_raw": replace(latest("pm25_raw", "PM2.5 raw"), entity_category="diagnostic"),
    }


def _now_entities(device: Device) -> dict[str, Entity]:
    keys = {"pm10": "pm10_raw", "temperature": "temperature", "humidity": "humidity"}
    attributes = "dict(pm25=value_json.pm25_recent, colour=value_json.colour, advice=value_json.advice)"
    return {
        "category_now": _with_attributes(
            _category(device.scale, "Category now", _unless_expired("category")), attributes
        ),
        "level_now": Entity(
            "sensor",
            "Level now",
            state_class="measurement",
            value_template=_template(_unless_expired("level")),
        ),
        **{
            quantity: _amount(quantity, _unless_expired(key))
            for quantity, key in keys.items()
            if quantity in device.quantities and quantity not in device.targets
        },
    }


def _window(topics: Topics, device: Device) -> Entity:
    entity = Entity(
        "sensor",
        "Window advice",
        device_class="enum",
        options=["open", "close", "either"],
        value_template=_template("value_json.window.advice if value_json.window else None"),
    )
    topic = topics.station(device.station, "now")
    return _reading_from(topic, _with_attributes(entity, "(value_json.window or dict())"))


def _index_entities(scale: Scale) -> dict[str, Entity]:
    """The index is not named AQI: from PM2.5 alone it is a sub-index, as its `label` attribute says."""
    window = WINDOW_NAMES[scale.current_windows["pm25"][0]]
    index = Entity(
        "sensor",
        f"Index, {window}",
        device_class="aqi",
        state_class="measurement",
        value_template=_template("value_json.current.index"),
    )
    attributes = "dict(value_json.current, scale=value_json.scale, calibrated=value_json.calibrated)"
    return {
        "index": _with_attributes(index, attributes),
        "category": _category(scale, f"Category, {window}", "value_json.current.category"),
    }


def _day_entities(scale: Scale) -> dict[str, Entity]:
    figure = "worst hour" if grades_worst_hour(scale) else "daily mean"
    entities = {}
    for day in ("today", "tomorrow"):
        category, pm25 = (
            f"value_json.{day}.{key} if value_json.{day} else None" for key in ("category", "pm25")
        )
        entities[day] = _with_attributes(
            _category(scale, f"{day.title()}, {figure}", category), f"(value_json.{day} or dict())"
        )
        entities[f"{day}_pm25"] = replace(
            _amount("pm25", pm25, f"{day.title()} PM2.5, {figure}"), state_class=None
        )
    return entities


def _forecast_entities(scale: Scale) -> dict[str, Entity]:
    """The first day ahead is tomorrow when issued and today after midnight, so it comes with its date."""

    def first_day(key: str) -> str:
        return f"value_json.days[0].{key} if value_json.days else None"

    entities = {
        "forecast": _with_attributes(_category(scale, "Forecast", first_day("category")), "value_json"),
        "forecast_pm25": replace(_amount("pm25", first_day("pm25"), "Forecast PM2.5"), state_class=None),
        "forecast_date": Entity(
            "sensor", "Forecast date", device_class="date", value_template=_template(first_day("date"))
        ),
    }
    return {key: replace(entity, enabled_by_default=False) for key, entity in entities.items()}


def _alert_entities(device: Device) -> dict[str, Entity]:
    def alert(kind: str, name: str) -> Entity:
        alerts = f"(value_json.active | selectattr('kind', 'eq', '{kind}') | list)"
        entity = Entity("binary_sensor", name, device_class="safety", value_template=_switch(alerts))
        return _with_attributes(entity, f"dict(alerts={alerts})")

    forecast = {} if device.is_indoor else {"forecast_alert": alert("forecast", "Forecast alert")}
    return {"air_alert": alert("air", "Air alert"), **forecast}


def _problem() -> Entity:
    entity = Entity(
        "binary_sensor",
        "Problem",
        device_class="problem",
        entity_category="diagnostic",
        value_template=_switch("value_json.faults"),
    )
    return _with_attributes(entity, "dict(faults=value_json.faults, model=value_json.model)")


def _amount(quantity: str, expression: str, name: str | None = None) -> Entity:
    label = QUANTITIES[quantity].label
    return Entity(
        "sensor",
        name or label[0].upper() + label[1:],
        device_class=DEVICE_CLASSES.get(quantity),
        state_class="measurement",
        unit_of_measurement=QUANTITIES[quantity].unit,  # its µ is U+00B5, the one that all releases accept
        value_template=_template(expression),
    )


def _category(scale: Scale, name: str, expression: str) -> Entity:
    options = [category.name for category in scale.categories]
    return Entity("sensor", name, device_class="enum", options=options, value_template=_template(expression))


def _with_attributes(entity: Entity, expression: str) -> Entity:
    return replace(entity, json_attributes_template=_template(f"{expression} | tojson"))


def _reading_from(topic: str, entity: Entity) -> Entity:
    return replace(
        entity, state_topic=topic, json_attributes_topic=topic if entity.json_attributes_template else None
    )


def _unless_expired(key: str) -> str:
    """Return the expression for a key's value, which is None in a retained message that is out of date."""
    is_expired = "'expires' in value_json and as_timestamp(value_json.expires) < as_timestamp(now())"
    return f"None if {is_expired} else value_json.{key}"


def _daemon_is_up(topics: Topics) -> Availability:
    return _online_when(topics.status, "state")


def _online_when(topic: str, key: str) -> Availability:
    return Availability(topic, _template(f"'online' if value_json.{key} == 'online' else 'offline'"))


def _switch(condition: str) -> str:
    return _template(f"'ON' if {condition} else 'OFF'")


def _template(expression: str) -> str:
    """JSON's null renders as `None`, which Home Assistant shows as unknown."""
    return "{{ " + expression + " }}"
