"""A set as functions that can be evaluated, read from its CVXPY constraints."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from math import inf, isqrt
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np

from regretlab.convex.arrays import Array, frozen
from regretlab.convex.errors import InputError, NotConvexError
from regretlab.convex.expressions.atoms import kind_of
from regretlab.convex.expressions.formula import Formula
from regretlab.convex.expressions.linear import Affine, Linearised, dense, linearised
from regretlab.convex.expressions.rewrites import copied, excesses, snapshot
from regretlab.convex.expressions.template import argument, shaped_variable
from regretlab.convex.expressions.tracing import called, read, reading
from regretlab.convex.jit import jit
from regretlab.convex.sets.intervals import Triplets
from regretlab.convex.sets.lifted import LiftedDescription, lifted_description
from regretlab.convex.shapes import Shape

_THROUGH_ORIGIN = 1e-6  # A plane whose offset is below this share of its other terms has no length of its own.
_UNIT_TERMS = 10  # Terms that add up to no more than this count as unit-scale.


class Planes(NamedTuple):
    """Half-spaces that hold a set, as seen from a point w.

    Attributes:
        tangents: The normal of each that is not a row of the set's A. Those rows come first in the other fields.
        excess: How far each is from holding at w. It is infinite where a constraint has no tangent.
        units: What a tolerance on each excess is a share of, so that the units of w and of a row do not matter.
        edges: Whether w must be strictly inside, as just outside an atom is infinite.
    """

    tangents: Array
    excess: Array
    units: Array
    edges: Array

    def hold(self, tolerance: float) -> bool:
        return not np.count_nonzero(~(self.excess <= tolerance * self.units))


@dataclass(frozen=True, eq=False)
class Description:
    """A set as A w <= b and curved(w) <= 0. An equality is two rows.

    `edges` says of each row, and then of each curved part, whether it is the edge of an atom's domain.
    """

    A: Array
    b: Array
    curved: list[Formula]
    edges: Array

    @cached_property
    def rows(self) -> Triplets:
        """A's nonzeros."""
        return Triplets.of(self.A)

    @cached_property
    def equals(self) -> Array:
        """For each coordinate, the first of those that the rows plainly make equal to it."""
        return self.rows.equal_unknowns(self.b)

    @cached_property
    def linearised(self) -> list[Linearised]:
        """The curved parts, as linear functions of w and of their atoms."""
        return linearised(self.curved, self.A.shape[1])

    @cached_property
    def _cuts(self) -> Array:
        """For each coordinate, the farthest that a plane cuts its axis, or infinity if all cut it at the origin."""
        rows, cuts = self.rows, np.zeros(self.A.shape[1])
        with np.errstate(over="ignore"):
            np.maximum.at(cuts, rows.column, abs(self.b[rows.row] / rows.value))
        return np.where(cuts > 0, cuts, inf)

    @cached_property
    def _extent(self) -> float:
        """The distance of the farthest plane from the origin, along its steepest axis."""
        steepest = np.zeros(len(self.b))
        np.maximum.at(steepest, self.rows.row, abs(self.rows.value))
        return (abs(self.b[steepest > 0]) / steepest[steepest > 0]).max(initial=0)

    @cached_property
    def _semidefinite(self) -> list["_Semidefinite | None"]:
        return [_Semidefinite.of(part, self.A.shape[1]) for part in self.linearised]

    def violation(self, w: Array) -> float:
        """How far the worst constraint is from holding at w."""
        linear = (self.A @ w - self.b).max(initial=-inf)
        return float(max([linear, *(np.max(part.value(w)) for part in self.curved)]))

    def excess(self, w: Array) -> float:
        """The sum of every constraint's value at w, which tells two sets apart."""
        return float((self.A @ w - self.b).sum() + sum(np.sum(part.value(w)) for part in self.curved))

    def holds(self, w: Array, tolerance: float) -> bool:
        """Whether every constraint holds at w, to a tolerance that is relative to the size of w and of the set."""
        return self.planes(w, max(abs(w).max(), min(self._extent, 1) or 1)).hold(tolerance)

    def planes(self, w: Array, length: float) -> Planes:
        """The linear constraints, and a tangent to each curved one that w violates.

        A plane is measured against its own terms. One through the origin may have none, so there each coordinate
        counts as `length`, or as less where the other planes show that it is in smaller units.
        """
        rows, extents = len(self.b), np.minimum(self._cuts, length)
        units = _units(self.rows.row, self.rows.column, self.rows.value, self.b, w, extents)
        planes = [Planes(np.empty((0, len(w))), self.A @ w - self.b, units, self.edges[:rows])]
        for place, part in enumerate(self.curved):
            values = part.value(w)
            if (values > 0).any():
                matrix = self._semidefinite[place] if np.all(values < inf) else None
                normals, excess = _tangents(part, values, w) if matrix is None else matrix.tangents(w)
                offsets, cells = np.where(excess < inf, normals @ w - excess, 0.0), Triplets.of(normals)
                units = _units(cells.row, cells.column, cells.value, offsets, w, extents)
                planes.append(Planes(normals, excess, units, np.full(len(excess), self.edges[rows + place])))
        return planes[0] if len(planes) == 1 else Planes(*map(np.concatenate, zip(*planes, strict=True)))


def _tangents(part: Formula, values: Array, w: Array) -> tuple[Array, Array]:
    """The normal and the excess of the tangent at w to each entry of a curved constraint that is violated there."""
    violated = np.flatnonzero(values > 0)
    normals = np.array([part.subgradient(w, np.eye(1, len(values), int(entry))[0]) for entry in violated])
    broken = ~np.isfinite(normals).all(axis=1)
    normals[broken] = 0.0
    return normals, np.where(broken, inf, values[violated])


class _Semidefinite(NamedTuple):
    """The constraint that M(w) = matrix @ w + offset has no eigenvalue above `level`."""

    matrix: Any
    transposed: Any
    offset: Array
    level: float

    @classmethod
    def of(cls, part: Linearised, dim: int) -> "_Semidefinite | None":
        """The curved part in this form, if it has it."""
        if len(part.atoms) != 1 or kind_of(part.atoms[0].node) != "lambda_max" or len(part.value.offset) != 1:
            return None
        factors, argument = dense(part.value.matrix)[0], part.atoms[0].arguments[0]
        if argument is None or part.atoms[0].node.shape or factors[factors != 0].tolist() != [1]:
            return None
        matrix = argument.matrix[:, :dim]
        return cls(matrix, matrix.T, argument.offset, -part.value.offset[0]) if factors[dim:].any() else None

    def tangents(self, w: Array) -> tuple[Array, Array]:
        """The planes v'Mv <= level, for each eigenvector v of M(w), as `_tangents` gives them.

        One tangent at a time would need a step for each eigenvalue at the level, and a point of low rank has many.
        """
        side = isqrt(len(self.offset))
        values, vectors = np.linalg.eigh((self.matrix @ w + self.offset).reshape(side, side))
        squares = (vectors[:, None] * vectors).reshape(side * side, side)
        return (self.transposed @ squares).T, values - self.level


@jit
def _units(row: Array, column: Array, value: Array, offsets: Array, w: Array, extents: Array) -> Array:
    """`Planes.units` for the planes normals.w = offsets, whose normals are given by their nonzeros."""
    units, widest = np.zeros(len(offsets)), np.zeros(len(offsets))
    for k in range(len(row)):
        units[row[k]] += abs(value[k] * w[column[k]])
        widest[row[k]] = max(widest[row[k]], abs(value[k]) * extents[column[k]])
    for i in range(len(units)):
        terms, offset = units[i], abs(offsets[i])
        size = max(terms + offset, widest[i] if offset <= _THROUGH_ORIGIN * terms else 0.0)
        units[i] = min(size, max(size / _UNIT_TERMS, 1.0))
    return units


class Reading(NamedTuple):
    """What one call of a function that returns constraints gave. Coming from one call, the two cannot disagree.

    Attributes:
        constraints: On `variable(dim)`, with copies of their numbers.
        description: The same set, to be evaluated.
    """

    constraints: list[cp.Constraint]
    description: Description | LiftedDescription


def read_constraints(function: Callable[[Any], Any], shape: Shape) -> Reading:
    """Call the function, and refuse anything but convex constraints."""
    w, given = argument(shape), called(function, shape, "the set's function")
    written = list(given) if isinstance(given, Iterable) else [given]
    for place, constraint in enumerate(written):
        if not isinstance(constraint, cp.Constraint):
            raise InputError(f"the set's constraint {place} is a {type(constraint).__name__}, not a CVXPY constraint")
    if any(each is not w for constraint in written for each in constraint.variables()):
        lifted = lifted_description(written, w)
        return Reading(lifted.constraints(), lifted)
    if shape[1:]:
        written = [copied(constraint, {id(w): shaped_variable(shape)}) for constraint in written]
    exact = []
    for place, constraint in enumerate(written):
        with reading(f"the set's constraint {place}"):
            exact.append(snapshot(constraint))
            if not exact[-1].is_dcp():
                raise NotConvexError("is not convex by CVXPY's DCP rules")
    return Reading(exact, _describe(written, exact, w.size))


def _describe(written: list[cp.Constraint], exact: list[cp.Constraint], dim: int) -> Description:
    """Sort the constraints, and the edges of their atoms' domains, into rows of A and curved parts."""
    rows, sides, row_edges = [np.empty((0, dim))], [np.empty(0)], []
    curved, curved_edges = [], []
    for place, (constraint, copy) in enumerate(zip(written, exact, strict=True)):
        for part, is_edge in _parts(constraint, copy, dim, f"the set's constraint {place}"):
            if isinstance(part, Affine):
                rows.append(dense(part.matrix))
                sides.append(-part.offset)
                row_edges += [is_edge] * len(part.offset)
            else:
                curved.append(part)
                curved_edges.append(is_edge)
    A, b = np.concatenate(rows), np.concatenate(sides)
    return Description(frozen(A), frozen(b), curved, frozen(np.array(row_edges + curved_edges, bool)))


def _parts(
    written: cp.Constraint, exact: cp.Constraint, dim: int, name: str
) -> Iterator[tuple[Affine | Formula, bool]]:
    """Each function that one constraint keeps at most 0, and whether it is the edge of an atom's domain."""

    def part(excess: cp.Expression) -> Affine | Formula:
        formula = read(cp.vec(excess, order="F"), dim, name)
        return linearised([formula], dim)[0].value if formula.structure.affine else formula

    with reading(name):
        first, *other_side = excesses(written)
    yield (own := part(first)), False
    for excess in other_side:  # That of a linear equality need not be read.
        yield Affine(-own.matrix, -own.offset) if isinstance(own, Affine) else part(excess), False
    for excess in _domain_excesses(exact):
        yield part(excess), True


def _domain_excesses(constraint: cp.Constraint) -> list[cp.Expression]:
    """What must be at most 0 for the atoms in a constraint to be finite."""
    limits = [limit for side in constraint.args for limit in side.domain]
    return [limit.expr for limit in limits if isinstance(limit, cp.constraints.Inequality) and limit.is_dcp()]
