"""Sets given by constraints. Their constants need solves, which the oracles do."""

from abc import abstractmethod
from collections.abc import Callable, Iterable
from typing import NamedTuple

import cvxpy as cp
import numpy as np
from numpy.typing import ArrayLike

from regretlab.convex.arrays import Array, count, finite, positive
from regretlab.convex.errors import InputError, NotConvexError
from regretlab.convex.expressions.formula import Formula
from regretlab.convex.expressions.rewrites import excesses, snapshot
from regretlab.convex.expressions.template import variable
from regretlab.convex.expressions.tracing import Traces, read, reading
from regretlab.convex.jit import jit
from regretlab.convex.sets import Set
from regretlab.convex.vectors import moments

_THROUGH_ORIGIN = 1e-6  # A plane whose offset is below this share of its other terms has no length of its own.
_UNIT_TERMS = 10  # Terms that add up to no more than this count as unit-scale.


class Description(NamedTuple):
    """A set as A w <= b and curved(w) <= 0. An equality is two rows.

    `edges` says of each row, and then of each curved part, whether it is the edge of an atom's domain.
    """

    A: Array
    b: Array
    curved: list[Formula]
    edges: Array


class Planes(NamedTuple):
    """Half-spaces that hold a set, as seen from a point w.

    Attributes:
        normals: One row each.
        excess: How far each is from holding at w. It is infinite where a constraint has no tangent.
        units: What a tolerance on each excess is a share of, so that the units of w and of a row do not matter.
        edges: Whether w must be strictly inside, as just outside an atom is infinite.
    """

    normals: Array
    excess: Array
    units: Array
    edges: Array

    def hold(self, tolerance: float) -> bool:
        return not np.count_nonzero(~(self.excess <= tolerance * self.units))


class ConstrainedSet(Set):
    """A set known only through its constraints."""

    declared_diameter: float | None = None

    @abstractmethod
    def describe(self) -> Description:
        """The constraints as functions that can be evaluated."""

    def violation(self, w: Array) -> float:
        parts = self.describe()
        linear = (parts.A @ w - parts.b).max(initial=-np.inf)
        return float(max([linear, *(np.max(part.value(w)) for part in parts.curved)]))

    def _within(self, w: Array, tolerance: float) -> bool:
        parts = self.describe()
        lengths = abs(parts.A).max(axis=1, initial=0)
        extent = (abs(parts.b[lengths > 0]) / lengths[lengths > 0]).max(initial=0)
        return self.planes(w, max(abs(w).max(), min(extent, 1) or 1)).hold(tolerance)

    def planes(self, w: Array, length: float) -> Planes:
        """The linear constraints, and a tangent to each curved one that w violates.

        A plane is measured against its own terms. One through the origin may have none, so there each coordinate
        counts as `length`, or as less where the other planes show that it is in smaller units.
        """
        parts = self.describe()
        rows, lengths = len(parts.b), _lengths(parts.A, parts.b, length)
        planes = [Planes(parts.A, parts.A @ w - parts.b, _units(parts.A, parts.b, w, lengths), parts.edges[:rows])]
        for part, edge in zip(parts.curved, parts.edges[rows:], strict=True):
            values = part.value(w)
            if len(violated := np.flatnonzero(values > 0)):
                normals = np.array([part.subgradient(w, np.eye(1, len(values), int(entry))[0]) for entry in violated])
                broken = ~np.isfinite(normals).all(axis=1)
                normals[broken], excess = 0.0, np.where(broken, np.inf, values[violated])
                units = _units(normals, np.where(excess < np.inf, normals @ w - excess, 0.0), w, lengths)
                planes.append(Planes(normals, excess, units, np.full(len(excess), edge)))
        return planes[0] if len(planes) == 1 else Planes(*map(np.concatenate, zip(*planes, strict=True)))


@jit
def _lengths(A: Array, b: Array, length: float) -> Array:
    """For each coordinate, the farthest that a plane cuts its axis, up to `length`."""
    lengths = np.zeros(A.shape[1])
    for row in range(len(b)):
        for j in range(len(lengths)):
            lengths[j] = max(lengths[j], abs(b[row] / A[row, j]) if A[row, j] != 0 else 0.0)
    for j in range(len(lengths)):
        lengths[j] = min(lengths[j], length) if lengths[j] > 0 else length
    return lengths


@jit
def _units(normals: Array, offsets: Array, w: Array, lengths: Array) -> Array:
    """`Planes.units` for the planes normals.w = offsets."""
    units = np.zeros(len(offsets))
    for row in range(len(units)):
        terms, offset = moments(normals[row], w)[1], abs(offsets[row])
        size = terms + offset
        if offset <= _THROUGH_ORIGIN * terms:
            for j in range(len(w)):
                size = max(size, abs(normals[row, j]) * lengths[j])
        units[row] = min(size, max(size / _UNIT_TERMS, 1.0))
    return units


class Polytope(ConstrainedSet):
    """The points with A w <= b."""

    def __init__(self, A: ArrayLike, b: ArrayLike) -> None:
        self.A, self.b = finite(A, "A", 2), finite(b, "b", 1)
        if len(self.A) != len(self.b):
            raise InputError(f"A has {len(self.A)} rows, but b has {len(self.b)} entries")
        self.dim = self.A.shape[1]

    def constraints(self, w: cp.Variable) -> list[cp.Constraint]:
        return [self.A @ w <= self.b]

    def describe(self) -> Description:
        return Description(self.A, self.b, [], np.zeros(len(self.b), bool))

    def __repr__(self) -> str:
        return f"Polytope({len(self.A)} rows in dimension {self.dim})"


class ConvexSet(ConstrainedSet):
    """The points that satisfy `function(w)`, a list of CVXPY constraints on w alone.

    Args:
        dim: The size of w.
        function: May use <=, >=, ==, >> and `cp.SOC`. The set needs no interior. It is called once, here.
        diameter: D in the game's norm, if known. Otherwise a bounding box gives an upper bound.

    >>> disc = ConvexSet(3, lambda w: [cp.norm(w) <= 1, cp.sum(w) == 0])
    >>> disc.contains([0.5, -0.5, 0])
    True
    """

    def __init__(
        self,
        dim: int,
        function: Callable[[cp.Variable], Iterable[cp.Constraint]],
        *,
        diameter: float | None = None,
    ) -> None:
        self.dim, self.function = count(dim, "dim"), function
        self.declared_diameter = None if diameter is None else positive(diameter, "diameter")
        self._traces = Traces()
        self.describe()

    def constraints(self, w: cp.Variable) -> list[cp.Constraint]:
        return [constraint.tree_copy({id(variable(self.dim)): w}) for constraint in self._traced()[0]]

    def describe(self) -> Description:
        return self._traced()[1]

    def _traced(self) -> tuple[list[cp.Constraint], Description]:
        """Both forms come from one call of the function, so they cannot disagree."""
        known = self._traces.known
        if not known:
            written, exact = self._call()
            known[self.dim] = exact, _describe(written, exact, self.dim)
        return known[self.dim]

    def _call(self) -> tuple[list[cp.Constraint], list[cp.Constraint]]:
        """The constraints as they were written, and their snapshots."""
        try:
            given = self.function(variable(self.dim))
        except Exception as error:
            raise InputError(f"the set's function failed on a CVXPY variable of size {self.dim}: {error}") from error
        found = list(given) if isinstance(given, Iterable) else [given]
        exact = []
        for place, constraint in enumerate(found):
            with reading(f"the set's constraint {place}"):
                if not isinstance(constraint, cp.Constraint):
                    raise InputError(f"is a {type(constraint).__name__}, not a CVXPY constraint")
                exact.append(snapshot(constraint))
                if not exact[-1].is_dcp():
                    raise NotConvexError("is not convex by CVXPY's DCP rules")
        return found, exact

    def __repr__(self) -> str:
        return f"ConvexSet(dim={self.dim})"


def _describe(written: list[cp.Constraint], exact: list[cp.Constraint], dim: int) -> Description:
    origin = np.zeros(dim)
    rows, sides, curved, row_edges, curved_edges = [], [], [], [], []
    for place, constraint in enumerate(written):
        name = f"the set's constraint {place}"
        with reading(name):
            own = excesses(constraint)
        limits = [
            limit for side in exact[place].args for limit in side.domain if isinstance(limit, cp.constraints.Inequality)
        ]
        for k, excess in enumerate([*own, *(limit.expr for limit in limits if limit.is_dcp())]):
            formula = read(cp.vec(excess, order="F"), dim, name)
            if formula.structure.affine:
                rows += [formula.subgradient(origin, seed) for seed in np.eye(excess.size)]
                sides += list(-formula.value(origin))
                row_edges += [k >= len(own)] * excess.size
            else:
                curved.append(formula)
                curved_edges.append(k >= len(own))
    return Description(
        np.reshape(rows, (-1, dim)), np.array(sides, dtype=float), curved, np.array(row_edges + curved_edges, bool)
    )
