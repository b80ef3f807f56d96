"""The ball of the l1 norm."""

from dataclasses import dataclass
from math import copysign
from typing import Any

import cvxpy as cp
import numpy as np

from regretlab.convex.arrays import Array
from regretlab.convex.expressions.template import flat
from regretlab.convex.jit import kernel
from regretlab.convex.norms import L2_NORM, Norm
from regretlab.convex.parts import cached
from regretlab.convex.sets.base import NormBall
from regretlab.convex.sets.kernel import SetKernel, keep_on_face, set_kernel, write_pull
from regretlab.convex.sets.simplex import fill_simplex, vertex_reach
from regretlab.convex.vectors import lengths


@dataclass(frozen=True, eq=False, repr=False)
class L1Ball(NormBall):
    """The points with l1 norm at most `radius`."""

    def constraints(self, w: cp.Variable) -> list[cp.Constraint]:
        return [cp.norm1(flat(w)) <= self.radius]

    def violation(self, w: Array) -> float:
        return float(abs(w).sum()) - self.radius

    def support(self, G: Any) -> Any:
        return self.radius * Norm(1).dual(G)

    def reach(self, Z: Array, norm: Norm = L2_NORM) -> Any:
        place = np.argmax(abs(Z), axis=-1, keepdims=True)
        return vertex_reach(Z, place, -np.copysign(self.radius, np.take_along_axis(Z, place, -1)), norm)

    @cached
    def kernel(self) -> SetKernel:
        return set_kernel(_step, _jacobian, self.limits(), radius=self.radius, is_l1_ball=True)


@kernel
def _step(region: SetKernel, slope: Array, curvature: float, l1: float, w: Array, spare: Array) -> None:
    """Soft-threshold the slope. If that step leaves the ball, the sizes of w solve a problem on a simplex."""
    write_pull(slope, l1, w)
    total, stride = lengths(w)[0], 1 / curvature
    if total == 0:
        return
    if total * stride > region.radius:
        for i in range(len(w)):
            spare[i] = -abs(w[i])
        fill_simplex(spare, curvature, region.radius, w)
        for i in range(len(w)):
            w[i] = copysign(w[i], -slope[i]) if w[i] > 0 else 0.0
    else:
        for i in range(len(w)):
            w[i] *= stride


@kernel
def _jacobian(
    region: SetKernel, slope: Array, curvature: float, l1: float, w: Array, diagonal: Array, normal: Array
) -> None:
    """Inside, w moves by 1 / curvature. On a face its zeros stay, and so does its norm."""
    pull, stride = normal, 1 / curvature
    write_pull(slope, l1, pull)
    on_face = lengths(pull)[0] * stride > region.radius
    for i in range(len(w)):
        diagonal[i] = 0.0 if (w[i] == 0) & (on_face | (l1 > 0)) else stride
        normal[i] = 0.0
    if on_face:
        keep_on_face(w, diagonal, normal)
