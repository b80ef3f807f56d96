"""A subproblem with many losses, as FTRL and the comparator pose: the proximal Newton method.

Each step minimises the closed-form objective plus a quadratic model of the losses, and searches along the way there.
Kinks are rounded off about multipliers that are updated as the method goes, which is the augmented Lagrangian method.
The gap is always that of the true objective: see minorant.py. Vectors have shape (d,), except those of `_Table`.
"""

from math import inf
from typing import NamedTuple

from regretlab.convex.arrays import Array
from regretlab.convex.jit import inline, kernel, spliced, subroutine
from regretlab.convex.losses.link import conjugate, derivatives, has_kinks, slopes
from regretlab.convex.regularizers.kernel import takes_l2
from regretlab.convex.vectors import combine, copy, dot, lengths, moments, scaled
from regretlab.oracles.accuracy import ROUNDING, enough
from regretlab.oracles.closed_form import objective, regularizer_value
from regretlab.oracles.kernels.minorant import (
    Smoothed,
    affordable_share,
    finish_answer,
    resting_size,
    rounded_off,
    smoothed,
    stationarity,
    typical_softness,
)
from regretlab.oracles.kernels.model import Model, call_model_step
from regretlab.oracles.kernels.nonzeros import Nonzeros
from regretlab.oracles.kernels.packed import Answer, Outcome, Packed, Workspace, without_rows

WIDEST = 200  # Beyond this dimension a first-order method is faster.

_MOST_STEPS, _MOST_KINKED_STEPS = 100, 300
# The shares of the problem's scale to aim for. A smooth, strongly convex problem converges quadratically.
SMOOTH_AIM, AIM = 1e-14, 1e-11
_NEARLY_THERE = 1e-10
# Within that share the method gives up after a few stalls in a row. Before it, a step may find only one more kink, so
# it may also stall once for each coordinate.
_FEW_STALLS, _MANY_STALLS = 2, 40
PROGRESS = 0.7  # A step that leaves more than this share of the gap is a stall.
ARMIJO = 0.1  # The share of the predicted decrease that a full step must achieve.
MERIT_ROUNDING = 1e-13  # The share of the merit's terms by which rounding may hide a decrease.
# A kink is first rounded off over this share of the typical error. Each update narrows it, down to the last share.
_FIRST_SOFTNESS, _NARROWING, _LEAST_SOFTNESS = 0.3, 0.25, 1e-3
_ROUGH_WIDENING = 4.0  # Rough losses start softer: that spares line searches, which cost more on them.
_AFFORDABLE = 0.99  # Until this share of the slope has a minimum, the gap says nothing of the progress made.
_SOLVED = 1e-3  # A step that gains less than this share of the slack has solved the smoothed problem.
_UNCHANGED = 1e-14  # So has one that gains no more than this share of the merit.
_PERFECT_FIT = 1e-3  # The typical error is at least this share of the targets.
_EVEN_BEND = 0.05  # A loss is a parabola over a step if its last bend gives its change of slope to this share.
_WOLFE = 0.02  # A line search ends where the rate of descent is down to this share.
_FLAT = 1e-4  # Below this share, the rate and its change may come only from losses that the step keeps at their kinks.


class _Table(NamedTuple):
    """One entry a loss, at the point last measured."""

    multipliers: Array  # The slope of the smoothed loss.
    centres: Array  # The multiplier about which the kink is rounded off.
    predictions: Array  # x.w
    old_predictions: Array  # x.w before the step.
    bends: Array  # The weighted second derivative.
    lows: Array  # The slopes on either side of the kink.
    highs: Array
    nonzeros: Nonzeros  # The rows, if they are sparse.
    old_multipliers: Array  # Those before the step. Only rough losses keep them, and have no `lows`.


class _Gradient(NamedTuple):
    """Theta plus the smoothed losses' gradient, and for each entry the total size of its terms."""

    slope: Array
    sizes: Array


class _Bound(NamedTuple):
    """A point's gap, by the minorant with this `share` of the gradient.

    `descent` is the part of the gap that Newton's steps remove; new multipliers remove the slack.
    """

    gap: float
    rounding: float
    descent: float
    share: float
    minimum: float


@kernel
def newton(problem: Packed, delta: float, start: Array, answer: Answer, workspace: Workspace) -> Outcome:
    """The answer is the point with the least gap met."""
    form, kinked, rows = problem.form, has_kinks(problem.link), len(problem.y)
    vectors, per_loss = workspace.vectors, workspace.per_loss
    w, trial, gradient, work = vectors[0], vectors[1], _Gradient(vectors[2], vectors[3]), vectors[4:]
    table = _Table(
        multipliers=workspace.multipliers[:rows],
        centres=per_loss[0],
        predictions=per_loss[1],
        old_predictions=per_loss[2],
        bends=per_loss[3],
        lows=per_loss[4],
        highs=per_loss[5],
        nonzeros=workspace.nonzeros,
        old_multipliers=per_loss[4],
    )
    copy(start, w)
    resting = problem.scale * resting_size(problem.link, problem.y, problem.weights)
    typical_error, kink_rounding = _survey_kinks(problem, w, resting, table)
    softness = _FIRST_SOFTNESS * typical_error / (rows if workspace.warm and rows else 1)
    curved = form.a + form.l2 > 0
    aim = SMOOTH_AIM if curved and not kinked else AIM

    merit, slack = _measure(problem, softness, w, table, gradient)
    best, last_merit, stalls = _Bound(inf, 0.0, inf, 1.0, -inf), inf, 0
    scale = fine_scale = 0.0
    patience = _MANY_STALLS + (min(len(w), rows) if kinked else 0)
    for iteration in range(_MOST_KINKED_STEPS + patience if kinked else _MOST_STEPS):
        if not merit < inf:
            break
        bound = _bound(problem, w, merit, slack, kink_rounding, table, gradient, work)
        stalls = 0 if bound.gap < PROGRESS * best.gap or best.gap == inf or bound.share < _AFFORDABLE else stalls + 1
        if bound.gap < best.gap:
            best = bound
            copy(w, answer.point)
            scaled(bound.share, gradient.slope, answer.slope)
            scale, fine_scale = finish_answer(problem, start, answer, bound.rounding / ROUNDING + resting)
        nearly_there = best.gap <= _NEARLY_THERE * fine_scale + 16 * best.rounding
        if bound.gap <= max(delta, 2 * bound.rounding + fine_scale * aim):
            break
        if stalls > (_FEW_STALLS if nearly_there else patience) or iteration == workspace.budget:
            break

        if kinked and _smoothed_problem_is_solved(bound, slack, merit, last_merit, curved):
            copy(table.multipliers, table.centres[:rows])
            least = max(_LEAST_SOFTNESS / rows, 0.0 if curved else _noiseless_softness(kink_rounding, slack))
            softness = max(_NARROWING * softness, least * typical_error)
            merit, slack = _measure(problem, softness, w, table, gradient)
        model = Model(w, gradient.slope, gradient.sizes, table.bends, magnitude=resting + abs(merit))
        if not call_model_step(workspace.model_step, problem, model, trial, workspace):
            break
        last_merit = merit
        merit, slack = _step(problem, softness, merit, w, trial, table, gradient, work[0])
    return Outcome(best.gap, enough(min(scale, 1.0), best.rounding), best.minimum, False, iteration)


@spliced
def _survey_kinks(problem: Packed, w: Array, resting: float, table: _Table) -> tuple[float, float]:
    """Centre each kink on its last multiplier. Returns the typical |x.w - y|, and the rounding felt at the kinks."""
    rows = len(problem.y)
    if problem.link.rough:
        for row in range(rows):
            table.centres[row], table.predictions[row] = table.multipliers[row], _prediction(problem, table, row, w)
        softness = _ROUGH_WIDENING * typical_softness(problem.link, table.predictions, problem.y)
        return softness, ROUNDING * resting / 8
    error = targets = 0.0
    for row in range(rows if problem.link.kinked else 0):
        table.centres[row] = table.multipliers[row]
        y = problem.y[row]
        table.lows[row], table.highs[row] = slopes(problem.link, y)
        error += (abs(_prediction(problem, table, row, w) - y) + _PERFECT_FIT * abs(y)) / rows
        targets += problem.scale * problem.weights[row] * abs(y)
    return error if error > 0 else 1.0, ROUNDING * targets / 8


@spliced
def _smoothed_problem_is_solved(bound: _Bound, slack: float, merit: float, last_merit: float, curved: bool) -> bool:
    """Whether what more steps could gain is small beside the slack.

    With curvature `descent` tells, and a small gain may only be a step that a kink cut short.
    """
    stagnant = (0.0 if curved else _SOLVED * slack) + _UNCHANGED * abs(merit)
    return bound.descent <= slack / 10 or abs(last_merit - merit) <= stagnant


@inline
def _noiseless_softness(kink_rounding: float, slack: float) -> float:
    """The least softness, as a share of the typical error, whose rounding stays below the slack.

    A multiplier is an error over the softness, so the multipliers put about kink_rounding / share into the gap. With
    no curvature the gap feels that in full. Once the centres are right, a wide kink leaves the answer in place.
    """
    return kink_rounding / slack if kink_rounding < _FIRST_SOFTNESS * slack else _FIRST_SOFTNESS


@inline
def _smoothed(problem: Packed, table: _Table, row: int, z: float, softness: float) -> Smoothed:
    """`smoothed`, with a kink's slopes from the table. To ask the link for them each time would add a third."""
    y = problem.y[row]
    if problem.link.kinked:
        return rounded_off(table.lows[row], table.highs[row], z - y, table.centres[row], softness)
    return smoothed(problem.link, y, z, table.centres[row], softness)


@subroutine
def _measure(problem: Packed, softness: float, w: Array, table: _Table, gradient: _Gradient) -> tuple[float, float]:
    """Fill in the table and the gradient at w. Returns the merit, which is the smoothed objective, and the slack."""
    slope, sizes = gradient
    for i in range(len(w)):
        slope[i], sizes[i] = problem.theta[i], abs(problem.theta[i])
    for k in range(len(problem.gram)):
        for i in range(len(w)):
            term = problem.scale * problem.gram[k, i] * w[k]
            slope[i] += term
            sizes[i] += abs(term)
    merit = slack = 0.0
    for row in range(len(problem.y)):
        z, weight = _prediction(problem, table, row, w), problem.scale * problem.weights[row]
        loss = _smoothed(problem, table, row, z, softness)
        table.predictions[row] = z
        table.multipliers[row] = loss.slope
        table.bends[row] = weight * loss.bend
        merit += weight * loss.value
        slack += weight * loss.slack
        if loss.slope != 0:
            _add_row(problem, table, row, weight * loss.slope, gradient)
    return merit + without_rows(problem, w), slack


@inline
def _prediction(problem: Packed, table: _Table, row: int, w: Array) -> float:
    """x.w"""
    starts, columns, cells = table.nonzeros
    if not len(starts):
        return dot(problem.X[row], w)
    total = 0.0
    for entry in range(starts[row], starts[row + 1]):  # type: ignore[index]
        total += cells[entry] * w[columns[entry]]  # type: ignore[index]
    return total


@spliced
def _add_row(problem: Packed, table: _Table, row: int, factor: float, gradient: _Gradient) -> None:
    starts, columns, cells = table.nonzeros
    slope, sizes = gradient
    if len(starts):
        for entry in range(starts[row], starts[row + 1]):  # type: ignore[index]
            i, term = columns[entry], factor * cells[entry]  # type: ignore[index]
            slope[i] += term
            sizes[i] += abs(term)
    else:
        x = problem.X[row]
        for column in range(len(x)):
            term = factor * x[column]
            slope[column] += term
            sizes[column] += abs(term)


@spliced
def _bound(
    problem: Packed,
    w: Array,
    merit: float,
    slack: float,
    kink_rounding: float,
    table: _Table,
    gradient: _Gradient,
    work: Array,
) -> _Bound:
    """The gap at w, by the gradient's minorant, or by a share of it where the whole gives no useful bound."""
    form = problem.form
    found = stationarity(form, gradient.slope, gradient.sizes, w, work)
    share, forgone = 1.0, 0.0
    useless = found.excess == inf or (found.excess > abs(merit) + slack and not form.a + form.l2 > 0)
    if useless and not len(problem.gram) and lengths(problem.theta)[0] == 0:
        above_floor = _above_floor(problem, table)
        if above_floor < found.excess:
            share = affordable_share(form.region, gradient.slope, form.l1) if found.excess == inf else 0.0
            forgone = (1 - share) * above_floor
            scaled(share, gradient.slope, work[0])
            scaled(share, gradient.sizes, work[1])
            found = stationarity(form, work[0], work[1], w, work[2:])
    if has_kinks(problem.link):  # There the rounding of x.w is felt at the full slope.
        kink_rounding += ROUNDING / 8 * share * moments(gradient.sizes, w)[1]
    rounding = found.rounding + kink_rounding
    gap = share * slack + forgone + found.excess + rounding
    return _Bound(gap, rounding, found.excess + forgone, share, found.minimum)


@subroutine
def _above_floor(problem: Packed, table: _Table) -> float:
    """How far the losses are above their least values, which are -phi*(0). Infinite if one has none."""
    link, total = problem.link, 0.0
    for row in range(len(problem.y)):
        y = problem.y[row]
        low, high = slopes(link, y)
        floor = -conjugate(link, y, 0.0) if low <= 0 <= high else -inf
        if floor == -inf:
            return inf
        total += problem.weights[row] * (derivatives(link, y, table.predictions[row])[0] - floor)
    return problem.scale * total


@spliced
def _step(
    problem: Packed,
    softness: float,
    merit: float,
    w: Array,
    trial: Array,
    table: _Table,
    gradient: _Gradient,
    move: Array,
) -> tuple[float, float]:
    """Move w to `trial` if that passes Armijo's test, and else to the best point between. Returns `_measure` there."""
    form = problem.form
    predicted = objective(form, gradient.slope, trial)[0] - objective(form, gradient.slope, w)[0]
    copy(table.predictions, table.old_predictions[: len(problem.y)])
    copy(table.multipliers, table.old_multipliers[: len(problem.y) if problem.link.rough else 0])
    new_merit, slack = _measure(problem, softness, trial, table, gradient)
    rounding = MERIT_ROUNDING * (abs(merit) + moments(gradient.sizes, w)[1])
    if not new_merit <= merit + ARMIJO * predicted + rounding:
        combine(trial, -1.0, w, move)
        curvature = form.l2 * dot(move, move)
        if takes_l2(form.regularizer):
            curvature += 2 * regularizer_value(form, move)[0]
        change = without_rows(problem, trial) - without_rows(problem, w)
        combine(w, _line_minimum(problem, softness, table, change, curvature), move, trial)
        new_merit, slack = _measure(problem, softness, trial, table, gradient)
    copy(trial, w)
    return new_merit, slack


@subroutine
def _line_minimum(problem: Packed, softness: float, table: _Table, change: float, curvature: float) -> float:
    """The best fraction of the step between the table's two predictions, by a safeguarded Newton method.

    The terms other than the rows count as a parabola, with this `change` over the step and this `curvature`.
    """
    low, high = 0.0, 1.0
    fraction = first_rate = ceiling = 0.0
    for _ in range(60):
        rate, bend = change + (fraction - 0.5) * curvature, curvature
        value = fraction * (change + (fraction - 1) * curvature / 2)
        for row in range(len(problem.y)):
            old, weight = table.old_predictions[row], problem.scale * problem.weights[row]
            move = table.predictions[row] - old
            if problem.link.rough:  # Its slope takes a search, so it is interpolated where that is nearly right.
                rise = weight * (table.multipliers[row] - table.old_multipliers[row])
                if abs(rise - table.bends[row] * move) <= _EVEN_BEND * abs(rise):
                    first = weight * table.old_multipliers[row]
                    value += fraction * (first + fraction * rise / 2) * move
                    rate += (first + fraction * rise) * move
                    bend += rise * move
                    continue
            loss = _smoothed(problem, table, row, old + fraction * move, softness)
            value += weight * loss.value
            rate += weight * loss.slope * move
            bend += weight * loss.bend * move * move
        if fraction == 0:
            first_rate, ceiling = rate, value + MERIT_ROUNDING * abs(value)
        # Beyond the kinks the objective is flat or nearly so, and a small rate may be any distance past the minimum.
        flat = has_kinks(problem.link) and abs(rate) + fraction * bend < -_FLAT * first_rate
        overshot = flat or (rate >= 0 and (bend == 0 or value > ceiling))
        if first_rate >= 0 or (abs(rate) <= -_WOLFE * first_rate and not overshot):
            return fraction
        low, high = (fraction, high) if rate < 0 and not flat else (low, fraction)
        fraction -= 0.0 if flat else rate / bend
        if not low < fraction < high:
            fraction = (low + high) / 2 if low > 0 else high / 4
    return low
