"""Hourly means of a station's readings, with each reading counted once."""

from dataclasses import dataclass, field
from statistics import median_high
from typing import Literal

from edgeaq.quantities import Values
from edgeaq.times import HOUR, MINUTE

COMPLETE = 0.75  # the share of an hour that GB 3095 and the US EPA both ask for
SLOT = 5 * MINUTE
SLOTS = HOUR // SLOT


@dataclass(slots=True)
class Hour:
    """One closed hour of one station."""

    start: int
    raw: Values  # means of the values that passed the quality checks
    completeness: float  # from 0 to 1: the share of its usual cadence that PM2.5 kept up
    readings: int
    calibrated: Values = field(default_factory=dict)  # means of what was published, by target

    @property
    def is_complete(self) -> bool:
        return self.completeness >= COMPLETE


@dataclass(slots=True)
class Sums:
    """Running means of several quantities, any of which may skip a reading."""

    totals: dict[str, list[float]] = field(default_factory=dict)  # sum and count by name

    def add(self, values: Values) -> None:
        totals = self.totals
        for name, value in values.items():
            try:
                total = totals[name]
            except KeyError:
                totals[name] = [value, 1.0]
            else:
                total[0] += value
                total[1] += 1.0

    def means(self) -> Values:
        return {name: total / count for name, (total, count) in self.totals.items()}


@dataclass(slots=True)
class OpenHour:
    """The hour that a station's readings are filling."""

    start: int
    earlier_slots: list[int] = field(default_factory=list)  # how many slots each recent hour filled
    is_first: bool = True
    sums: Sums = field(default_factory=Sums)
    readings: int = 0
    slots: int = 0  # a bit for each five minutes that hold a PM2.5 value
    # Values may come in separate messages with one stamp, so each leading quantity has its own record:
    latest: dict[str, float] = field(default_factory=dict)  # its newest time,
    seconds: dict[str, int] = field(default_factory=dict)  # and a bit for each second that it has used

    def add(self, time: float, values: Values) -> Literal["duplicate", "late"] | None:
        """Count a reading from before the hour's end, or say why not."""
        second = int(time // 1) - self.start
        if second < 0:
            return "late"
        lead = "pm25" if "pm25" in values else next(iter(values), "")
        latest = self.latest.get(lead, self.start - 1)
        # `seconds` is too large to store. After a restart, every second up to the newest counts as used.
        seconds = self.seconds.get(lead) or (1 << int(latest // 1) - self.start + 1) - 1
        if time > latest:
            self.latest[lead] = time
        elif seconds >> second & 1:
            return "duplicate"
        self.seconds[lead] = seconds | 1 << second
        if lead == "pm25":
            self.slots |= 1 << second // SLOT
        self.readings += 1
        self.sums.add(values)
        return None

    def summary(self) -> Hour:
        return Hour(self.start, self.sums.means(), self._completeness(), self.readings)

    def next(self, start: int) -> "OpenHour":
        filled = self.slots.bit_count()
        if not filled or (
            self.is_first and self._completeness() < COMPLETE
        ):  # it tells nothing of the cadence
            return OpenHour(start, self.earlier_slots, is_first=False)
        return OpenHour(start, [*self.earlier_slots[-4:], filled], is_first=False)

    def _completeness(self) -> float:
        """Filled slots against what the station usually fills, so one row an hour is complete too."""
        filled = self.slots.bit_count()
        if self.earlier_slots:
            usual = median_high(self.earlier_slots)
            # A reading every 25 or 40 minutes leaves some hours one short, with none lost.
            return min(1.0, filled / (usual - 1 if usual in (2, 3) else usual))
        if filled < 2:
            return float(self.slots == 1)  # a lone first reading is an hourly mean only if it opens the hour
        # With no past to go by, the cadence is the spacing of this hour's own slots.
        first, last = (self.slots & -self.slots).bit_length(), self.slots.bit_length()
        return min(1.0, filled * (last - first) / (filled - 1) / SLOTS)
