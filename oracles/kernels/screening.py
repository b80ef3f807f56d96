"""Many kinked losses, by a working set: only those near their kink are solved for, and the rest count as linear.

A loss is never below its linear piece, so the smaller problem's lower bound holds for the whole.
"""

from math import sqrt

import numpy as np

from regretlab.convex.arrays import Array, frozen
from regretlab.convex.jit import unchecked
from regretlab.convex.losses.link import values_and_slopes
from regretlab.oracles.accuracy import accepted
from regretlab.oracles.kernels.model import newton_workspace
from regretlab.oracles.kernels.newton import newton
from regretlab.oracles.kernels.nonzeros import nonzeros_of
from regretlab.oracles.kernels.packed import NO_BUDGET, NO_ROWS, Answer, Outcome, Packed, call_method

_WORTHWHILE = 6  # A working set must be this many times smaller than the whole.
_GROWTH = 3  # If a loss outside it crosses its kink, the next one is this many times larger.


def screened_newton(problem: Packed, delta: float, start: Array, answer: Answer) -> Outcome:
    """`newton`, on as few rows as will do."""
    X, y, weights = problem.X, problem.y, problem.weights
    rows, dim = X.shape
    size, iterations = int(2 * sqrt(rows * dim)), 0
    if problem.link.kinked and _WORTHWHILE * size < rows:
        distances, slopes = abs(X @ start - y), _weighted_slopes(problem, start)
        while _WORTHWHILE * size < rows:
            near = np.argpartition(distances, size)[:size]
            fixed = slopes.copy()
            fixed[near] = 0
            part = problem._replace(
                theta=problem.theta + fixed @ X, X=frozen(X[near]), y=frozen(y[near]), weights=weights[near]
            )
            outcome = plain_newton(part, delta, start, answer)
            iterations += outcome.iterations
            crossed = _weighted_slopes(problem, answer.point) != slopes
            crossed[near] = False
            if accepted(outcome.gap, delta, outcome.enough) and not crossed.any():
                return outcome._replace(iterations=iterations)
            size *= _GROWTH
    outcome = plain_newton(problem, delta, start, answer)
    return outcome._replace(iterations=iterations + outcome.iterations)


def plain_newton(problem: Packed, delta: float, start: Array, answer: Answer, budget: int = NO_BUDGET) -> Outcome:
    """`newton` on every row. X may be sparse."""
    room = newton_workspace(problem.form, len(problem.y), budget=budget, nonzeros=nonzeros_of(problem.X))
    if len(room.nonzeros.starts):
        problem = problem._replace(X=NO_ROWS)
    return unchecked(newton, call_method)(problem, delta, start, answer, room)


def _weighted_slopes(problem: Packed, w: Array) -> Array:
    return values_and_slopes(problem.link, problem.y, problem.X @ w)[1] * problem.weights
