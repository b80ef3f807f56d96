"""Rounds on sparse rows that cost as much as the coordinates that move.

On a box the step is separable. So the coordinates that can move are gathered into short vectors, the usual round is
played on those, and they are put back. They are the row's nonzeros and, under a penalty, the nonzero weights.
"""

from typing import NamedTuple

import numpy as np

from regretlab.convex.arrays import Array, frozen
from regretlab.convex.jit import Counter, FrozenMatrix, FrozenVector, Matrix, Vector, inline, kernel
from regretlab.convex.regularizers.kernel import RegularizerKernel
from regretlab.convex.sets.kernel import SetKernel
from regretlab.convex.vectors import copy
from regretlab.games.compiled.memory import Memory
from regretlab.games.compiled.recursion import Recursion
from regretlab.games.compiled.rounds import SCRATCH_ROWS, Plan, Progress, Setting, play_rounds
from regretlab.games.compiled.rows import SparseRows
from regretlab.oracles.closed_form import ClosedForm
from regretlab.oracles.kernels.packed import Workspace

# The short vectors. Each has a row of d cells, of which only the first are ever touched.
_X, _LOWER, _UPPER, _DIAGONAL, _POINT, _MIRROR, _THETA, _GRADIENT_SUM, _START, _ROWS = range(10)
_MEMORY_ROWS = 2  # Those of a separable `Recursive` learner.


class Gathering(NamedTuple):
    """Room for the short vectors.

    Attributes:
        frozen: `short` again, as the kernels' types need them.
        memory, spare, scratch: Cells for the short matrices.
        uniform: Whether every coordinate has the same limits, so that they need not be gathered.
        follows_weights: Whether the nonzero weights move too.
        places: The coordinates gathered.
        weights, weight_count: The nonzero weights' coordinates, and how many there are.
        in_row: For each coordinate, whether the row has it. Between rounds none does.
    """

    short: Matrix
    frozen: FrozenMatrix
    memory: Vector
    spare: Vector
    scratch: Vector
    uniform: bool
    follows_weights: bool
    places: Array
    weights: Array
    weight_count: Counter
    in_row: Array


def gathering(region: SetKernel, follows_weights: bool) -> Gathering:
    dim = len(region.lower)
    short = np.zeros((_ROWS, dim))
    short[_LOWER], short[_UPPER] = region.lower, region.upper
    uniform = bool((region.lower == region.lower[0]).all() and (region.upper == region.upper[0]).all())
    cells = (np.zeros(rows * dim) for rows in (_MEMORY_ROWS, _MEMORY_ROWS, SCRATCH_ROWS))
    lists = np.zeros(dim, np.int64), np.zeros(dim, np.int64), np.zeros(1, np.int64), np.zeros(dim, bool)
    return Gathering(short, frozen(short[:]), *cells, uniform, follows_weights, *lists)  # type: ignore[call-arg, arg-type]


@kernel
def play_sparse_rounds(
    room: Gathering,
    setting: Setting,
    memory: Memory | None,
    recursion: Recursion | None,
    plan: Plan,
    plan_origin: int,
    rows: SparseRows,
    y: FrozenVector,
    origin: int,
    theta: Vector,
    keeps_theta: bool,
    stop: int,
) -> int:
    """`play_rounds`. The position's mirror is its point, and theta is brought up to date only if it `keeps_theta`."""
    whole, short = setting.progress, room.short
    while whole.played[0] < stop:
        played = whole.played[0]
        n = _list_moving(room, rows, played - origin)
        places = room.places[:n]
        point, short_theta = short[_POINT, :n], short[_THETA, :n]
        for k in range(n):
            point[k] = short[_MIRROR, k] = whole.point[places[k]]
            short[_GRADIENT_SUM, k] = whole.gradient_sum[places[k]]
        if keeps_theta:
            _gather(theta, places, short_theta)
        if not room.uniform:
            _gather(setting.form.region.lower, places, short[_LOWER])
            _gather(setting.form.region.upper, places, short[_UPPER])
        X, target, small = room.frozen[_X, :n].reshape((1, n)), y[played - origin :], _short_setting(room, setting, n)
        kept = None if memory is None else _short_memory(memory, n)
        own = None if recursion is None else _short_recursion(room, recursion, places)
        end = played + 1
        play_rounds(small, kept, None, None, own, None, plan, plan_origin, X, target, None, played, short_theta, end)
        if whole.played[0] == played:
            break

        for k in range(n):
            whole.point[places[k]] = point[k]
            whole.gradient_sum[places[k]] = short[_GRADIENT_SUM, k]
        if keeps_theta:
            _scatter(short_theta, places, theta)
        if recursion is not None:
            for row in range(_MEMORY_ROWS):
                _scatter(room.memory[row * n :], places, recursion.rows[row])
        if room.follows_weights:
            _list_weights(room, places, point)
        if len(whole.iterates):
            copy(whole.point, whole.iterates[played + 1])
    return whole.played[0]


@inline
def _list_moving(room: Gathering, rows: SparseRows, place: int) -> int:
    """List the coordinates that can move, the row's first, and count them. The row is written to its short vector."""
    first, n = rows.starts[place], rows.starts[place + 1] - rows.starts[place]
    for k in range(n):
        room.places[k], room.short[_X, k] = rows.columns[first + k], rows.cells[first + k]
    total = n
    if room.follows_weights:
        for k in range(n):
            room.in_row[room.places[k]] = True
        for k in range(room.weight_count[0]):
            if not room.in_row[room.weights[k]]:
                room.places[total], room.short[_X, total] = room.weights[k], 0.0
                total += 1
        for k in range(n):
            room.in_row[room.places[k]] = False
    if total == 0:  # A vector needs some coordinate.
        room.places[0], room.short[_X, 0], total = 0, 0.0, 1
    return total


@inline
def _list_weights(room: Gathering, places: Array, point: Array) -> None:
    count = 0
    for k in range(len(places)):
        room.weights[count] = places[k]
        count += point[k] != 0
    room.weight_count[0] = count


@inline
def _gather(source: Array, places: Array, out: Array) -> None:
    for k in range(len(places)):
        out[k] = source[places[k]]


@inline
def _scatter(source: Array, places: Array, out: Array) -> None:
    for k in range(len(places)):
        out[places[k]] = source[k]


@inline
def _short_setting(room: Gathering, setting: Setting, n: int) -> Setting:
    form, whole, short, fixed = setting.form, setting.progress, room.short, room.frozen
    box, R = form.region, form.regularizer
    lower, upper = fixed[_LOWER, :n], fixed[_UPPER, :n]
    region = SetKernel(box.step, box.jacobian, lower, upper, 0.0, True, False, False, False, 0, False)
    diagonal = fixed[_DIAGONAL, : n if len(R.diagonal) else 0]
    regularizer = RegularizerKernel(R.step, 0, 0, 0, 0.0, diagonal, R.jacobian, R.euclidean, True)
    vectors = short[_POINT, :n], short[_MIRROR, :n], short[_GRADIENT_SUM, :n]
    return Setting(
        ClosedForm(region, regularizer, form.a, form.l1, form.l2),
        setting.norm,
        setting.link,
        setting.solver_code,
        setting.posed,
        Progress(whole.played, whole.forgotten, whole.columns, whole.iterates[:0], *vectors),
        room.scratch[: SCRATCH_ROWS * n].reshape((SCRATCH_ROWS, n)),
    )


@inline
def _short_recursion(room: Gathering, recursion: Recursion, places: Array) -> Recursion:
    n = len(places)
    rows = room.memory[: _MEMORY_ROWS * n].reshape((_MEMORY_ROWS, n))
    for row in range(_MEMORY_ROWS):
        _gather(recursion.rows[row], places, rows[row])
    spare, H = room.spare[: _MEMORY_ROWS * n].reshape((_MEMORY_ROWS, n)), room.short[_DIAGONAL, :n].reshape((1, n))
    start = room.short[_START, :n]  # It is the origin.
    return Recursion(recursion.metric, recursion.slope, recursion.numbers, start, rows, spare, H, recursion.residual)


@inline
def _short_memory(memory: Memory, n: int) -> Memory:
    work = memory.workspace
    count = len(work.vectors)
    vectors = work.vectors.reshape(-1)[: count * n].reshape((count, n))
    workspace = Workspace(vectors, *work[1:])
    sums, rest = memory.sums[:n], (memory.curvature, memory.gram, memory.method, workspace, memory.multipliers)
    return Memory(False, memory.weights, memory.folds, memory.folded, sums, *rest)
