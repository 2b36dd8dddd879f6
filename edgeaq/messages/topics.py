"""The topics that edgeaq publishes on."""

import re
from dataclasses import dataclass
from typing import Literal, get_args
from urllib.parse import quote

Kind = Literal["reading", "index", "forecast", "label", "health", "hourly", "alert", "now"]


def escape(name: str) -> str:
    """A name as one topic level or one file name. It is percent-encoded, so no two names meet."""
    return "".join(
        quote(sign, safe="", errors="surrogatepass") if sign in "/\\+#%" or not sign.isprintable() else sign
        for sign in name
    )


@dataclass(frozen=True)
class Topics:
    prefix: str
    daemon: str  # this daemon's name among those that share a broker

    def station(self, station: str, kind: Kind) -> str:
        return f"{self.prefix}/{escape(station)}/{kind}"

    def every_station(self, kind: Kind) -> str:
        return f"{self.prefix}/+/{kind}"

    @property
    def status(self) -> str:
        """Retained JSON whose `state` is `online`, or `offline` by the daemon's last will."""
        return f"{self.prefix}/daemons/{escape(self.daemon)}/status"

    @property
    def every_status(self) -> str:
        return f"{self.prefix}/daemons/+/status"

    def monitor(self, monitor: str) -> str:
        return f"{self.prefix}/monitors/{escape(monitor)}"

    @property
    def every_monitor(self) -> str:
        return f"{self.prefix}/monitors/+"

    def is_output(self, topic: str) -> bool:
        """Whether some daemon publishes on `topic`, which must then never be read as a sensor's."""
        if not topic.startswith(self.prefix):
            return False
        ending = rf"/([^/]*/({'|'.join(get_args(Kind))})|daemons/.*|monitors/.*)"
        return re.fullmatch(ending, topic[len(self.prefix) :]) is not None
