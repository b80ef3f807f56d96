"""Many losses in many dimensions, or over sparse rows: accelerated proximal gradient, with no matrix."""

from math import inf, sqrt

import numpy as np

from regretlab.convex.arrays import Array
from regretlab.convex.jit import jit
from regretlab.convex.losses.links import ABSOLUTE, conjugate, link
from regretlab.oracles.accuracy import ROUNDING, enough, finest, strength, unit
from regretlab.oracles.kernels.newton import Packed, affordable_share, resting_size, smoothed, stationarity
from regretlab.oracles.kernels.prox import EUCLIDEAN, REGULARIZER, prox, recentre

_LIMIT = 5000


@jit
def _smoothed(kind: int, knob: float, y: Array, z: Array, centres: Array, softness: float) -> Array:
    out = np.empty((2, len(z)))
    for row in range(len(z)):
        _, out[0, row], _, out[1, row] = smoothed(kind, knob, y[row], z[row], centres[row], softness)
    return out


@jit
def _slacks(kind: int, knob: float, y: Array, z: Array, slopes: Array) -> Array:
    """How far each loss is above its minorant of this slope."""
    out = np.empty(len(z))
    for row in range(len(z)):
        out[row] = link(kind, knob, y[row], z[row])[0] + conjugate(kind, y[row], slopes[row]) - slopes[row] * z[row]
    return out


def descend(problem: Packed, delta: float, start: Array, out: Array) -> tuple[float, float, int]:
    """The counterpart of `newton`, with the same certificate. `problem.X` may be sparse."""
    geo, theta, a, l1, l2, kind, knob, X, y, weights, _, _ = problem
    work, centres = np.empty((3, len(start))), np.zeros(len(y))
    barrier = a > 0 and geo[0, REGULARIZER] != EUCLIDEAN
    w, z = start.copy(), X @ start
    softness = 0.3 * abs(z - y).mean() or 1.0
    sizes = np.zeros(len(w)) if a + l2 > 0 or np.isfinite(geo).all() else abs(X).T @ weights

    def measure(z: Array) -> tuple[Array, Array]:
        slopes, below = _smoothed(kind, knob, y, z, centres, softness)
        return slopes, below

    mirror = np.zeros(len(w))
    recentre(geo, w, mirror)
    best, best_rounding, scale, fine, at_origin = inf, 0.0, 0.0, 0.0, resting_size(kind, knob, y, weights)
    stiffness, pace, ahead, ahead_z = 1.0, 1.0, w, z
    for iteration in range(_LIMIT):
        if iteration % 5 == 0:
            slopes, below = measure(z)
            total, slack = theta + (weights * slopes) @ X, float(weights @ below)
            loose, rounding = stationarity(geo, total, sizes, a, l1, l2, w, work)
            settled = loose <= slack
            if loose == inf and not theta.any():
                share = affordable_share(geo, total, l1)
                total, slack = share * total, float(weights @ _slacks(kind, knob, y, z, share * slopes))
                loose, rounding = stationarity(geo, total, sizes, a, l1, l2, w, work)
            rounding += ROUNDING * float(weights @ abs(slopes * z))
            if slack + loose + rounding < best:
                best, best_rounding = slack + loose + rounding, rounding
                out[0], out[2] = w, total
                recentre(geo, w, out[1])
                pull = strength(a, out[1], w, theta, start) if a > 0 else inf
                scale = unit(rounding / ROUNDING + at_origin, pull, len(w) + len(y))
                fine = finest(scale, pull, 0.0)
            if best <= max(delta, 1e-10 * fine + 4 * best_rounding):
                break
            if kind >= ABSOLUTE and (settled or iteration % 200 == 195):
                centres, pace, ahead, ahead_z = slopes, 1.0, w, z
        slopes = measure(ahead_z)[0]
        total = theta + (weights * slopes) @ X
        new, new_mirror = np.empty(len(w)), np.empty(len(w))
        stiffness *= 0.9
        for _ in range(100):
            # A barrier's own divergence is the proximal term, and then there is no momentum.
            if barrier:
                prox(geo, total - stiffness * mirror, a + stiffness, l1, l2, new, new_mirror)
            else:
                prox(geo, total - stiffness * ahead, a, l1, l2 + stiffness, new, new_mirror)
            new_z = X @ new
            bend = weights @ ((measure(new_z)[0] - slopes) * (new_z - ahead_z))
            if bend <= stiffness * ((new - ahead) @ (new_mirror - mirror if barrier else new - ahead)):
                break
            stiffness *= 2
        if barrier or (ahead - new) @ (new - w) > 0:
            pace = 1.0
        pace, push = (1 + sqrt(1 + 4 * pace**2)) / 2, pace - 1
        ahead, ahead_z = new + push / pace * (new - w), new_z + push / pace * (new_z - z)
        w, z, mirror = new, new_z, new_mirror
        if not np.isfinite(measure(ahead_z)[0]).all():
            pace, ahead, ahead_z = 1.0, w, z
    return best, enough(min(scale, 1.0), best_rounding), iteration
