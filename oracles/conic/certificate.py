"""A lower bound from a solver's dual answer, by weak duality.

For any x and any y in the dual cone, the leading blocks are at least

    offset - b'y - x'Px/2 + (c + Px + A'y)'u      at every feasible u.

That is an affine minorant in w once the last factor vanishes on the blocks' own variables. A solver
leaves it only small, so x and y are first moved until it is zero to rounding, in a metric that keeps y
in the cone. No solver status is read.
"""

from math import inf

import numpy as np

from regretlab.convex.arrays import Array
from regretlab.convex.jit import jit, kernel
from regretlab.convex.vectors import add, combine, copy, dot
from regretlab.oracles.conic.cones import inside, push, room, stretch

_A, _B, _C, _OFFSET, _P = range(5)
_REACH = 100  # A repair is expected to move the dual answer by less than this many times its largest residual.


@kernel
def _tally(
    index: Array, cuts: Array, values: Array, x: Array, y: Array, slope: Array, sizes: Array
) -> tuple[float, float]:
    """Add the terms between two cuts to the slope and its sizes. Returns the constant and its size."""
    constant, size = 0.0, 0.0
    for field in range(5):
        for k in range(cuts[field, 0], cuts[field, 1]):
            row, column = index[0, k], index[1, k]
            term = values[k] * (y[row] if field <= _B else x[row] if field == _P else 1.0)
            if field != _B and field != _OFFSET:
                slope[column] += term
                sizes[column] += abs(term)
            if field != _A and field != _C:
                term *= -1.0 if field == _B else 1.0 if field == _OFFSET else -x[column] / 2
                constant += term
                size += abs(term)
    return constant, size


@jit
def _normal_matrix(
    cones: Array,
    exponents: Array,
    index: Array,
    cuts: Array,
    pointers: Array,
    values: Array,
    metric: Array,
    ease: float,
    count: int,
) -> tuple[Array, Array, Array]:
    """A'HA + ease P on the first `count` columns, by rows from each row's first nonzero to the diagonal."""
    first, ends = np.arange(count), np.zeros(count + 1, np.int64)
    for cone in range(len(cones)):
        low, high, least = pointers[cones[cone, 1]], pointers[cones[cone, 1] + cones[cone, 2]], count
        for k in range(low, high):
            least = min(least, index[1, k])
        for k in range(low, high):
            if index[1, k] < count:
                first[index[1, k]] = min(first[index[1, k]], least)
    for k in range(cuts[_P, 0], cuts[_P, 2]):
        if index[0, k] < count:
            first[index[0, k]] = min(first[index[0, k]], index[1, k])
    for j in range(count):
        ends[j + 1] = ends[j] + j - first[j] + 1
    matrix, seen, spare = np.zeros(ends[count]), np.full(count, -1), np.zeros((2, len(metric)))
    for k in range(cuts[_P, 0], cuts[_P, 2]):
        if index[1, k] <= index[0, k] < count:
            matrix[ends[index[0, k]] + index[1, k] - first[index[0, k]]] += ease * values[k]
    for cone in range(len(cones)):
        start, stop = cones[cone, 1], cones[cone, 1] + cones[cone, 2]
        for k in range(pointers[start], pointers[stop]):
            j = index[1, k]
            if j >= count or seen[j] == cone:
                continue
            seen[j] = cone
            for row in range(start, stop):
                spare[0, row] = 0.0
            for other in range(k, pointers[stop]):
                if index[1, other] == j:
                    spare[0, index[0, other]] += values[other]
            stretch(cones[cone, 0], exponents[cone], metric[start:stop], spare[0, start:stop], spare[1, start:stop])
            for other in range(pointers[start], pointers[stop]):
                if index[1, other] <= j:
                    matrix[ends[j] + index[1, other] - first[j]] += values[other] * spare[1, index[0, other]]
    return matrix, first, ends


@kernel
def _solve(matrix: Array, first: Array, ends: Array, b: Array) -> None:
    """Overwrite b with the solution, by a Cholesky factorisation that fills nothing outside the rows."""
    for j in range(len(b)):
        row = matrix[ends[j] : ends[j + 1]]
        for i in range(first[j], j):
            above, low = matrix[ends[i] : ends[i + 1]], max(first[i], first[j])
            shared = dot(row[low - first[j] : i - first[j]], above[low - first[i] :])
            row[i - first[j]] = (row[i - first[j]] - shared) * above[-1]
        pivot = max(row[-1] - dot(row[:-1], row), 1e-15 * row[-1])
        row[-1] = pivot**-0.5 if pivot > 0 else 0.0
        b[j] = (b[j] - dot(row[:-1], b[first[j] :])) * row[-1]
    for j in range(len(b) - 1, -1, -1):
        row = matrix[ends[j] : ends[j + 1]]
        b[j] *= row[-1]
        add(-b[j], row, b[first[j] : j])


@jit
def minorant(
    cones: Array,
    exponents: Array,
    index: Array,
    cuts: Array,
    pointers: Array,
    own: int,
    places: Array,
    renumbered: Array,
    values: Array,
    theta: Array,
    whole: bool,
    rival: Array,
    primal: Array,
    dual: Array,
    out: Array,
) -> tuple[float, float, float]:
    """Two minorants, of theta plus the leading blocks before R's, and of R's blocks.

    Returns their offsets and the size of the offsets' terms. The first offset is -inf if the dual answer
    cannot be repaired. With `whole`, the slope in w is made to vanish too. Otherwise the slopes are written
    to the two rows of `out`: Ctrl-C becomes a SystemError while Numba returns an array in a tuple.

    A residual counts as zero if it is rounding beside its own terms, or else beside the largest column's. That
    comparison depends on the units, so it must also hold when each variable is measured in its `rival` unit.
    """
    dim, rows = len(theta), len(pointers) - 1
    count = own + dim if whole else own
    x, y, metric, move = np.empty(own + dim), np.empty(rows), np.empty(rows), np.zeros((3, rows))
    slopes = np.zeros((4, own + dim))
    sizes, step, ordered = slopes[2], slopes[3], np.empty(count)
    copy(primal, x)
    copy(dual, y)
    # Only the x under P is part of the bound. The rest stays the solver's, as the scale of what is left over.
    squared = np.zeros(own + dim)
    for k in range(cuts[_P, 0], cuts[_P, 2]):
        squared[index[0, k]] = 1.0
    for attempt in range(40):
        for j in range(own + dim):
            slopes[0, j], slopes[1, j] = theta[j - own] if j >= own else 0.0, 0.0
            sizes[j] = abs(slopes[0, j])
        rest, rest_size = _tally(index, cuts[:, :2], values, x, y, slopes[0], sizes)
        curve, curve_size = _tally(index, cuts[:, 1:], values, x, y, slopes[1], sizes)
        top, rival_top, worst, charge, solved = 1e-300, 0.0, 0.0, 0.0, attempt > 0
        for j in range(own + dim):
            if j < count or top == 1e-300:
                top, rival_top = max(top, sizes[j]), max(rival_top, sizes[j] * rival[j])
        if not abs(rest + curve) + dot(sizes, sizes) < inf:
            break
        for j in range(count):
            step[j] = -slopes[0, j] - slopes[1, j]
            worst, charge = max(worst, abs(step[j])), charge + abs(step[j] * x[j])
            solved = solved and abs(step[j]) <= 4e-15 * sizes[j] + 1e-16 * min(top, max(rival_top / rival[j], 1e-300))
        if solved:
            for j in range(0 if whole else dim):
                out[0, j], out[1, j] = slopes[0, own + j], slopes[1, own + j]
                rest_size += sizes[own + j] * abs(x[own + j])
            return rest - charge, curve, rest_size + curve_size
        if attempt == 0:
            # A multiplier on the boundary cannot move, so step inside by about the error to be repaired.
            for cone in range(len(cones)):
                kind, part = cones[cone, 0], y[cones[cone, 1] : cones[cone, 1] + cones[cone, 2]]
                distance = 0.01 * worst + 1e-16 * top
                push(kind, distance, part)
                while distance < inf and not inside(kind, exponents[cone], part):
                    push(kind, distance, part)
                    distance *= 4
            continue
        reach = _REACH * worst + 1e-300
        for cone in range(len(cones)):
            start, stop = cones[cone, 1], cones[cone, 1] + cones[cone, 2]
            room(cones[cone, 0], y[start:stop], reach, metric[start:stop])
        normal = _normal_matrix(cones, exponents, renumbered, cuts, pointers, values, metric, 1 / top, count)
        for j in range(count):
            ordered[places[j]] = step[j]
        _solve(*normal, ordered)
        for j in range(count):
            step[j] = ordered[places[j]]
        fraction = 1.0
        for cone in range(len(cones)):
            kind, start, stop = cones[cone, 0], cones[cone, 1], cones[cone, 1] + cones[cone, 2]
            for row in range(start, stop):
                move[0, row] = 0.0
                for k in range(pointers[row], pointers[row + 1]):
                    move[0, row] += values[k] * step[index[1, k]] if index[1, k] < count else 0.0
            stretch(kind, exponents[cone], metric[start:stop], move[0, start:stop], move[1, start:stop])
            while fraction > 1e-6:
                combine(y[start:stop], fraction / 0.9, move[1, start:stop], move[2, start:stop])
                if inside(kind, exponents[cone], move[2, start:stop]):
                    break
                fraction = 0.85 if fraction == 1 else fraction / 2
        if fraction <= 1e-6:
            break
        add(fraction, move[1], y)
        for j in range(count):
            x[j] += fraction / top * step[j] * squared[j]
        for cone in range(len(cones)):
            if not inside(cones[cone, 0], exponents[cone], y[cones[cone, 1] : cones[cone, 1] + cones[cone, 2]]):
                push(cones[cone, 0], 4e-16 * top, y[cones[cone, 1] : cones[cone, 1] + cones[cone, 2]])
    return -inf, 0.0, 0.0
