"""Whole jobs whose size or sparsity could blow up, each against what a user would otherwise call."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import cvxpy as cp
import numpy as np
import scipy.sparse as sp
from sklearn.datasets import load_svmlight_file
from sklearn.linear_model import LogisticRegression
from timing import Row, best

import regretlab as rl

MUSHROOMS = Path(__file__).parents[2] / "shared" / "data" / "mushroom.svm.gz"


def trend_filter(n: int = 2000) -> Row:
    signal = 7 + 0.01 * np.random.default_rng(0).normal(size=n).cumsum()
    second = sp.diags_array([1.0, -2, 1], offsets=range(3), shape=(n - 2, n))

    def loss(w: cp.Variable) -> cp.Expression:
        return cp.sum_squares(signal - w) / 2 + 50 * cp.norm1(second @ w)

    def by_hand() -> None:
        w = cp.Variable(n)
        for objective in loss(w) + cp.sum_squares(w) / 2, loss(w):
            cp.Problem(cp.Minimize(objective)).solve(cp.CLARABEL)

    ours = best(lambda: rl.play(rl.IOL(rl.Space(n), eta=1), [loss]).regret)
    return Row(f"l1 trend filter, n = {n:,}: one update and the comparator", "CVXPY, CLARABEL", best(by_hand), ours, 1)


def derived_constant(dim: int = 2500) -> Row:
    Z = np.random.default_rng(0).normal(size=(5, dim))

    def play(**declared: float) -> None:
        rl.play(rl.IOL(rl.Ball(dim)), rl.losses.Custom(lambda w, z: cp.sum_squares(w - z), z=Z, **declared))

    return Row(
        f"Five rounds with L derived, d = {dim:,}", "L declared", best(lambda: play(lipschitz=110)), best(play), 0.5
    )


def mushrooms() -> Iterator[Row]:
    """At this tolerance liblinear's objective is within 1e-9 of the minimum. Ours is certified to 1e-10."""
    sparse, labels = load_svmlight_file(MUSHROOMS)
    learner = rl.IOL(rl.Space(sparse.shape[1]), eta=0.1, penalty=rl.L1(1 / len(labels)))
    liblinear = LogisticRegression(
        l1_ratio=1, solver="liblinear", fit_intercept=False, tol=1e-8, max_iter=10_000, random_state=0
    )
    X = sparse.toarray()
    for name, rows in ("dense", X), ("sparse", sp.csr_array(X)):
        # Each game has losses of its own, or they would share one comparator.
        games = [rl.play(learner, rl.losses.Logistic(rows, 2 * labels - 1)) for _ in range(4)]
        ours = best(lambda games=games: games.pop().comparator)
        theirs = best(partial(liblinear.fit, rows, labels))
        yield Row(f"l1-logistic comparator on the mushrooms, {name}", "liblinear", theirs, ours, 1)


def rows() -> Iterator[Row]:
    yield trend_filter()
    yield derived_constant()
    if MUSHROOMS.exists():
        yield from mushrooms()
