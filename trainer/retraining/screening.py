"""Judges new data by the deployed model, before any new model is fitted to it.

A sensor ages slowly. When the reference and the deployed model part by more than that explains, the monitor
or the sensor has a fault, and a model of those days would win its trial and be wrong afterwards.
"""

import numpy as np
import pandas as pd

from edgeaq.times import DAY
from trainer.calibration.pairing import LEAST_CORRELATION
from trainer.calibration.siblings import clean_air_ratio, likeness

WEEK_DAYS = 7
FEWEST_HOURS_IN_A_WEEK = 48
# These are ratios between the reference and the model, either way, in the median over a week of days.
DOUBTFUL_RATIO = 1.7  # a sound sensor exceeds it on a few days in 100, and a monitor at half nearly always
RECOVERED_RATIO = 1.25  # a doubted stretch reaches as far as the ratio stays beyond this
JUMP, JUMP_DAYS = 1.3, 14  # ageing changes the ratio by less, however far it has gone in all


def is_doubtful(hours: pd.DataFrame, modelled: np.ndarray, target: str) -> np.ndarray:
    """Tell for each row of `Pairs.frame` whether its stretch contradicts the modelled values."""
    both = pd.DataFrame({"reference": hours.reference.to_numpy(), "modelled": modelled})
    both["age"] = (hours.index[-1] - hours.index) // DAY
    doubtful = np.zeros(len(both), bool)
    for _, own in both.groupby(hours.unit.to_numpy()):
        doubtful[own.index] = _has_another_gain(own, target) | _is_unrelated(own)
    return doubtful


def _has_another_gain(own: pd.DataFrame, target: str) -> np.ndarray:
    days = own.groupby("age").mean()
    ratios = pd.Series(np.log(clean_air_ratio(days.reference, days.modelled, target)), days.index)
    weekly = ratios.rolling(WEEK_DAYS, center=True, min_periods=1).median()
    jumps = weekly - weekly.shift(-JUMP_DAYS, fill_value=0)
    is_alarming = (weekly.abs() > np.log(DOUBTFUL_RATIO)) & (jumps.abs() > np.log(JUMP))
    is_far = weekly.abs() > np.log(RECOVERED_RATIO)
    return (is_far & is_alarming.groupby((~is_far).cumsum()).transform("any")).loc[own.age].to_numpy()


def _is_unrelated(own: pd.DataFrame) -> np.ndarray:
    weeks = own.age // WEEK_DAYS
    unrelated = [
        number
        for number, week in own.groupby(weeks)
        if len(week) >= FEWEST_HOURS_IN_A_WEEK and likeness(week.modelled, week.reference) < LEAST_CORRELATION
    ]
    return weeks.isin(unrelated).to_numpy()
