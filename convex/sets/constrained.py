"""Sets given by constraints. Their constants need solves, which the oracles do."""

from collections.abc import Callable, Iterable
from typing import Any

import cvxpy as cp
import numpy as np
from numpy.typing import ArrayLike

from regretlab.convex.arrays import finite, floats, frozen, positive
from regretlab.convex.errors import InputError
from regretlab.convex.expressions.rewrites import copied
from regretlab.convex.expressions.template import flat, variable
from regretlab.convex.parts import cached, require_unchanged
from regretlab.convex.sets.base import Set
from regretlab.convex.sets.description import Description, Reading, read_constraints
from regretlab.convex.sets.lifted import LiftedDescription
from regretlab.convex.shapes import Shape, described, flat_rows


class Polytope(Set):
    """The points with A w <= b. If each A[k] is a matrix then so is w, and sum(A[k] * w) <= b[k].

    `diameter` is D in the game's norm, if known, as for a `ConvexSet`.
    """

    def __init__(self, A: ArrayLike, b: ArrayLike, *, diameter: float | None = None) -> None:
        if diameter is not None:
            self.declared_diameter = positive(diameter, "diameter")
        normals = floats(A, "A")
        self.A, self.b = flat_rows(normals, "A"), finite(b, "b", 1)
        if len(self.A) != len(self.b):
            raise InputError(f"A has {len(self.A)} rows, but b has {len(self.b)} entries")
        self.dim = normals.shape[1:]  # type: ignore[assignment]

    def constraints(self, w: cp.Variable) -> list[cp.Constraint]:
        return [self.A @ flat(w) <= self.b]

    @cached
    def describe(self) -> Description:
        return Description(self.A, self.b, [], frozen(np.zeros(len(self.b), bool)))

    def __repr__(self) -> str:
        return f"Polytope({len(self.A)} rows in {described(self.shape)})"


class ConvexSet(Set):
    """The points that satisfy `function(w)`, a list of CVXPY constraints, for some values of any other variables.

    Args:
        dim: The size of w, or its shape.
        function: May use <=, >=, ==, >> and `cp.SOC`. The set needs no interior. It is called once, here.
        diameter: D in the game's norm, if known. Otherwise a simple set around this one gives an upper bound.

    >>> disc = ConvexSet(3, lambda w: [cp.norm(w) <= 1, cp.sum(w) == 0])
    >>> disc.contains([0.5, -0.5, 0])
    True
    """

    def __init__(
        self,
        dim: int | Shape,
        function: Callable[[cp.Variable], Iterable[cp.Constraint]],
        *,
        diameter: float | None = None,
    ) -> None:
        self.dim, self.function = dim, function  # type: ignore[assignment]
        self.declared_diameter = None if diameter is None else positive(diameter, "diameter")
        self._read_function()

    def constraints(self, w: cp.Variable) -> list[cp.Constraint]:
        replaced = {id(variable(self.dim)): flat(w)}
        return [copied(constraint, replaced) for constraint in self._read_function().constraints]

    def describe(self) -> Description | LiftedDescription:
        return self._read_function().description

    @cached
    def _read_function(self) -> Reading:
        return read_constraints(self.function, self.shape)

    def __getstate__(self) -> dict[str, Any]:
        kept, fresh = self._read_function(), read_constraints(self.function, self.shape)
        require_unchanged("a ConvexSet", kept.description.excess, fresh.description.excess, self.dim)
        return super().__getstate__()

    def __repr__(self) -> str:
        return f"ConvexSet(dim={self.given_dim})"
