"""The game in compiled blocks, for a `Rule` on built-in structure.

A round is committed only once it is certified. Any round that is not, for whatever reason, is left to the
general loop, which tries other routes and names the cause of an error.
"""

from math import inf, sqrt
from typing import Any

import numpy as np
from numba.extending import register_jitable

from regretlab.algorithms.rule import Rule, advance
from regretlab.analysis import ledger
from regretlab.convex.arrays import Array
from regretlab.convex.jit import kernel
from regretlab.convex.losses.builtin import Rows
from regretlab.convex.losses.links import LINEAR, QUADRATIC, SQUARED, link
from regretlab.oracles.kernels.implicit import implicit
from regretlab.oracles.kernels.newton import MULTIPLIER, WIDEST, Packed, newton, objective, workspace
from regretlab.oracles.kernels.prox import (
    ENTROPY,
    EUCLIDEAN,
    REGULARIZER,
    ROUNDING,
    combine,
    copy,
    dot,
    height,
    prox,
    recentre,
    tangent_minimum,
)
from regretlab.oracles.kernels.route import WORK_ROWS, closed_form
from regretlab.oracles.oracle import Oracle
from regretlab.oracles.spending import ADVERSARIAL, LAZY, MODES, RANDOM, gaussian, spender
from regretlab.oracles.subproblem import EXACT

_NONE, _LAST, _ALL = range(3)
_KIND, _KNOB, _MEMORY, _L1, _L2, _MODE, _SEED, _FOLDED, _MASS = range(9)
# Rows of the scratch space, after those that the kernels use.
_NEW, _NEW_MIRROR, _SLOPE, _THETA, _TILTED, _SUMS, _GRADIENT = range(WORK_ROWS, WORK_ROWS + 7)
# Rows of a block's plan, after the seven coefficients.
_WEIGHT, _SCALE, _ETA, _DELTA = range(5, 9)


@kernel
def _project(problem: Packed, point: Array, out: Array, spare: Array) -> None:
    for i in range(len(point)):
        point[i] = -point[i]
    prox(problem.geo, point, 0.0, 0.0, 1.0, out, spare)


_spend = register_jitable(error_model="numpy", _nrt=False)(spender(objective, _project))


@kernel
def _row(X: Array, sparse: Any, t: int) -> int:
    """Where row t is in X. Sparse rows take turns in the two rows of a stand-in X."""
    if sparse is None:
        return t
    (pointers, columns, cells), spare = sparse, X[t % 2]
    for i in range(len(spare)):
        spare[i] = 0.0
    for k in range(pointers[t], pointers[t + 1]):
        spare[columns[k]] = cells[k]
    return t % 2


@kernel
def _loss(kind: int, knob: float, x: Array, y: float, w: Array, gradient: Array) -> float:
    """The loss at w. Writes its subgradient, unless `gradient` is empty."""
    if kind != QUADRATIC:
        value, slope, _ = link(kind, knob, y, dot(x, w))
        for i in range(len(gradient)):
            gradient[i] = slope * x[i]
        return value
    squares = 0.0
    for i in range(len(w)):
        squares += (w[i] - x[i]) ** 2
    for i in range(len(gradient)):
        gradient[i] = knob * (w[i] - x[i])
    return knob / 2 * squares


@kernel
def _fold(settings: Array, x: Array, y: float, weight: float, sums: Array, gram: Array) -> None:
    """Add a linear, quadratic or squared loss to the sufficient statistics."""
    kind, knob = settings[_KIND], settings[_KNOB]
    combine(sums, weight * (1.0 if kind == LINEAR else -knob if kind == QUADRATIC else -y), x, sums)
    settings[_MASS] += weight * knob
    for k in range(len(gram)):
        combine(gram[k], weight * x[k], x, gram[k])


@kernel
def _write(
    record: Array, t: int, settings: Array, geo: Array, w: Array, new: Array, gradient: Array, total: Array
) -> None:
    """Complete round t's losses with the penalty, and record its lengths."""
    old_l1 = old_l2 = new_l1 = new_l2 = step_l1 = step_l2 = slope_l2 = linear = 0.0
    for i in range(len(w)):
        old_l1, old_l2 = old_l1 + abs(w[i]), old_l2 + w[i] * w[i]
        new_l1, new_l2 = new_l1 + abs(new[i]), new_l2 + new[i] * new[i]
        step_l1, step_l2 = step_l1 + abs(new[i] - w[i]), step_l2 + (new[i] - w[i]) ** 2
        slope_l2, linear = slope_l2 + gradient[i] * gradient[i], linear + gradient[i] * new[i]
    combine(total, 1.0, gradient, total)
    penalty = settings[_L1] * new_l1 + settings[_L2] / 2 * new_l2
    record[ledger.LOSS, t] += settings[_L1] * old_l1 + settings[_L2] / 2 * old_l2
    record[ledger.FORWARD, t] += penalty
    record[ledger.LINEAR, t] = linear + penalty
    entropic = geo[0, REGULARIZER] == ENTROPY
    record[ledger.STEP, t] = step_l1 if entropic else sqrt(step_l2)
    record[ledger.GRADIENT_NORM, t] = _largest(gradient) if entropic else sqrt(slope_l2)


@kernel
def _largest(values: Array) -> float:
    # The bits of a non-negative float order like the float, and an integer maximum vectorises.
    bits, top = values.view(np.int64), 0
    for i in range(len(bits)):
        top = max(top, bits[i] & 0x7FFFFFFFFFFFFFFF)
    return np.int64(top).view(np.float64)


@kernel
def _spent(problem: Packed, settings: Array, t: int, delta: float, gap: float, w: Array, scratch: Array) -> float:
    mode, guide = int(settings[_MODE]), scratch[2]
    if mode == LAZY:
        copy(w, guide)
    elif mode == RANDOM:
        gaussian(int(settings[_SEED]), t + 1, guide)
    return _spend(problem, mode, delta, gap, scratch[_NEW], guide, scratch)


@kernel
def _run(
    played: Array,
    plan: Array,
    settings: Array,
    geo: Array,
    X: Array,
    y: Array,
    record: Array,
    iterates: Array,
    state: Array,
    theta: Array,
    scratch: Array,
    sparse: Any,
    history: Any,
    spending: Any,
) -> None:
    """Play the planned rounds. `sparse`, `history` and `spending` are None where unused, and not compiled."""
    kind, knob, memory = int(settings[_KIND]), settings[_KNOB], int(settings[_MEMORY])
    w, mirror, gradient, sums = state[ledger.POINT], state[ledger.MIRROR], scratch[_GRADIENT], scratch[_SUMS]
    out, new, tilted, no_gram = scratch[_NEW : _NEW + 3], scratch[_NEW], scratch[_TILTED], scratch[:0]
    closed = memory == _NONE or kind <= QUADRATIC
    for k in range(plan.shape[1]):
        t, delta, weight, scale = played[0], plan[_DELTA, k], plan[_WEIGHT, k], plan[_SCALE, k]
        row = _row(X, sparse, t)
        x = X[row]
        value = _loss(kind, knob, x, y[t], w, gradient)
        if not abs(value) < inf or (closed and delta > 0 and spending is None):
            return
        advance(plan[0, k], plan[1, k], plan[2, k], theta, gradient, mirror, scratch[_THETA])
        a, l1, l2 = plan[3, k], plan[4, k] * settings[_L1], plan[4, k] * settings[_L2]
        slope, gram, rows, weights = scratch[_THETA], no_gram, (t, t + (not closed)), plan[_WEIGHT, k:]
        if memory == _LAST and closed:
            sums[:], settings[_MASS] = 0.0, 0.0
            _fold(settings, x, y[t], weight, sums, gram)
        if history is not None:
            weights, gram = history[0], history[1]
            weights[t], rows = weight, (0, 0 if closed or kind == SQUARED else t + 1)
            for past in range(int(settings[_FOLDED]), t + 1 - rows[1]):
                _fold(settings, X[_row(X, sparse, past)], y[past], weights[past], sums, gram)
            settings[_FOLDED] = t + 1
        if memory != _NONE and rows[0] == rows[1]:
            combine(slope, scale, sums, tilted)
            slope, l2 = tilted, l2 + scale * settings[_MASS]
        kept = X[row if history is None else 0 :]
        problem = Packed(geo, slope, a, l1, l2, kind, knob, kept, y[rows[0] : rows[1]], weights, scale, gram)

        goal, iterations, rounding, moved = delta if spending is None else 0.0, 0, 0.0, False
        if closed:
            least, size = prox(geo, slope, a, l1, l2, new, out[1])
            gap = rounding = ROUNDING * size
            if least == -inf:
                return
        elif history is None:
            gap, iterations = implicit(
                geo, slope, a, l1, l2, kind, knob, x, y[t], scale * weight, goal, w, out, scratch
            )
        else:
            multipliers, space = history[2], history[3]
            copy(multipliers, space[0][MULTIPLIER, : rows[1]])
            gap, rounding, iterations = newton(problem, goal, True, w, out, scratch, space)
            moved = a > 0
        if not gap <= max(goal, EXACT + 16 * rounding):
            return
        residual = gap if a > 0 else inf
        if spending is not None and delta > 0 and (settings[_MODE] != ADVERSARIAL or t + 1 < len(y)):
            if settings[_MODE] == ADVERSARIAL:
                _loss(kind, knob, X[_row(X, sparse, t + 1)], y[t + 1], new, scratch[2])
            gap, moved = _spent(problem, settings, t, delta, gap, w, scratch), a > 0
            recentre(geo, new, out[1])
        if moved:
            # The objective's minorant has this slope, and the gap splits into its slack and the rest.
            total = slope if closed else out[2]
            least = prox(geo, total, a, l1, l2, scratch[0], scratch[1])[0]
            curve = height(geo, total, a, 0.0, 0.0, new)[0] - dot(total, new)
            residual = max(gap + least - curve - tangent_minimum(geo, total, a, l1, l2, new, out[1], scratch), gap)

        record[ledger.LOSS, t], record[ledger.FORWARD, t] = value, _loss(kind, knob, x, y[t], new, gradient[:0])
        record[ledger.ETA, t], record[ledger.DELTA, t], record[ledger.GAP, t] = plan[_ETA, k], delta, gap
        record[ledger.RESIDUAL, t], record[ledger.ITERATIONS, t], record[ledger.SOLVER, t] = residual, iterations, 0
        _write(record, t, settings, geo, w, new, gradient, state[ledger.GRADIENT_SUM])
        if history is not None:
            copy(history[3][0][MULTIPLIER], history[2][: rows[1]])
        if len(iterates):
            copy(new, iterates[t + 1])
        copy(new, w)
        copy(out[1], mirror)
        copy(scratch[_THETA], theta)
        played[0] = t + 1


class CompiledLoop:
    """The compiled loop's settings and scratch space, for one learner, oracle and kind of loss."""

    @classmethod
    def suited(cls, learner: object, oracle: Oracle, rows: Rows) -> "CompiledLoop | None":
        """The loop, if it can play this game."""
        if not isinstance(learner, Rule) or not learner.compiled or oracle.solver != "auto":
            return None
        geo = closed_form(learner.domain, learner.regularizer, learner.penalty)
        if geo is None or (rows.kind == QUADRATIC and not learner.linearized and geo[0, REGULARIZER] != EUCLIDEAN):
            return None
        if learner.memory == "all" and rows.kind > QUADRATIC and (rows.sparse or rows.dim > WIDEST):
            return None
        return cls(learner, oracle, rows, geo)

    def __init__(self, learner: Rule, oracle: Oracle, rows: Rows, geo: Array) -> None:
        self.learner, self.deltas, self.geo, dim = learner, oracle.deltas, geo, rows.dim
        memory, mode = ("none", "last", "all").index(learner.memory), MODES.index(oracle.spend)
        self.settings = np.array(
            [rows.kind, rows.knob, memory, learner.penalty.l1, learner.penalty.l2, mode, oracle.seed, 0, 0.0]
        )
        self.scratch, self.one_round, self.spending = (
            np.zeros((_GRADIENT + 1, dim)),
            np.zeros((_DELTA + 1, 1)),
            mode or None,
        )
        self.sparse = (rows.X.indptr, rows.X.indices, rows.X.data) if rows.sparse else None
        self.stand_in = np.zeros((2, dim))
        self.history: Any = None

    def remember(self, rounds: int, played: int, multipliers: Array) -> None:
        """Make room for the history of a learner that keeps all its losses."""
        kind, dim = self.settings[_KIND], self.scratch.shape[1]
        weights, side = np.zeros(rounds), dim if kind == SQUARED else 0
        weights[:played] = self.learner.table(1, played + 1).weight if played else 0
        self.history = weights, np.zeros((side, side)), multipliers, workspace(dim if kind > QUADRATIC else 0, rounds)
        self.settings[[_FOLDED, _MASS]] = self.scratch[_SUMS] = 0

    def run(
        self, rows: Rows, stop: int, played: Array, record: Array, iterates: Array, state: Array, theta: Array
    ) -> None:
        """Play on to round `stop`, or up to the first round that the general loop must take."""
        first = int(played[0]) + 1
        t: Any = first if stop == first else np.arange(first, stop + 1, dtype=float)
        rate = self.learner.recorded_rate(t)
        columns = (*self.learner.coefficients(t, rate), rate, self.deltas(t))
        if stop == first:
            plan = self.one_round
            plan[:, 0] = columns
        else:
            plan = np.empty((len(columns), len(t)))
            for row, column in zip(plan, columns, strict=True):
                row[:] = column
        X = rows.X if self.sparse is None else self.stand_in
        arrays = (record, iterates, state, theta, self.scratch)
        _run(played, plan, self.settings, self.geo, X, rows.y, *arrays, self.sparse, self.history, self.spending)
