"""What some exporters leave unsaid. Each is recognised by headers that only it writes."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from edgeaq.quantities import Basis
from trainer.tables.vocabulary import plain


@dataclass(frozen=True)
class FileProfile:
    name: str = ""
    signature: tuple[str, ...] = ()  # each pattern matches some header
    aliases: Mapping[str, str] = field(default_factory=dict)  # what its headers would be called elsewhere
    units: Mapping[str, str] = field(default_factory=dict)
    basis: Basis | None = None
    is_utc: bool = False
    hour_ending: bool = False
    date_order: Literal["mdy"] | None = None
    rejected: tuple[str, str] | None = None  # a header, and the cells in it that disown their row

    def translate(self, header: str) -> str:
        for pattern, name in self.aliases.items():
            if re.fullmatch(pattern, plain(header)):
                return name
        return header


_PARTICLE_SENSOR = "((sds|pms|hpm|sps30|npm) )?"
_P_NUMBERS = {f"{_PARTICLE_SENSOR}p{n}": name for n, name in enumerate(["pm1", "pm10", "pm25"])}

PROFILES = (
    FileProfile("edgeaq export", ("time", "station", "usable"), rejected=("usable", "false|0")),
    FileProfile(
        "PurpleAir",
        ("time stamp", r"sensor index|pm[\d.]+ (cf 1|atm|alt)\b.*"),
        units={"temperature": "°F"},
    ),
    FileProfile(
        "sensor.community",
        ("timestamp", "lat", "sensor (id|type)", "sensor type|ratio ?p1|pressure sealevel"),
        _P_NUMBERS,
        is_utc=True,
    ),
    FileProfile("Madavi", ("time", "dur ?p2", "min cycle"), _P_NUMBERS, is_utc=True),
    FileProfile("airrohr", ("(sds|pms|hpm|sps30|npm) p2|dur ?p2",), _P_NUMBERS),
    FileProfile(
        "AirGradient",
        ("location type|location id", "sensor id|serialno", "(tvoc|nox) index"),
        basis="atmospheric",
    ),
    FileProfile("Adafruit", ("pm100 (standard|env)",), {"pm10 standard": "pm1 cf1", "pm10 env": "pm1 atm"}),
    # docs.openaq.org/using-the-api/dates-datetimes: 03:00 stands for 02:00 to 02:59.
    FileProfile("OpenAQ", ("location id", "parameter", "value", "datetime utc|sensors id"), hour_ending=True),
    FileProfile("AirNow-Tech", ("param aqs", "qc code"), date_order="mdy", rejected=("qc code", "[5-9]")),
    FileProfile("AQS", ("poc", "daily mean .*"), date_order="mdy"),
    # A beta monitor logs an hour's sample when the hour is over, with a status other than 0 for an alarm.
    FileProfile("Met One BAM", (r"conc ?hr\b.*",), hour_ending=True, rejected=("status", r"0*[1-9]\d*")),
)


def recognise(headers: list[str]) -> FileProfile:
    names = [plain(header) for header in headers]
    for profile in PROFILES:
        if all(any(re.fullmatch(pattern, name) for name in names) for pattern in profile.signature):
            return profile
    return FileProfile()
