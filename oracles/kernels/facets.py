"""A set as limits on its coordinates, and facets. A polytope's row with one entry is a limit, which costs far less."""

from collections.abc import Callable
from functools import partial
from math import inf
from typing import NamedTuple

import numpy as np

from regretlab.convex.arrays import Array
from regretlab.convex.parts import cached
from regretlab.convex.sets import Box, Polytope
from regretlab.convex.sets.kernel import SetKernel
from regretlab.oracles.bounding import central_point, outer_box
from regretlab.oracles.projection import nearest_point, shortest_step


class Facets(NamedTuple):
    """The constraints A w <= b and lower <= w <= upper, inside a closed form's set.

    Attributes:
        centre: The point that meets them nearest the origin.
        onto_set: Moves a point of the closed form's set so that it meets them, or gives None.
    """

    A: Array
    b: Array
    lower: Array
    upper: Array
    centre: Array
    onto_set: Callable[[Array], Array | None]


def facets_of_region(region: SetKernel) -> Facets:
    """A box has only its limits, and a ball has nothing."""
    dim = len(region.lower)
    lower, upper = (region.lower, region.upper) if region.is_box else (np.full(dim, -inf), np.full(dim, inf))
    return Facets(np.zeros((0, dim)), np.zeros(0), lower, upper, np.clip(0.0, lower, upper), lambda w: w)


def facets_of(domain: Polytope) -> Facets:
    A, b = _long_rows(domain)
    return Facets(A, b, *own_limits(domain), central_point(domain), partial(_onto_polytope, domain))


@cached
def tight_box(domain: Polytope) -> Box:
    """The outer box, with each of the polytope's own limits exactly. Rounding may have crossed two of those."""
    (lower, upper), (outer_lower, outer_upper) = own_limits(domain), outer_box(domain).limits()
    lower, upper = np.maximum(lower, outer_lower), np.minimum(upper, outer_upper)
    return Box(domain.dim, np.minimum(lower, upper), np.maximum(lower, upper))


@cached
def own_limits(domain: Polytope) -> tuple[Array, Array]:
    return limits_set_by(domain.A, domain.b)


def limits_set_by(A: Array, b: Array) -> tuple[Array, Array]:
    """The least and the largest value of each coordinate that the rows with one entry allow."""
    lower, upper = np.full(A.shape[1], -inf), np.full(A.shape[1], inf)
    single = np.count_nonzero(A, axis=1) == 1
    A, b = A[single], b[single]
    rows, columns = np.nonzero(A)
    limits, rising = b[rows] / A[rows, columns] + 0.0, A[rows, columns] > 0
    np.maximum.at(lower, columns[~rising], limits[~rising])
    np.minimum.at(upper, columns[rising], limits[rising])
    return lower, upper


@cached
def _long_rows(domain: Polytope) -> tuple[Array, Array]:
    several = np.count_nonzero(domain.A, axis=1) > 1
    return domain.A[several], domain.b[several]


def _onto_polytope(domain: Polytope, w: Array) -> Array | None:
    """It is quicker to leave the coordinates at a limit or at zero where they are, and that keeps them exact."""
    (A, b), (lower, upper) = _long_rows(domain), own_limits(domain)
    room, free = b - A @ w, (lower < w) & (w < upper) & (w != 0)
    if (room < 0).any() and (step := shortest_step(A[:, free], room)) is not None:
        w = w.copy()
        w[free] += step
    return nearest_point(domain, w)
