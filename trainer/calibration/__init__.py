"""From a co-location to a calibration model and its report."""

from trainer.calibration.fitting import fit_method
from trainer.calibration.methods import BASELINES, METHODS
from trainer.calibration.pairing import Pairs, pair_hours
from trainer.calibration.training import Training, train_calibration

__all__ = [
    "BASELINES",
    "METHODS",
    "Pairs",
    "Training",
    "fit_method",
    "pair_hours",
    "train_calibration",
]
