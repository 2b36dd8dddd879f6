"""Hourly means, weighted by time. Each is a function of the readings in and around its hour alone.

A value holds from its own minute until the next value, so a device that sends only on a change gets the
same mean as one that sends steadily. It holds for little more than the station's usual gap: a longer
silence is missing time, and makes the hour less complete.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import accumulate, pairwise
from operator import mul, truediv
from typing import NamedTuple

from edgeaq.quantities import Values
from edgeaq.readings.minutes import Series

COMPLETE = 0.75  # the share of an hour that GB 3095 and the US EPA both ask for

# In minutes:
LONGEST_GAP = 70  # that can be a station's cadence: one reading an hour, with jitter
SHORTEST_HOLD = 5  # for which a value counts, unless the next comes sooner
LONGEST_HOLD = 75
HOLD_OVER_GAP = 1.25  # bridges jitter, but not a lost reading
SPIKE_REACH = 20  # a neighbour further away cannot tell a spike from a short plume

# A reading is a spike if it is over RATIO times the readings on either side, plus FLOOR µg/m³.
SPIKE_RATIO, SPIKE_FLOOR = 4.0, 30.0

NO_SERIES = Series()


@dataclass(slots=True)
class Hour:
    """One closed hour of one station."""

    start: int
    raw: Values  # means of the values that passed the quality checks
    completeness: float  # from 0 to 1: the share of the hour for which PM2.5 is known
    readings: int
    calibrated: Values = field(default_factory=dict)  # means of what was published, by target
    low: float | None = None  # low and high are the means of the 90% bounds of PM2.5
    high: float | None = None
    model: str | None = None  # what calibrated PM2.5, unless some of it was published raw
    flags: tuple[str, ...] = ()  # of any of its readings

    @property
    def is_complete(self) -> bool:
        return self.completeness >= COMPLETE

    @property
    def is_empty(self) -> bool:
        return not self.readings and not self.raw


class Weights(NamedTuple):
    """For how many minutes of an hour each value holds."""

    carried: float  # the last value of the hour before
    own: tuple[float, ...]
    total: float
    gap: int | None  # the station's usual gap in minutes, if there is any to go by


@lru_cache(256)  # a station's quantities, and most of its hours, fill the same minutes
def weights_of(second_last: tuple[int, ...], last: tuple[int, ...], own: tuple[int, ...]) -> Weights:
    """Return the weights of an hour, from the minutes that hold a value in it and in the two hours before."""
    gap = usual_gap([*(minute - 120 for minute in second_last), *(minute - 60 for minute in last), *own])
    if gap is not None:
        hold = min(max(HOLD_OVER_GAP * gap, SHORTEST_HOLD), LONGEST_HOLD)
    else:  # a lone value is an hourly mean if it opens its hour
        hold = LONGEST_HOLD if own and own[0] < SHORTEST_HOLD else SHORTEST_HOLD
    carried = max(0.0, min(last[-1] - 60 + hold, own[0] if own else 60)) if last else 0.0
    held = tuple(min(hold, later - minute) for minute, later in pairwise([*own, 60]))
    return Weights(carried, held, carried + sum(held), gap)


def usual_gap(minutes: Sequence[int]) -> int | None:
    """Return the median gap between the minutes, weighted by time, so that a burst does not set it."""
    gaps = sorted(later - minute for minute, later in pairwise(minutes) if later - minute <= LONGEST_GAP)
    half = sum(gaps) / 2
    return next((gap for gap, so_far in zip(gaps, accumulate(gaps), strict=True) if so_far >= half), None)


def means_of(
    second_last: Mapping[str, Series], last: Mapping[str, Series], own: Mapping[str, Series]
) -> Values:
    """Return an hour's mean of each quantity, from its own series and those of the two hours before."""
    means, weighed = {}, None
    for name in own.keys() | last.keys():
        before, now = last.get(name, NO_SERIES), own.get(name, NO_SERIES)
        layout = second_last.get(name, NO_SERIES).minutes, before.minutes, now.minutes, now.counts
        if layout != weighed:  # most quantities come in the same messages
            carried, held, total, _ = weights_of(*layout[:3])
            weighed, weights = layout, [*map(truediv, held, now.counts)]
        if held or total >= COMPLETE * 60:
            weighted = sum(map(mul, weights, now.sums))
            if carried:
                weighted += carried * before.sums[-1] / before.counts[-1]
            means[name] = round(weighted / total * 1000) / 1000
    return means


def spikes_in(before: Series, own: Series, after: Series) -> set[int]:
    """Return the minutes in which one PM2.5 reading stands far above all those round it.

    `before` and `after` are the neighbouring hours. A plume lasts for more than one reading, and stays.
    """
    peaks = [*own.peaks, *after.peaks[:1]]
    if not peaks or max(peaks) <= _spike_level(min(peaks)):  # as in nearly every hour
        return set()
    points = [*_points(before, -60)[-1:], *_points(own, 0), *_points(after, 60)[:1]]
    return {
        point.minute
        for earlier, point, later in zip([None, *points], points, [*points[1:], None], strict=False)
        if 0 <= point.minute < 60 and _is_spike(earlier, point, later)
    }


def may_end_in_spike(own: Series) -> bool:
    """Tell whether the next hour's first reading could show this hour's last one to be a spike."""
    if not own.minutes or own.minutes[-1] < 60 - SPIKE_REACH:
        return False
    is_near = len(own.minutes) > 1 and own.minutes[-1] - own.minutes[-2] <= SPIKE_REACH
    return own.peaks[-1] > _spike_level(own.peaks[-2] if is_near else 0.0)


class _Point(NamedTuple):
    minute: int
    readings: float
    peak: float
    total: float


def _points(series: Series, offset: int) -> list[_Point]:
    return [_Point(minute + offset, *rest) for minute, *rest in series.points()]


def _is_spike(earlier: _Point | None, point: _Point, later: _Point | None) -> bool:
    """A station that starts with a spike has nothing before it, but only what follows can prove one."""
    if later is None or later.minute - point.minute > SPIKE_REACH:
        return False
    near = [later] if earlier is None or point.minute - earlier.minute > SPIKE_REACH else [earlier, later]
    level = max(each.peak for each in near)
    # What the minute's other readings hold above that level could be a second high one.
    second = point.total - point.peak - (point.readings - 2) * level if point.readings > 1 else level
    return point.peak > _spike_level(max(level, second))


def _spike_level(neighbours: float) -> float:
    return SPIKE_RATIO * max(neighbours, 0.0) + SPIKE_FLOOR
