"""A point of any set, and a simple set around it."""

from itertools import takewhile
from math import inf

import numpy as np

from regretlab.convex.arrays import Array, frozen
from regretlab.convex.errors import InputError, SolverError
from regretlab.convex.parts import behaves_as, cached
from regretlab.convex.sets import Box, FiniteSet, Set, SimpleSet, Space
from regretlab.oracles.conic import route as conic
from regretlab.oracles.projection import nearest_point
from regretlab.oracles.subproblem import Subproblem

_FRAME = 20  # The first search for a bounding box keeps within this many times the size of the central point.


def central_point(domain: Set) -> Array:
    """A point of the set: the one nearest the origin. Raises EmptySetError if there is none."""
    return _central_point(domain).copy()


@cached
def _central_point(domain: Set) -> Array:
    origin = np.zeros(domain.dim)
    if behaves_as(domain, FiniteSet) or domain.kernel() is not None:
        return frozen(nearest_point(domain, origin))
    if domain.violation(origin) <= 0:
        return origin
    return conic.solve(Subproblem(domain, a=1.0), Space(domain.dim), "clarabel", 0.0, None).point


def support(domain: Set, direction: Array) -> float:
    """A certified upper bound on direction.w over the set, or infinity."""
    if behaves_as(domain, SimpleSet):
        return float(domain.support(direction))
    return _support_within(domain, Space(domain.dim), direction)


def _support_within(domain: Set, frame: Box, direction: Array) -> float:
    """`support` for the part of the set that is in the frame."""
    start = central_point(domain)
    try:
        found = conic.solve(Subproblem(domain, -direction), frame, "clarabel", 0.0, start).proved
    except (InputError, SolverError):
        return inf
    return float(direction @ found.point + found.gap)


def bounding_set(domain: Set) -> SimpleSet:
    """The set itself if its constants have closed forms, and otherwise a certified box around it."""
    return domain if behaves_as(domain, SimpleSet) else _bounding_box(domain)


@cached
def _bounding_box(domain: Set) -> Box:
    dim = domain.dim
    width = _FRAME * (1 + abs(central_point(domain)).max())
    frame, axes = Box(dim, -width, width), np.r_[np.eye(dim), -np.eye(dim)]
    # Inside a frame a certificate needs no dense factorisation. A convex set that stays clear of it is inside it.
    sides = list(takewhile(lambda side: side < width / 2, (_support_within(domain, frame, axis) for axis in axes)))
    if len(sides) < len(axes):
        sides = [support(domain, axis) for axis in axes]
    upper, lower = sides[:dim], np.negative(sides[dim:])
    return Box(dim, np.minimum(lower, upper), upper)
