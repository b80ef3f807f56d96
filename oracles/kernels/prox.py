"""The closed-form part of every subproblem:

    minimise <slope, w> + a R(w) + l1 ||w||_1 + l2 ||w||^2 / 2 over a simple set.

Both routes bound the rest of the objective below by an affine function and finish here, so this
minimum is the lower bound behind every certificate.
"""

from functools import lru_cache
from math import copysign, exp, inf, log, nan, sqrt

import numpy as np

from regretlab.convex.arrays import Array
from regretlab.convex.jit import kernel, summing
from regretlab.convex.regularizers import BaseRegularizer, Entropy, Euclidean, LogBarrier, Tsallis
from regretlab.convex.sets import Ball, Box, L1Ball, Set, Simplex
from regretlab.convex.vectors import combine, copy, dot, exponentiate, least, lengths, moments
from regretlab.oracles.accuracy import ROUNDING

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
def _soft(z: float, threshold: float) -> float:
    return z - min(max(z, -threshold), threshold)


@summing
def _below(costs: Array, best: float, level: float) -> tuple[float, float]:
    """How many costs are within `level` of the best, and their total excess."""
    members = total = 0.0
    for i in range(len(costs)):
        excess = costs[i] - best
        members += 1.0 if excess < level else 0.0
        total += excess if excess < level else 0.0
    return members, total


@kernel
def _fill_simplex(costs: Array, curvature: float, mass: float, w: Array) -> None:
    """Minimise <costs, w> + curvature ||w||^2 / 2 over w >= 0 with this mass, by Michelot's method."""
    best, level, members = least(costs), curvature * mass, -1.0
    while level > 0:
        inside, total = _below(costs, best, level)
        if inside == members:
            break
        level, members = min(level, (curvature * mass + total) / inside), inside
    for i in range(len(w)):
        w[i] = max(level - (costs[i] - best), 0.0) if level > 0 else 1.0 if costs[i] == best else 0.0
    total = lengths(w)[0]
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
    for i in range(len(w)):
        w[i] = _soft(-slope[i], l1)
    total, squares = lengths(w)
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
        step = min(step, radius / sqrt(squares)) if squares < inf else nan  # An overflow must not pass for w = 0.
    for i in range(len(w)):
        w[i] *= step


@kernel
def _softmax(slope: Array, a: float, w: Array, mirror: Array) -> float:
    best, step = least(slope), 1 / a
    for i in range(len(w)):
        mirror[i] = (best - slope[i]) * step
    exponentiate(mirror, w)
    total = lengths(w)[0]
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
    best, normaliser, total = least(slope), -derivative(geo, 1.0), 1.0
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
    linear, size, mass, squares = moments(slope, w)
    barrier = 0.0
    rest = l1 * mass + (l2 + (a if curve == EUCLIDEAN else 0.0)) * squares / 2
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
        lowest = _softmax(slope, a, w, mirror)
        return lowest + l1, abs(lowest) + l1 + 2 * a * log(2.0 * len(w))
    else:
        _barrier(geo, slope, a, l1, w, mirror)
    lowest, size = height(geo, slope, a, l1, l2, w)
    return (lowest, size) if size < inf else (-inf, 0.0)


@kernel
def sensitivity(geo: Array, slope: Array, a: float, l1: float, l2: float, w: Array, diagonal: Array, v: Array) -> None:
    """At the minimiser w, minus its Jacobian in the slope is diag(diagonal) - v v'."""
    shape, curve = geo[0, SET], geo[0, REGULARIZER]
    step, radius = 1 / (a + l2), geo[0, RADIUS]
    for i in range(len(w)):
        v[i] = _soft(slope[i], l1)
    mass, squares = lengths(v)
    on_ball = shape == BALL and sqrt(squares) * step > radius
    on_face = shape == SIMPLEX or (shape == L1_BALL and mass * step > radius)
    step = radius / sqrt(squares) if on_ball else step
    normal = 1 / sqrt(radius * sqrt(squares)) if on_ball and radius > 0 else 0.0
    for i in range(len(w)):
        walled = (shape == BOX) & ((w[i] <= geo[1, i]) | (w[i] >= geo[2, i]))
        diagonal[i], v[i] = 0.0 if walled | ((w[i] == 0) & (on_face | (l1 > 0))) else step, normal * w[i]
    for i in range(len(w) if a > 0 and curve != EUCLIDEAN else 0):
        diagonal[i] *= w[i] if curve == ENTROPY else -w[i] / derivative(geo, w[i]) / (1 - geo[0, Q])
    total = lengths(diagonal)[0]
    if on_face and total > 0:
        for i in range(len(w)):
            v[i] = copysign(diagonal[i], w[i]) / sqrt(total)


@kernel
def recentre(geo: Array, w: Array, mirror: Array) -> None:
    """Make `mirror` R's gradient at w. A weight too small for a float keeps its log-weight."""
    for i in range(len(w)):
        if geo[0, REGULARIZER] == EUCLIDEAN or w[i] > 0:
            mirror[i] = derivative(geo, w[i])
        elif geo[0, REGULARIZER] == ENTROPY:
            mirror[i] = min(mirror[i], derivative(geo, 1e-307))
        else:
            mirror[i] = derivative(geo, 1e-100)  # Finite, so that a later step can move it.


@kernel
def tangent_minimum(
    geo: Array, slope: Array, a: float, l1: float, l2: float, w: Array, mirror: Array, work: Array
) -> float:
    """The minimum with R(u) replaced by <mirror, u - w>, less rounding. It gives the residual of bound C."""
    if geo[0, REGULARIZER] > ENTROPY and least(w) <= 0:
        return -inf  # R has no tangent there, and `mirror` is only a stand-in.
    combine(slope, a, mirror, work[0])
    lowest, size = prox(geo, work[0], 0.0, l1, l2, work[1], work[2])
    return lowest - a * dot(mirror, w) - ROUNDING * size
