"""Whether this device's clock can be believed. A Pi has no clock battery."""

import time
from pathlib import Path
from typing import NamedTuple

from edgeaq.readings.arrival import CLOCK_SLACK, ClockState
from edgeaq.times import MINUTE

EARLIEST = 1_767_225_600  # 2026-01-01, before edgeaq existed
WAIT_FOR_SYNC = 10 * MINUTE
STEP = 0.5  # seconds
TIMESYNCD = Path("/run/systemd/timesync")


class Correction(NamedTuple):
    """The clock was behind by `seconds` from the time that it showed as `since`."""

    since: float
    seconds: float


def distrust() -> str | None:
    """Return why the time of day cannot be used, if it cannot."""
    if time.time() < EARLIEST:
        return "the clock shows a time before 2026"
    # At boot the clock resumes from the moment of the power cut. With no time server in reach, it has to do.
    if time.monotonic() < WAIT_FOR_SYNC and _awaits_sync():
        return "the clock has not been synchronised since boot"
    return None


def _awaits_sync() -> bool:
    return TIMESYNCD.is_dir() and not (TIMESYNCD / "synchronized").exists()


class Clock:
    """Turns the monotonic times of arrivals into times of day."""

    def __init__(self) -> None:
        self.epoch = time.time() - time.monotonic()  # the time of day at monotonic zero
        self.doubt: str | None = None
        self.state: ClockState = "wrong"
        self.review()

    def has_stepped(self) -> bool:
        """Only a step moves the epoch. Following its jitter could put two arrivals out of order."""
        return abs(time.time() - time.monotonic() - self.epoch) > STEP

    def review(self) -> Correction | None:
        """Judge the clock anew. Return the correction if its time server has set it right at last."""
        was_unconfirmed, epoch, self.doubt = self.state == "unconfirmed", self.epoch, distrust()
        self.state = "wrong" if self.doubt else "unconfirmed" if _awaits_sync() else "right"
        if self.has_stepped():
            self.epoch = time.time() - time.monotonic()
        if was_unconfirmed and self.epoch - epoch > CLOCK_SLACK:
            return Correction(epoch + WAIT_FOR_SYNC, self.epoch - epoch)
        return None
