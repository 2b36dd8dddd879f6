"""The stored form of a station's watch: its last minutes, its coming days and its alerts."""

from datetime import date
from zoneinfo import ZoneInfo

from msgspec import Struct
from msgspec.structs import asdict

from edgeaq.scales import SCALES
from edgeaq.stations.alerts import Alarm, Alert, AlertKind, ExpectedDay
from edgeaq.stations.recent_air import RecentAir
from edgeaq.stations.watch import SHOWN, Watch

VERSION = 1


class StoredAir(Struct):
    time: float
    pm25: float | None
    pm25_raw: float | None
    values: dict[str, float]
    starts: list[float]
    samples: list[float]
    delay: float
    is_live: bool
    live_at: float


class StoredDay(Struct):
    day: date
    level: int
    chances: list[float]
    pm25: float | None


class StoredAlert(Struct):
    kind: AlertKind
    subject: str
    since: float
    level: int | None
    pm25: float | None
    chance: float | None
    reason: str | None
    seen: float


class StoredWatch(Struct):
    scale: str
    air: StoredAir
    quantities: list[str]
    days: list[StoredDay]
    first_day: date | None
    alerts: list[StoredAlert]
    cleared: dict[str, float]
    near_at: float


def dump(watch: Watch) -> StoredWatch:
    air, alarm = watch.air, watch.alarm
    return StoredWatch(
        scale=watch.scale.name,
        air=StoredAir(
            time=air.time,
            pm25=air.pm25,
            pm25_raw=air.pm25_raw,
            values={name: air.values[name] for name in SHOWN if name in air.values},
            starts=air.starts.copy(),
            samples=air.samples.copy(),
            delay=air.delay,
            is_live=air.is_live,
            live_at=air.live_at,
        ),
        quantities=sorted(watch.quantities),
        days=[StoredDay(each.day, each.level, list(each.chances), each.pm25) for each in watch.days.values()],
        first_day=watch.first_day,
        alerts=[_dump_alert(alert, alarm) for alert in alarm.active.values()],
        cleared=alarm.cleared.copy(),
        near_at=alarm.near_at,
    )


def load(stored: StoredWatch) -> Watch:
    """Return the watch, which `Watch.configure` must then give the station's present settings."""
    watch = Watch(SCALES[stored.scale], ZoneInfo("UTC"))
    watch.air = RecentAir(**asdict(stored.air))
    watch.alarm = Alarm(
        active={each.subject: _load_alert(each) for each in stored.alerts},
        seen={each.subject: each.seen for each in stored.alerts if each.kind != "forecast"},
        cleared=stored.cleared,
        near_at=stored.near_at,
    )
    watch.quantities = frozenset(stored.quantities)
    watch.days = {
        each.day: ExpectedDay(each.day, each.level, each.chances, each.pm25) for each in stored.days
    }
    watch.first_day = stored.first_day
    return watch


def _dump_alert(alert: Alert, alarm: Alarm) -> StoredAlert:
    seen = alarm.seen.get(alert.subject, alert.since)
    return StoredAlert(
        alert.kind, alert.subject, alert.since, alert.level, alert.pm25, alert.chance, alert.reason, seen
    )


def _load_alert(stored: StoredAlert) -> Alert:
    return Alert(
        stored.kind, stored.subject, stored.since, stored.level, stored.pm25, stored.chance, stored.reason
    )
