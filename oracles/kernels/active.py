"""The inner step of Newton's method on a box, by an active-set method:

    minimise over v  <slope, v> + (v - w)'H(v - w) / 2 + l1 ||v||_1 + l2 ||v||^2 / 2  over the box.

Coordinate descent decides which coordinates are free, and a Cholesky solve finishes on those. Neither depends on
the units of a coordinate, and columns may be dependent, as one-hot ones are. Vectors are (d,). Of a matrix
only the leading (d, d) block is used.
"""

from math import copysign, inf
from typing import NamedTuple

from regretlab.convex.arrays import Array
from regretlab.convex.jit import subroutine
from regretlab.convex.vectors import add, copy, soft_threshold
from regretlab.oracles.kernels.cholesky import cholesky, cholesky_solve

_SWEEPS = 5  # Passes of coordinate descent before each solve.
_SETTLED = 1e-10  # The share of the whole decrease below which a pass ends the search.
_UNMOVED = 1e-30  # So does a pass whose squared moves are this share of w's, which is only rounding.


class BoxTerms(NamedTuple):
    """The box's sides, and the weights above."""

    lower: Array
    upper: Array
    l1: float
    l2: float


@subroutine
def box_minimum(form: BoxTerms, slope: Array, H: Array, w: Array, v: Array, factor: Array, work: Array) -> None:
    """Write the minimiser to v. H is an upper triangle, definite where the slope is not 0, and is overwritten."""
    lower, upper = form.lower, form.upper
    gradient = work[0, : len(w)]  # Of the smooth terms, at v.
    copy(w, v)
    rounding = 0.0
    for k in range(len(w)):
        gradient[k] = slope[k] + form.l2 * w[k]
        H[k, k] += form.l2
        rounding += _UNMOVED * H[k, k] * w[k] ** 2
        for i in range(k):
            H[k, i] = H[i, k]
    total, solved = 0.0, False
    for _ in range(2 * len(w) + 10):
        decrease = 0.0
        for _ in range(_SWEEPS):
            decrease += _sweep(H, lower, upper, form.l1, v, gradient)
        total += decrease
        if solved and decrease <= _SETTLED * total + rounding:
            return
        for _ in range(len(w) + 1):
            solved = _solve_free(H, lower, upper, form.l1, v, gradient, factor, work[1:])
            if solved:
                break


@subroutine
def _sweep(H: Array, lower: Array, upper: Array, l1: float, v: Array, gradient: Array) -> float:
    """Minimise over each coordinate in turn, keeping the gradient up to date. Returns a bound below the decrease."""
    decrease = 0.0
    for i in range(len(v)):
        new = 0.0 if l1 > 0 else v[i]  # Where the coordinate has no curvature.
        if H[i, i] > 0:
            new = soft_threshold(H[i, i] * v[i] - gradient[i], l1) / H[i, i]
        new = min(max(new, lower[i]), upper[i])
        if new != v[i]:
            add(new - v[i], H[i], gradient)
            decrease += H[i, i] * (new - v[i]) ** 2 / 2
            v[i] = new
    return decrease


@subroutine
def _solve_free(
    H: Array, lower: Array, upper: Array, l1: float, v: Array, gradient: Array, factor: Array, work: Array
) -> bool:
    """Move the free coordinates toward their minimum, until one meets a side or zero. Returns whether none did."""
    free, step = work[0], work[1]
    count = 0
    for i in range(len(v)):
        if lower[i] < v[i] < upper[i] and (v[i] != 0 or l1 == 0):
            free[count] = i
            step[count] = -gradient[i] - copysign(l1, v[i])
            count += 1
    for k in range(count):
        for j in range(k, count):
            factor[k, j] = H[int(free[k]), int(free[j])]
    cholesky(factor, count)
    cholesky_solve(factor, step[:count])

    length, blocked, wall = 1.0, -1, 0.0
    for k in range(count):
        i = int(free[k])
        stop = upper[i] if step[k] > 0 else lower[i]
        if l1 > 0 and v[i] * step[k] < 0 and v[i] * stop <= 0:
            stop = 0.0
        if step[k] != 0 and abs(stop) < inf and (stop - v[i]) / step[k] < length:
            length, blocked, wall = (stop - v[i]) / step[k], i, stop
    for k in range(count):
        i = int(free[k])
        new = wall if i == blocked else min(max(v[i] + length * step[k], lower[i]), upper[i])
        add(new - v[i], H[i], gradient)
        v[i] = new
    return blocked < 0
