"""Finds the values that a sensor got wrong, for the daemon and the trainer alike."""

from dataclasses import dataclass, field

from edgeaq.quantities import QUANTITIES, Reading, Values
from edgeaq.times import DAY, HOUR

# A fault takes PM2.5 out of means, forecasts and training.
PM_FAULTS = {
    "out_of_range": "PM2.5 is outside the range that a sensor can measure",
    "saturated": "PM2.5 is pinned at the sensor's full scale: check the inlet for dirt",
    "stuck": "PM2.5 has not changed for hours: check the sensor and its cable",
    "near_zero": "PM2.5 has stayed under 1 µg/m³ for a week: check the fan and the laser",
    "channels_disagree": "the sensor's two channels disagree",
}
REASONS = {
    **PM_FAULTS,
    "channel_a_suspect": "channel A is the likelier one to be wrong",
    "channel_b_suspect": "channel B is the likelier one to be wrong",
    "humidity_stuck": "humidity has not changed for 12 hours and is not used: the sensor may have aged",
    "likely_fog": "the air is near saturation, so droplets may be counted as PM",
    **{f"bad_{name}": f"{name} is invalid and is not used" for name in QUANTITIES},
}

NEAR_ZERO = 1.0
NEAR_ZERO_FOR = 7 * DAY
HUMIDITY_STUCK_FOR = 12 * HOUR
FOG_HUMIDITY = 95.0
FOG_PM25 = 25.0

_RANGES = {name: (quantity.low, quantity.high) for name, quantity in QUANTITIES.items()}
_PM_FROM_ONE_LASER = ("pm25", "pm25_cf1", "pm25_a", "pm25_b", "pm1", "pm10")
_SDS011_FULL_SCALE_PM10 = 1999.9


def is_saturated(pm25: float) -> bool:
    """SDS011 stops at 999.9 and SPS30 at 1000. Plantower sensors read on beyond that, in real smoke."""
    return 999 <= pm25 <= 1000


def stuck_after(pm25: float) -> float:
    """Seconds for which a value can honestly repeat. Whole numbers in clean air do so for long."""
    if pm25 > 20:
        return 4 * HOUR
    if pm25 > 5:
        return 8 * HOUR
    return 2 * DAY if pm25 > NEAR_ZERO else NEAR_ZERO_FOR


def channels_disagree(pm25_a: float, pm25_b: float) -> bool:
    """The US EPA's rule for PurpleAir: apart by more than 5 µg/m³ and by more than 70% of their mean."""
    gap = abs(pm25_a - pm25_b)
    return gap > 5 and gap > 0.7 * (pm25_a + pm25_b) / 2


def suspect_channel(pm25_a: float, pm25_b: float, last_agreed: float | None) -> str:
    """The channel that left the last agreed level or, with none known, that is dead or else reads high."""
    if last_agreed is None:
        dead = min(pm25_a, pm25_b) < NEAR_ZERO
        last_agreed = max(pm25_a, pm25_b) if dead else min(pm25_a, pm25_b)
    return "a" if abs(pm25_a - last_agreed) > abs(pm25_b - last_agreed) else "b"


@dataclass(slots=True)
class Run:
    """How long a value has been seen to repeat. A silence counts for an hour at most."""

    value: float | None = None
    time: float = 0.0
    seconds: float = 0.0

    def extend(self, value: float, time: float) -> float:
        if value != self.value:
            self.value = value
            self.seconds = 0.0
        elif time > self.time:
            self.seconds += min(time - self.time, HOUR)
        else:
            return self.seconds
        self.time = time
        return self.seconds


@dataclass(slots=True)
class Screen:
    """Judges one station's readings, from the past alone."""

    pm25: Run = field(default_factory=Run)
    humidity: Run = field(default_factory=Run)
    last_agreed: float | None = None

    def check(self, reading: Reading, time: float) -> Values:
        """The reading's values that can be used. Adds a flag to the reading for each finding."""
        values, flags = reading.values.copy(), reading.flags
        for name, value in reading.values.items():
            low, high = _RANGES[name]
            if not low <= value <= high or (value == _SDS011_FULL_SCALE_PM10 and name == "pm10"):
                del values[name]
                flags.append("out_of_range" if name == "pm25" else f"bad_{name}")
        humidity = values.get("humidity")
        if humidity is not None and self.humidity.extend(humidity, time) >= HUMIDITY_STUCK_FOR:
            del values["humidity"]
            flags.append("humidity_stuck")
            humidity = None
        pm25 = values.get("pm25")
        if pm25 is None:
            return values
        if faults := self._pm_faults(pm25, values, time):
            flags += faults
            return {name: value for name, value in values.items() if name not in _PM_FROM_ONE_LASER}
        if humidity is not None and humidity >= FOG_HUMIDITY and pm25 >= FOG_PM25:
            flags.append("likely_fog")
        return values

    def _pm_faults(self, pm25: float, values: Values, time: float) -> tuple[str, ...]:
        near_zero = pm25 < NEAR_ZERO
        repeated = self.pm25.extend(0.0 if near_zero else pm25, time)
        if is_saturated(pm25):
            return ("saturated",)
        if repeated and repeated >= stuck_after(pm25):
            return ("near_zero",) if near_zero else ("stuck",)
        if "pm25_a" in values and "pm25_b" in values:
            pm25_a, pm25_b = values["pm25_a"], values["pm25_b"]
            if channels_disagree(pm25_a, pm25_b):
                return (
                    "channels_disagree",
                    f"channel_{suspect_channel(pm25_a, pm25_b, self.last_agreed)}_suspect",
                )
            self.last_agreed = pm25
        return ()
