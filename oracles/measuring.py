"""Measuring bare points: one accurate solve gives a lower bound, and then a point's gap costs one evaluation."""

from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from itertools import islice
from math import inf
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

from regretlab.convex.arrays import Array
from regretlab.convex.errors import InputError, RegretlabError, SolverError
from regretlab.convex.shapes import vector
from regretlab.oracles.accuracy import PROMISED, ROUNDING, finest, strength, unit
from regretlab.oracles.bounding import central_point
from regretlab.oracles.certify import moved
from regretlab.oracles.projection import barrier_of, into_set, nearest_point
from regretlab.oracles.solver import Certificate, Proposal
from regretlab.oracles.solvers import minimise
from regretlab.oracles.subproblem import Subproblem

#: With no budget, a solver that neither ends nor reaches delta is stopped after this many points.
MOST_POINTS = 10_000
#: Sixteen units in the last place of a single-precision number, which a few operations can lose.
SINGLE_PRECISION = 2.0**-19

_SLACK = 0.005  # The share of a gap that may be due to the lower bound. That keeps the gap within 1% of the error.
_ROUNDINGS = 16  # No solve gets its gap below this many times the rounding of the objective.


class _Floor(NamedTuple):
    """The gap at which delta = 0 stops a solver, and the gap above which it is missed.

    The aim is lower where the objective is large beside the update, as it is far from the origin.
    """

    aim: float
    promise: float


class Reference:
    """An accurate answer to a simplified subproblem, against which other points are measured.

    Attributes:
        known, value: Its certificate, and the objective at its point.
        size: The total size of the objective's terms there.
    """

    def __init__(self, problem: Subproblem, start: Array) -> None:
        began = perf_counter()
        self.problem, self.start = problem, start
        self.known = minimise(problem, 0.0, start)
        self.value = problem.value(self.known.point)
        theta, point = problem.theta, self.known.point
        self.size = float(abs(theta) @ abs(point) + abs(self.value - theta @ point))
        self._seconds = perf_counter() - began

    def gap(self, point: Array) -> float:
        """The objective at a point of the set, less the lower bound."""
        value = self.problem.value(point)
        return max(self.known.gap + (value - self.value), 0.0) + ROUNDING * (self.size + abs(value))

    @cached_property
    def floor(self) -> _Floor:
        """What delta = 0 means for this problem."""
        problem, known = self.problem, self.known
        pull = strength(problem.a, known.mirror, known.point, problem.theta, self.start) if problem.a else inf
        gain = abs(problem.value(self.start) - self.value)
        size = max(self.size, min(gain, 1.0))  # A minimum of zero at the origin has no size of its own.
        if not size and problem.a:  # Nor has a start there, where the scale is how far a step on theta would fall.
            size = min(problem.theta @ problem.theta / problem.a, 1.0)
        scale = unit(size, pull, len(known.point) + len(problem.losses or ()))
        visible = 2 * (known.gap + 2 * ROUNDING * self.size) if known.exact else 0.0
        return _Floor(aim=max(PROMISED * finest(scale, pull, gain), visible), promise=max(PROMISED * scale, visible))

    def certify(self, point: Array) -> Certificate:
        """The certificate of a point of the set. Its gap is within 1% of the error, or at the `floor`."""
        gap = self.gap(point)
        if gap > self.floor.aim and self._resolve(gap - self.known.gap):
            gap = self.gap(point)
        return moved(self.problem, self.known, point, gap)._replace(exact=gap <= self.floor.promise)

    def follow(self, proposals: Iterable[Proposal], delta: float, budget: int | None) -> Proposal:
        """The first point within delta, or else the last; certified, and with all the iterations.

        With a budget and no delta the solver is not stopped early, so that it is measured as it would run alone.
        """
        began = perf_counter()
        self._resolve(delta)
        enough = delta or (None if budget else self.floor.aim)
        certifying = self._seconds + perf_counter() - began
        point, iterations = None, 0
        for proposal in islice(proposals, budget or MOST_POINTS):
            began = perf_counter()
            point = admitted(self.problem, proposal.point, "the solver's point")
            iterations += proposal.iterations
            reached = enough is not None and self.gap(point) <= enough
            certifying += perf_counter() - began
            if reached:
                break
        if point is None:
            raise SolverError("the solver gave no point")
        began = perf_counter()
        found = self.certify(point)
        if not np.isfinite(found.mirror).all():
            raise InputError("the regularizer has no gradient at the solver's point")
        return Proposal(point, iterations, proposal.solver, found, certifying + perf_counter() - began)

    def _resolve(self, error: float) -> bool:
        """Raise the lower bound until an error of this size shows to 1%, if it does not yet. Says whether it rose."""
        asked = max(_SLACK * error, _ROUNDINGS * ROUNDING * self.size)
        if not error or not asked < self.known.gap < inf:
            return False
        with suppress(RegretlabError):  # The bound in hand still holds.
            found = minimise(self.problem, asked, self.known.point)
            value = self.problem.value(found.point)
            if found.gap - (value - self.value) < self.known.gap:
                self.known, self.value = found._replace(exact=found.exact and self.known.exact), value
                return True
        return False


def admitted(problem: Subproblem, proposed: Any, name: str) -> Array:
    """A copy of a point that someone offers, projected if it is outside the set by no more than single precision."""
    domain = problem.domain
    point = vector(proposed, name, domain.shape)
    if domain.contains(point) and not (barrier_of(problem) and point.min() < 0):
        return point
    near = nearest_point(domain, point)
    if domain.contains(point, SINGLE_PRECISION) or (near is not None and close(near, point)):
        return into_set(problem, point)
    distance = np.linalg.norm(domain.project(point) - point)
    raise InputError(f"{name} is outside the set, at a distance of {distance:.3g}")


def close(u: Array, w: Array) -> bool:
    """Whether two points agree to single precision."""
    return bool(np.linalg.norm(u - w) <= SINGLE_PRECISION * np.linalg.norm(u))


def gap(problem: Subproblem, w: Any) -> float:
    """`Subproblem.gap`."""
    reference = problem.reference or Reference(problem.checked().simplified(), central_point(problem.domain))
    return reference.certify(admitted(problem, w, "w")).gap
