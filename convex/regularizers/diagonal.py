"""The kernels of R(w) = w'Qw / 2 for a diagonal Q, on a box, a ball, the simplex and the l1 ball.

With the curvatures c = a Q + l2, the step minimises the sum of  slope[i] w[i] + l1 |w[i]| + c[i] w[i]^2 / 2.
On a box that is separable. Each other set has one constraint, whose multiplier is found by a search in one dimension.
Every array has shape (d,).
"""

from math import copysign, inf, nan, sqrt
from typing import NamedTuple

from regretlab.convex.arrays import Array
from regretlab.convex.jit import address_of, inline, kernel, subroutine
from regretlab.convex.regularizers.kernel import RegularizerKernel, call_diagonal_jacobian, call_diagonal_step
from regretlab.convex.sets.kernel import SetKernel, keep_on_face, write_pull
from regretlab.convex.vectors import dot, lengths, moments, scaled, soft_threshold

_MOST_STEPS = 200  # Of Newton's method on the ball. It takes about five.
_ON_SPHERE = 1 + 2.0**-51  # The radius, to two units in the last place.


class _Curvatures(NamedTuple):
    diagonal: Array
    a: float
    l2: float


def diagonal_kernel(diagonal: Array, region: SetKernel) -> RegularizerKernel | None:
    """The kernel for a read-only diagonal. It is read at every step, so it may be a view of an array that changes."""
    if not region.has_metric_steps:
        return None
    return RegularizerKernel(
        step=address_of(_step, call_diagonal_step),
        jacobian=address_of(_jacobian, call_diagonal_jacobian),
        diagonal=diagonal,
        tangent_at_zero=True,
    )


@inline
def _at(c: _Curvatures, i: int) -> float:
    return c.a * c.diagonal[i] + c.l2


@kernel
def _step(
    diagonal: Array, region: SetKernel, slope: Array, a: float, l1: float, l2: float, w: Array, mirror: Array
) -> tuple[float, float]:
    c, pull = _Curvatures(diagonal, a, l2), mirror
    if region.is_box:
        for i in range(len(w)):
            w[i] = min(max(soft_threshold(-slope[i], l1) / _at(c, i), region.lower[i]), region.upper[i])
    elif region.is_simplex:
        _fill_simplex(slope, c, 1.0, w)
    elif region.radius == 0:
        w[:] = 0.0
    elif region.is_ball:
        write_pull(slope, l1, pull)
        _within_ball(pull, c, region.radius, w)
    else:
        write_pull(slope, l1, pull)
        if _leaves_l1_ball(pull, c, region.radius, w):
            for i in range(len(w)):
                pull[i] = -abs(pull[i])
            _fill_simplex(pull, c, region.radius, w)
            for i in range(len(w)):
                w[i] = copysign(w[i], -slope[i]) if w[i] != 0 else 0.0
    for i in range(len(w)):
        mirror[i] = diagonal[i] * w[i]
    linear, linear_size, mass, squares = moments(slope, w)
    rest = l1 * mass + (a * dot(mirror, w) + (l2 * squares if l2 else 0.0)) / 2
    return linear + rest, linear_size + rest


@kernel
def _jacobian(
    diagonal: Array,
    region: SetKernel,
    slope: Array,
    a: float,
    l1: float,
    l2: float,
    w: Array,
    strides: Array,
    normal: Array,
) -> None:
    """A coordinate that nothing holds moves by 1 / (c + the ball's multiplier), and w stays on its face or sphere."""
    c, pull = _Curvatures(diagonal, a, l2), normal
    write_pull(slope, l1, pull)
    multiplier = _within_ball(pull, c, region.radius, strides) if region.is_ball and region.radius > 0 else 0.0
    on_face = region.is_simplex or (region.is_l1_ball and _leaves_l1_ball(pull, c, region.radius, strides))
    for i in range(len(w)):
        at_side = region.is_box and not region.lower[i] < w[i] < region.upper[i]
        held = at_side or (w[i] == 0 and (on_face or l1 > 0))
        strides[i] = 0.0 if held else 1 / (_at(c, i) + multiplier)
        normal[i] = strides[i] * w[i] if multiplier > 0 else 0.0
    if on_face:
        keep_on_face(w, strides, normal)
    elif multiplier > 0:
        scaled(1 / sqrt(dot(normal, w)), normal, normal)


@subroutine
def _leaves_l1_ball(pull: Array, c: _Curvatures, radius: float, w: Array) -> bool:
    """Write the step that ignores the set, and say whether it is outside."""
    for i in range(len(w)):
        w[i] = pull[i] / _at(c, i)
    return lengths(w)[0] > radius


@subroutine
def _within_ball(pull: Array, c: _Curvatures, radius: float, w: Array) -> float:
    """Write w = pull / (c + multiplier), for the least multiplier >= 0 that keeps it in the ball. Returns that.

    1 / ||w|| is concave in the multiplier and nearly linear, so Newton's method rises to it (Moré and Sorensen).
    """
    multiplier = 0.0
    for i in range(len(w)):  # No coordinate alone may leave the ball.
        multiplier = max(multiplier, abs(pull[i]) / radius - _at(c, i))
    for _ in range(_MOST_STEPS):
        squares = fall = 0.0
        for i in range(len(w)):
            stride = 1 / (_at(c, i) + multiplier)
            w[i] = pull[i] * stride
            squares += w[i] * w[i]
            fall += w[i] * w[i] * stride
        reach = sqrt(squares) / radius
        higher = multiplier + (reach - 1) * squares / fall
        if not (reach < inf and fall < inf):
            break
        if reach <= _ON_SPHERE or higher == multiplier:
            scaled(1 / max(reach, 1.0), w, w)
            return multiplier
        multiplier = higher
    w[:] = nan
    return nan


@subroutine
def _fill_simplex(costs: Array, c: _Curvatures, mass: float, w: Array) -> None:
    """Minimise over the w >= 0 that sum to `mass`, by Michelot's method: w = max(level - costs, 0) / c.

    Each pass finds the level that suits the coordinates that are left, and drops those whose cost is above it. Costs
    are measured from that of the flattest one left, since its weight is the most sensitive to rounding in the level.
    """
    w[:] = 1.0
    dropped = True
    while dropped:
        flattest, origin = inf, 0.0
        for i in range(len(w)):
            if w[i] > 0 and _at(c, i) < flattest:
                flattest, origin = _at(c, i), costs[i]
        total, shares = mass * flattest, 0.0
        for i in range(len(w)):
            if w[i] > 0:
                share = flattest / _at(c, i)
                total += share * (costs[i] - origin)
                shares += share
        level, dropped = total / shares, False
        for i in range(len(w)):
            if w[i] > 0:
                w[i] = max((level - (costs[i] - origin)) / _at(c, i), 0.0)
                dropped |= w[i] == 0
    scaled(mass / lengths(w)[0], w, w)
