"""The [web] table of the config."""

from dataclasses import dataclass
from ipaddress import ip_address
from typing import Annotated, Literal
from urllib.parse import urlsplit

from edgeaq.config.values import ONE_OR_SEVERAL, Check, Seconds, SecretPath, Section, within
from edgeaq.times import HOUR


def is_loopback(host: str) -> bool:
    """Tell whether a host name or an address can be reached from this machine only."""
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _split(listen: str) -> tuple[str, int]:
    """Return the IP address and the port in a text such as 0.0.0.0:8734 or [::1]:8734."""
    try:
        parts = urlsplit(f"//{listen}")
        if parts.netloc == listen and parts.port is not None:
            host = "127.0.0.1" if parts.hostname == "localhost" else parts.hostname
            return str(ip_address(host or "")), parts.port
    except ValueError:
        pass
    raise ValueError("must be an IP address and a port, such as 127.0.0.1:8734 or 0.0.0.0:8734")


def _listen(listen: str) -> str:
    _split(listen)
    return listen


def _host_name(name: str) -> str:
    if not name.isascii() or not name.replace(".", "").replace("-", "").replace("_", "").isalnum():
        raise ValueError("must be a bare host name in ASCII, such as air.example.org, with no port")
    return name.lower().rstrip(".")


def _device_url(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or "@" in parts.netloc:
        raise ValueError("must look like http://192.168.1.20, with no login")
    return url


@dataclass(frozen=True, kw_only=True)
class PolledDevice(Section):
    format: Literal["airgradient", "purpleair"]
    url: Annotated[str, Check(_device_url)]
    every: Annotated[Seconds, within(1, HOUR)] | None = None


@dataclass(frozen=True, kw_only=True)
class WebSettings(Section):
    listen: Annotated[str, Check(_listen)] = "127.0.0.1:8734"
    token_file: SecretPath | None = None
    hosts: Annotated[tuple[Annotated[str, Check(_host_name)], ...], ONE_OR_SEVERAL] = ()
    poll: tuple[PolledDevice, ...] = ()

    def __post_init__(self) -> None:
        if not self.token_file and not is_loopback(self.address[0]):
            raise ValueError(f"listening on {self.listen} needs a token_file, as other machines can reach it")
        if not self.token_file and self.hosts:
            raise ValueError("hosts needs a token_file, as other machines can reach it under those names")

    @property
    def address(self) -> tuple[str, int]:
        return _split(self.listen)
