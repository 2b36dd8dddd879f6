"""The last wills by which a broker tells that a device has lost its connection."""

import re
from typing import NamedTuple

from edgeaq.formats.decoder import MAX_TOPIC_LENGTH, load_format
from edgeaq.formats.patterns import TopicPattern


class WillLayout(NamedTuple):
    reading_end: str  # a regular expression for the levels of a reading's topic that the will's topic lacks
    will_end: str  # the levels that it has in their place
    example_end: str  # levels that match `reading_end`
    payloads: dict[bytes, bool]  # whether each says that the device is online


_PLAIN = {b"online": True, b"offline": False}
WILL_LAYOUTS = {
    "tasmota": WillLayout(r"/(SENSOR|\+)|(?<=})/#", "/LWT", "/SENSOR", {b"Online": True, b"Offline": False}),
    "esphome": WillLayout(r"/sensor/([^/]+/state|#)", "/status", "/sensor/pm25/state", _PLAIN),
    "pypms": WillLayout(
        r"/[^/]+/[^/#]+|(?<=})/#", "/$online", "/pm25/concentration", {b"true": True, b"false": False}
    ),
    "zigbee2mqtt": WillLayout(
        "", "/availability", "", _PLAIN | {b'{"state":"online"}': True, b'{"state":"offline"}': False}
    ),
}


class Presence(NamedTuple):
    station: str
    is_online: bool


class WillReader:
    """Reads the wills of one source's devices."""

    def __init__(self, pattern: TopicPattern, layout: WillLayout, reading_layout: str) -> None:
        self.subscription = pattern.subscription
        self._pattern, self._layout, self._reading_layout = pattern, layout, reading_layout

    def read(self, topic: str, payload: bytes) -> Presence | None:
        """Return what a will, or the birth message on its topic, says. Any other message gives None."""
        layout = self._layout
        is_online = layout.payloads.get(payload)
        if is_online is None or len(topic) > MAX_TOPIC_LENGTH or not (match := self._pattern.match(topic)):
            return None
        if "station" not in match.groupdict():  # then the station is named as in the topic of its readings
            reading_topic = topic.removesuffix(layout.will_end) + layout.example_end
            match = re.fullmatch(self._reading_layout, reading_topic, re.S)
        return Presence(match["station"], is_online) if match else None


def will_reader(format: str, topic: str | None) -> WillReader | None:
    """Return the reader for a source's format and topic, or None if they show no will's topic."""
    if format not in WILL_LAYOUTS:
        return None
    layout, known = WILL_LAYOUTS[format], load_format(format)
    parts = re.fullmatch(f"(.+?)(?:{layout.reading_end})", topic or known.topic)
    if not parts:
        return None
    pattern = TopicPattern(re.sub("#$", "+", parts[1]) + layout.will_end)
    return WillReader(pattern, layout, known.layout)
