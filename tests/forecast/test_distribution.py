import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.stats import norm
from sklearn.utils.estimator_checks import check_estimator

from edgeaq.models.card import Card
from edgeaq.models.model import Model
from tests.test_export import card_for
from trainer.estimators.distribution import BFGSBPRegressor, Objective, crps
from trainer.estimators.learning import Lesson
from trainer.estimators.network import Network
from trainer.export import export_model

RNG = np.random.default_rng(0)
ROWS = RNG.normal(size=(1500, 3))
TRUE_MEAN, TRUE_SPREAD = ROWS[:, 0] + np.abs(ROWS[:, 1]), np.where(ROWS[:, 2] > 0, 0.6, 0.2)
Y = RNG.normal(TRUE_MEAN, TRUE_SPREAD)


def test_passes_scikit_learns_checks():
    check_estimator(BFGSBPRegressor(members=2, iterations=10), on_skip=None)


def test_the_cost_is_the_ranked_probability_score_summed_over_all_edges():
    edges = np.linspace(-20, 20, 40_001)
    summed = np.trapezoid((norm.cdf(edges, 1, 2) - (edges >= 2.5)) ** 2, edges)
    assert crps(np.array([[1, np.log(2)]]), np.array([[2.5]]))[0] == pytest.approx(summed, abs=1e-3)


def test_the_gradient_agrees_with_finite_differences():
    network = Network(3, 4, 2)
    objective = Objective(Lesson(network, crps, ROWS[:50], Y[:50, None]), network.is_weight * 0.1)
    weights = network.initial(np.random.default_rng(1))
    assert objective(weights)[1] == pytest.approx(approx_fprime(weights, lambda w: objective(w)[0]), abs=1e-4)


def test_it_learns_a_bend_and_a_changing_spread():
    fitted = BFGSBPRegressor(members=2, input_share=1, decay=0.3).fit(ROWS[:1000], Y[:1000])
    mean, log_spread = fitted.predict_distribution(ROWS[1000:]).T
    assert np.abs(mean - TRUE_MEAN[1000:]).mean() < 0.15
    assert np.corrcoef(log_spread, TRUE_SPREAD[1000:])[0, 1] > 0.7
    assert np.mean(np.abs(Y[1000:] - mean) < 1.645 * np.exp(log_spread)) == pytest.approx(0.9, abs=0.04)


def test_with_little_to_learn_from_it_keeps_to_its_prior():
    fitted = BFGSBPRegressor(members=1, prior=[2, 0, 0], ridge=1e6, decay=1e6).fit(ROWS[:20], Y[:20])
    assert np.diff(fitted.predict([[0, 0, 0], [10, 3, 3]])) == pytest.approx(20, abs=0.01)


def test_onnxruntime_gives_its_answers_far_outside_the_training_range():
    fitted = BFGSBPRegressor(members=2, iterations=5, prior=[0.5, 0, 0]).fit(ROWS, Y)
    model = Model(export_model(fitted, card_for(3), ROWS, "predict_distribution"), Card)
    assert model.run(ROWS * 9) == pytest.approx(fitted.predict_distribution(ROWS * 9), abs=1e-4)
