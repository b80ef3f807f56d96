"""The proximal gradient method, from the last point.

Each step replaces the losses by their tangent at w, keeps the rest of the objective whole, and stays near w:

    w+ = argmin  <theta + gradient(w), u> + a R(u) + b r(u) + stiffness D_R(u, w)

With no R, the distance is Euclidean. The stiffness, which is 1 / step size, is found by backtracking.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import count
from math import inf, sqrt
from typing import NamedTuple

import numpy as np

from regretlab.convex.arrays import Array
from regretlab.convex.errors import NoSubgradientError
from regretlab.convex.regularizers import Euclidean
from regretlab.convex.vectors import largest
from regretlab.oracles.solver import Proposal
from regretlab.oracles.solvers import minimise
from regretlab.oracles.subproblem import Subproblem

_RELAXING = 0.7  # Each step first tries this share of the last one's stiffness.
_LEAST_GROWTH, _MOST_GROWTH = 1.5, 10  # The factors by which a refused step may raise it.
_STILL = 1e-13  # A move of this share of the point's length has stopped.
_SHORT, _JUMP = 1e-8, 1e-5  # Over a move this short, only a kink changes the gradient by this share.


class _Point(NamedTuple):
    w: Array
    mirror: Array  # The gradient of the distance's R.
    gradient: Array  # Of the losses.


def proximal_gradient(problem: Subproblem, delta: float, start: Array, budget: int | None) -> Iterator[Proposal]:
    """One point a step. Steps that run into a kink go on as subgradient steps."""
    if problem.losses is None:  # Nothing is replaced, so one step is exact.
        yield Proposal(minimise(problem, 0.0, start).point)
        return
    descent = _Descent(problem if problem.a else replace(problem, regularizer=Euclidean()), start)
    while not descent.at_kink:
        moved = descent.backtrack()
        yield Proposal(descent.here.w)
        if not (moved or descent.at_kink):
            return
    yield from descent.subgradient_steps()


class _Descent:
    """The method's state.

    Attributes:
        usual: A stiffness that suits the problem's scale.
        length: The size of the start, or of the first step from the origin, beside which a move is short or long.
    """

    def __init__(self, problem: Subproblem, start: Array) -> None:
        gradient = problem.losses_subgradient(start)
        if not np.isfinite(gradient).all():
            raise NoSubgradientError("the solver 'gradient' needs a subgradient of the losses at the last point")
        self.problem = problem
        self.here = _Point(start, problem.regularizer.mirror(start), gradient)
        self.length = largest(start)
        # With no R to give a scale, the first step is about as long as the point.
        self.usual = problem.a or largest(gradient) / (self.length or 1.0) or 1.0
        self.stiffness = 0.0 if problem.a else self.usual
        self.at_kink = False

    def _step(self, stiffness: float) -> _Point:
        problem, here = self.problem, self.here
        theta = problem.theta + here.gradient - stiffness * here.mirror
        model = Subproblem(
            problem.domain, theta, problem.a + stiffness, problem.regularizer, problem.b, problem.penalty
        )
        found = minimise(model, 0.0, here.w)
        return _Point(found.point, found.mirror, problem.losses_subgradient(found.point))

    def backtrack(self) -> bool:
        """Take the first step along which the losses bend no more than the distance does. Says whether w moved."""
        here = self.here
        self.stiffness *= _RELAXING
        while True:
            new = self._step(self.stiffness)
            move, change = new.w - here.w, new.gradient - here.gradient
            self.length = self.length or largest(new.w)
            bend = change @ move if np.isfinite(change).all() else inf
            spread = (new.mirror - here.mirror) @ move
            if largest(move) <= _STILL * self.length or not spread > 0:
                return False
            if bend <= self.stiffness * spread:
                self.here = new
                return True
            if largest(move) <= _SHORT * self.length and largest(change) > _JUMP * largest(here.gradient):
                self.at_kink = True
                return False
            needed = max(bend / spread, _LEAST_GROWTH * self.stiffness)
            self.stiffness = min(needed, _MOST_GROWTH * (self.stiffness or self.usual))

    def subgradient_steps(self) -> Iterator[Proposal]:
        """Steps that fall as 1/k, or as 1/sqrt(k) with no curvature. They do not descend, so the best point stands."""
        problem = self.problem
        curvature = problem.a or problem.b * problem.penalty.l2
        best = mean = self.here.w
        least = problem.value(best)
        for k in count(1):
            new = self._step(curvature * k or self.usual * sqrt(k))
            if np.isfinite(new.gradient).all():
                self.here = new
            mean = mean + (self.here.w - mean) * 4 / (k + 3)  # Late points count most, and their zigzag cancels.
            for w in (self.here.w, mean):
                if (value := problem.value(w)) < least:
                    best, least = w, value
            yield Proposal(best)
