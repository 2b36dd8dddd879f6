"""Decides when a reading was made, from its own stamp and from how it arrived."""

from dataclasses import dataclass
from typing import NamedTuple

from edgeaq.quantities import Reading
from edgeaq.times import MINUTE

CLOCK_SLACK = 2 * MINUTE  # by which two honest clocks may differ


class Arrival(NamedTuple):
    time: float  # by the device's clock
    clock_trusted: bool = True
    retained: bool = False
    redelivered: bool = False
    queued: bool = False  # the broker held it through a long absence


def is_credible(stamp: float | None, arrival: Arrival, max_backlog: float) -> bool:
    if stamp is None:
        return False
    return not arrival.clock_trusted or -CLOCK_SLACK <= arrival.time - stamp <= max_backlog


@dataclass(slots=True)
class Timekeeper:
    """Settles one station's times."""

    last_old: tuple[float, float] | None = None  # the stamp and arrival of its latest too old reading

    def settle(self, reading: Reading, arrival: Arrival, max_backlog: float) -> tuple[float, bool]:
        """The reading's time, and whether that is sure enough for it to count in a mean. Adds the flags."""
        stamp, flags = reading.time, reading.flags
        if arrival.redelivered:
            flags.append("redelivered")
        if stamp is not None and is_credible(stamp, arrival, max_backlog):
            return stamp, True
        if (stamp is not None or not arrival.clock_trusted) and "bad_clock" not in flags:
            flags.append("bad_clock")
        waited = arrival.queued
        if stamp is not None and stamp < arrival.time:
            waited |= not self._keeps_pace(stamp, arrival.time)
        if waited:
            flags.append("queued")
        # Without a stamp of its own, a repeat cannot be told from the first delivery.
        return arrival.time, arrival.clock_trusted and not (arrival.redelivered or waited)

    def _keeps_pace(self, stamp: float, arrived: float) -> bool:
        """A clock that is set wrong moves on as ours does. An old backlog runs faster, and a cache stands."""
        last, self.last_old = self.last_old, (stamp, arrived)
        return last is not None and abs((arrived - last[1]) - (stamp - last[0])) < (stamp - last[0]) / 2
