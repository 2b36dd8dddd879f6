"""What one station learns from the shipped model's errors: a Bayesian linear correction, and a spread.

With rows x, errors e and spreads s, the weights are (Λ + Σ w·x·xᵀ/s²)⁻¹ (Λ·m + Σ w·x·e/s²), where m and Λ
are the prior's mean and precision, and w fades with age. The two sums are all that is kept.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import date, timedelta
from math import cos, isnan, pi, sin, sqrt
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgeaq.forecast.auto.arrays import Floats, otherwise
from edgeaq.forecast.auto.inputs import Inputs
from edgeaq.forecast.auto.model import LOCATION, LOCATION_WITHOUT_WEATHER, distribution
from edgeaq.forecast.auto.weather import SERIES
from edgeaq.forecast.outlook import LEADS
from edgeaq.forecast.record import PATIENCE
from edgeaq.scales import Scale

# The groups of inputs that the correction reads, with the prior standard deviation of each column's weight.
# These are about the spread of the weights between the cities of the fit. A weight held at 0 is left out.
GROUP_PRIORS = {
    "air_weekday": (0.03, 0.02, 0.03, 0.03),
    "air_latest_far": (0.08, 0, 0.03, 0, 0.05, 0.05, 0, 0),
    "air_background": (0, 0, 0, 0, 0, 0, 0, 0.15, 0.15, 0.15, 0, 0, 0, 0, 0),  # those of the daily cycle
    "station_anomaly": (0.015, 0.03, 0.015, 0.03, 0.02, 0.03),
    "station_tendency": (0, 0.01, 0.1, 0.015, 0, 0, 0.045, 0.01, 0.04, 0.025, 0.015, 0.02),
    "outlook_anomaly": (0.02, 0.03, 0.025, 0.04, 0.02, 0.03),
    "outlook_change": (0.03, 0, 0.015, 0.02, 0, 0.02),
    "outlook_next_change": (0, 0, 0.015, 0, 0, 0.03),
}
# The correction's own terms, with the prior mean and standard deviation of each one's weight.
TERM_PRIORS = {
    "constant": (0, 0.01),
    "sine": (0, 0.025),  # of the day of the year
    "cosine": (0, 0.05),
    "departure": (0, 0.1),  # the model's own, from the usual level
    "departure_sine": (0, 0.1),  # since episodes last longer in some seasons
    "departure_cosine": (0, 0.1),
    "weather": (0, 0.15),  # its part in that departure
    "warmth_sine": (0, 0.025),  # since a warm day is often a clean one in winter, and a dirty one in summer
    "warmth_cosine": (0, 0.025),
    "drift": (-0.2, 0.08),  # of the usual level from the long run, to which it tends to return
    "cams": (0.05, 0.15),  # its excess over the model, less the usual one
}

HALF_LIFE = 700  # days, of the sums. The seasons need years.
SPREAD_HALF_LIFE = 90  # days, of the errors that size the interval
SPREAD_PRIOR_DAYS = 20  # the shipped model's own spread counts as so many days of them
LEVEL_HALF_LIFE = 240  # days, of the long-run level
CAMS_HALF_LIFE = 30  # days, of the steady difference from CAMS, which changes with the season
LEAD_WEIGHTS = (0.9, 0.25, 0.2)  # the errors of later leads overlap with those of the days around them
MOST_ERROR = 2.5  # spreads. A larger error teaches no more than this.
WILD_ERROR = 5.0  # spreads. A larger error is a fault or a freak, and teaches nothing.
WILD_DEPARTURE = 1.5  # Nothing is learnt from an issue that expects a factor of 4.5 from the usual level.
MOST_DRIFT = 0.7  # of the level from the long run. A larger one comes of a move or a new calibration.
DRIFT_SHARES = np.array([0.7, 1, 1])  # by lead: tomorrow depends less on the usual level than later days do

_TEMPERATURE = SERIES.index("temperature")
_GROUP_DEVIATIONS = np.concatenate(list(GROUP_PRIORS.values()))
_READ = np.flatnonzero(_GROUP_DEVIATIONS)
_PRIORS = [*((0, deviation) for deviation in _GROUP_DEVIATIONS[_READ]), *TERM_PRIORS.values()]
_PRIOR_MEAN, _PRIOR_DEVIATION = np.array(_PRIORS).T
_PRECISION = _PRIOR_DEVIATION**-2
SIZE = len(_PRECISION)
# The matrix of sums is symmetric, so only its upper triangle is kept, followed by the vector.
_UPPER = np.triu_indices(SIZE)
_PLACES = np.zeros((SIZE, SIZE), np.int16)
_PLACES[_UPPER] = _PLACES.T[_UPPER] = np.arange(len(_UPPER[0]))
SUMS = len(_UPPER[0]) + SIZE
PACKED = np.dtype("<f4")


class Draft(NamedTuple):
    """The shipped model's answer to one issue, by lead, before the station's correction."""

    level: float
    departure: Floats  # of the day's mean from that level
    location: Floats
    spread: Floats
    weather_part: Floats  # of the location
    warmth: Floats  # the anomaly of temperature, by the station's last day and by the outlook
    inputs: NDArray[np.float32]  # those that the correction reads


class Corrected(NamedTuple):
    """By lead, the normal distribution of logged PM2.5."""

    location: Floats
    spread: Floats
    cams_part: Floats  # of the location


class OpenDay(NamedTuple):
    """A forecast whose day is still to be seen."""

    day: date
    lead: int
    location: float  # of the Draft, as is the spread
    spread: float
    correction: float
    row: bytes  # of PACKED numbers


@dataclass(slots=True)
class FadingMean:
    total: float = 0.0
    weight: float = 0.0

    def add(self, value: float, half_life: float) -> float:
        """Take in one more value, and return the mean. `half_life` counts values."""
        fading = 0.5 ** (1 / half_life)
        self.total, self.weight = self.total * fading + value, self.weight * fading + 1
        return self.total / self.weight


def drafts(inputs: Inputs, outputs: Floats, scale: Scale) -> Iterator[Draft]:
    """Yield a Draft for each issue of `day_inputs`, from the outputs that the shipped model gave for them."""
    locations, spreads = distribution(outputs, inputs.level, scale)
    weather_parts = outputs[..., LOCATION] - outputs[..., LOCATION_WITHOUT_WEATHER]
    warmths = (inputs.groups["station_anomaly"] + inputs.groups["outlook_anomaly"])[..., _TEMPERATURE]
    rows = inputs.table(tuple(GROUP_PRIORS))[..., _READ]
    levels, departures = inputs.level.tolist(), outputs[..., LOCATION]
    return map(Draft, levels, departures, locations, spreads, weather_parts, warmths, rows)


@dataclass(slots=True)
class Learner:
    sums: bytes = b""  # SUMS of PACKED numbers, from the first lesson on
    open_days: list[OpenDay] = field(default_factory=list)
    errors: FadingMean = field(default_factory=FadingMean)  # their size, in stated spreads
    level: FadingMean = field(default_factory=FadingMean)
    cams_offset: FadingMean = field(default_factory=FadingMean)  # by how much CAMS usually lies above us

    def is_sound(self) -> bool:
        """Tell whether it holds as many numbers as it should, and all of them finite."""
        sizes = [(self.sums, SUMS)] * bool(self.sums) + [(day.row, SIZE) for day in self.open_days]
        return all(
            len(numbers) == size * PACKED.itemsize and np.isfinite(np.frombuffer(numbers, PACKED)).all()
            for numbers, size in sizes
        )

    def weights(self) -> Floats:
        """Return the correction's weights. The last is that of CAMS."""
        if not self.sums:
            return _PRIOR_MEAN
        sums = np.frombuffer(self.sums, PACKED)
        information = sums[_PLACES] + np.diag(_PRECISION)
        return np.linalg.solve(information, sums[-SIZE:] + _PRECISION * _PRIOR_MEAN)

    def correct(self, draft: Draft, today: date, cams: Floats) -> Corrected:
        """Correct the draft of `today`, and keep it to learn from. `cams` is logged PM2.5 by lead, or NaN."""
        rows, weights = self._rows(draft, today, cams), self.weights()
        corrections = rows @ weights
        if abs(draft.departure[0]) < WILD_DEPARTURE:
            by_lead = draft.location.tolist(), draft.spread.tolist(), corrections.tolist(), map(bytes, rows)
            self.open_days += map(OpenDay, (today + timedelta(lead) for lead in LEADS), LEADS, *by_lead)
        prior = SPREAD_PRIOR_DAYS * len(LEADS)
        widening = (self.errors.total + prior) / (self.errors.weight + prior)
        return Corrected(draft.location + corrections, draft.spread * widening, rows[:, -1] * weights[-1])

    def learn(self, last_whole_day: date, observed: Callable[[date], float]) -> None:
        """Learn from the days that are over. `observed` gives a day's logged PM2.5, or NaN as yet."""
        days = {each.day for each in self.open_days if each.day <= last_whole_day}
        seen = {day: value for day in days if not isnan(value := observed(day))}
        for each in self.open_days:
            if each.day in seen:
                self._learn_from(each, seen[each.day])
        self.open_days = [
            each
            for each in self.open_days
            if each.day not in seen and abs(last_whole_day - each.day) < PATIENCE
        ]

    def _rows(self, draft: Draft, today: date, cams: Floats) -> NDArray[np.float32]:
        angle = today.timetuple().tm_yday * 2 * pi / 365.25
        drift = draft.level - self.level.add(draft.level, LEVEL_HALF_LIFE)
        departure, excess = draft.departure.clip(-WILD_DEPARTURE, WILD_DEPARTURE), cams - draft.location
        if (known := ~np.isnan(excess)).any():
            excess -= self.cams_offset.add(float(excess[known].mean()), CAMS_HALF_LIFE)
        terms: dict[str, Floats | float] = {
            "constant": 1,
            "sine": sin(angle),
            "cosine": cos(angle),
            "departure": departure,
            "departure_sine": departure * sin(angle),
            "departure_cosine": departure * cos(angle),
            "weather": draft.weather_part,
            "warmth_sine": draft.warmth * sin(angle),
            "warmth_cosine": draft.warmth * cos(angle),
            "drift": min(max(drift, -MOST_DRIFT), MOST_DRIFT) * DRIFT_SHARES,
            "cams": otherwise(excess),
        }
        rows = np.empty((len(LEADS), SIZE), PACKED)
        rows[:, : len(_READ)] = draft.inputs
        for column, name in enumerate(TERM_PRIORS, len(_READ)):
            rows[:, column] = terms[name]
        return rows

    def _learn_from(self, forecast: OpenDay, observed: float) -> None:
        error = (observed - forecast.location - forecast.correction) / forecast.spread
        if abs(error) > WILD_ERROR:
            return
        error = min(max(error, -MOST_ERROR), MOST_ERROR)
        self.errors.add(abs(error) * sqrt(pi / 2), SPREAD_HALF_LIFE * len(LEADS))  # a normal's mean size is 1
        row = np.frombuffer(forecast.row, PACKED) / forecast.spread
        target = error + forecast.correction / forecast.spread
        lesson = LEAD_WEIGHTS[forecast.lead - 1] * np.concatenate(
            [row[_UPPER[0]] * row[_UPPER[1]], row * target]
        )
        earlier = np.frombuffer(self.sums, PACKED) if self.sums else 0.0
        fading = 0.5 ** (1 / (HALF_LIFE * len(LEADS)))
        self.sums = (fading * earlier + lesson).astype(PACKED).tobytes()
