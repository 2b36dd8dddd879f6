"""Makes a station's indices and forecasts from its closed hours."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property

from edgeaq.forecast import Forecast, Forecaster
from edgeaq.readings.history import History, usable_means
from edgeaq.readings.marks import MarkKind
from edgeaq.readings.means import Hour
from edgeaq.stations.hour_logs import Progress
from edgeaq.stations.index import Indices, indices_of, reach_of
from edgeaq.stations.profile import Profile
from edgeaq.times import DAY, HOUR

MOVES: list[MarkKind] = ["move"]
EMPTY_AFTER = 3 * DAY  # of silence, when even yesterday has no value left to withdraw


@dataclass(slots=True)
class ReportState:
    latest: Hour | None = None  # the hour at whose end the latest indices stand
    raw_until: int = 0  # the end of the last hour that was published uncalibrated


class Reports:
    """The indices never move backwards. A revised hour has the latest ones made again."""

    def __init__(self, profile: Profile, recall: Callable[[], Iterable[Hour]]) -> None:
        self.state = ReportState()
        self.forecaster = Forecaster(profile.forecast, profile.scale, profile.zone, profile.issue_hour)
        self.waiting: list[Hour] = []  # closed, and not reported yet
        self._profile, self._recall = profile, recall
        self._is_outdated = False
        self._has_late_hours = False  # which the history lacked when the forecasts were made
        self._has_crashed = False

    def configure(self, profile: Profile) -> None:
        old, self._profile, forecaster = self._profile, profile, self.forecaster
        forecaster.model, forecaster.scale = profile.forecast, profile.scale
        forecaster.zone, forecaster.issue_hour = profile.zone, profile.issue_hour
        forecaster.take_move(profile.marks.installed(MOVES))
        if (old.marks, old.trusted) != (profile.marks, profile.trusted):
            self.recall_again()
        if (old.marks, old.trusted, old.scale) != (profile.marks, profile.trusted, profile.scale):
            self._is_outdated = True

    def note_crash(self) -> None:
        """Have the latest reports made again: hours may have been stored, and their reports never sent."""
        self._has_crashed = self._is_outdated = self._has_late_hours = True

    def recall_again(self) -> None:
        vars(self).pop("history", None)

    @cached_property
    def history(self) -> History:
        """Recalled when first needed, so that a large fleet answers readings as soon as it starts."""
        history = History()
        for hour in self._recall():
            if self._is_usable(hour):
                history.add(hour.start, usable_means(hour, self._profile.trusted))
        return history

    def is_due(self, open_from: int, last_time: float) -> bool:
        """Tell whether `make` has work to do, when the hours before `open_from` are over."""
        has_news = bool(self.waiting) or self._is_outdated or self._has_late_hours
        return has_news or self._has_empty_hour(open_from, last_time)

    def make(self, progress: Progress, last_time: float) -> list[Indices | Forecast]:
        """Return the indices and forecasts that are due. `last_time` is the newest reading's."""
        open_from = progress.open_from
        events: list[Indices | Forecast] = []
        waiting, self.waiting = self.waiting, []
        if self._has_crashed:
            self._has_crashed, waiting = False, [*self._stored_since_latest(), *waiting]
        for hour in waiting:
            events += self._take(hour)
        if self._has_empty_hour(open_from, last_time):  # or the air of before a silence would pass for now
            events.append(self._indices(Hour(open_from - HOUR, {}, 0.0, 0)))
        elif self._is_outdated and self.state.latest:
            events.append(self._indices(self.state.latest))
        self._is_outdated = False
        if self._has_late_hours and not progress.is_in_backlog:
            self._has_late_hours = False
            self.forecaster.take_late_hours(open_from, self.history)
        return events + self._forecasts(open_from)

    def _stored_since_latest(self) -> list[Hour]:
        stored, latest = [*self._recall()], self.state.latest
        return [hour for hour in stored if hour.start >= latest.start] if latest else stored[-1:]

    def _take(self, hour: Hour) -> list[Indices | Forecast]:
        state = self.state
        is_late = state.latest is not None and hour.start <= state.latest.start
        if self._is_usable(hour):
            self._has_late_hours |= is_late and hour.start not in self.history
            self.history.add(hour.start, usable_means(hour, self._profile.trusted))
        elif hour.start in self.history:
            self.history.remove(hour.start)
        if hour.model is None and "pm25" in hour.calibrated:
            state.raw_until = max(state.raw_until, hour.start + HOUR)
        if state.latest is None or hour.start > state.latest.start:
            return [] if hour.is_empty else [self._indices(hour), *self._forecasts(hour.start + HOUR)]
        if hour.start == state.latest.start:
            state.latest = hour
        self._is_outdated |= hour.start >= reach_of(state.latest.start + HOUR, self._profile.zone)
        return []

    def _has_empty_hour(self, open_from: int, last_time: float) -> bool:
        latest = self.state.latest
        return latest is not None and latest.start < min(open_from - HOUR, last_time + EMPTY_AFTER)

    def _is_usable(self, hour: Hour) -> bool:
        """Hours from before a move describe other air. A swapped sensor measured the same air."""
        return hour.is_complete and self._profile.marks.is_current(hour.start, MOVES)

    def _indices(self, hour: Hour) -> Indices:
        profile, self.state.latest, self._is_outdated = self._profile, hour, False
        is_calibrated = self.state.raw_until <= reach_of(hour.start + HOUR, profile.zone)
        return indices_of(profile.scale, profile.zone, self.history, hour, is_calibrated)

    def _forecasts(self, now: float) -> list[Indices | Forecast]:
        return [] if self._profile.is_indoors else [*self.forecaster.issue(now, self.history)]
