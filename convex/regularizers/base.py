"""What every regularizer can do, and what barriers share."""

from abc import ABC, abstractmethod
from math import inf
from typing import Any, ClassVar, Self

import cvxpy as cp
import numpy as np
from numpy.typing import ArrayLike

from regretlab.convex.arrays import Array, floats
from regretlab.convex.errors import InputError
from regretlab.convex.expressions.formula import Formula
from regretlab.convex.expressions.template import Instances
from regretlab.convex.expressions.tracing import trace
from regretlab.convex.norms import L2_NORM, Norm
from regretlab.convex.parts import Part, behaves_as, cached, drop_closed_forms, is_built_in, require_defined_by_form
from regretlab.convex.regularizers.kernel import RegularizerKernel, new_mirror
from regretlab.convex.sets import SimpleSet, Simplex
from regretlab.convex.sets.kernel import SetKernel
from regretlab.convex.shapes import Shape, with_attribute

_CLOSED_FORMS = (
    *("value", "gradient", "mirror", "inverse_gradient", "divergence", "kernel", "instances"),
    *("modulus", "maximum", "steepest", "farthest"),
)


class BaseRegularizer(Part, ABC):
    """R. `expression` defines it, and the rest follows from that unless a subclass knows better.

    Values and gradients act along the last axis. An unknown constant is infinite; an unknown modulus is 0. A subclass
    that overrides the `expression` of a finished regularizer loses its closed forms, its constants and its kernel.
    """

    defined_by: ClassVar[tuple[str, ...]] = ("expression", "value", "gradient", "divergence", "norm")
    #: Whether a point must be right in its logarithms, which a cone solver's own point is not.
    logarithmic: ClassVar[bool] = False
    _shape: Shape | None = None
    _reads_shape: ClassVar[bool] = False

    def __init_subclass__(cls) -> None:
        drop_closed_forms(cls, BaseRegularizer, _CLOSED_FORMS)

    @property
    def norm(self) -> Norm:
        return L2_NORM

    @abstractmethod
    def expression(self, w: cp.Variable) -> cp.Expression:
        """R in CVXPY."""

    def on(self, shape: Shape) -> Self:
        """R for points of this shape, in which `expression` then gets w. The other methods still take them flat."""
        reads_shape = self._reads_shape or not is_built_in(self)
        return self._bound(shape) if len(shape) > 1 and shape != self._shape and reads_shape else self

    @cached
    def _bound(self, shape: Shape) -> Self:
        return with_attribute(self, "_shape", shape)

    @cached
    def formula(self, dim: int) -> Formula:
        """The traced form of `expression`."""
        return trace(self.expression, self._shape or (dim,), "the regularizer")

    def instances(self, dim: int, weight: float) -> Instances:
        """This weight times R, as a cone solver takes it."""
        return self.formula(dim).instances(weight)

    def value(self, w: Array) -> Any:
        """R(w)."""
        return np.apply_along_axis(self.formula(w.shape[-1]).value, -1, w)[()]

    def gradient(self, w: Array) -> Array:
        """The gradient of R."""
        return np.apply_along_axis(self.formula(w.shape[-1]).subgradient, -1, w)

    def mirror(self, w: Array, nearby: Array | None = None) -> Array:
        """A new array of R's gradient at one point. Where a weight has underflowed, the mirror `nearby` may know it."""
        return np.array(self.gradient(w))

    def kernel(self, region: SetKernel) -> RegularizerKernel | None:
        """R for compiled code, if its step on this set has a closed form."""
        return None

    def inverse_gradient(self, theta: Array) -> Array:
        """The post's psi: the point whose gradient is theta, or NaN where there is none."""
        raise InputError(f"{self!r} has no closed-form inverse gradient")

    def divergence(self, u: Array, w: Array) -> Any:
        """The Bregman divergence D_R(u, w)."""
        with np.errstate(invalid="ignore"):
            tangent = np.where(u == w, 0, self.gradient(w) * (u - w)).sum(axis=-1)
        return self.value(u) - self.value(w) - tangent

    def modulus(self, region: SimpleSet) -> float:
        """The modulus of strong convexity on a set, in `norm`."""
        return 0.0

    def maximum(self, region: SimpleSet) -> float:
        """A bound on R over a set."""
        return inf

    def steepest(self, region: SimpleSet) -> float:
        """G: a bound on the dual norm of the gradient over a set."""
        return inf

    def farthest(self, region: SimpleSet, w: Array) -> float:
        """K: a bound on D_R(u, w) over all u in a set."""
        slope = self.gradient(w)
        if not np.isfinite(slope).all():
            return inf
        return float(self.maximum(region) - self.value(w) + region.support(-slope) + slope @ w)

    def require_one_definition(self) -> None:
        """Refuse a subclass whose values differ from the expression that the solvers read."""
        require_defined_by_form(self, BaseRegularizer, _CLOSED_FORMS, instead="rl.Regularizer")


class Barrier(BaseRegularizer):
    """A sum over coordinates that is defined for w >= 0 and infinitely steep at 0."""

    defined_by = (*BaseRegularizer.defined_by, "terms")
    logarithmic = True

    @property
    @abstractmethod
    def steepness(self) -> float:
        """The k for which each term's second derivative is proportional to w^-k."""

    @abstractmethod
    def terms(self, w: Array) -> Array:
        """Each coordinate's share of R."""

    @abstractmethod
    def _kernel(self) -> RegularizerKernel:
        """R for compiled code, on a box or the simplex."""

    def kernel(self, region: SetKernel) -> RegularizerKernel | None:
        return self._kernel() if region.is_box or region.is_simplex else None

    def mirror(self, w: Array, nearby: Array | None = None) -> Array:
        return new_mirror(self._kernel(), w, nearby)

    def value(self, w: Array) -> Any:
        with np.errstate(all="ignore"):
            return np.where(w < 0, inf, self.terms(w)).sum(axis=-1)

    def maximum(self, region: SimpleSet) -> float:
        if behaves_as(region, Simplex):
            return float(self.value(np.eye(1, region.dim)[0]))
        with np.errstate(all="ignore"):
            return float(self.terms(np.maximum(region.limits(), 0)).max(axis=0).sum()) if region.bounded else inf

    def steepest(self, region: SimpleSet) -> float:
        return float(self.norm.dual(abs(self.gradient(np.maximum(region.limits(), 0))).max(axis=0)))


def mixed_bregman(regularizer: BaseRegularizer, x: ArrayLike, y: ArrayLike, a: Any, b: Any) -> Any:
    """The post's Breg_{a,b}(x || y) = F(x)/a - F(y)/b - grad F(y).(x - y)/b.

    >>> import regretlab as rl
    >>> float(mixed_bregman(rl.Euclidean(), [1, 0], [0, 1], 0.5, 1))
    1.5
    """
    x, y = floats(x, "x"), floats(y, "y")
    return regularizer.divergence(x, y) / b + regularizer.value(x) * (1 / a - 1 / b)
