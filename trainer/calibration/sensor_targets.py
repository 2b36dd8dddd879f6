"""The US EPA's performance targets for PM2.5 sensors (EPA/600/R-20/280), which apply to daily means."""

import pandas as pd
from scipy.stats import linregress

from trainer.metrics import rmse
from trainer.report import Block, Grid

FEWEST_DAYS = 5
PROTOCOL_DAYS = 30

TARGETS = {
    "R²": "0.70 or more",
    "slope": "0.65 to 1.35",
    "intercept": "−5 to 5 µg/m³",
    "RMSE": "7 µg/m³ or less, or 30% of the mean",
    "SD between units": "5 µg/m³ or less, or 30% of the mean",
}


def judge(sensor: pd.Series, reference: pd.Series) -> dict[str, tuple[float, bool]]:
    """Return each figure, and whether it meets its target. Both series are daily means by unit and day."""
    line, error = linregress(reference, sensor), rmse(reference, sensor)
    results = {
        "R²": (line.rvalue**2, line.rvalue**2 >= 0.7),
        "slope": (line.slope, abs(line.slope - 1) <= 0.35),
        "intercept": (line.intercept, abs(line.intercept) <= 5),
        "RMSE": (error, error <= max(7, 0.3 * reference.mean())),
    }
    together = sensor.unstack().dropna(axis="columns").to_numpy()  # units by the days that all of them have
    if len(together) > 1 and together.size:
        deviation = (together - together.mean(axis=0)).std(ddof=1)
        results["SD between units"] = deviation, deviation <= max(5, 0.3 * together.mean())
    return results


def sensor_targets(days: pd.DataFrame) -> Block:
    count = days.index.get_level_values(1).nunique()
    if count < FEWEST_DAYS or days.reference.nunique() < 2:
        return f"The scored time has {count} complete days, which is too few to judge daily means."
    raw, calibrated = (judge(days[name], days.reference) for name in ("raw", "calibrated"))
    caveat = f" The EPA's own test takes {PROTOCOL_DAYS}." if count < PROTOCOL_DAYS else ""
    return Grid(
        "US EPA targets for PM2.5 sensors",
        ["figure", "raw", "raw result", "calibrated", "calibrated result", "target"],
        [[name, *raw[name], *calibrated[name], TARGETS[name]] for name in raw],
        note=f"On the means of {count} scored days that have 18 hours or more.{caveat}",
    )
