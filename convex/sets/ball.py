"""The Euclidean ball."""

from dataclasses import dataclass
from math import inf, nan, sqrt
from typing import Any

import cvxpy as cp

from regretlab.convex.arrays import Array
from regretlab.convex.expressions.template import flat
from regretlab.convex.jit import kernel
from regretlab.convex.norms import L2_NORM, Norm
from regretlab.convex.parts import cached
from regretlab.convex.sets.base import NormBall
from regretlab.convex.sets.kernel import SetKernel, set_kernel, write_pull
from regretlab.convex.vectors import lengths


@dataclass(frozen=True, eq=False, repr=False)
class Ball(NormBall):
    """The points with Euclidean norm at most `radius`."""

    def constraints(self, w: cp.Variable) -> list[cp.Constraint]:
        return [cp.SOC(cp.Constant(self.radius), flat(w))]

    def violation(self, w: Array) -> float:
        return float(L2_NORM(w)) - self.radius

    def support(self, G: Any) -> Any:
        return self.radius * L2_NORM.dual(G)

    def reach(self, Z: Array, norm: Norm = L2_NORM) -> Any:
        return norm(Z) + self.radius * norm.stretch(self.dim)

    @cached
    def kernel(self) -> SetKernel:
        return set_kernel(_step, _jacobian, self.limits(), radius=self.radius, is_ball=True)


@kernel
def _step(region: SetKernel, slope: Array, curvature: float, l1: float, w: Array, spare: Array) -> None:
    """Soft-threshold the slope, and follow it for 1 / curvature or as far as the sphere."""
    write_pull(slope, l1, w)
    total, squares = lengths(w)
    if total == 0:
        return
    # An overflow must not pass for w = 0.
    stride = min(1 / curvature, region.radius / sqrt(squares)) if squares < inf else nan
    for i in range(len(w)):
        w[i] *= stride


@kernel
def _jacobian(
    region: SetKernel, slope: Array, curvature: float, l1: float, w: Array, diagonal: Array, normal: Array
) -> None:
    """Inside, w moves by 1 / curvature. On the sphere it moves by radius / ||pull||, and only along the sphere."""
    pull = normal
    write_pull(slope, l1, pull)
    length = sqrt(lengths(pull)[1])
    on_sphere = length / curvature > region.radius
    stride = region.radius / length if on_sphere else 1 / curvature
    outward = 1 / sqrt(region.radius * length) if on_sphere and region.radius > 0 else 0.0
    for i in range(len(w)):
        diagonal[i] = 0.0 if (w[i] == 0) & (l1 > 0) else stride
        normal[i] = outward * w[i]
