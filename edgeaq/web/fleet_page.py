"""What the page of all stations shows: their table, the comparison and the map."""

from collections import Counter, defaultdict
from collections.abc import Callable
from math import fsum, inf
from typing import Any, NamedTuple

from edgeaq.places import Place
from edgeaq.times import DAY, HOUR, local_time
from edgeaq.web.charts import ChartSeries, LineChart, line_chart, sparkline
from edgeaq.web.overview import Overview, StationView
from edgeaq.web.periods import ChartPeriod, chart_period
from edgeaq.web.site_map import site_map

MAX_COMPARED = 6
COMPARED_BY_DEFAULT = 3


def _highest_first(value: float | None) -> float:
    return inf if value is None else -value


# Each order begins with its worst. The first is the default.
ORDERS: dict[str, Callable[[StationView], Any]] = {
    "status": lambda each: (each.state == "retired", not each.needs_attention, _highest_first(each.pm25)),
    "name": lambda each: each.title.casefold(),
    "pm25": lambda each: _highest_first(each.pm25),
    "trend": lambda each: _highest_first(each.trend),
    "uptime": lambda each: inf if each.uptime is None else each.uptime,
}
SHOWN: dict[str, Callable[[StationView], bool]] = {
    "all": lambda each: True,
    "attention": lambda each: each.needs_attention,
    "alerts": lambda each: any(alert.kind != "fault" for alert in each.alerts),
}


class FleetQuery(NamedTuple):
    search: str
    show: str  # a key of SHOWN
    sort: str  # a key of ORDERS
    is_reversed: bool
    compare: list[str]
    span: str


class FleetPage:
    def __init__(self, overview: Overview, query: FleetQuery) -> None:
        self.overview, self.query = overview, query
        self.served = overview.served
        self.counts = {name: sum(map(is_shown, self.served)) for name, is_shown in SHOWN.items()}
        self.levels = Counter(station.level for station in self.served)
        self.rows = sorted(filter(self._matches, overview.stations.values()), key=ORDERS[query.sort])
        self.ticked = [overview.stations[name] for name in query.compare if name in overview.stations]
        by_pm25 = sorted(self.rows, key=ORDERS["pm25"])
        self.compared = self.ticked[:MAX_COMPARED] or by_pm25[:COMPARED_BY_DEFAULT]
        if query.is_reversed:
            self.rows.reverse()
        self.at_place: dict[Place, list[StationView]] = defaultdict(list)  # the worst outdoor one first
        for station in sorted(by_pm25, key=lambda each: bool(each.settings.indoor)):
            if (place := station.settings.place) and station.state != "retired":
                self.at_place[place].append(station)
        labels = {place: _place_label(stations) for place, stations in self.at_place.items()}
        self.map = site_map(labels) if len(labels) > 1 else None
        self.can_tick_more = len(self.ticked) < MAX_COMPARED
        self.period = chart_period(query.span, None, overview.now, overview.zone)

    def sparkline(self, station: StationView) -> str:
        now = self.overview.now
        return sparkline(
            self.overview.past.pm25(station.name, now - DAY - HOUR, now), now - DAY - HOUR, now - HOUR
        )

    def chart(self) -> LineChart | None:
        series = [
            ChartSeries(station.title, f"s{number}", self._values(station, self.period))
            for number, station in enumerate(self.compared, 1)
        ]
        return line_chart(series, self.period, self.overview.scale)

    def _values(self, station: StationView, period: ChartPeriod) -> dict[int, float]:
        """Return a station's means on the steps of the period, whose zone may not be the station's."""
        past, zone = self.overview.past, period.zone
        if not period.is_daily:
            hours = past.pm25(station.name, period.start, period.end)
            return {at - (at - period.start) % HOUR: pm25 for at, pm25 in hours.items()}
        return {
            local_time(day, zone): fsum(values) / len(values)
            for day, values in past.pm25_by_day(station.name, period.first_day, period.last_day, zone)
            if len(values) >= self.overview.scale.hours_needed
        }

    def _matches(self, station: StationView) -> bool:
        flags = (fault["flag"].replace("_", " ") for fault in station.faults)
        text = " ".join((station.name, station.title, station.state, *flags)).casefold()
        return SHOWN[self.query.show](station) and all(
            word in text for word in self.query.search.casefold().split()
        )


def _place_label(stations: list[StationView]) -> str:
    return stations[0].title + (f" +{len(stations) - 1}" if len(stations) > 1 else "")
