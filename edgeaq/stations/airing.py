"""Whether opening a window would lower the PM2.5 of an indoor station."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

from edgeaq.places import Place, distance_km

Advice = Literal["open", "close", "either"]

BESIDE_KM = 1.0
MAX_NEIGHBOURS = 3
# Two cheap sensors in the same air can differ by this much.
MARGIN = 5.0  # µg/m³
MARGIN_SHARE = 0.3  # of the cleaner air


class OutdoorAir(NamedTuple):
    station: str
    pm25: float


class WindowHint(NamedTuple):
    advice: Advice
    outdoor: OutdoorAir


def outdoor_neighbours(place: Place | None, outdoor: Mapping[str, Place | None]) -> list[str]:
    """Return the outdoor stations that stand beside an indoor one at `place`, nearest first.

    Stations without coordinates count as standing together.
    """
    distances = {
        name: distance_km(place, other) if place and other else 0.0
        for name, other in outdoor.items()
        if (place is None) == (other is None)
    }
    beside = sorted((distance, name) for name, distance in distances.items() if distance <= BESIDE_KM)
    return [name for _, name in beside[:MAX_NEIGHBOURS]]


def window_hint(indoor_pm25: float, outdoor: OutdoorAir, last: WindowHint | None) -> WindowHint:
    """Return the hint for these figures. The `last` advice stands until half of its margin is gone."""
    excess = indoor_pm25 - outdoor.pm25
    margin = max(MARGIN, MARGIN_SHARE * min(indoor_pm25, outdoor.pm25))
    advice: Advice = "open" if excess > 0 else "close"
    needed = margin / 2 if last and last.advice == advice else margin
    return WindowHint(advice if abs(excess) >= needed else "either", outdoor)
