"""The [alerts] table of the config."""

from dataclasses import dataclass
from typing import Annotated

from edgeaq.config.values import Section, within


@dataclass(frozen=True, kw_only=True)
class AlertSettings(Section):
    level: Annotated[int, within(2, 6)] = 3
