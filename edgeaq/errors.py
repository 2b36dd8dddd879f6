"""The errors that edgeaq raises on purpose."""


class UserError(ValueError):
    """A mistake that the user can mend. The message names the cause and, where known, the remedy."""


class BadMessage(UserError):
    """An MQTT message that cannot be read. The daemon counts it and carries on."""
