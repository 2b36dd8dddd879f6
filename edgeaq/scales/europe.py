"""The European Air Quality Index as revised in ETC HE Report 2024/17. It is a level, not a number.

It is defined for hours only. By our own convention a day takes its worst hour, and needs 75% of its hours.
"""

from bisect import bisect_left
from collections.abc import Collection

from edgeaq.scales.scale import MILLION, Scale, categories, millionths

# The tops of levels 1 to 5, in µg/m³. Any excess over one counts as the next level.
TOPS = {
    "pm25": (5, 15, 50, 90, 140),
    "pm10": (15, 45, 120, 195, 270),
    "no2": (10, 25, 60, 100, 150),
    "so2": (20, 40, 125, 190, 275),
    "o3": (60, 100, 120, 160, 180),
}


class Europe2024(Scale):
    name = "eu-2024"
    categories = categories(
        ("Good", "Fair", "Moderate", "Poor", "Very poor", "Extremely poor"),
        ("#50F0E6", "#50CCAA", "#F0E641", "#FF5050", "#960032", "#7D2181"),
    )
    pm25_edges = TOPS["pm25"]
    level_tops = (1, 2, 3, 4, 5)
    hours_needed = 18
    daily_windows = current_windows = dict.fromkeys(TOPS, ("1h",))

    def sub_index(self, pollutant: str, window: str, concentration: float) -> int:
        return bisect_left(TOPS[pollutant], millionths(concentration) / MILLION) + 1

    def is_aqi(self, pollutants: Collection[str], value: int) -> bool:
        """The minimum for a station that is not known to be a traffic station."""
        return "no2" in pollutants and "o3" in pollutants and ("pm25" in pollutants or "pm10" in pollutants)
