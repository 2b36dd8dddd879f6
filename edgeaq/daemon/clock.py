"""Whether this device's clock can be believed. A Pi has no clock battery."""

import time
from pathlib import Path

from edgeaq.times import MINUTE

EARLIEST = 1_767_225_600  # 2026-01-01, before edgeaq existed
WAIT_FOR_SYNC = 10 * MINUTE
STEP = 0.5  # seconds
TIMESYNCD = Path("/run/systemd/timesync")


def distrust() -> str | None:
    """Why the time of day is in doubt, if it is."""
    if time.time() < EARLIEST:
        return "the clock shows a time before 2026"
    # At boot the clock resumes from the moment of the power cut. With no time server in reach, it has to do.
    if time.monotonic() < WAIT_FOR_SYNC and TIMESYNCD.is_dir() and not (TIMESYNCD / "synchronized").exists():
        return "the clock has not been synchronised since boot"
    return None


class Clock:
    """Turns the monotonic times of arrivals into times of day."""

    def __init__(self) -> None:
        self.epoch = 0.0  # the time of day at monotonic zero
        self.doubt: str | None = None
        self.review()

    def review(self) -> None:
        self.doubt = distrust()
        self.epoch = time.time() - time.monotonic() if self._has_stepped() else self.epoch

    def notice_step(self) -> None:
        if self._has_stepped():
            self.review()

    def _has_stepped(self) -> bool:
        """Only a step moves the epoch. Following its jitter could put two arrivals out of order."""
        return abs(time.time() - time.monotonic() - self.epoch) > STEP
