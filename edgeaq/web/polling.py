"""Asks a device for its current values at a steady pace."""

import logging
import threading
import time
from urllib.parse import urlsplit

from edgeaq.config.web import PolledDevice
from edgeaq.errors import Fault, UserError
from edgeaq.formats.payloads import MAX_BYTES
from edgeaq.providers.http import fetch, host_of
from edgeaq.web.devices import DeviceFormat
from edgeaq.web.forwarding import Forwarder

log = logging.getLogger(__name__)

PATHS = {"airgradient": "/measures/current", "purpleair": "/json"}
SECONDS_BETWEEN = {"airgradient": 60, "purpleair": 120}  # PurpleAir gives means of two minutes
TIMEOUT = 15


class Poller:
    """Each device has a thread of its own, so one that hangs delays no other."""

    def __init__(self, device: PolledDevice, format: DeviceFormat, forwarder: Forwarder) -> None:
        self.faults: list[Fault] = []
        self._host = host_of(device.url)
        has_path = urlsplit(device.url).path.strip("/")
        self._url = (
            device.url if has_path else urlsplit(device.url)._replace(path=PATHS[format.name]).geturl()
        )
        self._every = device.every or SECONDS_BETWEEN[format.name]
        self._format, self._forwarder = format, forwarder

    def start(self) -> None:
        threading.Thread(target=self._keep_polling, name=self._host, daemon=True).start()

    def _keep_polling(self) -> None:
        started = time.monotonic()
        while True:
            self._poll()
            time.sleep(self._every - (time.monotonic() - started) % self._every)

    def _poll(self) -> None:
        try:
            body = fetch(self._url, timeout=TIMEOUT, max_bytes=MAX_BYTES).body
            self._forwarder.forward(self._format.name, self._format.messages(body, time.time(), self._host))
        except UserError as error:
            reason = f"the {self._format.name} device at {self._host} gives no reading: {error}"
            if not self.faults:
                log.warning("%s", reason)
            self.faults = [Fault(flag="poll_fails", reason=reason)]
        else:
            self.faults = []
