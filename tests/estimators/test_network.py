from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit

from trainer.estimators.fuzzy import FuzzyNetwork
from trainer.estimators.learning import Lesson, cross_entropy, squared_error
from trainer.estimators.network import Network

ROWS = np.random.default_rng(0).uniform(-1, 1, (20, 3))

every_network = pytest.mark.parametrize(
    "network", [Network(3, 4), Network(3, 4, 2), Network(3, 4, 2, "sigmoid"), FuzzyNetwork(3, 4, 2)], ids=str
)


def lesson_for(network, loss=squared_error):
    return Lesson(network, loss, ROWS, np.random.default_rng(1).random((len(ROWS), network.outputs)))


def population_of(network, members=3):
    return np.random.default_rng(2).uniform(-1, 1, (members, network.size))


@every_network
@pytest.mark.parametrize("loss", [squared_error, cross_entropy])
def test_the_gradient_matches_finite_differences(network, loss):
    lesson, weights, steps = lesson_for(network, loss), population_of(network)[0], 1e-6 * np.eye(network.size)
    differences = (lesson.cost(weights + steps) - lesson.cost(weights - steps)) / 2e-6
    assert lesson.cost_and_gradient(weights)[1] == pytest.approx(differences, abs=1e-7)


@every_network
def test_a_population_gives_what_its_members_give_alone(network):
    lesson, population = lesson_for(network), population_of(network)
    for member, cost, gradient in zip(population, *lesson.cost_and_gradient(population), strict=True):
        assert np.hstack(lesson.cost_and_gradient(member)) == pytest.approx(np.hstack([cost, gradient]))


@every_network
def test_float32_rows_are_computed_in_float32(network):
    lesson, weights = lesson_for(network), population_of(network)
    single = replace(lesson, rows=ROWS.astype(np.float32))
    assert network.trace(weights, single.rows)[0].dtype == np.float32
    assert single.cost_and_gradient(weights)[1] == pytest.approx(
        lesson.cost_and_gradient(weights)[1], abs=1e-5
    )


def test_the_papers_4_6_1_network_has_37_weights_of_which_7_are_biases():
    network = Network(4, 6, 1)
    assert (network.size, (~network.is_weight).sum()) == (37, 7)


@pytest.mark.parametrize(("activation", "function"), [("tanh", np.tanh), ("sigmoid", expit)])
def test_a_single_unit_computes_its_activation(activation, function):
    outputs = Network(1, 1, 1, activation).forward(np.array([2.0, -1, 3, 5]), ROWS[:, :1])
    assert outputs == pytest.approx(3 * function(2 * ROWS[:, :1] - 1) + 5)


@pytest.mark.parametrize("average", [False, True])
def test_a_fused_ensemble_gives_its_members_outputs(average):
    network = Network(3, 4, 2)
    outputs = network.forward(population_of(network), ROWS)
    wide = network.fused(population_of(network), average)
    fused = np.tanh(ROWS @ wide.hidden.T + wide.hidden_bias) @ wide.output.T + wide.output_bias
    assert fused == pytest.approx(outputs.mean(axis=0) if average else np.hstack(outputs.T))


def test_the_fuzzy_network_is_takagi_and_sugenos_formula():
    network = FuzzyNetwork(3, 4, 1)
    weights = population_of(network)[0]
    centres, log_widths, consequents = network.unpack(weights)
    strengths = np.exp(-((ROWS[:, None] - centres) ** 2) / np.exp(log_widths)).prod(axis=2)
    lines = ROWS @ consequents[:, :-1].T + consequents[:, -1]
    assert network.trace(weights, ROWS)[0][:, 0] == pytest.approx(np.average(lines, 1, strengths))
