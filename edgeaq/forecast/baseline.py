"""The forecast of a station that has no model: today's air fades back to that of its last month."""

from math import sqrt

import numpy as np
from numpy.typing import NDArray

from edgeaq.forecast.outlook import LEADS
from edgeaq.forecast.prediction import LogNormal, Prediction, logged, pm25_prediction
from edgeaq.scales import Scale

NAME = "baseline"
HOURS_NEEDED = 18  # most of a day
# How much of the latest hours' departure from the usual level is left in a day that starts so many hours on.
MEMORY = {0: 0.62, 4: 0.55, 28: 0.2, 52: 0.1, 76: 0.05}
# The spread of logged daily values that is assumed until a station has shown its own, and its weight in days.
PRIOR_SPREAD = 0.55
PRIOR_DAYS = 5
HALF_LIFE = 3  # hours, of the weights in the latest level


def memory_at(lead: int, issue_hour: int) -> float:
    return float(np.interp(24 * lead - issue_hour, list(MEMORY), list(MEMORY.values())))


def baseline(pm25: NDArray[np.float64], issue_hour: int, scale: Scale) -> list[Prediction] | None:
    """From whole days of hourly PM2.5, oldest first. None without a day of it, or any in the last."""
    known = ~np.isnan(pm25)
    if known.sum() < HOURS_NEEDED or not known[-24:].any():
        return None
    days, counts = pm25.reshape(-1, 24), known.reshape(-1, 24).sum(axis=1)
    days, counts = days[counts > 0], counts[counts > 0]
    means = logged(np.nansum(days, axis=1) / counts)
    figures = logged(np.nanmax(days, axis=1)) if scale.daily_windows["pm25"][0] == "1h" else means
    usual = float(np.average(figures, weights=counts))
    seen = counts.sum() / 24
    squares = float(counts @ (figures - usual) ** 2) / 24
    variance = (squares + PRIOR_DAYS * PRIOR_SPREAD**2) / (max(seen - 1, 0) + PRIOR_DAYS)
    weights = 0.5 ** (np.arange(24)[::-1] / HALF_LIFE) * known[-24:]
    latest = logged(np.nan_to_num(pm25[-24:]) @ weights / weights.sum())
    departure = float(latest - np.average(means, weights=counts))
    predictions = []
    for lead in LEADS:
        memory = memory_at(lead, issue_hour)
        doubt = (1 - memory) ** 2 / max(seen, 1)  # of the usual level itself
        outcome = LogNormal(usual + memory * departure, sqrt(variance * (1 - memory**2 + doubt)))
        predictions.append(pm25_prediction(lead, outcome, scale))
    return predictions
