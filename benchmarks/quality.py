"""False alarms of the quality flags on real sites, and how soon they find faults injected into them.

Usage: python benchmarks/quality.py FOLDER   (hourly CSV files with time, pm25 and humidity)
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

from edgeaq.quantities import Reading
from edgeaq.readings.quality import PM_FAULTS, Screen
from trainer.offline.blocks import seconds_of

TRIALS = 20
FAULT_HOURS = 240
FAULTS = {
    "stuck PM": (lambda hours: hours.assign(pm25=hours.pm25.iloc[0]), {"stuck", "near_zero", "dirty_inlet"}),
    "dirty inlet": (lambda hours: hours.assign(pm25=999.9), {"dirty_inlet"}),
    "dead fan": (lambda hours: hours.assign(pm25=hours.pm25 % 0.9), {"near_zero"}),
    "dead channel": (lambda hours: hours.assign(pm25_a=hours.pm25, pm25_b=0.0), {"channels_disagree"}),
    "stuck humidity": (lambda hours: hours.assign(humidity=99.9), {"humidity_stuck"}),
}


def flags_of(hours):
    screen = Screen()
    for time, row in zip(hours.index, hours.to_dict("records"), strict=True):
        reading = Reading("", time, {name: value for name, value in row.items() if value == value})
        screen.faulty_names(screen.valid_values(reading), time, reading.flags, is_indoors=False)
        yield set(reading.flags)


def main():
    random, delays = np.random.default_rng(0), {name: [] for name in FAULTS}
    for path in sorted(Path(sys.argv[1]).glob("*.csv")):
        if "pm25" not in (table := pd.read_csv(path)):
            continue
        table.index = seconds_of(pd.DatetimeIndex(pd.to_datetime(table.time, utc=True)))
        hours = table[["pm25", "humidity"]].dropna(subset="pm25")
        flags = list(flags_of(hours))
        pm = np.mean([bool(found & PM_FAULTS.keys()) for found in flags])
        humidity = np.mean(["humidity_stuck" in found for found in flags])
        print(f"{path.stem:20} PM hours dropped {pm:.2%}, humidity {humidity:.1%}")
        for name, (inject, expected) in FAULTS.items():
            for start in random.integers(len(hours) - FAULT_HOURS, size=TRIALS):
                found = flags_of(inject(hours.iloc[start : start + FAULT_HOURS]))
                delays[name].append(
                    next((hour for hour, each in enumerate(found) if each & expected), np.nan)
                )
    for name, hours in delays.items():
        print(f"{name:20} found {np.isfinite(hours).mean():.0%}, at a median of {np.nanmedian(hours):.0f} h")


if __name__ == "__main__":
    main()
