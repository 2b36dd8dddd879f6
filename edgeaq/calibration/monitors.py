"""The recent hours of public monitors, held once for a whole fleet."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from edgeaq.places import REACH_KM, Place, distance_km
from edgeaq.quantities import QUANTITIES
from edgeaq.times import DAY, HOUR

KEPT_HOURS = 30 * 24  # by count, so that a wrong clock prunes nothing. Twice as many measured no better.
SILENT_AFTER = 2 * DAY  # agencies are often some hours late, and seldom more than a day
MAX_MONITORS = 500


@dataclass(frozen=True, eq=False)
class Monitor:
    """An agency's instrument, with its hourly means of PM2.5 in µg/m³."""

    id: str
    name: str
    place: Place | None = None
    credit: str = ""
    starts: NDArray[np.int64] = field(default_factory=lambda: np.empty(0, np.int64))  # in order
    values: NDArray[np.float64] = field(default_factory=lambda: np.empty(0))

    @property
    def hours(self) -> dict[int, float]:
        return dict(zip(self.starts.tolist(), self.values.tolist(), strict=True))

    @property
    def newest(self) -> int:
        """The start of its last hour, or 0 if it has none."""
        return int(self.starts[-1]) if len(self.starts) else 0

    def with_hours(self, hours: Mapping[int, float | None]) -> Self:
        """Return it with the newest KEPT_HOURS of these hours, leaving out missing and impossible values."""
        starts = np.array(sorted(hours), np.int64)
        values = np.array([hours[start] for start in starts.tolist()], float)
        valid = QUANTITIES["pm25"].admits(values)
        return replace(self, starts=starts[valid][-KEPT_HOURS:], values=values[valid][-KEPT_HOURS:])

    def at(self, starts: ArrayLike) -> NDArray[np.float64]:
        """Return its value for each hour, or NaN. Hours half an hour apart, as in India, count as one."""
        starts = np.asarray(starts, np.int64)
        if not len(self.starts):
            return np.full(len(starts), np.nan)
        nearest = np.minimum(self.starts.searchsorted(starts - HOUR // 2), len(self.starts) - 1)
        return np.where(abs(self.starts[nearest] - starts) <= HOUR // 2, self.values[nearest], np.nan)


class Neighbour(NamedTuple):
    monitor: Monitor
    distance_km: float | None  # None if either place is unknown


class Monitors:
    """The monitors that have been heard of, and the rule that picks some of them for a place."""

    def __init__(self, count: int = 5, pin: Collection[str] = (), exclude: Collection[str] = ()) -> None:
        self.count = count
        self.pin = pin
        self.exclude = exclude
        self.revision = 0  # rises with every change
        self._by_id: dict[str, Monitor] = {}

    def add(self, monitor: Monitor) -> None:
        """Take a monitor's hours. They replace all that is held from the first of them to the last."""
        held = self._by_id.pop(monitor.id, None)
        if held and len(monitor.starts):
            before, after = held.starts < monitor.starts[0], held.starts > monitor.starts[-1]
            starts = np.concatenate([held.starts[before], monitor.starts, held.starts[after]])
            values = np.concatenate([held.values[before], monitor.values, held.values[after]])
            monitor = replace(monitor, starts=starts[-KEPT_HOURS:], values=values[-KEPT_HOURS:])
        self._by_id[monitor.id] = monitor
        if len(self._by_id) > MAX_MONITORS:
            del self._by_id[next(iter(self._by_id))]  # the one that was heard of longest ago
        self.revision += 1

    def remove(self, monitor_id: str) -> None:
        self._by_id.pop(monitor_id, None)
        self.revision += 1

    def near(self, place: Place | None, now: float) -> list[Neighbour]:
        """Return the monitors that serve a place. A silent one serves only if too few are working."""
        allowed = (monitor for monitor in self._by_id.values() if monitor.id not in self.exclude)
        neighbours = ranked(allowed, place, self.pin)
        neighbours.sort(key=lambda each: now - each.monitor.newest > SILENT_AFTER)
        return neighbours[: max(self.count, len(self.pin))]


def ranked(monitors: Iterable[Monitor], place: Place | None, pin: Collection[str]) -> list[Neighbour]:
    """Return the pinned monitors and then those within reach of a place, each kind nearest first."""
    neighbours = (
        Neighbour(monitor, distance_km(place, monitor.place) if place and monitor.place else None)
        for monitor in monitors
    )
    return sorted(
        (each for each in neighbours if (each.distance_km or 0) <= REACH_KM or each.monitor.id in pin),
        key=lambda each: (each.monitor.id not in pin, each.distance_km or 0, each.monitor.id),
    )
