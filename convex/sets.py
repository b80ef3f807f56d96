"""The sets whose geometry is known in closed form."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from math import inf
from typing import Any

import cvxpy as cp
import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.distance import pdist

from regretlab.convex.arrays import Array, count, finite, floats, positive
from regretlab.convex.errors import EmptySetError, InputError
from regretlab.convex.norms import L2_NORM, Norm


class Set(ABC):
    """Where the learner plays."""

    dim: int

    @abstractmethod
    def constraints(self, w: cp.Variable) -> list[cp.Constraint]:
        """The set in CVXPY."""

    @abstractmethod
    def violation(self, w: Array) -> float:
        """How far the worst constraint is from holding at w; at most 0 inside."""

    def contains(self, w: ArrayLike, tolerance: float = 1e-12) -> bool:
        """Whether w is in the set, to a tolerance that is relative to the size of w and of the set."""
        point = floats(w, "w")
        return point.shape == (self.dim,) and self._within(point, tolerance)

    def _within(self, w: Array, tolerance: float) -> bool:
        return self.violation(w) <= tolerance * max(1, abs(w).max())


class SimpleSet(Set):
    """A set with closed-form constants. Each is exact for the l1 and l2 norms or an upper bound."""

    @abstractmethod
    def support(self, G: Any) -> Any:
        """The largest g.w on the set, for a vector or for each dense or sparse row."""

    @abstractmethod
    def limits(self) -> tuple[Array, Array]:
        """The least and the largest value of each coordinate."""

    @abstractmethod
    def reach(self, Z: Array, norm: Norm = L2_NORM) -> Any:
        """A bound on the distance from z to any point of the set, for a vector or for each row."""

    def diameter(self, norm: Norm = L2_NORM) -> float:
        """A bound on the distance between two points of the set."""
        return 2 * float(self.reach(np.zeros(self.dim), norm))

    def _within(self, w: Array, tolerance: float) -> bool:
        sides = abs(np.concatenate(self.limits()))
        extent = sides[sides < inf].max(initial=0)
        return self.violation(w) <= tolerance * max(abs(w).max(), min(extent, 1) or 1)

    @property
    def bounded(self) -> bool:
        return bool(np.isfinite(self.limits()).all())


@dataclass(frozen=True)
class _NormBall(SimpleSet):
    dim: int
    radius: float = 1.0

    def __post_init__(self) -> None:
        count(self.dim, "dim")
        if isinstance(self.radius, int | float) and self.radius < 0:
            raise EmptySetError(f"radius is {self.radius}, so the set is empty")
        positive(self.radius, "radius", or_zero=True)

    def limits(self) -> tuple[Array, Array]:
        return np.full(self.dim, -float(self.radius)), np.full(self.dim, float(self.radius))


@dataclass(frozen=True)
class Ball(_NormBall):
    """The points with Euclidean norm at most `radius`."""

    def constraints(self, w: cp.Variable) -> list[cp.Constraint]:
        return [cp.SOC(cp.Constant(self.radius), w)]

    def violation(self, w: Array) -> float:
        return float(L2_NORM(w)) - self.radius

    def support(self, G: Any) -> Any:
        return self.radius * L2_NORM.dual(G)

    def reach(self, Z: Array, norm: Norm = L2_NORM) -> Any:
        return norm(Z) + self.radius * norm.stretch(self.dim)


def _vertex_reach(Z: Array, place: Array, vertex: Any, norm: Norm) -> Any:
    """The distance from each z to the point that is `vertex` at `place` and zero elsewhere."""
    if norm.factor is not None:
        return norm(Z) + abs(vertex).max() * np.linalg.norm(norm.factor, axis=0).max()
    return norm(Z - vertex * (np.arange(Z.shape[-1]) == place))


@dataclass(frozen=True)
class L1Ball(_NormBall):
    """The points with l1 norm at most `radius`."""

    def constraints(self, w: cp.Variable) -> list[cp.Constraint]:
        return [cp.norm1(w) <= self.radius]

    def violation(self, w: Array) -> float:
        return float(abs(w).sum()) - self.radius

    def support(self, G: Any) -> Any:
        return self.radius * Norm(1).dual(G)

    def reach(self, Z: Array, norm: Norm = L2_NORM) -> Any:
        place = np.argmax(abs(Z), axis=-1, keepdims=True)
        return _vertex_reach(Z, place, -np.copysign(self.radius, np.take_along_axis(Z, place, -1)), norm)


@dataclass(frozen=True)
class Simplex(SimpleSet):
    """The probability vectors."""

    dim: int

    def __post_init__(self) -> None:
        count(self.dim, "dim")

    def constraints(self, w: cp.Variable) -> list[cp.Constraint]:
        return [w >= 0, cp.sum(w) == 1]

    def violation(self, w: Array) -> float:
        return float(max(-w.min(), abs(w.sum() - 1)))

    def support(self, G: Any) -> Any:
        return G.max(axis=-1) if isinstance(G, np.ndarray) else G.max(axis=1).toarray().ravel()

    def limits(self) -> tuple[Array, Array]:
        return np.zeros(self.dim), np.ones(self.dim)

    def reach(self, Z: Array, norm: Norm = L2_NORM) -> Any:
        return _vertex_reach(Z, np.argmin(Z, axis=-1, keepdims=True), np.ones(1), norm)

    def diameter(self, norm: Norm = L2_NORM) -> float:
        if norm.factor is not None:
            return float(pdist(norm.factor.T).max(initial=0))
        return 2 ** (1 / norm.p) if self.dim > 1 else 0.0


class Box(SimpleSet):
    """The points between `lower` and `upper`, each a number or one a coordinate. They may be infinite."""

    def __init__(self, dim: int, lower: ArrayLike = -1.0, upper: ArrayLike = 1.0) -> None:
        self.dim = count(dim, "dim")
        self.lower, self.upper = self._side(lower, "lower"), self._side(upper, "upper")
        for k in np.flatnonzero((self.lower > self.upper) | (self.lower == inf) | (self.upper == -inf))[:1]:
            raise EmptySetError(f"the box is empty: lower[{k}] is {self.lower[k]} and upper[{k}] is {self.upper[k]}")

    def _side(self, values: ArrayLike, name: str) -> Array:
        side = floats(values, name)
        if side.shape not in ((), (self.dim,)) or np.isnan(side).any():
            raise InputError(f"{name} must be one number or {self.dim}, none of them NaN")
        return side + np.zeros(self.dim)

    def constraints(self, w: cp.Variable) -> list[cp.Constraint]:
        sides = [(side, sign, np.flatnonzero(np.isfinite(side))) for side, sign in ((self.lower, -1), (self.upper, 1))]
        return [sign * w[kept] <= sign * side[kept] for side, sign, kept in sides if len(kept)]

    def violation(self, w: Array) -> float:
        return float(np.maximum(self.lower - w, w - self.upper).max())

    def _within(self, w: Array, tolerance: float) -> bool:
        # Each coordinate may have units of its own.
        sides = np.nan_to_num(abs(np.array(self.limits())), posinf=0).max(axis=0)
        lengths = np.minimum(np.where(sides > 0, sides, inf), max(abs(w).max(), 1))
        return bool((np.maximum(self.lower - w, w - self.upper) <= tolerance * np.maximum(abs(w), lengths)).all())

    def support(self, G: Any) -> Any:
        rising, falling = (abs(G) + G) / 2, (abs(G) - G) / 2
        open_above, open_below = self.upper == inf, self.lower == -inf
        total = rising @ np.where(open_above, 0, self.upper) - falling @ np.where(open_below, 0, self.lower)
        return np.where(rising @ open_above + falling @ open_below > 0, inf, total)

    def limits(self) -> tuple[Array, Array]:
        return self.lower, self.upper

    def _longest(self, sides: Array, norm: Norm) -> Any:
        return norm(sides) if norm.factor is None else norm.stretch(self.dim) * L2_NORM(sides)

    def reach(self, Z: Array, norm: Norm = L2_NORM) -> Any:
        return self._longest(np.maximum(self.upper - Z, Z - self.lower), norm)

    def diameter(self, norm: Norm = L2_NORM) -> float:
        return float(self._longest(self.upper - self.lower, norm))

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, Box) and np.array_equal(self.limits(), other.limits()))

    def __hash__(self) -> int:
        return hash((self.dim, self.lower[0], self.upper[0]))

    def __repr__(self) -> str:
        lower, upper = (f"{side[0]:g}" if (side == side[0]).all() else "[...]" for side in self.limits())
        return f"Box(dim={self.dim}, lower={lower}, upper={upper})"


class Space(Box):
    """All of R^dim."""

    def __init__(self, dim: int) -> None:
        super().__init__(dim, -inf, inf)

    def __repr__(self) -> str:
        return f"Space(dim={self.dim})"


class FiniteSet(SimpleSet):
    """The rows of `points`. It is not convex, so only `RandomizedHedge` and users' own learners play on it."""

    def __init__(self, points: ArrayLike) -> None:
        array = floats(points, "points")
        self.points = finite(array[:, None] if array.ndim == 1 else array, "points", 2)
        self.dim = self.points.shape[1]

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
        return f"FiniteSet({len(self.points)} points in dimension {self.dim})"
