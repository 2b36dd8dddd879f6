"""edgeaq's models, as scikit-learn estimators. Importing one registers its skl2onnx converter."""

from trainer.estimators.bp import BFGSBPClassifier, BPClassifier, BPRegressor, GABPRegressor
from trainer.estimators.distribution import BFGSBPRegressor
from trainer.estimators.fuzzy import FuzzyNetworkClassifier
from trainer.estimators.gated import GatedGABPRegressor
from trainer.estimators.svm import PSOSVMClassifier

__all__ = [
    "BFGSBPClassifier",
    "BFGSBPRegressor",
    "BPClassifier",
    "BPRegressor",
    "FuzzyNetworkClassifier",
    "GABPRegressor",
    "GatedGABPRegressor",
    "PSOSVMClassifier",
]
