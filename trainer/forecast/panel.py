"""Several fits in one graph, so that a forecast can make do with the inputs that it has."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from sklearn.base import BaseEstimator

from trainer.graph import Tensor, converter


class Expert(NamedTuple):
    """A fit on some of the panel's columns."""

    columns: Sequence[int]
    predict: Callable[[np.ndarray], np.ndarray]
    to_graph: Callable[[Tensor], Tensor]


class Panel(BaseEstimator):
    """Answers each of its `questions` by the first of that question's experts whose columns are not NaN.

    The last expert is asked in any case: the caller knows what it needs.
    """

    def __init__(self, questions: Sequence[Sequence[Expert]]) -> None:
        self.questions = questions

    def predict(self, X: np.ndarray) -> np.ndarray:
        missing, rows, answers = np.isnan(X), np.nan_to_num(X), []
        for *preferred, last in self.questions:
            answer = last.predict(rows[:, last.columns])
            for expert in reversed(preferred):
                unable = missing[:, expert.columns].any(axis=1, keepdims=True)
                answer = np.where(unable, answer, expert.predict(rows[:, expert.columns]))
            answers.append(answer)
        return np.hstack(answers)


@converter(Panel)
def _convert(panel: Panel, given: Tensor) -> Tensor:
    is_missing = given.apply("IsNaN")
    missing, rows, answers = is_missing.cast(np.float32), is_missing.where(0, given), []
    for *preferred, last in panel.questions:
        answer = last.to_graph(rows[:, last.columns])
        for expert in reversed(preferred):
            unable = missing[:, expert.columns].sum().apply("Greater", 0.0)
            answer = unable.where(answer, expert.to_graph(rows[:, expert.columns]))
        answers.append(answer)
    return answers[0].beside(*answers[1:])
