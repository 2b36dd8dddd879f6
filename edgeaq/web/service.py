"""Puts the web process together, and runs it."""

import ctypes
import logging
import signal
import sys

from edgeaq.config.sections import Config
from edgeaq.daemon import systemd
from edgeaq.storage.held_readings import HeldReadings
from edgeaq.storage.schema import FILE_NAME
from edgeaq.web.access import Access
from edgeaq.web.app import create_app
from edgeaq.web.connection import BrokerConnection
from edgeaq.web.delivery import Delivery
from edgeaq.web.devices import DeviceFormat, device_formats
from edgeaq.web.forwarding import Forwarder
from edgeaq.web.live import Live
from edgeaq.web.overview import WebParts
from edgeaq.web.polling import Poller
from edgeaq.web.received import KINDS
from edgeaq.web.server import listen

log = logging.getLogger(__name__)

M_ARENA_MAX = -8  # the option of mallopt(3)


def assemble(config: Config, delivery: Delivery | None = None) -> WebParts:
    """Return the parts of the process, connected to each other but not started."""
    live = Live(config)

    def on_message(topic: str, payload: bytes, is_retained: bool) -> None:
        live.receive(topic, payload)
        kind = topic.rpartition("/")[2] if config.topics.is_output(topic) else None
        if kind == "reading":
            forwarder.note_answer()
        elif delivery and kind in ("alert", "status"):
            delivery.receive(topic, payload, is_retained)

    def is_daemon_away() -> bool:
        """Without a store, no daemon has run here, and the readings may be meant for one elsewhere."""
        return not live.is_online(config.topics.daemon) and (config.state_dir / FILE_NAME).exists()

    def on_change(is_up: bool) -> None:
        if is_up:
            live.forget_retained()
        if delivery:
            delivery.set_connected(is_up)

    uploads = [format.subscription for format in device_formats(config).values()]
    groups = [
        [config.topics.every_status, *uploads, *config.outlook_topics],
        *([config.topics.every_station(kind)] for kind in KINDS),
    ]
    connection = BrokerConnection(config.broker, groups, on_message, on_change)
    forwarder = Forwarder(connection, HeldReadings(config.state_dir), is_daemon_away)
    pollers = [Poller(device, DeviceFormat(config, device.format), forwarder) for device in config.web.poll]
    return WebParts(config, live, connection, forwarder, pollers)


def serve(config: Config) -> None:
    """Serve until SIGTERM or SIGINT."""
    _share_one_heap()
    delivery = Delivery(config) if config.alerts else None
    parts = assemble(config, delivery)
    server = listen(create_app(parts, Access(config.web)), config.web)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    parts.connection.start()
    parts.forwarder.start()
    for poller in parts.pollers:
        poller.start()
    host = f"[{server.effective_host}]" if ":" in server.effective_host else server.effective_host
    log.info("serving on http://%s:%s", host, server.effective_port)
    systemd.notify("READY=1")
    if delivery:
        delivery.start()
    server.run()
    if delivery:
        delivery.stop()


def _share_one_heap() -> None:
    """glibc would give each thread a heap of its own, and each would keep the megabytes of a large page."""
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(M_ARENA_MAX, 1)
