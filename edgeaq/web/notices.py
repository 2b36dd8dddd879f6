"""Turns the alerts of a whole fleet into few notices: one for each episode, and one for its end."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from hashlib import sha256
from typing import NamedTuple

from msgspec import Struct, field

from edgeaq.times import HOUR

EPISODE_STATIONS = 3  # from this many on, stations that join or leave an episode wait for its next update
UPDATE_AFTER = HOUR
LISTED = 10  # stations in a notice's text

TITLES = {
    "air": ("Bad air at {}", "The air has cleared at {}"),
    "forecast": ("Bad air is forecast for {}", "Bad air is no longer forecast for {}"),
    "fault": ("A fault at {}", "The fault has ended at {}"),
    "outage": ("{} is away", "{} is back"),
    "test": ("A test from {}", ""),
}


class HeardAlert(Struct, frozen=True):
    """An alert as it is heard on MQTT, or the outage of a daemon or of the broker."""

    kind: str
    subject: str
    since: str
    text: str
    level: int | None = None
    category: str | None = None
    pm25: float | None = None
    chance: float | None = None

    @property
    def episode(self) -> str:
        """Name the episode that it belongs to. Bad days in a row are one episode, with a notice for each."""
        return f"fault {self.subject}" if self.kind == "fault" else self.kind


class Episode(Struct):
    """What a recipient has been told of one episode, and when."""

    told: dict[str, HeardAlert] = field(default_factory=dict)  # by station
    told_at: float = 0.0


class Notice(NamedTuple):
    """One message to a recipient. Its alerts are by station."""

    episode: str
    raised: dict[str, HeardAlert]  # those that are new, or worse than was told
    cleared: dict[str, HeardAlert]
    active: dict[str, HeardAlert]

    @property
    def kind(self) -> str:
        return self.episode.partition(" ")[0]

    @property
    def id(self) -> str:
        """Return a name that every attempt to send the same news shares, even after a restart."""
        news = sorted(self.raised.items()), sorted(self.cleared.items())
        return f"msg_{sha256(repr(news).encode()).hexdigest()[:32]}"

    def title(self, name_of: Callable[[str], str]) -> str:
        stations = list(self.raised or self.cleared)
        if self.raised and len(self.active) >= EPISODE_STATIONS:
            stations = list(self.active)
        is_few = len(stations) < EPISODE_STATIONS or self.kind == "outage"
        who = " and ".join(map(name_of, stations)) if is_few else f"{len(stations)} stations"
        return TITLES[self.kind][not self.raised].format(who)

    def text(self, name_of: Callable[[str], str]) -> str:
        """Return the worst new alert in full, and then the names of the other stations."""
        lines = []
        if self.raised:
            worst, *others = sorted(self.raised, key=lambda station: -(self.raised[station].pm25 or 0))
            lines.append(f"{name_of(worst)}: {self.raised[worst].text}")
            lines += [f"Also: {_listing(others, name_of)}."] if others else []
        if self.cleared:
            lines.append(f"All clear: {_listing(list(self.cleared), name_of)}.")
            if self.kind == "fault":
                lines.append(f"The fault was: {next(iter(self.cleared.values())).text}")
        if lasting := [station for station in self.active if station not in self.raised]:
            lines.append(f"Still affected: {_listing(lasting, name_of)}.")
        return "\n".join(lines)


def due_notices(
    heard: Mapping[str, list[HeardAlert]], episodes: Mapping[str, Episode], now: float
) -> Iterator[Notice]:
    """Yield what a recipient should be told now, from each station's alerts and what it was told before.

    A station that is missing from `heard` has not been heard from, so its alerts count as unchanged.
    """
    present: defaultdict[str, dict[str, HeardAlert]] = defaultdict(dict)
    for station, alerts in heard.items():
        for alert in alerts:
            present[alert.episode][station] = alert
    for name in sorted({*present, *episodes}):
        episode = episodes.get(name) or Episode()
        told = episode.told
        active = {station: alert for station, alert in told.items() if station not in heard} | present[name]
        raised = {station: alert for station, alert in active.items() if _is_news(alert, told.get(station))}
        cleared = {station: alert for station, alert in told.items() if station not in active}
        can_wait = (
            len(told) >= EPISODE_STATIONS
            and abs(now - episode.told_at) < UPDATE_AFTER
            and 0 < _worst_level(active) <= _worst_level(told)
        )
        if (raised or cleared) and not can_wait:
            yield Notice(name, raised, cleared, active)


def _is_news(alert: HeardAlert, told: HeardAlert | None) -> bool:
    """An alert that has only started anew is no news to a recipient who was never told of its end."""
    return told is None or alert.subject != told.subject or (alert.level or 0) > (told.level or 0)


def _worst_level(alerts: Mapping[str, HeardAlert]) -> int:
    """Return the highest level, where an alert without one counts as 1 and no alert at all as 0."""
    return max((alert.level or 1 for alert in alerts.values()), default=0)


def _listing(stations: list[str], name_of: Callable[[str], str]) -> str:
    more = len(stations) - LISTED
    return ", ".join(map(name_of, stations[:LISTED])) + (f" and {more} more" if more > 0 else "")
