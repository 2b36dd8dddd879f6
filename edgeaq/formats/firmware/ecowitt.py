"""Ecowitt's "customized" upload, which `edgeaq web` splits into a JSON message for each PM sensor.

The gateway's `tempf` and `humidity` come from another sensor, so they are left to a field mapping.
"""

from edgeaq.formats.format import Format, Found, renamed
from edgeaq.formats.payloads import Document

KEYS = {f"pm25_ch{channel}": "pm25" for channel in range(1, 5)} | {
    "pm25_co2": "pm25",
    "pm10_co2": "pm10",
    "pm1_co2": "pm1",
    "tf_co2": "temperature",
    "humi_co2": "humidity",
}


def translate(document: Document) -> Found:
    found = renamed(document, KEYS)
    if document.get("dateutc", "now") != "now":
        found["time"] = f"{document['dateutc']}Z"
    return found


FORMAT = Format(
    "ecowitt/{station}",
    translate,
    units=lambda _: {"temperature": "°F"},
    layout="(?:ecowitt/)?(?P<station>.+)",
    is_bridged=True,
)
