"""The quadratic program of active_set.py over a box, a ball, the simplex or the l1 ball.

The method takes the three polyhedra as they are. The ball's constraint becomes a multiplier, which adds to the shift.
"""

from math import inf, sqrt

from regretlab.convex.arrays import Array
from regretlab.convex.jit import spliced, subroutine
from regretlab.convex.sets.kernel import SetKernel
from regretlab.convex.vectors import add, combine, copy, dot, moments, scaled
from regretlab.oracles.kernels.active_set import Program, Room, minimise_from, solve_lower

_MOST_MULTIPLIERS = 40  # How many are tried on the ball.
_ON_SPHERE = 2.0**-50  # The share of the radius by which rounding may leave a point off the sphere.
_BLURRED = 1e-9  # Within this share, a try that fails to halve the miss has met the rounding of an ill-conditioned H.
_NEAR_SPHERE = 1e-6  # From a start that is this near, the multiplier can be guessed.


@spliced
def program_on(region: SetKernel, columns: Array, H: Array, l1: float, l2: float, limits: Array) -> Program:
    """The program over these coordinates, with its two rows of `limits`. Any set but the polyhedra is left out."""
    lower, upper = limits[0], limits[1]
    for k in range(len(columns)):
        lower[k] = region.lower[columns[k]] if region.is_box or region.is_simplex else -inf
        upper[k] = region.upper[columns[k]] if region.is_box else inf
    if region.is_simplex:  # There l1 changes nothing.
        return Program(H, l2, lower, upper, 0.0, 1.0, True, 0.0)
    return Program(H, l2, lower, upper, l1, region.radius if region.is_l1_ball else inf, False, 0.0)


@subroutine
def minimise_on(region: SetKernel, program: Program, x: Array, gradient: Array, room: Room, work: Array) -> int:
    """Move x from a point of the set to the minimum, and the gradient with it. Returns the count of steps.

    On the ball, the multiplier is found by Newton's method on 1 / ||x|| (Moré and Sorensen). `work` has two rows.
    """
    if not region.is_ball:
        return minimise_from(program, x, gradient, room)[1]
    start, first_gradient = work[0, : len(x)], work[1, : len(x)]
    copy(x, start)
    copy(gradient, first_gradient)
    outward, _, mass, squares = moments(gradient, x)
    near = squares > ((1 - _NEAR_SPHERE) * region.radius) ** 2
    multiplier = max(-(outward + program.l1 * mass) / squares, 0.0) if near else 0.0
    low, high = -1.0, inf  # The bracket lets 0 be tried.
    steps, last_miss = 0, inf
    for _ in range(_MOST_MULTIPLIERS):
        shift = program.shift + multiplier
        shifted = Program(program.H, shift, program.lower, program.upper, program.l1, inf, False, 0.0)
        copy(start, x)
        combine(first_gradient, multiplier, x, gradient)
        count, taken = minimise_from(shifted, x, gradient, room)
        add(-multiplier, x, gradient)
        steps += taken
        reach = sqrt(dot(x, x)) / region.radius
        miss = abs(reach - 1)
        if miss <= _ON_SPHERE or last_miss / 2 < miss < _BLURRED or (reach < 1 and multiplier == 0):
            break
        last_miss = miss
        low, high = (multiplier, high) if reach > 1 else (low, multiplier)
        fall = room.step[:count]
        for k in range(count):
            fall[k] = x[room.free[k]]
        solve_lower(room.factor, fall, count)
        guess = max(multiplier + (reach - 1) * dot(x, x) / dot(fall, fall), 0.0)
        if guess == multiplier:
            break
        multiplier = guess if low < guess < high else (max(low, 0.0) + high) / 2
    if multiplier > 0 or reach > 1:
        scaled(1 / reach, x, x)
    return steps
