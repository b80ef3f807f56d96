"""Holding declared constants against the points that a game visited."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from regretlab.analysis.bounds.declaration import NotApplicable
from regretlab.convex.arrays import Array, row_dot
from regretlab.convex.losses import Losses
from regretlab.convex.norms import Norm

#: Numbers that differ by less than this share of their terms may differ by rounding alone.
ROUNDING = 1e-10
#: The same, for a black box that works in single precision.
SINGLE_ROUNDING = 1e-6


class Contradicted(NotApplicable):
    """The run shows that a declared constant is false."""

    def __init__(self, what: str, declared: float, shown: str) -> None:
        super().__init__(f"the declared {what}, {declared:.10g}, is contradicted: {shown}")


class Evidence(NamedTuple):
    """For each round, a slope that a function reaches and a curvature that it does not exceed.

    These can refute a constant. They never stand in for one.
    """

    steepest: Array
    flattest: Array

    def joined(self, other: "Evidence") -> "Evidence":
        return Evidence(np.fmax(self.steepest, other.steepest), np.fmin(self.flattest, other.flattest))

    def admit_lipschitz(self, declared: Any, what: str, rounding: float = ROUNDING) -> None:
        _refute(self.steepest > declared * (1 + max(rounding, 1e-9)), declared, self.steepest, what, "a slope of")

    def admit_curvature(self, declared: Any, what: str) -> None:
        _refute((declared > 0) & (self.flattest < declared), declared, self.flattest, what, "a curvature of at most")


def _refute(contradicted: Array, declared: Any, seen: Array, what: str, kind: str) -> None:
    for k in np.flatnonzero(contradicted)[:1]:
        value = np.broadcast_to(declared, seen.shape)[k]
        raise Contradicted(what, value, f"round {k + 1} shows {kind} {seen[k]:.7g}")


def rounding_of(losses: Losses, *points: Array) -> float:
    """How coarsely the losses round. A black box whose values all fit single precision is taken to work in it."""
    if not losses.opaque:
        return ROUNDING
    unbatched = losses.unfold(np.ones(len(losses)))[0]
    values = np.array([unbatched.values(point) for point in points])
    return SINGLE_ROUNDING if (values == values.astype(np.float32)).all() else ROUNDING


def examine(
    values: Callable[[int, Array], Array],
    slopes: Any,
    W: Array,
    probes: Iterable[tuple[int, Array]],
    norm: Norm,
    rounding: float = ROUNDING,
) -> Evidence:
    """Compare each round's tangent at its row of W with the function's values elsewhere.

    A probe (n, Y) is a point, or one a round, for the first n rounds; `values(n, Y)` evaluates them there.
    """
    base, lengths = values(len(W), W), norm.dual(slopes)
    steepest, flattest = np.where(np.isfinite(lengths), lengths, 0.0), np.full(len(W), np.inf)
    for n, Y in probes:
        there, distance = values(n, Y), norm(Y - W[:n])
        rise, tangent = there - base[:n], row_dot(slopes[:n], Y - W[:n])
        noise = rounding * (abs(there) + abs(base[:n]) + steepest[:n] * (norm(W[:n]) + distance))
        moved = distance > 0
        curvature = 2 * (rise - tangent + noise) / distance**2
        flattest[:n] = np.fmin(flattest[:n], np.where(moved & np.isfinite(tangent), curvature, np.inf))
        steepest[:n] = np.fmax(steepest[:n], np.where(moved, (abs(rise) - noise) / distance, 0))
    return Evidence(steepest, flattest)


def pairwise_lipschitz(losses: Losses, points: Array, norm: Norm) -> Array:
    """Each loss's exact Lipschitz constant on a finite set."""
    table, steepest = np.array([losses.values(point) for point in points]), np.zeros(len(losses))
    for k, point in enumerate(points):
        distances = norm(points[:k] - point)
        apart = distances > 0
        steepest = np.maximum(steepest, (abs(table[:k] - table[k])[apart].T / distances[apart]).max(axis=1, initial=0))
    return steepest
