"""The built-in losses as functions phi of z = x.w, written once for arrays and for the kernels.

Squared, Huber, Absolute and Hinge are all the largest of s (z - y) - softness s^2 / 2 over an interval of
slopes s. `knob` is Huber's threshold, or Quadratic's alpha.
"""

from math import exp, inf, log, log1p

import numpy as np

from regretlab.convex.arrays import Array
from regretlab.convex.jit import jit, kernel

LINEAR, QUADRATIC, LOGISTIC, LOG_WEALTH, SQUARED, HUBER, ABSOLUTE, HINGE = range(8)


@kernel
def slopes(kind: int, knob: float, y: float) -> tuple[float, float]:
    """The interval in which phi's slopes lie."""
    if kind in (HINGE, LOGISTIC):
        return min(-y, 0.0), max(-y, 0.0)
    if kind == LOG_WEALTH:
        return -inf, 0.0
    width = inf if kind == SQUARED else knob if kind == HUBER else 1.0
    return -width, width


@kernel
def link(kind: int, knob: float, y: float, z: float) -> tuple[float, float, float]:
    """phi and its first two derivatives. At a kink the slope is 0."""
    if kind == LINEAR:
        return z, 1.0, 0.0
    if kind == LOGISTIC:
        margin = y * z
        tail = exp(-abs(margin))
        share = 1 / (1 + tail)
        # log1p(tail), from the much faster log and the rounding error of its argument.
        softplus = log(1 + tail) + (tail - ((1 + tail) - 1)) * share
        return softplus + max(-margin, 0.0), -y * share * (tail if margin > 0 else 1.0), tail * share * share
    if kind == LOG_WEALTH:
        return (-log(z), -1 / z, 1 / (z * z)) if z > 0 else (inf, -inf, inf)
    low, high = slopes(kind, knob, y)
    error = z - y
    if kind >= ABSOLUTE:
        slope = high if error > 0 else low if error < 0 else 0.0
        return slope * error, slope, 0.0
    slope = min(max(error, low), high)
    return slope * (error - slope / 2), slope, 1.0 if slope == error else 0.0


@kernel
def conjugate(kind: int, y: float, slope: float) -> float:
    """phi* at a slope in phi's interval, so that phi(z) >= slope * z - phi*(slope) for every z."""
    if kind == LOGISTIC:
        p = -y * slope
        return (p * log(p) if p > 0 else 0.0) + ((1 - p) * log1p(-p) if p < 1 else 0.0)
    if kind == LOG_WEALTH:
        return -1 - log(-slope)
    return slope * (y if kind >= ABSOLUTE else y + slope / 2)


@jit
def links(kind: int, knob: float, y: Array, z: Array) -> Array:
    """phi (row 0) and its slope (row 1) for each loss."""
    out = np.empty((2, len(z)))
    for row in range(len(z)):
        out[0, row], out[1, row], _ = link(kind, knob, y[row], z[row])
    return out
