"""The errors that edgeaq raises on purpose, and the faults that it reports."""

from typing_extensions import TypedDict


class UserError(ValueError):
    """A mistake that the user can mend. The message names the cause and, where known, the remedy."""


class BadMessage(UserError):
    """An MQTT message that cannot be read. The daemon counts it and carries on."""


class Fault(TypedDict):
    """Something that is wrong with a station or a daemon: a word for programs, and a sentence for people."""

    flag: str
    reason: str


def reraise(error: Exception) -> None:
    """Handle an error by not surviving it, as suits a command that is no daemon."""
    raise error
