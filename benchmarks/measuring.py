"""Measuring bare points. By hand, each round's error needs a CVXPY solve."""

from collections.abc import Iterator
from functools import partial

import by_hand
import numpy as np
from scipy.special import expit
from targets import ball
from timing import Row, best, examples

import regretlab as rl

ETA, STEP, STEPS = 0.3, 0.1, 5


def descend(problem: rl.Subproblem, w: np.ndarray) -> Iterator[np.ndarray]:
    while True:
        yield (w := problem.domain.project(w - STEP * problem.subgradient(w)))


def descend_by_hand(rows: np.ndarray) -> np.ndarray:
    w = np.zeros(rows.shape[1])
    for x in rows:
        centre = w
        for _ in range(STEPS):
            w = w - STEP * (w - centre - ETA * expit(-x @ w) * x)
            w /= max(1, np.linalg.norm(w))
    return w


def rows() -> Iterator[Row]:
    for dim in 10, 100:
        X, y = examples(1000, dim)
        learner, losses = rl.IOL(rl.Ball(dim), eta=ETA), rl.losses.Logistic(X, y)
        name, solving = by_hand.reused("Logistic", ball, X[:300], y[:300], ETA)
        game = partial(rl.play, learner, losses, oracle=rl.Oracle(descend, iterations=STEPS))
        loop, iterates = partial(descend_by_hand, X * y[:, None]), game().iterates
        np.testing.assert_allclose(iterates[-1], loop(), atol=1e-9)
        theirs = solving + best(loop, len(X))
        yield Row(f"A user's five steps and their gap, d = {dim}", f"NumPy and {name}", theirs, best(game, len(X)), 2)
        yield Row(f"certify, d = {dim}", name, solving, best(partial(rl.certify, learner, losses, iterates), len(X)), 2)
