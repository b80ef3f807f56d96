"""A cone program in the units of its own answer.

Solvers stop, regularise and detect infeasibility at fixed thresholds, so they need numbers near 1. Each variable
is given a magnitude, by following the rows outward from w, and each cone is divided by the size of its rows.

A cone has three sides, U, V and X. A power cone and a rotated second-order cone say U^alpha V^(1 - alpha) >= |X|,
and stay the same cone if U and V are scaled apart. An exponential cone's V is its middle row. Any other cone is
all X.

For max(0, 1 - 1e6 w) near w = 1e-6, the program is t >= 1 - 1e6 w and t >= 0. The first row's terms are about 1, so t
gets the magnitude 1, and with w = 1e-6 v the solver sees t >= 1 - v. Magnitudes are powers of four, so nothing is
rounded, except the X side of a power cone.

In the kernels, `values` has shape (entries,), `magnitudes` (columns,), and `sizes`, the size of each cone's sides,
(cones, 3). `theta`, `reference`, `ceiling` and `lengths` have w's shape. Those that Python calls in every round are
handed their arrays, since Numba enters a kernel that allocates nothing sooner.
"""

from math import frexp, inf, ldexp, sqrt
from typing import Any, NamedTuple

import numpy as np

from regretlab.convex.arrays import Array
from regretlab.convex.jit import allocating_subroutine, jit, kernel, spliced, subroutine
from regretlab.convex.vectors import copy
from regretlab.oracles.conic.blocks import U, V, X
from regretlab.oracles.conic.cones import EXP
from regretlab.oracles.conic.stack import Layout, Stack

_UNKNOWN = -1.0  # The magnitude of a variable that has not been given one.
_NEAR = 64.0  # Magnitudes within this factor of each other are left to the solver's own equilibration.
_LEAST = 1e-100  # No unit is smaller, so that their ratios cannot overflow.
_DEEPEST = 64  # More nested atoms than this are given no magnitude.
_STEEPEST = 1e4  # The most by which the scaled objective's largest term may exceed its quadratic ones.


class Units(NamedTuple):
    """A program that is a copy of another, in which x is divided by `magnitudes` and the cost by `cost`.

    Attributes:
        values, theta: The copy's entries, in the stack's order, and its linear term in w.
        lengths: The magnitudes of w.
        other_units: Another plausible unit for each variable, as a multiple of its magnitude.
        linear, quadratic: The sums of the sizes of the original objective's two kinds of term, at those magnitudes.
        scaled: Whether the copy differs from the original at all.
    """

    values: Array
    theta: Array
    magnitudes: Array
    lengths: Array
    other_units: Array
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
    magnitudes, sizes = np.empty(stack.columns), np.empty((len(stack.cones.kinds), 3))
    near, cost, linear, quadratic = _survey(stack.layout, values, theta, reference, ceiling, magnitudes, sizes)
    if near:
        return Units(values, theta, stack.ones, stack.w_ones, stack.ones, 1.0, linear, quadratic, False)
    lengths = magnitudes[stack.w]
    return Units(
        values=_scaled_values(stack.layout, values, magnitudes, sizes, cost),
        theta=theta * lengths / cost,
        magnitudes=magnitudes,
        lengths=lengths,
        other_units=1 / magnitudes,
        cost=cost,
        linear=linear,
        quadratic=quadratic,
        scaled=True,
    )


def as_posed(stack: Stack, values: Array, theta: Array, fitted: Units) -> Units:
    """The program as it is, though `fitted` seemed to suit it better."""
    return Units(
        values=values,
        theta=theta,
        magnitudes=stack.ones,
        lengths=stack.w_ones,
        other_units=fitted.magnitudes,
        cost=1.0,
        linear=0.0,
        quadratic=0.0,
        scaled=False,
    )


def kink_size(stack: Stack, values: Array, w: Array) -> float:
    """The size at w of the terms under the objective's kinks. Their rounding is felt at the full slope."""
    return _kink_size(stack.layout, values, w, np.empty(stack.columns))


@jit
def _survey(
    fields: tuple, values: Array, theta: Array, reference: Array, ceiling: Array, magnitudes: Array, sizes: Array
) -> tuple[bool, float, float, float]:
    """Fill in `magnitudes` and `sizes`. Returns whether all are near 1, and then what `_cost` does."""
    layout = Layout(*fields)
    for j in range(len(magnitudes)):
        magnitudes[j] = _UNKNOWN
    lengths = magnitudes[layout.first : layout.first + len(theta)]
    _find_lengths(layout, values, reference, lengths)
    for j in range(len(lengths)):
        lengths[j] = min(lengths[j], ceiling[j] if ceiling[j] > 0 else inf)
    _propagate(layout, values, magnitudes, 1.0)
    cost, linear, quadratic = _cost(layout, values, theta, magnitudes)
    if not linear + quadratic < inf:
        return True, 1.0, 0.0, 0.0
    if _size_by_cost(layout, values, cost, magnitudes):
        _propagate(layout, values, magnitudes, 1.0)

    near = 1 / _NEAR**2 <= cost <= _NEAR**2
    for j in range(len(magnitudes)):
        magnitudes[j] = _power_of_four(magnitudes[j])
        near = near and _near_one(magnitudes[j])
    _size_cones(layout, values, magnitudes, sizes)
    for index in range(len(sizes)):
        near = near and _near_one(sizes[index, U]) and _near_one(sizes[index, V])
    return near, cost, linear, quadratic


@jit
def _scaled_values(fields: tuple, values: Array, magnitudes: Array, sizes: Array, cost: float) -> Array:
    """The entries, with each column times its magnitude, each row over its side's size, and the cost over its unit."""
    layout = Layout(*fields)
    spans, row, column = layout.spans[0], layout.row, layout.column
    scaled = np.empty(len(values))
    for k in range(spans.A.start, spans.A.stop):
        scaled[k] = values[k] * (magnitudes[column[k]] / sizes[layout.cone[k], layout.side[k]])
    for k in range(spans.b.start, spans.b.stop):
        scaled[k] = values[k] * (1 / sizes[layout.cone[k], layout.side[k]])
    for k in range(spans.c.start, spans.c.stop):
        scaled[k] = values[k] * (magnitudes[column[k]] / cost)
    for k in range(spans.offset.start, spans.offset.stop):
        scaled[k] = values[k] * (1 / cost)
    for k in range(spans.P.start, spans.P.stop):
        scaled[k] = values[k] * (magnitudes[row[k]] * magnitudes[column[k]] / cost)
    return scaled


@kernel
def _kink_size(fields: tuple, values: Array, w: Array, magnitudes: Array) -> float:
    """The sum of |c_j| times the magnitude of x_j, where w has its own size and smooth cones pass none on."""
    layout = Layout(*fields)
    for j in range(len(magnitudes)):
        magnitudes[j] = abs(w[j - layout.first]) if 0 <= j - layout.first < len(w) else _UNKNOWN
    _propagate(layout, values, magnitudes, 0.0)
    c, size = layout.spans[0].c, 0.0
    for k in range(c.start, c.stop):
        size += abs(values[k]) * max(magnitudes[layout.column[k]], 0.0)
    return size


@subroutine
def _near_one(size: float) -> bool:
    return 1 / _NEAR <= size <= _NEAR


@subroutine
def _power_of_four(size: float) -> float:
    """A power of four near the size. Scaling by it, or by its root, rounds nothing."""
    return ldexp(1.0, 2 * (frexp(max(size, _LEAST))[1] // 2)) if 0 < size < inf else 1.0


# The magnitudes of w.


class _Coefficients(NamedTuple):
    """How each coordinate of w enters each group. All have shape (groups, dim).

    A cone is anchored if it has a constant, which gives it a size of its own.

    Attributes:
        anchored: The sum of the coordinate's |coefficients| in anchored cones.
        row_sizes: The sum, over those same entries, of the size of the cone's rows.
        free: The sum of its |coefficients| in other cones, and of the roots of those on P's diagonal.
    """

    anchored: Array
    row_sizes: Array
    free: Array


@spliced
def _find_lengths(layout: Layout, values: Array, reference: Array, lengths: Array) -> None:
    """For each coordinate of w, the largest move that leaves every group's rows about as large as at `reference`.

    In anchored cones that is the rows' size over the coefficient. In the others each coordinate may count as much as
    the largest does. One that nothing limits gets the largest length of all.
    """
    anchored, row_sizes, free = _coefficients(layout, values, reference)
    dim = len(lengths)
    for j in range(dim):
        lengths[j] = inf
    for group in range(layout.groups):
        largest = 0.0
        for j in range(dim):
            largest = max(largest, free[group, j] * reference[j])
        for j in range(dim):
            if anchored[group, j] > 0:
                lengths[j] = min(lengths[j], row_sizes[group, j] / anchored[group, j])
            elif free[group, j] > 0 and largest > 0:
                lengths[j] = min(lengths[j], largest / free[group, j])
    longest = 0.0
    for j in range(dim):
        longest = max(longest, lengths[j] if lengths[j] < inf else reference[j])
    for j in range(dim):
        if lengths[j] < inf:
            lengths[j] = max(lengths[j], reference[j])
        else:
            lengths[j] = longest if longest > 0 else 1.0


@allocating_subroutine
def _coefficients(layout: Layout, values: Array, reference: Array) -> _Coefficients:
    spans, dim = layout.spans[0], len(reference)
    squares = np.zeros(len(layout.cones))  # The sum of the squares of each cone's terms at `reference`.
    constants = np.zeros(len(layout.cones))  # How many constants anchor it.
    for k in range(spans.A.start, spans.A.stop):
        j = layout.column[k] - layout.first
        if 0 <= j < dim:
            squares[layout.cone[k]] += (values[k] * reference[j]) ** 2
    for k in range(spans.b.start, spans.b.stop):
        index = layout.cone[k]
        # A constant on U or V, such as the 1 in t * 1 >= x^2, says nothing of the size of X.
        if values[k] != 0 and (layout.side[k] == X or layout.cones[index].kind == EXP):
            squares[index] += values[k] ** 2
            constants[index] += 1

    shape = layout.groups, dim
    found = _Coefficients(np.zeros(shape), np.zeros(shape), np.zeros(shape))
    for k in range(spans.A.start, spans.A.stop):
        j, group, index = layout.column[k] - layout.first, layout.group[k], layout.cone[k]
        if not 0 <= j < dim or values[k] == 0:
            continue
        if constants[index]:
            cone = layout.cones[index]
            found.row_sizes[group, j] += sqrt(squares[index] / (cone.stop - cone.start))
            found.anchored[group, j] += abs(values[k])
        else:
            found.free[group, j] += abs(values[k])
    for k in range(spans.P.start, spans.P.stop):
        j = layout.column[k] - layout.first
        if 0 <= j < dim and layout.row[k] == layout.column[k]:
            found.free[layout.group[k], j] += sqrt(abs(values[k]))
    return found


# The magnitudes of the other variables, and the sizes of the cones.


@allocating_subroutine
def _propagate(layout: Layout, values: Array, magnitudes: Array, smooth: float) -> None:
    """Fill in the unknown magnitudes: each is what would balance the known terms of a cone that it is in.

    Each pass goes one cone further from w. A magnitude that a power, rotated or exponential cone gives is multiplied
    by `smooth`.
    """
    A = layout.spans[0].A
    sizes, known = np.empty((len(layout.cones), 3)), np.zeros(len(layout.cones))
    found = np.empty(len(magnitudes))
    copy(magnitudes, found)
    stalls = 0
    for _ in range(_DEEPEST):
        _measure_sides(layout, values, magnitudes, sizes, known)
        waiting = progress = False
        for k in range(A.start, A.stop):
            j, index = layout.column[k], layout.cone[k]
            if magnitudes[j] != _UNKNOWN or values[k] == 0:
                continue
            waiting = True
            cone, sides = layout.cones[index], sizes[index]
            if _ready(cone, sides, known[index] > 0, stalls):
                _complete_sides(cone, sides)
                weight = smooth if cone.alpha > 0 or cone.kind == EXP else 1.0
                found[j] = max(found[j], weight * sides[layout.side[k]] / abs(values[k]))
                progress = True
        if not waiting:
            break
        stalls = 0 if progress else stalls + 1
        copy(found, magnitudes)


@subroutine
def _ready(cone: Any, sides: Array, reached: bool, stalls: int) -> bool:
    """Whether a cone may give its variables magnitudes, after `stalls` passes in which none could.

    At first it must be reached from w, with at most one side unknown. Then it need only be reached, and then not that.
    """
    if stalls == 0:
        return reached and (cone.alpha == 0 or (sides[U] > 0) + (sides[V] > 0) + (sides[X] > 0) > 1)
    return reached or stalls > 1


@subroutine
def _measure_sides(layout: Layout, values: Array, magnitudes: Array, sizes: Array, known: Array) -> None:
    """sizes = the root of the sum of the squares of each side's known terms.

    `known`, of shape (cones,), becomes positive for each cone that has a variable of known magnitude.
    """
    spans = layout.spans[0]
    for index in range(len(sizes)):
        for side in range(3):
            sizes[index, side] = 0.0
    for k in range(spans.A.start, spans.A.stop):
        magnitude = magnitudes[layout.column[k]]
        if magnitude != _UNKNOWN and values[k] != 0:
            sizes[layout.cone[k], layout.side[k]] += (values[k] * magnitude) ** 2
            known[layout.cone[k]] = 1.0
    for k in range(spans.b.start, spans.b.stop):
        sizes[layout.cone[k], layout.side[k]] += values[k] ** 2
    for index in range(len(sizes)):
        for side in range(3):
            sizes[index, side] = sqrt(sizes[index, side])


@subroutine
def _complete_sides(cone: Any, sides: Array) -> None:
    """Give each of a cone's three sides a size, from those that have one, so that U^alpha V^(1 - alpha) >= X."""
    u, v, x = sides[U], sides[V], sides[X]
    alpha = cone.alpha
    if not 0 < alpha < 1:  # Its rows can only be scaled together.
        u = v = x = v if cone.kind == EXP and v > 0 else max(u, v, x)
    elif x == 0:
        u, v = u if u > 0 else v, v if v > 0 else u
        x = u**alpha * v ** (1 - alpha)
    elif u > 0 and v > 0:
        growth = max(x / (u**alpha * v ** (1 - alpha)), 1.0)
        u, v = growth * u, growth * v
    elif u > 0:
        v = (x / u**alpha) ** (1 / (1 - alpha))
    elif v > 0:
        u = (x / v ** (1 - alpha)) ** (1 / alpha)
    else:
        u = v = x
    sides[U], sides[V], sides[X] = u, v, x


@spliced
def _size_cones(layout: Layout, values: Array, magnitudes: Array, sizes: Array) -> None:
    """Give each cone's U and V a power of four, and X the size with which the scaled cone is the same cone."""
    _measure_sides(layout, values, magnitudes, sizes, np.zeros(len(sizes)))
    for index in range(len(sizes)):
        cone, sides = layout.cones[index], sizes[index]
        _complete_sides(cone, sides)
        sides[U] = _power_of_four(sides[U])
        sides[V] = _power_of_four(sides[V])
        sides[X] = sides[U] ** cone.alpha * sides[V] ** (1 - cone.alpha) if cone.alpha > 0 else sides[V]


# The objective.


@subroutine
def _cost(layout: Layout, values: Array, theta: Array, magnitudes: Array) -> tuple[float, float, float]:
    """The objective's unit, and the sums of the sizes of its linear and of its quadratic terms."""
    spans, row, column = layout.spans[0], layout.row, layout.column
    linear = steepest = 0.0
    for j in range(len(theta)):
        term = abs(theta[j]) * magnitudes[layout.first + j]
        linear, steepest = linear + term, max(steepest, term)
    for k in range(spans.c.start, spans.c.stop):
        term = abs(values[k]) * max(magnitudes[column[k]], 0.0)
        linear, steepest = linear + term, max(steepest, term)
    quadratic = curvature = 0.0
    for k in range(spans.P.start, spans.P.stop):
        term = abs(values[k]) * max(magnitudes[row[k]], 0.0) * max(magnitudes[column[k]], 0.0)
        quadratic, curvature = quadratic + term, max(curvature, term)
    unit = max(curvature, steepest / _STEEPEST) if curvature > 0 else steepest
    return _power_of_four(unit), linear, quadratic


@subroutine
def _size_by_cost(layout: Layout, values: Array, cost: float, magnitudes: Array) -> bool:
    """Give a variable that no term sizes, as under a row of zeros, the size of its cost. Returns whether any was."""
    spans, column, found = layout.spans[0], layout.column, False
    for k in range(spans.c.start, spans.c.stop):
        if values[k] != 0 and magnitudes[column[k]] <= 0:
            magnitudes[column[k]] = cost / abs(values[k])
            found = True
    for k in range(spans.P.start, spans.P.stop):
        if values[k] != 0 and magnitudes[column[k]] <= 0:
            magnitudes[column[k]] = sqrt(cost / abs(values[k]))
            found = True
    for j in range(len(magnitudes)):
        magnitudes[j] = magnitudes[j] if magnitudes[j] > 0 else _UNKNOWN
    return found
