"""What the core tells of a station, besides the answers to its readings."""

from typing import NamedTuple

from edgeaq.calibration.nearby import CalibrationSummary
from edgeaq.errors import Fault
from edgeaq.forecast import Forecast
from edgeaq.stations.index import Indices
from edgeaq.stations.watch import ActiveAlerts, Conditions


class Health(NamedTuple):
    last_seen: float
    is_silent: bool
    model: str | None  # what calibrated its newest reading
    faults: list[Fault]
    calibration: CalibrationSummary | None  # if it learns from monitors nearby


Event = Indices | Forecast | Conditions | ActiveAlerts | Health
