"""Sets given by constraints. Their constants need solves, which the oracles do."""

from abc import abstractmethod
from collections.abc import Callable, Iterable
from typing import NamedTuple

import cvxpy as cp
import numpy as np
from cvxpy import constraints as kinds
from numpy.typing import ArrayLike

from regretlab.convex.arrays import Array, count, finite, positive
from regretlab.convex.errors import InputError, NotConvexError
from regretlab.convex.sets import Set
from regretlab.convex.template import variable
from regretlab.convex.tracing import Formula, Traces, read, snapshot


class Description(NamedTuple):
    """A set as A w <= b and curved(w) <= 0. An equality is two rows."""

    A: Array
    b: Array
    curved: list[Formula]


class ConstrainedSet(Set):
    """A set known only through its constraints."""

    declared_diameter: float | None = None

    @abstractmethod
    def describe(self) -> Description:
        """The constraints as functions that can be evaluated."""

    def violation(self, w: Array) -> float:
        A, b, curved = self.describe()
        return float(max([(A @ w - b).max(initial=-np.inf), *(np.max(part.value(w)) for part in curved)]))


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
        return Description(self.A, self.b, [])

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
            constraints = self._call()
            known[self.dim] = constraints, _describe(constraints, self.dim)
        return known[self.dim]

    def _call(self) -> list[cp.Constraint]:
        try:
            given = self.function(variable(self.dim))
        except Exception as error:
            raise InputError(f"the set's function failed on a CVXPY variable of size {self.dim}: {error}") from error
        found = list(given) if isinstance(given, Iterable) else [given]
        for place, constraint in enumerate(found):
            if not isinstance(constraint, cp.Constraint):
                raise InputError(
                    f"the set's constraint {place} is a {type(constraint).__name__}, not a CVXPY constraint"
                )
            if not constraint.is_dcp():
                raise NotConvexError(f"the set's constraint {place} is not convex by CVXPY's DCP rules")
        return list(map(snapshot, found))

    def __repr__(self) -> str:
        return f"ConvexSet(dim={self.dim})"


def _excesses(constraint: cp.Constraint) -> list[cp.Expression]:
    """Convex expressions that are at most zero exactly where the constraint holds."""
    if isinstance(constraint, kinds.Equality | kinds.Zero):
        return [constraint.expr, -constraint.expr]
    if isinstance(constraint, kinds.Inequality | kinds.NonNeg):
        excess = constraint.expr if isinstance(constraint, kinds.Inequality) else -constraint.expr
        limits = [limit for limit in excess.domain if isinstance(limit, kinds.Inequality) and limit.is_dcp()]
        # Just outside its domain an atom is infinite, so the margin makes a repair end inside it.
        return [excess, *(limit.expr + 5e-14 for limit in limits)]
    if isinstance(constraint, kinds.PSD):
        return [cp.lambda_max(-(constraint.expr + constraint.expr.T) / 2)]
    if isinstance(constraint, kinds.SOC):
        bound, rows = constraint.args
        return [cp.norm(rows, 2, axis=constraint.axis if rows.ndim > 1 else None) - bound]
    raise InputError(f"a set cannot use {type(constraint).__name__}; write it as an inequality of CVXPY atoms")


def _describe(constraints: list[cp.Constraint], dim: int) -> Description:
    origin = np.zeros(dim)
    rows, sides, curved = [], [], []
    for place, constraint in enumerate(constraints):
        for excess in _excesses(constraint):
            formula = read(cp.vec(excess, order="F"), dim, f"the set's constraint {place}")
            if excess.is_affine():
                rows += [formula.subgradient(origin, seed) for seed in np.eye(excess.size)]
                sides += list(-formula.value(origin))
            else:
                curved.append(formula)
    return Description(np.reshape(rows, (-1, dim)), np.array(sides), curved)
