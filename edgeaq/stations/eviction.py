"""Which stations have a place, when there are more names than places."""

from collections.abc import Collection

from edgeaq.errors import BadMessage
from edgeaq.messages.topics import MAX_NAME_LENGTH
from edgeaq.stations.station import Station
from edgeaq.times import DAY, MINUTE

PROVEN_AFTER = 10 * MINUTE
ABANDONED_AFTER = 7 * DAY


def check_name(name: str) -> None:
    if not 0 < len(name) <= MAX_NAME_LENGTH:
        raise BadMessage(f"a station's name must have 1 to {MAX_NAME_LENGTH} characters")
    if name.encode(errors="replace").decode() != name:
        raise BadMessage("a station's name must be valid Unicode")


def is_proven(station: Station) -> bool:
    """A stray name shows once, or in one burst; a real station keeps sending PM2.5."""
    state = station.state
    return station.measures_pm and abs(state.last_seen - (state.first_seen or 0.0)) >= PROVEN_AFTER


class Eviction:
    """Finds the station that gives way to a new one. A proven or listed one never does while it lives."""

    def __init__(self) -> None:
        self._candidates: list[Station] = []  # kept between calls, so that a flood of names costs little
        self._exhausted = False

    def look_again(self) -> None:
        self._exhausted = False

    def giving_way(self, stations: dict[str, Station], listed: Collection[str]) -> Station:
        def may_go(station: Station) -> bool:
            return station.name not in listed and (
                not is_proven(station) or station.state.silence > ABANDONED_AFTER
            )

        while not self._exhausted:
            if not self._candidates:
                unproven = sorted(filter(may_go, stations.values()), key=_claim, reverse=True)
                self._candidates = unproven[len(unproven) // 2 :]  # the stronger half waits for another look
                self._exhausted = not unproven
            elif may_go(station := self._candidates.pop()):
                return station
        raise BadMessage(f"all {len(stations)} places for stations are taken: raise max_stations")


def _claim(station: Station) -> tuple[bool, float]:
    """Having come back at all counts most, and then having been heard lately."""
    return station.state.last_seen != station.state.first_seen, station.state.last_seen
