"""The stored form of a forecaster: its last forecast, outlook and record, and what it has learnt."""

from datetime import date, datetime

from msgspec import Struct, json, structs

from edgeaq.forecast import DailyForecast, ForecastState, Outlook
from edgeaq.forecast.auto.learner import FadingMean, Learner, OpenDay
from edgeaq.forecast.events import DayAhead
from edgeaq.forecast.outlook import OutlookUse
from edgeaq.forecast.prediction import Figure, Grade
from edgeaq.forecast.record import LeadScore, Pending, Record

VERSION = 1


class StoredDayAhead(Struct, array_like=True):
    date: date
    lead: int
    level: int
    top_level: int
    chances: list[float]
    chance_polluted: float
    pm25: tuple[float, float, float] | None  # the median, and the ends of the 90% interval
    primary: str | None


class StoredScore(Struct):
    lead: int
    days: int
    rps: float
    rps_persistence: float
    hit_rate: float
    hit_rate_persistence: float


class StoredDaily(Struct):
    issued: int
    valid_until: int
    scale: str
    grade: Grade
    is_label: bool
    model: str
    outlook: OutlookUse
    note: str | None
    days: list[StoredDayAhead]
    record: list[StoredScore]


class StoredOutlook(Struct):
    issued: float
    days: dict[date, dict[str, float]]
    recent: dict[str, float]


class StoredPending(Struct):
    day: date
    lead: int
    grade: Grade
    level: int
    chances: list[float]
    persistence: int


class StoredRecord(Struct):
    pending: list[StoredPending]
    totals: dict[int, dict[int, list[float]]]


class StoredOpenDay(Struct, array_like=True):
    day: date
    lead: int
    location: float
    spread: float
    correction: float
    row: bytes


class StoredLearner(Struct):
    """Bytes are little-endian float32 numbers, and each pair is a fading total with its weight."""

    sums: bytes
    open_days: list[StoredOpenDay]
    errors: tuple[float, float]
    level: tuple[float, float]
    cams_offset: tuple[float, float]


class StoredForecast(Struct):
    daily: StoredDaily | None
    next_try: int
    outlook: StoredOutlook | None
    record: StoredRecord
    learner: StoredLearner | None = None
    has_hourly: bool = False
    moved: int = 0


def dump(state: ForecastState) -> StoredForecast:
    """Return the stored form of a forecaster's state."""
    outlook, record = state.outlook, state.record
    pending = [
        StoredPending(each.day, each.lead, each.grade, each.level, each.chances, each.persistence)
        for each in record.pending
    ]
    return StoredForecast(
        daily=_dump_daily(state.daily) if state.daily else None,
        next_try=state.next_try,
        outlook=StoredOutlook(outlook.issued, outlook.days, outlook.recent) if outlook else None,
        record=StoredRecord(pending, record.totals),
        learner=_dump_learner(state.learner),
        has_hourly=state.has_hourly,
        moved=state.moved,
    )


def load(stored: StoredForecast) -> ForecastState:
    """Return the state that `dump` stored."""
    outlook, record = stored.outlook, stored.record
    pending = [
        Pending(each.day, each.lead, each.grade, each.level, each.chances, each.persistence)
        for each in record.pending
    ]
    return ForecastState(
        daily=_load_daily(stored.daily) if stored.daily else None,
        next_try=stored.next_try,
        outlook=Outlook(outlook.issued, outlook.days, outlook.recent) if outlook else None,
        record=Record(pending, record.totals),
        learner=_load_learner(stored.learner) if stored.learner else Learner(),
        has_hourly=stored.has_hourly,
        moved=stored.moved,
    )


def _dump_learner(learner: Learner) -> StoredLearner:
    means = learner.errors, learner.level, learner.cams_offset
    open_days = [StoredOpenDay(*day) for day in learner.open_days]
    return StoredLearner(learner.sums, open_days, *((mean.total, mean.weight) for mean in means))


def _load_learner(stored: StoredLearner) -> Learner:
    """Return the stored learner, or a new one if its numbers are not those of today's correction."""
    open_days = [OpenDay(*structs.astuple(day)) for day in stored.open_days]
    means = (FadingMean(*pair) for pair in (stored.errors, stored.level, stored.cams_offset))
    learner = Learner(stored.sums, open_days, *means)
    return learner if learner.is_sound() else Learner()


def _dump_daily(daily: DailyForecast) -> StoredDaily:
    return StoredDaily(
        *(daily.issued, daily.valid_until, daily.scale, daily.grade, daily.is_label),
        *(daily.model, daily.outlook, daily.note),
        days=[StoredDayAhead(*day) for day in daily.days],
        record=[StoredScore(*score) for score in daily.record],
    )


def _load_daily(daily: StoredDaily) -> DailyForecast:
    days = [
        DayAhead(
            day.date,
            day.lead,
            day.level,
            day.top_level,
            day.chances,
            day.chance_polluted,
            day.pm25 and Figure(*day.pm25),
            day.primary,
        )
        for day in daily.days
    ]
    return DailyForecast(
        *(daily.issued, daily.valid_until, daily.scale, daily.grade, daily.is_label),
        *(daily.model, daily.outlook, daily.note),
        days=days,
        record=[LeadScore(*structs.astuple(score)) for score in daily.record],
    )


class _ReleasedDay(Struct):
    date: date
    lead: int
    level: int
    category_english: str
    probabilities: list[float]
    chance_polluted: float
    pm25: float | None
    pm25_low: float | None
    pm25_high: float | None
    primary: str | None


class _ReleasedMessage(Struct):
    kind: str
    issued: datetime
    valid_until: datetime
    scale: str
    grade: Grade
    model: str
    outlook: OutlookUse
    note: str | None
    days: list[_ReleasedDay]
    record: list[StoredScore]


class _ReleasedForecaster(Struct):
    message: _ReleasedMessage | None
    next_try: int
    outlook: StoredOutlook | None
    record: StoredRecord


def from_version_1(text: str | bytes) -> StoredForecast:
    """Convert the `forecaster` row of a version 1 store's `memories`. Damaged JSON raises ValueError."""
    old = json.decode(text, type=_ReleasedForecaster)
    daily = _released_daily(old.message) if old.message else None
    return StoredForecast(daily, old.next_try, old.outlook, old.record)


def _released_daily(message: _ReleasedMessage) -> StoredDaily:
    return StoredDaily(
        issued=int(message.issued.timestamp()),
        valid_until=int(message.valid_until.timestamp()),
        scale=message.scale,
        grade=message.grade,
        is_label=message.kind == "label",
        model=message.model,
        outlook=message.outlook,
        note=message.note,
        days=[_released_day(day) for day in message.days],
        record=message.record,
    )


def _released_day(day: _ReleasedDay) -> StoredDayAhead:
    top_level = day.level + day.category_english.count(" / ")
    pm25 = None if day.pm25 is None else (day.pm25, day.pm25_low or 0.0, day.pm25_high or 0.0)
    return StoredDayAhead(
        day.date, day.lead, day.level, top_level, day.probabilities, day.chance_polluted, pm25, day.primary
    )
