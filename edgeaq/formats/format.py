"""What a firmware's file describes, and the few tools that such files share."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from edgeaq.formats.payloads import Document, number, parse_object
from edgeaq.units import Conversion

# A message under edgeaq's names and in its units: the quantities, "time", "station" and "basis".
# Its values are as they came, and may be anything. The decoder judges them; None stands for no value.
Found = dict[str, Any]


class Format(NamedTuple):
    topic: str  # the firmware's default
    translate: Callable[[Document], Found]
    parse: Callable[[bytes], Document] = parse_object  # a user's field mapping refers to what this returns
    skip: str | None = None  # a regular expression, found in those topics that hold no reading
    field_level: int | None = None  # for one bare value a message: the level of the topic that names it
    slashes_in_station: bool = False


def renamed(document: Document, keys: Mapping[str, str]) -> Found:
    """The values of `keys`, under the names that they map to."""
    return {name: document[key] for key, name in keys.items() if key in document}


def converted(raw: Any, conversion: Conversion) -> Any:
    """A number in edgeaq's unit. What is no number is left for the decoder to flag."""
    value = number(raw)
    return raw if value is None else round(conversion(value), 6)


def unless_negative(raw: Any) -> Any:
    """For firmware that sends -1 when it has no PM value."""
    return None if (number(raw) or 0) < 0 else raw


def first_number(candidates: Iterable[Any]) -> Any:
    """The first number among several sensors' values, or else the last failure."""
    raw = None
    for raw in candidates:
        if number(raw) is not None:
            break
    return raw


def nested(document: Document, key: str) -> Document:
    """The object under `key`, which is empty where there is none."""
    inner = document.get(key)
    return inner if isinstance(inner, dict) else {}
