"""What every set can do, and what a simple one can do in closed form."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from math import inf, prod
from typing import Any

import cvxpy as cp
import numpy as np
from numpy.typing import ArrayLike

from regretlab.convex.arrays import Array, floats, positive
from regretlab.convex.errors import EmptySetError, InputError
from regretlab.convex.expressions.template import shaped_variable
from regretlab.convex.norms import L2_NORM, Norm
from regretlab.convex.parts import Part, cached, drop_closed_forms, is_built_in, overridden, require_defined_by_form
from regretlab.convex.sets.description import Description, Reading, read_constraints
from regretlab.convex.sets.kernel import SetKernel
from regretlab.convex.sets.lifted import LiftedDescription
from regretlab.convex.shapes import Shape, as_shape, flattened

_CLOSED_FORMS = ("violation", "_within", "describe", "kernel")


class Set(Part, ABC):
    """Where the learner plays. `constraints` defines it, and the rest follows from them unless a subclass knows better.

    A subclass that overrides the `constraints` of a finished set loses that set's closed forms and its kernel.

    `dim` may be given as a shape, and is then its size. `constraints` gets w in that shape; closed forms get it flat.
    """

    dim: int
    _shape: Shape | None = None
    #: D in the game's norm, if the user gave it.
    declared_diameter: float | None = None
    defined_by = ("constraints", "violation", "contains")

    def __init_subclass__(cls) -> None:
        drop_closed_forms(cls, Set, _CLOSED_FORMS)

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        if name == "dim":
            self._read_dim()

    def _read_dim(self) -> None:
        shape = as_shape(self.dim)
        vars(self).update({"dim": prod(shape)} | ({"_shape": shape} if len(shape) > 1 else {}))

    @property
    def shape(self) -> Shape:
        """The shape of a point."""
        return self._shape or (self.dim,)

    @property
    def given_dim(self) -> int | Shape:
        """`dim` as a constructor takes it."""
        return self._shape or self.dim

    @abstractmethod
    def constraints(self, w: cp.Variable) -> list[cp.Constraint]:
        """The set in CVXPY."""

    def violation(self, w: Array) -> float:
        """How far the worst constraint is from holding at w; at most 0 inside."""
        return self.describe().violation(w)

    def contains(self, w: ArrayLike, tolerance: float = 1e-12) -> bool:
        """Whether w is in the set, to a tolerance that is relative to the size of w and of the set."""
        point = flattened(floats(w, "w"), self.shape)
        return bool(point.shape == (self.dim,) and np.isfinite(point).all() and self._within(point, tolerance))

    def _within(self, w: Array, tolerance: float) -> bool:
        return self.describe().holds(w, tolerance)

    def project(self, w: ArrayLike) -> Array:
        """The point of the set that is nearest to w, in the Euclidean norm."""
        from regretlab.oracles.set_steps import project

        return project(self, w)

    def linear_minimiser(self, g: ArrayLike) -> Array:
        """A point of the set at which g.w is least. Raises `UnboundedError` if there is none."""
        from regretlab.oracles.set_steps import linear_minimiser

        return linear_minimiser(self, g)

    def describe(self) -> Description | LiftedDescription:
        """The constraints as functions that can be evaluated."""
        return self._read_constraints().description

    def kernel(self) -> SetKernel | None:
        """The set for compiled code, if its Euclidean step has a closed form."""
        return None

    def cone_constraints(self) -> list[cp.Constraint]:
        """The constraints on `variable(dim)` that a cone solver gets. A user's are read as `describe` reads them."""
        if overridden(type(self)) or (not is_built_in(self) and self.kernel() is None):
            return self._read_constraints().constraints
        return self.constraints(shaped_variable(self.shape))

    @cached
    def _read_constraints(self) -> Reading:
        return read_constraints(self.constraints, self.shape)

    def require_one_definition(self) -> None:
        """Refuse a subclass whose test of a point differs from the constraints that the solvers read."""
        require_defined_by_form(self, Set, _CLOSED_FORMS, instead="rl.ConvexSet")
        region = None if is_built_in(self) else self.kernel()
        if region is not None and not region.lower.shape == region.upper.shape == (self.dim,):
            raise InputError(f"the limits in {type(self).__name__}'s kernel must each have shape ({self.dim},)")


class SimpleSet(Set):
    """A set with closed-form constants. Each is exact for the l1 and l2 norms or an upper bound."""

    @abstractmethod
    def violation(self, w: Array) -> float:
        """How far the worst constraint is from holding at w; at most 0 inside."""

    @abstractmethod
    def support(self, G: Any) -> Any:
        """The largest g.w on the set, for a vector or for each dense or sparse row."""

    @abstractmethod
    def limits(self) -> tuple[Array, Array]:
        """The least and the largest value of each coordinate."""

    @abstractmethod
    def reach(self, Z: Array, norm: Norm = L2_NORM) -> Any:
        """A bound on the distance from z to any point of the set, for a vector or for each row."""

    def diameter(self, norm: Norm = L2_NORM) -> float:
        """A bound on the distance between two points of the set."""
        return 2 * float(self.reach(np.zeros(self.dim), norm))

    def _within(self, w: Array, tolerance: float) -> bool:
        excess = self.violation(w)
        if excess <= 0:
            return True
        sides = abs(np.concatenate(self.limits()))
        extent = sides[sides < inf].max(initial=0)
        return excess <= tolerance * max(abs(w).max(), min(extent, 1) or 1)

    @property
    def bounded(self) -> bool:
        return bool(np.isfinite(self.limits()).all())


@dataclass(frozen=True, eq=False, repr=False)
class NormBall(SimpleSet):
    """The points of at most this radius in some norm."""

    dim: Any
    radius: float = 1.0

    def __post_init__(self) -> None:
        self._read_dim()
        if isinstance(self.radius, int | float) and self.radius < 0:
            raise EmptySetError(f"radius is {self.radius}, so the set is empty")
        positive(self.radius, "radius", or_zero=True)

    def limits(self) -> tuple[Array, Array]:
        return np.full(self.dim, -float(self.radius)), np.full(self.dim, float(self.radius))

    def __repr__(self) -> str:
        return f"{type(self).__name__}(dim={self.given_dim}, radius={self.radius})"
