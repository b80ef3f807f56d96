"""Adaptive learners, learners with a `pose` of their own, and projections on a polytope."""

from collections.abc import Callable, Iterator
from functools import partial
from math import exp, sqrt

import cvxpy as cp
import daqp
import numpy as np
import peers
from timing import Row, best, examples, prices

import regretlab as rl

ETA, RIDGE = 0.5, 1e-8


class Descent(rl.Learner):
    def pose(self, round):
        return rl.Subproblem(self.domain, ETA * round.gradient - round.point, a=1)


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


def descent_by_hand(X: np.ndarray, y: np.ndarray) -> np.ndarray:
    w = np.zeros(X.shape[1])
    for x, target in zip(X, y, strict=True):
        w = w + ETA * target / (1 + exp(target * (x @ w))) * x
        if (length := sqrt(w @ w)) > 1:
            w = w / length
    return w


def proximal_by_hand(X: np.ndarray, y: np.ndarray) -> np.ndarray:
    w, z, squares, H = np.zeros(X.shape[1]), 0.0, 0.0, 0.0
    for x, target in zip(X, y, strict=True):
        g = -target / (1 + exp(target * (x @ w))) * x
        squares = squares + g**2
        before, H = H, (1 + np.sqrt(squares)) / ETA
        z = z + g - (H - before) * w
        w = -z / H
    return w


def betting_by_hand(X: np.ndarray, y: np.ndarray, lipschitz: float) -> np.ndarray:
    w, coins, wealth = np.zeros(X.shape[1]), 0.0, 1.0
    for t, (x, target) in enumerate(zip(X, y, strict=True), 1):
        coin = -target / (1 + exp(target * (x @ w))) / lipschitz * x
        wealth, coins = wealth - coin @ w, coins + coin
        w = -wealth / (t + 1) * coins
    return w


def adagrad_by_hand(X: np.ndarray, y: np.ndarray) -> np.ndarray:
    w, squares = np.zeros(X.shape[1]), RIDGE
    for x, target in zip(X, y, strict=True):
        g = -target / (1 + exp(target * (x @ w))) * x
        squares = squares + g**2
        w = w - ETA * g / np.sqrt(squares)
    return w


def newton_step_by_hand(relatives: np.ndarray) -> np.ndarray:
    dim = relatives.shape[1]
    u, theta, factor = cp.Variable(dim), cp.Parameter(dim), cp.Parameter((dim, dim))
    problem = cp.Problem(cp.Minimize(theta @ u + cp.sum_squares(factor @ u) / 2), [u >= 0, cp.sum(u) == 1])
    w, Q = np.full(dim, 1 / dim), np.eye(dim)
    for x in relatives:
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


def against_numpy(job: str, learner: rl.Learner, by_hand: Callable, rounds: int, target: float) -> Row:
    X, y = examples(rounds, learner.domain.dim, "Logistic")
    X = X / sqrt(learner.domain.dim)
    game, loop = lambda: rl.play(learner, rl.losses.Logistic(X, y)), partial(by_hand, X, y)
    np.testing.assert_allclose(game().iterates[-1], loop(), atol=1e-3)
    return Row(f"{job}, d = {X.shape[1]}", "NumPy loop", best(loop, rounds), best(game, rounds), target)


def rows() -> Iterator[Row]:
    yield against_numpy("Projected gradient through pose", Descent(rl.Ball(10)), descent_by_hand, 10_000, 0.33)
    yield against_numpy("AdaGrad through pose", AdaGrad(rl.Space(300)), adagrad_by_hand, 1000, 0.33)

    space, (X, y) = rl.Space(10), examples(100_000, 10, "Logistic")
    for learner, by_hand, option in [
        (rl.AdaGrad(space, eta=ETA, ridge=0), adagrad_by_hand, "--adaptive"),
        (rl.FTRLProximal(space, eta=ETA, ridge=1), proximal_by_hand, "--ftrl"),
        (rl.CoinBetting(space, lipschitz=3), partial(betting_by_hand, lipschitz=3), "--coin"),
    ]:
        yield (row := against_numpy(type(learner).__name__, learner, by_hand, len(y), 15))
        yield Row(row.job, "Vowpal Wabbit", peers.vowpal_with(X, y, option), row.ours, 4)

    market, relatives = prices()
    loop, losses = partial(newton_step_by_hand, relatives[:1000]), rl.losses.LogWealth(relatives[:1000])
    theirs, expected = best(loop, len(losses), 1), loop()
    for how, learner, target in [
        ("built in", rl.OnlineNewtonStep(rl.Simplex(36), gamma=1 / 8, ridge=1), 30),
        ("through pose", NewtonStep(rl.Simplex(36)), 10),
    ]:
        game = partial(rl.play, learner, losses)
        np.testing.assert_allclose(game().iterates[-1], expected, atol=1e-2)
        yield Row(f"Online Newton Step {how}, {market}", "CVXPY", theirs, best(game, len(losses)), target)

    rng = np.random.default_rng(0)
    domain, G = rl.Polytope(rng.normal(size=(30, 10)), np.ones(30)), rng.normal(size=(10_000, 10))
    game = partial(rl.play, rl.MirrorDescent(domain, eta=ETA), rl.losses.Linear(G))
    loop = partial(projected_by_hand, domain, G)
    np.testing.assert_allclose(game().iterates[-1], loop(), atol=1e-6)
    yield Row("Projected gradient, polytope of 30 rows", "DAQP", best(loop, len(G)), best(game, len(G)), 2)
