"""The whole of `train calibration`, short of writing files."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from edgeaq.calibration.features import unit_of
from edgeaq.calibration.methods import CalibrationCard
from edgeaq.models.card import Input
from edgeaq.times import HOUR, iso
from trainer.calibration.fitting import choose, without_climate
from trainer.calibration.methods import candidates_for
from trainer.calibration.pairing import pair_hours
from trainer.calibration.report import calibration_report
from trainer.calibration.scoring import Scores, score
from trainer.export import export_model
from trainer.report import Report
from trainer.tables import Table


@dataclass(frozen=True)
class Training:
    content: bytes  # of the ONNX file
    card: CalibrationCard
    report: Report
    scores: Scores


def train_calibration(
    units: Sequence[Table],
    reference: Table | None = None,
    *,
    target: str = "pm25",
    method: str | None = None,
    seed: int = 0,
    shift_hours: int | None = None,
) -> Training:
    """One model for all the `units`. With no `method`, forward validation chooses one."""
    pairs = pair_hours(units, reference, target, shift_hours)
    trial, final = choose(pairs, [method] if method else candidates_for(target), seed)
    scores, fit = score(pairs, trial, seed), final.calibrator.fit
    card = CalibrationCard(
        target=target,
        method=final.method,
        seed=seed,
        timezone=pairs.zone.key,
        period=(iso(pairs.frame.index[0], pairs.zone), iso(pairs.frame.index[-1] + HOUR, pairs.zone)),
        inputs=[
            Input(name=name, unit=unit_of(name, target), low=round(low, 3), high=round(high, 3))
            for name, low, high in zip(fit.columns, fit.low, fit.high, strict=True)
        ],
        basis=pairs.basis,
        scores=scores.summary(),
    )
    rows = np.vstack([pairs.frame[fit.columns], without_climate(pairs.frame.tail(100))[fit.columns]])
    content = export_model(final.calibrator, card, rows)
    return Training(content, card, calibration_report(pairs, scores, final, card), scores)
