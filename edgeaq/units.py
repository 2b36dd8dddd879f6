"""Converts other units to those of `edgeaq.quantities`."""

from functools import lru_cache
from typing import NamedTuple
from unicodedata import normalize

from edgeaq.errors import UserError
from edgeaq.quantities import QUANTITIES

# Litres per mole at 25 °C and 101.325 kPa, the reference state of the US EPA and of GB 3095-2026.
MOLAR_VOLUME = 24.45
MOLAR_MASS = {"co": 28.01, "no2": 46.01, "so2": 64.07, "o3": 48.00}


class Conversion(NamedTuple):
    factor: float = 1.0
    offset: float = 0.0

    def __call__(self, value: float) -> float:
        return value * self.factor + self.offset


_SAME = Conversion()
_OTHER_UNITS = {
    "µg/m³": {"mg/m³": Conversion(1000)},
    "mg/m³": {"µg/m³": Conversion(0.001)},
    "°C": {"°F": Conversion(5 / 9, -32 * 5 / 9), "K": Conversion(1, -273.15)},
    "%": {"fraction": Conversion(100)},
    "hPa": {
        "Pa": Conversion(0.01),
        "kPa": Conversion(10),
        "mbar": _SAME,
        "mmHg": Conversion(1.333224),
        "inHg": Conversion(33.86389),
    },
    "m/s": {"km/h": Conversion(1 / 3.6), "mph": Conversion(0.44704), "kn": Conversion(1852 / 3600)},
    "mm/h": {"in/h": Conversion(25.4)},
}


@lru_cache
def conversion(quantity: str, unit: str) -> Conversion:
    """What turns a quantity given in `unit` into edgeaq's own unit. `ug/m3` and `F` will do for typing."""
    own = QUANTITIES[quantity].unit
    units = {own: _SAME, **_OTHER_UNITS[own]}
    if quantity in MOLAR_MASS:
        per_ppb = MOLAR_MASS[quantity] / MOLAR_VOLUME * units["µg/m³"].factor
        units |= {"ppb": Conversion(per_ppb), "ppm": Conversion(per_ppb * 1000)}
    for name, found in units.items():
        if _plain(name) == _plain(unit):
            return found
    raise UserError(f"{unit!r} is not a unit of {quantity}: use one of {', '.join(units)}")


def _plain(unit: str) -> str:
    return normalize("NFKC", unit).lower().replace("μ", "u").replace("°", "").strip()
