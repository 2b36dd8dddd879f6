"""Chooses the few peers and monitors that each station is compared with."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from edgeaq.places import EARTH_RADIUS_KM, REACH_KM, Place

PEERS = 8  # more find faults no sooner
MONITORS = 3

_BITS = 20  # of each coordinate on the curve, which makes its cells about 40 m wide
_STEPS = [sign * step for step in range(1, 2 * PEERS + 1) for sign in (1, -1)]


def choose_witnesses(
    stations: Sequence[Place | None], monitors: Sequence[Place | None]
) -> list[tuple[list[int], list[int]]]:
    """Return, for each station, the positions of its nearest peers and of its nearest monitors.

    Peers are sought among a station's neighbours on three space-filling curves, not among all stations.
    Those that are equally near are taken in the given order, round a ring.
    """
    degrees = _located([*stations, *monitors])
    points, count = _on_globe(degrees), len(stations)
    rings = np.hstack([_ring(degrees[:count], shift) for shift in (0, 1 / 3, 2 / 3)])
    every_monitor = np.arange(count, len(points))
    return [
        (
            _nearest(points, station, ring, PEERS),
            [each - count for each in _nearest(points, station, every_monitor, MONITORS)],
        )
        for station, ring in enumerate(rings)
    ]


def _located(places: Sequence[Place | None]) -> NDArray[np.float64]:
    """Return latitudes and longitudes. An unknown place is taken to be the most central known one."""
    known = np.array([place for place in places if place] or [Place(0, 0)], float)
    centre = known[abs(known - np.median(known, axis=0)).sum(axis=1).argmin()]
    return np.array([place or centre for place in places], float).reshape(-1, 2)


def _on_globe(degrees: NDArray[np.float64]) -> NDArray[np.float64]:
    north, east = np.radians(degrees).T
    return EARTH_RADIUS_KM * np.c_[np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)]


def _ring(degrees: NDArray[np.float64], shift: float) -> NDArray[np.intp]:
    """Return each station's neighbours on a Z-order curve. Shifting the curve moves its seams."""
    north, east = ((degrees / 360 + shift) % 1 * 2**_BITS).astype(np.int64).T
    curve = sum((north >> bit & 1) << 2 * bit | (east >> bit & 1) << 2 * bit + 1 for bit in range(_BITS))
    order = np.argsort(curve, kind="stable")
    return order[(order.argsort()[:, None] + _STEPS) % max(len(order), 1)]


def _nearest(
    points: NDArray[np.float64], station: int, candidates: NDArray[np.intp], count: int
) -> list[int]:
    distances = np.linalg.norm(points[candidates] - points[station], axis=1)
    order = distances.argsort(kind="stable")
    ranked = candidates[order[distances[order] <= REACH_KM]].tolist()
    return [each for each in dict.fromkeys(ranked) if each != station][:count]
