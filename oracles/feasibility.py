"""Whether a joint point z = (w, v) meets a lifted function's constraints, and moving it until it does.

Rounding keeps an equality from holding exactly. So a constraint counts as met if its excess is a tiny share of its
*unit*: how much it changes when each variable moves by its own length.
"""

from collections.abc import Iterator
from functools import lru_cache
from itertools import accumulate
from math import inf
from typing import Any, NamedTuple

import numpy as np

from regretlab.convex.arrays import Array
from regretlab.convex.expressions.formula import Formula
from regretlab.convex.expressions.lifted import Condition, Lifted, Relation
from regretlab.oracles.projection import shortest_step

#: The share of its unit by which a constraint may fail at a point that is given, as in `Set.contains`.
GIVEN = 1e-12
#: The same for a point that we choose, which must pass that test later with another v.
CHOSEN = 1e-13

_PROBES, _PROBE_STEP = 3, 1e-6  # In how many directions a unit is measured, and over what share of the lengths.
_GIVE = 0.5  # The share of the tolerance that a step may leave. With w fixed there may be no point that leaves none.
_VANISHED = 1e-9  # A variable that one step shrinks to this share was on its way to zero.
_MOST_STEPS = 80


class _Cut(NamedTuple):
    """The half-space of the steps s with normal.s <= room."""

    normal: Array
    room: float


def _lengths(function: Lifted, z: Array) -> Array:
    """For each coordinate, the largest entry of its variable."""
    sizes = function.structure.sizes
    return np.maximum.reduceat(abs(z), list(accumulate(sizes[:-1], initial=0))).repeat(sizes)


class _Constraints:
    """A function's constraints, measured at one joint point."""

    def __init__(self, function: Lifted, z: Array, tolerance: float) -> None:
        self.z, self.lengths, self.tolerance = z, _lengths(function, z), tolerance

    def meets(self, condition: Condition) -> bool:
        values = np.asarray(condition.formula.value(self.z))
        if not np.isfinite(values).all():
            return False
        excess = _excess(condition.relation, values)
        if excess.max() <= 0:
            return True
        return any((excess <= allowed).all() for allowed in self._allowances(condition, values))

    def cuts(self, condition: Condition) -> Iterator[_Cut]:
        """A tangent to each entry, or for a matrix each eigenvalue, that fails."""
        formula, relation = condition.formula, condition.relation
        values = np.asarray(formula.value(self.z))
        if not np.isfinite(values).all():
            return
        *_, allowed = self._allowances(condition, values)
        excess = _excess(relation, values)
        allowed = np.broadcast_to(allowed, excess.shape)
        for place in map(tuple, np.argwhere(excess > allowed)):
            normal = formula.subgradient(self.z, _seed(relation, values, place))
            give = _GIVE * allowed[place]
            yield _Cut(normal, give - excess[place])
            if relation is Relation.EQUAL:
                yield _Cut(-normal, give + excess[place])

    def edge_cuts(self, edge: Formula) -> Iterator[_Cut]:
        """The same for the edge of an atom's domain, which must be passed and not only reached."""
        values = np.asarray(edge.value(self.z))
        for place in map(tuple, np.argwhere((values >= 0) & (values < inf))):
            normal = edge.subgradient(self.z, _seed(Relation.AT_MOST, values, place))
            yield _Cut(normal, -values[place] - _GIVE**3 * self.tolerance * abs(normal) @ self.lengths)

    def _allowances(self, condition: Condition, values: Array) -> Iterator[Any]:
        """The excess that each entry may have, by the largest change over more and more directions."""
        largest = np.zeros(values.shape)
        for direction in _directions(len(self.z)):
            change = abs(condition.formula.value(self.z + _PROBE_STEP * self.lengths * direction) - values)
            largest = np.maximum(largest, np.where(change < inf, change, 0.0))
            units = largest.max() if condition.relation is Relation.SEMIDEFINITE else largest
            yield self.tolerance / _PROBE_STEP * units


@lru_cache(maxsize=64)
def _directions(size: int) -> Array:
    """Upward, so as to stay in most domains; and then at random, so that no constraint's terms cancel in them all."""
    rng = np.random.default_rng(0)
    return np.vstack([np.ones(size), rng.uniform(0, 1, size), rng.uniform(-1, 1, (_PROBES, size))])


def _excess(relation: Relation, values: Array) -> Array:
    if relation is Relation.SEMIDEFINITE:
        return -np.linalg.eigvalsh((values + values.mT) / 2)
    return abs(values) if relation is Relation.EQUAL else values


def _seed(relation: Relation, values: Array, place: tuple[int, ...]) -> Any:
    """The derivative of one excess in the formula's values."""
    seed = np.zeros(values.shape)
    if relation is Relation.SEMIDEFINITE:
        matrix = values[place[:-1]]
        vector = np.linalg.eigh((matrix + matrix.T) / 2).eigenvectors[:, place[-1]]
        seed[place[:-1]] = -np.outer(vector, vector)
    else:
        seed[place] = np.sign(values[place]) if relation is Relation.EQUAL else 1.0
    return seed[()]


def in_domain(function: Lifted, w: Array, tolerance: float) -> bool:
    """Whether w meets the constraints that have no inner variable."""
    own = [each for each in function.conditions if not each.inner]
    if not own:
        return True
    z = np.append(w, np.zeros(function.structure.inner_size))
    constraints = _Constraints(function, z, tolerance)
    return all(constraints.meets(each) for each in own)


def value_at(function: Lifted, z: Array, tolerance: float) -> float:
    """The objective at a joint point, or infinity if that is not feasible."""
    constraints = _Constraints(function, z, tolerance)
    return function.objective.value(z) if all(constraints.meets(each) for each in function.conditions) else inf


def repaired(function: Lifted, z: Array, tolerance: float, mobility: Array | float) -> Array | None:
    """A feasible joint point near z, or None. It projects on tangents to the failing constraints, and keeps them.

    A step in each coordinate of w counts as divided by its `mobility`, so 0 fixes w.
    """
    scales = np.ones(len(z))
    scales[: function.structure.dim] = mobility
    normals, room = np.empty((0, len(z))), np.empty(0)
    for _ in range(_MOST_STEPS):
        constraints = _Constraints(function, z, tolerance)
        failing = [each for each in function.conditions if not constraints.meets(each)]
        if not failing and function.objective.value(z) < inf:
            return z
        cuts = [cut for each in failing for cut in constraints.cuts(each)]
        cuts = cuts or [cut for edge in function.edges for cut in constraints.edge_cuts(edge)]
        cuts = [cut for cut in cuts if np.isfinite(cut.normal).all()]
        if not cuts:
            break
        normals = np.vstack([normals, *(cut.normal for cut in cuts)])
        room = np.append(room, [cut.room for cut in cuts])
        movable = (normals * scales).any(axis=1)
        step = None if (room[~movable] < 0).any() else shortest_step(normals[movable] * scales, room[movable])
        if step is None:
            break
        moved = z + step * scales
        moved[_lengths(function, moved) < _VANISHED * constraints.lengths] = 0.0
        z, room = moved, room - normals @ (moved - z)
    return None
