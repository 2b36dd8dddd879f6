"""The [monitors] table of the config."""

from dataclasses import dataclass

from edgeaq.config.values import Section


@dataclass(frozen=True, kw_only=True)
class MonitorSettings(Section):
    provider: str | None = None
