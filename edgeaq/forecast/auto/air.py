"""A station's last four weeks of PM2.5, described in terms that mean the same in every city.

Everything is on the scale of `logged`, so a difference is the logarithm of a ratio.
"""

from typing import NamedTuple

import numpy as np

from edgeaq.forecast.auto.arrays import DAYS, Floats, span_weights
from edgeaq.forecast.prediction import logged

# A day this many robust standard deviations from the median is smoke or a fault. It informs the coming
# hours, but is kept out of the usual level, the daily cycle and the traits, which would carry it for weeks.
ODD_DAY = 3.5
# What is assumed of a station that has shown little: the spread of its days, the mean change from one day
# to the next, and the weight of these assumptions in days.
PRIOR_SPREAD, PRIOR_CHANGE, PRIOR_DAYS = 0.4, 0.3, 3
FADING = 0.95  # the share of the last known departure that is left after each missing hour
LAGS = (2, 5, 8)  # in steps of three hours
PRIOR_MEMORY = (0.7, 0.5, 0.4)  # a typical autocorrelation at each of the LAGS
PRIOR_ROUGHNESS = -0.6

_RECENT = 27  # hours
_HOUR_SPANS = span_weights(_RECENT, [(1, 0), (2, 1), (3, 2), (5, 3), (8, 5), (12, 8), (24, 12), (27, 24)])
_DAY_SPANS = span_weights(DAYS, [(2, 1), (4, 2), (7, 4), (14, 7)])
_CYCLE_WEIGHTS = 0.5 ** (np.arange(DAYS)[::-1] / np.array([[10], [2]]))  # half-lives in days
_SMOOTHING = sum(np.roll(np.eye(24), shift, 0) * share for shift, share in ((-1, 0.25), (0, 0.5), (1, 0.25)))


class Air(NamedTuple):
    level: Floats  # the usual daily mean
    latest: Floats  # departures from the level and the daily cycle, from the last hour back to 27 hours ago
    today: Floats  # the departures of the last day's mean, its cleanest hour and its worst
    peak: Floats  # by how much a day's worst hour exceeds its mean, over four weeks and over one
    background: Floats  # the departures of earlier days, and products of the latest with the traits
    traits: Floats  # how widely and how quickly its air varies, and how much of it is known
    cycle: Floats  # each of the next 24 hours' usual departure from its day
    recent_cycle: Floats  # the same, from the last few days
    scatter: Floats  # by how much each of those hours usually misses its cycle
    yesterday: Floats  # the departure 24 hours before each of them
    usual_hours: Floats  # by day and hour, with NaN in place of the odd days


def describe_air(pm25: Floats) -> Air:
    """Describe each row of HOURS hourly means in µg/m³, oldest first. A row needs one known hour."""
    raw = pm25.reshape(-1, DAYS, 24)
    is_known = ~np.isnan(raw)
    raw, counts = np.where(is_known, raw, 0), is_known.sum(2)
    hours, days = logged(raw), logged(raw.sum(2) / np.maximum(counts, 1))
    is_usual = _usual_days(days, counts > 0)
    known, weights = is_known & is_usual[..., None], counts * is_usual / 24
    level = _average(days, weights)

    hours, days = hours - level[:, None, None], (days - level[:, None]) * (counts > 0)
    centres = (hours * known).sum(2) / np.maximum(counts, 1)
    within = (hours - centres[..., None]) * known
    cycles = (_CYCLE_WEIGHTS @ within / (_CYCLE_WEIGHTS @ known + 1.5)) @ _SMOOTHING
    cycle = cycles[:, 0]
    scatter = (np.abs(within - cycle[:, None]) * known).sum(1) / (known.sum(1) + 0.01)
    # A day's mean lies above its typical hour, the more so the more its hours vary. With that gap taken out,
    # departures average zero at every station, and so bias the forecast at none.
    gap = _average(centres, weights)[:, None]
    departures = hours - (cycle + gap)[:, None]
    recent, silence = _filled(departures[:, -2:].reshape(-1, 48), is_known[:, -2:].reshape(-1, 48))
    latest, usual_days = recent[:, -_RECENT:] @ _HOUR_SPANS, days * is_usual
    memory = _memory(departures * known)
    roughness = _roughness(departures, known)
    peaks = np.where(known, hours, -9).max(2) - days
    today = days[:, -1], recent[:, -24:].min(1), (recent[:, -24:] + cycle + gap).max(1)
    peak = _average(peaks, weights), _average(peaks[:, -7:], weights[:, -7:])
    background = (
        *(usual_days @ _DAY_SPANS).T,
        *(usual_days.min(1), usual_days.max(1), gap[:, 0]),
        *(cycle[:, -2:].sum(1) / 2, cycle[:, :4].sum(1) / 4, (cycles[:, 1] - cycle)[:, -3:].sum(1) / 3),
        *(memory[0] * (latest[:, 0] - days[:, -1]), memory[1] * latest[:, 0], memory[2] * days[:, -1]),
        *(roughness * (latest[:, 0] - latest[:, 1:4].sum(1) / 3), roughness * (latest[:, 0] - days[:, -1])),
    )
    jitter = np.abs(recent[:, -12:] - recent[:, -13:-1]).sum(1) / 12
    traits = (
        *_variability(usual_days, weights),
        *(np.log(jitter + 0.02), np.log(scatter.sum(1) / 24 + 0.02), np.abs(cycle).sum(1) / 24),
        *(1 / np.sqrt(weights.sum(1) + 0.5), np.minimum(silence, 6), roughness, *memory),
    )
    return Air(
        level=level,
        latest=latest,
        today=np.array(today).T,
        peak=np.array(peak).T,
        background=np.array(background).T,
        traits=np.array(traits).T,
        cycle=cycle + gap,
        recent_cycle=cycles[:, 1] + gap,
        scatter=scatter @ _SMOOTHING,
        yesterday=recent[:, -24:] @ _SMOOTHING,
        usual_hours=np.where(known, hours, np.nan),
    )


def _average(values: Floats, weights: Floats) -> Floats:
    return (values * weights).sum(1) / (weights.sum(1) + 1e-9)


def _usual_days(days: Floats, is_known: np.ndarray) -> np.ndarray:
    """Tell which days are known and not odd. 1.48 times the median distance estimates a deviation."""
    issues, count = np.arange(len(days)), is_known.sum(1)
    days = np.where(is_known, days, np.inf)
    distances = np.abs(days - np.sort(days)[issues, (count - 1) // 2, None])
    deviation = 1.48 * np.sort(distances)[issues, (count - 1) // 2]
    deviation = (count * deviation + PRIOR_DAYS * PRIOR_SPREAD) / (count + PRIOR_DAYS)
    return distances <= ODD_DAY * np.maximum(deviation, PRIOR_CHANGE)[:, None]


def _filled(departures: Floats, is_known: np.ndarray) -> tuple[Floats, np.ndarray]:
    """Let each gap fade from the last known hour. Also return for how many hours the latest gap has run."""
    places = np.arange(departures.shape[1])
    last_known = np.maximum.accumulate(is_known * places, axis=1)
    filled = (departures * is_known)[np.arange(len(departures))[:, None], last_known]
    ages = places - last_known
    return filled * FADING**ages, ages[:, -1]


def _memory(departures: Floats) -> list[Floats]:
    """Return the autocorrelation at each of the LAGS, less the typical one and shrunk towards it."""
    steps = departures.reshape(len(departures), -1, 3) @ np.full(3, 1 / 3)
    squares = (steps * steps).sum(1)
    return [
        ((steps[:, lag:] * steps[:, :-lag]).sum(1) - prior * squares) / (squares + 2)
        for lag, prior in zip(LAGS, PRIOR_MEMORY, strict=True)
    ]


def _roughness(departures: Floats, known: np.ndarray) -> Floats:
    """Return the logarithm of the mean change in one hour over that in four, less the typical one.

    The noisier an instrument, the higher this is, and the less its very last hour says.
    """
    series, known = departures.reshape(len(known), -1), known.reshape(len(known), -1)
    one, four = (
        _average(np.abs(series[:, lag:] - series[:, :-lag]), known[:, lag:] & known[:, :-lag])
        for lag in (1, 4)
    )
    return np.log((one + 0.01) / (four + 0.01)) - PRIOR_ROUGHNESS


def _variability(days: Floats, weights: Floats) -> Floats:
    """Return the logarithms of the days' spread, and of their mean change over four weeks and over one."""
    pairs = weights[:, 1:] * weights[:, :-1]
    changes = np.abs(days[:, 1:] - days[:, :-1]) * pairs
    totals = np.array([(days * days * weights).sum(1), changes.sum(1), changes[:, -7:].sum(1)])
    counts = np.array([weights.sum(1), pairs.sum(1), pairs[:, -7:].sum(1)])
    priors = np.array([[PRIOR_SPREAD**2], [PRIOR_CHANGE], [PRIOR_CHANGE]])
    return np.log((totals + PRIOR_DAYS * priors) / (counts + PRIOR_DAYS))
