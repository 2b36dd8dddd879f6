"""The stretch of time that a chart shows, and the marks on its time axis."""

from collections.abc import Iterator
from datetime import date, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

from edgeaq.times import DAY, HOUR, hour_start, local, local_date, local_time

SPAN_DAYS = {"day": 1, "week": 7, "month": 30, "year": 365}


class ChartPeriod(NamedTuple):
    span: str  # a key of SPAN_DAYS
    start: int
    end: int
    zone: ZoneInfo

    @property
    def is_daily(self) -> bool:
        """Whether its points are days. Those of shorter periods are hours."""
        return self.span == "year"

    @property
    def first_day(self) -> date:
        return local_date(self.start, self.zone)

    @property
    def last_day(self) -> date:
        return local_date(self.end - 1, self.zone)

    def steps(self) -> list[int]:
        """Return the start of each of its hours or days."""
        if not self.is_daily:
            return list(range(self.start, self.end, HOUR))
        return [local_time(day, self.zone) for day in self._days()]

    def step_label(self, start: int) -> str:
        moment = local(start, self.zone)
        return f"{moment:%a} {moment.day} {moment:%b {'%Y' if self.is_daily else '%H:%M'}}"

    def ticks(self) -> Iterator[tuple[int, str]]:
        """Yield the times to label, each with its label."""
        for day in self._days():
            midnight = local_time(day, self.zone)
            if self.span == "day":
                for hour in range(0, 24, 3):
                    yield local_time(day, self.zone, hour), f"{hour:02}:00" if hour else f"{day:%a}"
            elif self.span == "week":
                yield midnight, f"{day:%a} {day.day}"
            elif self.span == "month" and day.weekday() == 0:
                yield midnight, f"{day.day} {day:%b}"
            elif self.span == "year" and day.day == 1:
                yield midnight, str(day.year) if day.month == 1 else f"{day:%b}"

    def _days(self) -> Iterator[date]:
        first = self.first_day
        return (first + timedelta(ahead) for ahead in range((self.last_day - first).days + 1))


def chart_period(span: str, last_day: date | None, now: float, zone: ZoneInfo) -> ChartPeriod:
    """Return the span that ends with `last_day`, or without one, with the present hour or day."""
    if last_day is None and span != "year":
        end = hour_start(now, zone) + HOUR
        return ChartPeriod(span, end - HOUR - SPAN_DAYS[span] * DAY, end, zone)
    after = (last_day or local_date(now, zone)) + timedelta(1)
    return ChartPeriod(
        span, local_time(after - timedelta(SPAN_DAYS[span]), zone), local_time(after, zone), zone
    )
