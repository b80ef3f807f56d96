"""A cone program in the units of its own answer.

Solvers stop, regularise and detect infeasibility at fixed thresholds, so they need numbers near 1. Each variable
is given a magnitude, by following the rows outward from w, and each cone is divided by the size of its rows.

A cone has three sides, U, V and X. A power cone and a rotated second-order cone say U^alpha V^(1 - alpha) >= |X|,
and stay the same cone if U and V are scaled apart. An exponential cone's V is its middle row. Any other cone is
all X.

For max(0, 1 - 1e6 w) near w = 1e-6, the program is t >= 1 - 1e6 w and t >= 0. The first row's terms are about 1, so t
gets the magnitude 1, and with w = 1e-6 v the solver sees t >= 1 - v. Magnitudes are powers of four, so nothing is
rounded, except the X side of a power cone.
"""

from math import frexp, inf, ldexp, sqrt
from typing import NamedTuple

import numpy as np

from regretlab.convex.arrays import Array
from regretlab.convex.jit import jit, kernel
from regretlab.convex.vectors import copy
from regretlab.oracles.conic.blocks import EXP, U, V, X
from regretlab.oracles.conic.stack import Stack

# The rows of `Sides.entries`, the entries of `Sides.ends`, and the columns of `Sides.cones`.
_ROW, _COLUMN, _SIDE, _GROUP = range(4)
_A, _B, _C, _OFFSET, _P, _COLUMNS, _GROUPS = range(7)
_KIND, _ALPHA, _SIZE = range(3)

_UNKNOWN = -1.0
_NEAR = 64.0  # Magnitudes within this factor of each other are left to the solver's own equilibration.
_LEAST = 1e-100  # No unit is smaller, so that their ratios cannot overflow.
_DEEPEST = 64  # More nested atoms than this are given no magnitude.
_STEEPEST = 1e4  # The most by which the scaled objective's largest term may exceed its quadratic ones.


class Units(NamedTuple):
    """A program that is a copy of another, in which x is divided by `magnitudes` and the cost by `cost`.

    Attributes:
        values, theta: The copy's entries, in the stack's order, and its linear term in w.
        lengths: The magnitudes of w.
        rival: Another plausible unit for each variable, as a multiple of its magnitude.
        linear, quadratic: The sums of the sizes of the original objective's two kinds of term, at those magnitudes.
        scaled: Whether the copy differs from the original at all.
    """

    values: Array
    theta: Array
    magnitudes: Array
    lengths: Array
    rival: Array
    cost: float
    linear: float
    quadratic: float
    scaled: bool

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

    No coordinate of w is given a magnitude above its `ceiling`. A program that is near enough is left as it is.
    """
    sizes = np.empty(stack.columns + 3 * len(stack.kinds))
    near, cost, linear, quadratic = _survey(*stack.sides, values, theta, reference, ceiling, sizes)
    if near:
        return Units(values, theta, stack.ones, stack.ones[: stack.dim], stack.ones, 1.0, linear, quadratic, False)
    magnitudes, sides, (row, column, side, _) = sizes[: stack.columns], sizes[stack.columns :], stack.sides.entries
    A, b, c, offset, P = stack.spans.values()
    factors = [
        magnitudes[column[A]] / sides[side[A]],
        1 / sides[side[b]],
        magnitudes[column[c]] / cost,
        np.full(offset.stop - offset.start, 1 / cost),
        magnitudes[row[P]] * magnitudes[column[P]] / cost,
    ]
    lengths, scaled = magnitudes[stack.first : stack.first + stack.dim], values * np.concatenate(factors)
    return Units(scaled, theta * lengths / cost, magnitudes, lengths, 1 / magnitudes, cost, linear, quadratic, True)


def as_posed(stack: Stack, values: Array, theta: Array, fitted: Units) -> Units:
    """The program as it is, though `fitted` seemed to suit it better."""
    return Units(values, theta, stack.ones, stack.ones[: stack.dim], fitted.magnitudes, 1.0, 0.0, 0.0, False)


def kink_size(stack: Stack, values: Array, w: Array) -> float:
    """The size at w of the terms under the objective's kinks. Their rounding is felt at the full slope."""
    return _kink_size(*stack.sides, values, w)


@jit
def _lengths(
    entries: Array, ends: Array, first: int, cones: Array, values: Array, reference: Array, out: Array
) -> None:
    """For each coordinate of w, the largest move that leaves every group's rows about as large as at `reference`.

    A row with a constant has a size of its own. Among the rest, each coordinate may count as much as the largest.
    """
    dim, squares, anchored = len(reference), np.zeros(len(cones)), np.zeros(len(cones))
    for k in range(ends[_B]):
        j, cone = entries[_COLUMN, k] - first, entries[_SIDE, k] // 3
        if k < ends[_A]:
            squares[cone] += (values[k] * reference[j]) ** 2 if 0 <= j < dim else 0.0
        elif values[k] != 0 and (entries[_SIDE, k] % 3 == X or cones[cone, _KIND] == EXP):
            squares[cone], anchored[cone] = squares[cone] + values[k] ** 2, 1.0
    # For each group and coordinate: the sizes of its anchored rows, its coefficients there, and its other coefficients.
    cells = ends[_GROUPS] * dim
    rows, tied, free = np.zeros(cells), np.zeros(cells), np.zeros(cells)
    for k in range(len(values)):
        j, cone = entries[_COLUMN, k] - first, entries[_SIDE, k] // 3
        if not 0 <= j < dim or values[k] == 0:
            continue
        cell = entries[_GROUP, k] * dim + j
        if k < ends[_A] and anchored[cone]:
            rows[cell] += sqrt(squares[cone] / cones[cone, _SIZE])
            tied[cell] += abs(values[k])
        elif k < ends[_A] or (k >= ends[_OFFSET] and entries[_ROW, k] == entries[_COLUMN, k]):
            free[cell] += abs(values[k]) if k < ends[_A] else sqrt(abs(values[k]))
    for j in range(dim):
        out[j] = inf
    for start in range(0, cells, dim):
        largest = 0.0
        for j in range(dim):
            largest = max(largest, free[start + j] * reference[j])
        for j in range(dim):
            if tied[start + j] > 0:
                out[j] = min(out[j], rows[start + j] / tied[start + j])
            elif free[start + j] > 0 and largest > 0:
                out[j] = min(out[j], largest / free[start + j])
    usual = 0.0
    for j in range(dim):
        usual = max(usual, out[j] if out[j] < inf else reference[j])
    for j in range(dim):
        out[j] = max(out[j], reference[j]) if out[j] < inf else usual if usual > 0 else 1.0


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
    """The root of the sum of the squares of each side's known terms. Marks each cone that has a known variable."""
    for side in range(len(sizes)):
        sizes[side] = 0.0
    for k in range(ends[_B]):
        magnitude = magnitudes[entries[_COLUMN, k]] if k < ends[_A] else 1.0
        if magnitude != _UNKNOWN and values[k] != 0:
            sizes[entries[_SIDE, k]] += (values[k] * magnitude) ** 2
            reached[entries[_SIDE, k] // 3] += k < ends[_A]
    for side in range(len(sizes)):
        sizes[side] = sqrt(sizes[side])


@jit
def _spread(entries: Array, ends: Array, cones: Array, values: Array, magnitudes: Array, smooth: float) -> None:
    """Fill in the unknown magnitudes: each is what would balance the known terms of a cone that it is in.

    One that a power, rotated or exponential cone defines is multiplied by `smooth`.
    """
    sizes, reached, found = np.zeros(3 * len(cones)), np.zeros(len(cones)), np.zeros(len(magnitudes))
    copy(magnitudes, found)
    guessing = 0  # At 1 a cone may have two unknown sides, and at 2 it need not be reached from w.
    for _ in range(_DEEPEST):
        _measure(entries, ends, values, magnitudes, sizes, reached)
        waiting = progress = False
        for k in range(ends[_A]):
            j, cone = entries[_COLUMN, k], entries[_SIDE, k] // 3
            if magnitudes[j] != _UNKNOWN or values[k] == 0:
                continue
            waiting, kind, alpha = True, cones[cone, _KIND], cones[cone, _ALPHA]
            own = sizes[3 * cone : 3 * cone + 3]
            determined = alpha == 0 or (own[U] > 0) + (own[V] > 0) + (own[X] > 0) > 1
            if (reached[cone] > 0 and (determined or guessing > 0)) or guessing > 1:
                _complete(kind, alpha, own)
                weight = smooth if alpha > 0 or kind == EXP else 1.0
                found[j], progress = max(found[j], weight * sizes[entries[_SIDE, k]] / abs(values[k])), True
        if not waiting:
            break
        guessing = 0 if progress else guessing + 1
        copy(found, magnitudes)


@jit
def _kink_size(entries: Array, ends: Array, first: int, cones: Array, values: Array, w: Array) -> float:
    magnitudes, size = np.zeros(ends[_COLUMNS]), 0.0
    for j in range(len(magnitudes)):
        magnitudes[j] = abs(w[j - first]) if 0 <= j - first < len(w) else _UNKNOWN
    _spread(entries, ends, cones, values, magnitudes, 0.0)
    for k in range(ends[_B], ends[_C]):
        size += abs(values[k]) * max(magnitudes[entries[_COLUMN, k]], 0.0)
    return size


@kernel
def _power_of_four(size: float) -> float:
    """Scaling by this, or by its root, rounds nothing."""
    return ldexp(1.0, 2 * (frexp(max(size, _LEAST))[1] // 2)) if 0 < size < inf else 1.0


@kernel
def _cost(
    entries: Array, ends: Array, first: int, values: Array, theta: Array, magnitudes: Array
) -> tuple[float, float, float]:
    """The objective's unit, and the sums of the sizes of its linear and of its quadratic terms."""
    linear = quadratic = steepest = curvature = 0.0
    for j in range(len(theta)):
        term = abs(theta[j]) * magnitudes[first + j]
        linear, steepest = linear + term, max(steepest, term)
    for k in range(ends[_B], ends[_C]):
        term = abs(values[k]) * max(magnitudes[entries[_COLUMN, k]], 0.0)
        linear, steepest = linear + term, max(steepest, term)
    for k in range(ends[_OFFSET], ends[_P]):
        term = abs(values[k]) * max(magnitudes[entries[_ROW, k]], 0.0) * max(magnitudes[entries[_COLUMN, k]], 0.0)
        quadratic, curvature = quadratic + term, max(curvature, term)
    return _power_of_four(max(curvature, steepest / _STEEPEST) if curvature > 0 else steepest), linear, quadratic


@kernel
def _size_by_cost(entries: Array, ends: Array, values: Array, cost: float, magnitudes: Array) -> bool:
    """Give a variable that no term sizes, as under a row of zeros, the size of its cost. Returns whether any was."""
    found = False
    for k in range(ends[_B], ends[_P]):
        j = entries[_COLUMN, k]
        if values[k] != 0 and not ends[_C] <= k < ends[_OFFSET] and magnitudes[j] <= 0:
            magnitudes[j], found = cost / abs(values[k]) if k < ends[_C] else sqrt(cost / abs(values[k])), True
    for j in range(len(magnitudes)):
        magnitudes[j] = magnitudes[j] if magnitudes[j] > 0 else _UNKNOWN
    return found


@jit
def _survey(
    entries: Array,
    ends: Array,
    first: int,
    cones: Array,
    values: Array,
    theta: Array,
    reference: Array,
    ceiling: Array,
    out: Array,
) -> tuple[bool, float, float, float]:
    """Write each column's magnitude, and then the size of each cone's sides, to `out`.

    Returns whether all are near 1, and what `_cost` does.
    """
    magnitudes, sizes = out[: ends[_COLUMNS]], out[ends[_COLUMNS] :]
    for j in range(len(magnitudes)):
        magnitudes[j] = _UNKNOWN
    _lengths(entries, ends, first, cones, values, reference, magnitudes[first : first + len(theta)])
    for j in range(len(theta)):
        magnitudes[first + j] = min(magnitudes[first + j], ceiling[j] if ceiling[j] > 0 else inf)
    _spread(entries, ends, cones, values, magnitudes, 1.0)
    cost, linear, quadratic = _cost(entries, ends, first, values, theta, magnitudes)
    if not linear + quadratic < inf:
        return True, 1.0, 0.0, 0.0
    if _size_by_cost(entries, ends, values, cost, magnitudes):
        _spread(entries, ends, cones, values, magnitudes, 1.0)

    near = 1 / _NEAR**2 <= cost <= _NEAR**2
    for j in range(len(magnitudes)):
        magnitudes[j] = _power_of_four(magnitudes[j])
        near = near and 1 / _NEAR <= magnitudes[j] <= _NEAR
    _measure(entries, ends, values, magnitudes, sizes, np.zeros(len(cones)))
    for cone in range(len(cones)):
        own, alpha = sizes[3 * cone : 3 * cone + 3], cones[cone, _ALPHA]
        _complete(cones[cone, _KIND], alpha, own)
        own[U], own[V] = _power_of_four(own[U]), _power_of_four(own[V])
        own[X] = own[U] ** alpha * own[V] ** (1 - alpha) if alpha > 0 else own[V]
        near = near and 1 / _NEAR <= own[U] <= _NEAR and 1 / _NEAR <= own[V] <= _NEAR
    return near, cost, linear, quadratic
