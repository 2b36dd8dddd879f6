"""Accepts or rejects each unit of a batch after a co-location."""

from dataclasses import dataclass, replace
from math import nan

import numpy as np
import pandas as pd

from edgeaq.errors import UserError
from trainer.calibration.pairing import Pairs, Units, all_pairs, named, sensor_hours, zone_of
from trainer.calibration.scoring import CALIBRATED, Scores, estimates
from trainer.calibration.sensor_targets import FEWEST_DAYS, judge
from trainer.calibration.siblings import Agreement, agreements, odd_units
from trainer.calibration.training import NothingLearned, Training, train_on_pairs
from trainer.offline.reference import reference_columns
from trainer.report import Chapter, Grid
from trainer.tables import Table

TARGET = "pm25"  # the EPA's targets are for it
LEAST_CAPTURE = 0.75  # of the hours of the fullest unit: the EPA's rule for completeness
FIGURES = ("R²", "slope", "intercept", "RMSE")
SIBLINGS_NOTE = (
    "Gain, r and SD compare a unit's raw values with the median of the batch: the ratio of their means, the "
    "correlation of their hours, and the spread of their daily difference in µg/m³."
)
REFERENCE_NOTE = (
    "R², slope, intercept and RMSE compare its calibrated daily means with the reference's. The US EPA's "
    "targets are R² of 0.70 or more, a slope of 0.65 to 1.35, an intercept within 5 µg/m³, and an RMSE "
    "within 7 µg/m³ or 30%. The shared model was fitted on these same days, so the rows judge the units, and "
    "not the model."
)


@dataclass(frozen=True)
class Acceptance:
    table: Grid  # a row for each unit
    faults: dict[str, str]  # of the rejected units, by name
    training: Training | None  # the model of the accepted units, if there is a reference and one can be made


def accept_batch(
    units: Units, reference: Table | None = None, seed: int = 0, shift_hours: int | None = None
) -> Acceptance:
    """Judge each unit by its siblings and, where there is one, by the reference."""
    names, tables = list(named(units)), list(named(units).values())
    if not reference and not reference_columns(None, tables, TARGET):
        return _by_siblings_alone(names, tables)
    pairs = all_pairs(units, reference, TARGET, shift_hours)
    faults = odd_units(pairs.frame, TARGET) | _sparse_units(pairs.frame, len(names))
    training = _shared_model(pairs, faults, seed)
    results = _against_reference(pairs, training)
    missed = {
        unit: f"misses the target for {', '.join(failed)}"
        for unit, figures in results.items()
        if unit not in faults and (failed := [name for name in FIGURES if not figures[name][1]])
    }
    faults |= missed
    if missed:
        training = _shared_model(pairs, faults, seed) if len(faults) < len(names) else None
    table = _table(names, pairs.frame, faults, results)
    if training:
        chapters = [Chapter("The units", [table]), *training.report.sections]
        training = replace(training, report=replace(training.report, sections=chapters))
    return Acceptance(table, {names[unit]: fault for unit, fault in faults.items()}, training)


def _by_siblings_alone(names: list[str], tables: list[Table]) -> Acceptance:
    if len(names) < 3:
        raise UserError("with no reference it takes three units to tell which is wrong: add --reference FILE")
    hours = sensor_hours(tables, TARGET, zone_of(tables))[0].assign(reference=nan)
    found = agreements(hours, TARGET)
    faults = {unit: "shares too few hours with the others" for unit in range(len(names)) if unit not in found}
    faults |= {unit: each.fault for unit, each in found.items() if each.fault} | _sparse_units(
        hours, len(names)
    )
    return Acceptance(_table(names, hours, faults, {}), {names[unit]: faults[unit] for unit in faults}, None)


def _sparse_units(hours: pd.DataFrame, count: int) -> dict[int, str]:
    captures = np.bincount(hours.unit, minlength=count)
    shares = captures / max(captures.max(), 1)
    return {
        unit: f"has usable values in only {share:.0%} of the hours"
        for unit, share in enumerate(shares)
        if share < LEAST_CAPTURE
    }


def _shared_model(pairs: Pairs, faults: dict[int, str], seed: int) -> Training | None:
    """Return the model of the units without a fault, or None if their raw values cannot be bettered."""
    sound = pairs.without_units(faults).without_odd_units()
    sound.require_fit()
    try:
        return train_on_pairs(sound, seed=seed)
    except NothingLearned:
        return None


def _against_reference(pairs: Pairs, training: Training | None) -> dict[int, dict[str, tuple[float, bool]]]:
    """Return each unit's FIGURES, with whether they meet their targets, if it has enough whole days."""
    frame = pairs.frame
    table = estimates(training.calibration, frame) if training else frame[[TARGET] * 3].to_numpy()
    numbers = {name: unit for unit, name in enumerate(pairs.units)}
    results = {
        numbers[name]: judge(days[CALIBRATED], days.reference)
        for name, days in Scores.of("", pairs, table, {}).daily_means().groupby(level=0)
        if len(days) >= FEWEST_DAYS
    }
    if not results:
        raise UserError(f"it takes {FEWEST_DAYS} whole days beside the reference to judge a unit")
    return dict.fromkeys(range(len(pairs.units)), dict.fromkeys(FIGURES, (nan, False))) | results


def _table(
    names: list[str],
    hours: pd.DataFrame,
    faults: dict[int, str],
    results: dict[int, dict[str, tuple[float, bool]]],
) -> Grid:
    found, counts = agreements(hours, TARGET), np.bincount(hours.unit, minlength=len(names))
    figures = FIGURES if results else ()
    rows = [
        [
            name,
            "reject" if unit in faults else "accept",
            counts[unit],
            *found.get(unit, Agreement())[:3],
            *(results[unit][figure][0] for figure in figures),
            faults.get(unit, ""),
        ]
        for unit, name in enumerate(names)
    ]
    columns = ["unit", "result", "hours", "gain", "r", "SD", *figures, "why"]
    note = f"{SIBLINGS_NOTE} {REFERENCE_NOTE}" if results else SIBLINGS_NOTE
    return Grid("Each unit beside its siblings" + " and the reference" * bool(results), columns, rows, note)
