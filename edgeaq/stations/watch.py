"""What a household needs to know of one station now: its air, its coming days and its alerts."""

from collections.abc import Iterable, Sequence
from datetime import date, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

from edgeaq.errors import Fault
from edgeaq.quantities import Values
from edgeaq.scales import Scale
from edgeaq.stations.airing import OutdoorAir, WindowHint, window_hint
from edgeaq.stations.alerts import ALERT_LEVEL, Alarm, Alert, ExpectedDay
from edgeaq.stations.recent_air import RecentAir
from edgeaq.times import MINUTE, local_date

REFRESH_AFTER = 10 * MINUTE
MOVED_AFTER = 3 * MINUTE  # the earliest refresh, for values that have moved
# The other quantities that are shown, each with the change that is worth a message: in its unit, and in
# proportion to its size. Both must be exceeded.
SHOWN = {"pm10": (10.0, 0.3), "temperature": (0.5, 0.0), "humidity": (3.0, 0.0)}
PM25_MOVE = (3.0, 0.2)
ONE_DAY = timedelta(1)


class Conditions(NamedTuple):
    """The event of a station's present air. Without a fresh reading, it holds no measured value."""

    time: float  # of the latest reading
    expires: float
    is_connected: bool
    pm25: float | None
    pm25_raw: float | None
    values: Values  # those of SHOWN
    figure: float | None
    level: int | None
    window: WindowHint | None
    today: ExpectedDay | None
    tomorrow: ExpectedDay | None


class ActiveAlerts(NamedTuple):
    """The event of a change in a station's alerts. An empty list is the all-clear."""

    alerts: list[Alert]


class Watch:
    """Follows one station. Readings cost it little, as its decisions are made in `review`."""

    def __init__(self, scale: Scale, zone: ZoneInfo, alert_level: int = ALERT_LEVEL) -> None:
        self.scale, self.zone, self.alert_level = scale, zone, alert_level
        self.air = RecentAir()
        self.alarm = Alarm()
        self.days: dict[date, ExpectedDay] = {}
        self.first_day: date | None = None  # the first day ahead in the latest forecast
        self.quantities: frozenset[str] = frozenset()  # those of SHOWN that the station has ever had
        self._gone_at: float | None = None  # the latest reading's time when the device's last will came
        self._told: Conditions | None = None
        self._told_at = 0.0
        self._told_alerts: list[Alert] | None = None

    def configure(self, scale: Scale, zone: ZoneInfo, alert_level: int) -> None:
        """Go on under other settings. Levels and forecasts of another scale are dropped."""
        if scale is not self.scale:
            self.air.figure = self.air.level = self.first_day = None
            self.days = {}
            self.alarm.active.pop("pm25", None)
        self.scale, self.zone, self.alert_level = scale, zone, alert_level

    def hear(
        self, time: float, arrived: float, pm25: float | None, pm25_raw: float | None, values: Values
    ) -> bool:
        """Take a reading as `RecentAir.hear` does, and tell whether a review is due at once."""
        air = self.air
        is_sample = air.hear(time, arrived, pm25, pm25_raw, values)
        if self._gone_at is not None and time > self._gone_at:
            self._gone_at = None
            return True
        return is_sample and air.has_left_level(self.scale)

    def hear_will(self, is_online: bool) -> None:
        """Take the device's own word on its connection. Its next reading shows it online too."""
        self._gone_at = None if is_online else self.air.time

    def expect(self, issued: date, days: Iterable[ExpectedDay]) -> None:
        """Take the days of a forecast issued on that local date, or none if it is withdrawn."""
        days = list(days)
        kept = {issued: self.days[issued]} if days and issued in self.days else {}
        self.days = kept | {each.day: each for each in days}
        self.first_day = min((each.day for each in days if each.day > issued), default=None)

    def retell(self) -> None:
        """Have the next review give both events, as a broker may have forgotten them."""
        self._told = self._told_alerts = None

    def review(
        self, now: float, patience: float, faults: Sequence[Fault], outdoor: OutdoorAir | None = None
    ) -> list[Conditions | ActiveAlerts]:
        """Return the events that are due. Call it every minute, and when `hear` asks for it.

        `patience` is the silence, in seconds, after which the station's last reading is stale.
        `outdoor` is the present air beside an indoor station.
        """
        air, alarm, today = self.air, self.alarm, local_date(now, self.zone)
        air.settle(now, patience, self.scale)
        ahead = self.days.get(self.first_day) if self.first_day and self.first_day >= today else None
        alarm.judge_air(now, air, self.scale, self.alert_level)
        alarm.judge_forecast(now, ahead, self.alert_level)
        alarm.judge_faults(now, faults, air.time)
        events: list[Conditions | ActiveAlerts] = []
        conditions = self._conditions(now, patience, today, outdoor)
        if air.time and self._is_news(conditions, now):
            self._told, self._told_at = conditions, now
            events.append(conditions)
        if (alerts := list(alarm.active.values())) != self._told_alerts:
            self._told_alerts = alerts
            events.append(ActiveAlerts(alerts))
        return events

    def _conditions(self, now: float, patience: float, today: date, outdoor: OutdoorAir | None) -> Conditions:
        air, last_hint = self.air, self._told.window if self._told else None
        values = {name: air.values[name] for name in SHOWN if name in air.values}
        if not self.quantities.issuperset(values):
            self.quantities = self.quantities.union(values)
        stale_at = max(air.time, air.live_at) + patience
        is_fresh = now < stale_at
        return Conditions(
            time=air.time,
            expires=stale_at + REFRESH_AFTER if is_fresh else stale_at,
            is_connected=self._gone_at is None,
            pm25=air.pm25 if is_fresh else None,
            pm25_raw=air.pm25_raw if is_fresh else None,
            values=values if is_fresh else {},
            figure=air.figure,
            level=air.level,
            window=window_hint(air.figure, outdoor, last_hint)
            if outdoor and air.figure is not None
            else None,
            today=self.days.get(today),
            tomorrow=self.days.get(today + ONE_DAY),
        )

    def _is_news(self, new: Conditions, now: float) -> bool:
        told, age = self._told, abs(now - self._told_at)
        if told is None or _gist(new) != _gist(told):
            return True
        if new.time == told.time or new.pm25_raw is None or age < MOVED_AFTER:
            return False
        return (
            age >= REFRESH_AFTER
            or _has_moved(told.figure, new.figure, *PM25_MOVE)
            or any(_has_moved(told.values.get(name), new.values.get(name), *SHOWN[name]) for name in SHOWN)
        )


def _gist(conditions: Conditions) -> object:
    """Return the part of the conditions in which any change is told at once."""
    return (
        conditions.level,
        conditions.is_connected,
        conditions.pm25_raw is None,
        conditions.window and conditions.window.advice,
        conditions.today,
        conditions.tomorrow,
    )


def _has_moved(old: float | None, new: float | None, amount: float, share: float) -> bool:
    if old is None or new is None:
        return old is not new
    return abs(new - old) > max(amount, share * old)
