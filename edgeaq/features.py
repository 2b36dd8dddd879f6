"""What a calibration may know of the past, from the means of closed hours."""

from dataclasses import dataclass
from zoneinfo import ZoneInfo

from edgeaq.means import Hour


@dataclass(slots=True)
class Recent:
    start: int = 0  # of the open hour

    def advance(self, closed: Hour | None, start: int, zone: ZoneInfo) -> None:
        """Take in the hour that has just closed, and stand at the one that opens at `start`."""
        self.start = start
