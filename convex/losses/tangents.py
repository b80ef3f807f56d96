"""Affine minorants of a convex function phi of one number, from its tangents alone.

A tangent is a minorant, and so is a mix of two. So phi needs no known conjugate, and its kinks need not be known: the
tangents on either side of one mix to each of its subgradients.
"""

from math import inf, nan
from typing import NamedTuple

from regretlab.convex.expressions.interpreter import value_and_derivatives
from regretlab.convex.jit import inline, kernel

ROUNDING = 2.0**-51  # Two units in the last place.
_CLOSE = 1e-4  # A slope is close enough once it is within this share of its way from the centre.
_MOST_STEPS = 120
_PATIENCE = 6  # After this many steps, every third one bisects.
_GROWTH = 4.0  # How fast the steps lengthen while the answer is not bracketed.


class _Tangent(NamedTuple):
    """phi and its two derivatives at u. The `excess` is how far its slope is above the one that is wanted there."""

    u: float
    value: float
    slope: float
    bend: float
    excess: float


@kernel
def minorant(address: float, z: float, centre: float, softness: float) -> tuple[float, float, float, float]:
    """Fits `call_minorant`: a safeguarded Newton method on phi'(u) = centre + (z - u) / softness, from u = z.

    Until the root is bracketed the steps lengthen. Inside the bracket, where Newton's step fails, as it does at a kink,
    the next point is where the two ends' tangents cross.
    """
    stiffness = 1 / softness
    now = _tangent(address, z, z, centre, 0.0)
    loss = now.value
    if softness == 0:
        return loss, now.slope, now.bend, loss
    left, right = _Tangent(-inf, inf, -inf, 0.0, -inf), _Tangent(inf, inf, inf, 0.0, inf)
    reach, stretch = _first_reach(now), 1.0 if stiffness else 2.0
    close = _CLOSE * abs(now.excess) * stiffness / (stiffness + now.bend) if stiffness and _is_finite(now) else 0.0
    for step in range(_MOST_STEPS):
        noise = abs(now.slope) + ((stiffness + now.bend) * abs(now.u) + abs(centre) if stiffness else 0.0)
        if now.value < inf and abs(now.excess) <= max(ROUNDING * noise, close) < inf:
            return loss, now.slope, _softened(now.bend, stiffness), _value_at(now, z)
        if now.excess < 0:
            left = now
        elif now.excess > 0:
            right = now
        else:
            break

        crossing = False
        if right.u - left.u == inf:
            # A given slope is met only by a mix, so then the step goes well past it.
            length = max(stretch * _newton_length(now, stiffness), ROUNDING * abs(now.u))
            if not length < (inf if stiffness else reach):
                length = reach
            u = now.u + (length if now.excess < 0 else -length)
            reach, stretch = _GROWTH * reach, stretch * (_GROWTH if step >= _PATIENCE // 2 else 1.0)
        elif not (_is_finite(left) and _is_finite(right)) or (step > _PATIENCE and step % 3 == 0):
            u = (left.u + right.u) / 2
            if not left.u < u < right.u:
                break
        else:
            u, crossing = _inside(left, right, stiffness)
        now = _tangent(address, u, z, centre, stiffness)
        if crossing and (_meets(now, left, right) or not left.u < u < right.u):
            return _mixed(loss, left, right, z, centre + (z - u) * stiffness, stiffness)

    if _is_finite(left) and _is_finite(right):
        return _mixed(loss, left, right, z, centre + (z - now.u) * stiffness, stiffness)
    nearest = left if _is_finite(left) else right  # The answer is at the edge of the domain, or there is none.
    if stiffness and _is_finite(nearest):
        return loss, nearest.slope, 0.0, _value_at(nearest, z)
    return loss, nan if stiffness else centre, 0.0, -inf


@inline
def _tangent(address: float, u: float, z: float, centre: float, stiffness: float) -> _Tangent:
    value, slope, bend = value_and_derivatives(0.0, address, u)
    return _Tangent(u, value, slope, bend, slope - centre - (z - u) * stiffness)


@inline
def _is_finite(tangent: _Tangent) -> bool:
    return tangent.value < inf and abs(tangent.slope) < inf


@inline
def _first_reach(tangent: _Tangent) -> float:
    """A length in the units of z."""
    to_zero = abs(tangent.value / tangent.slope)
    reach = abs(tangent.u) if tangent.u else min(to_zero, 1.0)
    return reach if reach > 0 else 1.0


@inline
def _newton_length(tangent: _Tangent, stiffness: float) -> float:
    return abs(tangent.excess) / (stiffness + tangent.bend)


@inline
def _inside(left: _Tangent, right: _Tangent, stiffness: float) -> tuple[float, bool]:
    """The next point of a bracket, and whether it is where the tangents cross."""
    width = right.u - left.u
    up, down = _newton_length(left, stiffness), _newton_length(right, stiffness)
    u = left.u + up if up < down else right.u - down
    length, rise = min(up, down), right.slope - left.slope
    gains = stiffness > 0 or length * rise > ROUNDING * abs(left.value)  # For a given slope, only the value matters.
    if gains and length < width / 2 and left.u < u < right.u:
        return u, False
    ahead = (left.value - right.value + right.slope * width) / rise if rise > 0 else 0.0
    return left.u + min(max(ahead, 0.0), width), True


@inline
def _meets(now: _Tangent, left: _Tangent, right: _Tangent) -> bool:
    """Whether phi meets the two tangents where they cross. Then it is their maximum all through the bracket."""
    below = max(left.value + left.slope * (now.u - left.u), right.value + right.slope * (now.u - right.u))
    size = abs(left.value) + abs(right.value) + (abs(left.slope) + abs(right.slope)) * (abs(left.u) + abs(right.u))
    return now.value - below <= ROUNDING * size


@inline
def _value_at(tangent: _Tangent, z: float) -> float:
    """The tangent at z, less the rounding on the way there."""
    rise = tangent.slope * (z - tangent.u)
    return tangent.value + rise - ROUNDING * abs(rise)


@inline
def _softened(bend: float, stiffness: float) -> float:
    return bend * stiffness / (bend + stiffness) if bend else 0.0


@inline
def _mixed(
    loss: float, left: _Tangent, right: _Tangent, z: float, wanted: float, stiffness: float
) -> tuple[float, float, float, float]:
    """The mix whose slope is nearest to the wanted one."""
    if left.slope < wanted < right.slope:
        rise = right.slope - left.slope
        value = (right.slope - wanted) / rise * _value_at(left, z) + (wanted - left.slope) / rise * _value_at(right, z)
        return loss, wanted, stiffness, value
    end = left if wanted <= left.slope else right
    return loss, end.slope, _softened(end.bend, stiffness), _value_at(end, z)
