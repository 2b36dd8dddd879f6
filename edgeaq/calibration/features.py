"""What a calibration may know of a reading: its own values, and how they differ from the recent past.

The past is made of the means of closed hours, so it is the same at any cadence and costs a reading nothing.
"""

from dataclasses import dataclass, field
from datetime import datetime
from itertools import repeat
from math import cos, exp, log, nan, pi, sin
from zoneinfo import ZoneInfo

from edgeaq.quantities import POLLUTANTS, QUANTITIES, WEATHER, Values
from edgeaq.readings.means import Hour
from edgeaq.times import HOUR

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
DEEPEST_FALL = 3  # times a reading's size, so that one hour of fireworks does not haunt the next day
DEW_POINT_SLOPE = 14  # °C for a factor of e in relative humidity, by the Magnus formula at about 10 °C

# About the noise in clean air. Added before a logarithm or a division, it keeps that noise small.
NOISE_FLOOR = dict.fromkeys(POLLUTANTS, 5.0) | {"co": 0.1}


@dataclass(slots=True)
class Recent:
    """A station's fading means of past hours."""

    clock: tuple[float, float] = (0.0, 0.0)  # the sine and cosine of the open hour's time of day
    means: dict[str, list[float]] = field(default_factory=dict)  # one for each of MEMORY_HOURS
    seen: dict[str, tuple[int, int]] = field(default_factory=dict)  # the latest hour's start, and a count

    def advance(self, closed: Hour | None, start: int, zone: ZoneInfo) -> None:
        """Take in the hour that has just closed, and stand at the one that opens at `start`."""
        for name in REMEMBERED:
            if closed and name in closed.raw:
                self._remember(name, closed.start, closed.raw[name])
            if name in self.seen and not 0 < start - self.seen[name][0] <= FORGET_AFTER:
                del self.means[name], self.seen[name]
        angle = datetime.fromtimestamp(start, zone).hour * pi / 12
        self.clock = round(sin(angle), 3), round(cos(angle), 3)

    def _remember(self, name: str, start: int, value: float) -> None:
        previous, count = self.seen.get(name, (start, 0))
        elapsed, means = abs(start - previous) / HOUR, self.means.get(name, [value] * len(MEMORY_HOURS))
        # While a memory is young it is a plain mean, or its first hour would weigh too much.
        self.means[name] = [
            round(mean + (value - mean) * max(1 - exp(-elapsed / memory), 1 / (count + 1)), 3)
            for mean, memory in zip(means, MEMORY_HOURS, strict=True)
        ]
        self.seen[name] = start, min(count + 1, 99)


def feature_row(target: str, inputs: Values, recent: Recent) -> list[float]:
    """A value for each of FEATURES, or NaN where an input is missing. With no past, nothing has changed."""
    row = [*map(inputs.get, MEASURED, repeat(nan))]
    pm25, pm10, _, _, _, _, temperature, humidity, _, _, _ = row
    raw, means, floor = inputs[target], recent.means, NOISE_FLOOR[target]
    hour, hours, day = means.get(target) or (raw, raw, raw)
    _, humidity_3h, humidity_24h = means.get("humidity", (humidity,) * 3) if humidity >= 0 else (nan,) * 3
    warming = temperature - (means["temperature"][2] if "temperature" in means else temperature)
    size = abs(raw) + floor
    deepest = -DEEPEST_FALL * size
    row += (
        log(size),
        max(raw - hour, deepest),
        max(raw - hours, deepest),
        max(raw - day, deepest),
        (raw - hour) / (size + abs(hour) + floor),
        (raw - hours) / (size + abs(hours) + floor),
        (raw - day) / (size + abs(day) + floor),
        raw * (humidity - 50) / 100,
        growth(humidity),
        growth(humidity_3h),
        humidity - humidity_3h,
        warming,
        warming + DEW_POINT_SLOPE * log((humidity + 1) / (humidity_24h + 1)),
        coarseness(pm25, pm10),
        *recent.clock,
    )
    return row


def growth(humidity: float) -> float:
    """The shape of a particle's uptake of water (kappa-Köhler), with its pole moved beyond 100%."""
    return humidity / (110 - humidity)


def coarseness(pm25: float, pm10: float) -> float:
    """Near 0 in smoke and higher in dust, whose mass an optical sensor underrates."""
    return (pm10 - pm25) / (abs(pm10) + abs(pm25) + 2 * NOISE_FLOOR["pm25"])


def unit_of(feature: str, target: str) -> str:
    if feature == "wet" or feature.startswith("change"):
        return QUANTITIES[target].unit
    quantity = QUANTITIES.get(feature.replace("dew_point", "temperature").partition("_change")[0])
    return quantity.unit if quantity else "1"
