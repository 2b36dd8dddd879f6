"""How a station's past forecasts fared against what then happened, beside persistence."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import date, timedelta
from itertools import accumulate
from operator import add

from typing_extensions import TypedDict

from edgeaq.forecast.prediction import Grade, Prediction

KEPT_MONTHS = 4


class LeadRecord(TypedDict):
    """The scores of the forecasts for one lead, over this calendar month and the three before."""

    lead: int
    days: int
    rps: float
    """The mean ranked probability score: 0 is perfect, and a sure forecast one level off scores 0.2."""
    rps_persistence: float
    """The same for repeating the level of the day of issue."""
    hit_rate: float
    """How often the likeliest level came true."""
    hit_rate_persistence: float


@dataclass(slots=True)
class Pending:
    day: date
    lead: int
    grade: Grade
    level: int
    chances: list[float]
    persistence: int


@dataclass(slots=True)
class Record:
    pending: list[Pending] = field(default_factory=list)
    # By month since the year 0 and by lead: the number of days, then the sums of LeadRecord's four scores.
    totals: dict[int, dict[int, list[float]]] = field(default_factory=dict)

    def add(self, today: date, prediction: Prediction, persistence: int) -> None:
        lead, chances = prediction.lead, [round(chance, 3) for chance in prediction.chances]
        self.pending.append(
            Pending(today + timedelta(lead), lead, prediction.grade, prediction.level, chances, persistence)
        )

    def settle(self, last_whole_day: date, observed: Callable[[date, Grade], int | None]) -> None:
        """Score the days that are over. One with too few hours to have a level is dropped."""
        due = [entry for entry in self.pending if entry.day <= last_whole_day]
        self.pending = [entry for entry in self.pending if entry.day > last_whole_day]
        levels = {key: observed(*key) for key in {(entry.day, entry.grade) for entry in due}}
        for entry in due:
            if (level := levels[entry.day, entry.grade]) is not None:
                self._count(entry, level)
        oldest = _month(last_whole_day) - KEPT_MONTHS + 1
        self.totals = {month: totals for month, totals in self.totals.items() if month >= oldest}

    def summary(self) -> list[LeadRecord]:
        records: list[LeadRecord] = []
        for lead in sorted({lead for totals in self.totals.values() for lead in totals}):
            months = (totals[lead] for totals in self.totals.values() if lead in totals)
            days, *sums = map(sum, zip(*months, strict=True))
            rps, rps_persistence, hits, hits_persistence = (round(total / days, 4) for total in sums)
            records.append(
                LeadRecord(
                    lead=lead,
                    days=round(days),
                    rps=rps,
                    rps_persistence=rps_persistence,
                    hit_rate=hits,
                    hit_rate_persistence=hits_persistence,
                )
            )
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
