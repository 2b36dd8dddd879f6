"""The message that tells a daemon's own condition."""

from collections.abc import Mapping
from typing import Literal

from typing_extensions import TypedDict

from edgeaq import __version__
from edgeaq.errors import Fault
from edgeaq.messages.message import Message, retained
from edgeaq.messages.topics import Topics


class StatusMessage(TypedDict, total=False):
    """One daemon's condition. Its last will holds `state` and `daemon` alone."""

    state: Literal["online", "offline"]
    daemon: str
    version: str
    faults: list[Fault]
    counts: dict[str, int]
    """Since its start: readings, and the messages that it refused, ignored or lost, by kind."""
    outbox: int
    """Messages that wait on disk for the broker."""


def online_message(topics: Topics, faults: list[Fault], counts: Mapping[str, int], outbox: int) -> Message:
    status = StatusMessage(
        state="online",
        daemon=topics.daemon,
        version=__version__,
        faults=faults,
        counts=dict(counts),
        outbox=outbox,
    )
    return retained(topics.status, status)


def offline_message(topics: Topics) -> Message:
    return retained(topics.status, StatusMessage(state="offline", daemon=topics.daemon))
