"""AirGradient ONE and Open Air. Their `Compensated` values are left out, lest they be corrected twice."""

from edgeaq.formats.format import Format, Found, nested, renamed
from edgeaq.formats.payloads import Document

PM_KEYS = {"pm02": "pm25", "pm02Standard": "pm25_cf1", "pm10": "pm10", "pm01": "pm1"}
OTHER_KEYS = {"atmp": "temperature", "rhum": "humidity", "serialno": "station"}
CHANNELS = {"1": "pm25_a", "2": "pm25_b"}


def translate(document: Document) -> Found:
    pm = renamed(document, PM_KEYS)
    for channel, name in CHANNELS.items():
        pm |= renamed(nested(nested(document, "channels"), channel), {"pm02": name})
    return pm | renamed(document, OTHER_KEYS) | {"basis": "atmospheric"}


FORMAT = Format("airgradient/readings/{station}", translate, is_bridged=True)
