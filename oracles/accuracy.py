"""What delta = 0 means: a gap that is a small share of the problem's own scale.

Each route tightens toward EXACT * `finest`, asks for no other solver at `enough`, and reports a miss above
PROMISED * `unit`. At each of the three, a gap that is a small multiple of its own rounding passes too.
"""

from math import inf

from regretlab.convex.arrays import Array
from regretlab.convex.jit import kernel, shared
from regretlab.convex.vectors import moments

#: Eight units in the last place, charged on the size of the terms in a gap.
ROUNDING = 2.0**-49
#: The share of `unit` that a solve aims for, and the share above which a game says that it fell short.
EXACT, PROMISED = 1e-9, 1e-8

_UNIT_TERM = 10  # An objective whose terms average no more than this is on the unit scale.
_RESOLUTION = 1e-3  # Beside terms that are this many times larger, a cone solver cannot resolve R.


@kernel
def strength(a: float, mirror: Array, w: Array, theta: Array, start: Array) -> float:
    """What moving a point by a few times its own length costs in a R. `mirror` is R's gradient at w.

    The last point counts too, through theta, so that an update that ends near the origin is not held to less.
    """
    return 4 * (a * moments(mirror, w)[1] + moments(theta, start)[1])


@kernel
def unit(size: float, strength: float, terms: int) -> float:
    """The scale that a gap is measured against: 1 on unit-scale data, and otherwise proportional to the objective.

    Args:
        size: The sum of the sizes of the objective's terms.
        strength: R's `strength`, or infinity if there is no R. A point is only as accurate as its gap is beside this.
            At the origin it is 0, and says nothing.
        terms: How many terms there are: the coordinates and the losses.
    """
    placing = 10 * strength + _RESOLUTION * size if strength > 0 else inf
    return min(size, placing, max(1.0, size / (_UNIT_TERM * terms)))


@kernel
def enough(unit: float, rounding: float) -> float:
    """The gap at which delta = 0 is met, so that no other solver is tried."""
    return EXACT * unit + 16 * rounding


@kernel
def finest(unit: float, strength: float, gain: float) -> float:
    """The scale to aim by, which is below `unit` where the point would otherwise be poorly placed.

    A large objective may be a constant offset, so it loosens the aim only as far as the update gains on its start.
    """
    return min(unit, strength if strength > 0 else inf, max(gain, 1.0))


@shared
def accepted(gap: float, delta: float, enough: float) -> bool:
    """Whether a kernel's answer stands, so that no other solver is tried."""
    return gap <= max(delta, enough)


@shared
def missed(gap: float, delta: float, exact: bool) -> bool:
    """Whether a game records an update as uncertified."""
    return gap > delta if delta > 0 else not exact
