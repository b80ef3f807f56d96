"""The norm in which steps, diameters and Lipschitz constants are measured."""

from dataclasses import dataclass
from math import inf, nan, sqrt
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np
import scipy.sparse.linalg

from regretlab.convex.arrays import NO_ENTRIES, Array
from regretlab.convex.internals import over_factor
from regretlab.convex.jit import Address, FrozenVector, Vector, address_of, inline, jit, prototype, summing
from regretlab.convex.shapes import Shape
from regretlab.convex.spectra import nuclear_norm, spectral_norm, symmetric_matrix
from regretlab.convex.vectors import distances, dot, largest, lengths


class NormKernel(NamedTuple):
    """A norm for compiled code: the l1 norm, the Euclidean one, or one whose `distance` fits `call_distance`.

    With `scales`, it is the Euclidean norm of scales * w.
    """

    l1: bool
    distance: Address = 0
    scales: FrozenVector = NO_ENTRIES


@dataclass(frozen=True, eq=False)
class Norm:
    """The p-norm, or with `factor` F the norm ||F w||_2. Both act along the last axis.

    F is an upper triangular matrix, or the vector of a diagonal one.
    """

    p: float = 2
    factor: Array | None = None

    def __call__(self, w: Array) -> Any:
        if self.factor is None:
            return _length(w, self.p)
        return _length(w * self.factor if self.factor.ndim == 1 else w @ self.factor.T, 2)

    def expression(self, w: cp.Expression) -> cp.Expression:
        """The norm of a vector in CVXPY."""
        if self.factor is not None:
            return cp.norm(cp.multiply(self.factor, w) if self.factor.ndim == 1 else self.factor @ w)
        return cp.norm(w, self.p) if self.p in (1, 2, inf) else cp.pnorm(w, self.p, approx=False)

    def dual(self, g: Any) -> Any:
        """The dual norm of a vector, or of each dense or sparse row."""
        if self.factor is None:
            return _length(g, inf if self.p == 1 else 1 / (1 - 1 / self.p))
        dense = isinstance(g, np.ndarray)
        if self.factor.ndim == 1:
            return _length(g / self.factor if dense else g @ scipy.sparse.diags_array(1 / self.factor), 2)
        rows = g if dense else g.toarray()
        stacked = rows if rows.ndim == 1 else rows.reshape(-1, len(self.factor))
        return _length(over_factor(stacked, self.factor).reshape(rows.shape), 2)

    def stretch(self, dim: int) -> float:
        """The largest ||w|| on the Euclidean unit ball."""
        if self.factor is not None:
            return float(self._singular_values().max())
        return float(dim ** max(1 / self.p - 0.5, 0))

    def dual_stretch(self, dim: int) -> float:
        """The largest dual norm on the Euclidean unit ball."""
        if self.factor is not None:
            return 1 / float(self._singular_values().min())
        return float(dim ** max(0.5 - 1 / self.p, 0))

    def _singular_values(self) -> Array:
        assert self.factor is not None
        return self.factor if self.factor.ndim == 1 else np.linalg.svd(self.factor, compute_uv=False)

    def dual_of_signs(self, dim: int) -> float:
        """A bound on the dual norm of any vector with entries in [-1, 1]."""
        return float(self.dual(np.ones(dim))) if self.monotone else dim**0.5 * self.dual_stretch(dim)

    def of_rank_one(self, dim: int) -> float:
        """A bound on the norm of uv', for vectors of Euclidean length 1."""
        return self.stretch(dim)

    def kernel(self) -> NormKernel | None:
        if self.factor is not None and self.factor.ndim == 1:
            return NormKernel(l1=False, scales=self.factor)
        return NormKernel(l1=self.p == 1) if self.entrywise and self.p in (1, 2) else None

    @property
    def entrywise(self) -> bool:
        """Whether it is a p-norm of the entries."""
        return self.factor is None

    @property
    def monotone(self) -> bool:
        """Whether it depends only on the sizes of the entries, and grows with each."""
        return self.entrywise or (self.factor is not None and self.factor.ndim == 1)

    @property
    def euclidean(self) -> bool:
        return self.p == 2 and self.factor is None

    def __repr__(self) -> str:
        return f"l{self.p:g}" if self.factor is None else "Q"


@dataclass(frozen=True, eq=False, repr=False)
class NuclearNorm(Norm):
    """The sum of the singular values of a flat square matrix. Its dual is the largest."""

    p: float = 1
    entrywise = False

    def __call__(self, w: Array) -> Any:
        return nuclear_norm(w, _square(w.shape[-1]))

    def expression(self, w: cp.Expression) -> cp.Expression:
        return cp.normNuc(cp.reshape(w, _square(w.size), order="C"))

    def dual(self, g: Any) -> Any:
        return spectral_norm(g, _square(g.shape[-1]))

    def stretch(self, dim: int) -> float:
        return dim**0.25

    def of_rank_one(self, dim: int) -> float:
        return 1.0

    def kernel(self) -> NormKernel:
        return NormKernel(l1=False, distance=address_of(_nuclear_distance, call_distance))

    def __repr__(self) -> str:
        return "nuclear"


def _square(size: int) -> Shape:
    return (round(sqrt(size)),) * 2


def p_norm(x: Array, p: float, axis: Any = -1) -> Any:
    """The sum of |x|^p, to the power 1 / p. Its largest term is first made 1, as 1e-6 to the power 64 would be 0."""
    sizes = abs(x)
    unit = np.max(sizes, axis, keepdims=True) if p > 0 else np.min(sizes, axis, keepdims=True)
    unit = np.where((unit > 0) & (unit < inf), unit, 1.0)
    return unit.squeeze(axis) * np.sum((sizes / unit) ** p, axis) ** (1 / p)


def _length(rows: Any, p: float) -> Any:
    """The p-norm of a vector, or of each dense or sparse row."""
    if not isinstance(rows, np.ndarray):
        return _sparse_lengths(rows, p)
    if p == 2:
        return (rows.dot(rows) if rows.ndim == 1 else np.vecdot(rows, rows)) ** 0.5
    return np.linalg.norm(rows, p, axis=-1) if p in (1, inf) else p_norm(rows, p)


def _sparse_lengths(rows: Any, p: float) -> Array:
    if p in (1, 2, inf):
        return scipy.sparse.linalg.norm(rows, p, axis=1)
    units = _sparse_lengths(rows, inf)  # As in `p_norm`.
    units = np.where((units > 0) & (units < inf), units, 1.0)
    return units * scipy.sparse.linalg.norm(rows / units[:, None], p, axis=1)


L2_NORM = Norm(2)


@prototype
def call_distance(address: Address, u: Vector, w: Vector) -> float:
    """The norm of u - w, for two points of the set."""
    raise NotImplementedError


@inline
def distance(norm: NormKernel, u: Array, w: Array) -> float:
    if norm.distance:
        return call_distance(norm.distance, u, w)
    if len(norm.scales):
        return _scaled_distance(norm.scales, u, w)
    mass, squares = distances(u, w)
    return mass if norm.l1 else sqrt(squares)


@inline
def cheap_dual_norm(norm: NormKernel, g: Array) -> float:
    """The dual norm; or NaN where that takes a factorisation, which can wait until someone asks."""
    if norm.distance:
        return nan
    if len(norm.scales):
        return _scaled_dual(norm.scales, g)
    return largest(g) if norm.l1 else sqrt(dot(g, g))


@summing
def _scaled_distance(scales: Array, u: Array, w: Array) -> float:
    squares = 0.0
    for i in range(len(w)):
        squares += (scales[i] * (u[i] - w[i])) ** 2
    return sqrt(squares)


@summing
def _scaled_dual(scales: Array, g: Array) -> float:
    squares = 0.0
    for i in range(len(g)):
        squares += (g[i] / scales[i]) ** 2
    return sqrt(squares)


@jit
def _nuclear_distance(u: Array, w: Array) -> float:
    """For symmetric matrices, which are the only ones that kernels play in this norm."""
    return lengths(np.linalg.eigvalsh(symmetric_matrix(u - w)))[0]
