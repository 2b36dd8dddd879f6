"""Zigbee2MQTT: a device's whole state, under its friendly name."""

from edgeaq.formats.format import Format, Found, renamed
from edgeaq.formats.payloads import Document, parse_object

# Gases are left to a field mapping, since their unit depends on the device.
KEYS = {
    "pm25": "pm25",
    "pm10": "pm10",
    "pm1": "pm1",
    "temperature": "temperature",
    "humidity": "humidity",
    "pressure": "pressure",
    "last_seen": "time",
}


def parse(payload: bytes) -> Document:
    """Return the message's object, or an empty one for the plain words that buttons publish."""
    return parse_object(payload) if payload.lstrip().startswith(b"{") else {}


def translate(document: Document) -> Found:
    return renamed(document, KEYS)


FORMAT = Format(
    "zigbee2mqtt/{station}",
    translate,
    parse,
    layout="(?![^/]+/bridge(?:/|$)|.*/[sg]et(?:/|$)|.*/availability$)[^/]+/(?P<station>.+)",
    slashes_in_station=True,
    sign=b'"linkquality"',
)
