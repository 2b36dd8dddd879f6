"""What a calibration may know of a reading: its own values, and how they differ from the recent past.

The past is made of the means of closed hours, so it is the same at any cadence and costs a reading nothing.
"""

from dataclasses import dataclass, field
from functools import lru_cache
from math import cos, exp, log, nan, pi, sin
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

from edgeaq.quantities import POLLUTANTS, QUANTITIES, WEATHER, Values
from edgeaq.readings.means import Hour
from edgeaq.times import HOUR, local

MEASURED = (*POLLUTANTS, *WEATHER)
# Each derived feature, in the order of a row, with the quantities that it needs besides the target.
DERIVED: dict[str, tuple[str, ...]] = {
    "level": (),
    "change_1h": (),
    "change_3h": (),
    "change_24h": (),
    "relative_change_1h": (),
    "relative_change_3h": (),
    "relative_change_24h": (),
    "wet": ("humidity",),
    "growth": ("humidity",),
    "growth_3h": ("humidity",),
    "humidity_change_3h": ("humidity",),
    "temperature_change_24h": ("temperature",),
    "dew_point_change_24h": ("humidity", "temperature"),
    "coarseness": ("pm25", "pm10"),
    "hour_sine": (),
    "hour_cosine": (),
}
FEATURES = (*MEASURED, *DERIVED)

REMEMBERED = (*POLLUTANTS, "humidity", "temperature")
MEMORY_HOURS = (0.5, 3.0, 24.0)  # time constants; the first gives nearly all the weight to the last hour
FORGET_AFTER = 6 * HOUR
DEEPEST_FALL = 3  # times a reading's size, so that one hour of fireworks does not skew the next day
DEW_POINT_SLOPE = 14  # °C for a factor of e in relative humidity, by the Magnus formula at about 10 °C

# About the noise in clean air. Added before a logarithm or a division, it keeps that noise small.
NOISE_FLOOR = dict.fromkeys(POLLUTANTS, 5.0) | {"co": 0.1}
_CLOCKS = [(round(sin(hour * pi / 12), 3), round(cos(hour * pi / 12), 3)) for hour in range(24)]
_MISSING = (nan,) * len(MEASURED)
_ON_NUMBERS: Any = log, max
_ON_COLUMNS: Any = np.log, np.maximum


@dataclass(slots=True)
class Recent:
    """A station's fading means of past hours."""

    clock: tuple[float, float] = (0.0, 0.0)  # the sine and cosine of the open hour's time of day
    means: dict[str, list[float]] = field(default_factory=dict)  # one for each of MEMORY_HOURS
    seen: dict[str, tuple[int, int]] = field(default_factory=dict)  # the latest hour's start, and a count

    def copy(self) -> "Recent":
        return Recent(self.clock, self.means.copy(), self.seen.copy())

    def advance(self, closed: Hour | None, start: int, zone: ZoneInfo) -> None:
        """Take in the hour that has just closed, and move on to the one that opens at `start`."""
        for name in REMEMBERED:
            if closed and name in closed.raw:
                self._remember(name, closed.start, closed.raw[name])
            if name in self.seen and not 0 < start - self.seen[name][0] <= FORGET_AFTER:
                del self.means[name], self.seen[name]
        self.clock = _CLOCKS[local(start, zone).hour]

    def _remember(self, name: str, start: int, value: float) -> None:
        previous, count = self.seen.get(name, (start, 0))
        means, shares = self.means.get(name), _shares(abs(start - previous), count)
        self.means[name] = [
            round((mean + (value - mean) * share) * 1000) / 1000  # far quicker than round(mean, 3)
            for mean, share in zip(means or [value] * len(shares), shares, strict=False)
        ]
        self.seen[name] = start, min(count + 1, 99)


@lru_cache(256)
def _shares(elapsed: int, count: int) -> list[float]:
    """Return the weight of a new hour in each fading mean, `elapsed` seconds after the last of `count`.

    While a memory is young it is a plain mean, or its first hour would weigh too much.
    """
    return [max(1 - exp(-elapsed / HOUR / memory), 1 / (count + 1)) for memory in MEMORY_HOURS]


def feature_row(target: str, inputs: Values, recent: Recent) -> list[float]:
    """Return a value for each of FEATURES, or NaN where an input is missing.

    With x the target's raw value, m one of its three fading means, f its NOISE_FLOOR, RH the humidity in %
    and T the temperature in °C, the derived features are:

        level                   ln(|x| + f)
        change_*                x - m, but no less than -DEEPEST_FALL (|x| + f)
        relative_change_*       (x - m) / (|x| + |m| + 2 f)
        wet                     x (RH - 50) / 100
        growth, growth_3h       `growth` of RH, and of its mean over 3 hours
        humidity_change_3h      RH less that mean
        temperature_change_24h  T less its mean over 24 hours
        dew_point_change_24h    that, plus DEW_POINT_SLOPE ln((RH + 1) / (RH's mean over 24 hours + 1))

    Then come `coarseness` and the clock. With no past, each mean is the present value.

    Given a column in place of each number, it returns a column for each feature.
    """
    # This runs for every reading, so it makes as few calls as it can.
    row = [*map(inputs.get, MEASURED, _MISSING)]
    pm25, pm10, _, _, _, _, temperature, humidity, _, _, _ = row
    raw, means, floor = inputs[target], recent.means, NOISE_FLOOR[target]
    hour, hours, day = means.get(target) or (raw, raw, raw)
    _, humidity_3h, humidity_24h = ("humidity" in inputs and means.get("humidity")) or (humidity,) * 3
    warming = temperature - (means["temperature"][2] if "temperature" in means else temperature)
    size = abs(raw) + floor
    deepest, change_1h, change_3h, change_24h = -DEEPEST_FALL * size, raw - hour, raw - hours, raw - day
    sine, cosine = recent.clock
    ln, larger = _ON_COLUMNS if type(raw) is np.ndarray else _ON_NUMBERS
    row += (
        ln(size),
        larger(change_1h, deepest),
        larger(change_3h, deepest),
        larger(change_24h, deepest),
        change_1h / (size + abs(hour) + floor),
        change_3h / (size + abs(hours) + floor),
        change_24h / (size + abs(day) + floor),
        raw * (humidity - 50) / 100,
        growth(humidity),
        growth(humidity_3h),
        humidity - humidity_3h,
        warming,
        warming + DEW_POINT_SLOPE * ln((humidity + 1) / (humidity_24h + 1)),
        coarseness(pm25, pm10),
        sine,
        cosine,
    )
    return row


def growth(humidity: float) -> float:
    """Return RH / (110 - RH), for a relative humidity RH in %.

    By kappa-Köhler theory (Petters and Kreidenweis, 2007), the water that a particle takes up goes as
    RH / (100 - RH). The pole is moved to 110%, because cheap sensors do report 100%.
    """
    return humidity / (110 - humidity)


def coarseness(pm25: float, pm10: float) -> float:
    """Return (PM10 - PM2.5) / (|PM10| + |PM2.5| + 10), for concentrations in µg/m³.

    It is near 0 in smoke and higher in dust, whose mass an optical sensor underrates.
    """
    return (pm10 - pm25) / (abs(pm10) + abs(pm25) + 2 * NOISE_FLOOR["pm25"])


def unit_of(feature: str, target: str) -> str:
    """Return a feature's unit, which is "1" for a pure number."""
    if feature == "wet" or feature.startswith("change"):
        return QUANTITIES[target].unit
    quantity = QUANTITIES.get(feature.replace("dew_point", "temperature").partition("_change")[0])
    return quantity.unit if quantity else "1"
