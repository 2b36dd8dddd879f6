"""sensor.community's airrohr, bridged from HTTP: its push to a custom API, or its `/data.json`."""

from edgeaq.formats.format import Format, Found, first_value, renamed, unless_mark
from edgeaq.formats.payloads import Document, number, parse_object

PM_SENSORS = ("SDS", "PMS", "SPS30", "HPM", "NPM", "IPS", "SEN5X")  # P1 and P2 with no prefix are counts
PM_KEYS = {"P2": "pm25", "P1": "pm10", "P0": "pm1"}
# Best first. The DHT22's values have no prefix.
CLIMATE_PREFIXES = ("SHT3X_", "BME280_", "HTU21D_", "", "SCD30_", "SEN5X_", "BMP280_", "BMP_", "DS18B20_")


def parse(payload: bytes) -> Document:
    """Lift the list of values into the object, each under its type."""
    document = parse_object(payload)
    entries = document.get("sensordatavalues")
    for entry in entries if isinstance(entries, list) else ():
        if isinstance(entry, dict):
            document[str(entry.get("value_type"))] = entry.get("value")
    return document


def translate(document: Document) -> Found:
    found = renamed(document, {"esp8266id": "station"})
    sensors = [
        sensor for sensor in PM_SENSORS if f"{sensor}_P2" in document or f"{sensor}_P1" in document
    ] or PM_SENSORS
    working = (
        name for name in sensors if number(unless_mark("pm25", document.get(f"{name}_P2"))) is not None
    )
    sensor = next(working, sensors[0])
    found |= renamed(document, {f"{sensor}_{key}": name for key, name in PM_KEYS.items()})
    found["basis"] = "atmospheric" if sensor == "PMS" else None
    for name in ("temperature", "humidity", "pressure"):
        keys = (prefix + name for prefix in CLIMATE_PREFIXES)
        found[name] = first_value(name, (document[key] for key in keys if key in document))
    return found


FORMAT = Format(
    "airrohr/+",
    translate,
    parse,
    units=lambda _: {"pressure": "Pa"},
    layout="(?:airrohr/)?(?P<station>.+)",
    is_bridged=True,
)
