"""The whole of `train calibration`, short of reading files."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from edgeaq.calibration.features import unit_of
from edgeaq.calibration.methods import CalibrationCard, Trained
from edgeaq.errors import UserError
from edgeaq.models.card import Input
from edgeaq.models.model import Model
from edgeaq.quantities import QUANTITIES
from edgeaq.times import HOUR, iso
from trainer.calibration.fitting import choose, without_climate
from trainer.calibration.methods import METHODS, candidates_for
from trainer.calibration.pairing import Pairs, Units, pair_hours
from trainer.calibration.report import training_report
from trainer.calibration.scoring import Scores, score_held_out
from trainer.export import check_output, export_model, write_model
from trainer.report import Report
from trainer.tables import Table

VERIFIED_ROWS = 30_000  # on which the exported graph must give what the fit does


class NothingLearned(UserError):
    """No share of a model's correction improves on the raw sensor."""


@dataclass(frozen=True, repr=False)
class Training:
    """A trained calibration, with its report and its scores on the held-out hours."""

    content: bytes  # of the ONNX file
    card: CalibrationCard
    report: Report
    scores: Scores

    def __repr__(self) -> str:
        return self.report.verdict

    @cached_property
    def calibration(self) -> Trained:
        """The model as the daemon would load it."""
        return Trained(Model(self.content, CalibrationCard))

    def save(self, path: str | Path) -> None:
        """Write M.onnx, and its report as M.html and M.json."""
        check_output(Path(path))
        write_model(Path(path), self.content, self.report)


def train_calibration(
    units: Units,
    reference: Table | None = None,
    *,
    target: str = "pm25",
    method: str | None = None,
    seed: int = 0,
    shift_hours: int | None = None,
) -> Training:
    """Fit one model for all the `units`. With no `method`, forward validation chooses one."""
    return train_on_pairs(pair_hours(units, reference, target, shift_hours), method, seed)


def train_on_pairs(pairs: Pairs, method: str | None = None, seed: int = 0) -> Training:
    if method is not None and method not in METHODS:
        raise UserError(f"there is no method {method!r}: choose one of {', '.join(METHODS)}")
    target = pairs.target
    trial, final = choose(pairs, [method] if method else candidates_for(target), seed)
    scores, regression = score_held_out(pairs, trial, seed), final.calibrator.regression
    if not final.helps:
        raise NothingLearned(
            f"nothing can be learned: the raw sensor, with an RMSE of {scores.rmse('raw'):.3g} "
            f"{QUANTITIES[target].unit} on the last quarter of the hours, was better than any share of a "
            "model's correction in every trial. Use it uncalibrated, or co-locate for longer. "
            "No model was written"
        )
    first, last = pairs.frame.index[[0, -1]].tolist()
    card = CalibrationCard(
        target=target,
        method=final.method,
        seed=seed,
        timezone=pairs.zone.key,
        period=(iso(first, pairs.zone), iso(last + HOUR, pairs.zone)),
        inputs=[
            Input(name=name, unit=unit_of(name, target), low=round(low, 3), high=round(high, 3))
            for name, low, high in zip(regression.columns, regression.low, regression.high, strict=True)
        ],
        basis=pairs.basis,
        scores=scores.summary(),
        correction_share=final.calibrator.correction_share,
    )
    hours = pairs.frame.tail(VERIFIED_ROWS)
    rows = np.vstack([hours[regression.columns], without_climate(hours.tail(100))[regression.columns]])
    content = export_model(final.calibrator, card, rows)
    return Training(content, card, training_report(pairs, scores, final, card), scores)
