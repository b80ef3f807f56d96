"""The regularizers that are half a squared norm."""

from dataclasses import dataclass
from functools import lru_cache
from math import inf
from typing import Any

import cvxpy as cp
import numpy as np
from numpy.typing import ArrayLike

from regretlab.convex.arrays import Array, contiguous, floats, frozen, positive, require_finite
from regretlab.convex.errors import InputError, NotConvexError
from regretlab.convex.expressions.template import Instances, Template, flat, variable
from regretlab.convex.factors import checked_factor, refined_factor
from regretlab.convex.internals import over_factored
from regretlab.convex.jit import FrozenMatrix, Matrix, Vector, jit, kernel, unchecked
from regretlab.convex.norms import Norm, p_norm
from regretlab.convex.parts import cached
from regretlab.convex.regularizers.base import BaseRegularizer
from regretlab.convex.regularizers.diagonal import diagonal_kernel
from regretlab.convex.regularizers.kernel import EUCLIDEAN, RegularizerKernel
from regretlab.convex.sets import SimpleSet
from regretlab.convex.sets.kernel import SetKernel
from regretlab.convex.vectors import accurate_product, accurate_products, dot, least, lengths

_ASYMMETRY = 1e-12  # The share of Q by which rounding may make it differ from its transpose.


class _SquaredNorm(BaseRegularizer):
    """R = ||w||^2 / (2 (p - 1)), which has modulus 1."""

    def value(self, w: Array) -> Any:
        return self.norm(w) ** 2 / (2 * (self.norm.p - 1))

    def modulus(self, region: SimpleSet) -> float:
        return 1.0

    def maximum(self, region: SimpleSet) -> float:
        return float(np.square(region.reach(np.zeros(region.dim), self.norm))) / (2 * (self.norm.p - 1))

    def steepest(self, region: SimpleSet) -> float:
        return float(region.reach(np.zeros(region.dim), self.norm)) / (self.norm.p - 1)


class _Quadratic(_SquaredNorm):
    def divergence(self, u: Array, w: Array) -> Any:
        return self.value(u - w)

    def farthest(self, region: SimpleSet, w: Array) -> float:
        return float(np.square(region.reach(w, self.norm))) / 2


@dataclass(frozen=True, eq=False)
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

    def kernel(self, region: SetKernel) -> RegularizerKernel:
        return EUCLIDEAN


class Mahalanobis(_Quadratic):
    """R(w) = w'Qw / 2 for a symmetric positive definite Q, in the norm that Q defines. A vector means a diagonal Q.

    Attributes:
        Q: The matrix or the vector that was given. If rounding left its triangles unequal, the lower one counts.
        diagonal: Q's diagonal if it has no other entries, and otherwise None.
        factor: The upper triangular F with F'F = Q but for rounding; for a diagonal Q, only its diagonal.

    >>> Mahalanobis([1, 4]).gradient(np.array([1.0, 1.0]))
    array([1., 4.])
    """

    Q: Array
    factor: Array
    diagonal: Array | None = None

    def __init__(self, Q: ArrayLike) -> None:
        Q = floats(Q, "Q")
        if Q.size == 0 or Q.shape not in (Q.shape[:1], Q.shape[:1] * 2) or Q.ndim == 0:
            raise InputError(f"Q must be a symmetric matrix or the vector of its diagonal, but has shape {Q.shape}")
        if not unchecked(_all_finite)(Q.ravel()):
            require_finite(Q, "Q")
        if Q.ndim == 1 or unchecked(_is_diagonal)(Q):
            diagonal = vars(self)["diagonal"] = Q if Q.ndim == 1 else frozen(Q.diagonal().copy())
            if not unchecked(_all_positive)(diagonal):
                raise NotConvexError("Q must be positive definite")
            factor = np.sqrt(diagonal)
        else:
            if not unchecked(_symmetrise)(Q):
                raise InputError("Q must be a symmetric matrix")
            factor = checked_factor(Q)
        # A learner may make one every round, and `Part`'s checks on each attribute cost more than the step.
        vars(self).update(Q=frozen(Q), factor=frozen(factor))

    @property
    def norm(self) -> Norm:
        return Norm(factor=self._accurate_factor)

    def value(self, w: Array) -> Any:
        if self.diagonal is not None:
            return super().value(w)
        w = contiguous(w)
        self.require_size(w.shape[-1])
        return unchecked(_half_forms)(self.Q, w.reshape(-1, len(self.Q))).reshape(w.shape[:-1])[()]

    def expression(self, w: cp.Variable) -> cp.Expression:
        return _half_squares(self._accurate_factor, flat(w))

    def instances(self, dim: int, weight: float) -> Instances:
        """A learner may make one every round, so all of a size share a template, and none is traced."""
        self.require_size(dim)
        template, kept = _template(dim, full=self.diagonal is None)
        return Instances(template, self._accurate_factor[kept][None], (weight,))

    def gradient(self, w: Array) -> Array:
        return accurate_products(w, self.Q) if self.diagonal is None else w * self.diagonal

    def inverse_gradient(self, theta: Array) -> Array:
        if self.diagonal is not None:
            return theta / self.diagonal
        return over_factored(theta, self.factor)

    def require_size(self, dim: int) -> None:
        if len(self.Q) != dim:
            raise InputError(f"Q has size {len(self.Q)}, but the set has dimension {dim}")

    def kernel(self, region: SetKernel) -> RegularizerKernel | None:
        """A full Q has no closed form. Its step is a method of the oracle's."""
        self.require_size(len(region.lower))
        return None if self.diagonal is None else diagonal_kernel(self.diagonal, region)

    @property
    def _accurate_factor(self) -> Array:
        return self.factor if self.diagonal is not None else self._refined()

    @cached
    def _refined(self) -> Array:
        """It costs several factorisations, so it waits for a norm or a cone solver. The kernels read Q itself."""
        return frozen(refined_factor(self.Q, self.factor))

    def __repr__(self) -> str:
        return f"Mahalanobis(<{len(self.Q)} x {len(self.Q)}>)"


def _half_squares(factor: Any, w: cp.Expression) -> cp.Expression:
    return cp.sum_squares(factor @ w if factor.ndim == 2 else cp.multiply(factor, w)) / 2


@lru_cache(maxsize=16)
def _template(dim: int, *, full: bool) -> tuple[Template, Any]:
    """R with its factor's entries as a parameter, and the index of those entries."""
    entries = cp.Parameter(dim * (dim + 1) // 2 if full else dim)
    R = _half_squares(cp.vec_to_upper_tri(entries) if full else entries, variable(dim))
    return Template(dim, R, parameters=(entries,)), np.triu_indices(dim) if full else slice(None)


@jit
def _half_forms(Q: FrozenMatrix, points: FrozenMatrix) -> Array:
    """Each w'Qw / 2, in twice the working precision. Along a flat direction its terms cancel."""
    values, high, low = np.empty(len(points)), np.empty(len(Q)), np.empty(len(Q))
    total, spare = np.empty(1), np.empty(1)
    for t, w in enumerate(points):
        accurate_product(Q, w, high, low)
        accurate_product(high.reshape(-1, 1), w, total, spare)
        values[t] = (total[0] + dot(low, w)) / 2
    return values


@kernel
def _all_finite(entries: Vector) -> bool:
    return lengths(entries)[0] < inf


@kernel
def _all_positive(entries: Vector) -> bool:
    return least(entries) > 0


@kernel
def _is_diagonal(Q: Matrix) -> bool:
    for i in range(len(Q)):
        for j in range(i):
            if Q[i, j] != 0 or Q[j, i] != 0:
                return False
    return True


@kernel
def _symmetrise(Q: Matrix) -> bool:
    """Copy the lower triangle onto the upper one, and say whether they differed only by rounding."""
    asymmetry = size = 0.0
    for i in range(len(Q)):
        size = max(size, abs(Q[i, i]))
        for j in range(i):
            asymmetry = max(asymmetry, abs(Q[i, j] - Q[j, i]))
            Q[j, i] = Q[i, j]
    return asymmetry <= _ASYMMETRY * size


def _norm_gradient(w: Array, p: float) -> Array:
    """The gradient of ||w||_p^2 / 2."""
    length = p_norm(w, p)[..., None]
    return np.sign(w) * length * (abs(w) / np.where(length > 0, length, 1)) ** (p - 1)


@dataclass(frozen=True, eq=False)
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
        return cp.square(cp.pnorm(flat(w), self.p)) / (2 * (self.p - 1))

    def gradient(self, w: Array) -> Array:
        return _norm_gradient(w, self.p) / (self.p - 1)

    def inverse_gradient(self, theta: Array) -> Array:
        return _norm_gradient(theta, self.p / (self.p - 1)) * (self.p - 1)
