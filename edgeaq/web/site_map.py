"""Lays the stations' places out on a plain map with north up. It needs no tiles, and so no internet."""

from collections.abc import Mapping
from math import cos, radians
from typing import NamedTuple

from edgeaq.places import EARTH_RADIUS_KM, Place
from edgeaq.web.charts import Point, round_step

ASPECT = 1.5  # width to height, as in the style sheet
FILLED = 0.72  # the share of the map that the places may span
MIN_WIDTH_KM = 0.1

# Labels are placed for the smallest map, that of a phone. These are its pixels.
SMALLEST = (320, 320 / ASPECT)
PIN_RADIUS = 10
LETTER_WIDTH = 6.5
LABEL_HEIGHT = 13
MAX_LABELLED = 40  # places; on a fuller map, few labels would find room

Box = tuple[float, float, float, float]  # the centre, half the width and half the height


class Pin(NamedTuple):
    place: Place
    x: float
    y: float
    label: str
    side: str | None  # where the label has room


class SiteMap(NamedTuple):
    """Positions and lengths are percentages of the map's width and height."""

    pins: list[Pin]
    bar_length: float
    bar_label: str


def site_map(places: Mapping[Place, str]) -> SiteMap:
    """Return an equirectangular map of the labelled places, true to scale at their middle latitude."""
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
    points = [
        (round(50 + 100 * (x - centre) / width, 1), round(52 - 100 * y * ASPECT / width, 1))
        for x, y in zip(east, north, strict=True)
    ]
    sides = _sides(points, list(places.values())) if len(places) <= MAX_LABELLED else [None] * len(places)
    pins = [
        Pin(place, *point, places[place], side)
        for place, point, side in zip(places, points, sides, strict=True)
    ]
    bar = round_step(width / 10)
    return SiteMap(pins, round(100 * bar / width, 1), f"{bar:g} km" if bar >= 1 else f"{bar * 1000:g} m")


def _sides(points: list[Point], labels: list[str]) -> list[str | None]:
    """Return for each label the first side of its pin on which it covers nothing, if there is one."""
    pixels = [(x * SMALLEST[0] / 100, y * SMALLEST[1] / 100) for x, y in points]
    taken: list[Box] = [(x, y, PIN_RADIUS, PIN_RADIUS) for x, y in pixels]
    sides = []
    for (x, y), label in zip(pixels, labels, strict=True):
        wide, tall = LETTER_WIDTH * len(label) / 2, LABEL_HEIGHT / 2
        across, up = PIN_RADIUS + 4 + wide, PIN_RADIUS + 2.5 + tall
        centres = {
            "below": (x, y + up),
            "above": (x, y - up),
            "right": (x + across, y),
            "left": (x - across, y),
        }
        side = next((name for name, at in centres.items() if _is_free((*at, wide, tall), taken)), None)
        if side:
            taken.append((*centres[side], wide, tall))
        sides.append(side)
    return sides


def _is_free(box: Box, taken: list[Box]) -> bool:
    x, y, wide, tall = box
    is_inside = wide <= x <= SMALLEST[0] - wide and tall <= y <= SMALLEST[1] - tall
    return is_inside and not any(abs(x - a) < wide + w and abs(y - b) < tall + h for a, b, w, h in taken)
