"""Sends a notice to ntfy or to a webhook. Their URLs are secrets, so errors name only the host."""

import base64
import binascii
import hmac
import re
import time
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import Protocol

from msgspec import structs
from msgspec.json import encode

from edgeaq.config.alerts import AlertSettings
from edgeaq.errors import UserError
from edgeaq.providers.http import fetch, host_of
from edgeaq.web.notices import Notice

TIMEOUT = 10.0  # seconds
MAX_REPLY_BYTES = 1_000_000
MAX_NTFY_BYTES = 3000  # ntfy makes an attachment of a message over 4,096 bytes

_NTFY_URL = re.compile(r"(https?://[^/?]+(?:/[^?]*)?)/([-\w]{1,64})/?", re.ASCII)


class Recipient(Protocol):
    name: str

    def send(self, notice: Notice, name_of: Callable[[str], str]) -> None:
        """Deliver a notice, with the stations under the names that `name_of` gives, or raise ServiceError."""


class Ntfy:
    """A topic of an ntfy server. JSON goes to the server's root, which keeps all text out of headers."""

    name = "ntfy"

    def __init__(self, url: str, token: str | None) -> None:
        if not (match := _NTFY_URL.fullmatch(url)):
            raise UserError("ntfy_url_file must hold the URL of a topic, such as https://ntfy.sh/my-topic")
        self._root, self._topic = f"{match[1]}/", match[2]
        self._headers = {"Authorization": f"Bearer {token}"} if token else {}

    def send(self, notice: Notice, name_of: Callable[[str], str]) -> None:
        is_urgent = bool(notice.raised) and notice.kind in ("air", "outage")
        message = {
            "topic": self._topic,
            "title": notice.title(name_of),
            "message": notice.text(name_of).encode()[:MAX_NTFY_BYTES].decode(errors="ignore"),
            "priority": 4 if is_urgent else 3 if notice.raised else 2,
            "tags": ["warning" if notice.raised else "white_check_mark"],
        }
        _post(self._root, encode(message), self._headers)


class Webhook:
    """An endpoint that takes JSON, with the headers and the signature of Standard Webhooks."""

    name = "webhook"

    def __init__(self, url: str, secret: str | None) -> None:
        self._url = url
        try:
            self._key = secret and base64.b64decode(secret.removeprefix("whsec_"), validate=True)
        except binascii.Error:
            raise UserError("webhook_secret_file must hold a base64 key, with or without whsec_") from None

    def send(self, notice: Notice, name_of: Callable[[str], str]) -> None:
        raised, cleared = (
            [{"station": station, **structs.asdict(alert)} for station, alert in alerts.items()]
            for alerts in (notice.raised, notice.cleared)
        )
        body = encode(
            {
                "type": f"{notice.kind}.{'raised' if raised else 'cleared'}",
                "timestamp": datetime.now(UTC).replace(microsecond=0),
                "title": notice.title(name_of),
                "message": notice.text(name_of),
                "data": {"raised": raised, "cleared": cleared, "active": list(notice.active)},
            }
        )
        stamp = str(int(time.time()))
        headers = {"webhook-id": notice.id, "webhook-timestamp": stamp}
        if self._key:
            signature = hmac.digest(self._key, f"{notice.id}.{stamp}.".encode() + body, "sha256")
            headers["webhook-signature"] = f"v1,{base64.b64encode(signature).decode()}"
        _post(self._url, body, headers)


def recipients_of(settings: AlertSettings) -> list[Recipient]:
    """Return the recipients that the settings name, or raise UserError if a file of theirs is unusable."""
    recipients: list[Recipient] = []
    if path := settings.ntfy_url_file:
        token = _secret(file, "ntfy_token_file") if (file := settings.ntfy_token_file) else None
        recipients.append(Ntfy(_url(path, "ntfy_url_file"), token))
    if path := settings.webhook_url_file:
        secret = _secret(file, "webhook_secret_file") if (file := settings.webhook_secret_file) else None
        recipients.append(Webhook(_url(path, "webhook_url_file"), secret))
    return recipients


def _post(url: str, body: bytes, headers: dict[str, str]) -> None:
    headers = {"Content-Type": "application/json", **headers}
    fetch(url, headers=headers, body=body, timeout=TIMEOUT, max_bytes=MAX_REPLY_BYTES)


def _url(path: Path, key: str) -> str:
    url = _secret(path, key)
    try:
        host_of(url)
    except UserError as error:
        raise UserError(f"{key}: {error}") from None
    return url


def _secret(path: Path, key: str) -> str:
    if "http:" in path.parts or "https:" in path.parts:
        raise UserError(f"{key} must name a file that holds the URL, and not be the URL itself")
    try:
        secret = path.read_text("utf-8-sig", errors="replace").strip()
    except OSError as error:
        raise UserError(f"cannot read {key} {path}: {error.strerror}") from None
    if not re.fullmatch("[!-~]+", secret):
        raise UserError(f"{key} {path} must hold one word of ASCII text")
    return secret
