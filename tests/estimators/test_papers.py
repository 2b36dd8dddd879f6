import numpy as np
import pytest
from sklearn.base import clone, is_classifier
from sklearn.utils.estimator_checks import check_estimator

from edgeaq.models.card import Card
from edgeaq.models.model import Model
from tests.test_export import card_for
from trainer.estimators import (
    BFGSBPClassifier,
    BPClassifier,
    BPRegressor,
    FuzzyNetworkClassifier,
    GABPRegressor,
    PSOSVMClassifier,
)
from trainer.export import export_model

QUICK = [
    BPRegressor(components=None, epochs=60),
    GABPRegressor(epochs=5, population=10, generations=5),
    BFGSBPClassifier(hidden=4, iterations=20),
    BPClassifier(epochs=10),
    BPClassifier(epochs=5, swarm="mpmspso", particles=5, steps=1),
    FuzzyNetworkClassifier(rules=3, epochs=5, particles=5, steps=1),
    PSOSVMClassifier(particles=2, steps=1, bounds=(1, 10)),
]
every_estimator = pytest.mark.parametrize("estimator", QUICK, ids=lambda each: type(each).__name__)

# Simulated days: two pollutants that set the grade, pressure on another scale, and a stuck input.
ROWS = np.random.default_rng(0).uniform([0, 0, 1000, 7], [150, 150, 1020, 7], (400, 4))
WORST = ROWS[:, :2].max(axis=1)
LEVELS = np.digitize(WORST, [50, 90, 125]) + 1


@every_estimator
def test_passes_scikit_learns_checks(estimator):
    check_estimator(estimator, on_skip=None)


@every_estimator
def test_onnxruntime_gives_the_estimators_answers_on_rows_that_it_never_saw(estimator):
    y, method = (LEVELS, "predict_proba") if is_classifier(estimator) else (WORST, "predict")
    fitted = clone(estimator).fit(ROWS, y)
    model = Model(export_model(fitted, card_for(4), ROWS, method), Card)
    unseen = (ROWS * [1.5, 0.7, 1, 1]).astype(np.float32)
    assert model.run(unseen).squeeze() == pytest.approx(getattr(fitted, method)(unseen), abs=0.01)


@pytest.mark.parametrize(
    "estimator",
    [
        BPRegressor(epochs=200),
        GABPRegressor(epochs=200),
        BFGSBPClassifier(iterations=100),
        BPClassifier(epochs=200),
        FuzzyNetworkClassifier(epochs=100, swarm=None),
        PSOSVMClassifier(steps=10),
    ],
    ids=lambda each: type(each).__name__,
)
def test_learns_a_rule_that_no_line_fits(estimator):
    y = LEVELS if is_classifier(estimator) else WORST
    assert estimator.fit(ROWS[:300], y[:300]).score(ROWS[300:], y[300:]) > 0.8


def test_back_propagation_starts_where_the_genetic_algorithm_ended():
    evolved = GABPRegressor(epochs=1).fit(ROWS, WORST).curves_
    plain = BPRegressor(epochs=1).fit(ROWS, WORST).curves_
    assert evolved["back-propagation"][0] == pytest.approx(evolved["genetic algorithm"][-1], rel=0.1)
    assert evolved["back-propagation"][0] < plain["back-propagation"][0] / 2


def test_a_swarms_particles_are_scored_on_later_rows_than_they_learnt_from():
    def fitness(levels):
        estimator = FuzzyNetworkClassifier(rules=3, particles=10, steps=1).fit(ROWS, levels)
        return -estimator.curves_["IMPMSPSO"][-1]

    high = ROWS[:, 0] > 75
    reversed_at_the_end = np.where(np.arange(400) < 300, high, ~high)
    assert fitness(high) > 1.7
    assert fitness(reversed_at_the_end) < 0.3


def test_the_svms_search_never_stalls_where_every_kernel_is_too_narrow():
    rows = np.c_[ROWS[:, :2], np.random.default_rng(1).random((400, 3))]
    for seed in range(3):
        estimator = PSOSVMClassifier(particles=2, steps=1, random_state=seed).fit(rows[:200], LEVELS[:200])
        assert estimator.score(rows[200:], LEVELS[200:]) > 0.55


def test_the_svms_search_cannot_score_by_memorising_noise():
    noise = np.random.default_rng(1).integers(2, size=150)
    estimator = PSOSVMClassifier(particles=5, steps=3).fit(ROWS[:150], noise)
    assert estimator.curves_["PSO"][-1] > 0.3
    assert estimator.predict_proba(ROWS).max() < 0.7


@pytest.mark.parametrize(
    "levels", [LEVELS > 2, np.where(np.arange(400) == 5, 6, LEVELS)], ids=["two", "lone"]
)
def test_the_svm_keeps_its_label_and_exports_with_two_grades_or_one_seen_once(levels):
    estimator = PSOSVMClassifier(particles=3, steps=1).fit(ROWS, levels)
    served = Model(export_model(estimator, card_for(4), ROWS, "predict_proba"), Card).run(ROWS)
    assert np.array_equal(served.argmax(axis=1), estimator.svm_.predict(estimator.scaling_(ROWS)))


def test_an_unknown_swarm_is_refused_by_name():
    with pytest.raises(ValueError, match="one of pso, mpmspso, impmspso, not 'bees'"):
        BPClassifier(swarm="bees").fit(ROWS, LEVELS)
