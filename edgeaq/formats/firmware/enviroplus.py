"""Pimoroni's `mqtt-all.py` for the Enviro+. Its gas values are resistances, not concentrations."""

from edgeaq.formats.format import Format, Found, renamed
from edgeaq.formats.payloads import Document

KEYS = {
    "pm25": "pm25_cf1",
    "pm10": "pm10",
    "pm1": "pm1",
    "temperature": "temperature",
    "humidity": "humidity",
    "pressure": "pressure",
    "serial": "station",
}


def translate(document: Document) -> Found:
    return renamed(document, KEYS)


FORMAT = Format("enviroplus", translate, units=lambda _: {"pressure": "Pa"}, sign=b'"oxidised"')
