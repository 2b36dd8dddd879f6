"""The message that tells a station's condition."""

from typing import Literal

from typing_extensions import TypedDict

from edgeaq.calibration.nearby import CalibrationSummary
from edgeaq.errors import Fault
from edgeaq.messages.topics import Topics
from edgeaq.stations.events import Health
from edgeaq.stations.profile import Profile
from edgeaq.times import iso


class HealthMessage(TypedDict):
    """One station's condition. It is sent when that changes, and every five minutes while readings come."""

    station: str
    state: Literal["online", "silent"]
    last_seen: str
    model: str | None
    faults: list[Fault]
    calibration: CalibrationSummary | None
    """What it has learnt from the monitors nearby. Null unless it is calibrated from them."""
    daemon: str
    """The daemon that serves it. While that one is offline, this message is not kept up."""


def health_message(station: str, health: Health, profile: Profile, topics: Topics) -> HealthMessage:
    return HealthMessage(
        station=station,
        state="silent" if health.is_silent else "online",
        last_seen=iso(health.last_seen // 1, profile.zone),
        model=health.model,
        faults=health.faults,
        calibration=health.calibration,
        daemon=topics.daemon,
    )
