"""Tells from a link's connections and losses whether its messages are fresh, or have waited at the broker."""

import time

from edgeaq.readings.arrival import CLOCK_SLACK
from edgeaq.times import HOUR, MINUTE

SETTLED_AFTER = 3.0
GIVE_UP_AFTER = 3 * HOUR
# The broker's queue is empty once nothing has arrived for QUIET seconds. A busy fleet leaves no such pause,
# so it is also enough that the daemon has been idle for IDLE seconds in all.
QUIET, IDLE = 0.5, 30.0
LONGEST_CATCH_UP = 15 * MINUTE
# A broker cuts a session off when another client connects under its name, and that one is cut off in turn.
SHORT_LIFE = 30.0
NAME_IN_USE_AFTER = 3  # short connections in a row


class Uptime:
    def __init__(self) -> None:
        self.is_connected = False
        self.is_catching_up = False  # what arrives has waited at the broker, so its arrival is not its time
        self.last_contact = 0.0  # by the time of day, which outlasts a restart
        self._changed_at = time.monotonic()  # when it was last connected or lost
        self._quiet = self._idle = 0.0
        self._short_lives = 0

    @property
    def is_current(self) -> bool:
        """Whether no message is known to wait at the broker, or the wait for the broker is given up."""
        return not self.is_catching_up if self.is_connected else self._age > GIVE_UP_AFTER

    @property
    def is_settled(self) -> bool:
        """Whether it is current, and even the messages of a short absence have had time to arrive."""
        return self.is_current and self._age > SETTLED_AFTER

    @property
    def is_name_in_use(self) -> bool:
        return self._short_lives >= NAME_IN_USE_AFTER and self._age < SHORT_LIFE

    def note_connected(self, has_session: bool) -> None:
        self.is_catching_up = has_session and abs(time.time() - self.last_contact) > CLOCK_SLACK
        self.is_connected, self._changed_at = True, time.monotonic()
        self._quiet = self._idle = 0.0

    def note_contact(self) -> None:
        """Call it every second. An absence lasts until all that waited through it has arrived."""
        if self.is_connected and not self.is_catching_up:
            self.last_contact = time.time()

    def note_lost(self) -> None:
        if self.is_connected:
            self._short_lives = self._short_lives + 1 if self._age < SHORT_LIFE else 0
            self.is_connected, self._changed_at = False, time.monotonic()

    def note_wait(self, seconds: float, has_arrival: bool) -> None:
        """Take in a wait of the loop while catching up. Time that the daemon spent working is no quiet."""
        quiet, self._idle = self._quiet + seconds, self._idle + seconds
        self.is_catching_up = quiet < QUIET and self._idle < IDLE and self._age < LONGEST_CATCH_UP
        self._quiet = 0.0 if has_arrival else quiet

    @property
    def _age(self) -> float:
        return time.monotonic() - self._changed_at
