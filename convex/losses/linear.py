"""The two losses whose sums have a closed form: the linear one, and the squared distance to a point."""

from typing import Self

import cvxpy as cp
import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from regretlab.convex.arrays import Array, positive
from regretlab.convex.errors import InputError
from regretlab.convex.expressions.template import Instances, Template, variable
from regretlab.convex.jit import kernel
from regretlab.convex.losses.link import Link, Smooth
from regretlab.convex.losses.rows import Parameter, Row, Rows
from regretlab.convex.norms import L2_NORM, Norm
from regretlab.convex.sets import SimpleSet
from regretlab.convex.shapes import Shape


@kernel
def _slopes(slope: float, y: float) -> tuple[float, float]:
    return slope, slope


@kernel
def _derivatives(slope: float, y: float, z: float) -> tuple[float, float, float]:
    return slope * z, slope, 0.0


@kernel
def _conjugate(unused: float, y: float, slope: float) -> float:
    return 0.0


_LINE = Smooth(_slopes, _derivatives, _conjugate, degree=1)


class _Untargeted(Rows):
    """Losses with no y to count them by, so that one matrix may be many flat rows or a single loss."""

    def on(self, shape: Shape) -> Self:
        if self.row_shape or self.X.shape != shape or len(self) == 1:
            return super().on(shape)
        one = self.over(sp.csr_array(self.X.reshape(1, -1)) if self.sparse else self.X.reshape(1, -1), self.y[:1])
        vars(one).update(dim=one.X.shape[1], row_shape=shape)
        return one


class Linear(_Untargeted):
    """g.w for each row g of G."""

    def __init__(self, G: ArrayLike) -> None:
        self._store(G, None, "G")

    @staticmethod
    def form(row: Row, unused: float) -> cp.Expression:
        return row.prediction

    @staticmethod
    def link(unused: float) -> Link:
        return _LINE(1.0)

    def lipschitz(self, region: SimpleSet, norm: Norm = L2_NORM) -> Array:
        return norm.dual(self.X)


class Quadratic(_Untargeted):
    """alpha * ||w - z||^2 / 2 for each row z of Z."""

    alpha = Parameter()

    def __init__(self, Z: ArrayLike, alpha: float = 1.0) -> None:
        if sp.issparse(Z):
            raise InputError("Z must be dense, as every gradient of a Quadratic loss is")
        self._store(Z, None, "Z")
        self.alpha = positive(alpha, "alpha")

    @staticmethod
    def form(row: Row, alpha: float) -> cp.Expression:
        return alpha / 2 * cp.sum_squares(row.w - row.x)

    @staticmethod
    def link(alpha: float) -> Link:
        return _LINE(-alpha)._replace(spring=alpha)

    def vectorised(self, dim: int, weights: Array) -> list[Instances]:
        """One square about the weighted mean of the rows, and the sum's value there."""
        total = weights.sum()
        mean = weights @ self.X / (total or 1.0)
        square = total * self.alpha / 2 * cp.sum_squares(variable(dim) - mean)
        return [Template(dim, square + self.total(mean, weights)).once()]

    def values(self, W: Array) -> Array:
        offsets = W - self.X
        return self.alpha / 2 * np.vecdot(offsets, offsets)

    def subgradients(self, W: Array) -> Array:
        return self.alpha * (W - self.X)

    def lipschitz(self, region: SimpleSet, norm: Norm = L2_NORM) -> Array:
        return self.alpha * norm.dual_stretch(self.dim) * region.reach(self.X)

    def curvature(self, dim: int, norm: Norm = L2_NORM) -> Array:
        return np.full(len(self), self.alpha / norm.stretch(dim) ** 2)

    @np.errstate(all="ignore")
    def exp_concavity(self, region: SimpleSet) -> Array:
        return 1 / (self.alpha * region.reach(self.X) ** 2)
