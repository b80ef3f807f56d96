"""A set as functions that can be evaluated, read from its CVXPY constraints."""

from collections.abc import Callable, Iterable
from math import inf
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np

from regretlab.convex.arrays import Array, frozen
from regretlab.convex.errors import InputError, NotConvexError
from regretlab.convex.expressions.formula import Formula
from regretlab.convex.expressions.rewrites import copied, excesses, snapshot
from regretlab.convex.expressions.template import argument, shaped_variable
from regretlab.convex.expressions.tracing import called, read, reading
from regretlab.convex.jit import jit
from regretlab.convex.sets.lifted import LiftedDescription, lifted_description
from regretlab.convex.shapes import Shape
from regretlab.convex.vectors import moments

_THROUGH_ORIGIN = 1e-6  # A plane whose offset is below this share of its other terms has no length of its own.
_UNIT_TERMS = 10  # Terms that add up to no more than this count as unit-scale.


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


class Description(NamedTuple):
    """A set as A w <= b and curved(w) <= 0. An equality is two rows.

    `edges` says of each row, and then of each curved part, whether it is the edge of an atom's domain.
    """

    A: Array
    b: Array
    curved: list[Formula]
    edges: Array

    def violation(self, w: Array) -> float:
        """How far the worst constraint is from holding at w."""
        linear = (self.A @ w - self.b).max(initial=-inf)
        return float(max([linear, *(np.max(part.value(w)) for part in self.curved)]))

    def excess(self, w: Array) -> float:
        """The sum of every constraint's value at w, which tells two sets apart."""
        return float((self.A @ w - self.b).sum() + sum(np.sum(part.value(w)) for part in self.curved))

    def holds(self, w: Array, tolerance: float) -> bool:
        """Whether every constraint holds at w, to a tolerance that is relative to the size of w and of the set."""
        steepest = abs(self.A).max(axis=1, initial=0)
        extent = (abs(self.b[steepest > 0]) / steepest[steepest > 0]).max(initial=0)
        return self.planes(w, max(abs(w).max(), min(extent, 1) or 1)).hold(tolerance)

    def planes(self, w: Array, length: float) -> Planes:
        """The linear constraints, and a tangent to each curved one that w violates.

        A plane is measured against its own terms. One through the origin may have none, so there each coordinate
        counts as `length`, or as less where the other planes show that it is in smaller units.
        """
        rows = len(self.b)
        extents = _extents(self.A, self.b, length)
        planes = [Planes(self.A, self.A @ w - self.b, _units(self.A, self.b, w, extents), self.edges[:rows])]
        for part, edge in zip(self.curved, self.edges[rows:], strict=True):
            values = part.value(w)
            if (values > 0).any():
                planes.append(_tangents(part, values, edge, w, extents))
        return planes[0] if len(planes) == 1 else Planes(*map(np.concatenate, zip(*planes, strict=True)))


def _tangents(part: Formula, values: Array, edge: bool, w: Array, extents: Array) -> Planes:
    """The tangent at w to each entry of a curved constraint that is violated there."""
    violated = np.flatnonzero(values > 0)
    normals = np.array([part.subgradient(w, np.eye(1, len(values), int(entry))[0]) for entry in violated])
    broken = ~np.isfinite(normals).all(axis=1)
    normals[broken] = 0.0
    excess = np.where(broken, inf, values[violated])
    offsets = np.where(excess < inf, normals @ w - excess, 0.0)
    return Planes(normals, excess, _units(normals, offsets, w, extents), np.full(len(excess), edge))


@jit
def _extents(A: Array, b: Array, length: float) -> Array:
    """For each coordinate, the farthest that a plane cuts its axis, up to `length`."""
    extents = np.zeros(A.shape[1])
    for row in range(len(b)):
        for j in range(len(extents)):
            extents[j] = max(extents[j], abs(b[row] / A[row, j]) if A[row, j] != 0 else 0.0)
    for j in range(len(extents)):
        extents[j] = min(extents[j], length) if extents[j] > 0 else length
    return extents


@jit
def _units(normals: Array, offsets: Array, w: Array, extents: Array) -> Array:
    """`Planes.units` for the planes normals.w = offsets."""
    units = np.zeros(len(offsets))
    for row in range(len(units)):
        terms, offset = moments(normals[row], w)[1], abs(offsets[row])
        size = terms + offset
        if offset <= _THROUGH_ORIGIN * terms:
            for j in range(len(w)):
                size = max(size, abs(normals[row, j]) * extents[j])
        units[row] = min(size, max(size / _UNIT_TERMS, 1.0))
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
    origin = np.zeros(dim)
    rows, sides, row_edges = [], [], []
    curved, curved_edges = [], []
    for place, constraint in enumerate(written):
        name = f"the set's constraint {place}"
        with reading(name):
            own = excesses(constraint)
        for k, excess in enumerate([*own, *_domain_excesses(exact[place])]):
            formula, is_edge = read(cp.vec(excess, order="F"), dim, name), k >= len(own)
            if formula.structure.affine:
                rows += [formula.subgradient(origin, seed) for seed in np.eye(excess.size)]
                sides += list(-formula.value(origin))
                row_edges += [is_edge] * excess.size
            else:
                curved.append(formula)
                curved_edges.append(is_edge)
    A, b = np.reshape(rows, (-1, dim)), np.array(sides, dtype=float)
    return Description(frozen(A), frozen(b), curved, frozen(np.array(row_edges + curved_edges, bool)))


def _domain_excesses(constraint: cp.Constraint) -> list[cp.Expression]:
    """What must be at most 0 for the atoms in a constraint to be finite."""
    limits = [limit for side in constraint.args for limit in side.domain]
    return [limit.expr for limit in limits if isinstance(limit, cp.constraints.Inequality) and limit.is_dcp()]
