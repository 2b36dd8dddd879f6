"""Decides who may read and who may upload, from a request's Host, Origin and token."""

import hmac
import logging
import socket
from collections.abc import Iterable
from ipaddress import ip_address
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from flask import Response, abort, request

from edgeaq.config.web import WebSettings, is_loopback
from edgeaq.errors import UserError
from edgeaq.times import DAY

log = logging.getLogger(__name__)

MIN_TOKEN_LENGTH = 16
DERIVED_LENGTH = 32  # hex digits; with the path before it, this fits the 64 characters of Ecowitt's form
COOKIE_LIFE = 400 * DAY  # the longest that browsers allow
MAKE_TOKEN = "make one with `openssl rand -hex 16`"


class Tokens(NamedTuple):
    """The owner's token, and two that are derived from it and do not give it away."""

    owner: str
    device: str
    browser: str


def read_tokens(path: Path) -> Tokens:
    try:
        owner = path.read_text("utf-8-sig").strip()
    except OSError as error:
        raise UserError(f"cannot read token_file {path}: {error.strerror}; {MAKE_TOKEN}") from None
    except UnicodeDecodeError:
        raise UserError(f"token_file {path} is not UTF-8 text") from None
    if len(owner) < MIN_TOKEN_LENGTH or not (owner.isascii() and owner.isprintable()):
        raise UserError(
            f"token_file {path} must hold one line of at least {MIN_TOKEN_LENGTH} ASCII characters: "
            + MAKE_TOKEN
        )
    derived = (hmac.digest(owner.encode(), use, "sha256").hex() for use in (b"device", b"browser"))
    return Tokens(owner, *(token[:DERIVED_LENGTH] for token in derived))


class Access:
    """Its methods judge the request that Flask is serving. Without a token file, all local ones pass."""

    def __init__(self, settings: WebSettings) -> None:
        self.tokens = read_tokens(settings.token_file) if settings.token_file else None
        machine = socket.gethostname().lower()
        short = machine.partition(".")[0]
        self._names = {machine, short, f"{short}.local", *settings.hosts}
        # Browsers share cookies between the ports of a host.
        self._cookie = f"edgeaq-{settings.address[1]}"

    def refuse_foreign(self) -> None:
        """Stop a page of another site, which may also have pointed its own name at this address."""
        host = request.headers.get("Host", "localhost").lower()  # no browser leaves it out
        if not self._is_own(host):
            log.warning("refused a request for the host %s: if it is yours, add it to hosts in [web]", host)
            abort(403, "This server does not answer to that name. If it is yours, add it to hosts in [web].")
        if request.headers.get("Origin", f"http://{host}").lower() not in (
            f"http://{host}",
            f"https://{host}",
        ):
            abort(403, "Pages of other sites may not use this server.")

    def may_read(self) -> bool:
        return (
            not self.tokens
            or _includes([request.cookies.get(self._cookie)], self.tokens.browser)
            or _includes(_authorization(), self.tokens.owner)
        )

    def may_upload(self, in_path: str | None) -> bool:
        offered = [in_path, request.args.get("token"), *_authorization()]
        return (
            not self.tokens or _includes(offered, self.tokens.device) or _includes(offered, self.tokens.owner)
        )

    def is_owner(self, typed: str) -> bool:
        return self.tokens is not None and _includes([typed.strip()], self.tokens.owner)

    def remember(self, response: Response) -> Response:
        """Give the browser the cookie that lets it read, or renew that cookie."""
        if self.tokens:
            over_tls = request.headers.get("X-Forwarded-Proto") == "https"
            response.set_cookie(
                self._cookie, self.tokens.browser, COOKIE_LIFE, secure=over_tls, httponly=True, samesite="Lax"
            )
        return response

    def _is_own(self, host: str) -> bool:
        try:
            name = (urlsplit(f"//{host}").hostname or "").rstrip(".")
        except ValueError:
            return False
        return is_loopback(name) or (self.tokens is not None and (name in self._names or _is_address(name)))


def _is_address(name: str) -> bool:
    try:
        ip_address(name)
    except ValueError:
        return False
    return True


def _authorization() -> list[str | None]:
    """Return the bearer token, or the password of basic authentication."""
    given = request.authorization
    return [given.token, given.get("password")] if given else []


def _includes(offered: Iterable[str | None], token: str) -> bool:
    return any(hmac.compare_digest(each.encode(errors="replace"), token.encode()) for each in offered if each)
