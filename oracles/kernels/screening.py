"""Many kinked losses: only those near their kink are solved for, and the rest count as linear.

A loss is never below its linear piece, so the smaller problem's lower bound holds for the whole.
"""

from math import sqrt

import numpy as np

from regretlab.convex.arrays import Array
from regretlab.convex.losses.links import ABSOLUTE, links
from regretlab.oracles.kernels.newton import Packed, newton, workspace


def screened_newton(problem: Packed, delta: float, start: Array, out: Array, work: Array) -> tuple[float, float, int]:
    """`newton`, on as few rows as will do."""
    X, y, weights = problem.X, problem.y, problem.weights
    (rows, dim), spent = X.shape, 0
    size = int(2 * sqrt(rows * dim))
    if problem.kind >= ABSOLUTE and 6 * size < rows:
        z = X @ start
        distances, slopes = abs(z - y), links(problem.kind, problem.knob, y, z)[1] * weights
        while 6 * size < rows:
            near = np.argpartition(distances, size)[:size]
            frozen = slopes.copy()
            frozen[near] = 0
            part = problem._replace(theta=problem.theta + frozen @ X, X=X[near], y=y[near], weights=weights[near])
            gap, exact, iterations = newton(part, delta, False, start, out, work, workspace(dim, size))
            spent += iterations
            crossed = links(problem.kind, problem.knob, y, X @ out[0])[1] * weights != slopes
            crossed[near] = False
            if gap <= max(delta, exact) and not crossed.any():
                return gap, exact, spent
            size *= 3
    gap, exact, iterations = newton(problem, delta, False, start, out, work, workspace(dim, rows))
    return gap, exact, spent + iterations
