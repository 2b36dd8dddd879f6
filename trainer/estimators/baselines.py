"""The classifiers that the papers compare themselves with, each from a seed."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.svm import SVC

from trainer.estimators.bp import BPClassifier
from trainer.estimators.fuzzy import FuzzyNetworkClassifier
from trainer.estimators.svm import PLAIN_C, PLAIN_GAMMA


class CertainSVC(SVC):
    """An SVM has no probabilities, so it is scored as certain of its label."""

    def predict_proba(self, X: Any) -> np.ndarray:
        return np.equal.outer(self.predict(X), self.classes_).astype(float)


def plain_svm(kernel: str = "rbf") -> Pipeline:
    return make_pipeline(MinMaxScaler(), CertainSVC(C=PLAIN_C, gamma=PLAIN_GAMMA, kernel=kernel))


CLASSIFIERS: dict[str, Callable[[int], Any]] = {
    "logistic regression": lambda seed: make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000)),
    "KNN": lambda seed: make_pipeline(StandardScaler(), KNeighborsClassifier()),
    "plain BP": lambda seed: BPClassifier(random_state=seed),
    "SVM": lambda seed: plain_svm(),
    "plain FNN": lambda seed: FuzzyNetworkClassifier(swarm=None, random_state=seed),
}
