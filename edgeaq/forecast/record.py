"""How a station's past forecasts fared against what then happened, beside persistence."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import date, timedelta
from itertools import accumulate
from operator import add
from typing import NamedTuple

from edgeaq.forecast.prediction import Grade, Prediction

KEPT_MONTHS = 4
PATIENCE = timedelta(7)  # for a backlog to complete a day that was forecast


class LeadScore(NamedTuple):
    """The mean scores of one lead's forecasts, over this calendar month and the three before."""

    lead: int
    days: int
    rps: float
    rps_persistence: float
    hit_rate: float
    hit_rate_persistence: float


@dataclass(slots=True)
class Pending:
    """A forecast for a day that is not yet over."""

    day: date
    lead: int
    grade: Grade
    level: int
    chances: list[float]
    persistence: int


@dataclass(slots=True)
class Record:
    pending: list[Pending] = field(default_factory=list)
    # By month since the year 0 and by lead: the number of days, then the sums of LeadScore's four scores.
    totals: dict[int, dict[int, list[float]]] = field(default_factory=dict)

    def add(self, today: date, prediction: Prediction, persistence: int) -> None:
        """Keep a prediction that was issued `today`, with the level that persistence gave for its day."""
        lead, chances = prediction.lead, [round(chance, 3) for chance in prediction.chances]
        self.pending.append(
            Pending(today + timedelta(lead), lead, prediction.grade, prediction.level, chances, persistence)
        )

    def settle(self, last_whole_day: date, observed: Callable[[date, Grade], int | None]) -> None:
        """Score the days that are over. `observed` gives a day's level, or None while it lacks hours."""
        due = {(entry.day, entry.grade) for entry in self.pending if entry.day <= last_whole_day}
        levels = {key: observed(*key) for key in due}
        pending, self.pending = self.pending, []
        for entry in pending:
            if level := levels.get((entry.day, entry.grade)):
                self._count(entry, level)
            elif abs(last_whole_day - entry.day) < PATIENCE:
                self.pending.append(entry)
        oldest = _month(last_whole_day) - KEPT_MONTHS + 1
        self.totals = {month: totals for month, totals in self.totals.items() if month >= oldest}

    def summary(self) -> list[LeadScore]:
        """Return the mean scores of each lead that has any."""
        records: list[LeadScore] = []
        for lead in sorted({lead for totals in self.totals.values() for lead in totals}):
            months = (totals[lead] for totals in self.totals.values() if lead in totals)
            days, *sums = map(sum, zip(*months, strict=True))
            records.append(LeadScore(lead, round(days), *(round(total / days, 4) for total in sums)))
        return records

    def _count(self, entry: Pending, level: int) -> None:
        scores = (
            1,
            _ranked_probability_score(entry.chances, level),
            abs(entry.persistence - level) / 5,
            entry.level == level,
            entry.persistence == level,
        )
        totals = self.totals.setdefault(_month(entry.day), {})
        sums = map(add, totals.get(entry.lead, [0.0] * len(scores)), scores)
        totals[entry.lead] = [round(total, 5) for total in sums]


def _ranked_probability_score(chances: Sequence[float], level: int) -> float:
    return sum((below - (level <= top)) ** 2 for top, below in enumerate(accumulate(chances[:-1]), 1)) / 5


def _month(day: date) -> int:
    return day.year * 12 + day.month - 1
