import numpy as np
import pytest
from scipy.optimize import rosen, rosen_der

from trainer.optimizers import bfgs, gradient_descent

VALUES = np.arange(25.0)


def rosenbrock(point):
    return rosen(point), rosen_der(point)


def spread_about(centre, batch):
    errors = centre - VALUES[batch]
    return (errors**2).mean(axis=-1) / 2, errors.mean(axis=-1, keepdims=True)


def test_bfgs_reaches_the_bottom_of_rosenbrocks_valley():
    end, curve = bfgs(rosenbrock, np.array([-1.2, 1]), iterations=100)
    assert end == pytest.approx([1, 1], abs=1e-4)
    assert curve[0] == pytest.approx(24.2)


def test_bfgs_stops_at_the_first_cost_below_the_goal():
    _, curve = bfgs(rosenbrock, np.array([-1.2, 1]), iterations=100, goal=0.5)
    assert curve[-1] <= 0.5 < curve[-2]


def test_descent_takes_each_member_of_a_population_to_the_minimum():
    end, curve = gradient_descent(spread_about, np.array([[0.0], [40.0]]), 25, rate=0.001, epochs=90, seed=0)
    assert end == pytest.approx(np.full((2, 1), VALUES.mean()), abs=0.2)
    assert curve.shape == (90, 2)


def test_descent_stops_at_the_first_epoch_below_the_goal():
    _, curve = gradient_descent(spread_about, np.zeros(1), 25, rate=0.001, epochs=90, goal=30, seed=0)
    assert curve[-1] <= 30 < curve[-2]
