"""What a trained forecast model reads: means over spans of the hours before an issue, and their differences.

The daemon calls `feature_rows` for one issue, and the trainer for all the issues of a history at once.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from edgeaq.forecast.outlook import LEADS, RECENT_HOURS
from edgeaq.forecast.prediction import OFFSET
from edgeaq.quantities import POLLUTANTS, QUANTITIES, WEATHER
from edgeaq.readings.history import COLUMNS

DEW_POINT = "dew_point"
SERIES = (*COLUMNS, DEW_POINT)
FILLED_HOURS = 3  # for which the last value stands in for a missing one
MOST_RAIN = 3.0  # mm/h over four weeks. A gauge that reports more is a cumulative counter.

# From how many hours before the issue, to how many.
SPANS = {
    "1h": (1, 0),
    "3h": (3, 0),
    "6h": (6, 0),
    "8h": (8, 0),
    "24h": (24, 0),
    "recent": (RECENT_HOURS, 0),
    "4d": (96, 0),
    "month": (672, 0),
    "3h_ago": (4, 3),
    "afternoon": (8, 4),  # for an evening issue
    "dawn": (17, 13),
    "24h_ago": (27, 24),
    "day_before": (48, 24),
}
_TERMS = (*SPANS, "outlook_recent", *(f"day{lead}" for lead in (0, *LEADS)), "nothing")
# Amounts vary by factors, so they are read as log(amount + offset).
_OFFSETS = dict.fromkeys(POLLUTANTS, OFFSET) | {"co": 0.1, "wind_speed": 0.5, "precipitation": 0.03}


class Feature(NamedTuple):
    """One term of a series, less another. A term is a span, or a day of the outlook."""

    series: str
    term: str
    less: str = "nothing"

    @property
    def name(self) -> str:
        return f"{self.series}_{self.term}" + ("" if self.less == "nothing" else f"_less_{self.less}")

    @property
    def unit(self) -> str:
        unit = QUANTITIES.get(self.series, QUANTITIES["temperature"]).unit
        return f"log({unit} + {_OFFSETS[self.series]:g})" if self.series in _OFFSETS else unit

    @property
    def quantities(self) -> set[str]:
        return {"temperature", "humidity"} if self.series == DEW_POINT else {self.series}

    @property
    def spans(self) -> list[tuple[int, int]]:
        """The station's own hours that it reads."""
        return [SPANS[term] for term in (self.term, self.less) if term in SPANS]

    @property
    def lead(self) -> int:
        """The last day of the outlook that it reads, or 0."""
        return 0 if self.term in SPANS else int(self.term.removeprefix("day"))


def _features() -> Iterator[Feature]:
    yield from (Feature("pm25", span) for span in ("1h", "3h", "8h", "24h", "4d", "month"))
    for pollutant in POLLUTANTS[1:]:
        yield from (Feature(pollutant, span) for span in ("3h", "afternoon", "24h", "month"))
    yield from (
        Feature("precipitation", "3h"),
        Feature("precipitation", "24h"),
        Feature("temperature", "24h"),
    )
    for series in (*WEATHER, DEW_POINT):
        if series != "precipitation":
            for term, less in _WEATHER_CHANGES:
                yield Feature(series, term, less)
        for lead in LEADS:
            yield Feature(series, f"day{lead}")
            yield Feature(series, f"day{lead}", "month")
            yield Feature(series, f"day{lead}", f"day{lead - 1}" if lead > 1 else "24h")
        yield Feature(series, "day1", "3h")


_WEATHER_CHANGES = (
    ("1h", "month"),
    ("1h", "3h_ago"),
    ("3h", "24h_ago"),
    ("6h", "24h"),
    ("24h", "month"),
    ("24h", "day_before"),
    ("afternoon", "dawn"),
)
FEATURES = tuple(_features())
CALENDAR = ("season_sine", "season_cosine", "hour")
NAMES = (*(feature.name for feature in FEATURES), *CALENDAR)
# For each series, a feature that is known whenever the station has measured it in the last day.
WITNESSES = {feature.series: feature.name for feature in FEATURES if not feature.lead}

_STARTS, _STOPS = np.array(list(SPANS.values())).T
_TERM, _LESS, _SERIES = np.array(
    [(_TERMS.index(term), _TERMS.index(less), SERIES.index(series)) for series, term, less in FEATURES]
).T
_LOGGED = [SERIES.index(name) for name in _OFFSETS]
_WEATHER = slice(len(POLLUTANTS), len(COLUMNS))
_DAY, _RECENT, _MONTH = (_TERMS.index(term) for term in ("24h", "recent", "month"))
_RAIN, _TEMPERATURE, _HUMIDITY = map(SERIES.index, ("precipitation", "temperature", "humidity"))


def feature_rows(
    hours: NDArray[np.float64],
    ends: NDArray[np.int64],
    day_of_year: ArrayLike,
    hour: ArrayLike,
    outlook: NDArray[np.float64],
) -> NDArray[np.float64]:
    """Return a row by NAMES for each issue. A feature is NaN if its quantity has been missing for a day.

    `hours` is by COLUMNS, and each issue reads only the rows before its entry in `ends`.
    `outlook` holds, for each issue, the table of `Outlook.around`.
    """
    terms = np.full((len(ends), len(_TERMS), len(SERIES)), np.nan)
    terms[:, : len(SPANS), :-1] = _station_means(hours, ends)
    terms[:, len(SPANS) : -1, _WEATHER] = outlook
    terms[..., -1] = dew_point(terms[..., _TEMPERATURE], terms[..., _HUMIDITY])
    terms[..., _LOGGED] = np.log(np.maximum(terms[..., _LOGGED], 0) + list(_OFFSETS.values()))
    terms[:, -1] = 0
    # A provider's wind is not the station's, nor is its pressure: the last days show by how much.
    gap = terms[:, _RECENT] - terms[:, len(SPANS)]
    gap[:, _RAIN] = 0
    terms[:, len(SPANS) + 1 : -1] += np.where(np.isnan(gap), 0, gap)[:, None]
    rows = np.empty((len(ends), len(NAMES)))
    rows[:, : len(FEATURES)] = terms[:, _TERM, _SERIES] - terms[:, _LESS, _SERIES]
    angle = np.multiply(day_of_year, 2 * np.pi / 365.25)
    rows[:, -3], rows[:, -2], rows[:, -1] = np.sin(angle), np.cos(angle), hour
    return rows


def span_means(
    hours: NDArray[np.float64], starts: NDArray[np.int64], stops: NDArray[np.int64]
) -> NDArray[np.float64]:
    """Return the mean of each column from each start to its stop, or NaN where it has no value."""
    known = ~np.isnan(hours)
    totals = np.zeros((len(hours) + 1, 2, hours.shape[1]))
    np.copyto(totals[1:, 0], hours, where=known)
    totals[1:, 1] = known
    totals.cumsum(axis=0, out=totals)
    sums = totals.take(stops, axis=0, mode="clip") - totals.take(starts, axis=0, mode="clip")
    return sums[..., 0, :] / np.where(sums[..., 1, :] > 0, sums[..., 1, :], np.nan)


def _station_means(hours: NDArray[np.float64], ends: NDArray[np.int64]) -> NDArray[np.float64]:
    filled = hours.copy()
    for age in range(1, FILLED_HOURS + 1):
        np.copyto(filled[age:], hours[:-age], where=np.isnan(filled[age:]))
    means = span_means(filled, ends[:, None] - _STARTS, ends[:, None] - _STOPS)
    day = means[:, _DAY, None].copy()
    day[means[:, _MONTH, _RAIN] > MOST_RAIN, :, _RAIN] = np.nan
    return np.where(np.isnan(means) | np.isnan(day), day, means)


def dew_point(temperature: NDArray[np.float64], humidity: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the dew point in °C, from °C and %: the Magnus formula with the constants of Sonntag (1990)."""
    gamma = np.log(np.maximum(humidity, 1) / 100) + 17.62 * temperature / (243.12 + temperature)
    return 243.12 * gamma / (17.62 - gamma)
