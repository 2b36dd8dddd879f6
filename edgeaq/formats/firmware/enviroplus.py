"""Pimoroni's `mqtt-all.py` for the Enviro+. Its gas values are resistances, not concentrations."""

from edgeaq.formats.format import Format, Found, converted, renamed
from edgeaq.formats.payloads import Document
from edgeaq.units import conversion

KEYS = {
    "pm25": "pm25_cf1",
    "pm10": "pm10",
    "pm1": "pm1",
    "temperature": "temperature",
    "humidity": "humidity",
    "serial": "station",
}
FROM_PASCALS = conversion("pressure", "Pa")


def translate(document: Document) -> Found:
    return renamed(document, KEYS) | {"pressure": converted(document.get("pressure"), FROM_PASCALS)}


FORMAT = Format("enviroplus", translate)
