"""Lays the stations' places out on a plain map with north up. It needs no tiles, and so no internet."""

from collections.abc import Collection
from math import cos, radians
from typing import NamedTuple

from edgeaq.places import EARTH_RADIUS_KM, Place
from edgeaq.web.charts import Point, round_step

ASPECT = 1.5  # width to height, as in the style sheet
FILLED = 0.76  # the share of the map that the places may span
MIN_WIDTH_KM = 0.1


class SiteMap(NamedTuple):
    """Positions and lengths are percentages of the map's width and height."""

    positions: dict[Place, Point]
    bar_length: float
    bar_label: str


def site_map(places: Collection[Place]) -> SiteMap:
    """Return an equirectangular map of one or more places, true to scale at their middle latitude."""
    origin = next(iter(places))
    middle = (min(place.latitude for place in places) + max(place.latitude for place in places)) / 2
    km_per_degree = radians(EARTH_RADIUS_KM)
    east = [
        ((place.longitude - origin.longitude + 180) % 360 - 180) * km_per_degree * cos(radians(middle))
        for place in places
    ]
    north = [(place.latitude - middle) * km_per_degree for place in places]
    centre = (min(east) + max(east)) / 2
    width = max(MIN_WIDTH_KM, max(east) - min(east), 2 * max(north) * ASPECT) / FILLED
    positions = {
        place: (round(50 + 100 * (x - centre) / width, 1), round(48 - 100 * y * ASPECT / width, 1))
        for place, x, y in zip(places, east, north, strict=True)
    }
    bar = round_step(width / 10)
    return SiteMap(positions, round(100 * bar / width, 1), f"{bar:g} km" if bar >= 1 else f"{bar * 1000:g} m")
