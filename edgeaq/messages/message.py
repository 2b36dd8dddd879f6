"""An MQTT message on its way out."""

from typing import NamedTuple

from msgspec.json import encode


class Message(NamedTuple):
    topic: str
    payload: bytes
    retain: bool = False


def retained(topic: str, content: object) -> Message:
    """Return a message with `content` as JSON, which the broker keeps for later subscribers."""
    return Message(topic, encode(content), retain=True)


def cleared(topic: str) -> Message:
    """Return the empty message that removes what the broker retains on `topic`."""
    return Message(topic, b"", retain=True)
