"""The gap of the interior-point method's point. It is that of minorant.py, with a multiplier for each facet.

On the set, a multiplier m >= 0 times a.w - b is never positive. So it joins the losses' minorant, and for any w there

    gap = the losses' slack  +  sum of m (b - a.w)  +  stationarity at the slope theta + X's + A'm,

where s has a slope for each weighted loss. Below, `slopes` is s followed by m. Any choice of them gives a true bound.
"""

from math import inf
from typing import NamedTuple

import numpy as np

from regretlab.convex.arrays import Array
from regretlab.convex.losses.link import values_and_slopes
from regretlab.oracles.accuracy import ROUNDING
from regretlab.oracles.kernels.facets import Facets
from regretlab.oracles.kernels.interior_start import Start
from regretlab.oracles.kernels.minorant import affordable_share, slacks, stationarity
from regretlab.oracles.kernels.newton import AIM
from regretlab.oracles.kernels.packed import Packed

_SNAP = 1e5  # A proximal step this many times too stiff moves only what is all but at a side or at zero.
_FAINT = 1e-7  # A slope below this share of the largest may be on its way to zero.
_LAST_PLACE = ROUNDING / 8
# Far along a ray, a slope that never vanishes could pass for rounding. There that is above this share of the objective.
_MOST_ROUNDING = 1e-9


class Bound(NamedTuple):
    """A point of the set and its gap, with the slope and the minimum that prove it."""

    point: Array
    gap: float
    rounding: float
    slope: Array
    minimum: float


class Certifier:
    """It reads the method's state, which `start` holds, as that moves."""

    def __init__(self, problem: Packed, facets: Facets, start: Start) -> None:
        self.problem, self.facets, self.start = problem, facets, start
        self.rows = start.system.K[: len(problem.y) + len(facets.b)]
        self.sizes = abs(self.rows)

    def bound(self) -> Bound:
        """The method's point, moved onto the sides and the zeros that it tends to; and its gap."""
        problem, form, system = self.problem, self.problem.form, self.start.system
        slopes = self._allowed_slopes()
        slope, stiffness = problem.theta + slopes @ self.rows, _SNAP * system.stiffness.max()
        w = self.facets.onto_set(form._replace(l2=form.l2 + stiffness).minimum(slope - stiffness * system.w).point)
        if w is None:
            return Bound(system.w, inf, 0.0, slope, -inf)
        found = self._by_slopes(w, slopes)
        if found.gap <= AIM * self.start.magnitude:
            return found
        if found.gap < inf:  # Where the losses all but vanish, their floor may prove more.
            others = [np.zeros(len(slopes))]
        else:  # An open direction needs a slope that l1 outweighs, or that is zero but for the rounding of its terms.
            faint = abs(slopes) < _FAINT * abs(slopes).max(initial=0)
            others = [affordable_share(form.region, slope, form.l1) * slopes, np.where(faint, 0.0, slopes)]
        return min(found, *(self._by_slopes(w, other) for other in others), key=lambda bound: bound.gap)

    def _allowed_slopes(self) -> Array:
        """The method's own. Rounding may have left one just beyond its side."""
        n, lows, highs = len(self.problem.y), self.start.lows, self.start.highs
        slopes, margins = self.start.system.slopes[: len(self.rows)].copy(), ROUNDING * (abs(lows) + abs(highs))
        np.clip(slopes[:n], lows + margins, highs - margins, out=slopes[:n], where=lows < highs)
        slopes[n:] = np.maximum(slopes[n:], 0.0)
        return slopes

    def _by_slopes(self, w: Array, slopes: Array) -> Bound:
        """The formula above."""
        problem, b, n = self.problem, self.facets.b, len(self.problem.y)
        z, multipliers = self.rows @ w, slopes[n:]
        slack = problem.weights @ np.maximum(slacks(problem.link, problem.y, z[:n], slopes[:n] / problem.weights), 0.0)
        slack += multipliers @ np.maximum(b - z[n:], 0.0)
        slope, sizes = problem.theta + slopes @ self.rows, abs(problem.theta) + abs(slopes) @ self.sizes
        found = stationarity(problem.form, slope, sizes, w, np.empty((3, len(w))))
        rounding = found.rounding + ROUNDING * (sizes @ abs(w) + multipliers @ abs(b)) + self._loss_rounding(w, z[:n])
        gap = float(slack + found.excess + rounding)
        believed = gap < inf and rounding <= _MOST_ROUNDING * (self.start.magnitude + abs(problem.theta) @ abs(w))
        return Bound(w, gap if believed else inf, rounding, slope, found.minimum)

    def _loss_rounding(self, w: Array, z: Array) -> float:
        """That of the losses' values, and of each x.w at the loss's own slope, which at a kink may be either."""
        problem = self.problem
        values, slopes = values_and_slopes(problem.link, problem.y, z)
        steepness = np.maximum(problem.weights * abs(slopes), self.start.highs - self.start.lows)
        return ROUNDING * problem.weights @ abs(values) + _LAST_PLACE * steepness @ self.sizes[: len(z)] @ abs(w)
