"""A subproblem with no loss and a full Mahalanobis R, as Online Newton Step poses. Divided by a, it is

    minimise  <theta, w> + w'(Q + l2 I)w / 2 + l1 ||w||_1  over a box, a ball, the simplex or the l1 ball.

The active-set method solves it from the last point. Each pass starts from a gradient that is summed in twice the
working precision, so passes refine the answer however ill conditioned Q is.

The certificate splits the gradient g at w into a slope s and the rest. For every u in the set,

    f(u) - f(w)  >=  [ <s, u - w> + l1 (||u||_1 - ||w||_1) ]  +  [ <g - s, u - w> + (u - w)'(Q + l2 I)(u - w) / 2 ].

The first bracket is minimised by the set's own step, and the second over all of space. Vectors have shape (d,).
"""

from math import inf
from typing import NamedTuple

import numpy as np

from regretlab.convex.arrays import Array
from regretlab.convex.factors import is_trusted
from regretlab.convex.jit import Address, FrozenMatrix, Matrix, Vector, jit, prototype, spliced, subroutine
from regretlab.convex.sets.kernel import SetKernel, call_step
from regretlab.convex.vectors import accurate_product, add, copy, dot, lengths, moments, soft_threshold
from regretlab.oracles.accuracy import ROUNDING, enough, strength, unit
from regretlab.oracles.closed_form import ClosedForm
from regretlab.oracles.kernels.active_set import Program, room_in
from regretlab.oracles.kernels.cholesky import cholesky
from regretlab.oracles.kernels.on_sets import minimise_on, program_on
from regretlab.oracles.kernels.packed import Answer

_MOST_PASSES = 8  # At a condition number of 1e12, each gains about four digits.


class _Work(NamedTuple):
    gradient: Array  # g
    sizes: Array  # The total size of the terms of each entry of g.
    slope: Array  # s
    rest: Array
    spare: Array


@jit
def full_metric_step(
    form: ClosedForm, a: float, Q: FrozenMatrix, factor: FrozenMatrix, theta: Vector, w: Vector, mirror: Vector
) -> tuple[float, float, float, float, int]:
    """Move w from a point of the set to the minimiser, and write R's gradient there.

    Args:
        form: The set and the penalty.
        factor: An upper triangular F whose F'F is within a factor of two of Q.

    Returns:
        The gap, the gap at which delta = 0 is met, the residual of bound C, the objective, and the count of steps.
    """
    region, dim, start = form.region, len(w), w.copy()
    slope, l1, l2 = theta / a, form.l1 / a, form.l2 / a
    rows, room = np.empty((9, dim)), room_in(np.empty((dim + 3, dim)), np.empty(dim, np.int64))
    work = _Work(rows[0], rows[1], rows[2], rows[3], rows[4])
    program = program_on(region, np.arange(dim), Q, l1, l2, rows[7:])

    _measure(program, slope, w, mirror, work)
    if _origin_is_better(region, program, slope, w, work):
        w[:] = 0.0
        _measure(program, slope, w, mirror, work)
    steps, last = 0, inf
    for passes in range(_MOST_PASSES):
        # A pass leaves in `work.slope` the gradient at the answer, as it was before rounding.
        copy(work.gradient, work.slope)
        steps += minimise_on(region, program, w, work.slope, room, rows[5:7])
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
    return gap, enough(scale, rounding), residual, _value(form, a, theta, w, mirror), steps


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
    if not (form.a > 0 and is_trusted(Q, factor)):  # `Mahalanobis` then refines the factor, or refuses Q.
        return inf, 0.0, inf, inf, 0
    return full_metric_step(form, form.a, Q, factor, theta, answer.point, answer.mirror)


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
def _value(form: ClosedForm, a: float, theta: Array, w: Array, mirror: Array) -> float:
    """The objective at w."""
    linear, _, mass, squares = moments(theta, w)
    return linear + form.l1 * mass + (form.l2 * squares + a * dot(mirror, w)) / 2
