"""Decides when a reading was made, from its own stamp and from how it arrived."""

from dataclasses import dataclass
from typing import Literal

from msgspec import Struct

from edgeaq.quantities import Reading
from edgeaq.times import DAY, MINUTE

MAX_BACKLOG = 31 * DAY
CLOCK_SLACK = 2 * MINUTE  # by which two good clocks may differ

# A device's clock is behind if its stamps advance as ours does, yet lag by more than a delivery can explain.
# That is LONGEST_DELIVERY plus two of its gaps, since a mean may be stamped with the start of its period.
LONGEST_DELIVERY = 30 * MINUTE
STEADY_FOR = 10 * MINUTE
PACE_STEP = 2 * MINUTE  # the least time over which the pace is judged, or jitter would decide it
PACE_TOLERANCE = 0.2  # of that time

# How far this device's own clock can be believed. An unconfirmed one still waits for its time server.
ClockState = Literal["right", "unconfirmed", "wrong"]

# Where a reading's time comes from. One whose time is unknown is answered, and counts in no mean.
Timing = Literal["stamp", "arrival", "unknown"]


class Arrival(Struct, frozen=True):
    time: float  # by this device's clock
    clock: ClockState = "right"
    retained: bool = False
    redelivered: bool = False
    queued: bool = False  # the broker held it while the daemon was away


def is_credible(stamp: float | None, arrival: Arrival, max_backlog: float) -> bool:
    """Tell whether a reading with this stamp can have arrived at this time."""
    if stamp is None:
        return False
    if arrival.clock == "right":
        return -CLOCK_SLACK <= arrival.time - stamp <= max_backlog
    # A clock that has not been set since a power cut can only be behind.
    return arrival.clock == "wrong" or arrival.time - stamp <= max_backlog


@dataclass(slots=True)
class Lag:
    """A run of readings whose stamps lie well before their arrival."""

    stamp: float  # stamp and arrived are those of the reading at which the pace was last judged
    arrived: float
    steady: float = 0.0  # seconds for which the stamps have advanced as the arrivals have
    is_clock: bool = False  # rather than a backlog, whose stamps run faster


@dataclass(slots=True)
class Timekeeper:
    """Settles one station's times."""

    lag: Lag | None = None

    def settle(self, reading: Reading, arrival: Arrival, max_backlog: float) -> tuple[float, Timing]:
        """Return the reading's time and where that comes from, and add the reading's flags."""
        stamp, flags = reading.time, reading.flags
        if arrival.redelivered:
            flags.append("redelivered")
        if stamp is None:
            return self._by_arrival(flags, arrival, is_bad=arrival.clock == "wrong")
        if -CLOCK_SLACK <= arrival.time - stamp <= min(LONGEST_DELIVERY, max_backlog):
            self.lag = None
            return stamp, "stamp"
        is_believable = is_credible(stamp, arrival, max_backlog)
        is_behind = stamp < arrival.time and self._is_behind(stamp, arrival, is_believable)
        if is_believable and not is_behind:
            return stamp, "stamp"
        if is_behind or stamp > arrival.time:
            return self._by_arrival(flags, arrival, is_bad=True)
        flags += "bad_clock", "too_old"
        return stamp, "unknown"

    def _is_behind(self, stamp: float, arrival: Arrival, is_believable: bool) -> bool:
        last = self.lag
        if last is None or arrival.clock == "wrong":
            self.lag = Lag(stamp, arrival.time)
            return False
        if arrival.queued or arrival.redelivered or arrival.retained or stamp == last.stamp:
            return last.is_clock  # its arrival tells nothing of the pace
        gap, waited = stamp - last.stamp, arrival.time - last.arrived
        if abs(gap) < PACE_STEP and abs(waited) < PACE_STEP:
            return last.is_clock
        keeps_pace = abs(waited - gap) <= PACE_TOLERANCE * gap + (CLOCK_SLACK if last.is_clock else 0)
        steady = last.steady + gap if keeps_pace else 0.0
        is_unexplained = arrival.time - stamp > LONGEST_DELIVERY + 2 * gap and steady >= STEADY_FOR
        is_clock = keeps_pace and (last.is_clock or is_unexplained or not is_believable)
        self.lag = Lag(stamp, arrival.time, steady, is_clock)
        return is_clock

    @staticmethod
    def _by_arrival(flags: list[str], arrival: Arrival, is_bad: bool) -> tuple[float, Timing]:
        if is_bad and "bad_clock" not in flags:
            flags.append("bad_clock")
        if arrival.queued:
            flags.append("queued")
        # Without a usable stamp, a repeat cannot be told from the first delivery.
        is_unknown = arrival.clock == "wrong" or arrival.queued or arrival.redelivered or arrival.retained
        return arrival.time, "unknown" if is_unknown else "arrival"
