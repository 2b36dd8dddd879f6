"""An RBF support vector machine whose C and gamma a particle swarm picks (Pang and others)."""

from functools import cache, partial
from itertools import combinations
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.svm import SVC

from trainer.estimators.learning import GradeClassifier, Scaling, progress
from trainer.graph import Tensor, converter
from trainer.metrics import confusion
from trainer.optimizers import pso

PLAIN_C, PLAIN_GAMMA = 100.0, 10.0  # the paper's fixed choice, which the search sets out to improve on
# One particle starts there: a swarm that starts wholly at large gamma, where all SVMs are as bad, stalls.
_swarm = partial(pso, inertia=0.7, attraction=1.5, start=(PLAIN_C, PLAIN_GAMMA), start_speed=10.0)
MOST_SEARCH_ROWS = 600  # an SVM's cost grows with the square of its rows, and the search fits thousands


class PSOSVMClassifier(GradeClassifier):
    """The search minimises the mean squared error of the class index over `folds` of the training data.

    An SVM gives only a label. The probabilities say what that label turned out to be in those folds.
    """

    def __init__(
        self,
        particles: int = 20,
        steps: int = 300,
        bounds: tuple[float, float] = (1.0, 1000.0),
        folds: int = 3,
        random_state: Any = 0,
    ) -> None:
        self.particles = particles
        self.steps = steps
        self.bounds = bounds
        self.folds = folds
        self.random_state = random_state

    def _fit(self, rows: np.ndarray, grades: np.ndarray, rng: np.random.Generator) -> None:
        self.scaling_ = Scaling.min_max(rows, low=0)
        scaled = self.scaling_(rows)
        # Rows are dealt out in order of grade, so that the sample and each fold hold every grade's share.
        by_grade = np.lexsort((rng.random(len(grades)), grades))
        sample = by_grade[
            np.linspace(0, len(grades) - 1, min(len(grades), MOST_SEARCH_ROWS)).round().astype(int)
        ]

        @cache
        def validated(c: float, gamma: float) -> np.ndarray:
            return _out_of_fold(SVC(C=c, gamma=gamma), scaled[sample], grades[sample], self.folds)

        def costs(settings: np.ndarray) -> np.ndarray:
            bar.update()
            return np.array(
                [np.mean((validated(*_rounded(each)) - grades[sample]) ** 2) for each in settings]
            )

        with (
            progress("pso", self.steps + 1) as bar,
            config_context(assume_finite=True, skip_parameter_validation=True),
        ):
            search = _swarm(costs, 2, *self.bounds, particles=self.particles, steps=self.steps, seed=rng)
        c, gamma = _rounded(search.best)
        self.svm_ = SVC(C=c, gamma=gamma).fit(scaled, grades)
        self.curves_["PSO"] = search.curve
        counts = confusion(validated(c, gamma), grades[sample], len(self.classes_))
        np.fill_diagonal(counts, counts.max(axis=1) + 1)  # even a rare label stays the likeliest grade
        self.outcomes_ = counts + 1 / len(self.classes_)

    def _weigh(self, scaled: np.ndarray) -> np.ndarray:
        return self.outcomes_[self.svm_.predict(scaled)]

    def _weigh_in_graph(self, scaled: Tensor) -> Tensor:
        """libsvm's vote between each pair of classes, with a tie going to the first."""
        svm, vectors = self.svm_, self.svm_.support_vectors_
        distances = scaled.affine(-2 * vectors.T, (vectors**2).sum(axis=1)) + (scaled * scaled).sum()
        classes = np.arange(len(self.classes_))
        owners, identity = classes.repeat(svm.n_support_), np.eye(len(classes))
        first, second = np.transpose(list(combinations(classes, 2)))
        duals = svm.dual_coef_[second - 1] * (owners == first[:, None])
        duals += svm.dual_coef_[first] * (owners == second[:, None])
        sign = -1 if len(classes) == 2 else 1  # scikit-learn turns a lone decision round
        decisions = (distances * -svm.gamma).apply("Exp").affine(sign * duals.T, sign * svm.intercept_)
        first_wins = decisions.apply("Greater", 0.0).cast(np.float32)
        votes = first_wins.affine(identity[first] - identity[second], identity[second].sum(axis=0))
        return votes.apply("Hardmax").affine(self.outcomes_)


def _rounded(settings: np.ndarray) -> list[float]:
    """Round to two significant digits.

    Finer steps hardly move a label, and a settled swarm then costs nothing.
    """
    return [float(f"{setting:.2g}") for setting in settings]


def _out_of_fold(svm: SVC, rows: np.ndarray, grades: np.ndarray, folds: int) -> np.ndarray:
    """Return each row's label from the other folds.

    Unlike a stratified splitter, it takes a grade seen once.
    """
    labels = np.empty_like(grades)
    for fold in range(min(folds, len(rows))):
        held = np.arange(len(rows)) % folds == fold
        known = grades[~held]
        labels[held] = svm.fit(rows[~held], known).predict(rows[held]) if np.ptp(known) else known[0]
    return labels


converter(PSOSVMClassifier)(PSOSVMClassifier.to_graph)
