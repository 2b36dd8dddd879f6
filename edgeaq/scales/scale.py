"""What the scales have in common."""

from abc import ABC, abstractmethod
from bisect import bisect_left
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from edgeaq.quantities import Values
from edgeaq.scales import averaging
from edgeaq.scales.averaging import Hours

# Concentrations in edgeaq's units, by pollutant and then by window: "1h", "8h", "24h" or "nowcast".
Means = dict[str, dict[str, float]]
Windows = Mapping[str, tuple[str, ...]]  # by pollutant, its main window first

WINDOW_HOURS = {"1h": 1, "8h": 8, "24h": 24, "nowcast": 12}
MILLION = 1_000_000

NO_RISK = "Enjoy being outdoors."
SLIGHT_RISK = "Fine for most people. If you are unusually sensitive, ease off hard exercise outdoors."
SENSITIVE_AT_RISK = (
    "Children, older people and those with heart or lung disease should cut down hard exercise outdoors."
)
ALL_AT_RISK = "Everyone should cut down exercise outdoors, and sensitive people should avoid it."
HIGH_RISK = "Everyone should avoid exercise outdoors, and sensitive people should stay indoors."
EMERGENCY = "Stay indoors with the windows shut, and filter the air if you can."
ADVICE = (NO_RISK, SLIGHT_RISK, SENSITIVE_AT_RISK, ALL_AT_RISK, HIGH_RISK, EMERGENCY)


class Category(NamedTuple):
    name: str
    english: str
    colour: str
    advice: str


class Index(NamedTuple):
    sub_indices: dict[str, int]
    value: int  # the highest of them
    level: int  # from 1 to 6
    primary: list[str]  # the pollutants that set it, where the scale names any
    is_aqi: bool  # False when too few pollutants are known for the scale to call it the AQI


class Scale(ABC):
    name: str
    categories: tuple[Category, ...]  # of levels 1 to 6
    pm25_edges: tuple[float, ...]  # where a day's PM2.5 figure changes level, rounding included
    level_tops: tuple[int, ...]  # the highest index of levels 1 to 5
    hours_needed: int  # in a day, or in any 24 hours
    daily_windows: Windows  # "1h" and "8h" stand for the day's highest such mean
    current_windows: Windows
    primary_above = -1

    @abstractmethod
    def sub_index(self, pollutant: str, window: str, concentration: float) -> int | None:
        """None where the scale's table for this window has no entry so low."""

    @abstractmethod
    def is_aqi(self, pollutants: Collection[str], value: int) -> bool:
        """Whether the highest sub-index of these two or more pollutants may be published as the AQI."""

    def level(self, index: int) -> int:
        return bisect_left(self.level_tops, index) + 1

    def index(self, means: Means) -> Index | None:
        """The index of the given concentrations, or None if none of them has a sub-index."""
        graded = {pollutant: self._pollutant_index(pollutant, means[pollutant]) for pollutant in means}
        sub_indices = {pollutant: index for pollutant, index in graded.items() if index is not None}
        if not sub_indices:
            return None
        value = max(sub_indices.values())
        primary = [name for name, index in sub_indices.items() if index == value > self.primary_above]
        is_aqi = len(sub_indices) > 1 and self.is_aqi(sub_indices, value)
        return Index(sub_indices, value, self.level(value), primary, is_aqi)

    def daily_index(self, values: Values) -> Index:
        """The index of a day, from the `daily_value` of one or more of the pollutants that it grades."""
        index = self.index({name: {self.daily_windows[name][0]: value} for name, value in values.items()})
        if index is None:
            raise ValueError("an index needs at least one pollutant")
        return index

    def pm25_level(self, pm25: float) -> int:
        """Return the level, from 1 to 6, of a day whose PM2.5 figure is `pm25` µg/m³."""
        return self.level(self.sub_index("pm25", self.daily_windows["pm25"][0], pm25) or 0)

    def daily_value(self, pollutant: str, day: Hours, after: Hours = ()) -> float | None:
        """The figure by which a day is graded, or None if too many of its hours are missing (NaN)."""
        return self.daily_mean(pollutant, self.daily_windows[pollutant][0], day, after)

    def daily_mean(self, pollutant: str, window: str, day: Hours, after: Hours) -> float | None:
        """The day's mean, or its highest mean over a shorter window. `after` holds the next day's hours."""
        if window == "24h":
            return averaging.mean(day, self.hours_needed)
        if len(averaging.valid(day)) < self.hours_needed:
            return None
        return averaging.highest_8h(day, 1) if window == "8h" else max(averaging.valid(day))

    def current_mean(self, window: str, hours: Hours) -> float | None:
        """The mean over the window that ends with the last of these hours."""
        if window == "nowcast":
            return averaging.nowcast(hours)
        return averaging.mean(hours[-WINDOW_HOURS[window] :], self.needed_in(window))

    def needed_in(self, window: str) -> int:
        return {"1h": 1, "8h": averaging.NEEDED_OF_8, "24h": self.hours_needed, "nowcast": 2}[window]

    def _pollutant_index(self, pollutant: str, by_window: dict[str, float]) -> int | None:
        indices = (self.sub_index(pollutant, window, value) for window, value in by_window.items())
        return max((index for index in indices if index is not None), default=None)


def categories(
    names: Sequence[str], colours: Sequence[str], english: Sequence[str] | None = None
) -> tuple[Category, ...]:
    return tuple(map(Category, names, english or names, colours, ADVICE))


def millionths(concentration: float) -> int:
    """The tables are read in whole numbers: in floats, 2.2 mg/m³ of CO comes to 55.00000000000001."""
    return max(0, round(concentration * MILLION))


def interpolate(concentration: int, low: int, high: int, index_low: int, index_high: int) -> tuple[int, int]:
    """The index on a straight line between two breakpoints, as an exact numerator and denominator."""
    return index_low * (high - low) + (index_high - index_low) * (concentration - low), high - low


def round_half_up(numerator: int, denominator: int) -> int:
    return (2 * numerator + denominator) // (2 * denominator)
