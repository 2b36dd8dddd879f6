"""Tells the broker and systemd how the daemon itself is doing."""

from collections.abc import Mapping

from edgeaq import __version__
from edgeaq.daemon import systemd
from edgeaq.errors import Fault
from edgeaq.messages.health import StatusMessage
from edgeaq.messages.message import retained
from edgeaq.messages.topics import Topics
from edgeaq.mqtt.link import Link


class StatusPublisher:
    def __init__(self, link: Link, topics: Topics) -> None:
        self._link, self._topics = link, topics
        self._told: StatusMessage = {}

    def start_over(self) -> None:
        self._told = {}

    def report(self, faults: list[Fault], counts: Mapping[str, int], outbox: int, is_routine: bool) -> None:
        """A new fault or kind of count is told at once; grown counts wait for a routine report."""
        status = StatusMessage(
            state="online",
            daemon=self._topics.daemon,
            version=__version__,
            faults=faults,
            counts=dict(counts),
            outbox=outbox,
        )
        is_news = faults != self._told.get("faults") or counts.keys() != self._told.get("counts", {}).keys()
        if is_news or (is_routine and status != self._told):
            self._told = status
            systemd.notify(f"STATUS={faults[0]['reason'] if faults else 'running'}")
            if self._link.connected:  # past the outbox, where it would wait behind a backlog
                self._link.publish(retained(self._topics.status, status))
