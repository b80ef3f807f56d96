"""Subproblems over black-box losses, by a cutting-plane model. The model's minimum is the certificate."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from math import inf
from typing import NamedTuple

import cvxpy as cp
import numpy as np

from regretlab.convex.arrays import Array
from regretlab.convex.errors import NoSubgradientError, NotConvexError, SolverError, UnboundedError
from regretlab.convex.expressions.template import Instances, Template, variable
from regretlab.convex.losses import Custom, Losses, Squared
from regretlab.oracles.accuracy import PROMISED, ROUNDING, finest, strength, unit
from regretlab.oracles.closed_form import mirror_at
from regretlab.oracles.kernels.newton import WIDEST
from regretlab.oracles.subproblem import UNBOUNDED, Solution, Subproblem

Inner = Callable[[Subproblem, float, Array, str], Solution]

_LIMIT, _MOST_STALLS = 400, 5
_SCOUTED = 1e-5  # Below this share of the unit, a delta is reached sooner with quasi-Newton steps first.
_FAINTEST = 1e-24  # The least share of the first curvature with which the model is held together.
_ENDLESS = 1e12  # A descent of this many times the first value, with no bound in sight, is taken to go on for ever.


@lru_cache(maxsize=64)
def _template(dim: int, capacity: int) -> Template:
    slopes, offsets = cp.Parameter((capacity, dim)), cp.Parameter(capacity)
    return Template(dim, cp.max(slopes @ variable(dim) + offsets), parameters=(slopes, offsets))


class _Model(Custom):
    """The largest of the cuts of a weighted sum of losses: a single loss that lies below that sum."""

    def __init__(self, losses: Losses, weights: Array, dim: int) -> None:
        self.losses, self.weights, self.rows = losses, weights, range(1)
        self.points, self.slopes = np.empty((2, 0, dim))
        self.heights, self.offsets, self.sizes = np.empty((3, 0))
        self.error = 0.0  # The black box's relative error, if it works in less than double precision.

    def cut(self, w: Array) -> float:
        """Add the cut at w, and return the sum's value there."""
        values, slopes, self.error = self.losses.cuts(w)
        height, slope = self.weights @ values, self.weights @ slopes
        if not np.isfinite([height, *slope]).all():
            raise NoSubgradientError(f"a black box gave no finite value and subgradient at {w}")
        steps = self.points - w
        excess = np.maximum(height + steps @ slope - self.heights, self.slopes @ w + self.offsets - height)
        # A value near zero may be the difference of large terms, and errs by as much as they do.
        size = self.weights @ (abs(values) + abs(slopes) @ abs(w))
        allowance = max(1e-6, 8 * self.error) * (size + self.sizes + abs(steps) @ abs(slope))
        allowance += 1e-12 * self.sizes.max(initial=size)
        if (excess > allowance).any():
            other = np.argmax(excess > allowance)
            raise NotConvexError(
                f"the black box is not convex, or its subgradient is wrong: between the points {self.points[other]} "
                f"and {w}, a cut lies {excess[other]:.3g} above the value"
            )
        self.points, self.slopes = np.vstack([self.points, w]), np.vstack([self.slopes, slope])
        self.heights, self.sizes = np.append(self.heights, height), np.append(self.sizes, size)
        # A cut from far away is rounded at its own size, which may be far above the minimum's.
        lowered = max(excess.max(initial=0), max(self.error, ROUNDING / 2) * size)
        self.offsets = np.append(self.offsets, height - slope @ w - lowered)
        return float(height)

    @property
    def bend(self) -> float:
        """A guess at the sum's curvature, from the first cut: that of a square with its size and slope."""
        return float(self.slopes[0] @ self.slopes[0] / (self.sizes[0] or 1.0)) or 1.0

    def noise(self, w: Array) -> float:
        """How far the black box's own precision may put its value at w from the truth."""
        if not self.error:
            return 0.0
        # On the flat side of a kink the terms show no size, so the cuts close by count too.
        return self.error * self.sizes[abs(self.points - w).max(axis=1) <= abs(w).max()].max()

    def values(self, W: Array) -> Array:
        return np.array([(self.slopes @ W + self.offsets).max()])

    def total(self, w: Array, weights: Array | None = None) -> float:
        return Losses.total(self, w, weights)

    def instances(self, dim: int, weights: Array) -> list[Instances]:
        # Capacity doubles, and lowered copies of real cuts fill it, so a few templates serve every round.
        cuts = len(self.offsets)
        capacity = max(4, 1 << (cuts - 1).bit_length())
        offsets = np.resize(self.offsets, capacity) - (np.arange(capacity) >= cuts) * self.sizes.min()
        values = np.concatenate([np.resize(self.slopes, (capacity, dim)).ravel("F"), offsets])
        return [Instances(_template(dim, capacity), values[None], weights)]


class _Scale(NamedTuple):
    """A problem's `unit` and its regularizer's `strength`, at some point."""

    unit: float
    strength: float


def _scale(bare: Subproblem, model: _Model, best: Array) -> _Scale:
    """The problem's scale at the best point, which is one of the model's."""
    start, size = model.points[0], model.sizes[(model.points == best).all(axis=1)].max()
    size += abs(bare.theta) @ abs(best) + abs(bare.value(best) - bare.theta @ best)
    if not bare.a:  # A perfect fit has no size of its own.
        size += abs(model.heights[0])
    if not size:  # Nor has the origin, where the scale is how far the first tangent falls.
        curvature = bare.a + bare.b * bare.penalty.l2
        size = model.slopes[0] @ model.slopes[0] / curvature if curvature else model.sizes.max()
    pull = strength(bare.a, mirror_at(bare.regularizer, best), best, bare.theta, start) if bare.a else inf
    return _Scale(unit(size, pull, len(best) + len(model.losses)), pull)


def _aim(bare: Subproblem, model: _Model, best: Array, upper: float, delta: float) -> float:
    """The gap to stop at. Cuts converge slowly, so at delta = 0 it is only half of what is promised."""
    if delta:
        return delta
    gain = bare.value(model.points[0]) + model.heights[0] - upper
    return PROMISED / 2 * finest(*_scale(bare, model, best), gain)


def _scout(bare: Subproblem, model: _Model, inner: Inner, delta: float) -> tuple[Array, float]:
    """Cut where BFGS steps lead. For a smooth loss that finds the few cuts that matter. Returns the best point."""
    best, slope = model.points[0], model.slopes[0]
    upper, refusals = bare.value(best) + model.heights[0], 0
    H = np.eye(len(best)) * (1e-3 * bare.a or model.bend)
    for _ in range(30 + 5 * len(best)):
        spectrum, axes = np.linalg.eigh(H)
        root = (axes * np.sqrt(np.maximum(spectrum, 1e-12 * spectrum[-1]))).T
        local = replace(bare, theta=bare.theta + slope, losses=Squared(root, root @ best), weights=1.0)
        w = inner(local, 0.0, best, "auto").point
        step, gain = w - best, local.value(best) - local.value(w)
        futile = bare.a and gain <= _aim(bare, model, best, upper, delta) / 1e3
        if futile or abs(step).max() <= 1e-12 * abs(best).max():
            break
        value = bare.value(w) + model.cut(w)
        change, pushed = model.slopes[-1] - slope, H @ step
        if change @ step > 0:
            H += np.outer(change, change) / (change @ step) - np.outer(pushed, pushed) / (step @ pushed)
        else:
            H /= 4
        if value <= upper + ROUNDING * abs(upper):
            best, upper, slope = w, value, model.slopes[-1]
        elif (refusals := refusals + 1) > 2 + len(best) // 2:
            break
    return best, upper


def solve(problem: Subproblem, delta: float, start: Array, solver: str, inner: Inner) -> tuple[Solution, Array]:
    """Kelley's method, which also cuts on the way back to the best point. `inner` solves the models.

    Returns the best model's solution with the true gap of the best point, and that point.
    """
    assert problem.losses is not None
    model = _Model(problem.losses, problem.weights, len(start))
    bare, relaxed = replace(problem, losses=None), replace(problem, losses=model, weights=1.0)
    best, upper = start, bare.value(start) + model.cut(start)
    if delta <= _SCOUTED * _scale(bare, model, best).unit and len(start) <= WIDEST:
        best, upper = _scout(bare, model, inner, delta)
    bound, lower, gap, iterations, stalls, stiffness = None, -inf, inf, 0, 0, model.bend
    for _ in range(_LIMIT):
        asked, found = max(_aim(bare, model, best, upper, delta) / 2, (upper - lower) / 100 if bound else 0), None
        with suppress(UnboundedError, SolverError):
            found = inner(relaxed, asked, best, solver)
        if found is None or found.gap == inf:
            # Too few cuts to close the model, so look farther and farther from the best point.
            stiffness /= 4
            found = inner(relaxed.stiffened(stiffness, stiffness * best), 1e-6 * model.sizes[0], best, solver)
        elif (least := relaxed.value(found.point) - found.gap) > lower:
            bound, lower = found, least
        iterations += found.iterations
        for w in (found.point, (found.point + best) / 2, (found.point + 7 * best) / 8):
            value = bare.value(w) + model.cut(w)
            if value < upper:
                best, upper = w, value
                break
        rounding, noise = ROUNDING * (abs(upper) + abs(model.heights[-1])), model.noise(best)
        last, gap = gap, max(upper - lower, 0.0) + rounding + noise
        # Where it is the solver that falls short, more cuts cannot help.
        stalls = stalls + 1 if found.gap > asked and inf > gap > last / 2 else 0
        if stalls == _MOST_STALLS or stiffness < _FAINTEST * model.bend:
            break
        if gap <= max(_aim(bare, model, best, upper, delta), 64 * rounding + 8 * noise):
            break
    if bound is None and upper - bare.value(start) - model.heights[0] < -_ENDLESS * (model.sizes[0] or 1.0):
        raise UnboundedError(UNBOUNDED)
    exact = gap <= max(PROMISED * _scale(bare, model, best).unit, 64 * rounding)
    assert found is not None
    bound = bound or replace(found, minorant=None)
    return replace(bound, gap=gap, iterations=iterations, exact=exact), best
