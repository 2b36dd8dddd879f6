"""China's AQI: HJ 633-2012, and HJ 633-2026, which replaced it on 1 March 2026."""

from bisect import bisect_left
from collections.abc import Collection

from edgeaq.quantities import POLLUTANTS
from edgeaq.scales import averaging
from edgeaq.scales.averaging import Hours
from edgeaq.scales.scale import MILLION, Scale, categories, interpolate, millionths

INDICES = (0, 50, 100, 150, 200, 300, 400, 500)
# HJ 633-2012 Table 1, in µg/m³. CO is in tenths of mg/m³, the step to which it is rounded.
BREAKPOINTS_2012 = {
    ("pm25", "24h"): (0, 35, 75, 115, 150, 250, 350, 500),
    ("pm10", "24h"): (0, 50, 150, 250, 350, 420, 500, 600),
    ("so2", "24h"): (0, 50, 150, 475, 800, 1600, 2100, 2620),
    ("so2", "1h"): (0, 150, 500, 650, 800),
    ("no2", "24h"): (0, 40, 80, 180, 280, 565, 750, 940),
    ("no2", "1h"): (0, 100, 200, 700, 1200, 2340, 3090, 3840),
    ("co", "24h"): (0, 20, 40, 140, 240, 360, 480, 600),
    ("co", "1h"): (0, 50, 100, 350, 600, 900, 1200, 1500),
    ("o3", "8h"): (0, 100, 160, 215, 265, 800),
    ("o3", "1h"): (0, 160, 200, 300, 400, 800, 1000, 1200),
}
# HJ 633-2026 Table 3. An hour's PM is read against the daily table (4.2.4).
BREAKPOINTS_2026 = BREAKPOINTS_2012 | {
    (pollutant, window): breakpoints
    for pollutant, breakpoints in {
        "pm25": (0, 35, 60, 115, 150, 250, 350, 500),
        "pm10": (0, 50, 120, 250, 350, 420, 500, 600),
    }.items()
    for window in ("24h", "1h")
}
O3_8H_LIMIT = 160  # GB 3095, grade II

_DAILY: dict[str, tuple[str, ...]] = dict.fromkeys(POLLUTANTS, ("24h",))
_HOURLY: dict[str, tuple[str, ...]] = dict.fromkeys(POLLUTANTS, ("1h",))


class China(Scale):
    categories = categories(
        ("优", "良", "轻度污染", "中度污染", "重度污染", "严重污染"),
        ("#00E400", "#FFFF00", "#FF7E00", "#FF0000", "#99004C", "#7E0023"),
        (
            "Excellent",
            "Good",
            "Lightly polluted",
            "Moderately polluted",
            "Heavily polluted",
            "Severely polluted",
        ),
    )
    level_tops = (50, 100, 150, 200, 300)
    hours_needed = 20  # GB 3095 Table 4
    primary_above = 50
    breakpoints: dict[tuple[str, str], tuple[int, ...]]
    lowest_index: int

    def sub_index(self, pollutant: str, window: str, concentration: float) -> int:
        """Round the concentration half to even (GB/T 8170), interpolate, and round the index up."""
        table = self.breakpoints[pollutant, window]
        steps = round(millionths(concentration) * (10 if pollutant == "co" else 1) / MILLION)
        steps = min(steps, table[-1])
        top = bisect_left(table, steps, 1)
        numerator, denominator = interpolate(steps, *table[top - 1 : top + 1], *INDICES[top - 1 : top + 1])
        return max(self.lowest_index, -(-numerator // denominator))

    def daily_mean(self, pollutant: str, window: str, day: Hours, after: Hours) -> float | None:
        if window == "8h":  # HJ 663-2013, 6.1: 14 of the means that end from 08:00 to 24:00
            return averaging.highest_8h(day, 14, O3_8H_LIMIT)
        return super().daily_mean(pollutant, window, day, after)


class China2012(China):
    name = "cn-2012"
    breakpoints = BREAKPOINTS_2012
    lowest_index = 0
    pm25_edges = (35.5, 75.5, 115.5, 150.5, 250.5)
    daily_windows = _DAILY | {"o3": ("8h", "1h")}
    current_windows = _HOURLY | {"pm25": ("24h",), "pm10": ("24h",), "so2": ("1h", "24h"), "o3": ("1h", "8h")}

    def is_aqi(self, pollutants: Collection[str], value: int) -> bool:
        return len(pollutants) == len(POLLUTANTS)

    def _pollutant_index(self, pollutant: str, by_window: dict[str, float]) -> int | None:
        if pollutant == "so2" and len(by_window) == 2:  # the daily table takes over where the hourly ends
            window = "24h" if round(by_window["1h"]) > self.breakpoints["so2", "1h"][-1] else "1h"
            return self.sub_index(pollutant, window, by_window[window])
        return super()._pollutant_index(pollutant, by_window)


class China2026(China):
    name = "cn-2026"
    breakpoints = BREAKPOINTS_2026
    lowest_index = 1
    pm25_edges = (35.5, 60.5, 115.5, 150.5, 250.5)
    daily_windows = _DAILY | {"o3": ("8h",)}
    current_windows = _HOURLY

    def is_aqi(self, pollutants: Collection[str], value: int) -> bool:
        """5.3.1: with a pollutant missing, the AQI is published only above 100."""
        return len(pollutants) == len(POLLUTANTS) or value > 100
