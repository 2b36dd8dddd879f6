"""Tasmota's telemetry: a time, a block for each sensor, and the units."""

from edgeaq.formats.format import Format, Found, first_value, renamed, unless_mark
from edgeaq.formats.payloads import Document, number

# The SPS30 writes an underscore for the dot.
PM_KEYS = {
    "PM2.5": "pm25",
    "PM2_5": "pm25",
    "CF2.5": "pm25_cf1",
    "PM10": "pm10",
    "PM1": "pm1",
    "PM1_0": "pm1",
}
CLIMATE_KEYS = {"Temperature": "temperature", "Humidity": "humidity", "Pressure": "pressure"}
NOT_THE_AIR = ("ESP32", "ANALOG", "ENERGY")  # the chip, and the thermistor inside a relay
UNIT_KEYS = {"TempUnit": "temperature", "PressureUnit": "pressure"}
OTHER_UNITS = {"temperature": ("F",), "pressure": ("mmHg", "inHg")}


def translate(document: Document) -> Found:
    blocks = [
        block for name, block in document.items() if isinstance(block, dict) and name not in NOT_THE_AIR
    ]
    sensors = [renamed(block, PM_KEYS) for block in blocks if _has_pm(block)] or [{}]
    found = next(
        (pm for pm in sensors if number(unless_mark("pm25", pm.get("pm25"))) is not None), sensors[0]
    )
    if "pm25_cf1" in found:
        found["basis"] = "atmospheric"
    # A hygrometer gives temperature and humidity as a pair; one inside a PM sensor runs warm.
    blocks.sort(key=lambda block: ("Humidity" not in block, _has_pm(block)))
    for key, name in CLIMATE_KEYS.items():
        found[name] = first_value(name, (block[key] for block in blocks if key in block))
    found["time"] = document.get("Epoch", document.get("Time"))
    return found


def units(document: Document) -> dict[str, str]:
    return {name: unit for name, unit in renamed(document, UNIT_KEYS).items() if unit in OTHER_UNITS[name]}


def _has_pm(block: Document) -> bool:
    return not PM_KEYS.keys().isdisjoint(block)


FORMAT = Format(
    "tele/{station}/SENSOR",
    translate,
    units=units,
    layout="(?!.*/(?:LWT|STATE)$)(?:tele/)?(?P<station>.+?)(?:/tele)?(?:/SENSOR)?",
    sign=b'"Time"',
)
