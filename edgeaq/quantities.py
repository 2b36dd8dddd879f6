"""One name, unit and valid range per quantity, and the reading that carries them."""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from edgeaq.errors import BadMessage

MAX_NAME_LENGTH = 64  # of a station


class Quantity(NamedTuple):
    label: str
    unit: str
    low: float
    high: float

    def admits(self, value: Any) -> Any:
        """Tell whether a number, or each number of an array, is in the valid range. NaN is not."""
        return (value >= self.low) & (value <= self.high)


# Instruments report slightly negative concentrations in clean air; dropping those would bias means.
_PM25 = Quantity("PM2.5", "µg/m³", -15, 5000)

QUANTITIES = {
    "pm25": _PM25,
    "pm25_cf1": _PM25._replace(label="PM2.5 (CF=1)"),
    "pm25_a": _PM25._replace(label="PM2.5 (channel A)"),
    "pm25_b": _PM25._replace(label="PM2.5 (channel B)"),
    "pm1": _PM25._replace(label="PM1"),
    "pm10": Quantity("PM10", "µg/m³", -15, 10_000),
    "co": Quantity("CO", "mg/m³", -1, 200),
    "no2": Quantity("NO2", "µg/m³", -50, 5000),
    "so2": Quantity("SO2", "µg/m³", -50, 5000),
    "o3": Quantity("O3", "µg/m³", -50, 2000),
    "temperature": Quantity("temperature", "°C", -70, 80),
    "humidity": Quantity("humidity", "%", 0, 100),
    "pressure": Quantity("pressure", "hPa", 300, 1100),
    "wind_speed": Quantity("wind speed", "m/s", 0, 100),
    "precipitation": Quantity("precipitation", "mm/h", 0, 500),
}
_LOWS = {name: float(quantity.low) for name, quantity in QUANTITIES.items()}
_HIGHS = {name: float(quantity.high) for name, quantity in QUANTITIES.items()}
POLLUTANTS = ("pm25", "pm10", "co", "no2", "so2", "o3")
WEATHER = ("temperature", "humidity", "pressure", "wind_speed", "precipitation")

# Plantower sensors report PM on two scales, which agree in clean air and differ by half in smoke.
Basis = Literal["atmospheric", "cf1"]

# Finite numbers by quantity name. A missing quantity has no key.
Values = dict[str, float]


def invalid_names(values: Values) -> list[str]:
    """Return the names of the values that `Quantity.admits` would not, at a third of its cost."""
    return [name for name, value in values.items() if not _LOWS[name] <= value <= _HIGHS[name]]


def decimals(pollutant: str) -> int:
    """Return the decimal places with which a concentration is published."""
    return 3 if pollutant == "co" else 2  # CO is in mg/m³


@dataclass(slots=True)
class Reading:
    """What one station measured at one moment."""

    station: str
    time: float | None  # seconds since 1970 UTC; None when the message has no usable stamp
    values: Values
    basis: Basis | None = None  # of values["pm25"], where the source tells
    flags: list[str] = field(default_factory=list)


def check_station_name(name: str) -> str:
    """Return the name, or raise BadMessage if no station can have it."""
    if not 0 < len(name) <= MAX_NAME_LENGTH:
        raise BadMessage(f"a name must have 1 to {MAX_NAME_LENGTH} characters")
    if name.encode(errors="replace").decode() != name:
        raise BadMessage("a name must be valid Unicode")
    return name
