"""Chooses the station to evict when a new name arrives and the fleet is full."""

from collections.abc import Collection, Mapping

from edgeaq.errors import BadMessage
from edgeaq.stations.station import Station


class Eviction:
    """A listed station is never evicted, and a proven one only once it is abandoned."""

    def __init__(self) -> None:
        self._candidates: list[Station] = []  # kept between calls, so that a flood of names costs little
        self._is_exhausted = False

    def look_again(self) -> None:
        """Have the next choice search all stations, even if the last search found none."""
        self._is_exhausted = False

    def choose(self, stations: Mapping[str, Station], listed: Collection[str]) -> Station:
        """Return the station with the weakest claim to its place. Raise BadMessage if none may go."""

        def may_go(station: Station) -> bool:
            is_weak = station.activity.is_abandoned or not station.activity.is_proven
            return is_weak and station.name not in listed and stations.get(station.name) is station

        while not self._is_exhausted:
            if not self._candidates:
                weak = sorted(filter(may_go, stations.values()), key=_claim, reverse=True)
                self._candidates = weak[len(weak) // 2 :]  # the stronger half waits for another look
                self._is_exhausted = not weak
            elif may_go(station := self._candidates.pop()):
                return station
        raise BadMessage(f"all {len(stations)} places for stations are taken: raise max_stations")


def _claim(station: Station) -> tuple[bool, float]:
    """Having come back at all counts most, and then having been heard lately."""
    return station.activity.last_seen != station.activity.first_seen, station.activity.last_seen
