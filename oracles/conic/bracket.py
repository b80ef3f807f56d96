"""The best point and the best lower bound met so far, and whether they are close enough."""

from functools import cached_property
from math import inf, sqrt
from typing import NamedTuple

import numpy as np

from regretlab.convex.arrays import Array
from regretlab.convex.parts import behaves_as, cached
from regretlab.convex.regularizers import Mahalanobis
from regretlab.convex.sets import SimpleSet
from regretlab.oracles.accuracy import EXACT, PROMISED, ROUNDING, enough, finest, strength, unit
from regretlab.oracles.conic.lifting import LiftedValues
from regretlab.oracles.subproblem import Subproblem

_NOISIEST = 64  # How much larger than the objective's terms those of its lower bound may reasonably be.
_STALLED = 1e-12  # No other solver improves on a gap that is this share of the objective.
_AIMED_NOISE, _PROMISED_NOISE = 8, 16  # A gap of this many times its own rounding meets the aim, or the promise.
_CANCELLING = 1e-4  # The share of the terms under the kinks that counts toward the scale, even if they cancel.
_SLOPE_ROUNDING = 4 * ROUNDING  # The share of a slope's terms that a repaired dual answer may leave, and call zero.


class Candidate(NamedTuple):
    """A point of the set, R's gradient there, who found it, and its residual and lifted terms if those came with it."""

    point: Array
    mirror: Array
    solver: str
    residual: float | None = None
    lifted: LiftedValues | None = None


class _Tilt(NamedTuple):
    """What an error r in the slope of the lower bound can cost: <r, u> at the minimiser u, which may be far from w.

    Attributes:
        here: A bound on <r, w>.
        across: A bound on <r, u - w>, from the set's diameter.
        reach: By strong convexity, <r, u - w> is also at most this times the root of w's error.
    """

    here: float = 0.0
    across: float = 0.0
    reach: float = 0.0

    def beyond(self, gap: float) -> float:
        """A bound on <r, u - w>, where w's error is at most gap + <r, u>."""
        return min(self.across, self.reach * (self.reach + sqrt(gap + self.here)))


def _tilt_at(problem: Subproblem, w: Array) -> _Tilt:
    """A full Q has no closed form to absorb the slope's rounding, and its flat directions magnify that."""
    R, domain = problem.regularizer, problem.domain
    if not (problem.a and behaves_as(R, Mahalanobis) and R.diagonal is None):
        return _Tilt()
    F = R.factor
    r = _SLOPE_ROUNDING * (abs(problem.theta) + problem.a * abs(F @ w) @ abs(F))
    across = float(r.sum()) * domain.diameter() if behaves_as(domain, SimpleSet) and domain.bounded else inf
    return _Tilt(here=float(r @ abs(w)), across=across, reach=float(r @ _dual_norms_of_axes(R)) * sqrt(2 / problem.a))


@cached
def _dual_norms_of_axes(R: Mahalanobis) -> Array:
    return R.norm.dual(np.eye(len(R.Q)))


class Bracket:
    """Bounds on a subproblem's minimum. `update` brings the verdicts up to date.

    Args:
        share: A gap within this share of the objective is not worth another solver.
        evident: A lower bound that needs no solve.

    Attributes:
        value, lower: The objective at `best`, and the lower bound from a dual answer.
        rounding: What is charged for rounding in that bound and in the smooth terms of the value.
        kinks: The size at `best` of the terms under the objective's kinks.
        size: The size there of all the objective's terms, once that has been measured.
        excess: The part of the gap that a better solve could remove.
        aim: The excess to tighten toward.
        done, content, exact: Whether the aim is met; whether no other solver need be tried; and whether the gap
            is what delta = 0 promises.
    """

    def __init__(self, problem: Subproblem, delta: float, start: Array | None, share: float, evident: float) -> None:
        self.problem, self.delta, self.start = problem, delta, start
        self.share, self.evident = share, evident
        self.best: Candidate | None = None
        self.value, self.lower = inf, -inf
        self.rounding = self.kinks = self.size = 0.0
        self.excess, self.aim = inf, delta
        self.done = self.content = self.exact = False
        self._tilt = _Tilt()

    @property
    def gap(self) -> float:
        return self.excess + self.blur

    @property
    def blur(self) -> float:
        """What is charged for rounding under the kinks, where it is felt at the full slope, and in a full metric."""
        return ROUNDING / 4 * self.kinks + self._tilt.here

    def keep(self, candidate: Candidate, value: float) -> None:
        self.best, self.value = candidate, value
        self.size = 0.0
        self._tilt = _tilt_at(self.problem, candidate.point)

    def offer(self, w: Array, value: float, solver: str, allowance: float = 0.0) -> None:
        """Keep a point of the set that was not found by this search, unless it is worse than the best."""
        if value <= self.value + allowance and value < inf:
            self.keep(Candidate(w, self.problem.regularizer.mirror(w), solver), value)

    def try_plain_points(self, solver: str) -> None:
        """Offer the start and the origin. A solver only comes close to them, and near 0 that is close in no unit."""
        if self.start is not None and self.problem.domain.contains(self.start):
            self.offer(self.start, self._at_start, solver)
        self.offer(np.zeros(self.problem.domain.dim), self._at_origin, solver, self._noise(self._size))

    def update(self) -> None:
        if self.best is None:
            return
        by_duality = max(self.value - self.lower, 0.0) + self.rounding
        by_duality += self._tilt.beyond(by_duality)
        excess = self.excess = min(by_duality, max(self.value - self.evident, 0.0) * (1 + ROUNDING))
        if self.delta and excess <= self.delta:  # Where the blur alone is near delta, no solve can help.
            self.done = self.content = self.exact = self.gap <= self.delta or self.blur > self.delta / 2
            return
        size = self._size
        noise = self._noise(size)
        if self.delta:
            self.done = self.content = self.exact = excess <= _AIMED_NOISE * noise
            return
        scale, pull = self._scale(self.best, size)
        # The value at the start is needed only where it could loosen the aim, and the gap is above the usual one.
        gain = self._at_start - self.value if scale > 1 and excess > EXACT else 0.0
        self.aim = EXACT * finest(scale, pull, gain)
        self.done = excess <= max(self.aim, _AIMED_NOISE * noise)
        self.exact = excess <= max(PROMISED * scale, _PROMISED_NOISE * noise)
        usual = max(enough(self._unit(size, inf), noise), _STALLED * abs(self.value)) if self.exact else 0.0
        self.content = self.done or excess <= max(usual, self.share * abs(self.value))

    @property
    def short(self) -> bool:
        """Whether the gap is well above the aim, if only through rounding."""
        return self.excess > max(self.delta or PROMISED / EXACT * self.aim, self.share * abs(self.value))

    @property
    def _size(self) -> float:
        """The size of the objective's terms at the best point, or less."""
        return max(self.size, self.kinks, abs(self.value))

    def _noise(self, size: float) -> float:
        """The rounding that no solve can avoid. One in the wrong units has far more."""
        return min(self.rounding, _NOISIEST * ROUNDING * size)

    def _scale(self, best: Candidate, size: float) -> tuple[float, float]:
        """The problem's unit and R's strength at the best point."""
        problem, pull = self.problem, inf
        if problem.a:
            start = best.point if self.start is None else self.start
            pull = strength(problem.a, best.mirror, best.point, problem.theta, start)
            size = max(size, pull / 4)
        return self._unit(size, pull), pull

    def _unit(self, size: float, pull: float) -> float:
        problem = self.problem
        scale = unit(size, pull, problem.domain.dim + len(problem.losses or ()))
        # With no R the value holds no constant, so large terms that cancel in it loosen nothing.
        return scale if problem.a else min(scale, max(1.0, abs(self.value), _CANCELLING * self.kinks))

    @cached_property
    def _at_start(self) -> float:
        return inf if self.start is None else self.problem.value(self.start)

    @cached_property
    def _at_origin(self) -> float:
        origin = np.zeros(self.problem.domain.dim)
        return self.problem.value(origin) if self.problem.domain.violation(origin) <= 0 else inf
