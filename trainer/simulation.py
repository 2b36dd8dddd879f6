"""A simulated station, for the demo and the tests. No figure from it says anything about real sensors."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.signal import lfilter

ZONE = "Asia/Shanghai"
STEP = pd.Timedelta("10min")
STEPS_PER_HOUR = 6


@dataclass(frozen=True)
class Simulation:
    station: pd.DataFrame  # what the sensor sends, every ten minutes
    reference: pd.DataFrame  # the true hourly PM2.5, give or take a monitor's noise

    @property
    def history(self) -> pd.DataFrame:
        """The monitor's hours beside the station's weather."""
        weather = self.station.drop(columns=["pm25", "pm10"]).resample("h").mean().round(2)
        return self.reference.join(weather)


def simulate(days: int, end: pd.Timestamp, seed: int = 0, drift_per_year: float = -0.25) -> Simulation:
    """A sensor that reads high, swells with humidity, drifts and is noisy, over the days before `end`."""
    random = np.random.default_rng(seed)
    times = pd.date_range(
        end=end.floor("h") - STEP, periods=days * 24 * STEPS_PER_HOUR, freq=STEP, name="time"
    )
    local = times.tz_convert(ZONE)
    afternoon = np.cos(2 * np.pi * (local.hour + local.minute / 60 - 15).to_numpy() / 24)
    winter = np.cos(2 * np.pi * (local.day_of_year - 15).to_numpy() / 365)

    def wander(hours: float) -> NDArray[np.float64]:
        """Noise of unit spread that remembers for about so many hours."""
        memory = np.exp(-1 / (hours * STEPS_PER_HOUR))
        return lfilter([np.sqrt(1 - memory**2)], [1, -memory], random.normal(size=len(times)))

    front, damp = wander(40), wander(30)
    wind_speed = np.exp(0.5 + 0.45 * front + 0.2 * afternoon + 0.2 * wander(2))
    humidity = 100 / (1 + np.exp(-(0.7 - 0.6 * afternoon + 0.7 * damp - 0.2 * front)))
    stagnation = lfilter([0.01], [1, -0.99], -front)  # pollution builds up over a day of still air
    pm25 = np.exp(
        3.6 + 0.25 * winter + 0.55 * stagnation + 0.25 * wander(20) - 0.12 * afternoon + 0.08 * wander(1)
    )

    growth = 1 + 0.12 * humidity / (100 - np.minimum(humidity, 95))  # kappa-Köhler
    gain = 1.25 * np.exp(drift_per_year * np.arange(len(times)) * (STEP / pd.Timedelta("365D")))
    raw = np.maximum(pm25 * growth * gain * random.lognormal(0, 0.06, len(times)) + wander(3), 0)
    station = pd.DataFrame(
        {
            "pm25": raw,
            "pm10": raw * np.exp(0.3 + 0.08 * wander(6)),
            "temperature": 17 - 11 * winter + 4 * afternoon + 2.5 * wander(60) - front,
            "humidity": humidity,
            "pressure": 1015 + 8 * winter + 3 * front + 2 * wander(50),
            "wind_speed": wind_speed,
        },
        index=times,
    )
    hourly = pd.Series(pm25, times).resample("h").mean()
    reference = (hourly + random.normal(0, 2, len(hourly))).to_frame("pm25")
    return Simulation(station.round(1), reference.round(1))
