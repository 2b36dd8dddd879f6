"""The daemon's connections to all its brokers, and the one place where it waits."""

import hashlib
import select
import signal
import socket
import time
from collections.abc import Iterator

from edgeaq.config.sections import Broker, Config
from edgeaq.messages.status import offline_message
from edgeaq.mqtt.dialler import Dialler
from edgeaq.mqtt.link import Link


class Links:
    def __init__(self, config: Config) -> None:
        self._woken, self._waker = socket.socketpair()  # a signal or a finished dial ends the wait
        self._waker.setblocking(False)
        signal.set_wakeup_fd(self._waker.fileno(), warn_on_full_buffer=False)
        self._by_broker: dict[Broker, Link] = {}
        self.adopt(config)
        self.output = self._by_broker[config.broker]

    def __iter__(self) -> Iterator[Link]:
        return iter(self._by_broker.values())

    def adopt(self, config: Config) -> None:
        """Keep the links that the config still wants, and make or close the rest."""
        links = {
            broker: self._by_broker.get(broker) or self._new(config, broker) for broker in config.brokers
        }
        for broker in self._by_broker.keys() - links.keys():
            self._by_broker[broker].close()
        self._by_broker = links

    def __len__(self) -> int:
        return len(self._by_broker)

    def maintain(self) -> None:
        for link in self:
            link.maintain()

    def wait(self, timeout: float) -> list[Link]:
        """Return the links that have something to read, as soon as there is anything to do."""
        links = {link.socket.wire: link for link in self if link.socket}
        writing = []
        for wire, link in links.items():
            if link.has_buffered:
                return [*links.values()]
            if link.wants_write:
                writing.append(wire)
        started = time.monotonic()
        ready = select.select([self._woken, *links], writing, [], timeout)[0]
        for wire, link in links.items():
            if link.uptime.is_catching_up:
                link.uptime.note_wait(time.monotonic() - started, wire in ready)
        if self._woken in ready:
            self._woken.recv(4096)
            self.maintain()
        return [link for wire, link in links.items() if link.is_dozing or wire in ready]

    def _new(self, config: Config, broker: Broker) -> Link:
        client_id = f"edgeaq-{config.topics.daemon}"
        if broker == config.broker:
            return Link(Dialler(broker, client_id, offline_message(config.topics), self._wake))
        # A second login at the same broker must not take over the first one's session.
        login = repr((broker.url, broker.username, broker.protocol, broker.ca_file, broker.cert_file))
        client_id += f"-{hashlib.sha256(login.encode()).hexdigest()[:4]}"
        return Link(Dialler(broker, client_id, None, self._wake))

    def _wake(self) -> None:
        self._waker.send(b"\0")
