"""A history made ready for training: its issues, their outcomes, and one split by time for all methods."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from datetime import date, timedelta
from functools import cached_property
from itertools import pairwise
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from edgeaq.calibration.methods import Calibration
from edgeaq.errors import UserError
from edgeaq.forecast.auto.arrays import HOURS
from edgeaq.forecast.days import (
    DAY_INPUTS,
    MIDNIGHT,
    daily_values,
    day_inputs,
    graded_pollutants,
    index_of,
    issue_time,
)
from edgeaq.forecast.features import MOST_RAIN, feature_rows, span_means
from edgeaq.forecast.forecaster import ISSUE_HOUR
from edgeaq.forecast.outlook import LEADS, RECENT_HOURS
from edgeaq.forecast.prediction import Grade
from edgeaq.quantities import POLLUTANTS, QUANTITIES, WEATHER
from edgeaq.readings.history import COLUMNS
from edgeaq.scales import SCALES, Scale
from edgeaq.times import HOUR, local_date, parse_zone
from trainer.offline.history import Hours, kept_hours, on_grid, weather_hours
from trainer.tables import Table

LEAST_DAYS = 60  # with fewer, a model adds nothing to the shipped one
MOST_DAYS = 3653
HELD_OUT_SHARE = 0.25
MOST_HELD_OUT = 365
# The error of a simulated outlook, by lead, in standard deviations of the day-to-day change.
OUTLOOK_NOISE = (0.4, 0.55, 0.7)
TODAY_NOISE = 0.25
_WEATHER = [COLUMNS.index(name) for name in WEATHER]


@dataclass(frozen=True)
class Examples:
    """A row for each issue, in order of time. Outcomes have a column for each lead from 0, NaN if unknown."""

    day: np.ndarray  # of issue, counted from the study's first
    shift: np.ndarray  # hours by which the issue and its days were moved; 0 in a real issue
    rows: np.ndarray  # by edgeaq.forecast.model.INPUTS, with a simulated outlook
    outlook: np.ndarray  # its table, as `Outlook.around` gives it
    pm25: np.ndarray
    index: np.ndarray  # of the study's grade, as are the next two
    level: np.ndarray
    primary: np.ndarray  # the place in POLLUTANTS of the highest sub-index

    def __getitem__(self, chosen: np.ndarray) -> "Examples":
        return Examples(*(getattr(self, each.name)[chosen] for each in fields(self)))


@dataclass(frozen=True)
class Study:
    table: Table
    zone: ZoneInfo
    scale: Scale
    grade: Grade
    issue_hour: int  # of the default method
    first_day: date
    days: int
    hours: np.ndarray  # by COLUMNS, from the first day's midnight
    provided: np.ndarray  # likewise, the weather of the outlook's provider
    findings: dict[str, int]
    _rows: dict[tuple[int, int], np.ndarray] = field(default_factory=dict, init=False, repr=False)

    def date(self, day: int) -> date:
        return self.first_day + timedelta(int(day))

    def weekday(self, days: np.ndarray) -> np.ndarray:
        return (self.first_day.weekday() + days) % 7

    def rows_at(self, hour: int, days: int = 0) -> np.ndarray:
        """Return the row of `hours` at which the clocks show `hour`, on each day and on `days` more."""
        if (hour, days) not in self._rows:
            first = issue_time(self.first_day, 0, self.zone)
            times = [issue_time(self.date(day), hour, self.zone) for day in range(self.days + days)]
            self._rows[hour, days] = (np.array(times) - first) // HOUR
        return self._rows[hour, days]

    def windows(self, ends: np.ndarray) -> np.ndarray:
        """Return what `History.window` would give of the four weeks before each of these rows."""
        rows = ends[:, None] + np.arange(-HOURS, 0)
        windows = self.hours.take(rows, axis=0, mode="clip")
        windows[(rows < 0) | (rows >= len(self.hours))] = np.nan
        return windows

    @cached_property
    def outcomes(self) -> np.ndarray:
        """Each day's PM2.5 figure, index, level and primary pollutant."""
        return self._outcomes(0)

    @property
    def graded_days(self) -> np.ndarray:
        return np.flatnonzero(~np.isnan(self.outcomes[:, 2]))

    @property
    def split(self) -> int:
        """The first day whose issue is held out."""
        return int(self.graded_days[-min(int(len(self.graded_days) * HELD_OUT_SHARE), MOST_HELD_OUT)])

    def examples(self, issue_hour: int, shifts: Sequence[int], seed: int) -> Examples:
        """Return every day's issue, once for each of the `shifts`, each with a new error in its outlook."""
        day, shift = np.repeat(np.arange(self.days), len(shifts)), np.tile(shifts, self.days)
        ends, midnights = self.rows_at(issue_hour)[day] + shift, self.rows_at(0, len(LEADS) + 1)
        day_of_year = np.array([self.date(each).timetuple().tm_yday for each in range(self.days)])[day]
        bounds = midnights[day[:, None] + np.arange(len(LEADS) + 2)] + shift[:, None]
        outlook = self.simulated_outlook(ends, bounds, np.random.default_rng(seed))
        features = feature_rows(self.hours, ends, day_of_year, issue_hour + shift, outlook)
        whole_days = np.full((self.days, len(DAY_INPUTS)), np.nan)
        if issue_hour == MIDNIGHT:
            whole_days[:] = [day_inputs(hours, self.scale) for hours in self._days(0)]
        by_shift = {each: self._outcomes(each) for each in set(shifts)}
        outcomes = np.stack([by_shift[each] for each in shifts], axis=1)
        outcomes = np.pad(outcomes, ((0, len(LEADS)), (0, 0), (0, 0)), constant_values=np.nan)
        by_lead = [outcomes[lead : lead + self.days].reshape(len(day), -1) for lead in (0, *LEADS)]
        rows = np.hstack([features, whole_days[day]])
        return Examples(day, shift, rows, outlook, *np.stack(by_lead, axis=-1).swapaxes(0, 1))

    def _days(self, shift: int) -> list[np.ndarray]:
        midnights = (self.rows_at(0, 1) + shift).clip(0)
        return [self.hours[start:stop] for start, stop in pairwise(midnights)]

    def _outcomes(self, shift: int) -> np.ndarray:
        outcomes, pollutants = np.full((self.days, 4), np.nan), graded_pollutants(self.scale, self.grade)
        for outcome, hours in zip(outcomes, self._days(shift), strict=True):
            values = daily_values(hours, self.scale, pollutants)
            outcome[0] = values.get("pm25", np.nan)
            if index := index_of(values, self.scale, self.grade):
                highest = max(index.sub_indices, key=index.sub_indices.__getitem__)
                outcome[1:] = index.value, index.level, POLLUTANTS.index(highest)
        return outcomes

    def simulated_outlook(
        self, ends: np.ndarray, bounds: np.ndarray, rng: np.random.Generator, own_recent: bool = False
    ) -> np.ndarray:
        """Return tables as `Outlook.around` does: the weather that came, with a forecast's error added.

        For each issue, `bounds` holds the rows at which its own day and the next four begin. Without a
        provider's weather there are no recent means, unless `own_recent` lets the station's stand in.
        """
        provided = self.provided[:, _WEATHER]
        weather = np.where(np.isnan(provided).all(axis=0), self.hours[:, _WEATHER], provided)
        days = span_means(weather, bounds[:, :-1], bounds[:, 1:])
        changes = pd.DataFrame(days[:, 2] - days[:, 1]).std().to_numpy()
        days += rng.normal(size=days.shape) * np.outer((TODAY_NOISE, *OUTLOOK_NOISE), changes)
        low, high = zip(*((QUANTITIES[name].low, QUANTITIES[name].high) for name in WEATHER), strict=True)
        recent = span_means(weather if own_recent else provided, ends - RECENT_HOURS, ends)
        return np.concatenate([recent[:, None], days.clip(low, high)], axis=1)


def prepare(
    table: Table,
    scale: str,
    grade: Grade = "pm25",
    issue_hour: int = ISSUE_HOUR,
    weather: Table | None = None,
    calibrations: Sequence[Calibration] = (),
) -> Study:
    """Return the study of a station's history, or raise UserError if it is too short or lacks something.

    `weather` is the past of the outlook's provider. Without it, the station's own stands in.
    """
    if table.zone is None:
        raise UserError("a forecast is for local days, and the file does not tell its zone: add --timezone")
    if table.daily and SCALES[scale].daily_windows["pm25"][0] != "24h":
        raise UserError(f"{scale} grades a day by its worst hour, which a daily table does not hold")
    zone = parse_zone(table.zone)
    return study_of(
        table, kept_hours(table, zone, calibrations), zone, SCALES[scale], grade, issue_hour, weather
    )


def study_of(
    table: Table,
    kept: Hours,
    zone: ZoneInfo,
    scale: Scale,
    grade: Grade = "pm25",
    issue_hour: int = ISSUE_HOUR,
    weather: Table | None = None,
) -> Study:
    """Return the study of the hours that were kept of a table."""
    if not kept.means:
        raise UserError("the history has no hour with enough good PM2.5 readings")
    findings, last_day = dict(kept.findings), local_date(max(kept.means), zone)
    first_day = min(
        day for start in kept.means if (last_day - (day := local_date(start, zone))).days < MOST_DAYS
    )
    first = issue_time(first_day, 0, zone)
    if too_old := sum(start < first for start in kept.means):
        findings["hours more than ten years before the last"] = too_old
    count = (issue_time(last_day, MIDNIGHT, zone) - first) // HOUR
    hours = on_grid(kept.means, first, count)
    provided = on_grid(weather_hours(weather, zone) if weather else {}, first, count)
    if weather and np.isnan(provided[:, _WEATHER]).all():
        raise UserError(f"the weather file has no weather from {first_day} to {last_day}, the history's days")
    rain = pd.Series(hours[:, COLUMNS.index("precipitation")])
    if rain.mean() > MOST_RAIN:
        findings["hours of precipitation, which looks like a cumulative counter"] = int(rain.count())
        hours[:, COLUMNS.index("precipitation")] = np.nan
    days = (last_day - first_day).days + 1
    hour = MIDNIGHT if table.daily else issue_hour
    study = Study(table, zone, scale, grade, hour, first_day, days, hours, provided, findings)
    _check_enough(study)
    return study


def _check_enough(study: Study) -> None:
    pollutants = graded_pollutants(study.scale, study.grade)
    if absent := [name for name in pollutants if np.isnan(study.hours[:, COLUMNS.index(name)]).all()]:
        raise UserError(f"the overall AQI needs {', '.join(absent)} too, which the history lacks")
    if len(study.graded_days) < LEAST_DAYS:
        raise UserError(
            f"too little history: {len(study.graded_days)} days have the {study.scale.hours_needed} hours of "
            f"{', '.join(pollutants)} that a grade needs, and training takes {LEAST_DAYS}. Until then the "
            "daemon forecasts with `auto`, which needs no training"
        )
