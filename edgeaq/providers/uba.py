"""The air data API of Germany's Umweltbundesamt (github.com/bundesAPI/luftqualitaet-api)."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from functools import cached_property
from zoneinfo import ZoneInfo

from msgspec import Struct

from edgeaq.calibration.monitors import Monitor
from edgeaq.places import Place
from edgeaq.providers.http import fetch
from edgeaq.providers.network import Hours, Listing, MonitorNetwork
from edgeaq.times import local_date

CREDIT = "Umweltbundesamt, with data of the state and federal networks"
CET = ZoneInfo("Etc/GMT-1")  # all year: its hours know no summer time
PM25, HOURLY = 9, 2  # its ids of the component and the scope
SLOW = 120.0  # seconds. The list of stations can take a minute.

Cell = str | float | None


class _Stations(Struct):
    indices: list[str]
    data: dict[str, list[Cell]]


class _Row(Struct, array_like=True):
    component: int
    scope: int
    value: float | None


class _Measures(Struct):
    data: dict[str, dict[str, _Row]] | tuple[()]  # by station and the hour's start; an empty list for none


class Uba(MonitorNetwork):
    name, title, default_url = "uba", "UBA", "https://luftdaten.umweltbundesamt.de/api/air-data/v3"

    def listings(self, place: Place, time: int) -> list[Listing]:
        """The list does not say which stations measure PM2.5. The others turn out to have no hours."""
        found, today = [], local_date(time, CET).isoformat()
        for station, cells in self._stations.data.items():
            row, identity = dict(zip(self._stations.indices, cells, strict=False)), f"{self.name}-{station}"
            if str(row.get("station active to") or today) >= today:
                with suppress(ValueError):  # a station with no coordinates
                    own = Place(*(float(str(row.get(f"station {name}"))) for name in Place._fields))
                    name = str(row.get("station name") or identity)
                    found.append(Listing(Monitor(identity, name, own, CREDIT)))
        if not found:
            raise self.nonsense()
        return found

    def hours(self, monitor: Monitor, starts: Sequence[int]) -> Hours:
        station = monitor.id.partition("-")[2]
        query = {
            "station": station,
            "component": PM25,
            "scope": HOURLY,
            "date_from": local_date(starts[0], CET),
            "time_from": 1,  # a request names hours by their end, and the answer by their start
            "date_to": local_date(starts[-1], CET),
            "time_to": 24,
        }
        stations = self.parse(fetch(f"{self.url}/measures/json", query).body, _Measures).data
        try:
            return {
                int(datetime.fromisoformat(start).replace(tzinfo=CET).timestamp()): row.value
                for start, row in dict(stations).get(station, {}).items()
                if (row.component, row.scope) == (PM25, HOURLY)
            }
        except ValueError:
            raise self.nonsense() from None

    @cached_property
    def _stations(self) -> _Stations:
        return self.parse(fetch(f"{self.url}/stations/json", {"lang": "en"}, timeout=SLOW).body, _Stations)
