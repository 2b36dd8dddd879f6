"""Known sources of files: how each is recognised, and what it leaves unsaid about its stamps and values."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from edgeaq.quantities import Basis
from trainer.tables.files.sheet import Sheet
from trainer.tables.options import TableOptions
from trainer.tables.vocabulary import plain

SAMPLED_ROWS = 50


@dataclass(frozen=True)
class FileProfile:
    """One source. The patterns for headers match their `plain` form, with or without its spaces."""

    name: str = ""

    # A file is the source's if it meets all of these.
    headers: tuple[str, ...] = ()  # each matches some header
    title: str = ""  # is found in the header's line, or in one above or below the rows
    rows: str = ""  # matches each of the first rows, with commas between its cells

    # What its stamps mean.
    clock: str = ""  # the zone of times that name none, where that is not the station's
    hour_ending: bool | None = None
    day_ending: bool = False  # a day's sample is stamped with the midnight after it
    date_order: Literal["dmy", "mdy"] | None = None

    # What its values mean.
    columns: Mapping[str, str] = field(default_factory=dict)  # as with --column
    aliases: Mapping[str, str] = field(default_factory=dict)  # what its headers would be called elsewhere
    units: Mapping[str, str] = field(default_factory=dict)  # where it names none
    basis: Basis | None = None
    has_marks: bool = False  # -1 stands for no value, but in a temperature
    rejected: tuple[str, str] | None = None  # a header, and the cells under it that disown their row
    not_mass: Literal["indices", "particle counts"] | None = None  # what stands under its PM headers instead

    def describes(self, sheet: Sheet) -> bool:
        if not all(sheet.matching(pattern.replace(" ", " ?")) for pattern in self.headers):
            return False
        lines = [sheet.header_line, *sheet.remarks]
        if self.title and not any(re.search(self.title, line, re.IGNORECASE) for line in lines):
            return False
        columns = (cells[:SAMPLED_ROWS].to_pylist() for cells in sheet.columns if self.rows)
        return all(re.fullmatch(self.rows, ",".join(row)) for row in zip(*columns, strict=True) if any(row))

    def under(self, options: TableOptions) -> TableOptions:
        """Return the user's options, with the source's columns and order of dates where they give none."""
        return replace(
            options,
            column={**self.columns, **options.column},
            date_order=options.date_order or self.date_order,
        )

    def translate(self, header: str) -> str:
        for pattern, name in self.aliases.items():
            if re.fullmatch(pattern, plain(header)):
                return name
        return header


def _p_numbers(prefix: str) -> dict[str, str]:
    return {f"{prefix}p{n}": name for n, name in enumerate(["pm1", "pm10", "pm25"])}


_AIRROHR_SENSOR = "(sds|pms|hpm|sps30|npm|ips|sen5x) "  # P1 and P2 with no prefix are a PPD42's counts
_ARCHIVE = ("timestamp", "lat", "sensor (id|type)", "sensor type|ratio ?p1|pressure sealevel")
_AQICN_HEADER = r"^date{0}(pm25|pm10|o3|no2|so2|co)({0}\w+)*\W*$"

_DEVICES = (
    FileProfile("edgeaq export", ("time", "station", "usable"), rejected=("usable", "false|0")),
    FileProfile(
        "PurpleAir",
        ("time stamp", r"sensor index|pm[\d.]+ (cf 1|atm|alt)\b.*"),
        hour_ending=False,
        units={"temperature": "°F"},
    ),
    FileProfile("sensor.community's PPD42NS", ("p2",), rows="(?i).*ppd42.*", not_mass="particle counts"),
    FileProfile(
        "sensor.community's PPD42NS", ("lat", "ratio p2"), rows=r".*(,[\d.]+){6}", not_mass="particle counts"
    ),
    FileProfile("sensor.community", _ARCHIVE, clock="UTC", aliases=_p_numbers(""), has_marks=True),
    FileProfile(
        "Madavi",
        ("time", "dur ?p2", "min cycle"),
        clock="UTC",
        aliases=_p_numbers(_AIRROHR_SENSOR),
        has_marks=True,
    ),
    FileProfile(
        "airrohr", (f"{_AIRROHR_SENSOR}p2|dur ?p2",), aliases=_p_numbers(_AIRROHR_SENSOR), has_marks=True
    ),
    FileProfile(
        "AirGradient",
        ("location type|location id", "sensor id|serialno", "(tvoc|nox) index"),
        basis="atmospheric",
    ),
    # Its Timestamp counts the local clock as if that were UTC.
    FileProfile(
        "AirVisual Pro",
        ("date", "time", "timestamp", r"aqi ?\(us\)"),
        columns={"date": "Date", "time": "Time"},
    ),
    FileProfile(
        "Adafruit", ("pm100 (standard|env)",), aliases={"pm10 standard": "pm1 cf1", "pm10 env": "pm1 atm"}
    ),
    # A beta monitor logs an hour's sample when the hour is over, with a status other than 0 for an alarm.
    FileProfile("Met One BAM", (r"conc ?hr\b.*",), hour_ending=True, rejected=("status", r"0*[1-9]\d*")),
)

_NETWORKS = (
    # It writes a space after each comma, and dates such as 2022/4/1. A spreadsheet keeps one or the other.
    FileProfile(
        "aqicn.org", title=_AQICN_HEADER.format("[,;] "), rows=r"[\d/.-]+(,\d*)+", not_mass="indices"
    ),
    FileProfile(
        "aqicn.org",
        title=_AQICN_HEADER.format("[,;\t]"),
        rows=r"\d{4}(/[1-9]\d?){2}(,\d*)+",
        not_mass="indices",
    ),
    FileProfile("aqicn.org", ("date", "specie", "median"), not_mass="indices"),
    # docs.openaq.org/using-the-api/dates-datetimes: 03:00 stands for 02:00 to 02:59.
    FileProfile(
        "OpenAQ",
        ("location id", "parameter", "value", "datetime utc|sensors id"),
        hour_ending=True,
        day_ending=True,
    ),
    FileProfile(
        "AirNow HourlyAQObs",
        ("aqsid", "valid date", "valid time"),
        clock="UTC",
        hour_ending=False,
        date_order="mdy",
        aliases={".* measured": ""},  # says only that the site has such an instrument
    ),
    FileProfile(
        "AirNow HourlyData",
        rows=r"\d\d/\d\d/\d\d,\d\d:00,\w{9,12},.*,-?[\d.]+,[^,]+,[^,]+,-?[\d.]+,.*",
        clock="UTC",
        hour_ending=False,
        date_order="mdy",
        columns={"station": "4", "parameter": "6", "unit": "7", "value": "8"},
    ),
    # That the hours end at their stamps is inferred: a year runs from 01:00 to the midnight after it.
    FileProfile("US embassy", ("site", r"date \(lt\)", r"now cast conc\.?", "qc name"), hour_ending=True),
    FileProfile(
        "AirNow-Tech",
        ("param aqs", "qc code"),
        hour_ending=False,
        date_order="mdy",
        rejected=("qc code", "[5-9]"),
    ),
    FileProfile("AQS", ("poc", "daily mean .*"), date_order="mdy"),
    FileProfile(
        "EEA",
        ("samplingpoint", "pollutant", "start", "end", "agg type"),
        clock="UTC+1",
        aliases={"6001": "pm25", "5": "pm10", "7": "o3", "8": "no2", "1": "so2", "10": "co"},
    ),
    FileProfile(
        "UK-AIR",
        title="supplied by UK-AIR|all data GMT hour ending",
        clock="UTC",
        hour_ending=True,
        date_order="dmy",
    ),
    FileProfile(
        "London Air",
        ("site", "species", "reading date time"),
        clock="UTC",
        hour_ending=False,
        date_order="dmy",
    ),
    FileProfile("GIOŚ", title="^kod (stacji|stanowiska)", clock="UTC+1", hour_ending=True),
    FileProfile(
        "NABEL", title=r"^(quelle|source|fonte)\W+NABEL", clock="UTC+1", hour_ending=True, date_order="dmy"
    ),
    FileProfile("CPCB", title="central pollution control board", date_order="dmy"),
    # Its CO is in tens of µg/m³.
    FileProfile(
        "Hong Kong's agency",
        ("hour", "fsp"),
        hour_ending=True,
        aliases={"fsp": "pm25", "rsp": "pm10", "co": ""},
    ),
    FileProfile(
        "Taiwan's agency", ("測站", "測項"), units={"co": "ppm"} | dict.fromkeys(("no2", "so2", "o3"), "ppb")
    ),
    FileProfile(
        "AirKorea", ("측정일시", "측정소(명|코드)"), units=dict.fromkeys(("co", "no2", "so2", "o3"), "ppm")
    ),
)

PROFILES = _DEVICES + _NETWORKS


def recognise(sheet: Sheet) -> FileProfile:
    """Return the first profile that describes the sheet, or one that says nothing."""
    return next((profile for profile in PROFILES if profile.describes(sheet)), FileProfile())
