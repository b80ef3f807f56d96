"""The compiled round. For a `Rule`, whose coefficients p, q, s, a, b, weight and scale are planned in advance, it is:

1. Suffer the loss at w_t, and take its subgradient g_t.
2. Pose: theta_t = p theta_{t-1} + q g_t + s grad R(w_t), and the subproblem with that slope.
3. Solve it by the method that `oracles.kernels.route.choose_method` chose, which also certifies the answer.
4. Spend the rest of delta, if the oracle says so.
5. Record.

A round is counted only once it is certified. Any round that is not, for whatever reason, is left to the general loop,
which tries other routes and names the cause of an error. Vectors have shape (d,), unless a comment says otherwise.
"""

from math import inf, sqrt
from typing import Any, NamedTuple

import numpy as np

from regretlab.algorithms.rule import Coefficients, advance
from regretlab.convex.arrays import Array
from regretlab.convex.jit import Address, inline, kernel, subroutine
from regretlab.convex.losses.link import Link, derivatives, loss_at
from regretlab.convex.regularizers.kernel import EUCLIDEAN, write_mirror
from regretlab.convex.vectors import add, combine, copy, distances, dot, largest, lengths, scaled
from regretlab.games.record import write_round
from regretlab.oracles.accuracy import accepted
from regretlab.oracles.closed_form import ClosedForm, prox, regularizer_value, residual_bound
from regretlab.oracles.kernels.explicit import explicit_step
from regretlab.oracles.kernels.packed import Answer, Outcome, Packed, Workspace, call_method, objective
from regretlab.oracles.spending import Spending, spender

#: One round of a plan: the learner's coefficients, its rate and the oracle's delta.
PLANNED_ROUND = np.dtype([(name, float) for name in (*Coefficients._fields, "eta", "delta")])
SCRATCH_ROWS = 11


class Parts(NamedTuple):
    """What is played. The form's l1 and l2 are the penalty's own weights, which each round multiplies by b."""

    form: ClosedForm
    link: Link
    is_explicit: bool
    method: Address  # Of any other method.
    solver_code: int


class Memory(NamedTuple):
    """Which losses stay whole in the subproblem: none, the last, or all so far.

    Losses that are polynomials in w may be folded, which leaves no rows, but only their weighted sum:
    <sums, w> + spring ||w||^2 / 2 + w' gram w / 2.
    """

    keeps_last: bool
    keeps_all: bool
    folds: bool
    weights: Array  # One for each round, or only for the last.
    folded: Array  # (1,): how many rounds are in the sum.
    sums: Array
    spring: Array  # (1,)
    gram: Array  # (d, d), or empty.


class Progress(NamedTuple):
    """The arrays of `games.state.State` that the loop writes."""

    played: Array  # (1,)
    forgotten: int
    columns: Any
    iterates: Array  # (T + 1, d), or empty.
    point: Array
    mirror: Array
    gradient_sum: Array
    multipliers: Array  # (T,)


class Setting(NamedTuple):
    """All that stays the same from one call of `play_rounds` to the next."""

    parts: Parts
    memory: Memory
    progress: Progress
    workspace: Workspace  # The method's.
    scratch: Array  # (SCRATCH_ROWS, d): the loop's own.


class SparseRows(NamedTuple):
    """Rows in SciPy's CSR form. They take turns in the two rows of `dense`, of which the loop's X is a view."""

    starts: Array
    columns: Array
    cells: Array
    dense: Array  # (2, d)


@kernel
def play_rounds(
    setting: Setting,
    spending: Spending | None,
    plan: Array,
    plan_origin: int,
    X: Array,
    y: Array,
    sparse: SparseRows | None,
    origin: int,
    theta: Array,
    stop: int,
) -> int:
    """Play until `stop` rounds are counted, or a round is not certified. Returns the count.

    Numba compiles nothing for an argument that is None.

    Args:
        plan: `PLANNED_ROUND`s, from the one after `plan_origin` rounds.
        X, y: The losses, from the one after `origin` rounds. If the learner keeps them all, that is 0.
        theta: The learner's memory, which is brought up to date.
    """
    parts, memory, progress, workspace, scratch = setting
    link, gradient, tilted, uphill = parts.link, scratch[0], scratch[1], scratch[2]
    w, mirror, last_theta = progress.point, progress.mirror, theta
    for t in range(progress.played[0], stop):  # Here t counts from 0.
        now, place = plan[t - plan_origin], t - origin
        # Two sets of rows take turns to hold the answer and theta, so that nothing is copied between rounds.
        mine = scratch[3 + 4 * (t % 2) :]
        answer, new_theta = Answer(mine[0], mine[1], mine[2]), mine[3]

        row = _load_row(X, sparse, place)
        loss = loss_at(link, X[row], y[place], w, gradient)
        if not abs(loss) < inf:
            break

        advance(now.p, now.q, now.s, last_theta, gradient, mirror, new_theta)
        _remember(link, memory, t, now.weight, X, y, sparse, place)
        problem = _pose(parts, memory, now, new_theta, X[row:] if memory.keeps_last else X, y, place, tilted)

        kept = len(problem.y) if memory.keeps_all else 0
        copy(progress.multipliers, workspace.multipliers[:kept])
        asked = now.delta if spending is None else 0.0  # Spending starts from an exact answer.
        if parts.is_explicit:  # This step is so short that a call by address would add a tenth to the round.
            outcome = explicit_step(problem, asked, answer)
        else:
            outcome = call_method(parts.method, problem, asked, w, answer, workspace)
        if not accepted(outcome.gap, asked, outcome.enough):
            break

        gap, moved = outcome.gap, False
        if spending is not None and now.delta > 0:
            uphill[:] = 0.0
            if spending.adversarial and place + 1 < len(y):
                loss_at(link, X[_load_row(X, sparse, place + 1)], y[place + 1], answer.point, uphill)
            gap, moved = _spend(
                problem, now.a, spending, t + 1, now.delta, gap, answer.point, w, uphill, workspace.vectors
            )
        if moved or now.a == 0:
            write_mirror(parts.form.regularizer, answer.point, answer.mirror)

        new = answer.point
        write_round(
            progress.columns,
            t - progress.forgotten,
            loss=loss,
            penalty=_penalty(parts.form, w),
            forward_loss=loss_at(link, X[row], y[place], new, gradient[:0]),
            forward_tangent=dot(gradient, new),
            forward_penalty=_penalty(parts.form, new),
            step=_distance(parts.form, new, w),
            gradient_norm=_dual_norm(parts.form, gradient),
            eta=now.eta,
            delta=now.delta,
            gap=gap,
            exact=True,
            residual=_residual(problem.form, answer, outcome, gap, moved, workspace.vectors),
            iterations=outcome.iterations,
            solver_code=parts.solver_code,
        )
        add(1.0, gradient, progress.gradient_sum)
        copy(workspace.multipliers, progress.multipliers[:kept])
        if len(progress.iterates):
            copy(new, progress.iterates[t + 1])
        w, mirror, last_theta = new, answer.mirror, new_theta
        progress.played[0] = t + 1
    copy(w, progress.point)
    copy(mirror, progress.mirror)
    copy(last_theta, theta)
    return progress.played[0]


@inline
def _load_row(X: Array, sparse: SparseRows | None, place: int) -> int:
    """The row of X that holds this loss. A sparse one is first written there."""
    if sparse is None:
        return place
    dense = sparse.dense[place % 2]
    for i in range(len(dense)):
        dense[i] = 0.0
    for k in range(sparse.starts[place], sparse.starts[place + 1]):
        dense[sparse.columns[k]] = sparse.cells[k]
    return place % 2


@inline
def _remember(
    link: Link, memory: Memory, t: int, weight: float, X: Array, y: Array, sparse: SparseRows | None, place: int
) -> None:
    """Give this round's loss its weight, and fold whatever is not yet in the sum."""
    if memory.keeps_all:
        memory.weights[t] = weight
        if memory.folds:
            for past in range(memory.folded[0], t + 1):  # The general loop may have played some.
                _fold(link, memory, X[_load_row(X, sparse, past)], y[past], memory.weights[past])
            memory.folded[0] = t + 1
    elif memory.keeps_last:
        memory.weights[0] = weight
        if memory.folds:
            memory.sums[:] = 0.0
            memory.spring[0] = 0.0
            _fold(link, memory, X[_load_row(X, sparse, place)], y[place], weight)


@inline
def _fold(link: Link, memory: Memory, x: Array, y: float, weight: float) -> None:
    """Add a loss to the sum. A polynomial phi is its Taylor series at z = 0."""
    _, slope, bend = derivatives(link, y, 0.0)
    add(weight * slope, x, memory.sums)
    memory.spring[0] += weight * link.spring
    for k in range(len(memory.gram)):
        add(weight * bend * x[k], x, memory.gram[k])


@inline
def _pose(
    parts: Parts, memory: Memory, now: Any, theta: Array, X: Array, y: Array, place: int, tilted: Array
) -> Packed:
    """The round's subproblem. X begins with the first loss that it keeps, and `tilted` is scratch."""
    slope, l1, l2 = theta, now.b * parts.form.l1, now.b * parts.form.l2
    targets = y[:0]
    if memory.folds:
        combine(theta, now.scale, memory.sums, tilted)
        slope = tilted
        l2 += now.scale * memory.spring[0]
    elif memory.keeps_last:
        targets = y[place : place + 1]
    elif memory.keeps_all:
        targets = y[: place + 1]
    form = ClosedForm(parts.form.region, parts.form.regularizer, now.a, l1, l2)
    return Packed(form, slope, parts.link, X, targets, memory.weights, now.scale, memory.gram)


@subroutine
def _project(problem: Packed, point: Array, out: Array, spare: Array) -> None:
    scaled(-1.0, point, point)
    prox(ClosedForm(problem.form.region, EUCLIDEAN, 1.0, 0.0, 0.0), point, out, spare)


_spend = spender(objective, _project)


@inline
def _residual(form: ClosedForm, answer: Answer, outcome: Outcome, gap: float, moved: bool, work: Array) -> float:
    """E of bound C, as `oracles.certify.residual` finds it."""
    if form.a == 0:
        return inf
    if outcome.attained and not moved:
        return gap
    headroom = gap + outcome.minimum - regularizer_value(form, answer.point)[0]
    return residual_bound(form, answer.slope, form.a, answer.point, answer.mirror, headroom, work)


@inline
def _penalty(form: ClosedForm, w: Array) -> float:
    if not (form.l1 or form.l2):
        return 0.0
    mass, squares = lengths(w)
    return form.l1 * mass + form.l2 / 2 * squares


@inline
def _distance(form: ClosedForm, u: Array, w: Array) -> float:
    """In the regularizer's norm."""
    mass, squares = distances(u, w)
    return mass if form.regularizer.l1_norm else sqrt(squares)


@inline
def _dual_norm(form: ClosedForm, gradient: Array) -> float:
    return largest(gradient) if form.regularizer.l1_norm else sqrt(dot(gradient, gradient))
