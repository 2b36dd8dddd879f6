"""PurpleAir's local `/json`, bridged from HTTP.

Temperature and humidity are those inside the housing. They stay so, since corrections are fitted on them.
"""

from typing import Any

from edgeaq.formats.format import Format, Found, first_value, renamed, unless_mark
from edgeaq.formats.payloads import Document, number

PM_KEYS = {"pm2_5_atm": "pm25", "pm2_5_cf_1": "pm25_cf1", "pm10_0_atm": "pm10", "pm1_0_atm": "pm1"}
CLIMATE_KEYS = {"current_temp_f": "temperature", "current_humidity": "humidity", "pressure": "pressure"}


def translate(document: Document) -> Found:
    found = renamed(document, {"SensorId": "station"}) | {"basis": "atmospheric"}
    for key, name in PM_KEYS.items():
        found[name] = _mean(document.get(key), document.get(f"{key}_b"))
    if "pm2_5_atm_b" in document:
        found |= renamed(document, {"pm2_5_atm": "pm25_a", "pm2_5_atm_b": "pm25_b"})
    for key, name in CLIMATE_KEYS.items():
        found[name] = first_value(name, (document[twin] for twin in (key, f"{key}_680") if twin in document))
    if "DateTime" in document:  # such as 2026/03/14T08:05:00z
        found["time"] = str(document["DateTime"]).replace("/", "-")
    return found


def _mean(channel_a: Any, channel_b: Any) -> Any:
    a, b = number(unless_mark("pm25", channel_a)), number(unless_mark("pm25", channel_b))
    return first_value("pm25", (channel_b, channel_a)) if a is None or b is None else round((a + b) / 2, 6)


FORMAT = Format(
    "purpleair/+",
    translate,
    units=lambda _: {"temperature": "°F"},
    layout="(?:purpleair/)?(?P<station>.+)",
    is_bridged=True,
)
