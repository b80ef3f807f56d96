"""A subproblem with many losses, by a proximal Newton method: FTRL's step and the comparator.

Kinks are smoothed around multipliers that are updated as the method goes (an augmented Lagrangian).
The certificate is that of the true objective.
"""

from math import inf, sqrt
from typing import Any, NamedTuple

import numpy as np

from regretlab.convex.arrays import Array
from regretlab.convex.jit import kernel
from regretlab.convex.losses.links import ABSOLUTE, LOG_WEALTH, SQUARED, link, slopes
from regretlab.convex.vectors import combine, copy, dot, lengths, moments, scaled
from regretlab.oracles.accuracy import ROUNDING, enough, finest, strength, unit
from regretlab.oracles.kernels.active import box_minimum
from regretlab.oracles.kernels.prox import BOX, EUCLIDEAN, REGULARIZER, SET, height, prox, recentre
from regretlab.oracles.kernels.quadratic import model_minimum

WIDEST = 200  # Beyond this dimension a first-order method is faster.
_CHUNK = 128
# Rows of the table with one column a loss. A caller keeps MULTIPLIER between rounds as the warm start.
MULTIPLIER, _CENTRE, _Z, _OLD_Z, _BEND = range(5)


class Packed(NamedTuple):
    """A subproblem of built-in parts: the closed-form objective + scale * (w'Gw/2 + the weighted losses)."""

    geo: Array
    theta: Array
    a: float
    l1: float
    l2: float
    kind: int
    knob: float
    X: Array
    y: Array
    weights: Array
    scale: float
    gram: Array


def workspace(dim: int, rows: int) -> tuple[Array, Array, Array]:
    """Scratch space for up to this many losses."""
    return np.zeros((5, rows)), np.zeros((2, dim, dim)), np.zeros((dim, _CHUNK))


@kernel
def _settled(problem: Packed, w: Array) -> float:
    """The part of the objective that is not a row."""
    total = height(problem.geo, problem.theta, problem.a, problem.l1, problem.l2, w)[0]
    for i in range(len(problem.gram)):
        total += problem.scale / 2 * w[i] * dot(problem.gram[i], w)
    return total


@kernel
def objective(problem: Packed, w: Array) -> float:
    total = 0.0
    for row in range(len(problem.y)):
        total += problem.weights[row] * link(problem.kind, problem.knob, problem.y[row], dot(problem.X[row], w))[0]
    return _settled(problem, w) + problem.scale * total


@kernel
def smoothed(
    kind: int, knob: float, y: float, z: float, centre: float, softness: float
) -> tuple[float, float, float, float]:
    """A smooth loss's value, slope and bend, and how far the minorant of that slope is below the true loss."""
    value, slope, bend = link(kind, knob, y, z)
    if kind < ABSOLUTE:
        return value, slope, bend, 0.0
    low, high = slopes(kind, knob, y)
    free = centre + (z - y) / softness
    slope = min(max(free, low), high)
    below = slope * (z - y)
    return below - softness / 2 * (slope - centre) ** 2, slope, 1 / softness if slope == free else 0.0, value - below


@kernel
def _measure(
    problem: Packed, softness: float, w: Array, table: Array, total: Array, sizes: Array
) -> tuple[float, float]:
    """The smoothed objective and the minorant's slack at w. Writes its slope and the size of that sum."""
    merit, slack = 0.0, 0.0
    for i in range(len(w)):
        total[i], sizes[i] = problem.theta[i], abs(problem.theta[i])
    for k in range(len(problem.gram)):
        for i in range(len(w)):
            term = problem.scale * problem.gram[k, i] * w[k]
            total[i] += term
            sizes[i] += abs(term)
    for row in range(len(problem.y)):
        x, weight = problem.X[row], problem.scale * problem.weights[row]
        z = dot(x, w)
        value, slope, bend, below = smoothed(
            problem.kind, problem.knob, problem.y[row], z, table[_CENTRE, row], softness
        )
        table[_Z, row], table[MULTIPLIER, row], table[_BEND, row] = z, slope, weight * bend
        merit += weight * value
        slack += weight * below
        if slope != 0:
            for i in range(len(w)):
                term = weight * slope * x[i]
                total[i] += term
                sizes[i] += abs(term)
    return merit + _settled(problem, w), slack


@kernel
def _hessian(problem: Packed, table: Array, H: Array, chunk: Array) -> None:
    dim, filled = len(H), 0
    for k in range(dim):
        for i in range(dim):
            H[k, i] = problem.scale * problem.gram[k, i] if len(problem.gram) else 0.0
    for row in range(len(problem.y)):
        if table[_BEND, row] > 0:
            root = sqrt(table[_BEND, row])
            for i in range(dim):
                chunk[i, filled] = root * problem.X[row, i]
            filled += 1
        # Transposed chunks make the inner loop long enough to vectorise.
        if filled == _CHUNK or (filled and row == len(problem.y) - 1):
            for k in range(dim):
                for i in range(k, dim):
                    H[k, i] += dot(chunk[k, :filled], chunk[i])
            filled = 0


@kernel
def _damp(H: Array, sizes: Array, magnitude: float) -> None:
    """Make H definite, in each coordinate's own units. A square of this `magnitude` would bend by sizes^2/magnitude."""
    for k in range(len(H)):
        H[k, k] = max((1 + 1e-12) * H[k, k], 1e-6 * sizes[k] ** 2 / (magnitude + 1e-300))


@kernel
def _line_minimum(problem: Packed, softness: float, table: Array, change: float, curvature: float) -> float:
    """The best fraction of a step that changes the settled part by `change`, with this curvature."""
    low, high, fraction, first = 0.0, 1.0, 0.0, 0.0
    for _ in range(60):
        rate, bends = change + (fraction - 0.5) * curvature, curvature
        for row in range(len(problem.y)):
            start, weight = table[_OLD_Z, row], problem.scale * problem.weights[row]
            move = table[_Z, row] - start
            z = start + fraction * move
            _, slope, bend, _ = smoothed(problem.kind, problem.knob, problem.y[row], z, table[_CENTRE, row], softness)
            rate += weight * slope * move
            bends += weight * bend * move * move
        first = rate if fraction == 0 else first
        if first >= 0 or abs(rate) <= -0.02 * first:
            return fraction
        low, high = (fraction, high) if rate < 0 else (low, fraction)
        fraction -= rate / bends
        if not low < fraction < high:
            fraction = (low + high) / 2 if low > 0 else high / 4
    return low


@kernel
def resting_size(kind: int, knob: float, y: Array, weights: Array) -> float:
    """The losses' size at w = 0, which gives a perfect fit a scale. A logarithm has no unit, and counts as 1."""
    size = 0.0
    for row in range(len(y)):
        size += weights[row] * (link(kind, knob, y[row], 0.0)[0] if kind >= SQUARED else 1.0)
    return size


@kernel
def stationarity(
    geo: Array, total: Array, sizes: Array, a: float, l1: float, l2: float, w: Array, work: Array
) -> tuple[float, float]:
    """How far w is from minimising the closed-form objective with this slope, and the rounding in that."""
    least, size = prox(geo, total, a, l1, l2, work[0], work[1])
    charge = 0.0
    if least == -inf:
        # Along an open direction only a zero slope gives a bound, and a sum is zero only to rounding.
        for i in range(len(w)):
            doubt = 1e-13 * sizes[i]
            work[2, i] = total[i] - min(max(total[i], -doubt), doubt)
            charge += doubt * abs(w[i])
        least, size = prox(geo, work[2], a, l1, l2, work[0], work[1])
    for i in range(len(w)):
        size += sizes[i] * abs(w[i] - work[0, i]) / 4 if least > -inf else 0.0
    here, more = height(geo, total, a, l1, l2, w)
    return max(here - least, 0.0), charge + ROUNDING * max(size, more)


@kernel
def affordable_share(geo: Array, total: Array, l1: float) -> float:
    """The largest share of a slope that l1 outweighs along every open direction, so that the minimum is finite.

    Losses are never negative, so that share of their minorant is one too. It is below them by the rest of their value.
    """
    steepest = 0.0
    for i in range(len(total)):
        steepest = max(steepest, total[i] if geo[1, i] == -inf else 0.0, -total[i] if geo[2, i] == inf else 0.0)
    return (1 - 2 * ROUNDING) * l1 / steepest if steepest > l1 else 1.0


@kernel
def newton(
    problem: Packed, delta: float, warm: Any, start: Array, out: Array, work: Array, space: tuple[Array, Array, Array]
) -> tuple[float, float, int]:
    """Write the best point, its mirror and the minorant's slope to `out`.

    Returns its gap, the gap that would count as exact, and the iterations.
    """
    geo, a, l1, l2, rows = problem.geo, problem.a, problem.l1, problem.l2, len(problem.y)
    table, squares, chunk = space
    w, v, total, sizes, step = work[9], work[10], work[11], work[12], work[13]
    kinked = problem.kind >= ABSOLUTE
    shrinkable = problem.kind != LOG_WEALTH and not len(problem.gram) and lengths(problem.theta)[0] == 0
    copy(start, w)
    spread, labels, at_origin = 0.0, 0.0, resting_size(problem.kind, problem.knob, problem.y, problem.weights)
    for row in range(rows if kinked else 0):
        table[_CENTRE, row] = table[MULTIPLIER, row]
        spread += (abs(dot(problem.X[row], w) - problem.y[row]) + 1e-3 * abs(problem.y[row])) / rows
        labels += problem.scale * problem.weights[row] * abs(problem.y[row])
    spread = spread if spread > 0 else 1.0
    softness = 0.3 * spread / (rows if warm and rows else 1)
    merit, slack = _measure(problem, softness, w, table, total, sizes)
    best, best_rounding, scale, fine, stalls, previous = inf, 0.0, 0.0, 0.0, 0, inf
    for iteration in range(300 if kinked else 100):  # noqa: B007
        if not merit < inf:
            break
        loose, rounding = stationarity(geo, total, sizes, a, l1, l2, w, work)
        share, forgone = 1.0, 0.0
        if loose == inf and shrinkable:
            share = affordable_share(geo, total, l1)
            forgone = (1 - share) * (objective(problem, w) - _settled(problem, w))
            scaled(share, total, step)
            loose, rounding = stationarity(geo, step, sizes, a, l1, l2, w, work)
        rounding += ROUNDING * labels / 8
        gap = share * slack + forgone + loose + rounding
        # Until the slope is nearly affordable, the gap says nothing of the progress made.
        stalls = 0 if gap < 0.7 * best or best == inf or share < 0.99 else stalls + 1
        if gap < best:
            best, best_rounding = gap, rounding
            copy(w, out[0])
            scaled(share, total, out[2])
            recentre(geo, w, out[1])
            pull = strength(a, out[1], w, problem.theta, start) if a > 0 else inf
            scale = unit(rounding / ROUNDING + problem.scale * at_origin, pull, len(w) + rows)
            fine = finest(scale, pull, 0.0)
        floor = 2 * rounding + fine * (1e-14 if a + l2 > 0 and not kinked else 1e-11)
        if gap <= max(delta, floor) or stalls > (2 if best <= 1e-10 * fine + 16 * best_rounding else 40):
            break
        settled = abs(previous - merit) <= 1e-3 * slack + 1e-14 * abs(merit)
        if kinked and (loose + forgone <= 0.1 * slack or settled):
            copy(table[MULTIPLIER], table[_CENTRE, :rows])
            softness = max(0.25 * softness, 1e-3 * spread / rows)
            merit, slack = _measure(problem, softness, w, table, total, sizes)
        _hessian(problem, table, squares[0], chunk)
        if a == 0 and geo[0, SET] == BOX and not (kinked and l2 > 0):
            _damp(squares[0], sizes, problem.scale * at_origin + abs(merit))
            box_minimum(geo, total, l1, l2, w, v, squares, work)
        else:
            model_minimum(geo, total, a, l1, l2, w, v, squares, work)
        predicted = height(geo, total, a, l1, l2, v)[0] - height(geo, total, a, l1, l2, w)[0]
        copy(table[_Z], table[_OLD_Z, :rows])
        previous = merit
        merit, slack = _measure(problem, softness, v, table, total, sizes)
        if not merit <= previous + 0.1 * predicted + 1e-13 * (abs(previous) + moments(sizes, w)[1]):
            combine(v, -1.0, w, step)
            curvature = (l2 + (a if geo[0, REGULARIZER] == EUCLIDEAN else 0.0)) * dot(step, step)
            fraction = _line_minimum(problem, softness, table, _settled(problem, v) - _settled(problem, w), curvature)
            combine(w, fraction, step, v)
            merit, slack = _measure(problem, softness, v, table, total, sizes)
        copy(v, w)
    return best, enough(min(scale, 1.0), best_rounding), iteration
