"""The calibration report: a verdict, and the evidence for it."""

from collections.abc import Sequence
from itertools import pairwise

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
from trainer.calibration.verdicts import deployed_verdict, training_verdict
from trainer.report import Bars, Block, Chapter, Curves, Grid, Report, Scatter, TimeSeries, convergence

HUMIDITY_EDGES = (40, 60, 80, 90)
FEWEST_HOURS_IN_A_BAR = 5


def training_report(pairs: Pairs, scores: Scores, final: Choice, card: CalibrationCard) -> Report:
    """Return the report of a new model, from the `scores` of its procedure on the held-out hours."""
    verdict, tone = training_verdict(pairs, scores, card)
    introduction = (
        f"Every score here is from the last quarter of the hours, {_period(scores)}. Neither the fit, nor "
        "the choice of method, nor the sizing of the interval saw them; only the checks of clocks and units "
        "did. The model file was then made in the same way from all the hours."
    )
    chapters = [
        *_evidence(pairs, scores, introduction, _choice(scores, final)),
        Chapter("The model", _model(final, card)),
    ]
    figures = {
        "card": to_builtins(card, enc_hook=float),
        **_figures(pairs, scores),
        "left_out": pairs.left_out,
    }
    title = f"Calibration of {QUANTITIES[pairs.target].label}"
    return Report(title, verdict, chapters, tone, _headlines(pairs, scores), figures)


def deployed_report(pairs: Pairs, scores: Scores, is_unseen: bool) -> Report:
    """Return the report of a finished model, from its `scores` on all the pairs."""
    verdict, tone = deployed_verdict(pairs, scores, is_unseen)
    introduction = (
        f"The scores are of the model alone, without following a reference, from {_period(scores)}."
    )
    title = f"Score of {scores.method} for {QUANTITIES[pairs.target].label}"
    chapters = _evidence(pairs, scores, introduction, [])
    return Report(title, verdict, chapters, tone, _headlines(pairs, scores), _figures(pairs, scores))


def _period(scores: Scores) -> str:
    return f"{scores.hours.index[0]:%Y-%m-%d} to {scores.hours.index[-1]:%Y-%m-%d}"


def _headlines(pairs: Pairs, scores: Scores) -> dict[str, float | str]:
    summary = scores.summary()
    return {
        f"RMSE, {QUANTITIES[pairs.target].unit}": scores.rmse(),
        "RMSE raw": scores.rmse("raw"),
        **({"RMSE of MLR": scores.rmse("mlr")} if "mlr" in scores.guesses else {}),
        **({"In the 90% interval": f"{summary['coverage']:.0%}"} if "coverage" in summary else {}),
        "Paired hours": pairs.frame.index.nunique(),
    }


def _figures(pairs: Pairs, scores: Scores) -> dict[str, object]:
    return {
        "scores": scores.summary(),
        "clock_offset_hours": pairs.alignment.shift // HOUR,
        "correlation": pairs.alignment.correlation,
        "dropped": pairs.dropped,
    }


def _evidence(pairs: Pairs, scores: Scores, introduction: str, choice: list[Block]) -> list[Chapter]:
    return [
        Chapter("Before and after", [introduction, *_before_and_after(scores)]),
        Chapter("Where the error lies", _errors(scores)),
        Chapter("Beside other methods", [scores.table(), *choice]),
        *([Chapter("Daily means", [sensor_targets(scores.daily_means())])] if pairs.target == "pm25" else []),
        Chapter("The data", _data(pairs)),
    ]


def _before_and_after(scores: Scores) -> list[Block]:
    hours, unit = scores.hours, QUANTITIES[scores.target].unit
    raw, calibrated = scores.guesses["raw"], scores.guesses[CALIBRATED]
    lines = {"reference": hours.reference, "raw": raw, CALIBRATED: calibrated}
    band = ("90% interval", hours.low, hours.high) if hours.low.notna().any() else None
    limits = float(np.min(list(lines.values()))), float(np.max(list(lines.values())))
    return [
        TimeSeries("Scored hours", hours.index, lines, band, y_label=unit),
        *(
            Scatter(
                title,
                hours.reference,
                {name: lines[name]},
                limits,
                x_label=f"reference, {unit}",
                y_label=unit,
            )
            for title, name in (("Before", "raw"), ("After", CALIBRATED))
        ),
    ]


def _errors(scores: Scores) -> list[Block]:
    hours, unit = scores.hours, QUANTITIES[scores.target].unit
    both = pd.DataFrame({name: scores.guesses[name] for name in ("raw", CALIBRATED)}, hours.index)
    months = hours.index.tz_localize(None).to_period("M")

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
        *(bars("By unit", hours.unit.to_numpy()) if hours.unit.nunique() > 1 else []),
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
        [f"{name} is left out: it {fault}" for name, fault in pairs.left_out.items()] + pairs.notes + unused,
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
        *convergence(getattr(final.calibrator.regression.regressor, "curves_", {})),
    ]
