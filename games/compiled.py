"""The game in compiled blocks, for a `Rule` on built-in structure.

A round is committed only once it is certified. Any round that is not, for whatever reason, is left to the
general loop, which tries other routes and names the cause of an error.
"""

from math import inf, sqrt
from typing import Any

import numpy as np
from numba.extending import register_jitable

from regretlab.algorithms.rule import Rule, advance
from regretlab.convex.arrays import Array
from regretlab.convex.errors import InputError
from regretlab.convex.internals import numba_options
from regretlab.convex.jit import kernel
from regretlab.convex.losses.builtin import Rows
from regretlab.convex.losses.links import LINEAR, QUADRATIC, SQUARED, link
from regretlab.convex.regularizers import Euclidean
from regretlab.convex.vectors import add, combine, copy, distances, dot, largest, lengths
from regretlab.games import record as ledger
from regretlab.oracles.accuracy import ROUNDING
from regretlab.oracles.kernels.implicit import implicit
from regretlab.oracles.kernels.newton import MULTIPLIER, WIDEST, Packed, newton, objective, workspace
from regretlab.oracles.kernels.prox import ENTROPY, REGULARIZER, height, prox, recentre, tangent_minimum
from regretlab.oracles.kernels.route import WORK_ROWS, kernel_geometry
from regretlab.oracles.oracle import Oracle
from regretlab.oracles.spending import ADVERSARIAL, LAZY, MODES, RANDOM, gaussian, spender

_NONE, _LAST, _ALL = range(3)
_KIND, _KNOB, _MEMORY, _L1, _L2, _MODE, _SEED, _FOLDED, _MASS = range(9)
# Rows of the scratch space, after those that the kernels use.
# Two answers take turns, so that nothing is copied between rounds: a point, its mirror, a slope and theta.
_ANSWERS, _TILTED, _SUMS, _GRADIENT = WORK_ROWS, WORK_ROWS + 8, WORK_ROWS + 9, WORK_ROWS + 10
# Rows of a block's plan, after the seven coefficients.
_WEIGHT, _SCALE, _ETA, _DELTA = range(5, 9)


@kernel
def _project(problem: Packed, point: Array, out: Array, spare: Array) -> None:
    for i in range(len(point)):
        point[i] = -point[i]
    prox(problem.geo, point, 0.0, 0.0, 1.0, out, spare)


_spend = register_jitable(**numba_options(allocates=False))(spender(objective, _project))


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
    for i in range(len(gradient)):
        gradient[i] = knob * (w[i] - x[i])
    return knob / 2 * distances(w, x)[1]


@kernel
def _fold(settings: Array, x: Array, y: float, weight: float, sums: Array, gram: Array) -> None:
    """Add a linear, quadratic or squared loss to the sufficient statistics."""
    kind, knob = settings[_KIND], settings[_KNOB]
    add(weight * (1.0 if kind == LINEAR else -knob if kind == QUADRATIC else -y), x, sums)
    settings[_MASS] += weight * knob
    for k in range(len(gram)):
        add(weight * x[k], x, gram[k])


@kernel
def _write(cells: Array, settings: Array, geo: Array, w: Array, new: Array, gradient: Array, total: Array) -> None:
    """Complete a round's losses with the penalty, and record its lengths."""
    cells[ledger.LINEAR] = dot(gradient, new)
    if settings[_L1] or settings[_L2]:
        before, after = lengths(w), lengths(new)
        penalty = settings[_L1] * after[0] + settings[_L2] / 2 * after[1]
        cells[ledger.LOSS] += settings[_L1] * before[0] + settings[_L2] / 2 * before[1]
        cells[ledger.FORWARD] += penalty
        cells[ledger.LINEAR] += penalty
    entropic, step = geo[0, REGULARIZER] == ENTROPY, distances(new, w)
    cells[ledger.STEP] = step[0] if entropic else sqrt(step[1])
    cells[ledger.GRADIENT_NORM] = largest(gradient) if entropic else sqrt(dot(gradient, gradient))
    add(1.0, gradient, total)


@kernel
def _spent(
    problem: Packed, settings: Array, t: int, delta: float, gap: float, w: Array, new: Array, scratch: Array
) -> float:
    mode, guide = int(settings[_MODE]), scratch[2]
    if mode == LAZY:
        copy(w, guide)
    elif mode == RANDOM:
        gaussian(int(settings[_SEED]), t + 1, guide)
    return _spend(problem, mode, delta, gap, new, guide, scratch)


@kernel
def _run(
    stop: int,
    plan: Array,
    planned: int,
    X: Array,
    y: Array,
    sparse: Any,
    origin: int,
    played: Array,
    base: int,
    settings: Array,
    geo: Array,
    record: Array,
    iterates: Array,
    state: Array,
    theta: Array,
    scratch: Array,
    history: Any,
    spending: Any,
) -> None:
    """Play up to round `stop`. `sparse`, `history` and `spending` are None where unused, and not compiled."""
    kind, knob, memory = int(settings[_KIND]), settings[_KNOB], int(settings[_MEMORY])
    w, mirror, gradient, sums = state[ledger.POINT], state[ledger.MIRROR], scratch[_GRADIENT], scratch[_SUMS]
    tilted, no_gram, last_theta = scratch[_TILTED], scratch[:0], theta
    closed = memory == _NONE or kind <= QUADRATIC
    for t in range(played[0], stop):
        k, now = plan.shape[1] - (planned - t), t - origin
        delta, weight, scale, row = plan[_DELTA, k], plan[_WEIGHT, k], plan[_SCALE, k], _row(X, sparse, now)
        x, out = X[row], scratch[_ANSWERS + 4 * (t % 2) :]
        new = out[0]
        value = _loss(kind, knob, x, y[now], w, gradient)
        if not abs(value) < inf or (closed and delta > 0 and spending is None):
            break
        advance(plan[0, k], plan[1, k], plan[2, k], last_theta, gradient, mirror, out[3])
        a, l1, l2 = plan[3, k], plan[4, k] * settings[_L1], plan[4, k] * settings[_L2]
        slope, gram, rows, weights = out[3], no_gram, (now, now + (not closed)), plan[_WEIGHT, k:]
        if memory == _LAST and closed:
            sums[:], settings[_MASS] = 0.0, 0.0
            _fold(settings, x, y[now], weight, sums, gram)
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

        goal, iterations, moved = delta if spending is None else 0.0, 0, False
        if closed:
            least, size = prox(geo, slope, a, l1, l2, new, out[1])
            gap = exact = ROUNDING * size
            if least == -inf:
                break
        elif history is None:
            gap, exact, iterations = implicit(
                geo, slope, a, l1, l2, kind, knob, x, y[now], scale * weight, goal, w, out, scratch
            )
        else:
            multipliers, space = history[2], history[3]
            copy(multipliers, space[0][MULTIPLIER, : rows[1]])
            warm = np.bool_(True)  # For a literal, Numba would compile `newton` a second time.
            gap, exact, iterations = newton(problem, goal, warm, w, out, scratch, space)
            moved = a > 0
        if not gap <= max(goal, exact):
            break
        residual = gap if a > 0 else inf
        if spending is not None and delta > 0 and (settings[_MODE] != ADVERSARIAL or now + 1 < len(y)):
            if settings[_MODE] == ADVERSARIAL:
                _loss(kind, knob, X[_row(X, sparse, now + 1)], y[now + 1], new, scratch[2])
            gap, moved = _spent(problem, settings, t, delta, gap, w, new, scratch), a > 0
            recentre(geo, new, out[1])
        if moved:
            # The objective's minorant has this slope, and the gap splits into its slack and the rest.
            total = slope if closed else out[2]
            least = prox(geo, total, a, l1, l2, scratch[0], scratch[1])[0]
            curve = height(geo, total, a, 0.0, 0.0, new)[0] - dot(total, new)
            residual = max(gap + least - curve - tangent_minimum(geo, total, a, l1, l2, new, out[1], scratch), gap)

        cells = record[:, t - base]
        cells[ledger.LOSS], cells[ledger.FORWARD] = value, _loss(kind, knob, x, y[now], new, gradient[:0])
        cells[ledger.ETA], cells[ledger.DELTA], cells[ledger.GAP] = plan[_ETA, k], delta, gap
        cells[ledger.RESIDUAL], cells[ledger.ITERATIONS], cells[ledger.SOLVER] = residual, iterations, 0
        cells[ledger.UNCERTIFIED] = gap > delta > 0
        _write(cells, settings, geo, w, new, gradient, state[ledger.GRADIENT_SUM])
        if history is not None:
            copy(history[3][0][MULTIPLIER], history[2][: rows[1]])
        if len(iterates):
            copy(new, iterates[t + 1])
        w, mirror, last_theta, played[0] = new, out[1], out[3], t + 1
    copy(w, state[ledger.POINT])
    copy(mirror, state[ledger.MIRROR])
    copy(last_theta, theta)


class CompiledLoop:
    """The compiled loop over a player's arrays, for one kind of loss. A new one is made when either changes."""

    @staticmethod
    def suits(learner: object, oracle: Oracle, rows: Rows) -> bool:
        if not isinstance(learner, Rule) or not learner.compiled or oracle.solver != "auto":
            return False
        if type(oracle).update is not Oracle.update:
            return False
        if rows.kind == QUADRATIC and not learner.linearized and not isinstance(learner.regularizer, Euclidean):
            return False
        if learner.memory == "all" and rows.kind > QUADRATIC and (rows.sparse or rows.dim > WIDEST):
            return False
        return kernel_geometry(learner.domain, learner.regularizer, learner.penalty) is not None

    def __init__(
        self,
        learner: Rule,
        oracle: Oracle,
        rows: Rows,
        played: Array,
        base: int,
        arrays: tuple[Array, ...],
        multipliers: Array,
    ) -> None:
        """`arrays` are the player's record (which starts after `base` rounds), iterates, state and theta."""
        self.learner, self.deltas, self.played = learner, oracle.deltas, played
        self.like = rows.over(rows.X[:0].copy(), rows.y[:0].copy())
        self.horizon = min(self.deltas.horizon, inf if learner.rate is None else learner.rate.horizon)
        self.plan, self.planned, self.stand_in = np.zeros((_DELTA + 1, 0)), 0, np.zeros((2, rows.dim))
        memory, mode, history = ("none", "last", "all").index(learner.memory), MODES.index(oracle.spend), None
        if memory == _ALL:
            weights, side = np.zeros(len(multipliers)), rows.dim if rows.kind == SQUARED else 0
            space = workspace(rows.dim if rows.kind > QUADRATIC else 0, len(weights))
            history = weights, np.zeros((side, side)), multipliers, space
        self.history, self.weighed = history, 0
        penalty, geo = learner.penalty, kernel_geometry(learner.domain, learner.regularizer, learner.penalty)
        settings = np.array([rows.kind, rows.knob, memory, penalty.l1, penalty.l2, mode, oracle.seed, 0, 0.0])
        self.fixed: tuple[Any, ...] = (
            played,
            base,
            settings,
            geo,
            *arrays,
            np.zeros((_GRADIENT + 1, rows.dim)),
            history,
            mode or None,
        )

    def run(self, rows: Rows, origin: int, first: int, stop: int) -> None:
        """Play on from `first` rounds to `stop`, or up to a round that the general loop must take.

        `rows` start after `origin` rounds. A learner that keeps all its losses needs them all.
        """
        if stop > self.planned:
            try:
                self._plan(first, max(stop, int(min(first + min(first, 1024), self.horizon))))
            except InputError:
                return  # The general loop plays up to the schedule's bad round, and names it.
        X, sparse = rows.X, None
        if type(X) is not np.ndarray:
            X, sparse = self.stand_in, (rows.X.indptr, rows.X.indices, rows.X.data)
        if self.history is not None and self.weighed < first:  # Rounds played by the general loop.
            self.history[0][self.weighed : first] = self.learner.table(self.weighed + 1, first + 1).weight
        _run(stop, self.plan, self.planned, X, rows.y, sparse, origin, *self.fixed)
        if self.history is not None:
            self.weighed = self.played.item()

    def _plan(self, first: int, stop: int) -> None:
        t: Any = stop if stop == first + 1 else np.arange(first + 1, stop + 1, dtype=float)
        rate = self.learner.recorded_rate(t)
        columns = (*self.learner.coefficients(t, rate), rate, self.deltas(t))
        if stop == first + 1:
            self.plan = np.array(columns, dtype=float)[:, None]
        else:
            self.plan = np.empty((len(columns), len(t)))
            for row, column in enumerate(columns):
                self.plan[row] = column
        self.planned = stop
