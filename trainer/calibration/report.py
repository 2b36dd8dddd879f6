"""The calibration report: a verdict, and the evidence for it."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Literal

import numpy as np
import pandas as pd
from msgspec import to_builtins

from edgeaq.calibration.methods import CalibrationCard
from edgeaq.quantities import QUANTITIES
from edgeaq.times import HOUR
from trainer.calibration.fitting import Choice, unusable_inputs
from trainer.calibration.pairing import Pairs
from trainer.calibration.scoring import CALIBRATED, Scores
from trainer.calibration.sensor_targets import sensor_targets
from trainer.report import Bars, Block, Chapter, Curves, Grid, Report, Scatter, TimeSeries, convergence

ADVISED_DAYS = 28
HUMIDITY_EDGES = (40, 60, 80, 90)
FEWEST_HOURS_IN_A_BAR = 5


def calibration_report(pairs: Pairs, scores: Scores, final: Choice, card: CalibrationCard) -> Report:
    quantity, shift = QUANTITIES[pairs.target], pairs.alignment.shift // HOUR
    verdict, tone = _verdict(pairs, scores)
    sections = [
        Chapter("Before and after", _before_and_after(scores)),
        Chapter("Where the error lies", _errors(scores)),
        Chapter("Beside other methods", [scores.table(), *_choice(scores, final)]),
        *([Chapter("Daily means", [sensor_targets(scores.daily_means())])] if card.target == "pm25" else []),
        Chapter("The data", _data(pairs)),
        Chapter("The model", _model(final, card)),
    ]
    headlines = {
        f"RMSE, {quantity.unit}": scores.rmse(),
        "RMSE raw": scores.rmse("raw"),
        "RMSE of MLR": scores.rmse("mlr"),
        "In the 90% interval": f"{card.scores['coverage']:.0%}",
        "Paired hours": pairs.frame.index.nunique(),
    }
    figures = {
        "card": to_builtins(card, enc_hook=float),
        "scores": card.scores,
        "clock_offset_hours": shift,
        "correlation": pairs.alignment.correlation,
        "dropped": pairs.dropped,
    }
    return Report(f"Calibration of {quantity.label}", verdict, sections, tone, headlines, figures)


def _verdict(pairs: Pairs, scores: Scores) -> tuple[str, Literal["good", "fair", "poor"]]:
    error, raw, mlr = scores.rmse(), scores.rmse("raw"), scores.rmse("mlr")
    skill, days = scores.summary().get("r2", 0.0), pairs.frame.index.nunique() / 24
    tone: Literal["good", "fair", "poor"]
    if error >= raw:
        tone, opening = "poor", "The calibration did not improve on the raw sensor: do not rely on it."
    elif skill < 0.3:
        tone, opening = "poor", "Even calibrated, this sensor follows the reference poorly."
    elif skill < 0.7 or error > 0.9 * raw or days < ADVISED_DAYS:
        tone, opening = "fair", "The calibration helps, within limits."
    else:
        tone, opening = "good", "The calibration works."
    sentences = [
        opening,
        f"On {scores.hours.index.nunique():,} later hours that it had not seen, its typical error (RMSE) is "
        f"{error:.3g} {QUANTITIES[pairs.target].unit} (R² {skill:.2f}), against {raw:.3g} for the raw sensor "
        f"and {mlr:.3g} for a multiple linear regression.",
    ]
    if error > 1.1 * mlr and scores.method != "mlr":
        sentences.append("The regression did better on these hours: `--method mlr` trains it.")
    if days < ADVISED_DAYS:
        sentences.append(f"{days:.0f} days of data is little: expect larger errors in other weather.")
    if shift := pairs.alignment.shift // HOUR:
        sentences.append(
            f"The two clocks differ: the reference's times were moved {abs(shift)} h "
            f"{'later' if shift > 0 else 'earlier'}, which takes their correlation from "
            f"{pairs.alignment.correlations[0]:.2f} to {pairs.alignment.correlation:.2f}."
        )
    return " ".join(sentences), tone


def _before_and_after(scores: Scores) -> list[Block]:
    hours, unit = scores.hours, QUANTITIES[scores.target].unit
    raw, calibrated = scores.guesses["raw"], scores.guesses[CALIBRATED]
    lines = {"reference": hours.reference, "raw": raw, CALIBRATED: calibrated}
    axes = {"x_label": f"reference, {unit}", "y_label": unit}
    return [
        f"Every score here is from the last quarter of the hours, {hours.index[0]:%Y-%m-%d} to "
        f"{hours.index[-1]:%Y-%m-%d}. Neither the fit, nor the choice of method, nor the sizing of the "
        "interval saw them; only the scan of the clocks did. The model file was then made in the same way "
        "from all the hours.",
        TimeSeries(
            "Held-out hours", hours.index, lines, ("90% interval", hours.low, hours.high), y_label=unit
        ),
        Scatter("Before", hours.reference, {"raw": raw}, **axes),
        Scatter("After", hours.reference, {CALIBRATED: calibrated}, **axes),
    ]


def _errors(scores: Scores) -> list[Block]:
    hours, unit = scores.hours, QUANTITIES[scores.target].unit
    both = pd.DataFrame({name: scores.guesses[name] for name in ("raw", CALIBRATED)}, hours.index)
    months = hours.index.strftime("%Y-%m")

    def bars(title: str, groups: Sequence[object], x_label: str = "") -> list[Bars]:
        squares = (both.sub(hours.reference.to_numpy(), axis=0) ** 2).groupby(groups, observed=True)
        errors = squares.mean()[squares.size() >= FEWEST_HOURS_IN_A_BAR] ** 0.5
        return [_bars(title, errors, x_label, f"RMSE, {unit}")] if len(errors) else []

    levels = np.unique([float(f"{edge:.2g}") for edge in hours.reference.quantile([0.25, 0.5, 0.75, 0.95])])
    means = both.assign(reference=hours.reference.to_numpy()).groupby(months).mean()
    return [
        *bars("By humidity", _bins(hours.humidity, HUMIDITY_EDGES), "%"),
        *bars("By concentration", _bins(hours.reference, levels.tolist()), f"reference, {unit}"),
        *bars("By month", months),
        _bars("Monthly means", means, "", unit),
        *(bars("By unit", hours.unit.to_numpy() + 1) if hours.unit.nunique() > 1 else []),
    ]


def _bars(title: str, table: pd.DataFrame, x_label: str, y_label: str) -> Bars:
    return Bars(title, list(map(str, table.index)), dict(table.items()), x_label=x_label, y_label=y_label)


def _bins(values: pd.Series, edges: Sequence[float]) -> pd.Categorical:
    middle = [f"{low:g}–{high:g}" for low, high in pairwise(edges)]
    labels = [f"<{edges[0]:g}", *middle, f"≥{edges[-1]:g}"]
    return pd.cut(values.to_numpy(), [-np.inf, *edges, np.inf], right=False, labels=labels)


def _choice(scores: Scores, final: Choice) -> list[Block]:
    if len(final.errors) < 2:
        return []
    favourite = next(iter(final.errors.values()))
    note = (
        f"Each was fitted up to three dates and tried on the stretches after them, in {len(favourite)} "
        "trials. The first gives way only to one that beats it in all of them."
    )
    if scores.method != final.method:
        note += f" Without the held-out hours the choice was {scores.method}, so the scores above are its."
    rows = [[name, errors.mean(), (errors < favourite).sum()] for name, errors in final.errors.items()]
    rows[0][-1] = None
    return [
        Grid(
            "The choice of method",
            ["candidate", "mean RMSE", "trials won"],
            rows,
            note,
            highlight=final.method,
        )
    ]


def _data(pairs: Pairs) -> list[Block]:
    correlations = pairs.alignment.correlations
    unused = [
        f"{name} is not used: {reason}"
        for name, reason in unusable_inputs(pairs.frame).items()
        if pairs.frame[name].notna().any()
    ]
    dropped = Grid("Dropped or flagged", ["what", "count"], list(pairs.dropped.items()))
    return [
        dropped if pairs.dropped else "Nothing was dropped.",
        pairs.notes + unused,
        Curves(
            "The scan of the clocks",
            {"r": (np.array(list(correlations)) / HOUR, list(correlations.values()))},
            x_label="hours added to the reference's times",
            y_label="correlation",
        ),
    ]


def _model(final: Choice, card: CalibrationCard) -> list[Block]:
    basis = f", for PM2.5 on the {card.basis} basis" if card.basis else ""
    inputs = [[each.name, each.unit, each.low, each.high] for each in card.inputs]
    return [
        f"Method {card.method}, seed {card.seed}, fitted from {card.period[0][:10]} to {card.period[1][:10]} "
        f"in {card.timezone}{basis}.",
        Grid("Inputs, and their range in training", ["input", "unit", "low", "high"], inputs),
        *convergence(getattr(final.calibrator.fit.regressor, "curves_", {})),
    ]
