"""OpenAQ's API, version 3 (docs.openaq.org), which relays the monitors of most countries."""

import time
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from typing import Annotated, Generic
from zoneinfo import ZoneInfo

from msgspec import Meta, Struct

from edgeaq.calibration.monitors import Monitor
from edgeaq.places import Place
from edgeaq.providers.http import ServiceError, fetch, seconds_to_wait
from edgeaq.providers.network import Content, Hours, Listing, MonitorNetwork, UnfitMonitor
from edgeaq.times import HOUR, iso

PM25 = 2  # OpenAQ's id for PM2.5 in µg/m³
RADIUS = 25_000  # metres, the most that it takes
PAGE_ROWS, MAX_PAGES = 1000, 10
PATIENCE = 90.0  # seconds. Its limit of 60 requests starts afresh each minute.


class _Moment(Struct):
    utc: Annotated[datetime, Meta(tz=True)]


class _Coordinates(Struct):
    latitude: float | None = None
    longitude: float | None = None


class _Agency(Struct):
    name: str = ""


class _Parameter(Struct):
    id: int


class _Sensor(Struct):
    id: int
    parameter: _Parameter


class _Location(Struct, rename="camel"):
    id: int
    coordinates: _Coordinates
    sensors: list[_Sensor]
    name: str | None = None
    provider: _Agency | None = None
    datetime_last: _Moment | None = None


class _Period(Struct, rename="camel"):
    datetime_from: _Moment


class _Coverage(Struct, rename="camel"):
    observed_interval: Annotated[str, Meta(pattern=r"^\d{1,6}:\d\d:\d\d$")]


class _Mean(Struct):
    value: float | None
    period: _Period


class _Measurement(Struct):
    coverage: _Coverage | None = None


class _Page(Struct, Generic[Content]):
    results: list[Content]


class OpenAq(MonitorNetwork):
    name, title, default_url = "openaq", "OpenAQ", "https://api.openaq.org/v3"
    needs_key = True

    def __init__(self, url: str | None = None, key: str = "") -> None:
        super().__init__(url, key)
        self._sensors: dict[str, list[int]] = {}  # of PM2.5, by monitor, the newest first
        self._pause = 0.0

    def listings(self, place: Place, time: int) -> list[Listing]:
        query = {"coordinates": f"{place.latitude},{place.longitude}", "radius": RADIUS, "monitor": "true"}
        found = []
        for site in self._rows("locations", query | {"parameters_id": PM25}, _Location):
            latitude, longitude = site.coordinates.latitude, site.coordinates.longitude
            if latitude is None or longitude is None or site.datetime_last is None:
                continue
            identity = f"{self.name}-{site.id}"
            credit = f"{site.provider.name}, through OpenAQ" if site.provider else "OpenAQ"
            monitor = Monitor(identity, site.name or identity, Place(latitude, longitude), credit)
            sensors = (sensor.id for sensor in site.sensors if sensor.parameter.id == PM25)
            self._sensors[identity] = sorted(sensors, reverse=True)
            found.append(Listing(monitor, int(site.datetime_last.utc.timestamp())))
        return found

    def hours(self, monitor: Monitor, starts: Sequence[int]) -> Hours:
        """A site may list retired instruments and daily samplers beside its hourly one."""
        # It selects hours by their end: from < end <= to.
        period = {"datetime_from": _stamp(starts[0]), "datetime_to": _stamp(starts[-1] + HOUR)}
        has_long_means = False
        for sensor in self._sensors[monitor.id]:
            means = self._rows(f"sensors/{sensor}/hours", period, _Mean)
            hours = {int(mean.period.datetime_from.utc.timestamp()): mean.value for mean in means}
            if any(value is not None for value in hours.values()):
                if self._is_hourly(sensor, period):
                    return hours
                has_long_means = True
        if has_long_means:
            raise UnfitMonitor("gives means of more than an hour")
        return {}

    def _is_hourly(self, sensor: int, period: dict[str, str]) -> bool:
        """`/hours` calls even a rolling daily mean an hour. Only a measurement shows its averaging time."""
        rows = self._page(f"sensors/{sensor}/measurements", {**period, "limit": 1}, _Measurement)
        lengths = (row.coverage.observed_interval.split(":") for row in rows if row.coverage)
        return all(tuple(map(int, length)) <= (1, 0, 0) for length in lengths)

    def _rows(self, path: str, query: Mapping[str, object], kind: type[Content]) -> Iterator[Content]:
        """`meta.found` may count one page alone, so only a short page marks the end."""
        for page in range(1, MAX_PAGES + 1):
            rows = self._page(path, {**query, "limit": PAGE_ROWS, "page": page}, kind)
            yield from rows
            if len(rows) < PAGE_ROWS:
                return
        raise self.nonsense()

    def _page(self, path: str, query: Mapping[str, object], kind: type[Content]) -> list[Content]:
        time.sleep(self._pause)
        try:
            reply = fetch(f"{self.url}/{path}", query, headers={"X-API-Key": self.key}, patience=PATIENCE)
        except ServiceError as error:
            if error.status in (401, 403):
                raise ServiceError(f"{error}: check the key in api_key_file", error.status) from None
            raise
        is_spent = reply.headers["X-RateLimit-Remaining"] == "0"
        self._pause = min(seconds_to_wait(reply.headers) or 0, PATIENCE) if is_spent else 0.0
        return self.parse(reply.body, _Page[kind]).results  # type: ignore[valid-type]


def _stamp(moment: int) -> str:
    return iso(moment, ZoneInfo("UTC")).replace("+00:00", "Z")
