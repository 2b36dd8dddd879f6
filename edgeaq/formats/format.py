"""What a firmware's file describes, and the few tools that such files share."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from edgeaq.formats.payloads import Document, number, parse_object

# A message under edgeaq's names: the quantities, "time", "station" and "basis".
# Its values are as they came, and may be anything. The decoder judges them; None stands for no value.
Found = dict[str, Any]


class Format(NamedTuple):
    """One firmware. Only the first two are always needed."""

    topic: str  # its default
    translate: Callable[[Document], Found]
    parse: Callable[[bytes], Document] = parse_object  # a user's field mapping refers to what this returns
    units: Callable[[Document], dict[str, str]] | None = None  # by quantity, where they are not edgeaq's
    # A regular expression for its topics; others hold no reading. `station` serves where nothing else names
    # one, and `field` says that the payload is one bare value, and names it.
    layout: str = "(?P<station>.+)"
    slashes_in_station: bool = False
    sign: bytes = b""  # in its payloads, if `discover` could take another format's for them
    has_marks: bool = True  # false where a negative number may be a measurement
    is_bridged: bool = False  # from HTTP, so that the bridge's `received_at` dates a message with no time
    rank: Callable[[str], int] | None = None  # of several fields for one quantity, the lowest is read


def renamed(document: Document, keys: Mapping[str, str]) -> Found:
    """Return the values of `keys`, under the names that they map to."""
    return {name: document[key] for key, name in keys.items() if key in document}


def unless_mark(quantity: str, raw: Any) -> Any:
    """Return None for firmware's marks for no value: -1, or for a temperature -127 or -128."""
    value = raw if type(raw) in (int, float) else number(raw) or 0
    return None if value <= (-127 if quantity == "temperature" else -1) else raw


def first_value(quantity: str, candidates: Iterable[Any]) -> Any:
    """Return the first working sensor's value, or else what the last one sent."""
    raw = None
    for raw in candidates:
        if number(unless_mark(quantity, raw)) is not None:
            break
    return raw


def nested(document: Document, key: str) -> Document:
    """Return the object under `key`, which is empty where there is none."""
    inner = document.get(key)
    return inner if isinstance(inner, dict) else {}
