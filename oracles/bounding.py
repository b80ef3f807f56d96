"""A point of any set, and simple sets around it, each found only when something reads it.

A set that is given by constraints is enclosed by the first of these that closes every side:

1. What its constraints show with no solve (convex/sets/evident.py).
2. One solve, which limits the sum of the slacks in its linear constraints.
3. A solve for each side that is still open, if there are not too many.

In few dimensions its constants come from the least box instead, with two solves a coordinate.
"""

from itertools import takewhile
from math import inf
from typing import Any

import cvxpy as cp
import numpy as np

from regretlab.convex.arrays import Array, frozen
from regretlab.convex.errors import InputError, SolverError
from regretlab.convex.norms import L2_NORM, Norm
from regretlab.convex.parts import behaves_as, cached
from regretlab.convex.sets import Ball, Box, FiniteSet, Set, SimpleSet, Space
from regretlab.convex.sets.description import Description
from regretlab.convex.sets.enclosure import Enclosure, Shifted
from regretlab.convex.sets.evident import evident_enclosure
from regretlab.convex.sets.intervals import SLACK, left_inverse, may_have_left_inverse
from regretlab.oracles.conic import route as conic
from regretlab.oracles.conic.search import AUTO
from regretlab.oracles.projection import nearest_point
from regretlab.oracles.subproblem import Subproblem

_FRAME = 20  # The first search for a bounding box keeps within this many times the size of the central point.
_FEW_COORDINATES = 100  # Up to here, two solves a coordinate take about a second.
_MOST_SOLVES = 1000  # No more open sides than this are closed one by one.
_BOX_MARGIN = 1e-7  # A solved box reaches beyond its set by less than this share of the set's size.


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
    return conic.solve(Subproblem(domain, a=1.0), Space(domain.dim), AUTO, 0.0, None).point


def support(domain: Set, direction: Array) -> float:
    """A certified upper bound on direction.w over the set, or infinity."""
    if behaves_as(domain, SimpleSet):
        return float(domain.support(direction))
    return _support_within(domain, Space(domain.dim), direction)


def _support_within(domain: Set, frame: Box, direction: Array) -> float:
    """`support` for the part of the set that is in the frame."""
    start = central_point(domain)
    try:
        found = conic.solve(Subproblem(domain, -direction), frame, AUTO, 0.0, start).proved
    except (InputError, SolverError):
        return inf
    return float(direction @ found.point + found.gap)


def outer_box(domain: Set) -> SimpleSet:
    """What a solve's certificate works in: the set itself if it is simple, and otherwise a certified box around it.

    The box may be loose, or open. A gap needs none, but the residual of bound C is finite only in a closed one.
    """
    return domain if behaves_as(domain, SimpleSet) else _outer_box(domain)


@cached
def _outer_box(domain: Set) -> Box:
    return (_by_sides(domain) if domain.dim <= _FEW_COORDINATES else _by_one_solve(domain)).box


def bounding_set(domain: Set, norm: Norm | None = None) -> SimpleSet:
    """What constants are read from: the set itself if it is simple, and otherwise a set around it.

    Given the game's norm, that may rest on a declared diameter: see `rests_on_diameter`. Otherwise it is certified.
    """
    return domain if behaves_as(domain, SimpleSet) else _OnDemand(domain, norm)


def rests_on_diameter(domain: Set) -> bool:
    """Whether `bounding_set` is only as right as the set's declared diameter."""
    return domain.declared_diameter is not None and domain.dim > _FEW_COORDINATES


def lacks_diameter(domain: Set) -> bool:
    """Whether a declared diameter would give constants that are unknown without it."""
    if behaves_as(domain, SimpleSet) or domain.dim <= _FEW_COORDINATES or domain.declared_diameter is not None:
        return False
    return not _by_one_solve(domain).bounded


def is_bounded(domain: Set) -> bool:
    """Whether the set is known to be bounded."""
    return domain.declared_diameter is not None or outer_box(domain).bounded or bounding_set(domain).bounded


def has_negative_points(domain: Set) -> bool:
    """Whether the set cannot be shown to have no negative coordinate."""
    simple = behaves_as(domain, SimpleSet)
    lower, upper = (domain if behaves_as(domain, SimpleSet) else _evident(domain)).limits()
    if lower.min() >= 0:
        return False
    if simple or domain.dim <= _FEW_COORDINATES:
        lower, upper = bounding_set(domain).limits()
        return bool(lower.min() < -_BOX_MARGIN * (abs(upper[upper < inf]).max(initial=0) or 1))
    doubtful, margin = np.flatnonzero(lower < 0), _BOX_MARGIN * (abs(central_point(domain)).max() or 1)
    depths = (support(domain, -np.eye(1, domain.dim, j)[0]) for j in doubtful.tolist())
    return len(doubtful) > _MOST_SOLVES or any(depth > margin for depth in depths)


def has_asymmetric_points(domain: Set) -> bool:
    """Whether a set of square matrices cannot be shown to hold only symmetric ones."""
    described = None if behaves_as(domain, SimpleSet) else domain.describe()
    if isinstance(described, Description):
        names = described.equals.reshape(domain.shape)
        if np.array_equal(names, names.T):
            return False
    # Only the symmetric matrices are orthogonal to a random antisymmetric one.
    draw = np.random.default_rng(0).normal(size=domain.shape)
    direction = np.ravel(draw - draw.T)
    depth = max(support(domain, direction), support(domain, -direction))
    return bool(depth > 0 and depth > _BOX_MARGIN * (abs(central_point(domain)).max() or 1))


class _OnDemand(SimpleSet):
    """The set around a domain, which is not found until a constant is read. Many losses and regularizers read none."""

    def __init__(self, domain: Set, norm: Norm | None) -> None:
        self.dim, self._inside, self._norm = domain.dim, domain, norm

    @cached
    def _found(self) -> SimpleSet:
        domain = self._inside
        if domain.dim <= _FEW_COORDINATES:
            return _least_box(domain)
        if self._norm is None or domain.declared_diameter is None:
            return _by_sides(domain)
        ball = Ball(domain.dim, domain.declared_diameter * self._norm.dual_stretch(domain.dim))
        return Enclosure(_evident(domain).box, (*_evident(domain).balls, Shifted(ball, central_point(domain))))

    def constraints(self, w: cp.Variable) -> list[cp.Constraint]:
        return self._found().constraints(w)

    def violation(self, w: Array) -> float:
        return self._found().violation(w)

    def support(self, G: Any) -> Any:
        return self._found().support(G)

    def limits(self) -> tuple[Array, Array]:
        return self._found().limits()

    def reach(self, Z: Array, norm: Norm = L2_NORM) -> Any:
        return self._found().reach(Z, norm)

    def diameter(self, norm: Norm = L2_NORM) -> float:
        return self._found().diameter(norm)


@cached
def _evident(domain: Set) -> Enclosure:
    return evident_enclosure(domain.describe())


@cached
def _by_one_solve(domain: Set) -> Enclosure:
    """Slacks are not negative, so a limit on their sum limits each. Those of the box's own sides are tried first."""
    evident = _evident(domain)
    if evident.bounded:
        return evident
    lower, upper = evident.limits()
    if ((lower > -inf) | (upper < inf)).all():
        signs = 1.0 * (upper == inf) - (lower == -inf)
        corner = np.where(signs > 0, lower, upper)
        width = support(domain, signs) - signs @ corner + SLACK * abs(signs * corner).sum()
        least, most = np.where(signs < 0, corner - width, -inf), np.where(signs > 0, corner + width, inf)
    else:
        least, most = _within_slacks(domain)
    return _narrowed(evident, least, most)


def _within_slacks(domain: Set) -> tuple[Array, Array]:
    """If P A = I then w = P b - P s, where the slacks s = b - A w lie in a simplex once their sum is limited."""
    described = domain.describe()
    if not isinstance(described, Description):
        return Space(domain.dim).limits()
    lengths = np.linalg.norm(described.A, axis=1)
    A, b = described.A[lengths > 0] / lengths[lengths > 0, None], described.b[lengths > 0] / lengths[lengths > 0]
    if may_have_left_inverse(A.shape) and (inverse := left_inverse(A)):
        total = b.sum() + support(domain, -A.sum(axis=0)) + SLACK * abs(b).sum()
        if total < inf:
            P, middle = inverse.matrix, inverse.matrix @ b
            return inverse.widened(middle - total * P.max(axis=1, initial=0), middle - total * P.min(axis=1, initial=0))
    return Space(domain.dim).limits()


@cached
def _by_sides(domain: Set) -> Enclosure:
    """Close each open side with a solve, until one turns out to be infinite."""
    known, dim = _by_one_solve(domain), domain.dim
    sides = np.r_[known.box.upper, -known.box.lower]
    open_sides = np.flatnonzero(sides == inf)
    if not 0 < len(open_sides) <= _MOST_SOLVES:
        return known
    for side in open_sides.tolist():
        sides[side] = support(domain, (1 if side < dim else -1) * np.eye(1, dim, side % dim)[0])
        if sides[side] == inf:
            break
    return _narrowed(known, -sides[dim:], sides[:dim])


def _narrowed(known: Enclosure, least: Array, most: Array) -> Enclosure:
    lower, upper = np.maximum(known.box.lower, least), np.minimum(known.box.upper, most)
    return Enclosure(Box(known.dim, np.minimum(lower, upper), upper), known.balls)


@cached
def _least_box(domain: Set) -> Box:
    dim = domain.dim
    width = _FRAME * (1 + abs(central_point(domain)).max())
    frame, axes = Box(dim, -width, width), np.r_[np.eye(dim), -np.eye(dim)]
    # Inside a frame a certificate needs no dense factorisation. A convex set that stays clear of it is inside it.
    sides = list(takewhile(lambda side: side < width / 2, (_support_within(domain, frame, axis) for axis in axes)))
    if len(sides) < len(axes):
        sides = [support(domain, axis) for axis in axes]
    upper, lower = sides[:dim], np.negative(sides[dim:])
    return Box(dim, np.minimum(lower, upper), upper)
