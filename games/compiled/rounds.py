"""The compiled round. A `Rule`'s coefficients p, q, s, a, b, weight and scale are planned in advance, and round t is:

1. Suffer the loss l_t at w_t, and take its subgradient g_t.
2. Pose, with the regularizer R and the penalty r:

       theta_t = p theta_{t-1} + q g_t + s grad R(w_t)
       f(w) = <theta_t, w> + a R(w) + b r(w) + scale * (the sum of weight_k l_k(w) over the rounds k that it remembers)

   A `Recursive` learner's kernels give theta_t, R and b instead.
3. Solve for w_{t+1} = argmin f over the set. The method also proves a gap, which f(w_{t+1}) - min f does not exceed.
4. Spend the rest of delta, if the oracle says so: move the point until its gap is delta.
5. Record.

A round is counted only once it is certified. Any round that is not, for whatever reason, is left to the general loop,
which tries other routes and names the cause of an error. A point's `mirror` is grad R there. Vectors have shape (d,).
"""

from math import inf, nan
from typing import NamedTuple

import numpy as np

from regretlab.algorithms.recursive import Step, call_metric, call_slope
from regretlab.algorithms.rule import Coefficients, advance
from regretlab.convex.arrays import Array
from regretlab.convex.jit import (
    Counter,
    FrozenMatrix,
    FrozenVector,
    Matrix,
    Vector,
    array_of,
    inline,
    kernel,
    subroutine,
)
from regretlab.convex.losses.link import Link, loss_at
from regretlab.convex.norms import NormKernel, cheap_dual_norm, distance
from regretlab.convex.regularizers.kernel import EUCLIDEAN, write_mirror
from regretlab.convex.vectors import add, copy, dot, lengths, scaled
from regretlab.games.compiled.memory import Memory, remember, solve, with_losses
from regretlab.games.compiled.recursion import FullMetric, Recursion
from regretlab.games.compiled.rows import SparseRows, load_row
from regretlab.games.record import Columns, write_round
from regretlab.oracles.accuracy import accepted
from regretlab.oracles.closed_form import ClosedForm, prox, regularizer_value, residual_bound
from regretlab.oracles.kernels.explicit import explicit_step
from regretlab.oracles.kernels.full_metric import call_unfactored_step
from regretlab.oracles.kernels.packed import FAILED, Answer, Outcome, Packed, objective
from regretlab.oracles.kernels.polytope import Projector, polytope_step
from regretlab.oracles.spending import WORK_ROWS, Spending, spender

#: One round of a plan: the learner's coefficients, its rate and the oracle's delta.
PLANNED_ROUND = np.dtype([(name, float) for name in (*Coefficients._fields, "eta", "delta")])
Plan = array_of(PLANNED_ROUND)

# The rows of the loop's scratch space. At the end are two turns of four rows: theta, the point, its mirror and the
# answer's slope. A round writes one turn and reads the other, so that nothing is copied between rounds.
_GRADIENT, _GRADIENT_SUM, _NEXT_GRADIENT, _FOLDED_SLOPE, _WORK = range(5)
_TURNS, _TURN = _WORK + WORK_ROWS, 4
SCRATCH_ROWS = _TURNS + 2 * _TURN


class Progress(NamedTuple):
    """The arrays of `games.state.State` that the loop writes."""

    played: Counter
    forgotten: int  # How many rounds come before the columns' first entry.
    columns: Columns
    iterates: Matrix  # (T + 1, d), or empty.
    point: Vector
    mirror: Vector
    gradient_sum: Vector


class Setting(NamedTuple):
    """What stays the same from one call of `play_rounds` to the next."""

    form: ClosedForm  # The set, R and r. Its l1 and l2 are r's own weights, which each round multiplies by b.
    norm: NormKernel  # The game's norm.
    link: Link  # The losses' phi: loss t is phi(X[t].w; y[t]).
    solver_code: int
    posed: bool  # Whether theta comes from the learner's own `pose`.
    progress: Progress
    scratch: Matrix  # (SCRATCH_ROWS, d)


@kernel
def play_rounds(
    setting: Setting,
    memory: Memory | None,
    spending: Spending | None,
    projector: Projector | None,
    recursion: Recursion | None,
    metric: FullMetric | None,
    plan: Plan,  # type: ignore[valid-type]
    plan_origin: int,
    X: FrozenMatrix,
    y: FrozenVector,
    sparse: SparseRows | None,
    origin: int,
    theta: Vector,
    stop: int,
) -> int:
    """Play until `stop` rounds are counted, or a round is not certified. Returns the count.

    Numba drops the branches that an argument of None rules out, so each kind of learner gets a loop of its own.

    Args:
        memory: The losses that stay whole, or None if the learner takes only their subgradients.
        projector: The set, if it is a polytope. The setting's form is then over all of space.
        recursion: The learner's kernels, if it is no `Rule`.
        metric: R, if it is a whole matrix. The setting's form then has the Euclidean R in its place.
        plan: `PLANNED_ROUND`s, from the one after `plan_origin` rounds.
        X, y: The losses, from the one after `origin` rounds. If the learner keeps them all, that is 0.
        theta: The learner's theta, which is brought up to date.
    """
    form, link, progress, scratch = setting.form, setting.link, setting.progress, setting.scratch
    gradient, next_gradient, work = scratch[_GRADIENT], scratch[_NEXT_GRADIENT], scratch[_WORK:]
    no_vector, no_matrix = gradient[:0], scratch[:0]
    # The position is written back only at the end, so that an error in a part's kernel cannot leave half of it.
    w, mirror, last_theta, gradient_sum = progress.point, progress.mirror, theta, scratch[_GRADIENT_SUM]
    copy(progress.gradient_sum, gradient_sum)
    played = first = progress.played[0]
    while played < stop:
        now, place = plan[played - plan_origin], played - origin  # type: ignore[index]
        turn = scratch[_TURNS + _TURN * (played % 2) :]
        new_theta = turn[0]
        answer = Answer(point=turn[1], mirror=turn[2], slope=new_theta if memory is None else turn[3])

        # 1. Suffer.
        row = load_row(X, sparse, place)
        loss = loss_at(link, X[row], y[place], w, gradient)
        if not abs(loss) < inf:
            break

        # 2. Pose, and 3. solve.
        b = now.b
        if recursion is None:
            advance(now.p, now.q, now.s, last_theta, gradient, mirror, new_theta)
        else:
            b = _recur(recursion, played + 1, (played - first) % 2, now.eta, gradient, w, last_theta, new_theta)
            if not b >= 0:
                break
        weighted = ClosedForm(form.region, form.regularizer, a=now.a, l1=b * form.l1, l2=b * form.l2)
        problem = Packed(weighted, new_theta, link, X=X, y=y[:0], weights=no_vector, scale=now.scale, gram=no_matrix)
        asked = now.delta if spending is None else 0.0  # Spending starts from an exact answer.
        residual = nan
        if metric is not None:
            outcome, residual = _in_full_metric(metric, weighted, new_theta, asked, w, answer)
        elif projector is not None:
            outcome = polytope_step(projector, new_theta, weighted.a + weighted.l2, asked, w, answer)
        elif memory is None:
            outcome = explicit_step(problem, asked, answer)
        else:
            remember(link, memory, played, now.weight, X, y, sparse, place)
            problem = with_losses(problem, memory, y, row, place, scratch[_FOLDED_SLOPE])
            outcome = solve(problem, memory, asked, w, answer)
        if not accepted(outcome.gap, asked, outcome.enough):  # At delta = 0, a gap of `enough` counts as exact.
            break

        # 4. Spend.
        new, gap, moved = answer.point, outcome.gap, False
        if spending is not None and now.delta > 0:
            next_gradient[:] = 0.0
            if spending.adversarial and place + 1 < len(y):
                loss_at(link, X[load_row(X, sparse, place + 1)], y[place + 1], new, next_gradient)
            gap, moved = _spend(problem, now.a, spending, played + 1, now.delta, gap, new, w, next_gradient, work)
        if moved or now.a == 0:  # Otherwise the method's own mirror stands. It has log w even where w underflows.
            write_mirror(form.regularizer, new, answer.mirror)

        # 5. Record.
        if metric is None:
            residual = _residual(problem.form, answer, outcome, gap, moved, work)
        if recursion is not None:
            recursion.residual[0] = residual
        posed_term = dot(new_theta, new) if setting.posed else nan
        write_round(
            progress.columns,
            played - progress.forgotten,
            loss=loss,
            penalty=_penalty(form, w),
            forward_loss=loss_at(link, X[row], y[place], new, no_vector),
            forward_tangent=dot(gradient, new),
            forward_penalty=_penalty(form, new),
            step=distance(setting.norm, new, w),
            gradient_norm=cheap_dual_norm(setting.norm, gradient),
            eta=now.eta,
            delta=now.delta,
            gap=gap,
            exact=True,  # Or it would not have been accepted.
            residual=residual,
            iterations=outcome.iterations,
            solver_code=setting.solver_code,
            posed_term=posed_term,
            solver_seconds=nan,  # There is no clock here, so the player times whole blocks.
            certificate_seconds=0.0,
        )
        add(1.0, gradient, gradient_sum)
        played += 1
        if len(progress.iterates):
            copy(new, progress.iterates[played])
        w, mirror, last_theta = new, answer.mirror, new_theta
    copy(w, progress.point)
    copy(mirror, progress.mirror)
    copy(gradient_sum, progress.gradient_sum)
    copy(last_theta, theta)
    if recursion is not None and (played - first) % 2:
        for k in range(len(recursion.rows)):
            copy(recursion.spare[k], recursion.rows[k])
    progress.played[0] = played
    return played


@inline
def _recur(
    recursion: Recursion, t: int, turn: int, rate: float, gradient: Array, w: Array, last_theta: Array, theta: Array
) -> float:
    """Write theta and the metric. Returns b."""
    old, new = (recursion.spare, recursion.rows) if turn else (recursion.rows, recursion.spare)
    numbers, start, H = recursion.numbers, recursion.start, recursion.H
    step = Step(t, rate, recursion.residual[0], numbers, gradient, w, start, last_theta, theta, old, new, H)
    if recursion.metric:
        call_metric(recursion.metric, step)
    return call_slope(recursion.slope, step)


@inline
def _in_full_metric(
    metric: FullMetric, form: ClosedForm, theta: Array, delta: float, w: Array, answer: Answer
) -> tuple[Outcome, float]:
    """The outcome and the residual. Like a closed form, this step declines any delta but 0."""
    if delta > 0:
        return FAILED, inf
    copy(w, answer.point)
    gap, enough, residual, value, steps = call_unfactored_step(metric.solve, form, metric.H, theta, answer)
    return Outcome(gap, enough, value - gap, False, steps), residual


@subroutine
def _project(problem: Packed, point: Array, out: Array, spare: Array) -> None:
    """The nearest point of the set is the Euclidean step with the slope -point. This overwrites the point with that."""
    scaled(-1.0, point, point)
    prox(ClosedForm(problem.form.region, EUCLIDEAN, a=1.0, l1=0.0, l2=0.0), point, out, spare)


_spend = spender(objective, _project)


@inline
def _residual(form: ClosedForm, answer: Answer, outcome: Outcome, gap: float, moved: bool, work: Array) -> float:
    """The E of bound C, with which f(u) >= f(w) + a D_R(u, w) - E for every u in the set. D_R is R's divergence.

    The method bounded f below by a closed form, whose `minimum` gave the gap. If w `attained` it, E is the gap.
    """
    if form.a == 0:
        return inf
    if outcome.attained and not moved:
        return gap
    headroom = gap + outcome.minimum - regularizer_value(form, answer.point)[0]
    return residual_bound(form, answer.slope, form.a, answer.point, answer.mirror, headroom, work)


@inline
def _penalty(form: ClosedForm, w: Array) -> float:
    """r(w)."""
    if not (form.l1 or form.l2):
        return 0.0
    mass, squares = lengths(w)
    return form.l1 * mass + form.l2 / 2 * squares
