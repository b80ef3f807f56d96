"""A subproblem with no loss and a full Mahalanobis R, as Online Newton Step poses. Divided by a, it is

    minimise  <theta, w> + w'(Q + l2 I)w / 2 + l1 ||w||_1  over a box, a ball, the simplex or the l1 ball.

The active-set method solves it from the last point. Each pass starts from a gradient that is summed in twice the
working precision, so passes refine the answer however ill conditioned Q is.

The certificate splits the gradient g at w into a slope s and the rest. For every u in the set,

    f(u) - f(w)  >=  [ <s, u - w> + l1 (||u||_1 - ||w||_1) ]  +  [ <g - s, u - w> + (u - w)'(Q + l2 I)(u - w) / 2 ].

The first bracket is minimised by the set's own step, and the second over all of space. Vectors have shape (d,).
"""

from math import inf, sqrt
from typing import NamedTuple

import numpy as np

from regretlab.convex.arrays import Array
from regretlab.convex.jit import Address, FrozenMatrix, Matrix, Vector, jit, prototype, spliced, subroutine
from regretlab.convex.sets.kernel import SetKernel, call_step
from regretlab.convex.vectors import accurate_product, add, copy, dot, lengths, moments, scaled, soft_threshold
from regretlab.oracles.accuracy import ROUNDING, enough, strength, unit
from regretlab.oracles.closed_form import ClosedForm
from regretlab.oracles.kernels.active_set import Program, Room, free_inner, minimise, room_in, solve_lower
from regretlab.oracles.kernels.cholesky import cholesky
from regretlab.oracles.kernels.packed import Answer

_MOST_PASSES = 8  # At a condition number of 1e12, each gains about four digits.
_MOST_MULTIPLIERS = 40  # How many a pass tries on the ball.
_ON_SPHERE = 2.0**-50  # The share of the radius by which rounding may leave a point off the sphere.
_NEAR_SPHERE = 1e-6  # From a start that is this near, the multiplier can be guessed.


class _Work(NamedTuple):
    gradient: Array  # g
    sizes: Array  # The total size of the terms of each entry of g.
    slope: Array  # s
    rest: Array
    spare: Array
    other: Array


@jit
def full_metric_step(
    form: ClosedForm, a: float, Q: FrozenMatrix, factor: FrozenMatrix, theta: Vector, w: Vector, mirror: Vector
) -> tuple[float, float, float, float, int]:
    """Move w from a point of the set to the minimiser, and write R's gradient there.

    Args:
        form: The set and the penalty.
        factor: The upper triangular F with F'F = Q.

    Returns:
        The gap, the gap at which delta = 0 is met, the residual of bound C, the objective, and the count of steps.
    """
    region, dim, start = form.region, len(w), w.copy()
    slope, l1, l2 = theta / a, form.l1 / a, form.l2 / a
    rows, room = np.empty((8, dim)), room_in(np.empty((dim + 3, dim)), np.empty(dim, np.int64))
    work = _Work(rows[0], rows[1], rows[2], rows[3], rows[4], rows[5])
    program = _program(region, Q, l1, l2, rows[6], rows[7])

    _measure(program, slope, w, mirror, work)
    if _origin_is_better(region, program, slope, w, work):
        w[:] = 0.0
        _measure(program, slope, w, mirror, work)
    steps, last = 0, inf
    for passes in range(_MOST_PASSES):
        if region.is_ball:
            steps += _on_ball(program, region.radius, w, work, room)
        else:
            steps += _on_polyhedron(program, w, work, room)
        _measure(program, slope, w, mirror, work)
        size = moments(work.sizes, w)[1] + l1 * lengths(w)[0]
        excess = _linear_excess(region, l1, work.slope, w, work) + _quadratic_excess(factor, l2, work)
        if not excess > ROUNDING * size or (passes > 1 and excess > last / 2):
            break
        last = excess

    rounding = a * ROUNDING * size
    gap = a * excess + rounding
    if not gap < inf:
        return inf, 0.0, inf, inf, steps
    # Along an open direction only an exact minimiser has a finite residual. One that is exact but for rounding counts.
    copy(work.gradient, work.slope)
    residual = max(gap, a * _linear_excess(region, l1, work.slope, w, work) + rounding)
    if gap > 16 * rounding and not lengths(region.lower)[0] + lengths(region.upper)[0] < inf:
        residual = inf
    scale = min(unit(a * size, strength(a, mirror, w, theta, start), dim), 1.0)
    return gap, enough(scale, rounding), residual, _value(form, a, factor, theta, w), steps


@prototype
def call_unfactored_step(
    address: Address, form: ClosedForm, Q: Matrix, theta: Vector, answer: Answer
) -> tuple[float, float, float, float, int]:
    """`full_metric_step` from the answer's point, where the form also has a, and Q has no factor yet."""
    raise NotImplementedError


@jit
def unfactored_step(form: ClosedForm, Q: Array, theta: Array, answer: Answer) -> tuple[float, float, float, float, int]:
    factor = Q.copy()
    cholesky(factor, len(factor))
    for k in range(len(factor)):
        if not (0 < factor[k, k] < inf and form.a > 0):
            return inf, 0.0, inf, inf, 0
    return full_metric_step(form, form.a, Q, factor, theta, answer.point, answer.mirror)


@spliced
def _program(region: SetKernel, Q: Array, l1: float, l2: float, lower: Array, upper: Array) -> Program:
    """The set as the active-set method takes it. The ball is left out, and on the simplex l1 changes nothing."""
    for i in range(len(lower)):
        lower[i] = region.lower[i] if region.is_box or region.is_simplex else -inf
        upper[i] = region.upper[i] if region.is_box else inf
    mass = 1.0 if region.is_simplex else region.radius if region.is_l1_ball else inf
    return Program(Q, l2, lower, upper, 0.0 if region.is_simplex else l1, mass, region.is_simplex, 0.0)


@subroutine
def _measure(program: Program, theta: Array, w: Array, mirror: Array, work: _Work) -> None:
    """Write Q w, the gradient and its sizes."""
    accurate_product(program.H, w, mirror, work.spare)
    for i in range(len(w)):
        work.gradient[i] = theta[i] + mirror[i] + program.shift * w[i]
        work.sizes[i] = abs(theta[i]) + abs(mirror[i]) + program.shift * abs(w[i])


@spliced
def _origin_is_better(region: SetKernel, program: Program, theta: Array, w: Array, work: _Work) -> bool:
    """Whether to start there. From anywhere else, rounding would swamp an answer that is at the origin."""
    inside = not region.is_simplex
    for i in range(len(w)):
        inside &= region.lower[i] <= 0 <= region.upper[i]
    return inside and (dot(theta, w) + dot(work.gradient, w)) / 2 + program.l1 * lengths(w)[0] > 0


@spliced
def _on_polyhedron(program: Program, w: Array, work: _Work, room: Room) -> int:
    """One pass. It leaves in `work.slope` the gradient at the answer, as it was before rounding."""
    for i in range(len(w)):  # A start may be outside by rounding.
        w[i] = min(max(w[i], program.lower[i]), program.upper[i])
    copy(work.gradient, work.slope)
    free_inner(program, w, room)
    steps = minimise(program, w, work.slope, room)[1]
    mass = lengths(w)[0]
    if program.tight or mass > program.mass:
        scaled(program.mass / mass, w, w)
    return steps


@spliced
def _on_ball(program: Program, radius: float, w: Array, work: _Work, room: Room) -> int:
    """Likewise. The ball's multiplier adds to l2, and is found by Newton's method on 1 / ||w|| (Moré and Sorensen)."""
    start = work.other
    copy(w, start)
    outward, _, mass, squares = moments(work.gradient, w)
    near = squares > ((1 - _NEAR_SPHERE) * radius) ** 2
    multiplier = max(-(outward + program.l1 * mass) / squares, 0.0) if near else 0.0
    low, high, steps = -1.0, inf, 0  # The bracket lets 0 be tried.
    for _ in range(_MOST_MULTIPLIERS):
        shift = program.shift + multiplier
        shifted = Program(program.H, shift, program.lower, program.upper, program.l1, inf, False, 0.0)
        copy(start, w)
        copy(work.gradient, work.slope)
        add(multiplier, w, work.slope)
        free_inner(shifted, w, room)
        count, taken = minimise(shifted, w, work.slope, room)
        add(-multiplier, w, work.slope)
        steps += taken
        reach = sqrt(dot(w, w)) / radius
        if abs(reach - 1) <= _ON_SPHERE or (reach < 1 and multiplier == 0):
            break
        low, high = (multiplier, high) if reach > 1 else (low, multiplier)
        fall = room.step[:count]
        for k in range(count):
            fall[k] = w[room.free[k]]
        solve_lower(room.factor, fall, count)
        guess = max(multiplier + (reach - 1) * dot(w, w) / dot(fall, fall), 0.0)
        if guess == multiplier:
            break
        multiplier = guess if low < guess < high else (max(low, 0.0) + high) / 2
    if multiplier > 0 or reach > 1:
        scaled(1 / reach, w, w)
    return steps


@subroutine
def _linear_excess(region: SetKernel, l1: float, slope: Array, w: Array, work: _Work) -> float:
    """How far the first bracket can fall. The slope is first clipped so that it falls along no open direction."""
    for i in range(len(w)):
        least, most = -l1 if region.upper[i] == inf else -inf, l1 if region.lower[i] == -inf else inf
        slope[i] = min(max(slope[i], least), most)
    vertex = work.rest
    call_step(region.step, region, slope, 0.0, l1, vertex, work.spare)
    excess = 0.0
    for i in range(len(w)):
        excess += slope[i] * (w[i] - vertex[i]) + l1 * (abs(w[i]) - abs(vertex[i]))
    return 0.0 if excess < 0 else excess


@spliced
def _quadratic_excess(factor: Array, l2: float, work: _Work) -> float:
    """Twice as far as the second bracket can fall, which allows for the rounding in Q's factor."""
    rest = work.rest
    for i in range(len(rest)):  # What is only the gradient's own rounding is charged with the objective's.
        rest[i] = soft_threshold(work.gradient[i] - work.slope[i], ROUNDING / 4 * work.sizes[i])
    by_l2 = dot(rest, rest) / l2 if l2 > 0 else inf
    for k in range(len(rest)):
        rest[k] /= factor[k, k]
        add(-rest[k], factor[k, k + 1 :], rest[k + 1 :])
    by_Q = dot(rest, rest)
    return by_l2 if by_l2 < by_Q else by_Q


@spliced
def _value(form: ClosedForm, a: float, factor: Array, theta: Array, w: Array) -> float:
    """The objective, with R as `Mahalanobis.value` finds it."""
    linear, _, mass, squares = moments(theta, w)
    value = linear + form.l1 * mass + form.l2 * squares / 2
    for k in range(len(w)):
        value += a / 2 * dot(factor[k], w) ** 2
    return value
