"""A subproblem with no loss on a polytope, as projected gradient poses:

    minimise  <theta, w> + c ||w||^2 / 2  subject to  A w <= b.

That is the projection of z = -theta / c. It is w = z - A'x for the multipliers x >= 0 that minimise
x'AA'x / 2 + <b - A z, x>, which the active-set method finds. Its first guess is the rows that the last point meets.
By weak duality, the gap of such a w in the set is c <x, b - A w>. There are m rows in d dimensions.

In a metric Q it is the same, with z = -Q^-1 theta / c, w = z - Q^-1 A'x, and A Q^-1 A' in place of AA'.
"""

from math import inf, sqrt
from typing import NamedTuple

import numpy as np

from regretlab.convex.arrays import Array, contiguous, frozen
from regretlab.convex.internals import inner_products
from regretlab.convex.jit import FrozenMatrix, FrozenVector, Indices, Matrix, Vector, inline, kernel, spliced, unchecked
from regretlab.convex.parts import cached
from regretlab.convex.regularizers import Mahalanobis
from regretlab.convex.sets import Set, Space
from regretlab.convex.vectors import add, copy, dot, largest, least, moments, scaled
from regretlab.oracles.accuracy import ROUNDING
from regretlab.oracles.closed_form import ClosedForm
from regretlab.oracles.kernels.active_set import Program, minimise, room_in
from regretlab.oracles.kernels.facets import is_polytope, limits_set_by, rows_of
from regretlab.oracles.kernels.packed import FAILED, NO_MATRIX, NO_VECTOR, Answer, Outcome

_MOST_ROWS = 2000  # AA' has the square of this many entries.
_FEW_PRODUCTS = 500_000  # Up to here, to form A Q^-1 A' for all the rows takes no longer than to choose some.
_MOST_LIMITS = 150  # Each limit that is met costs a row of the factor, where the interior-point method pays nothing.
_MOST_PASSES = 4  # Each one after the first removes the rounding of the last.
_MET = 1e-9  # The start meets a row whose slack is below this share of its largest entry.


class Walls(NamedTuple):
    """A polytope for the kernel, with each row scaled to length 1."""

    A: FrozenMatrix  # (m, d)
    columns: FrozenMatrix  # A'
    b: FrozenVector  # (m,)
    moves: FrozenMatrix  # A Q^-1: how each multiplier moves w.
    gram: FrozenMatrix  # A Q^-1 A'
    lower: FrozenVector  # (d,): the limits that the rows with one entry set, which are met exactly.
    upper: FrozenVector


class Projector(NamedTuple):
    """The walls, and scratch space."""

    walls: Walls
    most_limits: int  # A step is declined if z is beyond more limits than this.
    multipliers: Vector  # (m,): those of the last step.
    rows: Matrix  # (4, m)
    cells: Matrix  # (m + 3, m)
    free: Indices


def projector_for(domain: Set, form: ClosedForm | None) -> Projector | None:
    """What `polytope_step` needs, if it applies to this set. `form` has R and the penalty, over all of space."""
    if form is None or form.l1 or not form.regularizer.euclidean or (walls := walls_of(domain)) is None:
        return None
    return _projector(walls)


def walls_of(domain: Set) -> Walls | None:
    """Those of a polytope with few enough rows."""
    return _walls(domain) if is_polytope(domain) and len(rows_of(domain)[1]) <= _MOST_ROWS else None


def _projector(walls: Walls, most_limits: int = _MOST_LIMITS) -> Projector:
    m = len(walls.b)
    scratch = np.empty(m), np.full((4, m), inf), np.empty((m + 3, m)), np.empty(m, np.int64)
    return Projector(walls, most_limits, *scratch)


@cached
def space_around(domain: Set) -> Space:
    return Space(domain.dim)


@cached
def _walls(polytope: Set) -> Walls:
    given_A, given_b = rows_of(polytope)
    lengths = np.hypot.reduce(abs(given_A), axis=1)
    lengths[lengths == 0] = 1.0
    A, b = given_A / lengths[:, None], given_b / lengths
    arrays = A, A.T, b, A, A @ A.T, *limits_set_by(given_A, given_b)
    return Walls(*(frozen(contiguous(array)) for array in arrays))


class InMetric(NamedTuple):
    """A point, R's gradient there, and the minorant <slope, u> + offset of <theta, u> that proves its gap."""

    point: Array
    mirror: Array
    slope: Array
    offset: float
    gap: float
    rounding: float
    steps: int


def step_in_metric(walls: Walls, R: Mahalanobis, theta: Array, start: Array) -> InMetric | None:
    """Minimise <theta, w> + R(w).

    A new metric needs a new A Q^-1 A'. So of many rows, it takes only those that the start meets or an answer crosses.
    """
    A, b = walls.A, walls.b
    if A.size * len(A) <= _FEW_PRODUCTS:
        return _step_on_rows(walls, R, theta, start)
    kept = (b - A @ start <= _MET * largest(start)) | (A @ R.inverse_gradient(-theta) > b)
    kept[0] = True  # BLAS refuses a matrix with no rows.
    steps = 0
    while (found := _step_on_rows(_some(walls, kept), R, theta, start)) is not None:
        steps += found.steps
        crossed = ~kept & (A @ found.point > b)
        if not crossed.any():
            return found._replace(steps=steps)
        kept |= crossed
    return None


def _some(walls: Walls, kept: Array) -> Walls:
    """These rows alone, with the `moves` and the `gram` still to be found."""
    A, b = walls.A[kept], walls.b[kept]
    arrays = A, A.T, b, NO_MATRIX, NO_MATRIX, *limits_set_by(A, b)
    return Walls(*(frozen(np.array(array, order="C")) for array in arrays))


def _step_on_rows(walls: Walls, R: Mahalanobis, theta: Array, start: Array) -> InMetric | None:
    """Given Q^-1 theta and the metric's walls, `polytope_step` finds w and the multipliers.

    Its gap assumes that Q^-1 is exact, so the gap is measured here from Q itself.
    """
    A, b, w = walls.A, walls.b, np.empty(len(start))
    moves = contiguous(R.inverse_gradient(A))
    walls = walls._replace(moves=frozen(moves), gram=frozen(inner_products(moves, A)))
    projector = _projector(walls, len(w) if R.diagonal is None else _MOST_LIMITS)  # No other kernel takes a full Q.
    pull, answer = contiguous(R.inverse_gradient(theta)), Answer(w, np.empty(len(w)), NO_VECTOR)
    outcome = unchecked(polytope_step)(projector, pull, 1.0, 0.0, contiguous(start), answer)
    if outcome.gap == inf:
        return None
    x, mirror = np.maximum(projector.multipliers, 0.0), R.gradient(w)
    slope = theta + x @ A
    unbalanced = slope + mirror  # It costs half its squared dual norm. The other half allows for rounding in that.
    excess = x @ np.maximum(b - A @ w, 0.0) + abs(unbalanced @ R.inverse_gradient(unbalanced))
    rounding = ROUNDING * ((abs(theta) + abs(mirror) + x @ abs(A)) @ abs(w) + x @ abs(b))
    return InMetric(w, mirror, slope, -(x @ b) - rounding, excess + rounding, rounding, outcome.iterations)


@kernel
def polytope_step(
    projector: Projector, theta: Vector, c: float, delta: float, start: Vector, answer: Answer
) -> Outcome:
    """Write the point and its mirror, unless the gap is more than rounding. Like a closed form, it takes no delta."""
    if delta > 0 or not c > 0:
        return FAILED
    walls, w = projector.walls, answer.point
    x, rows = projector.multipliers, projector.rows
    slack, move, least_move, most_move = rows[0], rows[1], rows[2], rows[3]
    room = room_in(projector.cells, projector.free)
    scaled(-1 / c, theta, w)
    if len(w) > projector.most_limits and _count_beyond_limits(walls, w) > projector.most_limits:
        return FAILED
    x[:] = 0.0
    _write_slack(walls, w, slack)
    steps = 0
    for passes in range(_MOST_PASSES):
        if passes or least(slack) < 0:
            if not passes:
                _guess(walls, start, room.signs)
            noise = 0.0 if passes else ROUNDING * largest(w)
            # The unknown is the multipliers' move, whose digits would be lost beside theirs.
            move[:] = 0.0
            scaled(-1.0, x, least_move)
            program = Program(walls.gram, 0.0, least_move, most_move, 0.0, inf, False, noise)
            steps += minimise(program, move, slack, room)[1]
            add(1.0, move, x)
            _follow(walls, move, w)
            _write_slack(walls, w, slack)
        linear, linear_size, _, squares = moments(theta, w)
        excess, size = _complementarity(walls, x, slack, w)
        rounding = ROUNDING * (linear_size + c * (squares / 2 + size))
        if c * excess <= rounding < inf:
            copy(w, answer.mirror)
            gap = c * excess + rounding
            return Outcome(gap, gap, linear + c * squares / 2, True, steps)
    return Outcome(inf, 0.0, -inf, False, steps)


@spliced
def _count_beyond_limits(walls: Walls, w: Array) -> int:
    count = 0
    for j in range(len(w)):
        count += not walls.lower[j] <= w[j] <= walls.upper[j]
    return count


@inline
def _write_slack(walls: Walls, w: Array, slack: Array) -> None:
    copy(walls.b, slack)
    for j in range(len(w)):
        add(-w[j], walls.columns[j], slack)


@spliced
def _guess(walls: Walls, start: Array, signs: Array) -> None:
    """Free the multipliers of the rows that the start meets."""
    _write_slack(walls, start, signs)
    met = _MET * largest(start)
    for i in range(len(signs)):
        signs[i] = 1.0 if signs[i] <= met else 0.0


@spliced
def _follow(walls: Walls, move: Array, w: Array) -> None:
    """Move w as the multipliers have moved. An entry of which only rounding is left becomes zero."""
    moved = 0.0
    for i in range(len(move)):
        if move[i] != 0:
            add(-move[i], walls.moves[i], w)
            moved += abs(move[i]) * sqrt(dot(walls.moves[i], walls.moves[i]))
    for j in range(len(w)):
        w[j] = 0.0 if abs(w[j]) <= ROUNDING / 4 * moved else w[j]
        w[j] = min(max(w[j], walls.lower[j]), walls.upper[j])


@spliced
def _complementarity(walls: Walls, x: Array, slack: Array, w: Array) -> tuple[float, float]:
    """<x, slack>, or infinity if w is outside by more than rounding; and the total size of its terms."""
    excess = size = 0.0
    for i in range(len(x)):
        if x[i] != 0 or not slack[i] >= 0:
            terms = moments(walls.A[i], w)[1] + abs(walls.b[i])
            excess += x[i] * max(slack[i], 0.0) if slack[i] >= -ROUNDING * terms else inf
            size += x[i] * terms
    return excess, size
