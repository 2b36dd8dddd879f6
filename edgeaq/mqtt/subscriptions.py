"""The subscriptions of a session that outlasts its connections."""

import logging

from paho.mqtt.client import Client
from paho.mqtt.reasoncodes import ReasonCode

log = logging.getLogger(__name__)


class Subscriptions:
    def __init__(self) -> None:
        self.refused: list[str] = []
        self._topics: list[str] = []
        self._stale: set[str] = set()  # which the broker may still have
        self._asked: dict[int | None, list[str]] = {}  # by packet id

    def replace(self, topics: list[str], earlier: list[str]) -> None:
        """Want these topics from now on. `earlier` are those of the daemon's last run."""
        self._stale = {*self._stale, *self._topics, *earlier} - {*topics}
        self._topics = topics

    def request(self, client: Client) -> None:
        if self._stale:
            client.unsubscribe(sorted(self._stale))
        if self._topics:
            # Not QoS 2: paho would acknowledge such a message while only its memory holds it.
            self._asked[client.subscribe([(topic, 1) for topic in self._topics])[1]] = self._topics

    def note_reply(self, mid: int, reasons: list[ReasonCode]) -> None:
        topics = self._asked.pop(mid, [])
        self.refused = [topic for topic, reason in zip(topics, reasons, strict=False) if reason.is_failure]
        if self.refused:
            log.warning("the subscription to %s is refused", ", ".join(self.refused))
        else:
            log.info("subscribed to %s", ", ".join(topics))
