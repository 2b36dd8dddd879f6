"""A user's field mapping, such as `{"BME280.Temperature": "temperature °F", "ts": "time"}`."""

from collections.abc import Iterator, Mapping
from typing import Any

from edgeaq.errors import UserError
from edgeaq.formats.format import Found, converted
from edgeaq.formats.payloads import Document
from edgeaq.quantities import QUANTITIES
from edgeaq.units import Conversion, conversion

NAMES = (*QUANTITIES, "time", "station")
_FROM_THE_PM25_SENSOR = ("pm25_cf1", "pm25_a", "pm25_b", "basis")
_ABSENT = object()


class FieldMap:
    """What is mapped is read from the mapped keys alone, and a mapped key loses its usual meaning."""

    def __init__(self, fields: Mapping[str, Any]) -> None:
        self._meanings = {path: _meaning(path, text) for path, text in _flattened(fields)}
        self.names = {name for name, _ in self._meanings.values()}
        self._replaced = self.names.union(_FROM_THE_PM25_SENSOR if "pm25" in self.names else ())

    def take(self, document: Document) -> Found:
        """Remove the mapped keys from a document, and return their values. Of several, the first counts."""
        found: Found = {}
        for path, (name, unit) in self._meanings.items():
            raw = _take(document, path)
            if raw is not _ABSENT and found.get(name) is None:
                found[name] = raw if unit is None else converted(raw, unit)
        return found

    def unmapped(self, found: Found) -> Found:
        return {name: raw for name, raw in found.items() if name not in self._replaced}


def _flattened(fields: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """TOML makes nested tables of a dotted key that is not in quotes."""
    for key, value in fields.items():
        if isinstance(value, Mapping):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _meaning(path: str, text: Any) -> tuple[str, Conversion | None]:
    name, _, unit = str(text).strip().partition(" ")
    if name not in NAMES or (unit and name not in QUANTITIES):
        raise UserError(
            f"the field {path!r} cannot be read as {text!r}: put the device's key on the left, and on the"
            f' right one of {", ".join(NAMES)}; a unit may follow, as in "temperature °F"'
        )
    return name, conversion(name, unit) if unit else None


def _take(node: Any, path: str) -> Any:
    """Follow the keys that are there, so the dot in `PMS5003.PM2.5` needs no escape. Lists count from 0."""
    if isinstance(node, list):
        node = {str(position): item for position, item in enumerate(node)}
    if not isinstance(node, dict):
        return _ABSENT
    if path in node:
        return node.pop(path)
    for dot, character in enumerate(path):
        if character == "." and (raw := _take(node.get(path[:dot]), path[dot + 1 :])) is not _ABSENT:
            return raw
    return _ABSENT
