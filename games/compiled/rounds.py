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

# The rows of the loop's scratch space: three for one round, three for spending and the residual, and two sets of four.
# The sets take turns to hold the answer and theta, so that nothing is copied between rounds.
_GRADIENT, _TILTED, _UPHILL, _WORK, _TURNS = 0, 1, 2, 3, 6
SCRATCH_ROWS = _TURNS + 2 * 4


class Memory(NamedTuple):
    """The losses that stay whole in the subproblem, which are the last or all so far, and the method that takes them.

    Losses that are polynomials in w may be folded, which leaves no rows, but only their weighted sum:
    <sums, w> + spring ||w||^2 / 2 + w' gram w / 2.
    """

    keeps_all: bool
    weights: Array  # One for each round, or only for the last.
    folds: bool
    folded: Array  # (1,): how many rounds are in the sum.
    sums: Array
    spring: Array  # (1,)
    gram: Array  # (d, d), or empty.
    method: Address
    workspace: Workspace
    multipliers: Array  # (T,): each loss's slope in the last certified round, from which Newton's method starts.


class Progress(NamedTuple):
    """The arrays of `games.state.State` that the loop writes."""

    played: Array  # (1,)
    forgotten: int
    columns: Any
    iterates: Array  # (T + 1, d), or empty.
    point: Array
    mirror: Array
    gradient_sum: Array


class Setting(NamedTuple):
    """What stays the same from one call of `play_rounds` to the next."""

    form: ClosedForm  # Its l1 and l2 are the penalty's own weights, which each round multiplies by b.
    link: Link
    solver_code: int
    progress: Progress
    scratch: Array  # (SCRATCH_ROWS, d)


class SparseRows(NamedTuple):
    """Rows in SciPy's CSR form. They take turns in the two rows of `dense`, of which the loop's X is a view."""

    starts: Array
    columns: Array
    cells: Array
    dense: Array  # (2, d)


@kernel
def play_rounds(
    setting: Setting,
    memory: Memory | None,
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
        memory: None if the learner takes only the subgradients.
        plan: `PLANNED_ROUND`s, from the one after `plan_origin` rounds.
        X, y: The losses, from the one after `origin` rounds. If the learner keeps them all, that is 0.
        theta: The learner's memory, which is brought up to date.
    """
    form, link, solver_code, progress, scratch = setting
    gradient, tilted, uphill, work = scratch[_GRADIENT], scratch[_TILTED], scratch[_UPHILL], scratch[_WORK:]
    w, mirror, last_theta = progress.point, progress.mirror, theta
    for t in range(progress.played[0], stop):  # Here t counts from 0.
        now, place = plan[t - plan_origin], t - origin
        turn = scratch[_TURNS + 4 * (t % 2) :]
        new_theta = turn[0]
        answer = Answer(point=turn[1], mirror=turn[2], slope=new_theta if memory is None else turn[3])

        # 1. Suffer.
        row = _load_row(X, sparse, place)
        loss = loss_at(link, X[row], y[place], w, gradient)
        if not abs(loss) < inf:
            break

        # 2. Pose, and 3. solve.
        advance(now.p, now.q, now.s, last_theta, gradient, mirror, new_theta)
        weighted = ClosedForm(form.region, form.regularizer, now.a, now.b * form.l1, now.b * form.l2)
        problem = Packed(weighted, new_theta, link, X, y[:0], tilted[:0], now.scale, scratch[:0])  # No rows yet.
        asked = now.delta if spending is None else 0.0  # Spending starts from an exact answer.
        if memory is None:
            outcome = explicit_step(problem, asked, answer)
        else:
            _remember(link, memory, t, now.weight, X, y, sparse, place)
            problem = _with_losses(problem, memory, y, row, place, tilted)
            outcome = _solve(problem, memory, asked, w, answer)
        if not accepted(outcome.gap, asked, outcome.enough):
            break

        # 4. Spend.
        gap, moved = outcome.gap, False
        if spending is not None and now.delta > 0:
            uphill[:] = 0.0
            if spending.adversarial and place + 1 < len(y):
                loss_at(link, X[_load_row(X, sparse, place + 1)], y[place + 1], answer.point, uphill)
            gap, moved = _spend(problem, now.a, spending, t + 1, now.delta, gap, answer.point, w, uphill, work)
        if moved or now.a == 0:  # Otherwise the method's mirror stands, and knows more of tiny weights.
            write_mirror(form.regularizer, answer.point, answer.mirror)

        # 5. Record.
        new = answer.point
        write_round(
            progress.columns,
            t - progress.forgotten,
            loss=loss,
            penalty=_penalty(form, w),
            forward_loss=loss_at(link, X[row], y[place], new, gradient[:0]),
            forward_tangent=dot(gradient, new),
            forward_penalty=_penalty(form, new),
            step=_distance(form, new, w),
            gradient_norm=_dual_norm(form, gradient),
            eta=now.eta,
            delta=now.delta,
            gap=gap,
            exact=True,
            residual=_residual(problem.form, answer, outcome, gap, moved, work),
            iterations=outcome.iterations,
            solver_code=solver_code,
        )
        add(1.0, gradient, progress.gradient_sum)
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
    else:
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
def _with_losses(bare: Packed, memory: Memory, y: Array, row: int, place: int, tilted: Array) -> Packed:
    """The subproblem with the remembered losses added, as rows or as their folded sum. The last is X[row], y[place]."""
    form, slope, X = bare.form, bare.theta, bare.X
    if memory.folds:
        combine(bare.theta, bare.scale, memory.sums, tilted)
        slope, targets = tilted, y[:0]
        form = ClosedForm(form.region, form.regularizer, form.a, form.l1, form.l2 + bare.scale * memory.spring[0])
    elif memory.keeps_all:
        targets = y[: place + 1]
    else:
        X, targets = X[row:], y[place : place + 1]
    return Packed(form, slope, bare.link, X, targets, memory.weights, bare.scale, memory.gram)


@inline
def _solve(problem: Packed, memory: Memory, delta: float, start: Array, answer: Answer) -> Outcome:
    """Call the method from the last multipliers, and keep its new ones only if its answer stands."""
    kept = len(problem.y) if memory.keeps_all else 0
    copy(memory.multipliers, memory.workspace.multipliers[:kept])
    outcome = call_method(memory.method, problem, delta, start, answer, memory.workspace)
    if accepted(outcome.gap, delta, outcome.enough):
        copy(memory.workspace.multipliers, memory.multipliers[:kept])
    return outcome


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
