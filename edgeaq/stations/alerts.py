"""When a station's alerts are raised and cleared."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from typing import Literal, NamedTuple

from edgeaq.errors import Fault
from edgeaq.scales import Scale
from edgeaq.stations.recent_air import CLEARLY_UNDER, RecentAir
from edgeaq.times import HOUR, MINUTE

AlertKind = Literal["air", "forecast", "fault"]

ALERT_LEVEL = 3  # on every scale, the first level at which sensitive people are advised to take care
LIKELY = 0.5  # the chance that raises a forecast alert
STILL_LIKELY = 0.35  # and the chance that keeps it, when the same day is forecast again
CLEAR_AFTER = 15 * MINUTE
RELAPSE = HOUR  # an alert that returns within this time takes as long to clear
NARROW_CLEAR_AFTER = 2 * HOUR  # for air that stays only just under the level
FAULT_AFTER = 10 * MINUTE
ABSENCE_AFTER = 2 * MINUTE  # an absence has lasted already; this only lets waiting readings come in

# While readings are absent, nothing is known of the station's other faults.
ABSENCES = frozenset({"silent", "pm_missing"})
# These tell of the weather, of one reading, of the user's own mark, or more of another fault.
NO_ALERT = frozenset({"likely_fog", "late", "struck_out", "channel_a_suspect", "channel_b_suspect"})


class ExpectedDay(NamedTuple):
    """What a station's forecast says of one local day."""

    day: date
    level: int
    chances: Sequence[float]  # of levels 1 to 6
    pm25: float | None


@dataclass(frozen=True, slots=True)
class Alert:
    kind: AlertKind
    subject: str  # `pm25`, the forecast's date, or the fault's flag
    since: float
    level: int | None = None  # the highest that the air has reached, or the one that is likely to be reached
    pm25: float | None = None  # the figure at which the air reached that level, or the expected one
    chance: float | None = None
    reason: str | None = None  # of a fault


@dataclass(slots=True)
class Alarm:
    """One station's alerts. Each mapping is by an alert's subject."""

    active: dict[str, Alert] = field(default_factory=dict)
    seen: dict[str, float] = field(default_factory=dict)  # when an active alert's cause was last present
    cleared: dict[str, float] = field(default_factory=dict)  # when an alert of that subject last ended
    pending: dict[str, tuple[float, float]] = field(default_factory=dict)  # a new fault's time and reading
    near_at: float = 0.0  # when the air was last anything but clearly under the level

    def judge_air(self, now: float, air: RecentAir, scale: Scale, alert_level: int) -> None:
        """Raise, heighten or clear the alert on the air. Unknown air changes nothing."""
        if air.figure is None or air.level is None:
            return
        alert = self.active.get("pm25")
        if air.figure >= CLEARLY_UNDER * scale.pm25_edges[alert_level - 2]:
            self.near_at = now
        if air.level >= alert_level:
            level = air.confirmed_level(scale) or 0
            if alert is None and level >= alert_level:
                alert = self.active["pm25"] = Alert("air", "pm25", now, air.level, air.figure)
            elif alert and level > (alert.level or 0):
                self.active["pm25"] = replace(alert, level=air.level, pm25=air.figure)
            if alert:
                self.seen["pm25"] = now
        elif alert and (
            now >= self.near_at + self._calm_needed(alert) or now >= self.seen["pm25"] + NARROW_CLEAR_AFTER
        ):
            self._clear(alert, now)

    def judge_forecast(self, now: float, expected: ExpectedDay | None, alert_level: int) -> None:
        """Keep an alert for the first day ahead while that is likely to reach the level."""
        subject = expected.day.isoformat() if expected else None
        chance = sum(expected.chances[alert_level - 1 :]) if expected else 0.0
        for alert in self._of_kind("forecast"):
            if alert.subject != subject or chance < STILL_LIKELY:
                del self.active[alert.subject]
        if expected and subject and chance >= LIKELY and subject not in self.active:
            self.active[subject] = Alert("forecast", subject, now, alert_level, expected.pm25, chance)

    def judge_faults(self, now: float, faults: Sequence[Fault], reading_time: float) -> None:
        """Raise an alert for each fault that has lasted, and clear those whose fault has stayed away.

        `reading_time` is that of the station's latest reading: a fault must outlast the one that showed it.
        """
        reasons = {fault["flag"]: fault["reason"] for fault in faults if fault["flag"] not in NO_ALERT}
        self.pending = {flag: self.pending.get(flag, (now, reading_time)) for flag in reasons}
        for flag, (first, first_reading) in self.pending.items():
            if flag in ABSENCES:
                has_lasted = now >= first + ABSENCE_AFTER
            else:
                has_lasted = now >= first + FAULT_AFTER and reading_time != first_reading
            if has_lasted and flag not in self.active:
                self.active[flag] = Alert("fault", flag, now, reason=reasons[flag])
        is_absent = not ABSENCES.isdisjoint(reasons)
        for alert in self._of_kind("fault"):
            if alert.subject in reasons or (is_absent and alert.subject not in ABSENCES):
                self.seen[alert.subject] = now
            elif now >= self.seen[alert.subject] + self._calm_needed(alert):
                self._clear(alert, now)

    def _of_kind(self, kind: AlertKind) -> list[Alert]:
        return [alert for alert in self.active.values() if alert.kind == kind]

    def _calm_needed(self, alert: Alert) -> float:
        cleared = self.cleared.get(alert.subject)
        return RELAPSE if cleared is not None and alert.since < cleared + RELAPSE else CLEAR_AFTER

    def _clear(self, alert: Alert, now: float) -> None:
        del self.active[alert.subject], self.seen[alert.subject]
        self.cleared[alert.subject] = now
