"""A finite set of points."""

from typing import Any

import cvxpy as cp
import numpy as np
from numpy.typing import ArrayLike

from regretlab.convex.arrays import Array, floats
from regretlab.convex.errors import InputError
from regretlab.convex.norms import L2_NORM, Norm
from regretlab.convex.sets.base import SimpleSet
from regretlab.convex.shapes import described, flat_rows


class FiniteSet(SimpleSet):
    """The rows of `points`. It is not convex, so only `RandomizedHedge` and users' own learners play on it."""

    def __init__(self, points: ArrayLike) -> None:
        array = floats(points, "points")
        self.points = flat_rows(array[:, None] if array.ndim == 1 else array, "points")
        self.dim = array.shape[1:] or 1  # type: ignore[assignment]

    def constraints(self, w: cp.Variable) -> list[cp.Constraint]:
        raise InputError("a FiniteSet is not convex; play RandomizedHedge on it")

    def violation(self, w: Array) -> float:
        return float(abs(self.points - w).max(axis=1).min())

    def support(self, G: Any) -> Any:
        return (G @ self.points.T).max(axis=-1)

    def limits(self) -> tuple[Array, Array]:
        return self.points.min(axis=0), self.points.max(axis=0)

    def reach(self, Z: Array, norm: Norm = L2_NORM) -> Any:
        return np.max([norm(Z - point) for point in self.points], axis=0)

    def diameter(self, norm: Norm = L2_NORM) -> float:
        return float(max(norm(self.points - point).max() for point in self.points))

    def __repr__(self) -> str:
        return f"FiniteSet({len(self.points)} points in {described(self.shape)})"
