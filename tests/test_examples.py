"""Every example runs, and those on real data agree with NumPy."""

import runpy
import sys
from contextlib import chdir, redirect_stdout
from functools import cache
from io import StringIO
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import cvxpy as cp
import numpy as np
import pytest
from scipy.linalg import expm
from scipy.optimize import brentq

import regretlab as rl

EXAMPLES = Path(__file__).parents[1] / "examples"


@cache
def run(name):
    """What a script defines, and what it prints."""
    printed = StringIO()
    with TemporaryDirectory() as folder, chdir(folder), patch.object(sys, "argv", [name]), redirect_stdout(printed):
        return runpy.run_path(EXAMPLES / name, run_name="__main__"), printed.getvalue()


@pytest.mark.parametrize("name", sorted(script.name for script in EXAMPLES.glob("*.py")))
def test_a_script_runs(name):
    assert run(name)[1]


def test_online_pca():
    found = run("online_pca.py")[0]
    game, images = found["game"], found["images"]
    for t in (1, 100, 599):
        W = expm(images[:t].T @ images[:t])
        assert game.losses[t] == pytest.approx(-images[t] @ W @ images[t] / W.trace())
    assert -game.comparator_loss == pytest.approx(np.linalg.norm(images, 2) ** 2)


def test_matrix_completion():
    found = run("matrix_completion.py")[0]
    game, pixels, shown = found["game"], found["pixels"], found["shown"]

    def projected(W):
        left, values, right = np.linalg.svd(W, full_matrices=False)
        level = brentq(lambda level: (values - level).clip(0).sum() - 30, 0, 99) if values.sum() > 30 else 0
        return (left * (values - level).clip(0)) @ right

    def gradient(W, places):
        return np.where(np.isin(range(W.size), places).reshape(W.shape), W - pixels, 0)

    # An implicit step is a projected gradient step with the gradient at its own end, and the comparator stays put.
    for t in (0, 700, 1499):
        W, following = game.iterates[t : t + 2]
        np.testing.assert_allclose(following, projected(W - 10 * gradient(following, shown[t])), atol=1e-7)
    best = game.comparator
    np.testing.assert_allclose(best, projected(best - gradient(best, shown)), atol=1e-6)
    assert game.comparator_loss == pytest.approx(np.sum(gradient(best, shown) ** 2) / 2)


def test_vovk_azoury_warmuth():
    learner = run("own_learners.py")[0]["VovkAzouryWarmuth"](rl.Space(1), np.ones((4, 1)))
    game = rl.play(learner, rl.losses.Squared(np.ones((3, 1)), np.ones(3)))
    np.testing.assert_allclose(game.iterates[1:, 0], [1 / 3, 1 / 2, 3 / 5])
    assert rl.verify(game)["L-regret"].status == "holds"


@pytest.mark.parametrize(("market", "wealth"), [("djia", 1.5330), ("nyse_o", 109.1892)])
def test_the_wealth_of_online_newton_step(market, wealth, shared_data):
    relatives = np.loadtxt(shared_data / f"{market}.csv.gz", delimiter=",")
    learner = run("own_learners.py")[0]["PortfolioNewton"](rl.Simplex(relatives.shape[1]))
    assert np.exp(-rl.play(learner, rl.losses.LogWealth(relatives)).losses.sum()) == pytest.approx(wealth, abs=5e-5)


def test_the_duality_gap_keeps_to_its_bound_and_falls_as_one_over_t():
    solve = run("zero_sum.py")[0]["solve"]
    short, long, inexact = solve(50, 0), solve(500, 0), solve(500, 1e-3)
    assert all(0 <= gap <= bound for gap, bound in (short, long, inexact))
    assert long[0] < short[0] / 5 and inexact[0] > 3 * long[0]


def test_cvar_portfolio(shared_data):
    example = run("cvar_portfolio.py")[0]
    months = example["by_month"](np.loadtxt(shared_data / "djia.csv.gz", delimiter=","))
    game, w = example["play"](months), cp.Variable(30, nonneg=True)

    def cvar(R):  # The mean of the two worst days in twenty.
        return cp.sum_largest(-R @ w, 2) / 2

    def least(objective):
        return cp.Problem(cp.Minimize(objective), [cp.sum(w) == 1]).solve("CLARABEL", tol_gap_abs=1e-12)

    assert game.comparator_loss == pytest.approx(least(sum(map(cvar, months))), rel=1e-7)
    for t, R in enumerate(months):
        least(game.etas[t] * cvar(R) + cp.sum_squares(w - game.iterates[t]) / 2)
        assert np.allclose(game.iterates[t + 1], w.value, atol=1e-4)
        assert game.losses[t] == pytest.approx(np.sort(-R @ game.iterates[t])[-2:].mean(), rel=1e-9)


def test_the_strongly_adaptive_learner():
    found = run("strongly_adaptive.py")[0]
    learner = found["StronglyAdaptive"](rl.Box(1), lipschitz=1, diameter=2)
    game = rl.play(learner, rl.losses.Linear([[0.5], [-1], [0.5]]))
    np.testing.assert_allclose(game.iterates[1:, 0], [-1 / 2, 1, 0.430964], atol=1e-6)

    # The last phase is long enough for the bound to be below the most that can be lost in it.
    losses = rl.losses.Linear([[1.0]] * 1700 + [[-1.0]] * 1600)
    bounds = [found["interval_bound"](*interval) for interval in ((1701, 3300), (1, 3300), (1690, 1750))]
    report = rl.verify(rl.play(learner, losses), bounds)
    assert [report[bound.name].status for bound in bounds] == ["holds"] * 3
    assert rl.verify(rl.play(rl.FTL(rl.Box(1)), losses), bounds)["rounds 1701 to 3300"].status == "violated"
