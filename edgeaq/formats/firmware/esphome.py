"""ESPHome: one bare value a topic, named by an object id that comes from the user's name for the sensor.

An id is the name in lower case. Signs such as < . µ become underscores, and older versions drop them.
"""

import re
from functools import lru_cache

from edgeaq.formats.format import Format, Found
from edgeaq.formats.payloads import Document

# The patterns match an id whose words are set apart by single spaces.
_MICROMETRES = " ?([uµμ]?m|microns?)"
_MASS = "( (weight|mass))?( concentration)?"


def _particles(size: str) -> str:
    """Return the pattern of a size's mass. `pm 2 5um` alone is Plantower's count, and does not match."""
    return (
        f"(pm|feinstaub|dust) ?({size})({_MICROMETRES}(?= (weight|mass|concentration)))?{_MASS}|"
        f"(particulate matter|particulates?) ?({size})({_MICROMETRES})?{_MASS}"
    )


# The first that fits is meant. Without its dot, the manual's "Particulate Matter <1.0µm" reads as 10.
NAMES = {
    "pm25_cf1": f"({_particles('2[ p]?5')}) (std|standard|cf ?1)",
    "pm25": _particles("2[ p]?5|02"),
    "pm1": _particles("0?1|1 0") + "|particulate matter 10u?m concentration",
    "pm10": _particles("10( ?0)?"),
    "temperature": "temp(eratur[ea]?)?( c)?",
    "humidity": "(rel(ative)? )?(humidity|hum|rh|(luft)?feuchte|(luft)?feuchtigkeit)",
    "pressure": "pressure( hpa)?|luftdruck",
}
# Any words may stand in front of a name, but for these: they say that the value is not the air's own.
_NOT_THE_AIR = re.compile(
    r"\b(aqi|index|nowcast|count|number|particles|corrected|calibrated|compensated|adjusted|epa|"
    r"avg|average|mean|daily|hourly|\d+ ?(h|hr|hours?|min)|max(imum)?|min(imum)?|peak|delta|diff\w*|"
    r"target|set ?point|threshold|offset|forecast|abs(olute)?|dew ?point|dew|bulb|feels|apparent|sea|vapou?r|"
    r"internal|cpu|chip|core|mcu|esp(32|8266)|board|pcb|device|battery|rtc|case|enclosure|heater|colou?r|"
    r"water|soil|pool|tank|aquarium|boiler|flow|return|pipe|fridge|freezer|oven|probe|object|surface)\b"
)
# Only these may follow it: a unit, a basis, a sensor's type or a place.
_AFTER = (
    r"raw|value|sensor|atm|[uµμ]?g ?m[3³]?|(bm[ep]|sht|aht|htu|hdc|dht|am|pms|sds|sps|sen|scd)[\dx]\w*|"
    r"(in|out)(doors?|side)|(\w+ ?)?room|kitchen|office|basement|attic|garage|garden|balcony|porch|roof"
)
_IDS = {name: re.compile(rf"(\w+ )*?({pattern})( ({_AFTER}))*") for name, pattern in NAMES.items()}
MAX_WORDS = 12


def _words(object_id: str) -> list[str]:
    return re.findall(r"[^\W_]+", object_id.lower())


@lru_cache(maxsize=1024)
def quantity_of(object_id: str) -> str | None:
    words = _words(object_id)
    if len(words) > MAX_WORDS or _NOT_THE_AIR.search(text := " ".join(words)):
        return None
    return next((name for name, pattern in _IDS.items() if pattern.fullmatch(text)), None)


def translate(document: Document) -> Found:
    return {name: raw for object_id, raw in document.items() if (name := quantity_of(object_id))}


def rank(object_id: str) -> int:
    """Return an id's rank. Raw comes before corrected, and `pm_100` before `pm_10`, which is then PM1.0."""
    return 0 if "raw" in _words(object_id) else 1 if re.search(r"(?<!\d)100", object_id) else 2


FORMAT = Format(
    "{station}/sensor/+/state", translate, layout="(?P<station>.+)/sensor/(?P<field>[^/]+)/state", rank=rank
)
