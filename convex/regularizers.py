"""Regularizers R (h in RDA, F in the post), each strongly convex in its own norm."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from math import inf, nan
from typing import Any

import cvxpy as cp
import numpy as np
from numpy.typing import ArrayLike
from scipy.special import kl_div, xlogy

from regretlab.convex.arrays import Array, finite, floats, positive
from regretlab.convex.errors import InputError, NotConvexError
from regretlab.convex.expressions.formula import Formula
from regretlab.convex.expressions.tracing import trace
from regretlab.convex.norms import L2_NORM, Norm
from regretlab.convex.sets import SimpleSet, Simplex


class BaseRegularizer(ABC):
    """Values and gradients act along the last axis. An unknown constant is infinite; an unknown modulus is 0."""

    @property
    def norm(self) -> Norm:
        return L2_NORM

    @abstractmethod
    def expression(self, w: cp.Variable) -> cp.Expression:
        """R in CVXPY."""

    @abstractmethod
    def value(self, w: Array) -> Any:
        """R(w)."""

    @abstractmethod
    def gradient(self, w: Array) -> Array:
        """The gradient of R."""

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
        return 1.0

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


class _SquaredNorm(BaseRegularizer):
    """R = ||w||^2 / (2 (p - 1)), which has modulus 1."""

    def value(self, w: Array) -> Any:
        return self.norm(w) ** 2 / (2 * (self.norm.p - 1))

    def maximum(self, region: SimpleSet) -> float:
        return float(np.square(region.reach(np.zeros(region.dim), self.norm))) / (2 * (self.norm.p - 1))

    def steepest(self, region: SimpleSet) -> float:
        return float(region.reach(np.zeros(region.dim), self.norm)) / (self.norm.p - 1)


class _Quadratic(_SquaredNorm):
    def divergence(self, u: Array, w: Array) -> Any:
        return self.value(u - w)

    def farthest(self, region: SimpleSet, w: Array) -> float:
        return float(np.square(region.reach(w, self.norm))) / 2


@dataclass(frozen=True)
class Euclidean(_Quadratic):
    """R(w) = ||w||^2 / 2."""

    def expression(self, w: cp.Variable) -> cp.Expression:
        return cp.sum_squares(w) / 2

    def value(self, w: Array) -> Any:
        return (w.dot(w) if w.ndim == 1 else np.vecdot(w, w)) / 2

    def gradient(self, w: Array) -> Array:
        return w

    def inverse_gradient(self, theta: Array) -> Array:
        return theta


class Mahalanobis(_Quadratic):
    """R(w) = w'Qw / 2 for a symmetric positive definite Q, in the norm that Q defines."""

    def __init__(self, Q: ArrayLike) -> None:
        self.Q = finite(Q, "Q", 2)
        if self.Q.shape != self.Q.T.shape or abs(self.Q - self.Q.T).max() > 1e-12 * abs(self.Q).max():
            raise InputError("Q must be a symmetric matrix")
        try:
            self.factor = np.linalg.cholesky(self.Q).T
        except np.linalg.LinAlgError:
            raise NotConvexError("Q must be positive definite") from None

    @property
    def norm(self) -> Norm:
        return Norm(factor=self.factor)

    def expression(self, w: cp.Variable) -> cp.Expression:
        return cp.sum_squares(self.factor @ w) / 2

    def gradient(self, w: Array) -> Array:
        return w @ self.Q

    def inverse_gradient(self, theta: Array) -> Array:
        return np.linalg.solve(self.Q, theta.T).T

    def __repr__(self) -> str:
        return f"Mahalanobis(<{len(self.Q)} x {len(self.Q)}>)"


def _link(w: Array, p: float) -> Array:
    """The gradient of ||w||_p^2 / 2."""
    length = np.linalg.norm(w, p, axis=-1, keepdims=True)
    return np.sign(w) * length * (abs(w) / np.where(length > 0, length, 1)) ** (p - 1)


@dataclass(frozen=True)
class PNorm(_SquaredNorm):
    """R(w) = ||w||_p^2 / (2 (p - 1)) for 1 < p <= 2, in the p-norm."""

    p: float

    def __post_init__(self) -> None:
        if not 1 < positive(self.p, "p") <= 2:
            raise InputError(f"p must lie in (1, 2], not {self.p}")

    @property
    def norm(self) -> Norm:
        return Norm(self.p)

    def expression(self, w: cp.Variable) -> cp.Expression:
        return cp.square(cp.pnorm(w, self.p)) / (2 * (self.p - 1))

    def gradient(self, w: Array) -> Array:
        return _link(w, self.p) / (self.p - 1)

    def inverse_gradient(self, theta: Array) -> Array:
        return _link(theta, self.p / (self.p - 1)) * (self.p - 1)


class Barrier(BaseRegularizer):
    """A sum over coordinates that is defined for w >= 0 and infinitely steep at 0."""

    @property
    @abstractmethod
    def steepness(self) -> float:
        """The k for which each term's second derivative is proportional to w^-k."""

    @abstractmethod
    def terms(self, w: Array) -> Array:
        """Each coordinate's share of R."""

    def value(self, w: Array) -> Any:
        with np.errstate(all="ignore"):
            return np.where(w < 0, inf, self.terms(w)).sum(axis=-1)

    def maximum(self, region: SimpleSet) -> float:
        if isinstance(region, Simplex):
            return float(self.value(np.eye(1, region.dim)[0]))
        with np.errstate(all="ignore"):
            return float(self.terms(np.maximum(region.limits(), 0)).max(axis=0).sum()) if region.bounded else inf

    def steepest(self, region: SimpleSet) -> float:
        return float(self.norm.dual(abs(self.gradient(np.maximum(region.limits(), 0))).max(axis=0)))


@dataclass(frozen=True)
class Entropy(Barrier):
    """R(w) = sum of w log w, in the l1 norm. On the simplex D_R is the Kullback-Leibler divergence."""

    steepness = 1.0

    @property
    def norm(self) -> Norm:
        return Norm(1)

    def expression(self, w: cp.Variable) -> cp.Expression:
        return -cp.sum(cp.entr(w))

    def terms(self, w: Array) -> Array:
        return xlogy(w, w)

    def gradient(self, w: Array) -> Array:
        with np.errstate(divide="ignore"):
            return 1 + np.log(w)

    def inverse_gradient(self, theta: Array) -> Array:
        return np.exp(theta - 1)

    def divergence(self, u: Array, w: Array) -> Any:
        return kl_div(u, w).sum(axis=-1)

    def modulus(self, region: SimpleSet) -> float:
        return 1 / float(region.support(np.ones(region.dim)))


@dataclass(frozen=True)
class LogBarrier(Barrier):
    """R(w) = -sum of log w."""

    steepness = 2.0

    def expression(self, w: cp.Variable) -> cp.Expression:
        return -cp.sum(cp.log(w))

    def terms(self, w: Array) -> Array:
        return -np.log(w)

    def gradient(self, w: Array) -> Array:
        with np.errstate(divide="ignore"):
            return -1 / w

    def inverse_gradient(self, theta: Array) -> Array:
        return -1 / np.where(theta < 0, theta, nan)

    def modulus(self, region: SimpleSet) -> float:
        return float(region.limits()[1].max()) ** -2


@dataclass(frozen=True)
class Tsallis(Barrier):
    """R(w) = (1 - sum of w^q) / (1 - q) for 0 < q < 1."""

    q: float = 0.5

    def __post_init__(self) -> None:
        if positive(self.q, "q") >= 1:
            raise InputError(f"q must lie in (0, 1), not {self.q}")

    @property
    def steepness(self) -> float:
        return 2 - self.q

    def expression(self, w: cp.Variable) -> cp.Expression:
        return (1 - cp.sum(cp.power(w, self.q))) / (1 - self.q)

    def terms(self, w: Array) -> Array:
        return (1 / w.shape[-1] - w**self.q) / (1 - self.q)

    def gradient(self, w: Array) -> Array:
        with np.errstate(divide="ignore"):
            return -self.q / (1 - self.q) * w ** (self.q - 1)

    def inverse_gradient(self, theta: Array) -> Array:
        return (np.where(theta < 0, -theta, nan) * (1 - self.q) / self.q) ** (1 / (self.q - 1))

    def modulus(self, region: SimpleSet) -> float:
        return self.q * float(region.limits()[1].max()) ** (self.q - 2)


class Regularizer(BaseRegularizer):
    """A user's own R: a differentiable, convex CVXPY function of w.

    Args:
        function: Maps w to a scalar expression.
        norm: The p of the norm that steps and constants are measured in.
        modulus: R's modulus of strong convexity on the set. Without it only Theorem 4 applies.
        maximum: A bound on R over the set. The default rate needs it.
        steepest: A bound G on the dual norm of R's gradient over the set.
    """

    def __init__(
        self,
        function: Callable[[cp.Variable], cp.Expression],
        *,
        norm: float = 2,
        modulus: float | None = None,
        maximum: float | None = None,
        steepest: float | None = None,
    ) -> None:
        if not norm >= 1:
            raise InputError(f"norm must be a p of at least 1, not {norm!r}")
        self.function, self.p = function, norm
        self.declared_modulus = 0.0 if modulus is None else positive(modulus, "modulus")
        self.declared_maximum = inf if maximum is None else float(maximum)
        self.declared_steepest = inf if steepest is None else positive(steepest, "steepest")

    @property
    def norm(self) -> Norm:
        return Norm(self.p)

    def expression(self, w: cp.Variable) -> cp.Expression:
        return self.function(w)

    def value(self, w: Array) -> Any:
        return np.apply_along_axis(formula(self, w.shape[-1]).value, -1, w)[()]

    def gradient(self, w: Array) -> Array:
        return np.apply_along_axis(formula(self, w.shape[-1]).subgradient, -1, w)

    def modulus(self, region: SimpleSet) -> float:
        return self.declared_modulus

    def maximum(self, region: SimpleSet) -> float:
        return self.declared_maximum

    def steepest(self, region: SimpleSet) -> float:
        return self.declared_steepest

    def __repr__(self) -> str:
        return "Regularizer(<function>)"


@lru_cache(maxsize=64)
def formula(regularizer: BaseRegularizer, dim: int) -> Formula:
    """The traced form of a regularizer."""
    return trace(regularizer.expression, dim, "the regularizer")


def mixed_bregman(regularizer: BaseRegularizer, x: ArrayLike, y: ArrayLike, a: Any, b: Any) -> Any:
    """The post's Breg_{a,b}(x || y) = F(x)/a - F(y)/b - grad F(y).(x - y)/b.

    >>> float(mixed_bregman(Euclidean(), [1, 0], [0, 1], 0.5, 1))
    1.5
    """
    x, y = floats(x, "x"), floats(y, "y")
    return regularizer.divergence(x, y) / b + regularizer.value(x) * (1 / a - 1 / b)
