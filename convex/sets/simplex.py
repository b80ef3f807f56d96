"""The probability simplex."""

from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np
from scipy.spatial.distance import pdist

from regretlab.convex.arrays import Array
from regretlab.convex.jit import kernel, summing
from regretlab.convex.norms import L2_NORM, Norm
from regretlab.convex.parts import cached
from regretlab.convex.sets.base import SimpleSet
from regretlab.convex.sets.kernel import SetKernel, keep_on_face, set_kernel
from regretlab.convex.vectors import least, lengths


@dataclass(frozen=True, eq=False, repr=False)
class Simplex(SimpleSet):
    """The probability vectors."""

    dim: Any

    def __post_init__(self) -> None:
        self._read_dim()

    def constraints(self, w: cp.Variable) -> list[cp.Constraint]:
        return [w >= 0, cp.sum(w) == 1]

    def violation(self, w: Array) -> float:
        return float(max(-w.min(), abs(w.sum() - 1)))

    def support(self, G: Any) -> Any:
        return G.max(axis=-1) if isinstance(G, np.ndarray) else G.max(axis=1).toarray().ravel()

    def limits(self) -> tuple[Array, Array]:
        return np.zeros(self.dim), np.ones(self.dim)

    def reach(self, Z: Array, norm: Norm = L2_NORM) -> Any:
        return vertex_reach(Z, np.argmin(Z, axis=-1, keepdims=True), np.ones(1), norm)

    def diameter(self, norm: Norm = L2_NORM) -> float:
        if norm.factor is not None and norm.factor.ndim == 1:
            return float(L2_NORM(np.sort(norm.factor)[-2:])) if self.dim > 1 else 0.0
        if norm.factor is not None:
            return float(pdist(norm.factor.T).max(initial=0))
        return 2 ** (1 / norm.p) if self.dim > 1 else 0.0

    @cached
    def kernel(self) -> SetKernel:
        return set_kernel(_step, _jacobian, self.limits(), is_simplex=True)

    def __repr__(self) -> str:
        return f"{type(self).__name__}(dim={self.given_dim})"


def vertex_reach(Z: Array, place: Array, vertex: Any, norm: Norm) -> Any:
    """The distance from each z to the point that is `vertex` at `place` and zero elsewhere."""
    if norm.factor is not None:
        return norm(Z) + abs(vertex).max() * np.linalg.norm(np.atleast_2d(norm.factor), axis=0).max()
    if not norm.entrywise:
        return norm(Z) + abs(vertex).max() * norm.of_rank_one(Z.shape[-1])
    return norm(Z - vertex * (np.arange(Z.shape[-1]) == place))


@summing
def _below(costs: Array, best: float, level: float) -> tuple[float, float]:
    """How many costs are within `level` of the best, and their total excess."""
    members = total = 0.0
    for i in range(len(costs)):
        excess = costs[i] - best
        members += 1.0 if excess < level else 0.0
        total += excess if excess < level else 0.0
    return members, total


@kernel
def fill_simplex(costs: Array, curvature: float, mass: float, w: Array) -> None:
    """Minimise <costs, w> + curvature ||w||^2 / 2 over the w >= 0 that sum to `mass`, by Michelot's method.

    The answer is proportional to max(level - costs, 0). Each pass drops the costs above the level, and lowers the
    level to suit those that are left. With no curvature, the least costs share the mass.
    """
    best = least(costs)
    level = curvature * mass
    members = -1.0
    while level > 0:
        inside, total = _below(costs, best, level)
        if inside == members:
            break
        level = min(level, (curvature * mass + total) / inside)
        members = inside
    for i in range(len(w)):
        w[i] = max(level - (costs[i] - best), 0.0) if level > 0 else 1.0 if costs[i] == best else 0.0
    total = lengths(w)[0]
    for i in range(len(w)):
        w[i] = w[i] / total * mass


@kernel
def _step(region: SetKernel, slope: Array, curvature: float, l1: float, w: Array, spare: Array) -> None:
    """||w||_1 is 1 on the whole simplex, so l1 changes nothing."""
    fill_simplex(slope, curvature, 1.0, w)


@kernel
def _jacobian(
    region: SetKernel, slope: Array, curvature: float, l1: float, w: Array, diagonal: Array, normal: Array
) -> None:
    """The positive weights move, and their sum stays 1."""
    for i in range(len(w)):
        diagonal[i] = 0.0 if w[i] == 0 else 1 / curvature
    keep_on_face(w, diagonal, normal)
