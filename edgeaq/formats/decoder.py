"""Finds a message's station, has its firmware's format translate it, and judges the values."""

import re
from collections.abc import Mapping
from functools import lru_cache
from importlib import import_module
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

from edgeaq.errors import BadMessage, UserError
from edgeaq.formats.fields import FieldMap
from edgeaq.formats.format import Format, Found, unless_mark
from edgeaq.formats.patterns import TopicPattern
from edgeaq.formats.payloads import BadStamp, Document, check_size, number, parse_object, parse_stamp
from edgeaq.formats.rivals import Rivals
from edgeaq.quantities import POLLUTANTS, QUANTITIES, Basis, Reading, Values
from edgeaq.units import conversion

# Each is a file in the firmware folder.
FORMATS = (
    "json",
    "tasmota",
    "esphome",
    "airgradient",
    "zigbee2mqtt",
    "pypms",
    "enviroplus",
    "airrohr",
    "purpleair",
    "ecowitt",
    "tts",
)
MAX_TOPIC_LENGTH = 512
REMEMBERED_TOPICS = 16_384


def load_format(name: str) -> Format:
    if name not in FORMATS:
        raise UserError(f"unknown format {name!r}: use one of {', '.join(FORMATS)}")
    return import_module(f"edgeaq.formats.firmware.{name}").FORMAT


class Route(NamedTuple):
    """What a topic says of its messages."""

    station: str
    is_named: bool  # by {station}, so that an id in the payload does not count
    field: str | None  # the name of the bare value that is its payload


class Decoder:
    """Reads one source. `basis` is that of its PM2.5, for messages that do not tell."""

    def __init__(
        self,
        format: str,
        topic: str | None = None,
        device_zone: ZoneInfo | None = None,
        fields: Mapping[str, Any] | None = None,
        basis: Basis | None = None,
    ) -> None:
        known = load_format(format)
        self.pattern = TopicPattern(known.topic if topic is None else topic, known.slashes_in_station)
        self.subscriptions = [self.pattern.subscription]
        self._parse, self._translate, self._units = known.parse, known.translate, known.units
        self._layout = re.compile(known.layout, re.S)
        self._zone = device_zone
        self._fields = FieldMap(fields) if fields else None
        self._basis = basis
        self._has_marks, self._is_bridged = known.has_marks, known.is_bridged
        self._rivals = Rivals(known.rank, REMEMBERED_TOPICS) if known.rank else None
        self._route = lru_cache(REMEMBERED_TOPICS)(self._find_route)

    def decode(self, topic: str, payload: bytes) -> Reading | None:
        """Return a message's reading, or None if it holds none. Raise BadMessage if it cannot be read."""
        route = self._route(topic)
        if route is None or not payload:
            return None
        station, is_named, field = route
        document = self._document(payload, field)
        found = self._found(document)
        if field is None:
            if "pm25" not in found:
                _derive_pm25(found)
        elif self._rivals and not self._is_preferred(self._rivals, station, field, found):
            return None
        flags: list[str] = []
        values = _numbers(found, flags)
        if not values and not flags:
            return None
        time = self._time(found.get("time"), flags)
        if time is None and self._is_bridged and "received_at" in document:
            flags = [flag for flag in flags if flag != "bad_clock"]
            time = self._time(document["received_at"], flags)
        if not is_named and type(own_id := found.get("station")) in (str, int):
            station = str(own_id) or station
        basis = found.get("basis")
        if basis is None or basis not in ("atmospheric", "cf1"):
            basis = self._basis
        return Reading(station, time, values, basis, flags)

    def document(self, topic: str, payload: bytes) -> Document:
        """Return the keys and values to which a field mapping refers."""
        route = self._route(topic)
        return self._document(payload, route.field) if route and payload else {}

    def _found(self, document: Document) -> Found:
        """Return the document's values under edgeaq's names and in its units."""
        units = self._units(document) if self._units else {}
        if self._fields:
            found = self._fields.translate(document, self._translate, units)
        else:
            found = self._translate(document)
        if self._has_marks:
            found = {
                name: unless_mark(name, raw) if name in QUANTITIES else raw for name, raw in found.items()
            }
        if units:
            _convert(found, units)
        return found

    def _is_preferred(self, rivals: Rivals, station: str, field: str, found: Found) -> bool:
        mapped = self._fields.names if self._fields else ()
        return all(name in mapped or rivals.admits(station, name, field) for name in found)

    def _time(self, stamp: object, flags: list[str]) -> float | None:
        try:
            return None if stamp is None else parse_stamp(stamp, self._zone)
        except BadStamp:
            flags.append("bad_clock")
            return None

    def _document(self, payload: bytes, field: str | None) -> Document:
        check_size(payload)
        return self._parse(payload) if field is None else {field: payload.decode(errors="replace")}

    def _find_route(self, topic: str) -> Route | None:
        if len(topic) > MAX_TOPIC_LENGTH:
            raise BadMessage(f"the topic is longer than the limit of {MAX_TOPIC_LENGTH} characters")
        match = self.pattern.match(topic)
        if not match:
            return None
        named = match.groupdict()
        if "field" in named:
            before, after = match.string[: match.start("field")], match.string[match.end("field") :]
            parts = {"station": (before.rstrip("/") + after).strip("/") or "station"} | named
        elif usual := self._layout.fullmatch(topic):
            parts = {"station": topic} | usual.groupdict() | named
        else:
            return None
        is_named = "station" in named and not (self._fields and "station" in self._fields.names)
        return Route(parts["station"], is_named, parts.get("field"))


def decode_reference(payload: bytes) -> tuple[float, Values]:
    """Return the start of a reference's hour and its pollutants, from flat JSON under edgeaq's names."""
    check_size(payload)
    document = parse_object(payload)
    try:
        time = parse_stamp(document.get("time"), None)
    except BadStamp:
        time = None
    if time is None:
        raise BadMessage("a reference needs a time with an offset, such as 2026-03-14T08:00:00+08:00")
    values = {
        name: value
        for name, value in _numbers(document, []).items()
        if name in POLLUTANTS and QUANTITIES[name].admits(value)
    }
    if not values:
        raise BadMessage(f"a reference needs a valid value of one of {', '.join(POLLUTANTS)}")
    return time, values


def _numbers(found: Found, flags: list[str]) -> Values:
    values = {}
    for name, raw in found.items():
        if name in QUANTITIES:
            if type(raw) is float and raw - raw == 0.0:  # finite: the usual case, without the cost of a call
                values[name] = raw
            elif (value := number(raw)) is not None:
                values[name] = value
            elif raw is not None:
                flags.append(f"bad_{name}")
    return values


def _derive_pm25(found: Found) -> None:
    """Add pm25 for a sensor that reports only its channels, or only CF=1."""
    channels = [value for name in ("pm25_a", "pm25_b") if (value := number(found.get(name))) is not None]
    if channels:
        found["pm25"] = sum(value / len(channels) for value in channels)
    elif "pm25_cf1" in found:
        found.update(pm25=found["pm25_cf1"], basis="cf1")


def _convert(found: Found, units: dict[str, str]) -> None:
    for name, unit in units.items():
        if (value := number(found.get(name))) is not None:
            found[name] = round(conversion(name, unit)(value), 6)
