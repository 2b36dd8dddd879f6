"""A station's hours while readings can still change them, and the means that are made of them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple
from zoneinfo import ZoneInfo

from edgeaq.calibration.features import Recent
from edgeaq.quantities import POLLUTANTS, Values
from edgeaq.readings.arrival import CLOCK_SLACK, Timing
from edgeaq.readings.joining import Held
from edgeaq.readings.means import NO_SERIES, Hour, may_end_in_spike, means_of, spikes_in, weights_of
from edgeaq.readings.minutes import Minutes, Row, Series
from edgeaq.readings.quality import PM_FROM_ONE_LASER, Screen
from edgeaq.times import HOUR, MINUTE, hour_start

# Besides each target's published value, a log sums these:
LOW, HIGH = "pm25_low", "pm25_high"
MODELLED = {target: f"{target}_modelled" for target in POLLUTANTS}  # before a monitor's correction

_SPIKED = {*PM_FROM_ONE_LASER, LOW, HIGH, MODELLED["pm25"], MODELLED["pm10"]}


@dataclass(slots=True)
class HourLog:
    """The readings of one hour, with what the station knew of its past when it made them.

    Each hour has its own past, so a backlog is screened and calibrated as if it had come on time.
    """

    start: int
    screen: Screen = field(default_factory=Screen)
    held: Held = field(default_factory=Held)
    recent: Recent = field(default_factory=Recent)
    raw: Minutes = field(default_factory=Minutes)
    published: Minutes = field(default_factory=Minutes)
    # Values may come in separate messages with one stamp, so each leading quantity has its own record:
    seconds: dict[str, int] = field(default_factory=dict)  # a bit for each second that a stamp has used
    newest: float = 0.0  # the time of its newest reading
    flags: set[str] = field(default_factory=set)
    models: set[str | None] = field(default_factory=set)
    is_closed: bool = False  # its means have been given out at least once
    is_final: bool = False  # only its means are stored, so nothing can be added to them
    hour: Hour | None = None  # the means that were given out last

    def claim(self, time: float, timing: Timing, values: Values) -> str | None:
        """Note a reading's time. Return the flag that says why, if the reading must not be counted."""
        if timing == "stamp" and not self.is_final:
            lead, bit = "pm25" if "pm25" in values else next(iter(values), ""), 1 << int(time - self.start)
            seconds = self.seconds.get(lead, 0)
            if seconds & bit and time <= self.newest:
                return "duplicate"
            self.seconds[lead] = seconds | bit
        elif self.is_closed or time < self.newest - CLOCK_SLACK:  # this device's clock has stepped back
            return "late"
        if time > self.newest:
            self.newest = time
        return None

    def successor(self, start: int) -> "HourLog":
        """Return an empty log with a copy of this one's past."""
        return HourLog(start, self.screen.copy(), self.held.copy(), self.recent.copy())


class ClosedHour(NamedTuple):
    hour: Hour
    modelled: Values  # the mean of each target before a monitor's correction


@dataclass(slots=True)
class Progress:
    """How far a station's hours have been closed."""

    open_from: int = 0  # the hours that start earlier are over
    changed: set[int] = field(default_factory=set)  # the starts of the hours with readings in no mean yet
    counted: int = 0  # readings, over the station's whole life

    @property
    def is_in_backlog(self) -> bool:
        """Whether an hour that is over is still receiving readings."""
        return any(start < self.open_from for start in self.changed)


class HourLogs:
    """The logs of one station. `recall` gives a stored log that has been released from memory."""

    def __init__(self, recall: Callable[[int], HourLog | None] = lambda start: None) -> None:
        self.progress = Progress()
        self.unsaved: set[int] = set()
        self._logs: dict[int, HourLog] = {}
        self._recall = recall

    def find(self, start: int) -> HourLog | None:
        log = self._logs.get(start)
        if log is None and (log := self._recall(start)):
            self._logs[start] = log
        return log

    def open(self, time: float, zone: ZoneInfo, with_features: bool) -> HourLog:
        """Return the log of the hour that holds `time`. A new one takes its past from the nearest before."""
        start = hour_start(time, zone)
        if log := self.find(start):
            return log
        before = self.find(start - HOUR) or self._nearest_before(start)
        log = self._logs[start] = before.successor(start) if before else HourLog(start)
        if with_features:
            log.recent.advance(
                self._summary(before.start, raw_only=True).hour if before else None, start, zone
            )
        return log

    def note_reading(self, log: HourLog) -> None:
        self.progress.counted += 1
        self.progress.changed.add(log.start)
        self.unsaved.add(log.start)

    def close(self, open_from: int, filling: int | None = None) -> list[ClosedHour]:
        """Return, in order, the hours that are over and whose means are new or have changed.

        Hours before `open_from` are over. `filling` starts one that is receiving readings, and waits.
        """
        progress = self.progress
        open_from = progress.open_from = max(progress.open_from, open_from)
        due = {start for start in progress.changed if start < open_from and start != filling}
        progress.changed -= due
        # A mean reads the two hours before it. The hour after it can bridge a gap, or prove a spike.
        starts = {start + later * HOUR for start in due for later in (0, 1, 2)}
        starts |= {start - HOUR for start in {*due, filling} if start and self._reads_next(start - HOUR)}
        closed = (self._close(start) for start in sorted(starts) if start < open_from and start != filling)
        return [each for each in closed if each]

    def move(self, since: float, seconds: float, zone: ZoneInfo) -> list[ClosedHour]:
        """Refile the readings from `since` on `seconds` later. Return the empty hours that they may leave."""
        starts = range(hour_start(since, zone), self.progress.open_from + HOUR, HOUR)
        taken = [
            (log, part, names, row)
            for log in filter(None, map(self.find, starts))
            for part in ("raw", "published")
            for names, row in getattr(log, part).take_from((since - log.start) // MINUTE)
        ]
        left = {log.start for log, *_ in taken}
        emptied = [start for start in starts if start in left or not self.find(start)]
        for log, *_ in taken:
            log.newest, log.is_closed, log.hour = min(log.newest, since), False, None
            self.note_reading(log)
        self.progress.open_from = starts.start
        for old, part, names, row in taken:
            time = old.start + row.minute * MINUTE + round(seconds / MINUTE) * MINUTE
            log = self.open(time, zone, with_features=True)
            getattr(log, part).put(names, Row((time - log.start) // MINUTE, row.count, row.peak, row.sums))
            log.flags |= old.flags
            log.models |= old.models
            self.note_reading(log)
        return [ClosedHour(Hour(start, {}, 0.0, 0), {}) for start in emptied]

    def usual_gap(self) -> float | None:
        """Return the seconds that usually lie between two readings, as the last closed hours show them."""
        start = self.progress.open_from - HOUR
        minutes = [_pm25(self.find(start + later * HOUR)).minutes for later in (-2, -1, 0)]
        return (gap := weights_of(*minutes).gap) and gap * MINUTE

    def to_save(self) -> list[HourLog]:
        return [self._logs[start] for start in sorted(self.unsaved)]

    def release(self, keep: int) -> None:
        """Forget all but the `keep` newest logs, and those that wait to be closed."""
        for start in sorted(self._logs)[:-keep]:
            if start not in self.progress.changed:
                del self._logs[start]
                self.unsaved.discard(start)

    def holds(self, log: HourLog) -> bool:
        return self._logs.get(log.start) is log

    def _nearest_before(self, start: int) -> HourLog | None:
        return self.find(max((other for other in self._logs if other < start), default=start - 2 * HOUR))

    def _reads_next(self, start: int) -> bool:
        """Tell whether the means of the hour from `start` can depend on the hour after it."""
        log = self.find(start)
        return log is None or may_end_in_spike(log.raw.series().get("pm25", NO_SERIES))

    def _close(self, start: int) -> ClosedHour | None:
        """Return an hour's means, or None if they have been given out as they are, or there are none."""
        log = self.find(start)
        if log is None:  # an hour without a reading may still be bridged by its neighbours
            if not (self.find(start - HOUR) and self.find(start + HOUR)):
                return None
            bridged = self._summary(start)
            return bridged if bridged.hour.is_complete else ClosedHour(Hour(start, {}, 0.0, 0), {})
        if log.is_final or (closed := self._summary(start)).hour == log.hour:
            return None
        if not log.is_closed:
            self.unsaved.add(start)
        log.hour, log.is_closed = closed.hour, True
        return closed

    def _summary(self, start: int, raw_only: bool = False) -> ClosedHour:
        logs = [self.find(start + offset) or _NO_LOG for offset in (-2 * HOUR, -HOUR, 0, HOUR)]
        second_last, last, own, _ = logs
        pm25 = [*map(_pm25, logs)]
        # Of the hour before, only the last value is carried over.
        carried_spikes = spikes_in(*pm25[:3]) if may_end_in_spike(pm25[1]) else set()
        spikes = spikes_in(*pm25[1:])
        raw = second_last.raw.series(), _without(last.raw, carried_spikes), _without(own.raw, spikes)
        covered = weights_of(*[series.get("pm25", NO_SERIES).minutes for series in raw]).total
        hour = Hour(start, means_of(*raw), round(covered / 60, 3), own.raw.count())
        if raw_only:
            return ClosedHour(hour, {})
        published = means_of(
            second_last.published.series(),
            _without(last.published, carried_spikes),
            _without(own.published, spikes),
        )
        flags = own.flags if hour.readings else last.flags
        hour.calibrated = {name: published[name] for name in POLLUTANTS if name in published}
        hour.flags = tuple(sorted({*flags, "spike"} if spikes else flags))
        hour.low, hour.high = published.get(LOW), None if "saturated" in flags else published.get(HIGH)
        hour.model = _joined(own.models or last.models) if "pm25" in published else None
        return ClosedHour(hour, {name: published[key] for name, key in MODELLED.items() if key in published})


_NO_LOG = HourLog(0)


def _pm25(log: HourLog | None) -> Series:
    return log.raw.series().get("pm25", NO_SERIES) if log else NO_SERIES


def _without(minutes: Minutes, spikes: set[int]) -> dict[str, Series]:
    if not spikes:
        return minutes.series()
    return {
        name: each.without(spikes) if name in _SPIKED else each for name, each in minutes.series().items()
    }


def _joined(models: Iterable[str | None]) -> str | None:
    """Return the name of an hour's model, or None if some of the hour was published raw."""
    return None if None in models else "+".join(sorted(filter(None, models))) or None
