"""The questions that the dashboard and the API put to the store. Each reads one range of the primary key."""

from collections.abc import Iterator
from sqlite3 import Connection
from typing import NamedTuple

from edgeaq.readings.means import COMPLETE
from edgeaq.storage.schema import is_whole
from edgeaq.times import DAY, HOUR, MINUTE

UPTIME_OVER = 7 * DAY
STORED_WITHIN = 20 * MINUTE  # of an hour's end

# Steps from name to name, where DISTINCT would read every hour of every station.
_STATIONS = """
WITH RECURSIVE names(name) AS (
    SELECT min(station) FROM hours
    UNION ALL SELECT (SELECT min(station) FROM hours WHERE station > name) FROM names WHERE name NOT NULL)
SELECT name, (SELECT min(start) FROM hours WHERE station = name),
    (SELECT max(start) FROM hours WHERE station = name)
FROM names WHERE name NOT NULL"""
_IN_RANGE = "station = ? AND start >= ? AND start < ?"
_PM25 = "iif(json_valid(calibrated), json_extract(calibrated, '$.pm25'), NULL)"
_REFERENCE = """SELECT json_extract(means, '$.pm25') FROM reference_hours AS own
    WHERE own.station = hours.station AND own.start = hours.start AND json_valid(means)"""
_HOURS = f"""
SELECT start, completeness, {_PM25}, low, high, json_extract(raw, '$.pm25'), ({_REFERENCE}),
    json_extract(raw, '$.pm10'), json_extract(raw, '$.temperature'), json_extract(raw, '$.humidity'),
    model, flags
FROM hours WHERE {_IN_RANGE} AND {is_whole("hours")} ORDER BY start"""
_COMPLETE_PM25 = f"""
SELECT start, {_PM25} FROM hours WHERE {_IN_RANGE} AND completeness >= {COMPLETE} ORDER BY start"""
_FIRST = "SELECT min(start) FROM hours WHERE station = ?"
_COVERED = f"SELECT total(completeness) FROM hours WHERE {_IN_RANGE}"


class Extent(NamedTuple):
    """The starts of a station's first and last stored hours."""

    first: int
    last: int


class HistoryRow(NamedTuple):
    """The means of an hour or a day. `pm25` is what was published, which is raw where `model` is None."""

    start: int
    completeness: float
    pm25: float | None
    pm25_low: float | None
    pm25_high: float | None
    pm25_raw: float | None
    reference_pm25: float | None
    pm10_raw: float | None
    temperature: float | None
    humidity: float | None
    model: str | None
    flags: str  # separated by spaces


def extents(database: Connection) -> dict[str, Extent]:
    return {name: Extent(first, last) for name, first, last in database.execute(_STATIONS)}


def hour_rows(database: Connection, station: str, start: float, end: float) -> Iterator[HistoryRow]:
    """Yield the hours that begin from `start` and before `end`, complete or not, but no damaged one."""
    return map(HistoryRow._make, database.execute(_HOURS, (station, start, end)))


def complete_pm25(database: Connection, station: str, start: float, end: float) -> dict[int, float]:
    """Return the published PM2.5 of the complete hours in that range, by their starts, in order."""
    hours = database.execute(_COMPLETE_PM25, (station, start, end))
    return {at: pm25 for at, pm25 in hours if pm25 is not None}  # in SQL, this would parse each hour twice


def uptime(database: Connection, station: str, now: float) -> float | None:
    """Return the share of the last week that the station's hours cover, counted from its second hour."""
    (first,) = database.execute(_FIRST, (station,)).fetchone()
    if first is None:
        return None
    end = first + (now - STORED_WITHIN - first) // HOUR * HOUR
    start = max(first + HOUR, end - UPTIME_OVER)
    (covered,) = database.execute(_COVERED, (station, start, end)).fetchone()
    return covered * HOUR / (end - start) if start < end else None


def source_keys(database: Connection) -> dict[str, str]:
    """Return the key of the source of each station that the daemon serves."""
    return dict(database.execute("SELECT station, source FROM stations"))
