"""Boxes, and the whole space."""

from math import inf
from typing import Any

import cvxpy as cp
import numpy as np
from numpy.typing import ArrayLike

from regretlab.convex.arrays import Array, floats, frozen
from regretlab.convex.errors import EmptySetError, InputError
from regretlab.convex.expressions.template import flat
from regretlab.convex.jit import kernel
from regretlab.convex.norms import L2_NORM, Norm
from regretlab.convex.parts import cached
from regretlab.convex.sets.base import SimpleSet
from regretlab.convex.sets.kernel import SetKernel, set_kernel
from regretlab.convex.shapes import Shape, flattened
from regretlab.convex.vectors import soft_threshold


class Box(SimpleSet):
    """The points between `lower` and `upper`, each a number or one a coordinate. They may be infinite."""

    def __init__(self, dim: int | Shape, lower: ArrayLike = -1.0, upper: ArrayLike = 1.0) -> None:
        self.dim = dim  # type: ignore[assignment]
        self.lower, self.upper = self._side(lower, "lower"), self._side(upper, "upper")
        empty = (self.lower > self.upper) | (self.lower == inf) | (self.upper == -inf)
        if empty.any():
            k = np.argmax(empty)
            raise EmptySetError(f"the box is empty: lower[{k}] is {self.lower[k]} and upper[{k}] is {self.upper[k]}")

    def _side(self, values: ArrayLike, name: str) -> Array:
        side = flattened(floats(values, name), self.shape)
        if side.shape not in ((), (self.dim,)) or np.isnan(side).any():
            raise InputError(f"{name} must be one number or an array of shape {self.shape}, with no NaN")
        return frozen(side + np.zeros(self.dim))

    def constraints(self, w: cp.Variable) -> list[cp.Constraint]:
        sides = [(side, sign, np.flatnonzero(np.isfinite(side))) for side, sign in ((self.lower, -1), (self.upper, 1))]
        return [sign * flat(w)[kept] <= sign * side[kept] for side, sign, kept in sides if len(kept)]

    def violation(self, w: Array) -> float:
        return float(self._excesses(w).max())

    def _excesses(self, w: Array) -> Array:
        return np.maximum(self.lower - w, w - self.upper)

    def _within(self, w: Array, tolerance: float) -> bool:
        excesses = self._excesses(w)
        if excesses.max() <= 0:
            return True
        # Each coordinate may have units of its own.
        sides = np.nan_to_num(abs(np.array(self.limits())), posinf=0).max(axis=0)
        units = np.minimum(np.where(sides > 0, sides, inf), max(abs(w).max(), 1))
        return bool((excesses <= tolerance * np.maximum(abs(w), units)).all())

    def support(self, G: Any) -> Any:
        rising, falling = (abs(G) + G) / 2, (abs(G) - G) / 2
        open_above, open_below = self.upper == inf, self.lower == -inf
        total = rising @ np.where(open_above, 0, self.upper) - falling @ np.where(open_below, 0, self.lower)
        return np.where(rising @ open_above + falling @ open_below > 0, inf, total)

    def limits(self) -> tuple[Array, Array]:
        return self.lower, self.upper

    def _longest(self, sides: Array, norm: Norm) -> Any:
        return norm(sides) if norm.monotone else norm.stretch(self.dim) * L2_NORM(sides)

    def reach(self, Z: Array, norm: Norm = L2_NORM) -> Any:
        return self._longest(np.maximum(self.upper - Z, Z - self.lower), norm)

    def diameter(self, norm: Norm = L2_NORM) -> float:
        return float(self._longest(self.upper - self.lower, norm))

    @cached
    def kernel(self) -> SetKernel:
        return set_kernel(_step, _jacobian, self.limits(), is_box=True)

    def __repr__(self) -> str:
        lower, upper = (f"{side[0]:g}" if (side == side[0]).all() else "[...]" for side in self.limits())
        return f"Box(dim={self.given_dim}, lower={lower}, upper={upper})"


class Space(Box):
    """All of R^dim."""

    def __init__(self, dim: int | Shape) -> None:
        super().__init__(dim, -inf, inf)

    def __repr__(self) -> str:
        return f"Space(dim={self.given_dim})"


@kernel
def _step(region: SetKernel, slope: Array, curvature: float, l1: float, w: Array, spare: Array) -> None:
    """Each coordinate alone: soft-threshold, step and clip."""
    stride = 1 / curvature
    for i in range(len(w)):
        pull = soft_threshold(-slope[i], l1)
        w[i] = min(max(pull * stride if pull != 0 else 0.0, region.lower[i]), region.upper[i])


@kernel
def _jacobian(
    region: SetKernel, slope: Array, curvature: float, l1: float, w: Array, diagonal: Array, normal: Array
) -> None:
    """A coordinate moves by 1 / curvature, unless a side holds it or l1 holds it at zero."""
    for i in range(len(w)):
        held = (w[i] <= region.lower[i]) | (w[i] >= region.upper[i]) | ((w[i] == 0) & (l1 > 0))
        diagonal[i] = 0.0 if held else 1 / curvature
        normal[i] = 0.0
