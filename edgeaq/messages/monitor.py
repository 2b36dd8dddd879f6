"""The message that carries a public monitor's recent hours to the daemon."""

from datetime import datetime
from math import nan
from typing import NotRequired
from urllib.parse import unquote
from zoneinfo import ZoneInfo

from msgspec import DecodeError
from msgspec.json import decode
from typing_extensions import TypedDict

from edgeaq.calibration.monitors import Monitor
from edgeaq.errors import BadMessage
from edgeaq.messages.message import Message, retained
from edgeaq.messages.topics import Topics
from edgeaq.places import Place, is_on_earth
from edgeaq.quantities import MAX_NAME_LENGTH
from edgeaq.times import iso

MAX_BYTES = 128_000  # three times what a month of hours needs
MAX_TEXT = 200  # characters of a name or a credit


class MonitorHour(TypedDict):
    time: datetime
    """The start of the hour, with an offset."""
    pm25: float | None
    """The hour's mean in µg/m³. An hour whose value is null or impossible counts as missing."""


class MonitorMessage(TypedDict):
    """A public monitor, with up to 30 days of its hours. The last level of the topic is its id."""

    name: NotRequired[str]
    latitude: NotRequired[float]
    """With longitude. A monitor with no place counts as near to every station."""
    longitude: NotRequired[float]
    credit: NotRequired[str]
    """Whom to name wherever its values, or values calibrated by them, are shown."""
    hours: list[MonitorHour]
    """They replace what the daemon holds from the first of them to the last."""


def monitor_id(topic: str) -> str:
    return unquote(topic.rpartition("/")[2])


def monitor_message(monitor: Monitor, topics: Topics) -> Message:
    utc = ZoneInfo("UTC")
    content = {
        "name": monitor.name,
        **(monitor.place._asdict() if monitor.place else {}),
        "credit": monitor.credit,
        "hours": [{"time": iso(start, utc), "pm25": value} for start, value in monitor.hours.items()],
    }
    return retained(topics.monitor(monitor.id), content)


def parse_monitor(topic: str, payload: bytes) -> Monitor:
    """Return the monitor that a message describes, or raise BadMessage."""
    identity = monitor_id(topic)
    if len(payload) > MAX_BYTES or not 0 < len(identity) <= MAX_NAME_LENGTH:
        raise BadMessage(f"a monitor has up to {MAX_BYTES} bytes, and an id of {MAX_NAME_LENGTH} characters")
    try:
        message = decode(payload, type=MonitorMessage)
    except (DecodeError, UnicodeError, RecursionError) as error:
        raise BadMessage(f"not a monitor's message: {error}") from None
    if any(hour["time"].tzinfo is None for hour in message["hours"]):
        raise BadMessage("a monitor's times need an offset, such as Z or +01:00")
    name, credit = message.get("name", identity)[:MAX_TEXT], message.get("credit", "")[:MAX_TEXT]
    hours = {int(hour["time"].timestamp()): hour["pm25"] for hour in message["hours"]}
    return Monitor(identity, name, _place(message), credit).with_hours(hours)


def _place(message: MonitorMessage) -> Place | None:
    if "latitude" not in message and "longitude" not in message:
        return None
    place = Place(message.get("latitude", nan), message.get("longitude", nan))
    if not is_on_earth(place):
        raise BadMessage("a monitor needs both a latitude from -90 to 90 and a longitude from -180 to 180")
    return place
