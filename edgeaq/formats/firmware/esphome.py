"""ESPHome: one bare value a topic, named by an object id that comes from the user's name for the sensor."""

import re

from edgeaq.formats.format import Format, Found
from edgeaq.formats.payloads import Document

# Only ids that leave no doubt: `pm_2_5um` is a count, and `internal_temperature` is the chip's.
_SENSOR = (
    r"(?:(?:outside|outdoor|air|ambient|(?:bm[ep]|sht|aht|htu|hdc|dht|am|pms|sds|sps|sen)[\dx][\dxadt]*)_)?"
)
_PM = r"(?:pm_*{size}(?:_+m_(?:weight|mass)_concentration)?|particulate_matter_+{size}_+m_concentration)"
OBJECT_IDS = {
    "pm25": _PM.format(size="2_?5"),
    "pm25_cf1": "pm_?2_?5_(?:std|cf_?1)",
    "pm10": _PM.format(size="10(?:_0)?"),
    "pm1": _PM.format(size="1(?:_0)?"),
    "temperature": "temperature",
    "humidity": "(?:relative_)?humidity",
    "pressure": "pressure",
}
_NAMED = re.compile(
    _SENSOR + "(?:" + "|".join(f"(?P<{name}>{ids})" for name, ids in OBJECT_IDS.items()) + ")"
)


def translate(document: Document) -> Found:
    matches = ((_NAMED.fullmatch(object_id), raw) for object_id, raw in document.items())
    return {match.lastgroup: raw for match, raw in matches if match and match.lastgroup}


FORMAT = Format("{station}/sensor/+/state", translate, layout="(?P<station>.+)/sensor/(?P<field>[^/]+)/state")
