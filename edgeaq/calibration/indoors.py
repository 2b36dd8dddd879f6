"""Tells from its climate that a station stands indoors.

Indoor air follows the city's, late and thinned. It can agree well with monitors, which would then teach a
gain that is far too high.
"""

import numpy as np

from edgeaq.calibration.consensus import Array

FEWEST_HOURS = 72
ROOM_TEMPERATURE = 15.0  # °C; a room is warmer in nine hours of ten
ROOM_HUMIDITY = 70.0  # %; steady outdoor air, as on a cloudy coast, is damper
ROOM_SWING = 1.5  # °C, the median change in half a day


def has_room_climate(temperature: Array, humidity: Array) -> bool:
    """Tell whether a run of hourly means is as warm, dry and steady as a room."""
    swings = abs(temperature[12:] - temperature[:-12])
    swings = swings[np.isfinite(swings)]
    return bool(
        len(swings) >= FEWEST_HOURS
        and np.median(swings) < ROOM_SWING
        and np.mean(temperature < ROOM_TEMPERATURE) < 0.1
        and np.mean(humidity > ROOM_HUMIDITY) < 0.5
    )
