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


def renamed(document: Document, keys: Mapping[str, str]) -> Found:
    """The values of `keys`, under the names that they map to."""
    return {name: document[key] for key, name in keys.items() if key in document}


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
