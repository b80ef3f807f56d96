"""The closed-form part of every subproblem:

    minimise <slope, w> + a R(w) + l1 ||w||_1 + l2 ||w||^2 / 2 over a simple set.

Both routes bound the rest of the objective below by an affine function and finish here, so this
minimum is the lower bound behind every certificate.
"""

from functools import lru_cache
from math import copysign, exp, inf, log, sqrt

import numpy as np

from regretlab.convex.arrays import Array
from regretlab.convex.jit import kernel
from regretlab.convex.regularizers import BaseRegularizer, Entropy, Euclidean, LogBarrier, Tsallis
from regretlab.convex.sets import Ball, Box, L1Ball, Set, Simplex
from regretlab.oracles.kernels.softmax import exponentiate

ROUNDING = 2.0**-49  # Eight units in the last place, charged on the size of the terms in a gap.

BOX, BALL, SIMPLEX, L1_BALL = range(4)
EUCLIDEAN, ENTROPY, LOG_BARRIER, TSALLIS = range(4)
# A geometry is one array: these four numbers in its first row, then a box's lower and upper rows.
SET, RADIUS, REGULARIZER, Q = range(4)

_SETS = {Box: BOX, Ball: BALL, Simplex: SIMPLEX, L1Ball: L1_BALL}
_REGULARIZERS = {Euclidean: EUCLIDEAN, Entropy: ENTROPY, LogBarrier: LOG_BARRIER, Tsallis: TSALLIS}


@lru_cache(maxsize=64)
def geometry(domain: Set, regularizer: BaseRegularizer) -> Array | None:
    """A set and a regularizer packed for the kernels, or None if the pair has no closed form."""
    shape = next((code for family, code in _SETS.items() if isinstance(domain, family)), None)
    curve = _REGULARIZERS.get(type(regularizer))
    if shape is None or curve is None or (curve != EUCLIDEAN and shape in (BALL, L1_BALL)):
        return None
    packed = np.zeros((3, max(domain.dim, 4)))
    packed[0, :4] = shape, getattr(domain, "radius", 1), curve, getattr(regularizer, "q", 0)
    packed[1:, : domain.dim] = domain.limits()  # type: ignore[attr-defined]
    return packed


@kernel
def dot(u: Array, v: Array) -> float:
    total = 0.0
    for i in range(len(u)):
        total += u[i] * v[i]
    return total


@kernel
def copy(source: Array, out: Array) -> None:
    for i in range(len(out)):
        out[i] = source[i]


@kernel
def combine(u: Array, factor: float, v: Array, out: Array) -> None:
    """out = u + factor * v."""
    for i in range(len(out)):
        out[i] = u[i] + factor * v[i]


@kernel
def _least(values: Array) -> float:
    # Four chains, since a minimum that respects NaN does not vectorise.
    p = q = r = s = values[-1]
    for i in range(0, len(values) - 3, 4):
        p, q, r, s = min(p, values[i]), min(q, values[i + 1]), min(r, values[i + 2]), min(s, values[i + 3])
    for i in range(len(values) & ~3, len(values)):
        p = min(p, values[i])
    return min(min(p, q), min(r, s))


@kernel
def _soft(z: float, threshold: float) -> float:
    return z - min(max(z, -threshold), threshold)


@kernel
def _fill_simplex(costs: Array, curvature: float, mass: float, w: Array) -> None:
    """Minimise <costs, w> + curvature ||w||^2 / 2 over w >= 0 with this mass, by Michelot's method."""
    best = _least(costs)
    level, members = curvature * mass, -1.0
    while level > 0:
        total, inside = curvature * mass, 0.0
        for i in range(len(w)):
            below = costs[i] - best < level
            total += costs[i] - best if below else 0.0
            inside += 1.0 if below else 0.0
        if inside == members:
            break
        level, members = min(level, total / inside), inside
    total = 0.0
    for i in range(len(w)):
        w[i] = max(level - (costs[i] - best), 0.0) if level > 0 else 1.0 if costs[i] == best else 0.0
        total += w[i]
    for i in range(len(w)):
        w[i] = w[i] / total * mass


@kernel
def _euclidean(geo: Array, slope: Array, curvature: float, l1: float, w: Array, spare: Array) -> None:
    shape, radius = geo[0, SET], geo[0, RADIUS]
    if shape == SIMPLEX:
        _fill_simplex(slope, curvature, 1.0, w)
        return
    step = 1 / curvature
    if shape == BOX:
        for i in range(len(w)):
            pull = _soft(-slope[i], l1)
            w[i] = min(max(pull * step if pull != 0 else 0.0, geo[1, i]), geo[2, i])
        return
    squares, total = 0.0, 0.0
    for i in range(len(w)):
        w[i] = _soft(-slope[i], l1)
        squares += w[i] * w[i]
        total += abs(w[i])
    if total == 0:
        return
    if shape == L1_BALL and total * step > radius:
        for i in range(len(w)):
            spare[i] = -abs(w[i])
        _fill_simplex(spare, curvature, radius, w)
        for i in range(len(w)):
            w[i] = copysign(w[i], -slope[i]) if w[i] > 0 else 0.0
        return
    if shape == BALL:
        step = min(step, radius / sqrt(squares))
    for i in range(len(w)):
        w[i] *= step


@kernel
def _softmax(slope: Array, a: float, w: Array, mirror: Array) -> float:
    best, step, total = _least(slope), 1 / a, 0.0
    for i in range(len(w)):
        mirror[i] = (best - slope[i]) * step
    exponentiate(mirror, w)
    for i in range(len(w)):
        total += w[i]
    shift, share = log(total), 1 / total
    for i in range(len(w)):
        w[i] *= share
        mirror[i] += 1 - shift
    return best - a * shift


@kernel
def _weight(geo: Array, steepness: float) -> float:
    """The weight at which a barrier's derivative is -steepness."""
    if geo[0, REGULARIZER] == ENTROPY:
        return exp(-1 - steepness)
    if steepness <= 0:
        return inf
    q = geo[0, Q]
    return 1 / steepness if q == 0 else (steepness * (1 - q) / q) ** (1 / (q - 1))


@kernel
def derivative(geo: Array, weight: float) -> float:
    """One coordinate of the gradient of R."""
    curve, q = geo[0, REGULARIZER], geo[0, Q]
    if curve == EUCLIDEAN:
        return weight
    if curve == ENTROPY:
        return 1 + log(weight)
    return -1 / weight if curve == LOG_BARRIER else -q / (1 - q) * weight ** (q - 1)


@kernel
def _barrier(geo: Array, slope: Array, a: float, l1: float, w: Array, mirror: Array) -> None:
    if geo[0, SET] == BOX:
        for i in range(len(w)):
            free = _weight(geo, (slope[i] + l1) / a)
            w[i] = min(max(free, geo[1, i]), geo[2, i])
            mirror[i] = -(slope[i] + l1) / a if w[i] == free else derivative(geo, w[i])
        return
    # The mass is convex and falling in the normaliser, so Newton's method rises to the root from below.
    best, normaliser, total = _least(slope), -derivative(geo, 1.0), 1.0
    for _ in range(200):
        total, rate = 0.0, 0.0
        for i in range(len(w)):
            mirror[i] = (best - slope[i]) / a - normaliser
            w[i] = _weight(geo, -mirror[i])
            total += w[i]
            rate -= w[i] / mirror[i]
        if total - 1 < 4e-16:
            break
        normaliser += total * (total ** (1 - geo[0, Q]) - 1) / rate
    for i in range(len(w)):
        w[i] /= total


@kernel
def height(geo: Array, slope: Array, a: float, l1: float, l2: float, w: Array) -> tuple[float, float]:
    """The closed-form objective at w, and the size of its terms."""
    curve, q = geo[0, REGULARIZER], geo[0, Q]
    linear, size, lengths, squares, barrier = 0.0, 0.0, 0.0, 0.0, 0.0
    for i in range(len(w)):
        linear += slope[i] * w[i]
        size += abs(slope[i] * w[i])
        lengths += abs(w[i])
        squares += w[i] * w[i]
    rest = l1 * lengths + (l2 + (a if curve == EUCLIDEAN else 0.0)) * squares / 2
    if a > 0 and curve != EUCLIDEAN:
        for i in range(len(w)):
            if curve == TSALLIS:
                term = (1 / len(w) - w[i] ** q) / (1 - q)
            else:
                term = -log(w[i]) if curve == LOG_BARRIER else w[i] * log(w[i]) if w[i] > 0 else 0.0
            barrier += term
            size += a * (abs(term) + w[i])
    return linear + rest + a * barrier, size + rest


@kernel
def prox(geo: Array, slope: Array, a: float, l1: float, l2: float, w: Array, mirror: Array) -> tuple[float, float]:
    """Write the minimiser and R's gradient there. Returns the minimum, or -inf, and the size of its terms.

    A barrier R (a > 0) needs l2 = 0.
    """
    curve = geo[0, REGULARIZER]
    if curve == EUCLIDEAN or a == 0:
        _euclidean(geo, slope, a + l2, l1, w, mirror)
        copy(w, mirror)
    elif curve == ENTROPY and geo[0, SET] == SIMPLEX:
        least = _softmax(slope, a, w, mirror)
        return least + l1, abs(least) + l1 + 2 * a * log(2.0 * len(w))
    else:
        _barrier(geo, slope, a, l1, w, mirror)
    least, size = height(geo, slope, a, l1, l2, w)
    return (least, size) if size < inf else (-inf, 0.0)


@kernel
def sensitivity(geo: Array, slope: Array, a: float, l1: float, l2: float, w: Array, diagonal: Array, v: Array) -> None:
    """At the minimiser w, minus its Jacobian in the slope is diag(diagonal) - v v'."""
    shape, curve = geo[0, SET], geo[0, REGULARIZER]
    step, total, lengths, pulls = 1 / (a + l2), 0.0, 0.0, 0.0
    for i in range(len(w)):
        if shape in (SIMPLEX, BOX):
            free = w[i] > geo[1, i] and (shape == SIMPLEX or (w[i] < geo[2, i] and (w[i] != 0 or l1 == 0)))
        else:
            free = w[i] != 0 or l1 == 0
        diagonal[i], v[i] = step if free else 0.0, 0.0
        if free and a > 0 and curve != EUCLIDEAN:
            diagonal[i] *= w[i] if curve == ENTROPY else -w[i] / derivative(geo, w[i]) / (1 - geo[0, Q])
        pull = _soft(slope[i], l1)
        lengths += abs(pull)
        pulls += pull * pull
    radius = geo[0, RADIUS]
    if shape == BALL and sqrt(pulls) * step > radius:
        shrunk = radius / sqrt(pulls)
        for i in range(len(w)):
            diagonal[i] *= shrunk / step
            v[i] = w[i] / sqrt(radius * sqrt(pulls)) if radius > 0 else 0.0
    elif shape == SIMPLEX or (shape == L1_BALL and lengths * step > radius):
        for i in range(len(w)):
            diagonal[i] = diagonal[i] if w[i] != 0 else 0.0
            total += diagonal[i]
        for i in range(len(w)):
            v[i] = copysign(diagonal[i], w[i]) / sqrt(total) if total > 0 else 0.0


@kernel
def recentre(geo: Array, w: Array, mirror: Array) -> None:
    """Make `mirror` R's gradient at w. A weight too small for a float keeps its log-weight."""
    for i in range(len(w)):
        if geo[0, REGULARIZER] == EUCLIDEAN or w[i] > 0:
            mirror[i] = derivative(geo, w[i])
        elif geo[0, REGULARIZER] == ENTROPY:
            mirror[i] = min(mirror[i], derivative(geo, 1e-307))
        else:
            mirror[i] = derivative(geo, 1e-100)


@kernel
def tangent_minimum(
    geo: Array, slope: Array, a: float, l1: float, l2: float, w: Array, mirror: Array, work: Array
) -> float:
    """The minimum with R(u) replaced by <mirror, u - w>, less rounding. It gives the residual of bound C."""
    combine(slope, a, mirror, work[0])
    least, size = prox(geo, work[0], 0.0, l1, l2, work[1], work[2])
    return least - a * dot(mirror, w) - ROUNDING * size
