"""One loss and an l1 penalty with no curvature, where the closed form's minimiser jumps as the loss's slope s changes.

Only z = x.w and h = l1 ||w||_1 matter, and the least h for each z is a convex curve. The closed form's minimiser for s
is where that curve has the slope -s. Two such points are kept, one on each side of the answer, and the slope of the
chord between them gives the next. Once the chord lies on the curve, the answer is the best point on it.
"""

from math import inf
from typing import NamedTuple

from regretlab.convex.arrays import Array
from regretlab.convex.jit import inline, subroutine
from regretlab.convex.losses.link import Link, conjugate, derivatives
from regretlab.convex.vectors import copy, dot, scaled
from regretlab.oracles.accuracy import ROUNDING
from regretlab.oracles.closed_form import ClosedForm, prox

_MOST_STEPS = 100
_STRAIGHT = 1e-11  # A chord within this share of its terms above the curve lies on it.
_SETTLED = 1e-9  # The share of the chord within which its best point is found. The value errs by its square.


class _Support(NamedTuple):
    """The closed form's minimiser for a slope s: its z and h, the minimum s z + h, and the size of that's terms."""

    z: float
    h: float
    minimum: float
    size: float


@subroutine
def by_chords(form: ClosedForm, link: Link, x: Array, y: float, w: Array, work: Array) -> float:
    """Write the minimiser to w, and return a lower bound on the minimum, or -inf. `work` has four rows."""
    near_point, far_point = work[2], work[3]
    near = _support(form, x, 0.0, near_point, work)
    steepest = derivatives(link, y, near.z)[1]
    far = _support(form, x, steepest, far_point, work)
    if not abs(steepest) + abs(far.minimum) < inf:
        return -inf
    s = steepest
    for _ in range(_MOST_STEPS):
        if near.z == far.z:
            break
        s = min(max((near.h - far.h) / (far.z - near.z), min(steepest, 0.0)), max(steepest, 0.0))
        middle = _support(form, x, s, w, work)
        if s * near.z + near.h - middle.minimum <= _STRAIGHT * middle.size:
            break
        if (derivatives(link, y, middle.z)[1] - s) * steepest > 0:  # There the loss still falls faster than h rises.
            near = middle
            copy(w, near_point)
        else:
            far = middle
            copy(w, far_point)

    share = _best_share(link, y, s, near.z, far.z)
    for i in range(len(w)):
        w[i] = near_point[i] + share * (far_point[i] - near_point[i])
    if share in (0.0, 1.0):  # At a corner of the curve, it is the loss that has only one slope.
        s = derivatives(link, y, far.z if share else near.z)[1]
    below, dual = _support(form, x, s, near_point, work), conjugate(link, y, s)
    return below.minimum - dual - ROUNDING * (below.size + abs(dual))


@inline
def _support(form: ClosedForm, x: Array, s: float, w: Array, work: Array) -> _Support:
    scaled(s, x, work[0])
    minimum, size = prox(form, work[0], w, work[1])
    z = dot(x, w)
    return _Support(z, minimum - s * z, minimum, size)


@inline
def _best_share(link: Link, y: float, s: float, near: float, far: float) -> float:
    """The share of the way from `near` to `far` at which phi(z) - s z is least, by a safeguarded Newton method."""
    span = far - near
    if (derivatives(link, y, near)[1] - s) * span >= 0:
        return 0.0
    if (derivatives(link, y, far)[1] - s) * span <= 0:
        return 1.0
    if link.kinked:
        return (y - near) / span
    low, high, share = 0.0, 1.0, 0.5
    for _ in range(_MOST_STEPS):
        _, first, second = derivatives(link, y, near + share * span)
        low, high = (share, high) if (first - s) * span < 0 else (low, share)
        step = (s - first) / (second * span)
        if abs(step) <= _SETTLED:
            return min(max(share + step, low), high)
        share = share + step if low < share + step < high else (low + high) / 2
    return share
