"""Tells the broker and systemd how the daemon itself is doing."""

from collections.abc import Mapping

from edgeaq.daemon import systemd
from edgeaq.errors import Fault
from edgeaq.messages.status import online_message
from edgeaq.messages.topics import Topics
from edgeaq.mqtt.link import Link


class StatusPublisher:
    def __init__(self, link: Link, topics: Topics) -> None:
        self._link, self._topics = link, topics
        self.start_over()

    def start_over(self) -> None:
        """Forget what was last published."""
        self._gist: object = None  # its faults and kinds of count
        self._figures: object = None

    def publish(self, faults: list[Fault], counts: Mapping[str, int], outbox: int, is_routine: bool) -> None:
        """Publish a new fault or kind of count at once, and grown counts only when that `is_routine`."""
        gist, figures = (faults, set(counts)), (dict(counts), outbox)
        if gist != self._gist or (is_routine and figures != self._figures):
            self._gist, self._figures = gist, figures
            systemd.notify(f"STATUS={faults[0]['reason'] if faults else 'running'}")
            if self._link.uptime.is_connected:  # past the outbox, where it would wait behind a backlog
                self._link.publish(online_message(self._topics, faults, counts, outbox))
