"""Places on the globe."""

from math import asin, cos, radians, sin, sqrt
from typing import NamedTuple

EARTH_RADIUS_KM = 6371.0
REACH_KM = 50.0  # about the width of a large city's air


class Place(NamedTuple):
    latitude: float  # degrees north
    longitude: float  # degrees east


def distance_km(one: Place, other: Place) -> float:
    """Return the great-circle distance, by the haversine formula."""
    north, east = (radians(b - a) for a, b in zip(one, other, strict=True))
    parallels = cos(radians(one.latitude)) * cos(radians(other.latitude))
    return 2 * EARTH_RADIUS_KM * asin(min(1.0, sqrt(sin(north / 2) ** 2 + parallels * sin(east / 2) ** 2)))


def is_on_earth(place: Place | None) -> bool:
    return place is not None and abs(place.latitude) <= 90 and abs(place.longitude) <= 180
