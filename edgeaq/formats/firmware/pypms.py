"""PyPMS, in the Homie style: one bare value a topic, beside topics that describe it."""

from edgeaq.formats.format import Format, Found, renamed
from edgeaq.formats.payloads import Document

KEYS = {
    "pm25": "pm25",
    "pm10": "pm10",
    "pm01": "pm1",
    "temp": "temperature",
    "rhum": "humidity",
    "pres": "pressure",
}


def translate(document: Document) -> Found:
    return renamed(document, KEYS) | {"basis": "atmospheric"}


FORMAT = Format(
    "homie/{station}/+/+",
    translate,
    layout="(?:homie/)?(?P<station>.+)/(?P<field>[^/]+)/(?!unit$|sensor$|set$)[^/$]+",
)
