"""Testing a function's declared constants at the points that a game visited."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from regretlab.analysis.bounds.applicability import Contradicted
from regretlab.analysis.bounds.arithmetic import AGREEMENT
from regretlab.convex.arrays import Array, row_dot
from regretlab.convex.losses import Losses
from regretlab.convex.norms import Norm

#: Numbers that differ by less than this share of their terms may differ by rounding alone.
ROUNDING = 1e-10
#: The same, for a black box that works in single precision.
SINGLE_ROUNDING = 1e-6


class Evidence(NamedTuple):
    """For each round, a slope that a function reaches and a curvature that it does not exceed.

    These can refute a constant. They never stand in for one.
    """

    steepest: Array
    flattest: Array

    def joined(self, other: "Evidence") -> "Evidence":
        return Evidence(np.fmax(self.steepest, other.steepest), np.fmin(self.flattest, other.flattest))

    def check_lipschitz(self, declared: Array | float, what: str, rounding: float = ROUNDING) -> None:
        """Raise `Contradicted` if the function is steeper than declared."""
        steeper = self.steepest > declared * (1 + max(rounding, AGREEMENT))
        if steeper.any():
            raise _contradiction(what, declared, int(steeper.argmax()), "a slope of", self.steepest)

    def check_curvature(self, declared: Array | float, what: str) -> None:
        """Raise `Contradicted` if the function is flatter than declared."""
        flatter = (declared > 0) & (self.flattest < declared)
        if flatter.any():
            raise _contradiction(what, declared, int(flatter.argmax()), "a curvature of at most", self.flattest)


def _contradiction(what: str, declared: Array | float, index: int, kind: str, seen: Array) -> Contradicted:
    value = np.broadcast_to(declared, seen.shape)[index]
    return Contradicted(what, value, f"round {index + 1} shows {kind} {seen[index]:.7g}")


class Probe(NamedTuple):
    """Where to evaluate the functions of the first `rounds` rounds: at one point, or at one point a round."""

    rounds: int
    points: Array


def examine(
    evaluate: Callable[[Probe], Array],
    anchors: Array,
    slopes: Any,
    probes: Iterable[Probe],
    norm: Norm,
    rounding: float = ROUNDING,
) -> Evidence:
    """Compare each round's tangent with the function's values elsewhere.

    Round t's function has the subgradient g = slopes[t] at w = anchors[t]; both arrays have shape (T, d). A probe y
    shows a slope of |f(y) - f(w)| / ‖y - w‖, and a curvature of at most 2 (f(y) - f(w) - g·(y - w)) / ‖y - w‖².
    Rounding counts in the function's favour.
    """
    base = evaluate(Probe(len(anchors), anchors))
    lengths = norm.dual(slopes)
    steepest = np.where(np.isfinite(lengths), lengths, 0.0)
    flattest = np.full(len(anchors), np.inf)
    for probe in probes:
        n = probe.rounds
        there = evaluate(probe)
        move = probe.points - anchors[:n]
        distance = norm(move)
        rise = there - base[:n]
        tangent = row_dot(slopes[:n], move)
        noise = rounding * (abs(there) + abs(base[:n]) + steepest[:n] * (norm(anchors[:n]) + distance))
        moved = distance > 0
        curvature = 2 * (rise - tangent + noise) / distance**2
        flattest[:n] = np.fmin(flattest[:n], np.where(moved & np.isfinite(tangent), curvature, np.inf))
        steepest[:n] = np.fmax(steepest[:n], np.where(moved, (abs(rise) - noise) / distance, 0))
    return Evidence(steepest, flattest)


def check_exp_concavity(losses: Losses, anchors: Array, slopes: Any, probes: list[Array], declared: Array) -> None:
    """Raise `Contradicted` if some exp(-α l_t) is above its tangent at w_t, at a probe."""
    base = losses.values(anchors)
    for probe in probes:
        there, tangent = losses.values(probe), row_dot(slopes, probe - anchors)
        noise = SINGLE_ROUNDING * (abs(there) + abs(base) + abs(tangent))
        above = np.expm1(-declared * (there - base + noise)) > -declared * tangent
        if above.any():
            t = int(above.argmax())
            raise Contradicted("exp_concavity", declared[t], f"in round {t + 1} exp(-α l) rises above its tangent")


def rounding_of(losses: Losses, *points: Array) -> float:
    """How coarsely the losses round. A black box whose values all fit single precision is taken to work in it."""
    if not losses.opaque:
        return ROUNDING
    unbatched, _ = losses.unfold(np.ones(len(losses)))
    values = np.array([unbatched.values(point) for point in points])
    return SINGLE_ROUNDING if (values == values.astype(np.float32)).all() else ROUNDING


def pairwise_lipschitz(losses: Losses, points: Array, norm: Norm) -> Array:
    """Each loss's exact Lipschitz constant on a finite set."""
    values = np.array([losses.values(point) for point in points])  # Shape (points, T).
    steepest = np.zeros(len(losses))
    for k, point in enumerate(points):
        distances = norm(points[:k] - point)
        apart = distances > 0
        slopes = abs(values[:k] - values[k])[apart].T / distances[apart]
        steepest = np.maximum(steepest, slopes.max(axis=1, initial=0))
    return steepest
