"""The outlook: daily means of the coming weather, and of PM2.5 as CAMS forecasts it."""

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
OUTLOOK_QUANTITIES = (*WEATHER, "pm25")

OutlookUse = Literal["used", "absent", "partial", "stale", "unsupported"]


@dataclass(slots=True)
class Outlook:
    issued: float
    days: dict[date, Values]
    recent: Values = field(default_factory=dict)  # the same source's means of the last RECENT_HOURS

    def around(self, today: date) -> NDArray[np.float64]:
        """Return a table by WEATHER: the recent means, today's, then each lead's. NaN stands for none."""
        periods = self.recent, self.days.get(today, {}), *self._after(today)
        return np.array([[values.get(name, nan) for name in WEATHER] for values in periods])

    def pm25(self, today: date) -> list[float]:
        """Return the forecast of PM2.5 in µg/m³ for each of the LEADS. NaN stands for none."""
        return [values.get("pm25", nan) for values in self._after(today)]

    def is_fresh(self, issue: float) -> bool:
        return abs(issue - self.issued) <= MAX_AGE

    def use(self, today: date, issue: float, needed: Collection[str] = ()) -> OutlookUse:
        """Tell whether the weather serves an issue: each lead has some of it, and all that is needed."""
        if not self.is_fresh(issue):
            return "stale"
        complete = set(WEATHER).intersection(*self._after(today))
        return "used" if complete and complete.issuperset(needed) else "partial"

    def _after(self, today: date) -> list[Values]:
        return [self.days.get(today + timedelta(lead), {}) for lead in LEADS]


NO_OUTLOOK = Outlook(0.0, {}).around(date.min)


def usable_values(fields: Mapping[str, object]) -> Values:
    """Return the OUTLOOK_QUANTITIES among `fields`. An impossible one, like pressure in Pa, is none."""
    return {
        name: value
        for name in OUTLOOK_QUANTITIES
        if isinstance(value := fields.get(name), float) and QUANTITIES[name].admits(value)
    }
