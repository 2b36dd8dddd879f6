"""What `edgeaq train forecast --method` offers."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from edgeaq.quantities import POLLUTANTS, WEATHER
from trainer.estimators import BFGSBPClassifier, FuzzyNetworkClassifier, PSOSVMClassifier


@dataclass(frozen=True)
class Method:
    """A way to forecast. All but the default are classifiers of whole days, which issue after midnight."""

    summary: str
    classifier: Callable[[int], Any] | None = None  # from a seed, with `predict_proba` and `classes_`
    inputs: tuple[str, ...] = ()  # quantities, or "index": whichever of them the history has
    lead: int = 1  # 0 labels the day whose means it reads
    merged: tuple[int, ...] = ()  # the levels that it counts with the one below


DEFAULT = "bfgs-bp"
METHODS = {
    DEFAULT: Method("BFGS-BP networks on the latest hours, for three days"),
    "paper-bfgs-bp": Method(
        "the paper's 7-10-6 network, for the next day",
        lambda seed: BFGSBPClassifier(random_state=seed),
        (*POLLUTANTS, "index"),
    ),
    "pso-svm": Method(
        "no forecast: labels the finished day",
        lambda seed: PSOSVMClassifier(random_state=seed),
        POLLUTANTS,
        lead=0,
        merged=(2, 6),
    ),
    "impmspso-fnn": Method(
        "a swarm-seeded fuzzy network, for the next day",
        lambda seed: FuzzyNetworkClassifier(random_state=seed),
        (*POLLUTANTS, *WEATHER),
        merged=(6,),
    ),
}
