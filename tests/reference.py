"""Subproblems written out in plain CVXPY, sharing no code with the library."""

import warnings
from dataclasses import dataclass
from functools import cached_property

import cvxpy as cp
import numpy as np

import regretlab as rl

DIM = 4


@dataclass
class Region:
    domain: object
    constraints: object
    centre: np.ndarray  # Strictly inside every inequality.
    onto_plane: object = lambda w: w

    @cached_property
    def written(self):
        w = cp.Variable(len(self.centre))
        return w, self.constraints(w)

    def violation(self, point):
        w, constraints = self.written
        w.value = point
        return max([float(np.max(c.violation())) for c in constraints], default=0.0)

    def inside(self, w):
        for share in (0, *np.logspace(-14, 0, 29)):
            point = self.onto_plane(w + share * (self.centre - w))
            if self.violation(point) <= 3e-16:
                return point
        raise AssertionError("the reference found no feasible point")


def unit_sum(w):
    return w + (1 - w.sum()) / len(w)


_A = np.vstack([np.random.default_rng(1).normal(size=(6, DIM)), np.eye(DIM), -np.eye(DIM)])
_b = np.r_[np.full(6, 0.4), np.ones(2 * DIM)]
ORIGIN, UNIFORM = np.zeros(DIM), np.full(DIM, 1 / DIM)

SETS = {
    "ball": Region(rl.Ball(DIM, 0.7), lambda w: [cp.norm(w) <= 0.7], ORIGIN),
    "box": Region(rl.Box(DIM, -0.3, 0.5), lambda w: [w >= -0.3, w <= 0.5], ORIGIN),
    "simplex": Region(rl.Simplex(DIM), lambda w: [w >= 0, cp.sum(w) == 1], UNIFORM, unit_sum),
    "l1ball": Region(rl.L1Ball(DIM, 0.8), lambda w: [cp.norm1(w) <= 0.8], ORIGIN),
    "polytope": Region(rl.Polytope(_A, _b), lambda w: [_A @ w <= _b], ORIGIN),
    "space": Region(rl.Space(DIM), lambda w: [], ORIGIN),
}

FORMS = {
    "Linear": lambda w, x, y: x @ w,
    "Quadratic": lambda w, x, y: cp.sum_squares(w - x) / 2,
    "Squared": lambda w, x, y: cp.square(x @ w - y) / 2,
    "Absolute": lambda w, x, y: cp.abs(x @ w - y),
    "Huber": lambda w, x, y: cp.huber(x @ w - y) / 2,
    "Hinge": lambda w, x, y: cp.pos(1 - y * (x @ w)),
    "Logistic": lambda w, x, y: cp.logistic(-y * (x @ w)),
    "LogWealth": lambda w, x, y: -cp.log(x @ w),
}


def data(kind, rounds, seed=0, dim=DIM):
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(rounds, dim)), 2 * rng.normal(size=rounds)
    return np.exp(X / 2) if kind == "LogWealth" else X, np.sign(y) if kind in ("Hinge", "Logistic") else y


def built_in(kind, X, y):
    family = getattr(rl.losses, kind)
    return family(X) if kind in ("Linear", "Quadratic", "LogWealth") else family(X, y)


def half_square(w):
    return cp.sum_squares(w) / 2


def update_objective(name, game, t, loss, R=half_square, grad_R=lambda w: w, r=lambda w: 0):
    """The objective of the update after round t, as the paper writes it. `loss(w, s)` is loss s, from 0."""
    eta, last = game.etas[t - 1], game.iterates[t - 1]
    if name == "FTRL":
        return lambda w: eta * sum(loss(w, s) + r(w) for s in range(t)) + R(w)
    if name == "RDA":
        return lambda w: game.gradients[:t].sum(axis=0) @ w + t * r(w) + eta * R(w)
    if name == "IOL":
        return lambda w: eta * (loss(w, t - 1) + r(w)) + R(w) - grad_R(last) @ w
    return lambda w: eta * (game.gradients[t - 1] @ w + r(w)) + R(w) - grad_R(last) @ w


def minimum(function, dim, constraints=lambda w: []):
    w = cp.Variable(dim)
    problem = cp.Problem(cp.Minimize(function(w)), constraints(w))
    try:
        return problem.solve(cp.CLARABEL)
    except cp.SolverError:
        return problem.solve(cp.SCS, eps=1e-9)


def best_point(objective, region):
    w, constraints = region.written
    problem = cp.Problem(cp.Minimize(objective(w)), constraints)
    with warnings.catch_warnings(action="ignore"):
        try:
            problem.solve(cp.CLARABEL, tol_gap_abs=1e-12, tol_gap_rel=1e-12, tol_feas=1e-12)
        except cp.SolverError:
            problem.solve(cp.SCS, eps=1e-11)
    return region.inside(w.value)


def true_gap(objective, region, w):
    """How much better a feasible point found by CVXPY is than w."""
    variable = region.written[0]
    expression = objective(variable)
    variable.value = best_point(lambda _: expression, region)
    least = expression.value
    variable.value = w
    return float(expression.value - least)


def assert_certified(name, game, region, loss, **terms):
    """true gap <= gaps <= delta at every round, and every iterate is feasible."""
    for t in range(1, game.rounds + 1):
        w, gap = game.iterates[t], game.gaps[t - 1]
        assert region.violation(w) <= 1e-12
        assert gap <= (game.deltas[t - 1] or 1e-8)
        # The margin is the reference's own rounding.
        assert true_gap(update_objective(name, game, t, loss, **terms), region, w) <= gap + 2e-14


def learner(name, domain, rate=0.5, **options):
    return rl.RDA(domain, beta=1 / rate, **options) if name == "RDA" else getattr(rl, name)(domain, eta=rate, **options)
