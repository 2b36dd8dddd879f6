"""The HTTP server and its limits.

Waitress reads and writes all sockets in one loop, and hands only whole requests to its threads. So a slow
client holds a connection, but never a thread.
"""

import logging
from collections import Counter
from typing import Any
from wsgiref.types import WSGIApplication

from waitress.channel import HTTPChannel
from waitress.server import BaseWSGIServer, create_server

from edgeaq.config.web import WebSettings
from edgeaq.errors import UserError

THREADS = 2  # more would not draw pages faster
MAX_CONNECTIONS = 128
MAX_HEADER_BYTES = 16 * 1024
MAX_BODY_BYTES = 32 * 1024
IDLE_SECONDS = 30
BUFFERED_BYTES = 128 * 1024  # of a reply; a longer one waits for its client in a temporary file


class _Channel(HTTPChannel):
    """A connection that makes room for itself. At its own limit, Waitress would stop accepting."""

    def __init__(self, server: BaseWSGIServer, *args: Any, **options: Any) -> None:
        channels = list(server.active_channels.values())
        waiting = [channel for channel in channels if not channel.requests]
        if len(channels) >= MAX_CONNECTIONS and waiting:
            held = Counter(channel.addr[0] for channel in channels)
            max(waiting, key=lambda channel: (held[channel.addr[0]], -channel.creation_time)).handle_close()
        super().__init__(server, *args, **options)
        self.sendbuf_len = BUFFERED_BYTES  # or it would copy a file in pieces as large as the kernel's buffer


def listen(app: WSGIApplication, settings: WebSettings) -> BaseWSGIServer:
    """Return a server that is bound to the configured address, and answers once it is run."""
    host, port = settings.address
    logging.getLogger("waitress.queue").disabled = True  # it warns whenever a request waits for a thread
    try:
        server = create_server(
            app,
            host=host,
            port=port,
            ident="edgeaq",
            threads=THREADS,
            connection_limit=2 * MAX_CONNECTIONS,
            max_request_header_size=MAX_HEADER_BYTES,
            max_request_body_size=MAX_BODY_BYTES,
            channel_timeout=IDLE_SECONDS,
            cleanup_interval=5,
            outbuf_overflow=BUFFERED_BYTES,
            log_socket_errors=False,
            clear_untrusted_proxy_headers=False,  # X-Forwarded-Proto only makes the cookie stricter
        )
    except OSError as error:
        raise UserError(f"cannot listen on {settings.listen}: {error.strerror}") from None
    server.channel_class = _Channel
    return server
