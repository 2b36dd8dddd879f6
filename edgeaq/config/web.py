"""The [web] table of the config."""

from dataclasses import dataclass

from edgeaq.config.values import Section


@dataclass(frozen=True, kw_only=True)
class WebSettings(Section):
    listen: str = "127.0.0.1:8734"
