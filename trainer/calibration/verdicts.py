"""The sentences that open a calibration's report: how good it is, how sure that is, and for what air."""

from calendar import month_name
from itertools import groupby

import pandas as pd

from edgeaq.calibration.features import NOISE_FLOOR
from edgeaq.calibration.methods import CalibrationCard
from edgeaq.quantities import QUANTITIES
from edgeaq.times import HOUR
from trainer.calibration.pairing import Pairs
from trainer.calibration.scoring import Scores
from trainer.report import Tone

ADVISED_DAYS = 28
POOR_R2, GOOD_R2 = 0.3, 0.7  # the second is the EPA's target
CLEAR_GAIN = 0.9  # of the raw sensor's RMSE
DRIFTED_BIAS = 0.15  # of the mean concentration
LEAST_COVERAGE = 0.75  # of a 90% interval: single sites range that low while the model is sound
FEWEST_DAYS_FOR_A_VERDICT = 7
MOST_NAMED_UNITS = 5
UNRELATED = "Even calibrated, this sensor follows the reference poorly."


def training_verdict(pairs: Pairs, scores: Scores, card: CalibrationCard) -> tuple[str, Tone]:
    """Judge a new model by the held-out `scores` of the procedure that made it."""
    error, raw, mlr = scores.rmse(), scores.rmse("raw"), scores.rmse("mlr")
    skill, days = card.scores.get("r2", 0.0), pairs.frame.index.nunique() / 24
    tone: Tone
    if error >= raw:
        tone, opening = "poor", "The calibration did not improve on the raw sensor."
    elif skill < POOR_R2:
        tone, opening = "poor", UNRELATED
    elif skill < GOOD_R2 or error > CLEAR_GAIN * raw or days < ADVISED_DAYS:
        tone, opening = "fair", "The calibration helps, within limits."
    else:
        tone, opening = "good", "The calibration works."
    sentences = [
        opening,
        f"On {scores.hours.index.nunique():,} later hours that it had not seen, {_error(scores)} and "
        f"{mlr:.3g} for a multiple linear regression.",
    ]
    if card.correction_share not in (None, 1):
        sentences.append(
            f"So that it does no harm, the model makes only {card.correction_share:.0%} of its correction, "
            "which is as much as those hours allow."
        )
    if error > 1.1 * mlr and scores.method != "mlr":
        sentences.append("The regression did better on these hours: `--method mlr` trains it.")
    sentences.append(f"It learned from {_scope(pairs)}.")
    if days < ADVISED_DAYS:
        sentences.append(f"{days:.0f} days of data is little: expect larger errors in other weather.")
    return " ".join([*sentences, *_left_out(pairs), *_clocks(pairs)]), tone


def deployed_verdict(pairs: Pairs, scores: Scores, is_unseen: bool) -> tuple[str, Tone]:
    """Judge a finished model by its `scores` on the pairs."""
    figures, unit = scores.summary(), QUANTITIES[pairs.target].unit
    bias, mean, raw = figures["bias"], pairs.frame.reference.mean(), scores.rmse("raw")
    hours, coverage = pairs.frame.index.nunique(), figures.get("coverage")
    has_drifted = abs(bias) > max(DRIFTED_BIAS * mean, NOISE_FLOOR[pairs.target] / 5)
    tone: Tone
    if figures["rmse_low"] > raw:
        tone, opening = "poor", "The model is worse than the raw sensor: replace it."
    elif has_drifted:
        tone = "fair" if figures.get("r2", 0.0) >= POOR_R2 else "poor"
        opening = f"The model reads too {'high' if bias > 0 else 'low'}: check the sensor, and train again."
    elif figures.get("r2", 0.0) < POOR_R2:
        tone, opening = "poor", UNRELATED
    elif figures["rmse_high"] > raw:
        tone, opening = "fair", "The model is not clearly better than the raw sensor."
    elif coverage is not None and coverage < LEAST_COVERAGE:
        tone, opening = "fair", "The model helps, but its interval has become too narrow: train again."
    elif hours < FEWEST_DAYS_FOR_A_VERDICT * 24 or not is_unseen:
        tone, opening = "fair", "The model does well here, but these hours prove little."
    else:
        tone, opening = "good", "The model is still good."
    which = "that it had not seen" if is_unseen else "from within its own training period"
    sentences = [
        opening,
        f"On {hours:,} hours {which}, {_error(scores)}.",
        f"It reads {abs(bias):.2g} {unit} {'high' if bias > 0 else 'low'} on a mean of {mean:.3g}"
        + ("." if coverage is None else f", and its 90% interval holds {coverage:.0%} of the hours."),
        f"This verdict covers {_scope(pairs)}.",
    ]
    return " ".join([*sentences, *_clocks(pairs)]), tone


def _error(scores: Scores) -> str:
    low, high = scores.rmse_range()
    return (
        f"its typical error (RMSE) is {scores.rmse():.3g} {QUANTITIES[scores.target].unit} (90% range "
        f"{low:.3g} to {high:.3g}), against {scores.rmse('raw'):.3g} for the raw sensor"
    )


def _scope(pairs: Pairs) -> str:
    """Name the months of the pairs, and the range of all but the rarest 1% of their air at either end."""
    times = pd.to_datetime(pairs.frame.index.unique(), unit="s", utc=True).tz_convert(pairs.zone)
    seasons = _months(times.month.unique().tolist())
    ranges = []
    for column, name in ("reference", pairs.target), ("temperature", "temperature"), ("humidity", "humidity"):
        low, high = pairs.frame[column].quantile([0.01, 0.99])
        if low < high:
            quantity, spec = QUANTITIES[name], "z.0f" if high - low > 5 else "z.2g"
            label = quantity.label if column == "reference" else name
            ranges.append(f"{label} of {low:{spec}} to {high:{spec}} {quantity.unit}".replace(" %", "%"))
    return f"{seasons}, with {_listed(ranges)}" if ranges else seasons


def _months(numbers: list[int]) -> str:
    """Name months, in their order, with each run of them as "November to February"."""
    if len(numbers) == 12:
        return "every month of the year"
    runs = [
        [month_name[number] for _, number in run]
        for _, run in groupby(enumerate(numbers), lambda each: (each[1] - each[0]) % 12)
    ]
    return _listed([run[0] if len(run) == 1 else f"{run[0]} to {run[-1]}" for run in runs])


def _listed(words: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


def _left_out(pairs: Pairs) -> list[str]:
    if len(pairs.left_out) > MOST_NAMED_UNITS:
        return [f"{len(pairs.left_out)} of the {len(pairs.units)} units were left out."]
    return [f"It leaves out {name}, which {fault}." for name, fault in pairs.left_out.items()]


def _clocks(pairs: Pairs) -> list[str]:
    shift, alignment = pairs.alignment.shift // HOUR, pairs.alignment
    sentence = (
        f"The two clocks differ: the reference's times were moved {abs(shift)} h "
        f"{'later' if shift > 0 else 'earlier'}, which takes their correlation from "
        f"{alignment.correlations[0]:.2f} to {alignment.correlation:.2f}."
    )
    return [sentence] if shift else []
