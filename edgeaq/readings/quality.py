"""Finds the values that a sensor got wrong, for the daemon and the trainer alike."""

from dataclasses import dataclass, field
from math import inf
from typing import Any

from edgeaq.quantities import QUANTITIES, Reading, Values, invalid_names
from edgeaq.times import DAY, HOUR

# A fault takes PM2.5 out of means, forecasts and training.
PM_FAULTS = {
    "out_of_range": "PM2.5 is outside the range that a sensor can measure",
    "dirty_inlet": "PM2.5 has stayed at the sensor's full scale for longer than smoke does: clean the inlet",
    "stuck": "PM2.5 has not changed for hours: check the sensor and its cable",
    "near_zero": "PM2.5 has stayed under 1 µg/m³ for a week: check the fan and the laser",
    "channels_disagree": "the sensor's two channels disagree",
}
REASONS = {
    **PM_FAULTS,
    "saturated": "PM2.5 is at the sensor's full scale, so the air is at least as bad as shown",
    "spike": "one PM2.5 reading stood far above those round it, and is not in the hour's mean",
    "channel_a_suspect": "channel A is the likelier one to be wrong",
    "channel_b_suspect": "channel B is the likelier one to be wrong",
    "humidity_stuck": "humidity has long stopped changing and is not used: the sensor may have aged",
    "likely_fog": "the air is near saturation, so droplets may be counted as PM",
    **{f"bad_{name}": f"{name} is invalid and is not used" for name in QUANTITIES},
}

# What one laser measures fails together.
PM_FROM_ONE_LASER = ("pm25", "pm25_cf1", "pm25_a", "pm25_b", "pm1", "pm10")

NO_VALUE = -1.0  # what much firmware sends for PM when a read fails
CLEAN_AIR = 15.0  # µg/m³, under which an instrument's noise can take the next value below zero
PURIFIED = 2.0  # a purifier keeps a room at a steady 0, 1 or 2 µg/m³ for weeks
NEAR_ZERO = 1.0
NEAR_ZERO_FOR = 7 * DAY
SHORTEST_STUCK = 4 * HOUR  # no repeated value is doubted sooner
HUMIDITY_STUCK_FOR = 12 * HOUR
# Fog holds a sound sensor at its top for a night and a morning. Such a value is not used, but is no fault.
SATURATED_HUMIDITY, LONGEST_FOG = 99.0, DAY
FOG_HUMIDITY = 95.0
FOG_PM25 = 25.0

# Smoke climbs to full scale through high values, and can stay there for a day. Dirt or an insect takes a
# sensor there in one step. So can a fire next door, which is why that too is believed for some hours.
FULL_SCALE = 1000.0
SMOKY = 100.0
PINNED_BY_SMOKE_FOR = DAY
PINNED_ABRUPTLY_FOR = 6 * HOUR


def is_saturated(pm25: Any) -> Any:
    """Tell whether a value, or each of a column, is at a sensor's full scale.

    SDS011 stops at 999.9 and SPS30 at 1000. Plantower sensors read on beyond that, in real smoke.
    """
    return (pm25 >= FULL_SCALE - 1) & (pm25 <= FULL_SCALE)


def stuck_after(pm25: float) -> float:
    """Return the seconds for which a healthy sensor can repeat a value. In clean air that is long."""
    if pm25 > 20:
        return SHORTEST_STUCK
    if pm25 > 5:
        return 8 * HOUR
    return 2 * DAY if pm25 > NEAR_ZERO else NEAR_ZERO_FOR


def channels_disagree(pm25_a: Any, pm25_b: Any) -> Any:
    """Tell whether two values, or each pair of two columns, fail the US EPA's rule for PurpleAir.

    They do if they are apart by more than 5 µg/m³ and by more than 70% of their mean.
    """
    gap = abs(pm25_a - pm25_b)
    return (gap > 5) & (gap > 0.7 * (pm25_a + pm25_b) / 2)


def suspect_channel(pm25_a: float, pm25_b: float, last_agreed: float | None) -> str:
    """Return the channel that left the last agreed level. With none known, it is a dead or the higher one."""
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
    before: float | None = None  # the value that it replaced

    def extend(self, value: float, time: float) -> float:
        """Take in the value at `time`, and return the seconds for which it has repeated."""
        if value != self.value:
            self.before, self.value, self.seconds = self.value, value, 0.0
        elif time > self.time:
            self.seconds += min(time - self.time, HOUR)
        else:
            return self.seconds
        self.time = time
        return self.seconds

    def copy(self) -> "Run":
        return Run(self.value, self.time, self.seconds, self.before)


@dataclass(slots=True)
class Screen:
    """Judges one station's readings, from the past alone.

    `trainer.offline.screening` leaves out the rows that no rule here can flag, so it must know of a new rule.
    """

    pm25: Run = field(default_factory=Run)
    humidity: Run = field(default_factory=Run)
    last_agreed: float | None = None  # the PM2.5 at which its two channels last agreed

    def copy(self) -> "Screen":
        return Screen(self.pm25.copy(), self.humidity.copy(), self.last_agreed)

    def valid_values(self, reading: Reading) -> Values:
        """Return the reading's values that are possible, and flag the reading for each of the others."""
        values = reading.values
        invalid = invalid_names(values)
        if values.get("pm25", 0.0) < 0 or values.get("pm10", 0.0) < 0:
            invalid += self._marks_for_no_value(values)
        if not invalid:
            return values
        for name in dict.fromkeys(invalid):
            is_impossible = name == "pm25" and not QUANTITIES[name].admits(values[name])
            reading.flags.append("out_of_range" if is_impossible else f"bad_{name}")
        return without(values, invalid)

    def faulty_names(self, inputs: Values, time: float, flags: list[str], is_indoors: bool) -> list[str]:
        """Return the names of the inputs that a fault makes unusable, and add a flag for each finding.

        `inputs` are the station's latest valid values, whichever messages they came in.
        """
        faulty: list[str] = []
        humidity, pm25 = inputs.get("humidity"), inputs.get("pm25")
        if humidity is not None and (steady := self.humidity.extend(humidity, time)) >= HUMIDITY_STUCK_FOR:
            faulty = ["humidity"]
            if humidity < SATURATED_HUMIDITY or steady >= LONGEST_FOG:
                flags.append("humidity_stuck")
                humidity = None
        if pm25 is None:
            return faulty
        if faults := self._pm_faults(pm25, inputs, time, is_indoors):
            flags += faults
            return [*faulty, *PM_FROM_ONE_LASER]
        if pm25 >= FOG_PM25:
            if is_saturated(pm25):
                flags.append("saturated")
            if humidity is not None and humidity >= FOG_HUMIDITY:
                flags.append("likely_fog")
        return faulty

    def _marks_for_no_value(self, values: Values) -> list[str]:
        """Polluted air does not fall below zero in one step, so such a value marks a failed read."""
        is_polluted = (self.pm25.value or 0.0) > CLEAN_AIR
        negative = [name for name in PM_FROM_ONE_LASER if values.get(name, 0.0) < 0]
        return [name for name in negative if is_polluted or values[name] == NO_VALUE]

    def _pm_faults(self, pm25: float, inputs: Values, time: float, is_indoors: bool) -> tuple[str, ...]:
        level = 0.0 if pm25 < NEAR_ZERO else FULL_SCALE if is_saturated(pm25) else pm25
        if (repeated := self.pm25.extend(level, time)) and repeated >= self._believed_for(level, is_indoors):
            return ({0.0: "near_zero", FULL_SCALE: "dirty_inlet"}.get(level, "stuck"),)
        if "pm25_a" in inputs and "pm25_b" in inputs:
            pm25_a, pm25_b = inputs["pm25_a"], inputs["pm25_b"]
            if channels_disagree(pm25_a, pm25_b):
                suspect = suspect_channel(pm25_a, pm25_b, self.last_agreed)
                return "channels_disagree", f"channel_{suspect}_suspect"
            self.last_agreed = pm25
        return ()

    def _believed_for(self, level: float, is_indoors: bool) -> float:
        if level == FULL_SCALE:
            return PINNED_BY_SMOKE_FOR if (self.pm25.before or 0.0) >= SMOKY else PINNED_ABRUPTLY_FOR
        return inf if is_indoors and level <= PURIFIED else stuck_after(level)


def without(values: Values, names: list[str]) -> Values:
    return {name: value for name, value in values.items() if name not in names}
