"""Issues drawn at random from the cities' histories, with what came after them."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from edgeaq.forecast.auto.arrays import HOURS, mean
from edgeaq.forecast.auto.inputs import HOURS_AHEAD, Inputs, can_issue, day_inputs, hour_inputs
from edgeaq.forecast.outlook import LEADS
from edgeaq.forecast.prediction import logged
from edgeaq.quantities import WEATHER
from edgeaq.readings.history import COLUMNS
from trainer.forecast.auto.cities import City
from trainer.forecast.auto.replay import BATCH
from trainer.forecast.study import Study

LEAST_HOURS = 18  # of a day, for it to have an outcome
LEADS_KEPT = (1, 0.5, 0.35)  # shares of the rows. Tomorrow matters most, and has the most to be learnt.
HOURS_KEPT = 3  # of an issue's HOURS_AHEAD. Neighbouring hours are much alike.
# How often each hour of the day issues. The evening is the usual time, and only a first forecast is later.
HOUR_WEIGHTS = np.array([2] * 16 + [6] * 8 + [0.4] * 24)
YOUNG_SHARE = 0.12  # of issues that see only the last 1 to 20 days, as a new station does
# The sensors that a station is left with in an issue, and how often.
SENSORS = {WEATHER: 0.6, WEATHER[:3]: 0.15, WEATHER[:2]: 0.1, (): 0.15}
PROVIDER_SHARE = 0.5  # of outlooks that also tell of today and the last days


class TrainingRows(NamedTuple):
    names: list[str]  # of the inputs
    rows: np.ndarray
    outcomes: np.ndarray  # departures of logged PM2.5 from the level: the mean, and for a day its worst hour
    regions: np.ndarray

    def without(self, regions: Sequence[str]) -> "TrainingRows":
        kept = ~np.isin(self.regions, regions)
        return TrainingRows(self.names, self.rows[kept], self.outcomes[kept], self.regions[kept])


def draw(cities: Sequence[City], horizon: str, per_region: int, rng: np.random.Generator) -> TrainingRows:
    """Return the rows of `per_region` issues from each region, shared out among its cities by their days."""
    days = Counter[str]()
    for city in cities:
        days[city.region] += len(city.study.graded_days)
    rows, outcomes, regions = [], [], []
    for city in cities:
        count = per_region * len(city.study.graded_days) // days[city.region]
        for start in range(0, count, BATCH):
            make = _days if horizon == "days" else _hours
            inputs, came = make(city.study, min(BATCH, count - start), rng)
            known = ~np.isnan(came[..., 0])
            rows.append(inputs.table()[known])
            outcomes.append((logged(came) - inputs.level[:, None, None])[known])
            regions += [city.region] * len(rows[-1])
    return TrainingRows(inputs.names, np.vstack(rows), np.vstack(outcomes), np.array(regions))


def _days(study: Study, count: int, rng: np.random.Generator) -> tuple[Inputs, np.ndarray]:
    day, hour, windows = _issues(study, count, HOUR_WEIGHTS, rng)
    bounds = study.rows_at(0, len(LEADS) + 1)[day[:, None] + np.arange(len(LEADS) + 2)]
    outlook = study.simulated_outlook(bounds[:, 0] + hour, bounds, rng, own_recent=True)
    outlook[rng.random(len(day)) > PROVIDER_SHARE, :2] = np.nan
    chosen = rng.choice(len(SENSORS), len(day), p=list(SENSORS.values()))
    for place, sensors in enumerate(SENSORS):
        lost = [COLUMNS.index(name) for name in WEATHER if name not in sensors]
        windows[np.ix_(chosen == place, range(HOURS), lost)] = np.nan
    coming = _pm25_from(study, bounds[:, 1:-1])
    came = np.stack([mean(coming, 2), np.fmax.reduce(coming, 2)], -1)
    came[(~np.isnan(coming)).sum(2) < LEAST_HOURS] = np.nan
    came[rng.random(came.shape[:2]) > LEADS_KEPT] = np.nan
    return day_inputs(windows, hour, study.weekday(day), outlook), came


def _hours(study: Study, count: int, rng: np.random.Generator) -> tuple[Inputs, np.ndarray]:
    day, hour, windows = _issues(study, count, np.ones(24), rng)
    came = _pm25_from(study, study.rows_at(0)[day] + hour)
    came[rng.random(came.shape) > HOURS_KEPT / HOURS_AHEAD] = np.nan
    return hour_inputs(windows[..., 0], hour, study.weekday(day)), came[..., None]


def _issues(
    study: Study, count: int, weights: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, ...]:
    """Return the day, the hour and the window of at most `count` issues that the daemon could have made."""
    day, hour = (
        rng.choice(study.graded_days, count),
        rng.choice(len(weights), count, p=weights / weights.sum()),
    )
    windows = study.windows(study.rows_at(0)[day] + hour)
    ages = np.where(rng.random(count) < YOUNG_SHARE, rng.integers(24, 20 * 24, count), HOURS)
    windows[np.arange(HOURS) < HOURS - ages[:, None]] = np.nan
    possible = can_issue(windows[..., 0])
    return day[possible], hour[possible], windows[possible]


def _pm25_from(study: Study, starts: np.ndarray) -> np.ndarray:
    """Return the 24 hours from each of these rows."""
    return np.append(study.hours[:, 0], np.nan).take(starts[..., None] + np.arange(24), mode="clip")
