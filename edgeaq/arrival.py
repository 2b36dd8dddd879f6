"""Decides when a reading was made, from its own stamp and from how it arrived."""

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


def settle_time(reading: Reading, arrival: Arrival, max_backlog: float) -> tuple[float, bool]:
    """The reading's time, and whether that is sure enough for it to count in a mean. Adds the flags."""
    flags = reading.flags
    if arrival.redelivered:
        flags.append("redelivered")
    if reading.time is not None and is_credible(reading.time, arrival, max_backlog):
        return reading.time, True
    if (reading.time is not None or not arrival.clock_trusted) and "bad_clock" not in flags:
        flags.append("bad_clock")
    if arrival.queued:
        flags.append("queued")
    # Without a stamp of its own, a repeat cannot be told from the first delivery.
    return arrival.time, arrival.clock_trusted and not (arrival.redelivered or arrival.queued)
