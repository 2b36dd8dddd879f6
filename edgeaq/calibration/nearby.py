"""Calibrates a station from the public monitors nearby, with no co-location.

The fit is made afresh from the last month's hours, so the hours may come late, twice, revised or in any
order, and a monitor that turns out to be broken is taken out of the past too.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache
from math import exp, hypot, nan
from typing import Literal
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray
from typing_extensions import TypedDict

from edgeaq.calibration.consensus import Array, Vote, is_stuck, merge, screened, size_of, weigh
from edgeaq.calibration.features import Recent
from edgeaq.calibration.indoors import has_room_climate
from edgeaq.calibration.methods import UNCALIBRATED, Calibration, Epa, Estimate, Trained
from edgeaq.calibration.monitors import KEPT_HOURS, SILENT_AFTER, Monitors, Neighbour
from edgeaq.calibration.response import (
    FORMULA,
    HUMIDITY_STEP,
    RAW,
    TRAINED,
    USUAL_HUMIDITY,
    Prior,
    Response,
    belief,
    fit_response,
)
from edgeaq.errors import Fault
from edgeaq.places import REACH_KM, Place
from edgeaq.quantities import Basis, Values
from edgeaq.readings.means import Hour
from edgeaq.times import DAY, HOUR

FEWEST_HOURS = 24  # shared with the monitors, before the first fit
TELLING_HOURS = 72  # before a doubt is a fault: a day or two of steady air can agree poorly by chance
SETTLED_HOURS = 7 * 24  # a fit on fewer hours does not replace one on more, as after a month without monitors
REFIT_AFTER = 12 * HOUR
REFIT_CHANGE = 0.05  # or when added or revised hours have changed the monitors' sum by this share
UNRELATED, RELATED = 0.45, 0.65  # the correlations between which the fit goes from unused to fully used
MOST_GAIN = 5.0  # and its inverse. Beyond it the sensor is faulty or in other air, and no gain mends that.

# What the particles are made of changes with the weather, over a whole city at once, and changes what the
# sensor makes of them. So a share of the latest errors is carried forward, as (share, memory in hours).
# Both pairs were chosen by trial on the sites of benchmarks/monitors.py.
EPISODES = ((0.5, 5.0), (0.25, 36.0))
EPISODE_HOURS = 96
PRIOR_SHARE = 1 / 6  # of each memory, counted as hours with no error, so that one hour decides little
MOST_ERROR = 1.5  # the most that one hour can teach, as a share of its size
USUAL_AGE = 3  # hours from the start of the monitors' last hour, at which the shares were found
INTERVAL_SIGMAS = 1.645  # for 90% of a normal distribution

DOUBTS = {
    "unrelated": "this station's PM2.5 does not rise and fall with the monitors'",
    "climate": "this station's temperature is as steady as a room's",
    "gain": "this station's PM2.5 is several times above or below the monitors'",
}

_PRIORS = {UNCALIBRATED.name: RAW, Epa.name: FORMULA}
_NO_VOTE = Vote(0.0, 1.0, None)
# Half precision keeps three digits, and a station's month in 10 kB.
_HOUR = np.dtype([("start", "i8"), *((name, "f2") for name in ("value", "humidity", "temperature"))])


class MonitorSummary(TypedDict):
    """One monitor's part in a station's calibration."""

    id: str
    name: str
    distance_km: float | None
    weight: float
    """From 0 to 1."""
    problem: str | None
    """Why it counts little or nothing, as a phrase that follows its name."""
    credit: str


class CalibrationSummary(TypedDict):
    """What a station has learnt from monitors. At 55% humidity it publishes about gain x value + offset."""

    state: Literal["learning", "calibrated", "unrelated"]
    gain: float | None
    offset: float | None
    hours: int
    """How many hours of the station and its monitors the calibration rests on."""
    correlation: float | None
    monitors: list[MonitorSummary]


@dataclass(slots=True)
class NearbyState:
    model: str = ""  # the calibration whose values are corrected
    response: Response | None = None
    doubt: str | None = None  # a key of DOUBTS, if the response is not to be used
    votes: dict[str, Vote] = field(default_factory=dict)  # by monitor
    hours: int = 0  # that the response was fitted on,
    total: float = 0.0  # the sum of the monitors' values in them,
    fitted: int = 0  # and the start of the last
    newest: int = 0  # the start of the last hour that a monitor shares with the station
    episodes: tuple[float, ...] = (0.0,) * len(EPISODES)  # the errors to carry forward from that hour


class MonitorLearner:
    """One station's calibration. Call `learn` when its hours or the monitors' have changed."""

    def __init__(
        self, monitors: Monitors, place: Place | None = None, model: str = UNCALIBRATED.name
    ) -> None:
        self.monitors = monitors
        self.place = place
        self.model = model
        self.state = NearbyState(model)
        self._hours = np.empty(0, _HOUR)
        self._learnt: int | None = None  # the monitors' revision, until an hour is added
        self._carried = nan, 0.0  # an hour's number, and the error that is carried into it

    def recall(self, hours: Iterable[Hour], calibration: Calibration, basis: Basis | None) -> None:
        """Replace its hours by stored ones. `calibration` is the one that it corrects."""
        usable = {hour.start: hour for hour in hours if _is_usable(hour)}
        ordered = [usable[start] for start in sorted(usable)[-KEPT_HOURS:]]
        inputs = list(_inputs(ordered, calibration, basis))
        estimates = calibration.estimate(inputs) if inputs else []
        rows = [_row(hour, estimate.value) for hour, estimate in zip(ordered, estimates, strict=True)]
        self._hours, self._learnt = np.array(rows, _HOUR), None

    def add_hour(self, hour: Hour, modelled: float) -> None:
        """Take a closed or revised hour. `modelled` is its mean before this correction."""
        self._check_model()
        starts = self._hours["start"]
        first, last = starts.searchsorted(hour.start), starts.searchsorted(hour.start, "right")
        row = np.array([_row(hour, modelled)] if _is_usable(hour) else [], _HOUR)
        hours = np.concatenate([self._hours[:first], row, self._hours[last:]], dtype=_HOUR)
        self._hours, self._learnt = hours[-KEPT_HOURS:], None

    def learn(self) -> None:
        """Bring the calibration up to date with the station's and the monitors' hours."""
        self._check_model()
        if self._learnt == self.monitors.revision or not len(self._hours):
            return
        self._learnt, self._carried = self.monitors.revision, (nan, 0.0)
        if not (neighbours := self._neighbours()):
            return
        table = np.array([monitor.at(self._hours["start"]) for monitor, _ in neighbours])
        table = screened(table, self._hours["value"].astype(float))
        shared = np.isfinite(table).any(0)
        if shared.any():
            hours, table = self._hours[shared], table[:, shared]
            self.state.newest = int(hours["start"][-1])
            self._refit(neighbours, hours, table)
            self._follow_episodes(neighbours, hours[-EPISODE_HOURS:], table[:, -EPISODE_HOURS:])

    def correct(self, time: float, inputs: Values, estimate: Estimate) -> Estimate:
        """Return the calibrated estimate, or the given one while the monitors have nothing to say."""
        state = self.state
        response = state.response
        if response is None or state.doubt or state.model != self.model:
            return estimate
        if time // HOUR != self._carried[0]:
            self._carried = time // HOUR, self._carried_error(time)
        given = estimate.value
        dampness = (inputs.get("humidity", USUAL_HUMIDITY) - USUAL_HUMIDITY) / HUMIDITY_STEP
        dry = given * exp(-self._prior.swelling * dampness)
        city = max(response.city_value(dry, dampness), 0.0)
        learnt = max(city + self._carried[1] * (city + response.level / 2), 0.0) * response.site_factor
        value = given + _trust(response) * (learnt - given)
        margin = INTERVAL_SIGMAS * hypot(
            response.scatter * (value + response.level / 2), response.site_spread * value
        )
        return Estimate(value, max(value - margin, 0.0), value + margin, _with_monitors(estimate.flags))

    def faults(self) -> list[Fault]:
        """Return what keeps the monitors from calibrating this station, once it has had time to hear them."""
        state, neighbours = self.state, self._neighbours()
        if state.doubt and self._is_unrelated:
            reason = (
                f"{DOUBTS[state.doubt]}, so they do not calibrate it. If it is indoors, set indoor = true; "
                "if not, check the sensor and look for nearer monitors with `edgeaq monitors --list`"
            )
            return [Fault(flag="monitors_unrelated", reason=reason)]
        if not neighbours and len(self._hours) >= 3:
            reason = f"no monitor within {REACH_KM:.0f} km has been heard of: run `edgeaq monitors`"
            return [Fault(flag="no_monitors", reason=reason)]
        if neighbours and self._now - max(monitor.newest for monitor, _ in neighbours) > SILENT_AFTER:
            reason = (
                f"the monitors have sent no new hour for over {SILENT_AFTER // DAY} days, so the calibration "
                "stays as it was: run `edgeaq monitors`"
            )
            return [Fault(flag="monitors_silent", reason=reason)]
        return []

    def summary(self) -> CalibrationSummary:
        state, response = self.state, self.state.response
        summary = CalibrationSummary(
            state="unrelated" if self._is_unrelated else "learning",
            gain=None,
            offset=None,
            hours=state.hours,
            correlation=round(response.correlation, 2) if response else None,
            monitors=[self._monitor_summary(neighbour) for neighbour in self._neighbours()],
        )
        if response and not state.doubt:
            trust = _trust(response)
            summary["state"] = "calibrated"
            summary["gain"] = round(1 + trust * (response.gain * response.site_factor - 1), 2)
            summary["offset"] = round(trust * response.offset * response.site_factor, 1)
        return summary

    @property
    def _is_unrelated(self) -> bool:
        return bool(self.state.doubt) and self.state.hours >= TELLING_HOURS

    @property
    def _now(self) -> int:
        return int(self._hours["start"][-1]) if len(self._hours) else self.state.newest

    @property
    def _prior(self) -> Prior:
        return _PRIORS.get(self.model, TRAINED)

    def _neighbours(self) -> list[Neighbour]:
        return self.monitors.near(self.place, self._now)

    def _check_model(self) -> None:
        if self.state.model != self.model:  # another calibration has other errors
            self.state = NearbyState(self.model)

    def _dried(self, hours: NDArray[np.void]) -> tuple[Array, Array]:
        """Return the hours' `dry` and `dampness`, as the response's formula takes them."""
        humidity = hours["humidity"].astype(float)
        dampness = np.where(np.isnan(humidity), 0, humidity - USUAL_HUMIDITY) / HUMIDITY_STEP
        return hours["value"] * np.exp(-self._prior.swelling * dampness), dampness

    def _refit(self, neighbours: list[Neighbour], hours: NDArray[np.void], table: Array) -> None:
        state, total = self.state, float(np.nansum(abs(table)))
        ids = [monitor.id for monitor, _ in neighbours]
        is_due = (
            abs(state.newest - state.fitted) >= REFIT_AFTER
            or abs(total - state.total) > REFIT_CHANGE * state.total
            or state.votes.keys() != set(ids)
            or (state.response is None and len(hours) != state.hours)
        )
        if not is_due or (state.response and len(hours) < min(state.hours, SETTLED_HOURS)):
            return
        distances = np.array([km or 0.0 for _, km in neighbours])
        votes = weigh(table, self._dried(hours)[0], distances)
        city, backing = merge(table, votes)
        state.votes = dict(zip(ids, votes, strict=True))
        state.hours, state.total, state.fitted = len(hours), total, state.newest
        if np.count_nonzero(backed := backing > 0) >= FEWEST_HOURS:
            hours, city, backing = hours[backed], city[backed], backing[backed]
            distance = float(distances @ [vote.weight for vote in votes])
            state.response = fit_response(*self._dried(hours), city, backing, votes, distance, self._prior)
            state.doubt = _doubt(state.response, hours)

    def _follow_episodes(self, neighbours: list[Neighbour], hours: NDArray[np.void], table: Array) -> None:
        state, response = self.state, self.state.response
        if response is None:
            return
        city, backing = merge(table, [state.votes.get(each.id, _NO_VOTE) for each, _ in neighbours])
        fitted = response.city_value(*self._dried(hours))
        errors = (city - fitted) / size_of(fitted, response.level)
        # Where the sensor reads far above the city it sees local smoke, which must not lower later hours.
        weights = backing * belief(np.minimum(errors, 0) / response.scatter / 1.5)
        shares, memories = np.array(EPISODES).T
        weights = weights * np.exp((hours["start"] - state.newest) / HOUR / memories[:, None])
        means = weights @ np.minimum(errors, MOST_ERROR) / (weights.sum(1) + memories * PRIOR_SHARE)
        state.episodes = tuple((shares * means * response.correlation**2).tolist())

    def _carried_error(self, time: float) -> float:
        age = max(abs(time - self.state.newest) // HOUR - USUAL_AGE, 0)
        pairs = zip(self.state.episodes, EPISODES, strict=True)
        return sum(error * exp(-age / memory) for error, (_, memory) in pairs)

    def _monitor_summary(self, neighbour: Neighbour) -> MonitorSummary:
        monitor, distance = neighbour
        vote = self.state.votes.get(monitor.id, _NO_VOTE)
        problem = "is stuck at one value" if is_stuck(monitor.values) else vote.problem
        return MonitorSummary(
            id=monitor.id,
            name=monitor.name,
            distance_km=distance and round(distance, 1),
            weight=round(vote.weight, 2),
            problem="is silent" if self._now - monitor.newest > SILENT_AFTER else problem,
            credit=monitor.credit,
        )


def _is_usable(hour: Hour) -> bool:
    return hour.is_complete and "pm25" in hour.raw


def _inputs(hours: list[Hour], calibration: Calibration, basis: Basis | None) -> Iterator[list[float]]:
    """Yield the calibration's row for each hour's means. Only a trained model looks at earlier hours."""
    recent, previous = Recent(), None
    for hour in hours:
        if isinstance(calibration, Trained):
            recent.advance(previous, hour.start, ZoneInfo(calibration.card.timezone))
        yield calibration.row(hour.raw, basis, recent)
        previous = hour


def _row(hour: Hour, modelled: float) -> tuple[int, float, float, float]:
    return hour.start, modelled, hour.raw.get("humidity", nan), hour.raw.get("temperature", nan)


def _trust(response: Response) -> float:
    return min((response.correlation - UNRELATED) / (RELATED - UNRELATED), 1.0)


@cache
def _with_monitors(flags: tuple[str, ...]) -> tuple[str, ...]:
    return (*(flag for flag in flags if flag != "uncalibrated"), "monitors")


def _doubt(response: Response, hours: NDArray[np.void]) -> str | None:
    if has_room_climate(hours["temperature"].astype(float), hours["humidity"]):
        return "climate"
    if response.correlation < UNRELATED:
        return "unrelated"
    return None if 1 / MOST_GAIN < response.gain < MOST_GAIN else "gain"
