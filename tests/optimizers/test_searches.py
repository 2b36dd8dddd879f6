"""What the genetic algorithm and the swarms all promise."""

from functools import partial

import numpy as np
import pytest

from trainer.optimizers import genetic_algorithm, good_points, impmspso, mpmspso, pso

every_search = pytest.mark.parametrize("search", [genetic_algorithm, pso, mpmspso, impmspso])


def bowl(points, bottom=0.3):
    return ((points - bottom) ** 2).sum(axis=1)


def recording(objective, calls):
    def record(points):
        calls.append(points.copy())
        return objective(points)

    return record


@every_search
def test_finds_a_minimum_away_from_the_centre(search):
    found = search(bowl, 5, seed=0)
    assert found.best == pytest.approx([0.3] * 5, abs=0.01)
    assert found.cost == bowl(found.best[None])[0] == found.curve[-1]


@every_search
def test_the_same_seed_gives_the_same_search_and_another_seed_another(search):
    first, again, other = (search(bowl, 20, seed=seed).curve for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


@every_search
def test_scores_a_whole_population_at_once_and_never_loses_the_best(search):
    calls = []
    found = search(recording(bowl, calls), 3, seed=0)
    assert [points.shape for points in calls] == [found.population.shape] * 101
    assert np.array_equal(found.curve, np.minimum.accumulate([bowl(points).min() for points in calls]))


@every_search
def test_stays_within_the_bounds_of_each_dimension(search):
    calls = []
    found = search(recording(partial(bowl, bottom=50), calls), 2, [0, -9], [1, -7], seed=0)
    assert (np.vstack(calls) >= [0, -9]).all()
    assert (np.vstack(calls) <= [1, -7]).all()
    assert found.best == pytest.approx([1, -7], abs=0.05)


@every_search
def test_a_candidate_whose_cost_is_nan_never_wins(search):
    assert search(lambda points: np.where(points[:, 0] > 0, np.nan, bowl(points)), 2, seed=0).best[0] <= 0


@every_search
def test_refuses_crossed_bounds_and_an_objective_for_one_candidate(search):
    with pytest.raises(ValueError, match="low at most high"):
        search(bowl, 2, 1, 0)
    with pytest.raises(ValueError, match="one cost for each candidate"):
        search(np.sum, 2)


def test_a_given_start_joins_the_first_generation():
    assert genetic_algorithm(bowl, 30, generations=0, start=np.full(30, 0.3), seed=0).cost == 0


def test_without_crossover_or_mutation_no_new_gene_appears():
    calls = []
    found = genetic_algorithm(recording(bowl, calls), 4, population=7, crossover=0, mutation=0, seed=0)
    assert np.isin(found.population, calls[0]).all()


def test_good_points_follow_the_formula_with_the_least_prime():
    generator = np.array([1.2469796, -0.4450419])  # 2 cos(2πj / 7)
    assert good_points(3, 2) == pytest.approx(np.outer([1, 2, 3], generator) % 1, abs=1e-6)


def test_good_points_fill_a_square_more_evenly_than_random_ones():
    def unevenness(points):
        return np.histogramdd(points, bins=5, range=[(0, 1)] * 2)[0].std()

    assert unevenness(good_points(400, 2)) < unevenness(np.random.default_rng(0).random((400, 2))) / 2


def test_impmspso_starts_on_the_good_points_and_slows_to_a_halt():
    calls, noise = [], np.random.default_rng(0)
    impmspso(recording(lambda points: noise.random(len(points)), calls), 4, 0, 1, seed=0)
    assert np.array_equal(calls[0], good_points(100, 4))
    moves = np.abs(np.diff(calls, axis=0)).mean(axis=(1, 2))
    assert moves[-1] < moves[:10].mean() / 10
