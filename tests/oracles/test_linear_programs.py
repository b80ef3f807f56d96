"""Kinked losses with no curvature, which Newton's method must finish without a cone solver."""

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


def test_the_comparators_of_separable_prefixes_stay_near():
    rng = np.random.default_rng(80)
    X, labels = rng.normal(size=(40, 80)) / 9, rng.choice([-1, 1], 40)
    for prefix in rl.play(rl.IOL(rl.Space(80), eta=1), rl.losses.Hinge(X, labels)).prefixes():
        assert prefix.comparator_loss < 1e-9 and abs(prefix.comparator).max() < 1e5
