"""The ball of the nuclear norm."""

from dataclasses import dataclass
from math import inf, nan
from typing import Any

import cvxpy as cp
import numpy as np

from regretlab.convex.arrays import Array
from regretlab.convex.errors import InputError
from regretlab.convex.jit import jit
from regretlab.convex.norms import L2_NORM, Norm
from regretlab.convex.parts import cached
from regretlab.convex.sets.base import NormBall
from regretlab.convex.sets.kernel import SetKernel, set_kernel
from regretlab.convex.sets.simplex import fill_simplex
from regretlab.convex.shapes import Shape
from regretlab.convex.spectra import nuclear_norm, spectral_norm, write_product
from regretlab.convex.vectors import largest, lengths, scaled


@dataclass(frozen=True, eq=False, repr=False, init=False)
class NuclearBall(NormBall):
    """The matrices of this shape whose singular values add up to at most `radius`.

    >>> NuclearBall((2, 3)).project([[2, 0, 0], [0, -1.5, 0]]).round(9) + 0
    array([[ 0.75,  0.  ,  0.  ],
           [ 0.  , -0.25,  0.  ]])
    """

    def __init__(self, shape: Shape, radius: float = 1.0) -> None:
        if not isinstance(shape, tuple | list) or len(shape) != 2:
            raise InputError(f"shape must be a matrix's (rows, columns), not {shape!r}")
        super().__init__(shape, radius)

    def constraints(self, w: cp.Variable) -> list[cp.Constraint]:
        return [cp.normNuc(w) <= self.radius]

    def violation(self, w: Array) -> float:
        return float(nuclear_norm(w.ravel(), self.shape)) - self.radius

    def support(self, G: Any) -> Any:
        return self.radius * spectral_norm(G, self.shape)

    def reach(self, Z: Array, norm: Norm = L2_NORM) -> Any:
        if norm.euclidean:  # The farthest point has rank one.
            return np.sqrt(np.vecdot(Z, Z) + 2 * self.support(Z) + self.radius**2)
        return norm(Z) + self.radius * norm.of_rank_one(self.dim)

    @cached
    def kernel(self) -> SetKernel:
        return set_kernel(_step, None, self.limits(), radius=self.radius, rows=self.shape[0])

    def __repr__(self) -> str:
        return f"NuclearBall({self.shape}, radius={self.radius})"


@jit
def _step(region: SetKernel, slope: Array, curvature: float, l1: float, w: Array, spare: Array) -> None:
    """Follow the slope. If that leaves the ball, the singular values of w solve a problem on a simplex."""
    steepest = largest(slope)
    if not 0 < steepest < inf:
        w[:] = 0.0 if steepest == 0 else nan
        return
    left, values, right = np.linalg.svd(slope.reshape((region.rows, -1)), full_matrices=False)
    if lengths(values)[0] <= curvature * region.radius:
        scaled(-1 / curvature, slope, w)
        return
    kept = np.empty(len(values))
    scaled(-1.0, values, values)
    fill_simplex(values, curvature, region.radius, kept)
    scaled(-1.0, kept, kept)
    write_product(left.T, kept, right, w)
