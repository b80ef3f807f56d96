"""Spending delta on purpose: from an accurate answer, move toward a target as far as delta allows.

The routine is written once, over two operations. The general oracle runs it as Python, and the compiled
game loop compiles it over the kernels.
"""

from collections.abc import Callable
from math import cos, inf, log, pi, sqrt
from typing import Any

import numpy as np

from regretlab.convex.arrays import Array
from regretlab.convex.jit import kernel
from regretlab.convex.vectors import add, combine, copy, dot
from regretlab.oracles.accuracy import ROUNDING

MODES = (None, "random", "lazy", "adversarial")
RANDOM, LAZY, ADVERSARIAL = 1, 2, 3


@kernel
def _mix(bits: np.uint64) -> np.uint64:
    """SplitMix64's step."""
    bits += np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@kernel
def gaussian(seed: int, t: int, out: Array) -> None:
    """Normal numbers that depend on (seed, t) alone, so that a resumed game draws the same ones."""
    bits = _mix(_mix(np.uint64(seed)) + np.uint64(t))
    for i in range(len(out)):
        other = _mix(bits)
        bits = _mix(other)
        radius = sqrt(-2 * log(((other >> np.uint64(11)) + np.uint64(1)) * 2.0**-53))
        out[i] = radius * cos(2 * pi * (bits >> np.uint64(11)) * 2.0**-53)


def spender(objective: Callable[[Any, Array], float], project: Callable[[Any, Array, Array, Array], None]) -> Any:
    """The routine for problems with this objective and this Euclidean projection (problem, point, out, spare)."""

    def spend(problem: Any, mode: int, delta: float, gap: float, w: Array, guide: Array, work: Array) -> float:
        """Move w, whose gap is `gap`, and return its new gap. `guide` is w_t if lazy, and else a direction."""
        target, trial = work[0], work[1]
        base = objective(problem, w)
        lower = base - gap - ROUNDING * abs(base)
        length = sqrt(dot(guide, guide))
        if base - lower >= 0.9 * delta or (mode != LAZY and not 0 < length < inf):
            return gap
        if mode == LAZY:
            copy(guide, target)
            far = objective(problem, target) - lower
        else:
            stride = sqrt(delta / problem.a if problem.a > 0 else delta)  # In the units of w.
            # From far enough away, the projection is the point of the set where the direction is largest.
            horizon = 1e8 * (1 + sqrt(dot(w, w)) + stride)
            reach = horizon if mode == ADVERSARIAL else 2 * stride
            while True:
                combine(w, reach / length, guide, trial)
                project(problem, trial, target, work[3])
                far = objective(problem, target) - lower
                if far > delta or abs(reach) >= horizon:
                    break
                reach *= -4  # A random direction may point out of the set.
        if far <= delta:
            copy(target, w)
            return max(far, gap)
        add(-1.0, w, target)
        # The objective rises by the gap over this move, so the rounding of the point is felt at that slope.
        blur = 4 * ROUNDING * sqrt(dot(w, w) / max(dot(target, target), 1e-300))
        low, high, reached, fraction, power = 0.0, 1.0, gap, 1.0, 2.0
        for _ in range(200):
            # The gap grows like a power of the distance, between the first and the second.
            guess = fraction * (0.995 * delta / far) ** (1 / power) if 0 < far < inf else low
            if not low < guess < high:
                guess = (low + high) / 2
            if guess <= blur:
                break
            combine(w, guess, target, trial)
            here = (objective(problem, trial) - lower) * (1 + blur / guess)
            if 0 < here < inf and 0 < far < inf and guess != fraction:
                power = min(max(log(here / far) / log(guess / fraction), 1.0), 1e3)
            fraction, far = guess, here
            if here <= delta:
                low, reached = guess, max(here, gap)
            else:
                high = guess
            if reached >= 0.99 * delta or high - low <= 1e-15 * high:
                break
        add(low, target, w)
        return reached

    return spend
