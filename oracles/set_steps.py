"""The two steps that first-order methods ask of a set: a projection, and a linear minimisation."""

import numpy as np
from numpy.typing import ArrayLike

from regretlab.convex.arrays import Array
from regretlab.convex.parts import behaves_as
from regretlab.convex.sets import FiniteSet, Set
from regretlab.convex.shapes import vector
from regretlab.oracles.bounding import central_point
from regretlab.oracles.projection import nearest_point
from regretlab.oracles.solvers import minimise
from regretlab.oracles.subproblem import Subproblem


def project(domain: Set, w: ArrayLike) -> Array:
    """`Set.project`."""
    return _nearest(domain, vector(w, "the point to project", domain.shape)).reshape(np.shape(w))


def _nearest(domain: Set, point: Array) -> Array:
    if domain.kernel() is not None or behaves_as(domain, FiniteSet):
        return nearest_point(domain, point)  # type: ignore[return-value]
    if domain.violation(point) <= 0:
        return point
    # Scaled down, a far point is a linear objective with a slight pull to the origin.
    scale = 1 / max(1.0, float(abs(point).max()))
    return minimise(Subproblem(domain, -scale * point, a=scale), 0.0, central_point(domain)).point


def linear_minimiser(domain: Set, g: ArrayLike) -> Array:
    """`Set.linear_minimiser`."""
    problem = Subproblem(domain, vector(g, "g", domain.shape))
    return minimise(problem, 0.0, central_point(domain)).point.reshape(np.shape(g))
