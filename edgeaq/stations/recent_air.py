"""The air of the last minutes, as a figure and a level that are steady enough to automate on."""

from dataclasses import dataclass, field
from statistics import median_low

from edgeaq.quantities import Values
from edgeaq.scales import Scale
from edgeaq.times import MINUTE

STEP = 55.0  # seconds between samples; under a minute, so that jitter costs a minutely station none
SAMPLES = 5
WINDOW = 5 * MINUTE
SPARSE_SAMPLES = 3  # what a station needs for a median, if it sends too seldom to fill the window
SPARSE_WINDOW = 35 * MINUTE
PROMPT = 2 * MINUTE  # a reading that arrives within this time tells of the present
MAX_DELAY = 30 * MINUTE
CLEARLY_UNDER = 0.85  # of a level's lower edge
SETTLING = 10 * MINUTE  # for which a level outlasts a figure that is only just under it


@dataclass(slots=True)
class RecentAir:
    """One station's latest reading, and a sample of its PM2.5 from each of its last minutes."""

    time: float = 0.0  # of the latest reading, whose values follow
    pm25: float | None = None
    pm25_raw: float | None = None
    values: Values = field(default_factory=dict)
    starts: list[float] = field(default_factory=list)  # when each sample's minute began, oldest first
    samples: list[float] = field(default_factory=list)  # the last usable PM2.5 in each of those minutes
    delay: float = 0.0  # between the start of the last sample and its arrival
    is_live: bool = False  # False while the readings come from a backlog
    live_at: float = 0.0  # when the last sample of the present air arrived
    figure: float | None = None
    level: int | None = None
    held_at: float = 0.0  # when the median last stood in that level

    def hear(
        self, time: float, arrived: float, pm25: float | None, pm25_raw: float | None, values: Values
    ) -> bool:
        """Take a reading, and tell whether it began a new sample of the present air.

        `pm25` is the published value, or None if it is faulty. `values` are the reading's usable ones.
        """
        if time < self.time:
            if self.time <= arrived + MAX_DELAY:
                return False
            self.starts, self.samples = [], []  # the clock had run ahead, and has been put right
        self.time, self.pm25, self.pm25_raw, self.values = time, pm25, pm25_raw, values
        if pm25 is None:
            return False
        starts, samples = self.starts, self.samples
        if starts and time < starts[-1] + STEP:
            samples[-1] = pm25
            return False
        starts.append(time)
        samples.append(pm25)
        if len(starts) > SAMPLES:
            del starts[0], samples[0]
        # A backlog catches up, so its delay shrinks. That of a clock which is merely slow stays the same.
        delay = arrived - time
        self.is_live = delay < PROMPT or (delay < MAX_DELAY and abs(delay - self.delay) < STEP / 2)
        self.delay = delay
        if self.is_live:
            self.live_at = arrived
        return self.is_live

    def settle(self, now: float, patience: float, scale: Scale) -> None:
        """Bring the figure and its level up to date. Both are None when the present air is unknown.

        The level rises at once. It falls at once to a median that is clearly under it, and otherwise only
        after SETTLING, during which the figure is held too, so that the two always agree.
        """
        if now >= self.live_at + patience:
            self.figure = self.level = None
            return
        if not self.is_live:
            return
        median = self._median()
        level = scale.pm25_level(median)
        if (
            self.level is None
            or level >= self.level
            or median < CLEARLY_UNDER * scale.pm25_edges[self.level - 2]
            or now >= self.held_at + SETTLING
        ):
            self.figure, self.level, self.held_at = median, level, now

    def has_left_level(self, scale: Scale) -> bool:
        """Tell whether the last sample lies outside the level. This is far cheaper than `settle`."""
        level, sample, edges = self.level, self.samples[-1], scale.pm25_edges
        return (
            level is None
            or (level > 1 and sample <= edges[level - 2])
            or (level <= len(edges) and sample >= edges[level - 1])
        )

    def confirmed_level(self, scale: Scale) -> int | None:
        """Return the highest level that the figure and the last two samples all reach."""
        if self.figure is None or len(self.samples) < 2:
            return None
        return scale.pm25_level(min(self.figure, *self.samples[-2:]))

    def _median(self) -> float:
        ages = [self.starts[-1] - start for start in self.starts]
        sparse = min(SPARSE_SAMPLES, sum(age < SPARSE_WINDOW for age in ages))
        count = max(sparse, sum(age < WINDOW for age in ages))
        return median_low(self.samples[-count:])
