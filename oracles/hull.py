"""A point of any set, and a simple set around it."""

from functools import lru_cache
from math import inf

import numpy as np

from regretlab.convex.arrays import Array
from regretlab.convex.constrained import ConstrainedSet
from regretlab.convex.errors import SolverError, UnboundedError
from regretlab.convex.sets import Box, FiniteSet, Set, SimpleSet, Space
from regretlab.oracles.conic import route as conic
from regretlab.oracles.repair import repair
from regretlab.oracles.subproblem import Subproblem


@lru_cache(maxsize=64)
def central_point(domain: Set) -> Array:
    """A point of the set: the one nearest the origin. Raises EmptySetError if there is none."""
    if isinstance(domain, ConstrainedSet):
        return conic.solve(Subproblem(domain, a=1.0), Space(domain.dim), "clarabel", 0.0, None).point
    if isinstance(domain, FiniteSet):
        return domain.points[np.argmin(np.vecdot(domain.points, domain.points))]
    return repair(domain, np.zeros(domain.dim))  # type: ignore[return-value]


def support(domain: Set, direction: Array) -> float:
    """A certified upper bound on direction.w over the set, or infinity."""
    if isinstance(domain, SimpleSet):
        return float(domain.support(direction))
    try:
        found = conic.solve(Subproblem(domain, -direction), Space(domain.dim), "clarabel", 1e-9, central_point(domain))
    except (UnboundedError, SolverError):
        return inf
    return float(direction @ found.point + found.gap)


def hull(domain: Set) -> SimpleSet:
    """The set itself if its constants have closed forms, and otherwise a certified box around it."""
    return domain if isinstance(domain, SimpleSet) else _bounding_box(domain)


@lru_cache(maxsize=64)
def _bounding_box(domain: Set) -> Box:
    axes = np.eye(domain.dim)
    upper = np.array([support(domain, axis) for axis in axes])
    return Box(domain.dim, np.minimum([-support(domain, -axis) for axis in axes], upper), upper)
