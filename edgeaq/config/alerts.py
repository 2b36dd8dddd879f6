"""The [alerts] table of the config."""

from dataclasses import dataclass
from typing import Annotated

from edgeaq.config.values import SecretPath, Section, within
from edgeaq.stations.alerts import ALERT_LEVEL, AlertKind


@dataclass(frozen=True, kw_only=True)
class AlertSettings(Section):
    level: Annotated[int, within(2, 6)] = ALERT_LEVEL
    send: tuple[AlertKind, ...] = ("air", "forecast", "fault")  # the kinds that reach ntfy and the webhook
    ntfy_url_file: SecretPath | None = None
    ntfy_token_file: SecretPath | None = None
    webhook_url_file: SecretPath | None = None
    webhook_secret_file: SecretPath | None = None

    def __post_init__(self) -> None:
        if self.ntfy_token_file and not self.ntfy_url_file:
            raise ValueError("ntfy_token_file needs an ntfy_url_file")
        if self.webhook_secret_file and not self.webhook_url_file:
            raise ValueError("webhook_secret_file needs a webhook_url_file")
