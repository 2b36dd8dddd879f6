"""The address to which devices upload."""

import logging
import time
from typing import NoReturn

from flask import Blueprint, abort, request

from edgeaq.config.sections import Config
from edgeaq.errors import BadMessage
from edgeaq.web.access import Access
from edgeaq.web.devices import DeviceFormat, NoSource
from edgeaq.web.forwarding import Forwarder

log = logging.getLogger(__name__)


def ingest_routes(config: Config, access: Access, forwarder: Forwarder) -> Blueprint:
    routes = Blueprint("ingest", __name__)

    @routes.post("/ingest/<format>", strict_slashes=False)
    @routes.post("/ingest/<format>/<token>", strict_slashes=False)
    def upload(format: str, token: str | None = None) -> tuple[str, dict[str, str]]:
        if not access.may_upload(token):
            _refuse(401, "it needs the token that `edgeaq web --device-token` prints")
        sender = request.headers.get("X-Sensor", "").rpartition("-")[2]  # as in esp8266-1234567
        try:
            messages = DeviceFormat(config, format).messages(request.get_data(), time.time(), sender)
        except NoSource as error:
            _refuse(404, str(error))
        except BadMessage as error:
            _refuse(400, str(error))
        if not forwarder.forward(format, messages):
            _refuse(503, "the broker is away, and the disk cannot be written")
        return "OK", {"Content-Type": "text/plain"}

    return routes


def _refuse(status: int, reason: str) -> NoReturn:
    """A device shows no reply to anyone, so the log tells the reason too. It never holds the path."""
    log.warning("refused an upload from %s: %s", request.remote_addr, reason)
    abort(status, f"The upload is refused: {reason}.")
