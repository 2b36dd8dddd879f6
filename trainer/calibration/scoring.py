"""How a calibration did on the held-out hours, beside what people use today."""

from dataclasses import dataclass
from math import isfinite

import numpy as np
import pandas as pd

from edgeaq.calibration.methods import Epa
from edgeaq.quantities import QUANTITIES
from trainer import metrics
from trainer.calibration.fitting import Choice, fit_method, without_climate
from trainer.calibration.methods import BASELINES
from trainer.calibration.pairing import Pairs
from trainer.report import Grid

CALIBRATED = "calibrated"
FALLBACK = "fallback"  # the same model, with no humidity or temperature
FEWEST_HOURS_A_DAY = 18


@dataclass(frozen=True)
class Scores:
    method: str  # the one that was chosen without the held-out hours
    target: str
    hours: pd.DataFrame  # reference, low, high, humidity and unit, by local time
    guesses: dict[str, np.ndarray]  # for those hours, by who made them

    def rmse(self, name: str = CALIBRATED) -> float:
        return metrics.rmse(self.hours.reference, self.guesses[name])

    def summary(self) -> dict[str, float]:
        observed, predicted = self.hours.reference, self.guesses[CALIBRATED]
        figures = {
            "rmse": self.rmse(),
            "mae": metrics.mae(observed, predicted),
            "r2": metrics.r2(observed, predicted),
            "coverage": metrics.coverage(observed, self.hours.low, self.hours.high),
            "raw_rmse": self.rmse("raw"),
            "mlr_rmse": self.rmse("mlr"),
            "fallback_rmse": self.rmse(FALLBACK),
        }
        return {name: round(figure, 4) for name, figure in figures.items() if isfinite(figure)}

    def table(self) -> Grid:
        measures = metrics.rmse, metrics.mae, metrics.bias, metrics.mape, metrics.r2
        return Grid(
            f"Hourly errors on held-out time, in {QUANTITIES[self.target].unit}",
            ["method", "RMSE", "MAE", "bias", "MAPE %", "R²"],
            [
                [name, *(measure(self.hours.reference, guess) for measure in measures)]
                for name, guess in self.guesses.items()
            ],
            note="Fallback is the calibration with no humidity or temperature. Raw is the sensor's own "
            "value, linear is a line on that, and MLR adds humidity and temperature. Forest is a random "
            "forest on every input. EPA is the US EPA's formula for Plantower sensors, on the CF=1 basis "
            "unless the data is known to be atmospheric.",
            formats={"MAPE %": ".1f"},
            highlight=CALIBRATED,
        )

    def daily_means(self) -> pd.DataFrame:
        """Reference, raw and calibrated, by unit and local day, for the days that are complete enough."""
        hours = self.hours.assign(raw=self.guesses["raw"], calibrated=self.guesses[CALIBRATED])
        days = hours.groupby(["unit", hours.index.date])[["reference", "raw", CALIBRATED]]
        return days.mean()[days.size() >= FEWEST_HOURS_A_DAY]


def score(pairs: Pairs, trial: Choice, seed: int) -> Scores:
    earlier, later = pairs.split()
    fit = trial.calibrator.fit
    value, low, high, _ = trial.calibrator.predict(later[fit.columns].to_numpy()).T
    guesses = {CALIBRATED: value, FALLBACK: fit.predict(without_climate(later))} | formula_guesses(pairs)
    for name, method in BASELINES.items():
        guesses[name] = fit_method(method, earlier, pairs.target, seed).predict(later)
    hours = later[["reference", "humidity", "unit"]].assign(low=low, high=high)
    hours.index = pd.to_datetime(later.index, unit="s", utc=True).tz_convert(pairs.zone)
    return Scores(trial.method, pairs.target, hours, guesses)


def formula_guesses(pairs: Pairs) -> dict[str, np.ndarray]:
    """For the held-out hours, the guesses that need no fit."""
    _, later = pairs.split()
    guesses = {"raw": later[pairs.target].to_numpy()}
    if pairs.target == "pm25":
        rows = later[["pm25", "humidity"]].assign(is_cf1=float(pairs.basis != "atmospheric"))
        guesses["epa"] = np.array([each.value for each in Epa().estimate(rows.to_numpy().tolist())])
    return guesses
