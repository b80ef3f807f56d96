"""Steps in a metric that changes each round, and projections on a polytope."""

from collections.abc import Iterator
from functools import partial

import cvxpy as cp
import daqp
import numpy as np
from timing import Row, best, examples

import regretlab as rl

ETA, RIDGE = 0.5, 1e-8


class AdaGrad(rl.Learner):
    def pose(self, round):
        round.state["squares"] = round.state.get("squares", RIDGE) + round.gradient**2
        R = rl.Mahalanobis(np.sqrt(round.state["squares"]))
        return rl.Subproblem(self.domain, ETA * round.gradient - R.gradient(round.point), a=1, regularizer=R)


class NewtonStep(rl.Learner):
    def pose(self, round):
        g = round.gradient
        Q = round.state["Q"] = (round.state["Q"] if round.t > 1 else np.eye(len(g))) + np.outer(g, g)
        return rl.Subproblem(self.domain, 8 * g - Q @ round.point, a=1, regularizer=rl.Mahalanobis(Q))


def adagrad_by_hand(X: np.ndarray, y: np.ndarray) -> np.ndarray:
    w, squares = np.zeros(X.shape[1]), RIDGE
    for x, target in zip(X, y, strict=True):
        g = -target * x / (1 + np.exp(target * (x @ w)))
        squares = squares + g**2
        w = w - ETA * g / np.sqrt(squares)
    return w


def newton_step_by_hand(prices: np.ndarray) -> np.ndarray:
    dim = prices.shape[1]
    u, theta, factor = cp.Variable(dim), cp.Parameter(dim), cp.Parameter((dim, dim))
    problem = cp.Problem(cp.Minimize(theta @ u + cp.sum_squares(factor @ u) / 2), [u >= 0, cp.sum(u) == 1])
    w, Q = np.full(dim, 1 / dim), np.eye(dim)
    for x in prices:
        g = -x / (x @ w)
        Q = Q + np.outer(g, g)
        theta.value, factor.value = 8 * g - Q @ w, np.linalg.cholesky(Q).T
        problem.solve(cp.CLARABEL)
        w = u.value
    return w


def projected_by_hand(domain: rl.Polytope, G: np.ndarray) -> np.ndarray:
    w, identity, A, b = np.zeros(domain.dim), np.eye(domain.dim), domain.A.copy(), domain.b.copy()
    for g in G:
        w = daqp.solve(identity, ETA * g - w, A, b)[0]
    return w


def rows() -> Iterator[Row]:
    X, y = examples(1000, 300, "Logistic")
    game = partial(rl.play, AdaGrad(rl.Space(300)), rl.losses.Logistic(X / 10, y))
    loop = partial(adagrad_by_hand, X / 10, y)
    np.testing.assert_allclose(game().iterates[-1], loop(), atol=1e-8)
    yield Row("AdaGrad through pose, d = 300", "NumPy loop", best(loop, len(y)), best(game, len(y)), 0.33)

    prices = examples(300, 36, "LogWealth")[0]
    game = partial(rl.play, NewtonStep(rl.Simplex(36)), rl.losses.LogWealth(prices))
    loop = partial(newton_step_by_hand, prices)
    np.testing.assert_allclose(game().iterates[-1], loop(), atol=1e-2)
    yield Row("Online Newton Step through pose, d = 36", "CVXPY", best(loop, 300, 1), best(game, 300), 10)

    rng = np.random.default_rng(0)
    domain, G = rl.Polytope(rng.normal(size=(30, 10)), np.ones(30)), rng.normal(size=(10_000, 10))
    game = partial(rl.play, rl.MirrorDescent(domain, eta=ETA), rl.losses.Linear(G))
    loop = partial(projected_by_hand, domain, G)
    np.testing.assert_allclose(game().iterates[-1], loop(), atol=1e-6)
    yield Row("Projected gradient, polytope of 30 rows", "DAQP", best(loop, len(G)), best(game, len(G)), 2)
