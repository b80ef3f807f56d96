"""The density matrices."""

from math import inf, nan, sqrt
from typing import Any

import cvxpy as cp
import numpy as np

from regretlab.convex.arrays import Array, count
from regretlab.convex.jit import jit
from regretlab.convex.norms import L2_NORM, Norm
from regretlab.convex.parts import cached
from regretlab.convex.sets.base import SimpleSet
from regretlab.convex.sets.kernel import SetKernel, set_kernel
from regretlab.convex.sets.simplex import fill_simplex
from regretlab.convex.spectra import largest_eigenvalue, symmetric_matrix, write_symmetric
from regretlab.convex.vectors import largest


class Spectraplex(SimpleSet):
    """The symmetric, positive semidefinite n x n matrices of trace 1.

    >>> Spectraplex(2).project([[2, 0], [0, 1.5]])
    array([[0.75, 0.  ],
           [0.  , 0.25]])
    """

    def __init__(self, n: int) -> None:
        self.n = count(n, "n")
        self.dim = self.n, self.n  # type: ignore[assignment]

    def constraints(self, w: cp.Variable) -> list[cp.Constraint]:
        symmetric = [cp.upper_tri(w - w.T) == 0] if self.n > 1 else []
        return [*symmetric, w >> 0, cp.trace(w) == 1]

    def violation(self, w: Array) -> float:
        W = w.reshape(self.shape)
        return float(np.max([abs(W - W.T).max(), abs(W.trace() - 1), largest_eigenvalue(-W.ravel(), self.n)]))

    def support(self, G: Any) -> Any:
        return largest_eigenvalue(G, self.n)

    def limits(self) -> tuple[Array, Array]:
        diagonal = np.eye(self.n).ravel()
        return (diagonal - 1) / 2, (diagonal + 1) / 2

    def reach(self, Z: Array, norm: Norm = L2_NORM) -> Any:
        if norm.euclidean:  # The farthest point is some vv'.
            return np.sqrt(np.maximum(np.vecdot(Z, Z) + 2 * self.support(-Z) + 1, 0))
        return norm(Z) + norm.of_rank_one(self.dim)

    def diameter(self, norm: Norm = L2_NORM) -> float:
        return min(sqrt(2) * norm.stretch(self.dim), 2 * norm.of_rank_one(self.dim)) if self.n > 1 else 0.0

    @cached
    def kernel(self) -> SetKernel:
        return set_kernel(_step, None, self.limits(), rows=self.n, is_spectraplex=True)

    def __repr__(self) -> str:
        return f"Spectraplex({self.n})"


@jit
def _step(region: SetKernel, slope: Array, curvature: float, l1: float, w: Array, spare: Array) -> None:
    """w has the slope's eigenvectors, and its eigenvalues solve the same problem on the simplex."""
    if not largest(slope) < inf:
        w[:] = nan
        return
    costs, vectors = np.linalg.eigh(symmetric_matrix(slope))
    weights = np.empty(len(costs))
    fill_simplex(costs, curvature, 1.0, weights)
    write_symmetric(vectors, weights, w)
