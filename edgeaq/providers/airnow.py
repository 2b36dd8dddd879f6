"""AirNow's hourly files (docs.airnowapi.org), for the United States and parts of Canada and Mexico.

Each file holds one hour of all sites in about 1 MB. So less is fetched than from other networks: a week of
the past, and each hour again at a few ages only.
"""

import csv
import logging
from array import array
from collections.abc import Sequence
from contextlib import suppress
from math import nan
from zoneinfo import ZoneInfo

from edgeaq.calibration.monitors import Monitor
from edgeaq.errors import UserError
from edgeaq.places import Place
from edgeaq.providers.http import ServiceError, fetch
from edgeaq.providers.network import Hours, Listing, MonitorNetwork
from edgeaq.times import HOUR, iso, local_date

UTC = ZoneInfo("UTC")
COLUMNS = {"AQSID", "SiteName", "Latitude", "Longitude", "DataSource", "PM25"}
LISTED_HOURS = 4  # a monitor is listed if it has a value in so many latest hours; a file can be 2 h late

log = logging.getLogger(__name__)


class AirNow(MonitorNetwork):
    name, title, default_url = "airnow", "AirNow", "https://files.airnowtech.org/airnow"
    backfill_days = 7
    read_ages = (0, 1, 2, 3, 24, 48)

    def __init__(self, url: str | None = None, key: str = "") -> None:
        super().__init__(url, key)
        self._monitors: dict[str, Monitor] = {}
        self._columns: dict[str, int] = {}  # of each monitor in the files' arrays
        self._files: dict[int, array[float]] = {}  # by the hour's start; NaN where a site has no value

    def listings(self, place: Place, time: int) -> list[Listing]:
        latest = [time // HOUR * HOUR - age * HOUR for age in range(1, LISTED_HOURS + 1)]
        if not [start for start in latest if self._file(start)]:
            raise UserError(f"{self.host} has no values for the {LISTED_HOURS} hours before {iso(time, UTC)}")
        return [Listing(monitor) for monitor in self._monitors.values()]

    def hours(self, monitor: Monitor, starts: Sequence[int]) -> Hours:
        column = self._columns[monitor.id]
        return {start: values[column] for start in starts if column < len(values := self._file(start))}

    def _file(self, start: int) -> "array[float]":
        if start not in self._files:
            day = local_date(start, UTC)
            path = f"{day:%Y}/{day:%Y%m%d}/HourlyAQObs_{day:%Y%m%d}{start // HOUR % 24:02}.dat"
            values = array("d")
            try:
                values = self._read(fetch(f"{self.url}/{path}").body)
            except ServiceError as error:
                if error.status not in (403, 404):  # either means that the file does not exist
                    raise
            except (UserError, csv.Error):  # one spoilt file must not hold up all the later ones
                log.warning("skipped %s: %s", path, self.nonsense())
            self._files[start] = values
        return self._files[start]

    def _read(self, body: bytes) -> "array[float]":
        values = {}
        rows = csv.DictReader(body.decode("utf-8-sig", "replace").splitlines(), restval="")
        if body and not COLUMNS.issubset(rows.fieldnames or ()):
            raise self.nonsense()
        for row in rows:
            with suppress(ValueError):  # an empty cell. PM25_Measured does not say that there is a value.
                value, place = float(row["PM25"]), Place(float(row["Latitude"]), float(row["Longitude"]))
                identity = f"{self.name}-{row['AQSID']}"
                if identity not in self._monitors:
                    credit = f"{row['DataSource']}, through AirNow (preliminary data)"
                    self._monitors[identity] = Monitor(identity, row["SiteName"], place, credit)
                values[self._columns.setdefault(identity, len(self._columns))] = value
        return array("d", [values.get(column, nan) for column in range(len(self._columns) if values else 0)])
