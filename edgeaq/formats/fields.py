"""A user's field mapping, such as `{"BME280.Temperature": "temperature °F", "ts": "time"}`."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from edgeaq.errors import UserError
from edgeaq.formats.format import Found
from edgeaq.formats.payloads import Document, by_position
from edgeaq.quantities import QUANTITIES
from edgeaq.units import conversion

NAMES = (*QUANTITIES, "time", "station")
_FROM_THE_PM25_SENSOR = ("pm25_cf1", "pm25_a", "pm25_b", "basis")
_ABSENT = object()


class FieldMap:
    """What is mapped is read from the mapped keys alone, and a mapped key loses its usual meaning."""

    def __init__(self, fields: Mapping[str, Any]) -> None:
        self._meanings = {path: _meaning(path, text) for path, text in _flattened(fields)}
        self.names = {name for name, _ in self._meanings.values()}
        self._replaced = self.names.union(_FROM_THE_PM25_SENSOR if "pm25" in self.names else ())

    def translate(
        self, document: Document, usual: Callable[[Document], Found], units: dict[str, str]
    ) -> Found:
        """Return the mapped and the usual values, and put the mapped units in `units`. The first key wins."""
        found: Found = {}
        for path, (name, unit) in self._meanings.items():
            raw = _take(document, path)
            if raw is not _ABSENT and found.get(name) is None:
                found[name] = raw
                if unit and raw is not None:
                    units[name] = unit
        return {name: raw for name, raw in usual(document).items() if name not in self._replaced} | found


def _flattened(fields: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield each dotted key with its value. TOML makes nested tables of one that is not in quotes."""
    for key, value in fields.items():
        if isinstance(value, Mapping):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _meaning(path: str, text: Any) -> tuple[str, str]:
    name, _, unit = str(text).strip().partition(" ")
    if name not in NAMES or (unit and name not in QUANTITIES):
        raise UserError(
            f"the field {path!r} cannot be read as {text!r}: put the device's key on the left, and on the"
            f' right one of {", ".join(NAMES)}; a unit may follow, as in "temperature °F"'
        )
    if unit:
        conversion(name, unit)  # refuses an unknown one now, not at the first message
    return name, unit


def _take(node: Any, path: str) -> Any:
    """Remove a value. The path follows the keys that are there, so `PMS5003.PM2.5` needs no escape."""
    if isinstance(node, list):
        node = by_position(node)
    if not isinstance(node, dict):
        return _ABSENT
    if path in node:
        return node.pop(path)
    for dot, character in enumerate(path):
        if character == "." and (raw := _take(node.get(path[:dot]), path[dot + 1 :])) is not _ABSENT:
            return raw
    return _ABSENT
