"""Spending delta on purpose: from an accurate answer, move toward a target as far as delta allows.

The routine is written once, over two operations. The oracle runs it as Python, and the compiled loop compiles it over
the kernels. Vectors have shape (d,).
"""

from collections.abc import Callable
from math import cos, inf, log, pi, sqrt
from typing import Any, NamedTuple

import numpy as np

from regretlab.convex.arrays import Array
from regretlab.convex.jit import kernel, shared
from regretlab.convex.vectors import add, combine, copy, dot
from regretlab.oracles.accuracy import ROUNDING

MODES = ("random", "lazy", "adversarial")
WORK_ROWS = 3

_ALREADY_SPENT = 0.9  # An answer whose gap is this share of delta is left where it is.
_AIM, _CLOSE_ENOUGH = 0.995, 0.99  # The shares of delta that the search aims for, and stops at.
_FAR = 1e8  # From this many times a point's size away, a projection depends on the direction alone.
_MOST_STEPS = 200


class Spending(NamedTuple):
    """Toward the last point if `lazy`, up the next loss if `adversarial`, and otherwise in a seeded direction."""

    lazy: bool
    adversarial: bool
    seed: int


def spender(
    objective: Callable[[Any, Array], float], project: Callable[[Any, Array, Array, Array], None], margin: float = 0.0
) -> Any:
    """The routine for problems with this objective, and with this Euclidean projection (problem, point, out, spare).

    It seeks the edge of the objective's domain only to within this `margin`, as a share of the move.
    """

    @shared
    def spend(
        problem: Any,
        a: float,
        spending: Spending,
        t: int,
        delta: float,
        gap: float,
        w: Array,
        start: Array,
        next_gradient: Array,
        work: Array,
    ) -> tuple[float, bool]:
        """Move w, which has this gap in round t. Returns its new gap, and whether it moved.

        Args:
            a: The weight of R, which gives a move its scale.
            start: w_t.
            next_gradient: The next loss's subgradient at w, or zero where that is not known. It is overwritten.
        """
        target, direction = work[0], next_gradient
        value = objective(problem, w)
        lower = value - gap - ROUNDING * abs(value)
        if value - lower >= _ALREADY_SPENT * delta:
            return gap, False
        if spending.lazy:
            copy(start, target)
            target_gap = objective(problem, target) - lower
        else:
            if not spending.adversarial:
                _gaussian(spending.seed, t, direction)
            if not 0 < dot(direction, direction) < inf:
                return gap, False
            target_gap = find_target(problem, a, spending.adversarial, delta, lower, w, direction, work)
        if target_gap <= delta:
            copy(target, w)
            return max(target_gap, gap), True
        add(-1.0, w, target)
        fraction, reached = find_fraction(problem, delta, lower, w, target, target_gap, work[1])
        add(fraction, target, w)
        return max(reached, gap), fraction > 0

    @shared
    def find_target(
        problem: Any, a: float, farthest: bool, delta: float, lower: float, w: Array, direction: Array, work: Array
    ) -> float:
        """Write to work[0] a point of the set in this direction, with a gap above delta if it can. Returns that gap."""
        target, outside, spare = work[0], work[1], work[2]
        length = sqrt(dot(direction, direction))
        stride = sqrt(delta / a if a > 0 else delta)  # In the units of w.
        horizon = _FAR * (1 + sqrt(dot(w, w)) + stride)
        reach = horizon if farthest else 2 * stride
        while True:
            combine(w, reach / length, direction, outside)
            project(problem, outside, target, spare)
            gap = objective(problem, target) - lower
            if gap > delta or abs(reach) >= horizon:
                return gap
            reach *= -4  # A random direction may point out of the set.

    @shared
    def find_fraction(
        problem: Any, delta: float, lower: float, w: Array, move: Array, whole_gap: float, trial: Array
    ) -> tuple[float, float]:
        """The largest fraction of the move whose gap is within delta, and that gap, by a safeguarded secant method.

        The gap grows like a power of the fraction, and the last two trials estimate that power.
        """
        # The objective rises by the gap over this move, so the rounding of the point is felt at that slope.
        blur = 4 * ROUNDING * sqrt(dot(w, w) / max(dot(move, move), 1e-300))
        low, high, reached = 0.0, 1.0, 0.0
        last, last_gap, power = 1.0, whole_gap, 2.0
        for _ in range(_MOST_STEPS):
            fraction = last * (_AIM * delta / last_gap) ** (1 / power) if 0 < last_gap < inf else low
            if not low < fraction < high:
                fraction = (low + high) / 2
            if fraction <= blur:
                break
            combine(w, fraction, move, trial)
            gap = (objective(problem, trial) - lower) * (1 + blur / fraction)
            if 0 < gap < inf and 0 < last_gap < inf and fraction != last:
                power = min(max(log(gap / last_gap) / log(fraction / last), 1.0), 1e3)
            last, last_gap = fraction, gap
            if gap <= delta:
                low, reached = fraction, gap
            else:
                high = fraction
            if reached >= _CLOSE_ENOUGH * delta or high - low <= max(1e-15 * high, margin * (gap == inf)):
                break
        return low, reached

    return spend


@kernel
def _mix(bits: np.uint64) -> np.uint64:
    """SplitMix64's step."""
    bits += np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@kernel
def _gaussian(seed: int, t: int, out: Array) -> None:
    """Normal numbers by the Box-Muller method. They depend on (seed, t) alone, so a resumed game draws the same."""
    bits = _mix(_mix(np.uint64(seed)) + np.uint64(t))
    for i in range(len(out)):
        other = _mix(bits)
        bits = _mix(other)
        radius = sqrt(-2 * log(((other >> np.uint64(11)) + np.uint64(1)) * 2.0**-53))
        out[i] = radius * cos(2 * pi * (bits >> np.uint64(11)) * 2.0**-53)
