from math import isnan, log

import numpy as np
import pytest

from trainer import metrics


@pytest.mark.parametrize(
    ("metric", "expected"),
    [
        (metrics.rmse, 12.5**0.5),
        (metrics.mae, 3.5),
        (metrics.bias, -0.5),
        (metrics.mape, 25),
        (metrics.r2, 0.5),
    ],
)
def test_errors_of_a_worked_example_and_of_nothing(metric, expected):
    assert metric([10, 20], [13, 16]) == pytest.approx(expected)
    assert isnan(metric([], []))


def test_mape_leaves_out_observations_of_zero_or_less():
    assert metrics.mape([0, -1, 10], [5, 5, 11]) == pytest.approx(10)


def test_scaled_mse_takes_the_training_range_as_two():
    assert metrics.scaled_mse([50], [60], trained_on=[0, 100]) == pytest.approx(0.2**2)


def test_an_interval_covers_its_own_ends():
    assert metrics.coverage([0, 1, 2, 3], 1, 2) == 0.5


def test_rps_charges_a_miss_by_its_distance():
    certain = np.eye(6)
    assert [metrics.rps([0], certain[[grade]]) for grade in (0, 1, 5)] == pytest.approx([0, 0.2, 1])
    assert metrics.rps([1], np.array([[0.2, 0.5, 0.3]])) == pytest.approx((0.2**2 + 0.3**2) / 2)


def test_log_loss_stays_finite_for_a_grade_given_no_chance():
    assert metrics.log_loss([0, 1], np.array([[0.5, 0.5], [1, 0]])) == pytest.approx((log(2) + log(1e6)) / 2)


def test_confusion_has_a_row_for_each_observed_grade():
    observed, predicted = [0, 0, 0, 1], [0, 0, 2, 1]
    assert metrics.confusion(observed, predicted, 3).tolist() == [[2, 0, 1], [0, 1, 0], [0, 0, 0]]
    assert metrics.accuracy(observed, predicted) == 0.75
    assert metrics.accuracy_by_grade(observed, predicted, 3) == pytest.approx([2 / 3, 1, np.nan], nan_ok=True)
