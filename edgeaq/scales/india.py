"""India's National AQI of 2014, as the Central Pollution Control Board's calculator works it out."""

from bisect import bisect_left
from collections.abc import Collection

from edgeaq.scales.scale import MILLION, Scale, categories, interpolate, millionths, round_half_up

INDICES = (0, 50, 100, 200, 300, 400)
# In µg/m³, CO in mg/m³. The last slope runs on without a cap.
BREAKPOINTS = {
    "pm25": (0, 30, 60, 90, 120, 250),
    "pm10": (0, 50, 100, 250, 350, 430),
    "co": (0, 1, 2, 10, 17, 34),
    "no2": (0, 40, 80, 180, 280, 400),
    "so2": (0, 40, 80, 380, 800, 1600),
    "o3": (0, 50, 100, 168, 208, 748),
    "nh3": (0, 200, 400, 800, 1200, 1800),
}


class India2014(Scale):
    name = "in-2014"
    categories = categories(
        ("Good", "Satisfactory", "Moderate", "Poor", "Very Poor", "Severe"),
        ("#008000", "#99CC00", "#FFFF00", "#FFCC00", "#FF0000", "#993300"),
    )
    pm25_edges = (30.3, 60.15, 90.15, 120.65, 250.65)  # where the index rounds up past a level's top
    level_tops = INDICES[1:]
    hours_needed = 16
    daily_windows = current_windows = dict.fromkeys(BREAKPOINTS, ("24h",)) | {"co": ("8h",), "o3": ("8h",)}

    def sub_index(self, pollutant: str, window: str, concentration: float) -> int:
        """Interpolate the unrounded concentration, and round to the nearest whole number."""
        table, exact = BREAKPOINTS[pollutant], millionths(concentration)
        top = bisect_left(table, exact / MILLION, 1, len(table) - 1)
        low, high = table[top - 1] * MILLION, table[top] * MILLION
        return round_half_up(*interpolate(exact, low, high, INDICES[top - 1], INDICES[top]))

    def is_aqi(self, pollutants: Collection[str], value: int) -> bool:
        return len(pollutants) >= 3 and ("pm25" in pollutants or "pm10" in pollutants)
