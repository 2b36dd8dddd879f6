"""The message on a station's `alert` topic."""

from datetime import date
from zoneinfo import ZoneInfo

from typing_extensions import TypedDict

from edgeaq.messages.now import advice_for, rounded
from edgeaq.scales import Scale
from edgeaq.stations.alerts import Alert, AlertKind
from edgeaq.stations.watch import ActiveAlerts
from edgeaq.times import iso


class AlertEntry(TypedDict):
    """One alert. Its kind, subject and start identify it for as long as it lasts."""

    kind: AlertKind
    subject: str
    """`pm25` for the air, the date for a forecast, and the flag for a fault."""
    since: str
    level: int | None
    """The highest level that the air has reached, or the level that the day is likely to reach."""
    category: str | None
    pm25: float | None
    """µg/m³: the figure at which the air reached that level, or the day's expected one."""
    chance: float | None
    """That the forecast day reaches the level."""
    text: str
    """What has happened and what to do, for people."""


class AlertMessage(TypedDict):
    """A station's alerts. It is sent when one is raised, heightened or cleared."""

    station: str
    active: list[AlertEntry]
    """Empty when all is well."""


def alert_message(
    station: str, event: ActiveAlerts, scale: Scale, zone: ZoneInfo, is_indoor: bool
) -> AlertMessage:
    entries = [
        AlertEntry(
            kind=alert.kind,
            subject=alert.subject,
            since=iso(alert.since // 1, zone),
            level=alert.level,
            category=scale.categories[alert.level - 1].name if alert.level else None,
            pm25=rounded(alert.pm25),
            chance=rounded(alert.chance),
            text=_text(alert, scale, is_indoor),
        )
        for alert in event.alerts
    ]
    return AlertMessage(station=station, active=entries)


def _text(alert: Alert, scale: Scale, is_indoor: bool) -> str:
    if alert.level is None:
        reason = alert.reason or alert.subject
        return f"{reason[0].upper()}{reason[1:]}."
    category, advice = scale.categories[alert.level - 1].english, advice_for(alert.level, scale, is_indoor)
    if alert.kind == "air":
        return f"PM2.5 reached {alert.pm25:.1f} µg/m³, which is “{category}”. {advice}"
    day = date.fromisoformat(alert.subject)
    figure = "The worst hour of" if grades_worst_hour(scale) else "The air on"
    return (
        f"{figure} {day:%A} {day.day} {day:%B} will probably be “{category}” or worse "
        f"(a chance of {alert.chance:.0%}). {advice}"
    )


def grades_worst_hour(scale: Scale) -> bool:
    """Tell whether the scale grades a day's PM2.5 by its worst hour, rather than by its mean."""
    return scale.daily_windows["pm25"][0] == "1h"
