"""How each station and the installation stand at one moment. The pages, API and metrics show this."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date, datetime
from functools import cached_property
from typing import Literal, NamedTuple
from zoneinfo import ZoneInfo

from edgeaq.config.sections import Config, StationSettings
from edgeaq.errors import Fault
from edgeaq.readings.arrival import CLOCK_SLACK
from edgeaq.scales import SCALES, Scale
from edgeaq.times import HOUR, MINUTE, local, local_date
from edgeaq.web.connection import BrokerConnection
from edgeaq.web.forwarding import Forwarder
from edgeaq.web.history import Past, open_past
from edgeaq.web.live import Latest, Live
from edgeaq.web.polling import Poller
from edgeaq.web.received import (
    ReceivedAlert,
    ReceivedDay,
    ReceivedForecast,
    ReceivedHour,
    ReceivedIndex,
    ReceivedNow,
    ReceivedReading,
)

FRESH_FOR = 15 * MINUTE  # or for longer, while the daemon vouches for a station that sends seldom
OVERDUE_AFTER = HOUR  # past the time when a new forecast was due

_one_at_a_time = threading.Lock()  # two pages at once would take twice the memory, and be no quicker

# Stale: its last value is too old, but the daemon has not called it silent. Retired: only its hours are left.
StationState = Literal["online", "stale", "silent", "offline", "retired"]


class WebParts(NamedTuple):
    """The long-lived objects of the process."""

    config: Config
    live: Live
    connection: BrokerConnection
    forwarder: Forwarder
    pollers: list[Poller]


class Overview:
    """It lasts for one request."""

    def __init__(self, parts: WebParts, past: Past, now: float) -> None:
        self.config, self.parts, self.past, self.now = parts.config, parts, past, now
        self.scale: Scale = SCALES[self.config.scale]
        self.zone = ZoneInfo(self.config.timezone)
        self.is_broker_up = parts.connection.is_up
        self.daemon = parts.live.daemons.get(self.config.topics.daemon)
        self.is_daemon_up = self.is_kept_up_by(self.config.topics.daemon)
        heard = dict(parts.live.stations)
        self.stations = {
            name: StationView(name, heard.get(name) or Latest(), self)
            for name in sorted(heard.keys() | past.extents.keys())
            if not (name in self.config.station and self.config.station[name].ignore)
        }

    def is_kept_up_by(self, daemon: str) -> bool:
        return self.is_broker_up and self.parts.live.is_online(daemon)

    @property
    def served(self) -> list["StationView"]:
        return [station for station in self.stations.values() if station.state != "retired"]

    @property
    def faults(self) -> list[Fault]:
        """Those of the daemon and of this process."""
        polling = [fault for poller in self.parts.pollers for fault in poller.faults]
        daemon = self.daemon.faults if self.daemon and self.is_daemon_up else []
        return [*daemon, *self.parts.forwarder.faults, *self.past.faults, *polling]

    @property
    def held(self) -> int:
        """The number of readings of HTTP devices that wait on disk."""
        return sum(self.parts.forwarder.held.counts.values())


@contextmanager
def open_overview(parts: WebParts) -> Iterator[Overview]:
    with _one_at_a_time, open_past(parts.config.state_dir) as past:
        overview = Overview(parts, past, time.time())
        try:
            yield overview
        finally:
            overview.stations.clear()  # they refer back to it, and would wait for the garbage collector


@dataclass
class StationView:
    """One station. Whatever has expired is None or empty here, but for `reading`, which is the last one."""

    name: str
    latest: Latest
    overview: Overview

    @cached_property
    def settings(self) -> StationSettings:
        config, key = self.overview.config, self.overview.past.sources.get(self.name)
        return config.settings(config.source_of(key) if key else config.source[0], self.name)

    @cached_property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(str(self.settings.timezone))

    @cached_property
    def today(self) -> date:
        return local_date(self.overview.now, self.zone)

    @property
    def title(self) -> str:
        return self.settings.display_name or self.name

    @cached_property
    def reading(self) -> ReceivedReading | None:
        """Readings are not retained, so after a restart the one in the `now` message serves."""
        reading, now = self.latest.reading, self.latest.now
        if (
            now
            and now.pm25_raw is not None
            and (not reading or reading.time.timestamp() + 1 < now.time.timestamp())
        ):
            return ReceivedReading(now.time, now.pm25, pm25_raw=now.pm25_raw)
        return reading

    @property
    def last_seen(self) -> datetime | None:
        """The time of the last reading, as near as it is known."""
        if heard := self.reading or self.latest.now:
            return heard.time
        if self.latest.health:
            return self.latest.health.last_seen
        extent = self.overview.past.extents.get(self.name)
        return local(min(extent.last + HOUR, self.overview.now), self.zone) if extent else None

    @cached_property
    def state(self) -> StationState:
        overview, health, now = self.overview, self.latest.health, self.latest.now
        if now and now.device == "offline":
            return "offline"
        if not self.reading:
            if health:
                return "silent" if health.state == "silent" else "stale"
            is_served = self.name in overview.past.sources or not overview.is_daemon_up
            return "stale" if is_served else "retired"
        if (age := overview.now - self.reading.time.timestamp()) <= FRESH_FOR:
            return "online" if age >= -CLOCK_SLACK else "stale"
        if health and health.state == "silent":
            return "silent"
        is_vouched_for = health and overview.is_kept_up_by(health.daemon) and self._unexpired_now
        return "online" if is_vouched_for else "stale"

    @property
    def is_fresh(self) -> bool:
        return self.state == "online"

    @property
    def pm25(self) -> float | None:
        """The latest value, while it is fresh."""
        return self.reading.pm25 if self.reading and self.is_fresh else None

    @property
    def is_saturated(self) -> bool:
        """Whether the sensor is at its full scale, so that `pm25` is only a lower bound."""
        return self.reading is not None and "saturated" in self.reading.flags

    @cached_property
    def conditions(self) -> ReceivedNow | None:
        return self._unexpired_now if self.is_fresh else None

    @cached_property
    def level(self) -> int | None:
        """That of the last minutes. Until the daemon has told it, it is that of the latest value."""
        if self.pm25 is None:
            return None
        return (self.conditions and self.conditions.level) or self.overview.scale.pm25_level(self.pm25)

    @property
    def model(self) -> str | None:
        return self.latest.health.model if self.latest.health else None

    @property
    def faults(self) -> list[Fault]:
        return self.latest.health.faults if self.latest.health else []

    @property
    def alerts(self) -> list[ReceivedAlert]:
        return self.latest.alert.active if self.latest.alert else []

    @property
    def needs_attention(self) -> bool:
        return self.state != "retired" and (self.pm25 is None or bool(self.faults))

    @property
    def index(self) -> ReceivedIndex | None:
        index = self.latest.index
        is_current = index and self.overview.now < index.valid_until.timestamp()
        return index if index and is_current and index.scale == self.overview.scale.name else None

    @property
    def forecast(self) -> ReceivedForecast | None:
        forecast = self.latest.forecast
        is_current = forecast and self._is_current(forecast.valid_until.timestamp(), forecast.scale)
        return forecast if is_current else None

    @property
    def days_ahead(self) -> list[ReceivedDay]:
        return [day for day in self.forecast.days if day.date >= self.today] if self.forecast else []

    @property
    def hours_ahead(self) -> list[ReceivedHour]:
        hourly = self.latest.hourly
        if not hourly or not self._is_current(hourly.valid_until.timestamp()):
            return []
        return [hour for hour in hourly.hours if hour.time.timestamp() + HOUR > self.overview.now]

    @cached_property
    def trend(self) -> float | None:
        """The change from the hour that began two to three hours ago, to the median of the last minutes."""
        now = self.overview.now
        earlier = self.overview.past.pm25(self.name, now - 3 * HOUR, now - 2 * HOUR)
        if self.pm25 is None or not earlier:
            return None
        recent = self.conditions.pm25_recent if self.conditions else None
        return (self.pm25 if recent is None else recent) - earlier.popitem()[1]

    @cached_property
    def uptime(self) -> float | None:
        return self.overview.past.uptime(self.name, self.overview.now)

    @property
    def _unexpired_now(self) -> ReceivedNow | None:
        now = self.latest.now
        return (
            now if now and now.pm25_raw is not None and self.overview.now < now.expires.timestamp() else None
        )

    def _is_current(self, due: float, scale: str | None = None) -> bool:
        return self.overview.now < due + OVERDUE_AFTER and scale in (None, self.overview.scale.name)
