"""The [monitors] table of the config."""

from dataclasses import dataclass
from typing import Annotated, Literal

from edgeaq.config.values import ONE_OR_SEVERAL, SecretPath, Section, within


@dataclass(frozen=True, kw_only=True)
class MonitorSettings(Section):
    provider: Literal["openaq", "airnow", "uba"] | None = None  # None if another program publishes them
    api_key_file: SecretPath | None = None
    url: str | None = None  # in place of the provider's own
    count: Annotated[int, within(1, 8)] = 5  # of monitors for each station
    pin: Annotated[tuple[str, ...], ONE_OR_SEVERAL] = ()  # monitors to use though others are nearer
    exclude: Annotated[tuple[str, ...], ONE_OR_SEVERAL] = ()

    def __post_init__(self) -> None:
        if both := set(self.pin) & set(self.exclude):
            raise ValueError(f"{min(both)} is in both pin and exclude")
