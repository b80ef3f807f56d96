"""What the methods for many losses share: the slopes that they give the losses, and the gap that those prove.

With the losses replaced by their minorant, the gap of a point w has two parts:

    slack       = how far the losses are above their minorant at w
    stationarity = how far w is from minimising the closed-form objective with the minorant's slope

Vectors have shape (d,), except where they have one entry a loss.
"""

from math import inf
from typing import NamedTuple

import numpy as np

from regretlab.convex.arrays import Array
from regretlab.convex.jit import inline, jit, kernel, shared, subroutine
from regretlab.convex.losses.link import Link, call_minorant, conjugate, derivatives, slopes
from regretlab.convex.regularizers.kernel import write_mirror
from regretlab.convex.sets.kernel import SetKernel
from regretlab.convex.vectors import moments, soft_threshold
from regretlab.oracles.accuracy import ROUNDING, finest, strength, unit
from regretlab.oracles.closed_form import ClosedForm, objective, prox
from regretlab.oracles.kernels.packed import Answer, Packed

_NEGLIGIBLE_SLOPE = 1e-13  # A sum that is this share of its terms is zero, but for rounding.
_FAR = 1e3  # Rounding that is felt beyond this many times w's own size is the set's doing, and excuses no gap.


class Smoothed(NamedTuple):
    """A loss's value and two derivatives once its kink is rounded off, and the slack of the minorant of that slope."""

    value: float
    slope: float
    bend: float
    slack: float


@inline
def smoothed(link: Link, y: float, z: float, centre: float, softness: float) -> Smoothed:
    """A smooth loss as it is, and a kinked one `rounded_off`."""
    if link.kinked:
        low, high = slopes(link, y)
        return rounded_off(low, high, z - y, centre, softness)
    if link.rough:  # The same augmented Lagrangian, whose slope is found by a search.
        loss, slope, bend, below = call_minorant(link.minorant, y, z, centre, softness)
        return Smoothed(below - softness / 2 * (slope - centre) ** 2, slope, bend, max(loss - below, 0.0))
    value, slope, bend = derivatives(link, y, z)
    return Smoothed(value, slope, bend, 0.0)


@kernel
def typical_softness(link: Link, z: Array, y: Array) -> float:
    """For rough losses at these predictions, the typical distance to a kink over the typical slope.

    The kinks are not known, so that distance is taken to be a loss's size over its slope.
    """
    sizes = slopes = squares = 0.0
    for row in range(len(y)):
        value, slope, _ = derivatives(link, y[row], z[row])
        if value < inf and abs(slope) < inf:
            sizes, slopes, squares = sizes + abs(value), slopes + abs(slope), squares + slope * slope
    return sizes / len(y) * (slopes / squares) ** 2 if sizes > 0 and squares > 0 else 1.0


@inline
def rounded_off(low: float, high: float, error: float, centre: float, softness: float) -> Smoothed:
    """The augmented Lagrangian of a kinked loss, at z - y = `error` and about the slope `centre`:

    the largest value of  s error - softness (s - centre)^2 / 2  over the loss's slopes s, from `low` to `high`.
    """
    free = centre + error / softness
    slope = min(max(free, low), high)
    loss, minorant = (high if error > 0 else low) * error, slope * error
    bend = 1 / softness if slope == free else 0.0
    return Smoothed(minorant - softness / 2 * (slope - centre) ** 2, slope, bend, loss - minorant)


class Stationarity(NamedTuple):
    """How far a point's value is above the closed form's `minimum`, and the rounding in that `excess`."""

    excess: float
    rounding: float
    minimum: float


@kernel
def stationarity(form: ClosedForm, slope: Array, sizes: Array, w: Array, work: Array) -> Stationarity:
    """`sizes` has, for each entry of the slope, the total size of the terms that were added up to it."""
    found = _by_slope(form, slope, slope, sizes, w, work)
    if found.excess <= found.rounding or (found.minimum > -inf and form.a + form.l2 > 0):
        return found
    # Along an open or a very long direction only a zero slope gives a bound, and a sum is zero only to rounding.
    cleaned = work[2]
    for i in range(len(w)):
        cleaned[i] = soft_threshold(slope[i], _NEGLIGIBLE_SLOPE * sizes[i])
    excess, rounding, minimum = _by_slope(form, slope, cleaned, sizes, w, work)
    rounding += _NEGLIGIBLE_SLOPE * moments(sizes, w)[1]
    if found.minimum > -inf and not _FAR * (excess + rounding) < found.excess:
        return found
    return Stationarity(excess, rounding, minimum)


@subroutine
def _by_slope(form: ClosedForm, slope: Array, below: Array, sizes: Array, w: Array, work: Array) -> Stationarity:
    """With the minimum taken at the slope `below`."""
    minimiser = work[0]
    minimum, size = prox(form, below, minimiser, work[1])
    value, size_at_w = objective(form, slope, w)
    if minimum > -inf:
        for i in range(len(w)):  # The slope's own rounding is felt over the way from w to the minimiser.
            size += sizes[i] * abs(w[i] - minimiser[i]) / 4
    near = size if form.a + form.l2 > 0 else min(size, _FAR * (size_at_w + moments(sizes, w)[1]))
    excess = max(value - minimum, 0.0) + ROUNDING * (size - near)
    return Stationarity(excess, ROUNDING * max(near, size_at_w), minimum)


@kernel
def affordable_share(region: SetKernel, slope: Array, l1: float) -> float:
    """The largest share of a slope that l1 outweighs along every open direction, so that the minimum is finite.

    If the losses are bounded below, that share of their minorant and the rest of their floor is a minorant too.
    """
    steepest = 0.0
    for i in range(len(slope)):
        downward = slope[i] if region.lower[i] == -inf else 0.0
        upward = -slope[i] if region.upper[i] == inf else 0.0
        steepest = max(steepest, downward, upward)
    return (1 - 2 * ROUNDING) * l1 / steepest if steepest > l1 else 1.0


@kernel
def resting_size(link: Link, y: Array, weights: Array) -> float:
    """The losses' size at w = 0, which gives a perfect fit a scale. One that is infinite there counts as 1."""
    size, value, last = 0.0, 0.0, -1.0
    for row in range(len(y)):
        if abs(y[row]) != last:  # It is only a scale, so labels of either sign share one evaluation.
            value, last = abs(derivatives(link, y[row], 0.0)[0]), abs(y[row])
        size += weights[row] * (value if value < inf else 1.0)
    return size


@shared
def finish_answer(problem: Packed, start: Array, answer: Answer, size: float) -> tuple[float, float]:
    """Write the mirror of the answer's point, where the objective's terms have this size.

    Returns the `unit` that its gap is measured against, and the `finest` scale, to aim by.
    """
    form = problem.form
    write_mirror(form.regularizer, answer.point, answer.mirror)
    pull = strength(form.a, answer.mirror, answer.point, problem.theta, start) if form.a > 0 else inf
    scale = unit(size, pull, len(start) + len(problem.y))
    return scale, finest(scale, pull, 0.0)


@jit
def slacks(link: Link, y: Array, z: Array, given: Array) -> Array:
    """How far each loss is above its minorant of the given slope. That is infinite if it has no such slope."""
    each = np.full(len(z), inf)
    for row in range(len(z)):
        (low, high), slope = slopes(link, y[row]), given[row]
        if low <= slope <= high:
            each[row] = derivatives(link, y[row], z[row])[0] + conjugate(link, y[row], slope, z[row]) - slope * z[row]
    return each
