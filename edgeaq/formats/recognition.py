"""Works out the sources of a config from the messages heard on a broker."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from edgeaq.errors import BadMessage, UserError
from edgeaq.formats.decoder import FORMATS, MAX_TOPIC_LENGTH, Decoder, load_format
from edgeaq.formats.payloads import by_position, number
from edgeaq.quantities import Reading

# Unknown keys are mapped only where no unit can be mistaken. They are compared in lower case, without signs.
LIKELY_KEYS = {
    "pm25": re.compile(r"[a-z]*pm2p?5(concentration|ugm3|atm)?"),
    "humidity": re.compile(r"rh|rhum|hum|(?![a-z]*abs)[a-z]*humidity"),
}
_HINTS_AT_PM = re.compile(r"pm[\W_]*(2|02)|partic|dust|staub|(?<![a-z])p2(?!\d)", re.IGNORECASE)
_NO_CONCENTRATION = re.compile(r"aqi|index|count|number|\dum$", re.IGNORECASE)
MAX_DEPTH = 4  # of the keys that are searched

Message = tuple[str, bytes]


@dataclass
class HeardSource:
    format: str
    topic: str | None  # None for the format's default
    fields: dict[str, str] = field(default_factory=dict)
    stations: set[str] = field(default_factory=set)


class UnreadTopic(NamedTuple):
    """A topic with numbers that no source reads."""

    topic: str
    keys: list[str]  # of its numbers, as a field mapping names them
    suggestion: HeardSource  # which would read the likeliest key as PM2.5
    is_likely: bool  # a key hints at particles


def recognise(messages: Iterable[Message]) -> list[HeardSource]:
    """Return the sources that give PM2.5, the narrowest first, since the daemon tries them in order."""
    listeners = _listeners()
    sources: dict[tuple[str, str | None], HeardSource] = {}
    understood = set()  # devices, each a format and a topic pattern
    unknown: defaultdict[tuple[str, str], list[Message]] = defaultdict(list)
    for topic, payload in messages:
        if len(topic) > MAX_TOPIC_LENGTH:
            continue
        for listener in listeners:
            if station := listener.station(topic, payload):
                pattern = listener.device_topic(topic, payload)
                understood.add((listener.name, pattern))
                key = listener.name, None if listener.owns(topic) else pattern
                sources.setdefault(key, HeardSource(*key)).stations.add(station)
                break
        else:
            owner = _owner(listeners, topic)
            unknown[owner.name, owner.device_topic(topic, payload)].append((topic, payload))
    mapped = (_with_fields(*device, heard) for device, heard in unknown.items() if device not in understood)
    merged = _merged([*sources.values(), *filter(None, mapped)])
    return sorted(merged, key=lambda source: (source.topic is None, "{station}" in (source.topic or "")))


def unread_topics(messages: Iterable[Message], sources: list[HeardSource]) -> list[UnreadTopic]:
    """Return the topics with numbers that no source reads, those that hint at particles first."""
    listeners = _listeners()
    decoders = [Decoder(source.format, source.topic, fields=source.fields) for source in sources]
    read, unread = set(), {}
    for topic, payload in messages:
        if any(_reading(decoder, topic, payload) for decoder in decoders):
            read.add(topic)
        elif found := _owner(listeners, topic).unread(topic, payload):
            unread[topic] = found
    left = (found for topic, found in unread.items() if topic not in read)
    return sorted(left, key=lambda found: (not found.is_likely, found.topic))


class _Listener:
    """One format, tried on every topic."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._format = load_format(name)
        self._layout = re.compile(self._format.layout, re.S)
        self._default = Decoder(name).pattern
        self._anywhere = Decoder(name, "#")

    def owns(self, topic: str) -> bool:
        return self._default.match(topic) is not None

    def station(self, topic: str, payload: bytes) -> str | None:
        if self.owns(topic) or self._format.sign in payload:
            return _pm_station(self._anywhere, topic, payload)
        return None

    def unread(self, topic: str, payload: bytes) -> UnreadTopic | None:
        """Describe a message that gave no reading, if it holds numbers."""
        try:
            pattern = self.device_topic(topic, payload)
            keys = list(_number_paths(Decoder(self.name, pattern).document(topic, payload)))
        except (BadMessage, UserError):
            return None
        if not keys:
            return None
        likely = [key for key in keys if _HINTS_AT_PM.search(key) and not _NO_CONCENTRATION.search(key)]
        suggestion = HeardSource(self.name, pattern, {(likely or ["KEY"])[0]: "pm25"})
        return UnreadTopic(topic, keys, suggestion, bool(likely))

    def device_topic(self, topic: str, payload: bytes) -> str:
        """Return the pattern that takes in all of one device's messages."""
        topic = re.sub(r"(?<![^/])[^/]*[{}][^/]*", "+", topic)  # a brace would be read as a placeholder
        parts = self._layout.fullmatch(topic)
        if parts and "field" in parts.groupdict():
            return topic[: parts.end("station")] + self._format.topic.partition("{station}")[2]
        if self.name == "json" and b"{" not in payload:
            return "/".join([*topic.split("/")[:-1], "{field}"])
        return topic


def _listeners() -> list[_Listener]:
    """Return a listener for each format. Plain JSON comes last, since it takes any topic."""
    return [_Listener(name) for name in sorted(FORMATS, key=lambda name: name == "json")]


def _owner(listeners: list[_Listener], topic: str) -> _Listener:
    return next((listener for listener in listeners if listener.owns(topic)), listeners[-1])


def _with_fields(name: str, pattern: str, heard: list[Message]) -> HeardSource | None:
    """Return a source for a device whose PM2.5 is under a key that its format does not know."""
    decoder = Decoder(name, pattern)
    paths: list[str] = []
    known: set[str] = set()
    for topic, payload in heard:
        with suppress(BadMessage):
            paths += _number_paths(decoder.document(topic, payload))
        if reading := _reading(decoder, topic, payload):
            known.update(reading.values)
    fields = {}
    for quantity, likely in LIKELY_KEYS.items():
        path = next((path for path in paths if likely.fullmatch(_plain_key(path))), None)
        if path and quantity not in known:
            fields[path] = quantity
    decoder = Decoder(name, pattern, fields=fields)
    stations = {station for message in heard if (station := _pm_station(decoder, *message))}
    return HeardSource(name, pattern, fields, stations) if stations else None


def _merged(sources: list[HeardSource]) -> Iterator[HeardSource]:
    """Return one source with {station} for the devices that differ in one level of their topics alone."""
    alike: defaultdict[tuple[str, str, str], dict[int, str]] = defaultdict(dict)
    for position, source in enumerate(sources):
        levels = source.topic.split("/") if source.topic else []
        for depth, level in enumerate(levels):
            if level not in ("", "+", "{field}"):
                pattern = "/".join([*levels[:depth], "{station}", *levels[depth + 1 :]])
                alike[source.format, pattern, repr(source.fields)][position] = level
    left = dict(enumerate(sources))
    for (name, pattern, _), stations in sorted(alike.items(), key=lambda item: -len(item[1])):
        if len(stations) > 1 and stations.keys() <= left.keys():
            members = [left.pop(position) for position in stations]
            yield HeardSource(name, pattern, members[0].fields, set(stations.values()))
    yield from left.values()


def _plain_key(path: str) -> str:
    return re.sub("[^a-z0-9]", "", path.lower().replace("2.5", "25").rpartition(".")[2])


def _number_paths(node: Any, keys: tuple[str, ...] = ()) -> Iterator[str]:
    if isinstance(node, dict | list) and len(keys) < MAX_DEPTH:
        for key, inner in (node if isinstance(node, dict) else by_position(node)).items():
            yield from _number_paths(inner, (*keys, key))
    elif number(node) is not None:
        yield ".".join(keys)


def _reading(decoder: Decoder, topic: str, payload: bytes) -> Reading | None:
    try:
        return decoder.decode(topic, payload)
    except BadMessage:
        return None


def _pm_station(decoder: Decoder, topic: str, payload: bytes) -> str | None:
    reading = _reading(decoder, topic, payload)
    return reading.station if reading and reading.values.get("pm25", -1) >= 0 else None
