"""Scores a finished calibration on new paired data."""

from dataclasses import dataclass, replace
from datetime import datetime

from edgeaq.calibration.methods import Epa, Trained
from edgeaq.errors import UserError
from edgeaq.models.card import Card
from trainer.calibration.fitting import without_climate
from trainer.calibration.pairing import Units, all_pairs, named
from trainer.calibration.report import deployed_report
from trainer.calibration.scoring import FALLBACK, Scores, estimates
from trainer.report import Report
from trainer.tables import Table

FEWEST_HOURS = 48


@dataclass(frozen=True, repr=False)
class Assessment:
    report: Report
    scores: Scores

    def __repr__(self) -> str:
        return self.report.verdict


def assess(
    model: Trained | Epa, units: Units, reference: Table | None = None, shift_hours: int | None = None
) -> Assessment:
    """Score `model` on the hours of the units that lie outside its training period.

    If there are too few of those, all the hours are scored, and the verdict says so: they may be of units
    that stood beside those that it learned from.
    """
    units = {name: _on_basis(unit, model) for name, unit in named(units).items()}
    pairs = all_pairs(units, reference, model.target, shift_hours, FEWEST_HOURS)
    is_unseen = True
    if isinstance(model, Trained):
        first, end = training_period(model.card)
        starts = pairs.frame.index
        unseen = pairs.without((starts >= first) & (starts < end), "hours within the model's training period")
        is_unseen = unseen.frame.index.nunique() >= FEWEST_HOURS
        pairs = unseen if is_unseen else pairs
    elif pairs.basis is None:
        raise UserError("the EPA formula depends on the PM basis: add --basis cf1 or --basis atmospheric")
    fallback = estimates(model, without_climate(pairs.frame), pairs.basis)[:, 0]
    scores = Scores.of(model.name, pairs, estimates(model, pairs.frame, pairs.basis), {FALLBACK: fallback})
    return Assessment(deployed_report(pairs, scores, is_unseen), scores)


def training_period(card: Card) -> tuple[int, int]:
    """Return the start and the end of what a model has seen, in seconds since 1970."""
    first, end = (int(datetime.fromisoformat(time).timestamp()) for time in card.period)
    return first, end


def _on_basis(unit: Table, model: Trained | Epa) -> Table:
    wanted = model.basis
    if wanted and f"pm25_{wanted}" in unit.frame:
        return replace(unit, frame=unit.frame.assign(pm25=unit.frame[f"pm25_{wanted}"]), basis=wanted)
    if wanted and unit.basis not in (None, wanted):
        raise UserError(f"the model was trained on {wanted} PM2.5, and the data holds {unit.basis}")
    return unit
