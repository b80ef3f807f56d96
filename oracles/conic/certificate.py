"""The conic certificate: a lower bound on a subproblem's minimum from a solver's answer, by weak duality.

**What is minimised.** A subproblem is the least f(w) + h(w). The part h, which usually holds the set and a built-in
regularizer, has a closed-form minimum when any linear term is added to it. The rest, f, is in cone form, with
auxiliary variables v such as the one that bounds a hinge from above:

    f(w) = theta'w + min over v of   u'Pu/2 + c'u + offset,   where u = (v, w) and b - Au is in the cone K.

This file finds an affine minorant, f(w) >= constant + slope'w for every w. The caller then has the lower bound
constant + min over w of (slope'w + h(w)), and the gap of a feasible point is its objective less that.

**Why the bound is valid.** Take any vector x, and any y in the dual cone K*, which holds the y with y'z >= 0 for all
z in K. At every feasible u, y'(b - Au) >= 0, and (u - x)'P(u - x)/2 >= 0 since P is semidefinite. Subtract both from
the objective:

    objective at u  >=  (offset - b'y - x'Px/2) + g'u,      where g = c + Px + A'y + (0, theta).

If g is zero on v, the right side is an affine function of w alone, and so it is below f. Nothing here needs x and y
to be optimal, so no solver's status or tolerance is read. A poor answer only gives a loose bound.

**What the repair does.** A solver's primal x and dual y leave g on v, the *residual*, small but not zero, and y may be
just outside K*. As v is unbounded, any residual makes the bound worthless. So y is first pushed strictly inside K*.
Then x and y take the least move that cancels the residual, as in an affine-scaling interior-point method:

    solve (A'HA + P/s) d = -residual,   then   y += t HAd   and   x += t d/s,

which adds t (A'HA + P/s) d to the residual, and so multiplies it by 1 - t. Here A and P keep only the columns of v.
s is the scale of g's terms, and t is 1 unless y would leave K*. H is a positive definite matrix that lets y move little
toward the boundary of K* and freely along it. For y >= 0 it is diagonal, and small where y is; for an equality, whose
y is free, it is 1. These choices affect only how tight the bound is. Steps are repeated until the residual is no more
than rounding. To call that zero is the one inexact step of the argument: the bound is lowered by what the residual
would cost if v were as large as the solver's.

Where there is no h to absorb a slope, f is the whole objective. The residual is then all of g, the repair uses every
column, and the constant alone is the bound.
"""

from math import inf
from typing import Any, NamedTuple

import numpy as np

from regretlab.convex.arrays import Array
from regretlab.convex.jit import allocating_subroutine, jit, spliced, subroutine
from regretlab.convex.vectors import add, combine, copy, dot
from regretlab.oracles.conic.cones import apply_metric, inside, push_inward, scaling_point
from regretlab.oracles.conic.envelope import Envelope, add_entry, cholesky_solve, zero_envelope

#: The two parts of f: all but the regularizer R, and R if it is not in h. Each gets a minorant, and their sum is f's.
#: They share no auxiliary variable. They are kept apart because bound C needs a minorant of the objective without R.
REST, REGULARIZER = 0, 1

_MOST_PASSES = 40  # One full step cancels the residual. Only steps that the cone cuts short need many.
_STRICT_PASSES = 30  # For this many, R's columns must balance too. An ill-conditioned R can need most of them.
_TINY = 1e-300  # Keeps a scale that is divided by above zero.

# When a residual counts as zero.
_SUM_ROUNDING = 4e-15  # The error of a sum, as a share of its terms' sizes: about 18 units in the last place.
_LAST_PLACE = 1e-16  # The share of a number that is lost when it is rounded once.

# The first push inside K*.
_FIRST_PUSH = 0.01  # As a share of the largest residual: room to move, at little cost to the bound.
_PUSH_GROWTH = 4  # Each push that leaves y outside is followed by one this many times longer.

# A step of the repair.
_REACH = 100  # It is expected to move y by less than this many times the largest residual.
_TO_BOUNDARY = 0.9  # It goes at most this share of the way to the boundary, so that the next has room.
_SECOND_LENGTH = 0.85  # The t to try after 1. It fits if the full step ends on the boundary.
_SHORTEST_LENGTH = 1e-6  # With a t this small the repair has stalled.
_NUDGE = 4e-16  # The share of s that undoes rounding across the boundary: two units in the last place.


class Pattern(NamedTuple):
    """Where the numbers of f's cone form go. A round supplies only `values`, which has one number for each entry.

    Entry k is the term values[k] at (row[k], column[k]) of one of A, b, c, the offset and P. Repeats add up. The
    columns run over v and then w. Entries that are in neither part of f belong to h, and are never read.

    Attributes:
        cones: (cones,) records. K is their product, and each has a `kind` and the rows from `start` to `stop`.
        parts: (2,) records, for REST and REGULARIZER. A part's entries of A run from `A.start` to `A.stop`, and
            likewise for `b`, `c`, `offset` and `P`. P has both of its triangles.
        row, column: (entries,).
        row_starts: (rows + 1,). The entries of A in row i run from row_starts[i] to row_starts[i + 1].
        repaired: On how many leading columns g must vanish: those of v, and if f is the whole objective those of w.
        place: (columns,). Each column's place in the repair's linear system, in an order that keeps it sparse.
            A column that is not repaired has a place of `repaired` or more.
        entry_place: (entries,). This is place[column].
    """

    cones: Array
    parts: Array
    row: Array
    column: Array
    row_starts: Array
    repaired: int
    place: Array
    entry_place: Array


class _Constant(NamedTuple):
    """One part's offset - b'y - x'Px/2, and its size: the sum of the absolute values of its terms."""

    value: float
    size: float


class _Residual(NamedTuple):
    """What is left to cancel.

    Attributes:
        left: (repaired,). g, on the columns where it must vanish.
        worst: Its largest absolute value.
        sizes: (columns,). For each entry of g, the sum of the absolute values of its terms.
        scale: s, the largest of those sizes on the repaired columns.
        other_scale: The same, with each variable measured in its other unit.
    """

    left: Array
    worst: float
    sizes: Array
    scale: float
    other_scale: float


@jit
def minorant(
    pattern: Pattern, values: Array, theta: Array, other_units: Array, primal: Array, dual: Array, slopes: Array
) -> tuple[float, float, float]:
    """Repair a solver's answer, and give the affine minorant of each part of f.

    Args:
        values: (entries,). This round's numbers.
        theta: (dim,). It counts toward REST.
        other_units: (columns,). Another plausible unit for each variable, as a multiple of the one that `values` is in.
            It guards the test of whether the residual is rounding.
        primal, dual: The solver's x and y. Those of f come first, and the others are not read.
        slopes: (2, dim) zeros. Receives each part's slope in w, unless f is the whole objective. It is not returned,
            because Ctrl-C becomes a SystemError while Numba returns an array in a tuple.

    Returns:
        The constant of REST, which is -inf if the repair fails; the constant of REGULARIZER; and the size of the
        bound's terms, from which the caller makes an allowance for rounding.
    """
    x, y = np.empty(len(pattern.place)), np.empty(len(pattern.row_starts) - 1)
    copy(primal, x)
    copy(dual, y)
    for passes in range(_MOST_PASSES):
        g, sizes = np.zeros((2, len(x))), np.zeros(len(x))  # Each part's share of g, and the size of all its terms.
        copy(theta, g[REST, len(x) - len(theta) :])
        rest = _evaluate(pattern, pattern.parts[REST], values, x, y, g[REST], sizes)
        regularizer = _evaluate(pattern, pattern.parts[REGULARIZER], values, x, y, g[REGULARIZER], sizes)
        if not abs(rest.value + regularizer.value) + dot(sizes, sizes) < inf:
            break
        residual = _residual(g, sizes, other_units, pattern.repaired)
        if passes == 0:
            _enter_cones(pattern.cones, residual, y)
        elif _is_rounding(residual, other_units) and (passes > _STRICT_PASSES or _is_balanced(residual, g)):
            return _conclude(rest, regularizer, g, residual, x, slopes)
        elif not _repair_step(pattern, values, residual, x, y):
            break
    return -inf, 0.0, 0.0


# The bound.


@subroutine
def _evaluate(pattern: Pattern, part: Any, values: Array, x: Array, y: Array, slope: Array, sizes: Array) -> _Constant:
    """Return one part's offset - b'y - x'Px/2, and add its A'y + c + Px to `slope`, of shape (columns,).

    The absolute values of the slope's terms, with what it held at first, are added to `sizes`.
    """
    row, column = pattern.row, pattern.column
    for j in range(len(slope)):
        sizes[j] += abs(slope[j])
    for k in range(part.A.start, part.A.stop):
        _add_term(values[k] * y[row[k]], column[k], slope, sizes)
    for k in range(part.c.start, part.c.stop):
        _add_term(values[k], column[k], slope, sizes)
    for k in range(part.P.start, part.P.stop):
        _add_term(values[k] * x[row[k]], column[k], slope, sizes)

    constant = size = 0.0
    for k in range(part.b.start, part.b.stop):
        term = values[k] * y[row[k]]
        constant, size = constant - term, size + abs(term)
    for k in range(part.offset.start, part.offset.stop):
        constant, size = constant + values[k], size + abs(values[k])
    for k in range(part.P.start, part.P.stop):
        term = values[k] * x[row[k]] * (x[column[k]] / 2)
        constant, size = constant - term, size + abs(term)
    return _Constant(constant, size)


@subroutine
def _add_term(term: float, column: int, slope: Array, sizes: Array) -> None:
    slope[column] += term
    sizes[column] += abs(term)


@allocating_subroutine
def _residual(g: Array, sizes: Array, other_units: Array, repaired: int) -> _Residual:
    """The sum of the two parts' g, of shape (2, columns), on the repaired columns, with what it is measured against."""
    left, worst = np.empty(repaired), 0.0
    for j in range(repaired):
        left[j] = g[REST, j] + g[REGULARIZER, j]
        worst = max(worst, abs(left[j]))
    scale, other_scale = _TINY, 0.0
    for j in range(len(sizes)):
        if j < repaired or scale == _TINY:  # The first push needs some scale, so a column of w may lend one.
            scale = max(scale, sizes[j])
            other_scale = max(other_scale, sizes[j] * other_units[j])
    return _Residual(left, worst, sizes, scale, other_scale)


@subroutine
def _is_rounding(residual: _Residual, other_units: Array) -> bool:
    """Whether each entry of the residual is rounding beside its own terms, or else beside the largest column's.

    The comparison between columns depends on their units: scale a variable down enough, and its whole slope looks
    like rounding. So it must hold both in the units that the program was solved in, and in the caller's other units.
    """
    for j in range(len(residual.left)):
        largest = min(residual.scale, max(residual.other_scale / other_units[j], _TINY))
        if not abs(residual.left[j]) <= _SUM_ROUNDING * residual.sizes[j] + _LAST_PLACE * largest:
            return False
    return True


@subroutine
def _is_balanced(residual: _Residual, g: Array) -> bool:
    """Whether the residual is rounding beside its own terms, on each column where R has a slope.

    Along a flat direction of R the minimiser may be far larger than any unit, so other columns are no measure.
    """
    for j in range(len(residual.left)):
        if g[REGULARIZER, j] != 0 and abs(residual.left[j]) > _SUM_ROUNDING * residual.sizes[j]:
            return False
    return True


@subroutine
def _conclude(
    rest: _Constant, regularizer: _Constant, g: Array, residual: _Residual, x: Array, slopes: Array
) -> tuple[float, float, float]:
    """What `minorant` returns. The residual that remains costs the bound the sum of |g_j x_j|."""
    repaired, charge, size = len(residual.left), 0.0, rest.size
    for j in range(repaired):
        charge += abs(residual.left[j] * x[j])
    for j in range(repaired, len(x)):  # The columns of w, unless they were repaired too.
        slopes[REST, j - repaired] = g[REST, j]
        slopes[REGULARIZER, j - repaired] = g[REGULARIZER, j]
        size += residual.sizes[j] * abs(x[j])
    return rest.value - charge, regularizer.value, size + regularizer.size


# The repair.


@spliced
def _enter_cones(cones: Array, residual: _Residual, y: Array) -> None:
    """Push y strictly inside K*. Even a y on the boundary is pushed, since H would give it no room to move."""
    for cone in cones:
        distance = _FIRST_PUSH * residual.worst + _LAST_PLACE * residual.scale
        push_inward(cone, distance, y)
        _push_until_inside(cone, distance, y)


@allocating_subroutine
def _push_until_inside(cone: Any, distance: float, y: Array) -> None:
    while distance < inf and not inside(cone, y):
        push_inward(cone, distance, y)
        distance *= _PUSH_GROWTH


@spliced
def _repair_step(pattern: Pattern, values: Array, residual: _Residual, x: Array, y: Array) -> bool:
    """Solve (A'HA + P/s) d = -residual, then y += t HAd and x += t d/s. Returns whether a step could be taken."""
    scaling = np.empty(len(y))  # H is the metric at this point, which is y in units of how far it may have to move.
    for cone in pattern.cones:
        scaling_point(cone, y, _REACH * residual.worst + _TINY, scaling)

    d = np.empty(pattern.repaired)  # In the order of `place`.
    for j in range(pattern.repaired):
        d[pattern.place[j]] = -residual.left[j]
    cholesky_solve(_normal_matrix(pattern, values, scaling, 1 / residual.scale), d)

    move = _dual_move(pattern, values, scaling, d)
    t = _step_length(pattern.cones, y, move)
    if t <= _SHORTEST_LENGTH:
        return False
    add(t, move, y)
    for cone in pattern.cones:
        _push_until_inside(cone, _NUDGE * residual.scale, y)

    # Only the x under P is part of the bound. The rest stays the solver's, for `_conclude` to charge by.
    under_P = np.zeros(len(x))
    for part in pattern.parts:
        for k in range(part.P.start, part.P.stop):
            under_P[pattern.row[k]] = 1.0
    for j in range(pattern.repaired):
        x[j] += t / residual.scale * d[pattern.place[j]] * under_P[j]
    return True


@spliced
def _dual_move(pattern: Pattern, values: Array, scaling: Array, d: Array) -> Array:
    """HAd, of shape (rows,)."""
    Ad, move = np.zeros(len(scaling)), np.empty(len(scaling))
    for k in range(pattern.row_starts[-1]):
        if pattern.entry_place[k] < pattern.repaired:
            Ad[pattern.row[k]] += values[k] * d[pattern.entry_place[k]]
    for cone in pattern.cones:
        apply_metric(cone, scaling, Ad, move)
    return move


@spliced
def _step_length(cones: Array, y: Array, move: Array) -> float:
    """The first t of 1, 0.85 and its halves at which y + t move is well inside K*, by backtracking."""
    t, trial = 1.0, np.empty(len(y))
    for cone in cones:
        rows = slice(cone.start, cone.stop)
        while t > _SHORTEST_LENGTH:
            combine(y[rows], t / _TO_BOUNDARY, move[rows], trial[rows])
            if inside(cone, trial):
                break
            t = _SECOND_LENGTH if t == 1 else t / 2
    return t


@allocating_subroutine
def _normal_matrix(pattern: Pattern, values: Array, scaling: Array, weight: float) -> Envelope:
    """The lower triangle of A'HA + weight P, of shape (repaired, repaired) and in the order of `place`.

    It is stored as an envelope, or skyline: each row from its first nonzero to the diagonal.
    H has one block for each cone, so A'HA is a sum over the cones. Each adds a'HA for each of its columns a.
    """
    row, place, repaired = pattern.row, pattern.entry_place, pattern.repaired
    matrix = zero_envelope(_first_nonzeros(pattern))
    for part in pattern.parts:
        for k in range(part.P.start, part.P.stop):
            if place[k] <= pattern.place[row[k]] < repaired:
                add_entry(matrix, pattern.place[row[k]], place[k], weight * values[k])

    a, Ha = np.zeros(len(scaling)), np.zeros(len(scaling))
    last_cone = np.full(repaired, -1)  # The first row of the last cone in which each column was done.
    for cone in pattern.cones:
        start, stop = pattern.row_starts[cone.start], pattern.row_starts[cone.stop]
        for k in range(start, stop):
            j = place[k]
            if j >= repaired or last_cone[j] == cone.start:
                continue
            last_cone[j] = cone.start
            for i in range(cone.start, cone.stop):
                a[i] = 0.0
            for other in range(k, stop):
                if place[other] == j:
                    a[row[other]] += values[other]
            apply_metric(cone, scaling, a, Ha)
            for other in range(start, stop):
                if place[other] <= j:
                    add_entry(matrix, j, place[other], values[other] * Ha[row[other]])
    return matrix


@spliced
def _first_nonzeros(pattern: Pattern) -> Array:
    """For each row of the normal matrix, its first column that may be nonzero.

    Two variables meet there if they share a cone or an entry of P.
    """
    place, repaired = pattern.entry_place, pattern.repaired
    first = np.arange(repaired)
    for cone in pattern.cones:
        start, stop = pattern.row_starts[cone.start], pattern.row_starts[cone.stop]
        earliest = repaired
        for k in range(start, stop):
            earliest = min(earliest, place[k])
        for k in range(start, stop):
            if place[k] < repaired:
                first[place[k]] = min(first[place[k]], earliest)
    for part in pattern.parts:
        for k in range(part.P.start, part.P.stop):
            i = pattern.place[pattern.row[k]]
            if i < repaired:
                first[i] = min(first[i], place[k])
    return first
