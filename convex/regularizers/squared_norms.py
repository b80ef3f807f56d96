"""The regularizers that are half a squared norm."""

from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np
from numpy.typing import ArrayLike

from regretlab.convex.arrays import Array, finite, positive
from regretlab.convex.errors import InputError, NotConvexError
from regretlab.convex.expressions.template import flat
from regretlab.convex.norms import Norm
from regretlab.convex.regularizers.base import BaseRegularizer
from regretlab.convex.regularizers.kernel import (
    EUCLIDEAN,
    RegularizerKernel,
)
from regretlab.convex.sets import SimpleSet
from regretlab.convex.sets.kernel import SetKernel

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
    """R(w) = w'Qw / 2 for a symmetric positive definite Q, in the norm that Q defines."""

    def __init__(self, Q: ArrayLike) -> None:
        self.Q = finite(Q, "Q", 2)
        if self.Q.shape != self.Q.T.shape or abs(self.Q - self.Q.T).max() > _ASYMMETRY * abs(self.Q).max():
            raise InputError("Q must be a symmetric matrix")
        try:
            self.factor = np.linalg.cholesky(self.Q).T
        except np.linalg.LinAlgError:
            raise NotConvexError("Q must be positive definite") from None

    @property
    def norm(self) -> Norm:
        return Norm(factor=self.factor)

    def expression(self, w: cp.Variable) -> cp.Expression:
        return cp.sum_squares(self.factor @ flat(w)) / 2

    def gradient(self, w: Array) -> Array:
        return w @ self.Q

    def inverse_gradient(self, theta: Array) -> Array:
        return np.linalg.solve(self.Q, theta.T).T

    def __repr__(self) -> str:
        return f"Mahalanobis(<{len(self.Q)} x {len(self.Q)}>)"


def _norm_gradient(w: Array, p: float) -> Array:
    """The gradient of ||w||_p^2 / 2."""
    length = np.linalg.norm(w, p, axis=-1, keepdims=True)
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
