"""Subproblems over black-box losses, by Kelley's cutting-plane method.

The losses are replaced by the largest of their cuts so far. That model lies below them, so a lower bound on its
minimum is one on the true minimum, and each of its minimisers gives one more cut.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from math import inf
from typing import NamedTuple

import numpy as np

from regretlab.convex.arrays import Array
from regretlab.convex.errors import SolverError, UnboundedError
from regretlab.convex.losses import Squared
from regretlab.oracles.accuracy import PROMISED, ROUNDING, finest, strength, unit
from regretlab.oracles.certify import moved
from regretlab.oracles.cuts import Cuts
from regretlab.oracles.kernels.newton import WIDEST
from regretlab.oracles.solver import Certificate, Proposal
from regretlab.oracles.subproblem import UNBOUNDED, Subproblem

_MOST_STEPS, _MOST_STALLS = 400, 5
_SCOUTED = 1e-5  # Below this share of the unit, a delta is reached sooner with quasi-Newton steps first.
_FAINTEST = 1e-24  # The least share of the first curvature with which the model is held together.
_ENDLESS = 1e12  # A descent of this many times the first value, with no bound in sight, is taken to go on for ever.
_ROUNDINGS = 64  # A gap of this many times its own rounding counts as exact.
_FIRST_BEND = 1e-3  # BFGS first takes the losses to bend by this share of R's weight.
_FLATTEST = 1e-12  # Its least curvature, as a share of its largest.
_FUTILE, _STILL = 1e-3, 1e-12  # It stops once a step gains this share of the aim, or moves this share of the point.
_ROUGHLY = 1e-6  # A model with no minimum only suggests a cut, so it is solved to this share of the first value.


class _Scale(NamedTuple):
    """A problem's `unit` and its regularizer's `strength`, at some point."""

    unit: float
    strength: float


def solve(
    problem: Subproblem,
    delta: float,
    start: Array,
    solve_model: Callable[[Subproblem, float, Array], Proposal],
    solve_quickly: Callable[[Subproblem, float, Array], Certificate],
    budget: int | None = None,
) -> Proposal:
    """The best point met. `solve_model` gives the lower bounds; `solve_quickly` only finds places to cut.

    Under a budget, an iteration is one solve of the model.
    """
    search = _Kelley(problem, delta, start)
    if budget is not None:
        return search.close_gap(lambda *model: solve_model(*model)._replace(iterations=1), min(budget, _MOST_STEPS))
    if delta <= _SCOUTED * search.scale().unit and len(start) <= WIDEST:
        search.scout(solve_quickly)
    return search.close_gap(solve_model, _MOST_STEPS)


class _Kelley:
    """The search for one subproblem's answer.

    Attributes:
        bare, relaxed: The problem without its losses, and with the model in their place.
        best, upper: The best point met, and the true objective there.
    """

    def __init__(self, problem: Subproblem, delta: float, start: Array) -> None:
        assert problem.losses is not None
        self.delta = delta
        self.model = Cuts(problem.losses, problem.weights, len(start))
        self.bare = replace(problem, losses=None)
        self.relaxed = replace(problem, losses=self.model, weights=1.0)
        self.best = start
        self.upper = self.first_value = self._cut(start)

    def _cut(self, w: Array) -> float:
        """Add the cut at w, and return the objective there."""
        return self.bare.value(w) + self.model.cut(w)

    def scale(self) -> _Scale:
        """The problem's scale at the best point."""
        bare, model, best = self.bare, self.model, self.best
        size = model.sizes[(model.points == best).all(axis=1)].max()
        size += abs(bare.theta) @ abs(best) + abs(bare.value(best) - bare.theta @ best)
        if not bare.a:  # A perfect fit has no size of its own.
            size += abs(model.values_met[0])
        if not size:  # Nor has the origin, where the scale is how far the first tangent falls.
            curvature = bare.a + bare.b * bare.penalty.l2
            size = model.slopes[0] @ model.slopes[0] / curvature if curvature else model.sizes.max()
        pull = strength(bare.a, bare.regularizer.mirror(best), best, bare.theta, model.points[0]) if bare.a else inf
        return _Scale(unit(size, pull, len(best) + len(model.losses)), pull)

    def _aim(self) -> float:
        """The gap to stop at. Cuts converge slowly, so at delta = 0 it is only half of what is promised."""
        return self.delta or PROMISED / 2 * finest(*self.scale(), self.first_value - self.upper)

    def scout(self, solve: Callable[[Subproblem, float, Array], Certificate]) -> None:
        """Cut where BFGS steps lead. For a smooth loss that finds the few cuts that matter."""
        bare, model, dim = self.bare, self.model, len(self.best)
        slope, refusals = model.slopes[0], 0
        H = np.eye(dim) * (_FIRST_BEND * bare.a or model.bend)
        for _ in range(30 + 5 * dim):
            spectrum, axes = np.linalg.eigh(H)
            root = (axes * np.sqrt(np.maximum(spectrum, _FLATTEST * spectrum[-1]))).T
            local = replace(bare, theta=bare.theta + slope, losses=Squared(root, root @ self.best), weights=1.0)
            w = solve(local, 0.0, self.best).point
            step, gain = w - self.best, local.value(self.best) - local.value(w)
            futile = bare.a and gain <= _FUTILE * self._aim()
            if futile or abs(step).max() <= _STILL * abs(self.best).max():
                return
            value = self._cut(w)
            H = _bfgs(H, step, model.slopes[-1] - slope)
            if value <= self.upper + ROUNDING * abs(self.upper):
                self.best, self.upper, slope = w, value, model.slopes[-1]
            elif (refusals := refusals + 1) > 2 + dim // 2:
                return

    def close_gap(self, solve: Callable[[Subproblem, float, Array], Proposal], most_steps: int) -> Proposal:
        """Minimise the model and cut there, until its lower bound is close to the best value."""
        model = self.model
        bounding: Proposal | None = None  # The answer with the best lower bound.
        lower, gap = -inf, inf
        iterations = stalls = 0
        stiffness = model.bend
        for _ in range(most_steps):
            asked = max(self._aim() / 2, (self.upper - lower) / 100 if bounding else 0)
            found = None
            with suppress(UnboundedError, SolverError):
                found = solve(self.relaxed, asked, self.best)
            if found is None or found.proved.gap == inf:
                # Too few cuts to close the model, so look farther and farther from the best point.
                stiffness /= 4
                found = solve(self.relaxed.stiffened(stiffness, self.best), _ROUGHLY * model.sizes[0], self.best)
            elif (least := self.relaxed.value(found.point) - found.proved.gap) > lower:
                bounding, lower = found, least
            iterations += found.iterations
            self._cut_toward_best(found.point)

            rounding, noise = ROUNDING * (abs(self.upper) + abs(model.values_met[-1])), model.noise(self.best)
            last_gap, gap = gap, max(self.upper - lower, 0.0) + rounding + noise
            # Where it is the solver that falls short, more cuts cannot help.
            stalls = stalls + 1 if found.proved.gap > asked and inf > gap > last_gap / 2 else 0
            if stalls == _MOST_STALLS or stiffness < _FAINTEST * model.bend:
                break
            if gap <= max(self._aim(), _ROUNDINGS * rounding + 8 * noise):
                break

        if bounding is None and self.upper - self.first_value < -_ENDLESS * (model.sizes[0] or 1.0):
            raise UnboundedError(UNBOUNDED)
        assert found is not None
        known = bounding.proved if bounding else found.proved._replace(minorant=None)
        exact = gap <= max(PROMISED * self.scale().unit, _ROUNDINGS * rounding)
        certificate = moved(self.relaxed, known, self.best, gap)._replace(exact=exact)
        return Proposal(self.best, iterations, (bounding or found).solver, certificate)

    def _cut_toward_best(self, point: Array) -> None:
        """Cut at a point, and on the way back from it to the best one, until that is beaten."""
        for w in (point, (point + self.best) / 2, (point + 7 * self.best) / 8):
            value = self._cut(w)
            if value < self.upper:
                self.best, self.upper = w, value
                return


def _bfgs(H: Array, step: Array, change: Array) -> Array:
    """BFGS's update of a Hessian, for a step and the change in the slope over it. If that shows no bend, H softens."""
    if not change @ step > 0:
        return H / 4
    pushed = H @ step
    return H + (np.outer(change, change) / (change @ step) - np.outer(pushed, pushed) / (step @ pushed))
