import numpy as np
import pytest
from scipy.optimize import approx_fprime
from sklearn.linear_model import LinearRegression
from sklearn.utils.estimator_checks import check_estimator

from trainer.estimators.gated import GatedGABPRegressor
from trainer.estimators.gated_cost import Problem
from trainer.estimators.network import Network
from trainer.metrics import rmse


def humid_station(count=1500):
    rng = np.random.default_rng(0)
    truth, humidity = rng.lognormal(3, 0.6, count), rng.uniform(20, 95, count)
    raw = truth * (1 + 0.1 * humidity / (100 - humidity)) + rng.normal(size=count)
    return np.c_[raw, humidity], truth


def test_follows_the_conventions_of_scikit_learn():
    check_estimator(GatedGABPRegressor(members=2, population=4, generations=1, epochs=3), on_skip=None)


def test_the_gradient_agrees_with_finite_differences():
    rng, network, batch = np.random.default_rng(0), Network(3, 2, outputs=2), np.arange(5, 40)
    rows, ages = rng.normal(size=(50, 3)), rng.integers(6, size=50)
    problem = Problem(network, rows, np.c_[rows, np.ones(50)], rng.normal(size=50), ages, 3, np.ones((2, 14)))
    parameters = rng.normal(0, 0.3, (2, network.size + 4 + problem.days))

    def cost(flat):
        return problem.cost_and_gradient(flat.reshape(2, -1), batch)[0].sum()

    gradient = problem.cost_and_gradient(parameters, batch)[1].ravel()
    assert gradient == pytest.approx(approx_fprime(parameters.ravel(), cost), abs=1e-5)


@pytest.fixture(scope="module")
def fitted():
    return GatedGABPRegressor().fit(*humid_station())


def test_learns_humidity_growth_that_a_line_cannot(fitted):
    rows, truth = humid_station(3000)
    line = LinearRegression().fit(*humid_station())
    assert rmse(truth, fitted.predict(rows)) < 0.7 * rmse(truth, line.predict(rows))


def test_the_search_and_then_the_descent_lower_the_cost(fitted):
    searched, descended = fitted.curves_.values()
    assert descended[-1] < searched[-1] < searched[0]


def test_goes_on_as_a_line_in_smoke_beyond_its_training(fitted):
    low, middle, high = fitted.predict([[500, 50], [1000, 50], [1500, 50]])
    assert high - middle == pytest.approx(middle - low)
    assert middle == pytest.approx(1000 / 1.1, rel=0.25)


def test_keeps_the_latest_gain_of_a_drifting_sensor():
    rows, truth = humid_station()
    days = np.linspace(0, 200, len(truth))
    rows[:, 0] *= np.exp(-days / 400)
    errors = [
        rmse(truth[-100:], GatedGABPRegressor().fit(rows, truth, days=times).predict(rows[-100:]))
        for times in (days, None)
    ]
    assert errors[0] < 0.5 * errors[1]


def test_a_few_wild_references_barely_move_it(fitted):
    rows, truth = humid_station()
    spoilt = GatedGABPRegressor().fit(rows, np.where(np.arange(len(truth)) % 150, truth, 985))
    assert np.median(spoilt.predict(rows) / fitted.predict(rows)) == pytest.approx(1, abs=0.03)


def test_a_column_that_no_member_sees_has_no_effect():
    rows, truth = humid_station(300)
    model = GatedGABPRegressor(linear=[0], visibility=[1, 0], epochs=5).fit(rows, truth)
    assert np.ptp(model.predict([[30, 25], [30, 90]])) == 0
