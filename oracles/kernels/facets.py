"""A set as limits on its coordinates, and facets. A polytope's row with one entry is a limit, which costs far less."""

from collections.abc import Callable
from functools import partial
from math import inf
from typing import NamedTuple

import numpy as np

from regretlab.convex.arrays import Array
from regretlab.convex.parts import behaves_as, cached
from regretlab.convex.sets import Box, ConvexSet, Polytope, Set
from regretlab.convex.sets.description import Description
from regretlab.convex.sets.kernel import SetKernel
from regretlab.oracles.bounding import central_point, outer_box
from regretlab.oracles.projection import nearest_point, shortest_step


class Facets(NamedTuple):
    """The constraints A w <= b and lower <= w <= upper, inside a closed form's set.

    Attributes:
        nonzeros: How many A has.
        centre: The point that meets the constraints nearest the origin.
        onto_set: Moves a point of the closed form's set so that it meets them, or gives None.
    """

    A: Array
    b: Array
    nonzeros: int
    lower: Array
    upper: Array
    centre: Array
    onto_set: Callable[[Array], Array | None]


def is_polytope(domain: Set) -> bool:
    """Whether it is a `Polytope`, or a `ConvexSet` whose constraints are all linear. `rows_of` then gives them."""
    if behaves_as(domain, ConvexSet) and isinstance(described := domain.describe(), Description):
        return bool(len(described.b)) and not (described.curved or described.edges.any())
    return behaves_as(domain, Polytope)


def rows_of(polytope: Set) -> tuple[Array, Array]:
    """A and b."""
    described = polytope.describe()
    assert isinstance(described, Description)
    return described.A, described.b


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


def facets_of_region(region: SetKernel) -> Facets:
    """A box has only its limits, and a ball has nothing."""
    dim = len(region.lower)
    lower, upper = (region.lower, region.upper) if region.is_box else (np.full(dim, -inf), np.full(dim, inf))
    return Facets(np.zeros((0, dim)), np.zeros(0), 0, lower, upper, np.clip(0.0, lower, upper), lambda w: w)


@cached
def facets_of(polytope: Set) -> Facets:
    A, b = rows_of(polytope)
    counts = np.count_nonzero(A, axis=1)
    long = counts > 1
    onto_set = partial(_onto_polytope, polytope)
    return Facets(A[long], b[long], counts[long].sum(), *limits_set_by(A, b), central_point(polytope), onto_set)


@cached
def tight_box(polytope: Set) -> Box:
    """The outer box, with each of the polytope's own limits exactly. Rounding may have crossed two of those."""
    facets, (lower, upper) = facets_of(polytope), outer_box(polytope).limits()
    lower, upper = np.maximum(lower, facets.lower), np.minimum(upper, facets.upper)
    return Box(polytope.dim, np.minimum(lower, upper), np.maximum(lower, upper))


def _onto_polytope(polytope: Set, w: Array) -> Array | None:
    """It is quicker to leave the coordinates at a limit or at zero where they are, and that keeps them exact."""
    facets = facets_of(polytope)
    room, free = facets.b - facets.A @ w, (facets.lower < w) & (w < facets.upper) & (w != 0)
    if (room < 0).any() and (step := shortest_step(facets.A[:, free], room)) is not None:
        w = w.copy()
        w[free] += step
    return nearest_point(polytope, w)
