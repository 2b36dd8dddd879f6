"""What a config comes to for the core: how each station is served, and the limits of the fleet."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import NamedTuple
from zoneinfo import ZoneInfo

from edgeaq.calibration.methods import UNCALIBRATED, Calibration
from edgeaq.errors import Fault
from edgeaq.forecast import ISSUE_HOUR, ForecastModel
from edgeaq.places import Place
from edgeaq.readings.arrival import MAX_BACKLOG
from edgeaq.readings.joining import MAX_AGE
from edgeaq.readings.marks import UNMARKED, StationMarks
from edgeaq.scales import Scale
from edgeaq.stations.alerts import ALERT_LEVEL

MAX_STATIONS = 2000


@dataclass(frozen=True, slots=True)
class Profile:
    """How one station is served."""

    zone: ZoneInfo
    scale: Scale
    calibrations: tuple[Calibration, ...] = (UNCALIBRATED,)  # that of PM2.5 first
    forecast: ForecastModel | None = None  # None is the shipped model
    issue_hour: int = ISSUE_HOUR
    trusted: tuple[str, ...] = ()  # pollutants that need no calibration to set a grade
    follows: bool = False  # a reference beside it
    is_auto: bool = False  # calibrated from the monitors nearby
    outlook: str | None = None  # the name of the weather outlook for its place
    max_age: float = MAX_AGE
    place: Place | None = None
    is_indoors: bool = False
    display_name: str | None = None
    alert_level: int = ALERT_LEVEL
    marks: StationMarks = UNMARKED
    faults: tuple[Fault, ...] = ()  # of its model files


class MonitorChoice(NamedTuple):
    per_station: int
    pinned: Collection[str] = ()
    excluded: Collection[str] = ()


@dataclass(frozen=True)
class Plan:
    """How the fleet is served."""

    profile_of: Callable[[str, str], Profile]  # by a source's key and a station's name
    listed: Collection[str] = ()  # the stations that the config names
    ignored: Collection[str] = ()
    max_backlog: float = MAX_BACKLOG
    max_stations: int = MAX_STATIONS
    monitors: MonitorChoice | None = None  # None if the config asks for no monitors
