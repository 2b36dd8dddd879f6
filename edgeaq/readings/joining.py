"""Joins values that arrive in separate messages, or that skip a message now and then."""

from dataclasses import dataclass, field

from edgeaq.quantities import Values
from edgeaq.readings.arrival import CLOCK_SLACK
from edgeaq.times import MINUTE

MAX_AGE = 20 * MINUTE


@dataclass(slots=True)
class Held:
    """Each quantity's newest value, until it is too old to use."""

    time: float = 0.0
    newest: Values = field(default_factory=dict)  # those of the message at `time`
    older: dict[str, tuple[float, float]] = field(default_factory=dict)  # time and value of the rest
    flags: tuple[str, ...] = ()  # of the messages without PM2.5, until one with it can show them

    def copy(self) -> "Held":
        return Held(self.time, self.newest, self.older, self.flags)

    def join(self, time: float, values: Values, max_age: float) -> Values:
        """Return `values` with the fresh values of the quantities that they lack."""
        if time < self.time:
            if time < self.time - CLOCK_SLACK:
                return values  # what is held lies in this reading's future
            time = self.time
        if not self.older and self.newest.keys() <= values.keys():
            self.time, self.newest = time, values
            return values
        known = self.older | {name: (self.time, value) for name, value in self.newest.items()}
        self.older = {
            name: (seen, value)
            for name, (seen, value) in known.items()
            if name not in values and time - seen <= max_age
        }
        self.time, self.newest = time, values
        return {name: value for name, (_, value) in self.older.items()} | values
