"""Losses and sets that are not built in."""

import cvxpy as cp
import numpy as np
from reference import DIM, ORIGIN, UNIFORM, Region, unit_sum

import regretlab as rl

_rng = np.random.default_rng(7)
PIECES = _rng.normal(size=(3, DIM))
BASIS = [(M + M.T) / 2 for M in _rng.normal(size=(DIM, 3, 3))]


def pencil(w):
    return sum(w[k] * BASIS[k] for k in range(DIM))


LOSSES = {
    "log-sum-exp": lambda w, x, y: cp.log_sum_exp(cp.multiply(x, w) + y),
    "max of affine": lambda w, x, y: cp.max((PIECES * x) @ w + y * np.arange(3)),
    "pinball": lambda w, x, y: cp.maximum(0.8 * (y - x @ w), 0.2 * (x @ w - y)),
    "poisson": lambda w, x, y: cp.exp(x @ w) - np.round(abs(y)) * (x @ w),
    "3-norm": lambda w, x, y: cp.norm(w - x, 3),
    "power cone": lambda w, x, y: cp.power(cp.abs(x @ w - y), np.sqrt(2), approx=False),
    "norm_inf": lambda w, x, y: cp.norm_inf(w - x / np.linalg.norm(x)),
    "lambda_max": lambda w, x, y: cp.lambda_max(pencil(w) + np.diag(x[:3])),
    "squared hinge": lambda w, x, y: np.exp(y / 4) * cp.square(cp.pos(1 - np.sign(y) * (x @ w))),
    "top two": lambda w, x, y: cp.sum_largest(cp.abs(w - x), 2),
    "row matrix": lambda w, x, y: cp.quad_form(w - x, np.outer(x, x) + np.eye(DIM)) / (1 + y**2),
    "row threshold": lambda w, x, y: cp.huber(x @ w - y, 0.1 + abs(y)) + abs(x) @ cp.abs(w),
    "nuclear": lambda w, x, y: cp.normNuc(cp.reshape(w - x, (2, 2), order="F")),
    "barrier": lambda w, x, y: cp.sum(cp.inv_pos(w + 2 + abs(x))) - cp.geo_mean(w[:2] + 3) + x @ w,
    "branching": lambda w, x, y: cp.norm(w - x) if y > 0 else cp.norm1(w + x) + cp.logistic(w[0]),
    "cummax": lambda w, x, y: cp.sum(cp.cummax(w - x)),
    "kl": lambda w, x, y: cp.sum(cp.kl_div(w + 2, np.exp(x))),
}


def region(constraints, centre, *onto_plane):
    return Region(rl.ConvexSet(DIM, constraints), constraints, centre, *onto_plane)


SETS = {
    "ellipsoid in a slab": region(
        lambda w: [cp.sum_squares(cp.multiply([1, 2, 3, 4], w)) <= 1, cp.abs(w[0] + w[1]) <= 0.3], ORIGIN
    ),
    "flat": region(lambda w: [cp.sum(w) == 1, cp.norm(w) <= 0.7, w[0] <= 0.3], UNIFORM, unit_sum),
    "spectrahedron": region(lambda w: [np.eye(3) - pencil(w) >> 0, cp.norm_inf(w) <= 0.9], ORIGIN),
    "entropic": region(lambda w: [cp.sum(cp.entr(w)) >= 1.2, cp.sum(w) == 1], UNIFORM, unit_sum),
}
