"""Every learner on every set and loss, on both routes, so that no slow corner hides."""

from collections.abc import Iterator
from functools import partial

import by_hand
import cvxpy as cp
import numpy as np
from timing import best, examples

import regretlab as rl

DIM, ETA, ROUNDS = 10, 0.1, 100
A = np.vstack([np.random.default_rng(1).normal(size=(DIM, DIM)), np.eye(DIM), -np.eye(DIM)])
SETS = {
    "Ball": (rl.Ball(DIM), lambda w: [cp.norm(w) <= 1]),
    "Box": (rl.Box(DIM, -0.3, 0.3), lambda w: [w >= -0.3, w <= 0.3]),
    "Simplex": (rl.Simplex(DIM), lambda w: [w >= 0, cp.sum(w) == 1]),
    "L1Ball": (rl.L1Ball(DIM), lambda w: [cp.norm1(w) <= 1]),
    "Polytope": (rl.Polytope(A, np.ones(len(A))), lambda w: [A @ w <= 1]),
    "Space": (rl.Space(DIM), lambda w: []),
}


def rows() -> Iterator[tuple[str, str, str, float, float, float]]:
    """(learner, set, loss), then the time a round of CVXPY by hand, Clarabel at 1e-6, and "auto" at 0."""
    for shape, (domain, constraints) in SETS.items():
        projection = by_hand.reused("Linear", constraints, *examples(10, DIM), ETA)[1]
        for kind in by_hand.FORMS:
            if kind == "LogWealth" and shape != "Simplex":
                continue
            X, y = examples(ROUNDS, DIM, kind)
            losses = getattr(rl.losses, kind)(*(X,) if kind in ("Linear", "Quadratic", "LogWealth") else (X, y))
            history = by_hand.rebuilt(kind, constraints, X, y, ETA, ROUNDS // 3)[1]
            learners = [
                (rl.FTRL(domain, eta=ETA), history),
                (rl.IOL(domain, eta=ETA), by_hand.reused(kind, constraints, X[:10], y[:10], ETA)[1]),
                (rl.RDA(domain, beta=1 / ETA), projection),
                (rl.COMiD(domain, eta=ETA), projection),
                (rl.MixedBregmanFTRL(domain, eta=ETA), projection),
            ]
            if shape != "Space":
                learners.append((rl.FTL(domain), history))
            for learner, theirs in learners:
                oracles = rl.Oracle("clarabel", 1e-6), rl.Oracle()
                ours = [best(partial(rl.play, learner, losses, oracle=oracle), ROUNDS, 1) for oracle in oracles]
                yield type(learner).__name__, shape, kind, theirs, *ours
