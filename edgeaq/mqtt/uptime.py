"""What the times of a link's connections and losses say of the messages on it."""

import time

from edgeaq.readings.arrival import CLOCK_SLACK
from edgeaq.times import HOUR, MINUTE

SETTLED_AFTER = 3.0
GIVE_UP_AFTER = 3 * HOUR
CAUGHT_UP_AFTER = 0.5  # seconds of waiting in which nothing arrives
LONGEST_CATCH_UP = MINUTE
# A broker cuts a session off when another client connects under its name, and that one is cut off in turn.
SHORT_LIFE = 30.0
CONTESTED_AFTER = 3  # short connections in a row


class Uptime:
    def __init__(self) -> None:
        self.is_connected = False
        self.is_catching_up = False  # what arrives has waited at the broker, so its arrival is not its time
        self.last_contact = 0.0  # by the time of day, which outlasts a restart
        self._changed_at = time.monotonic()  # when it was last connected or lost
        self._quiet = 0.0
        self._short_lives = 0

    @property
    def is_settled(self) -> bool:
        """Whether what waited at the broker has had time to arrive, or the wait for it is given up."""
        return self._age > (SETTLED_AFTER if self.is_connected else GIVE_UP_AFTER)

    @property
    def is_contested(self) -> bool:
        return self._short_lives >= CONTESTED_AFTER and self._age < SHORT_LIFE

    def note_connected(self, has_session: bool) -> None:
        self.is_catching_up = has_session and abs(time.time() - self.last_contact) > CLOCK_SLACK
        self.is_connected, self._changed_at, self._quiet = True, time.monotonic(), 0.0

    def note_lost(self) -> None:
        if self.is_connected:
            self._short_lives = self._short_lives + 1 if self._age < SHORT_LIFE else 0
            self.is_connected, self._changed_at = False, time.monotonic()

    def note_wait(self, seconds: float, has_arrival: bool) -> None:
        """Take in a wait of the loop while catching up. Time that the daemon spent working is no quiet."""
        quiet = self._quiet + seconds
        self.is_catching_up = quiet < CAUGHT_UP_AFTER and self._age < LONGEST_CATCH_UP
        self._quiet = 0.0 if has_arrival else quiet

    @property
    def _age(self) -> float:
        return time.monotonic() - self._changed_at
