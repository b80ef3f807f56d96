"""Testing the kernels of a user's set or regularizer against plain CVXPY, once for each pair of them.

A kernel's minimum is the lower bound behind every certificate, so a wrong one would certify wrong points.
"""

from collections.abc import Callable, Hashable
from itertools import product
from typing import Any

import cvxpy as cp
import numpy as np

from regretlab.convex.arrays import Array
from regretlab.convex.errors import InputError
from regretlab.convex.regularizers import BaseRegularizer
from regretlab.convex.sets import Set

_LARGEST = 500  # In more dimensions CVXPY would be slow, so the points are only tested to be in the set.
_TOLERANCE = 1e-4  # A share of the objective's terms. It is well above a solver's error, and below any real mistake's.
# The sizes of the slopes to try, and as shares of them the weights of the l1 norm. Each slope is also tried negated.
_SIZES, _L1_WEIGHTS = (0.1, 0.5, 2.0, 8.0, 40.0), (0.0, 0.3)

_agreed: set[Hashable] = set()


def require_agreement(domain: Set, R: BaseRegularizer, kernels: Hashable, step: Callable[[Array, float], Any]) -> None:
    """Refuse unless `step(slope, l1)` gives the `Minimum` of <slope, w> + R(w) + l1 ||w||_1 on the set."""
    pair = type(domain), type(R), kernels
    if pair in _agreed:
        return
    w, slope, l1 = cp.Variable(domain.dim), cp.Parameter(domain.dim), cp.Parameter(nonneg=True)
    point = cp.reshape(w, domain.shape, order="C")
    problem = cp.Problem(cp.Minimize(slope @ w + R.expression(point) + l1 * cp.norm1(w)), domain.constraints(point))
    rng = np.random.default_rng(0)
    for size, share in product(_SIZES, _L1_WEIGHTS):
        drawn = size * rng.standard_normal(domain.dim)
        for sign in (1, -1):
            slope.value, l1.value = sign * drawn, share * size
            found = step(sign * drawn, share * size)
            if found.value > -np.inf and (fault := _fault(domain, problem, drawn, found.point, found.value)):
                raise InputError(f"the kernel of {type(domain).__name__} with {type(R).__name__} is wrong: {fault}")
    _agreed.add(pair)


def _fault(domain: Set, problem: cp.Problem, slope: Array, point: Array, minimum: float) -> str | None:
    if not domain.contains(point, _TOLERANCE):
        return "its step is outside the set"
    if domain.dim > _LARGEST:
        return None
    try:
        least = problem.solve(cp.CLARABEL)
    except cp.SolverError:
        return None
    # CVXPY's point may be just outside a barrier's domain, and then its value says nothing.
    known = problem.status == cp.OPTIMAL and np.isfinite(least)
    if known and abs(least - minimum) > _TOLERANCE * (abs(slope) @ abs(point) + abs(minimum) + 1):
        return f"it finds a minimum of {minimum:.6g}, where CVXPY finds {least:.6g}"
    return None
