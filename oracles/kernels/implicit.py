"""A subproblem with one loss, solved over that loss's slope: IOL's one-dimensional dual."""

from math import inf, sqrt

from regretlab.convex.arrays import Array
from regretlab.convex.jit import kernel
from regretlab.convex.losses.links import ABSOLUTE, LOG_WEALTH, LOGISTIC, conjugate, link, slopes
from regretlab.convex.vectors import combine, dot, moments
from regretlab.oracles.accuracy import ROUNDING, enough, strength, unit
from regretlab.oracles.kernels.prox import prox, sensitivity


@kernel
def _newton_slope(kind: int, knob: float, y: float, s: float, z: float, fall: float) -> float:
    """The s' with s' = phi'(z - fall * (s' - s)), where z falls at the rate `fall` as the slope rises."""
    if kind == LOGISTIC:
        _, slope, bend = link(kind, knob, y, z)
        return s + (slope - s) / (1 + fall * bend)
    reach = z + fall * s
    if kind == LOG_WEALTH:
        root = sqrt(reach * reach + 4 * fall)
        return -2 / (reach + root) if reach > 0 else (reach - root) / (2 * fall)
    low, high = slopes(kind, knob, y)
    return min(max((reach - y) / (fall + (0.0 if kind >= ABSOLUTE else 1.0)), low), high)


@kernel
def implicit(
    geo: Array,
    theta: Array,
    a: float,
    l1: float,
    l2: float,
    kind: int,
    knob: float,
    x: Array,
    y: float,
    weight: float,
    delta: float,
    start: Array,
    out: Array,
    work: Array,
) -> tuple[float, float, int]:
    """Write the point, its mirror and the minorant's slope to `out`.

    Returns the gap, the gap that would count as exact, and the iterations.
    """
    w, mirror, total = out[0], out[1], out[2]
    low, high = slopes(kind, knob, y)
    s = link(kind, knob, y, dot(x, start))[1]
    s = s if s > -inf else -1.0
    tried_low, tried_high, gap, width = False, False, inf, inf
    for iteration in range(1, 201):
        combine(theta, weight * s, x, total)
        size = prox(geo, total, a, l1, l2, w, mirror)[1]
        z, terms = moments(x, w)[:2]
        value, slope, _ = link(kind, knob, y, z)
        dual = conjugate(kind, y, s)
        excess = weight * max(value + dual - s * z, 0.0)
        rounding = ROUNDING * (size + weight * (abs(value) + abs(dual) + abs(s * z)))
        # At a kink s may be tiny, while the rounding of x.w is felt at the full slope.
        blur = ROUNDING / 8 * terms if kind >= ABSOLUTE else 0.0
        gap = excess + rounding + weight * blur if value < inf else inf
        # A smooth loss's gap is the square of its error, so an exact step goes on until the slope settles.
        settled = kind >= ABSOLUTE or abs(slope - s) <= 1e-13 * abs(s)
        if gap < inf and ((excess <= rounding and settled) or abs(z - y) < blur):
            return gap, gap, iteration
        if gap <= delta:
            return gap, 0.0, iteration
        if slope > s:
            low, tried_low = s, True
        else:
            high, tried_high = s, True
        sensitivity(geo, total, a, l1, l2, w, work[0], work[1])
        for i in range(len(x)):
            work[0, i] *= x[i]
        fall = dot(work[0], x) - dot(work[1], x) ** 2
        guess = _newton_slope(kind, knob, y, s, z, weight * max(fall, 0.0))
        if abs(guess - s) <= 4e-16 * abs(s):
            break
        inside = (low < guess or (low == guess > -inf and not tried_low)) and (
            guess < high or (guess == high < inf and not tried_high)
        )
        if iteration % 8 == 0:
            inside, width = inside and high - low <= width / 2, high - low
        if not inside:
            guess = (low + high) / 2 if high - low < inf else s + (1 + 4 * abs(s)) * (1 if slope > s else -1)
            if not low < guess < high:
                break
        s = guess
    scale = unit(rounding / ROUNDING, strength(a + l2, mirror, w, theta, start), len(w) + 1)
    return gap, enough(min(scale, 1.0), rounding + weight * blur) if gap < inf else 0.0, iteration
