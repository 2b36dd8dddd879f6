"""The US AQI as revised in May 2024: EPA-454/B-24-002, Table 6 and section IV."""

from bisect import bisect_left
from collections.abc import Collection
from math import nan
from typing import NamedTuple

from edgeaq.scales import averaging
from edgeaq.scales.averaging import Hours
from edgeaq.scales.scale import MILLION, Scale, categories, interpolate, millionths, round_half_up
from edgeaq.units import conversion

BANDS = ((0, 50), (51, 100), (101, 150), (151, 200), (201, 300), (301, 500))
# The steps to which concentrations are truncated, in edgeaq's units.
STEP = {
    "pm25": 0.1,
    "pm10": 1.0,
    "co": conversion("co", "ppm")(0.1),
    **{gas: conversion(gas, "ppb")(1) for gas in ("o3", "so2", "no2")},
}


class Breakpoints(NamedTuple):
    tops: tuple[int, ...]  # of its bands, in steps; each band starts one step above the last
    first_band: int = 0
    bottom: int = 0


TABLES = {
    ("pm25", "24h"): Breakpoints((90, 354, 554, 1254, 2254, 3254)),
    ("pm10", "24h"): Breakpoints((54, 154, 254, 354, 424, 604)),
    ("o3", "8h"): Breakpoints((54, 70, 85, 105, 200)),
    ("o3", "1h"): Breakpoints((164, 204, 404, 604), first_band=2, bottom=125),
    ("co", "8h"): Breakpoints((44, 94, 124, 154, 304, 504)),
    ("so2", "1h"): Breakpoints((35, 75, 185, 304)),
    ("so2", "24h"): Breakpoints((604, 1004), first_band=4, bottom=305),
    ("no2", "1h"): Breakpoints((53, 100, 360, 649, 1249, 2049)),
}
O3_8H_LIMIT = 71 * STEP["o3"]  # the first value that exceeds 0.070 ppm once truncated

_GASES = {"co": ("8h",), "no2": ("1h",), "so2": ("1h", "24h"), "o3": ("8h", "1h")}


class UnitedStates2024(Scale):
    name = "us-2024"
    categories = categories(
        ("Good", "Moderate", "Unhealthy for Sensitive Groups", "Unhealthy", "Very Unhealthy", "Hazardous"),
        ("#00E400", "#FFFF00", "#FF7E00", "#FF0000", "#8F3F97", "#7E0023"),
    )
    pm25_edges = (9.1, 35.5, 55.5, 125.5, 225.5)
    level_tops = (50, 100, 150, 200, 300)
    hours_needed = 18
    daily_windows = {"pm25": ("24h",), "pm10": ("24h",)} | _GASES
    current_windows = {"pm25": ("nowcast",), "pm10": ("nowcast",)} | _GASES

    def sub_index(self, pollutant: str, window: str, concentration: float) -> int | None:
        """Truncate the concentration, interpolate, and round to the nearest whole number."""
        tops, first_band, bottom = TABLES[pollutant, "24h" if window == "nowcast" else window]
        steps = millionths(concentration / STEP[pollutant]) // MILLION
        if steps < bottom:
            return None
        # The top band's slope runs on without a cap. A table that stops short leaves the rest to its twin.
        if first_band + len(tops) < len(BANDS):
            steps = min(steps, tops[-1])
        band = bisect_left(tops, steps, hi=len(tops) - 1)
        low = tops[band - 1] + 1 if band else bottom
        return round_half_up(*interpolate(steps, low, tops[band], *BANDS[first_band + band]))

    def is_aqi(self, pollutants: Collection[str], value: int) -> bool:
        return True

    def daily_mean(self, pollutant: str, window: str, day: Hours, after: Hours) -> float | None:
        if (pollutant, window) == ("o3", "8h"):
            # The 17 means that start from 07:00 to 23:00, of which 40 CFR 50 Appendix U asks for 13.
            return averaging.highest_8h([*day[-17:], *after[:7], *[nan] * 7][:24], 13, O3_8H_LIMIT)
        return super().daily_mean(pollutant, window, day, after)
