"""The weather outlook: daily means for the coming days."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from datetime import date, timedelta
from math import nan
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from edgeaq.quantities import QUANTITIES, WEATHER, Values
from edgeaq.times import DAY

LEADS = (1, 2, 3)  # days after the day of issue
MAX_AGE = DAY
RECENT_HOURS = 72

OutlookUse = Literal["used", "absent", "partial", "stale", "unsupported"]


@dataclass(slots=True)
class Outlook:
    issued: float
    days: dict[date, Values]
    recent: Values = field(default_factory=dict)

    def after(self, today: date) -> NDArray[np.float64]:
        """By WEATHER, the recent means and then those of each of the LEADS. NaN stands where it is silent."""
        periods = self.recent, *(self.days.get(today + timedelta(lead), {}) for lead in LEADS)
        return np.array([[values.get(name, nan) for name in WEATHER] for values in periods])

    def use(self, today: date, issue: float, needed: Collection[str]) -> OutlookUse:
        if abs(issue - self.issued) > MAX_AGE:
            return "stale"
        days = (self.days.get(today + timedelta(lead), {}) for lead in LEADS)
        return "used" if all(name in values for values in days for name in needed) else "partial"


NO_OUTLOOK = Outlook(0.0, {}).after(date.min)


def usable_weather(fields: Mapping[str, object]) -> Values:
    """The weather among `fields`. An impossible value, such as pressure in Pa, counts as missing."""
    return {
        name: value
        for name in WEATHER
        if isinstance(value := fields.get(name), float) and QUANTITIES[name].admits(value)
    }
