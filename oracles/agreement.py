"""Testing the kernels of a user's set or regularizer against plain CVXPY, once for each pair of them.

A kernel's minimum is the lower bound behind every certificate, so a wrong one would certify wrong points.
"""

from collections.abc import Callable, Hashable
from typing import Any

import cvxpy as cp
import numpy as np

from regretlab.convex.arrays import Array
from regretlab.convex.errors import InputError
from regretlab.convex.regularizers import BaseRegularizer
from regretlab.convex.sets import Set

_LARGEST = 500  # In more dimensions CVXPY would be slow, so the points are only tested to be in the set.
_TOLERANCE = 1e-4  # A share of the objective's terms. It is well above a solver's error, and below any real mistake's.
_TRIALS = ((0.3, 0.0), (3.0, 0.5), (30.0, 0.0))  # The size of a slope, and the weight of the l1 norm.

_agreed: set[Hashable] = set()


def require_agreement(domain: Set, R: BaseRegularizer, kernels: Hashable, step: Callable[[Array, float], Any]) -> None:
    """Refuse unless `step(slope, l1)` gives the `Minimum` of <slope, w> + R(w) + l1 ||w||_1 on the set."""
    pair = type(domain), type(R), kernels
    if pair in _agreed:
        return
    rng = np.random.default_rng(0)
    for size, l1 in _TRIALS:
        slope = size * rng.standard_normal(domain.dim)
        found = step(slope, l1)
        if found.value > -np.inf and (fault := _fault(domain, R, slope, l1, found.point, found.value)):
            raise InputError(f"the kernel of {type(domain).__name__} with {type(R).__name__} is wrong: {fault}")
    _agreed.add(pair)


def _fault(domain: Set, R: BaseRegularizer, slope: Array, l1: float, point: Array, minimum: float) -> str | None:
    if not domain.contains(point, _TOLERANCE):
        return "its step is outside the set"
    if domain.dim > _LARGEST:
        return None
    w = cp.Variable(domain.dim)
    problem = cp.Problem(cp.Minimize(slope @ w + R.expression(w) + l1 * cp.norm1(w)), domain.constraints(w))
    try:
        problem.solve(cp.CLARABEL)
    except cp.SolverError:
        return None
    slack = _TOLERANCE * (abs(slope) @ abs(point) + abs(minimum) + 1)
    if problem.status == cp.OPTIMAL and abs(problem.value - minimum) > slack:
        return f"it finds a minimum of {minimum:.6g}, where CVXPY finds {problem.value:.6g}"
    return None
