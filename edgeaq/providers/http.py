"""One HTTP request, with limits on its time and size, and errors that never show a key.

A URL's path and query, and the headers, may all hold secrets, so a message names only the host.
"""

import re
import time
from collections.abc import Mapping
from email.message import Message
from http.client import HTTPException, HTTPResponse, responses
from typing import NamedTuple
from urllib.error import HTTPError
from urllib.parse import urlencode
from urllib.request import HTTPRedirectHandler, Request, build_opener

from edgeaq import __version__
from edgeaq.errors import UserError

TIMEOUT = 60.0  # seconds
MAX_BYTES = 64_000_000
MAX_REFUSAL_BYTES = 2000
TOO_MANY_REQUESTS = 429
RETRIES = 2  # after a 429. Services ban a client that keeps asking.

_URL = re.compile(r"https?://([\w.\-\[\]:]+)([/?][!-~]*)?", re.ASCII)


class Reply(NamedTuple):
    body: bytes
    headers: Message


class ServiceError(UserError):
    """A request that failed. The message is safe to show; `body` is the service's own text, and is not."""

    def __init__(
        self, message: str, status: int | None = None, body: bytes = b"", retry_after: float | None = None
    ) -> None:
        super().__init__(message)
        self.status = status  # None if no whole reply came
        self.body = body
        self.retry_after = retry_after  # the seconds that the service asked us to wait

    @property
    def is_temporary(self) -> bool:
        """Whether the same request may succeed later."""
        return self.status in (None, 408, TOO_MANY_REQUESTS) or (self.status or 0) >= 500


class _NoRedirects(HTTPRedirectHandler):
    """Following a redirect would hand the key to a host that the user never named."""

    def redirect_request(self, *_: object, **__: object) -> None:
        return None


def host_of(url: str) -> str:
    """Return the host and port of an http or https URL, or raise UserError without showing the URL."""
    if not (match := _URL.fullmatch(url)):
        raise UserError("a URL must look like https://host/path, in ASCII, with no space and no login")
    return match[1]


def fetch(
    url: str,
    query: Mapping[str, object] | None = None,
    *,
    headers: Mapping[str, str] | None = None,
    body: bytes | None = None,
    timeout: float = TIMEOUT,
    max_bytes: int = MAX_BYTES,
    patience: float = 0.0,
) -> Reply:
    """GET a URL, or POST `body` to it, and return the reply. Any status but 2xx raises ServiceError.

    `query` is added to the URL's own. After a 429 that asks for a wait of at most `patience` seconds, it
    waits and asks again.
    """
    host = host_of(url)
    if query:
        url += ("&" if "?" in url else "?") + urlencode(query, safe=",:")
    request = Request(url, body, {"User-Agent": f"edgeaq/{__version__}", **(headers or {})})
    for _ in range(RETRIES):
        try:
            return _send(request, host, timeout, max_bytes)
        except ServiceError as error:
            if error.status != TOO_MANY_REQUESTS or not 0 < (error.retry_after or 0) <= patience:
                raise
            time.sleep(error.retry_after or 0)
    return _send(request, host, timeout, max_bytes)


def seconds_to_wait(headers: Message) -> float | None:
    """Return the wait that a reply names, in the standard header or in OpenAQ's, but at least a second."""
    text = (headers["Retry-After"] or headers["X-RateLimit-Reset"] or "").strip()
    return max(float(text), 1.0) if text.isdecimal() else None


def _send(request: Request, host: str, timeout: float, max_bytes: int) -> Reply:
    deadline = time.monotonic() + timeout
    try:
        try:
            with build_opener(_NoRedirects).open(request, timeout=timeout) as reply:
                body = _read(reply, deadline, max_bytes)
        except HTTPError as refusal:
            with refusal:
                status, text = refusal.code, refusal.read(MAX_REFUSAL_BYTES)
            message = f"{host} refused the request ({status} {responses.get(status, 'Unknown')})"
            raise ServiceError(message, status, text, seconds_to_wait(refusal.headers)) from None
    except ServiceError:
        raise
    except OSError as error:
        raise ServiceError(f"cannot reach {host}: {getattr(error, 'reason', error)}") from None
    except (HTTPException, ValueError) as error:  # whose own text can quote the URL or a header
        raise ServiceError(f"the exchange with {host} failed ({type(error).__name__})") from None
    if len(body) > max_bytes:
        raise ServiceError(f"the answer from {host} is larger than {max_bytes / 1e6:g} MB", reply.status)
    return Reply(body, reply.headers)


def _read(reply: HTTPResponse, deadline: float, max_bytes: int) -> bytes:
    """Read in pieces, since a socket's timeout does not stop a reply that trickles."""
    body = bytearray()
    while len(body) <= max_bytes and (piece := reply.read1(1 << 16)):
        body += piece
        if time.monotonic() > deadline:
            raise TimeoutError("timed out")
    if len(body) <= max_bytes and reply.length:
        raise ConnectionError("its answer broke off")
    return bytes(body)
