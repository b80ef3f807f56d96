"""Kinked losses with no curvature, which Newton's method must finish without a cone solver."""

import cvxpy as cp
import numpy as np
import pytest
from scipy.optimize import linprog

import regretlab as rl

DIM = 20


def data(rows, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, DIM)) / DIM**0.5
    return X, X @ rng.normal(size=DIM) + 0.3 * rng.normal(size=rows)


def least_deviations(X, y, radius):
    """Over the positive and the negative parts of w and of the errors."""
    eye, costs = np.eye(len(y)), np.r_[np.zeros(2 * DIM), np.ones(2 * len(y))]
    return linprog(costs, [1 - costs], [radius], np.c_[X, -X, eye, -eye], y).fun


@pytest.mark.parametrize("rows", [25, 60, 200])
@pytest.mark.parametrize("domain", [rl.Space(DIM), rl.L1Ball(DIM, 10)], ids=repr)
def test_least_absolute_deviations_agree_with_the_simplex_method(domain, rows):
    for seed in range(5):
        X, y = data(rows, seed)
        problem = rl.Subproblem(domain, losses=rl.losses.Absolute(X, y))
        found = rl.Oracle().solve(problem)
        assert found.solver == "kernel" and found.iterations < 100 and found.gap < 1e-9
        assert problem.value(found.point) == pytest.approx(least_deviations(X, y, getattr(domain, "radius", 1e9)))


@pytest.mark.parametrize("units", [1, 1e4, 1e8])
@pytest.mark.parametrize("domain", [rl.L1Ball(DIM, 1e6), rl.Ball(DIM, 1e6), rl.Box(DIM, -1e6, 1e6)], ids=repr)
def test_a_set_far_wider_than_the_answer_costs_no_digits(domain, units):
    X, y = data(60, seed=0)
    problem = rl.Subproblem(domain, losses=rl.losses.Absolute(units * X, y))
    found = rl.Oracle().solve(problem)
    assert found.solver == "kernel" and found.gap < 1e-9
    assert problem.value(found.point) == pytest.approx(least_deviations(X, y, 1e9), abs=1e-8)


def test_a_perfect_fit_on_a_wide_set_needs_no_cone_solver():
    X = np.random.default_rng(0).normal(size=(30, 6))
    game = rl.play(rl.FTL(rl.Box(6, -1e6, 1e6)), rl.losses.Pinball(X, X @ np.arange(6.0), 0.9))
    assert set(game.solvers) == {"kernel"} and np.allclose(game.iterates[-1], np.arange(6))


def test_negligible_columns_do_not_stop_a_step_on_the_simplex():
    relatives = abs(np.random.default_rng(0).normal(size=(25, 6)))
    small, whole = (
        rl.Subproblem(rl.Simplex(X.shape[1]), losses=rl.losses.LogWealth(X))
        for X in (relatives, np.c_[1e-16 * relatives, relatives])
    )
    found = rl.Oracle().solve(whole)
    assert found.solver == "kernel" and found.exact
    assert whole.value(found.point) == pytest.approx(small.value(rl.Oracle("clarabel").solve(small).point), abs=1e-7)


def test_the_comparators_of_separable_prefixes_stay_near():
    rng = np.random.default_rng(80)
    X, labels = rng.normal(size=(40, 80)) / 9, rng.choice([-1, 1], 40)
    for prefix in rl.play(rl.IOL(rl.Space(80), eta=1), rl.losses.Hinge(X, labels)).prefixes():
        assert prefix.comparator_loss < 1e-9 and abs(prefix.comparator).max() < 1e5


@pytest.mark.parametrize("domain", [rl.Space(5), rl.Box(5, 0, np.inf), rl.Ball(5, 1e6), rl.L1Ball(5, 1e6)], ids=repr)
@pytest.mark.parametrize("kind", ["built in", "custom"])
def test_the_leaders_of_separable_losses_stay_near_and_have_no_loss(domain, kind):
    for seed in range(5):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(30, 5))
        labels = np.sign(X @ rng.random(5))
        custom = rl.losses.Custom(lambda w, x: cp.pos(1 - x @ w), x=labels[:, None] * X)
        leaders = rl.play(rl.FTL(domain), custom if kind == "custom" else rl.losses.Hinge(X, labels)).iterates[1:]
        hinges = np.maximum(1 - leaders @ X.T * labels, 0)  # Row t has each loss at the leader after round t.
        assert np.tril(hinges).sum(axis=1).max() < 1e-9 and abs(leaders).max() < 1e4
