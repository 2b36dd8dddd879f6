"""Finds the nearest working monitors of a network, and fetches their hours."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from edgeaq.calibration.monitors import KEPT_HOURS, SILENT_AFTER, Monitor, ranked
from edgeaq.config.monitors import MonitorSettings
from edgeaq.errors import UserError
from edgeaq.places import Place, distance_km, is_on_earth
from edgeaq.providers.http import TOO_MANY_REQUESTS, ServiceError
from edgeaq.providers.network import Hours, Listing, MonitorNetwork, UnfitMonitor
from edgeaq.times import DAY, HOUR

SAME_SEARCH_KM = 5.0  # one search of a network's list serves all the stations within this
MOST_TRIED = 25  # monitors for one place. Many in a list measure no PM2.5, and each costs a request.
FATAL = (None, 401, 403, TOO_MANY_REQUESTS)  # after these statuses, asking for the next monitor is no use


class Finding(NamedTuple):
    """What came of asking for one monitor's hours."""

    monitor: Monitor
    hours: Hours
    last_report: int | None
    problem: str | None = None  # why it cannot serve, as a phrase that follows its name
    error: UserError | None = None  # why nothing is known of it


def hours_between(start: int, end: int) -> range:
    """Return the starts of the hours from the one that holds `start` to the last that has ended by `end`."""
    return range(start // HOUR * HOUR, end - HOUR + 1, HOUR)


def first_hours(network: MonitorNetwork, history_start: int, now: int) -> range:
    """Return the hours to fetch for a new monitor: those of the stations' history, and two days at least."""
    return hours_between(max(min(history_start, now - 2 * DAY), now - network.backfill_days * DAY), now)


def later_hours(network: MonitorNetwork, newest: int, now: int) -> list[int]:
    """Return the hours to fetch for a known monitor: those that reached one of `read_ages` since `newest`."""
    oldest = now - network.backfill_days * DAY
    new = hours_between(max(min(newest + HOUR, now - HOUR), oldest), now)
    return sorted({start - age * HOUR for start in new for age in network.read_ages})


@dataclass
class Survey:
    """One round of requests. Each monitor is asked for once, however many places it serves."""

    network: MonitorNetwork
    settings: MonitorSettings
    time: int
    wanted: Callable[[str], Sequence[int]]  # gives the starts of the hours to fetch, by a monitor's id
    silence: int = SILENT_AFTER  # a monitor is working if it has reported within so long before `time`

    def __post_init__(self) -> None:
        self.findings: dict[str, Finding] = {}
        self._listings: dict[str, Listing] = {}
        self._searched: list[Place] = []

    def around(self, place: Place) -> Iterator[tuple[Finding, float]]:
        """Yield the monitors that a place may use, with their distance in km, pinned or nearest first."""
        if all(distance_km(place, other) > SAME_SEARCH_KM for other in self._searched):
            rounded = Place(*(round(degrees, 2) for degrees in place))  # about a kilometre, for privacy
            listings = self.network.listings(rounded, self.time)
            self._listings |= {each.monitor.id: each for each in listings if is_on_earth(each.monitor.place)}
            self._searched.append(place)
        monitors = (listing.monitor for listing in self._listings.values())
        for monitor, distance in ranked(monitors, place, self.settings.pin)[:MOST_TRIED]:
            if monitor.id not in self.findings:
                self.findings[monitor.id] = self._ask(self._listings[monitor.id])
            yield self.findings[monitor.id], distance or 0.0

    def chosen(self, place: Place) -> list[Finding]:
        """Return the working monitors that serve a place. One that could not be fetched keeps its turn."""
        chosen, count = [], max(self.settings.count, len(self.settings.pin))
        for finding, _ in self.around(place):
            if not finding.problem:
                chosen.append(finding)
            if len(chosen) == count:
                break
        return chosen

    def _ask(self, listing: Listing) -> Finding:
        monitor, last_report = listing
        if monitor.id in self.settings.exclude:
            return Finding(monitor, {}, last_report, "is excluded")
        if last_report is not None and last_report < self.time - self.silence:
            return Finding(monitor, {}, last_report, "is silent")
        try:
            hours = self._fetch(monitor)
        except UnfitMonitor as unfit:
            return Finding(monitor, {}, last_report, str(unfit))
        except UserError as error:
            if isinstance(error, ServiceError) and error.status in FATAL:
                raise
            return Finding(monitor, {}, last_report, error=error)
        newest = monitor.with_hours(hours).newest
        problem = None if newest >= self.time - self.silence else "has no recent PM2.5"
        return Finding(monitor, hours, newest + HOUR if newest else last_report, problem)

    def _fetch(self, monitor: Monitor) -> Hours:
        starts, hours = self.wanted(monitor.id), Hours()
        for first in range(0, len(starts), KEPT_HOURS):
            hours |= self.network.hours(monitor, starts[first : first + KEPT_HOURS])
        return {start: value for start, value in hours.items() if starts[0] <= start < starts[-1] + HOUR}
