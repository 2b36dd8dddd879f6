"""The message that answers each reading."""

from functools import cache
from typing import NotRequired

from msgspec.json import encode
from typing_extensions import TypedDict

from edgeaq.quantities import decimals
from edgeaq.stations.profile import Profile
from edgeaq.stations.stream import Answer
from edgeaq.times import iso


class ReadingMessage(TypedDict):
    """The answer to one reading. Each further calibrated pollutant adds four keys like those of pm25."""

    time: str
    """The reading's own time, or its arrival. With the station's name it identifies the reading."""
    pm25: float | None
    """Calibrated µg/m³, never negative. Null when the sensor's value is faulty."""
    pm25_low: float | None
    """With pm25_high, a 90% interval, sized on hourly means. Null where none is known."""
    pm25_high: float | None
    """Null too at the sensor's full scale, where the air may be worse by any amount."""
    pm25_raw: float | None
    flags: list[str]
    model: str | None
    """What calibrated PM2.5: `epa`, `auto` (monitors), or a model's method and the start of its SHA-256."""
    models: NotRequired[dict[str, str]]
    """The same for the further pollutants."""


@cache
def _layout(target: str) -> tuple[str, str, str, int]:
    return f"{target}_low", f"{target}_high", f"{target}_raw", 10 ** decimals(target)


def reading_payload(answer: Answer, profile: Profile) -> bytes:
    """Return the JSON of a ReadingMessage."""
    raw, flags, calibrations = answer.reading.values, answer.reading.flags, profile.calibrations
    message: dict[str, object] = {"time": iso(answer.time, profile.zone)}
    for calibration in calibrations:
        target = calibration.target
        value, low, high, _ = answer.estimates.get(target, (None, None, None, ()))
        low_key, high_key, raw_key, steps = _layout(target)
        message[target] = value and round(value * steps) / steps  # far quicker than round(value, digits)
        message[low_key] = low and round(low * steps) / steps
        message[high_key] = high and round(high * steps) / steps
        message[raw_key] = raw.get(target) if target in raw or target == "pm25" else answer.inputs.get(target)
    if flags and "saturated" in flags:  # the value is a lower bound
        message["pm25_high"] = None
    message["flags"] = flags
    message["model"] = answer.model
    if len(calibrations) > 1:
        message["models"] = {calibration.target: calibration.name for calibration in calibrations[1:]}
    return encode(message)
