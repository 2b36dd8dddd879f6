"""How a calibration did on hours that it had not seen, beside what people use today."""

from dataclasses import dataclass, replace
from math import isfinite, nan

import numpy as np
import pandas as pd

from edgeaq.calibration.methods import Epa, Trained
from edgeaq.quantities import QUANTITIES, Basis
from edgeaq.times import DAY
from trainer import metrics
from trainer.calibration.fitting import Choice, fit_method, without_climate
from trainer.calibration.methods import BASELINES
from trainer.calibration.pairing import Pairs
from trainer.report import Grid

CALIBRATED = "calibrated"
FALLBACK = "fallback"  # the same model, with no humidity or temperature
FEWEST_HOURS_A_DAY = 18
RESAMPLES, FEWEST_BLOCKS, LONGEST_BLOCK_DAYS = 1000, 10, 7
GUESSES = {
    FALLBACK: "Fallback is the calibration with no humidity or temperature.",
    "raw": "Raw is the sensor's own value.",
    "epa": "EPA is the US EPA's formula for Plantower sensors, on the CF=1 basis unless the data is known to "
    "be atmospheric.",
    "linear": "Linear is a line on the raw value.",
    "mlr": "MLR adds humidity and temperature to that line.",
    "forest": "Forest is a random forest on every input.",
}


@dataclass(frozen=True)
class Scores:
    method: str  # for a training, the one that was chosen without the held-out hours
    target: str
    hours: pd.DataFrame  # reference, low, high, humidity, temperature and unit, by local time
    guesses: dict[str, np.ndarray]  # for those hours, by who made them

    @classmethod
    def of(cls, method: str, pairs: Pairs, table: np.ndarray, others: dict[str, np.ndarray]) -> "Scores":
        """Score `table`, whose columns are the value and the interval's ends for each row of the pairs."""
        frame = pairs.frame
        hours = frame[["reference", "humidity", "temperature"]].assign(
            unit=np.array(pairs.units)[frame.unit], low=table[:, 1], high=table[:, 2]
        )
        hours.index = pd.to_datetime(frame.index, unit="s", utc=True).tz_convert(pairs.zone)
        guesses = {CALIBRATED: table[:, 0]} | formula_guesses(frame, pairs.target, pairs.basis) | others
        return cls(method, pairs.target, hours, guesses)

    def rmse(self, name: str = CALIBRATED) -> float:
        return metrics.rmse(self.hours.reference, self.guesses[name])

    def rmse_range(self) -> tuple[float, float]:
        """Return a 90% range for the RMSE, by a block bootstrap (Künsch, 1989).

        The errors of neighbouring hours are alike, so whole runs of days are resampled.
        """
        days = pd.factorize(self.hours.index.as_unit("s").asi8 // DAY)[0]
        blocks = days // np.clip(days.max() // FEWEST_BLOCKS, 1, LONGEST_BLOCK_DAYS)
        squares = (self.guesses[CALIBRATED] - self.hours.reference.to_numpy()) ** 2
        sums, counts = np.bincount(blocks, squares), np.bincount(blocks)
        drawn = np.random.default_rng(0).integers(len(sums), size=(RESAMPLES, len(sums)))
        low, high = np.quantile(np.sqrt(sums[drawn].sum(axis=1) / counts[drawn].sum(axis=1)), [0.05, 0.95])
        return float(low), float(high)

    def summary(self) -> dict[str, float]:
        """Return the main figures by name, without those that are undefined."""
        hours, predicted = self.hours, self.guesses[CALIBRATED]
        has_interval = hours.low.notna().all()
        figures = {
            "rmse": self.rmse(),
            **dict(zip(("rmse_low", "rmse_high"), self.rmse_range(), strict=True)),
            "mae": metrics.mae(hours.reference, predicted),
            "bias": metrics.bias(hours.reference, predicted),
            "r2": metrics.r2(hours.reference, predicted),
            "coverage": metrics.coverage(hours.reference, hours.low, hours.high) if has_interval else nan,
            **{f"{name}_rmse": self.rmse(name) for name in ("raw", "mlr", FALLBACK) if name in self.guesses},
        }
        return {name: round(figure, 4) for name, figure in figures.items() if isfinite(figure)}

    def table(self) -> Grid:
        measures = metrics.rmse, metrics.mae, metrics.bias, metrics.mape, metrics.r2
        return Grid(
            f"Hourly errors, in {QUANTITIES[self.target].unit}",
            ["method", "RMSE", "MAE", "bias", "MAPE %", "R²"],
            [
                [name, *(measure(self.hours.reference, guess) for measure in measures)]
                for name, guess in self.guesses.items()
            ],
            note=" ".join(GUESSES[name] for name in self.guesses if name in GUESSES),
            formats={"MAPE %": ".1f"},
            highlight=CALIBRATED,
        )

    def daily_means(self) -> pd.DataFrame:
        """Return reference, raw and calibrated, by unit and local day, for the days with enough hours."""
        hours = self.hours.assign(raw=self.guesses["raw"], calibrated=self.guesses[CALIBRATED])
        days = hours.groupby(["unit", hours.index.tz_localize(None).normalize()])[
            ["reference", "raw", CALIBRATED]
        ]
        return days.mean()[days.size() >= FEWEST_HOURS_A_DAY]


def score_held_out(pairs: Pairs, trial: Choice, seed: int) -> Scores:
    """Score a choice that was made without the held-out hours on them, beside BASELINES fitted likewise."""
    earlier, later = pairs.split()
    others = {FALLBACK: trial.calibrator.values(without_climate(later))}
    for name, method in BASELINES.items():
        others[name] = fit_method(method, earlier, pairs.target, seed).predict(later)
    return Scores.of(trial.method, replace(pairs, frame=later), trial.calibrator.table(later), others)


def estimates(model: Trained | Epa, hours: pd.DataFrame, basis: Basis | None = None) -> np.ndarray:
    """Return the value and the interval's ends, or NaN for them, for some rows of `Pairs.frame`."""
    if isinstance(model, Trained):
        return model.run(hours[[column.name for column in model.card.inputs]].to_numpy())[:, :3].astype(float)
    rows = hours[["pm25", "humidity"]].assign(is_cf1=float(basis != "atmospheric"))
    return np.array([estimate[:3] for estimate in model.estimate(rows.to_numpy().tolist())], float)


def formula_guesses(hours: pd.DataFrame, target: str, basis: Basis | None) -> dict[str, np.ndarray]:
    """Return the guesses that need no fit, for some rows of `Pairs.frame`."""
    raw = {"raw": hours[target].to_numpy()}
    return raw | {"epa": estimates(Epa(), hours, basis)[:, 0]} if target == "pm25" else raw
