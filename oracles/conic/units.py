"""A cone program in the units of its own answer.

Solvers stop, regularise and detect infeasibility at fixed thresholds, so they need numbers near 1. Each variable
is given a magnitude, by following the rows outward from w, and each cone is divided by the size of its rows.

A cone has three sides, U, V and X. A power cone and a rotated second-order cone say U^alpha V^(1 - alpha) >= |X|,
and stay the same cone if U and V are scaled apart. An exponential cone's V is its middle row. Any other cone is
all X.
"""

from math import frexp, inf, ldexp, sqrt
from typing import NamedTuple

import numpy as np

from regretlab.convex.arrays import Array
from regretlab.convex.jit import jit, kernel
from regretlab.oracles.conic.blocks import EXP, U, V, X
from regretlab.oracles.conic.stack import Stack

_NEAR = 64.0  # Magnitudes within this factor of each other are left to the solver's own equilibration.
_LEAST = 1e-100  # No unit is smaller, so that their ratios cannot overflow.
_DEEPEST = 64  # More nested atoms than this are given no magnitude.
_STEEPEST = 1e4  # The most by which the scaled objective's largest term may exceed its quadratic ones.


class Units(NamedTuple):
    """A program that is an exact copy of another, in which x is divided by `magnitudes` and the cost by `cost`.

    Attributes:
        values, theta: The copy's entries, in the stack's order, and its linear term in w.
        lengths: The magnitudes of w.
        rival: Another plausible unit for each variable, as a multiple of its magnitude.
        linear, quadratic: The sums of the sizes of the original objective's two kinds of term, at those magnitudes.
    """

    values: Array
    theta: Array
    magnitudes: Array
    lengths: Array
    rival: Array
    cost: float
    linear: float
    quadratic: float

    @property
    def size(self) -> float:
        return self.linear + self.quadratic

    @property
    def depth(self) -> float:
        """About how far the objective can fall from the origin before its quadratic terms turn it."""
        return self.linear * min(1.0, self.linear / self.quadratic) if self.quadratic else self.linear

    def resembles(self, other: "Units") -> bool:
        """Whether a solver would find the two programs about as hard."""
        ratios = np.append(self.magnitudes / other.magnitudes, sqrt(self.cost / other.cost))
        return bool(ratios.min() >= 1 / _NEAR and ratios.max() <= _NEAR)


def units_near(stack: Stack, values: Array, theta: Array, reference: Array, ceiling: Array) -> Units:
    """The program scaled for an answer of about the size of `reference`. For zero, the constants decide.

    No coordinate of w is given a magnitude above its `ceiling`.
    """
    scaled, pull, magnitudes = values.copy(), theta.copy(), np.empty(stack.columns)
    cost, linear, quadratic = _rescale(*stack.sides, reference, ceiling, scaled, pull, magnitudes)
    lengths = magnitudes[stack.first : stack.first + stack.dim]
    return Units(scaled, pull, magnitudes, lengths, 1 / magnitudes, cost, linear, quadratic)


def as_posed(stack: Stack, values: Array, theta: Array, fitted: Units) -> Units:
    """The program as it is, though `fitted` seemed to suit it better."""
    return Units(values, theta, np.ones(stack.columns), np.ones(stack.dim), fitted.magnitudes, 1.0, 0.0, 0.0)


def kink_size(stack: Stack, values: Array, w: Array) -> float:
    """The size at w of the terms under the objective's kinks. Their rounding is felt at the full slope."""
    return _kink_size(*stack.sides, values, w)


@jit
def _lengths(entries: Array, ends: Array, first: int, values: Array, reference: Array, sides: Array) -> Array:
    """For each coordinate of w, the largest move that leaves every block's rows about as large as at `reference`."""
    dim, (columns, side, owner) = len(reference), (entries[1], entries[2], entries[3])
    squares, anchored = np.zeros(len(sides)), np.zeros(len(sides), np.bool_)
    for k in range(ends[1]):
        j, cone = columns[k] - first, side[k] // 3
        if k >= ends[0] and values[k] != 0 and (side[k] % 3 == X or sides[cone, 0] == EXP):
            squares[cone], anchored[cone] = squares[cone] + values[k] ** 2, True
        elif k < ends[0] and 0 <= j < dim:
            squares[cone] += (values[k] * reference[j]) ** 2
    # For each block and coordinate: the rows with a constant and its coefficients there, then its other coefficients.
    sums = np.zeros((owner.max() + 1, 3, dim))
    for k in range(len(values)):
        j = columns[k] - first
        if not 0 <= j < dim or values[k] == 0:
            continue
        if k < ends[0] and anchored[side[k] // 3]:
            sums[owner[k], 0, j] += sqrt(squares[side[k] // 3] / sides[side[k] // 3, 2])
            sums[owner[k], 1, j] += abs(values[k])
        elif k < ends[0] or (k >= ends[3] and entries[0, k] == columns[k]):
            sums[owner[k], 2, j] += abs(values[k]) if k < ends[0] else sqrt(abs(values[k]))
    lengths = np.full(dim, inf)
    for block in sums:
        largest = 0.0
        for j in range(dim):
            largest = max(largest, block[2, j] * reference[j])
        for j in range(dim):
            if block[1, j] > 0:
                lengths[j] = min(lengths[j], block[0, j] / block[1, j])
            elif block[2, j] > 0 and largest > 0:
                lengths[j] = min(lengths[j], largest / block[2, j])
    usual = 0.0
    for j in range(dim):
        usual = max(usual, lengths[j] if lengths[j] < inf else reference[j])
    for j in range(dim):
        lengths[j] = max(lengths[j], reference[j]) if lengths[j] < inf else usual if usual > 0 else 1.0
    return lengths


@kernel
def _complete(kind: float, alpha: float, sizes: Array) -> None:
    """Give each of a cone's three sides a size, from those that have one."""
    u, v, x = sizes[U], sizes[V], sizes[X]
    if not 0 < alpha < 1:
        u = v = x = v if kind == EXP and v > 0 else max(u, v, x)
    elif x == 0:
        u, v = u if u > 0 else v, v if v > 0 else u
        x = u**alpha * v ** (1 - alpha)
    elif u > 0 and v > 0:
        growth = max(x / (u**alpha * v ** (1 - alpha)), 1.0)
        u, v = growth * u, growth * v
    elif u > 0:
        v = (x / u**alpha) ** (1 / (1 - alpha))
    else:
        u, v = ((x / v ** (1 - alpha)) ** (1 / alpha), v) if v > 0 else (x, x)
    sizes[U], sizes[V], sizes[X] = u, v, x


@kernel
def _measure(entries: Array, ends: Array, values: Array, magnitudes: Array, sizes: Array, reached: Array) -> None:
    """The root of the sum of the squares of each side's known terms, and whether each cone has a known variable."""
    for k in range(len(sizes)):
        sizes[k] = 0.0
    for k in range(ends[1]):
        magnitude = magnitudes[entries[1, k]] if k < ends[0] else 1.0
        if magnitude >= 0 and values[k] != 0:
            sizes[entries[2, k]] += (values[k] * magnitude) ** 2
            reached[entries[2, k] // 3] |= k < ends[0]
    for k in range(len(sizes)):
        sizes[k] = sqrt(sizes[k])


@jit
def _spread(entries: Array, ends: Array, sides: Array, values: Array, magnitudes: Array, kinks: bool) -> None:
    """Fill in the magnitudes that are negative: each is what would balance the known terms of a cone that it is in.

    With `kinks`, a variable that a smooth cone defines gets 0.
    """
    sizes, reached, found = np.empty(3 * len(sides)), np.zeros(len(sides), np.bool_), magnitudes.copy()
    guessing = 0  # At 1 a cone may have two unknown sides, and at 2 it need not be reached from w.
    for _ in range(_DEEPEST):
        _measure(entries, ends, values, magnitudes, sizes, reached)
        waiting = progress = False
        for k in range(ends[0]):
            j, cone = entries[1, k], entries[2, k] // 3
            if magnitudes[j] >= 0 or values[k] == 0:
                continue
            waiting, kind, alpha = True, sides[cone, 0], sides[cone, 1]
            own = sizes[3 * cone : 3 * cone + 3]
            determined = alpha == 0 or (own[U] > 0) + (own[V] > 0) + (own[X] > 0) > 1
            if (reached[cone] and (determined or guessing > 0)) or guessing > 1:
                _complete(kind, alpha, own)
                smooth = kinks and (alpha > 0 or kind == EXP)
                found[j], progress = max(found[j], 0.0 if smooth else sizes[entries[2, k]] / abs(values[k])), True
        if not waiting:
            break
        guessing = 0 if progress else guessing + 1
        for j in range(len(found)):
            magnitudes[j] = found[j]


@jit
def _kink_size(entries: Array, ends: Array, first: int, sides: Array, values: Array, w: Array) -> float:
    magnitudes = np.full(ends[5], -1.0)
    for j in range(len(w)):
        magnitudes[first + j] = abs(w[j])
    _spread(entries, ends, sides, values, magnitudes, np.bool_(True))
    size = 0.0
    for k in range(ends[1], ends[2]):
        size += abs(values[k]) * max(magnitudes[entries[1, k]], 0.0)
    return size


@kernel
def _power_of_four(size: float) -> float:
    """Scaling by this, or by its root, rounds nothing."""
    return ldexp(1.0, 2 * (frexp(max(size, _LEAST))[1] // 2)) if 0 < size < inf else 1.0


@jit
def _rescale(
    entries: Array,
    ends: Array,
    first: int,
    sides: Array,
    reference: Array,
    ceiling: Array,
    values: Array,
    theta: Array,
    magnitudes: Array,
) -> tuple[float, float, float]:
    """Scale `values` and `theta` in place, and write the magnitudes. Returns the last three fields of `Units`."""
    dim, lengths = len(theta), _lengths(entries, ends, first, values, reference, sides)
    for j in range(dim):
        lengths[j] = min(lengths[j], ceiling[j]) if ceiling[j] > 0 else lengths[j]
    for j in range(len(magnitudes)):
        magnitudes[j] = lengths[j - first] if 0 <= j - first < dim else -1.0
    _spread(entries, ends, sides, values, magnitudes, np.bool_(False))

    linear = quadratic = steepest = curvature = 0.0
    for j in range(dim):
        linear, steepest = linear + abs(theta[j]) * lengths[j], max(steepest, abs(theta[j]) * lengths[j])
    for k in range(ends[1], ends[2]):
        term = abs(values[k]) * max(magnitudes[entries[1, k]], 0.0)
        linear, steepest = linear + term, max(steepest, term)
    for k in range(ends[3], ends[4]):
        term = abs(values[k]) * max(magnitudes[entries[0, k]], 0.0) * max(magnitudes[entries[1, k]], 0.0)
        quadratic, curvature = quadratic + term, max(curvature, term)
    cost = _power_of_four(max(curvature, steepest / _STEEPEST) if curvature > 0 else steepest)

    # A variable that no term sizes, as under a row of zeros, takes its size from its cost.
    unsized = False
    for k in range(ends[1], ends[4]):
        j = entries[1, k]
        if magnitudes[j] <= 0 and values[k] != 0 and not ends[2] <= k < ends[3]:
            magnitudes[j], unsized = (cost / abs(values[k])) ** (1.0 if k < ends[2] else 0.5), True
    if unsized:
        for j in range(len(magnitudes)):
            magnitudes[j] = magnitudes[j] if magnitudes[j] > 0 else -1.0
        _spread(entries, ends, sides, values, magnitudes, np.bool_(False))

    sizes, near = np.empty(3 * len(sides)), 1 / _NEAR**2 <= cost <= _NEAR**2
    for j in range(len(magnitudes)):
        magnitudes[j] = _power_of_four(magnitudes[j])
        near = near and 1 / _NEAR <= magnitudes[j] <= _NEAR
    _measure(entries, ends, values, magnitudes, sizes, np.zeros(len(sides), np.bool_))
    for cone in range(len(sides)):
        own, alpha = sizes[3 * cone : 3 * cone + 3], sides[cone, 1]
        _complete(sides[cone, 0], alpha, own)
        own[U], own[V] = _power_of_four(own[U]), _power_of_four(own[V])
        own[X] = own[U] ** alpha * own[V] ** (1 - alpha) if alpha > 0 else own[V]
        near = near and 1 / _NEAR <= own[U] <= _NEAR and 1 / _NEAR <= own[V] <= _NEAR
    overflows = not linear + quadratic < inf
    if near or overflows:
        for j in range(len(magnitudes)):
            magnitudes[j] = 1.0
        return (1.0, 0.0, 0.0) if overflows else (1.0, linear, quadratic)

    for k in range(len(values)):
        if k < ends[0] or ends[1] <= k < ends[2] or k >= ends[3]:
            values[k] *= magnitudes[entries[1, k]]
        values[k] *= magnitudes[entries[0, k]] if k >= ends[3] else 1.0
        values[k] /= sizes[entries[2, k]] if k < ends[1] else cost
    for j in range(dim):
        theta[j] *= magnitudes[first + j] / cost
    return cost, linear, quadratic
