"""Losses on a polytope, and wide problems with kinks: a primal-dual interior-point method on dense rows.

Kinked losses, the l1 penalty and every constraint are all kinks: see central_path.py. The count of steps hardly grows
with the problem, where Newton's method finds its kinks a few at a time. But it gains nothing from a good start.

The gap is that of minorant.py. On the set, a facet's multiplier times a.w - b is never positive, so that joins the
minorant.
"""

from collections.abc import Iterator
from math import inf
from typing import NamedTuple

import numpy as np

from regretlab.convex.arrays import Array, frozen
from regretlab.convex.internals import gram_factor
from regretlab.convex.jit import unchecked
from regretlab.convex.losses.link import values_and_slopes
from regretlab.convex.regularizers.kernel import takes_l2, write_mirror
from regretlab.oracles.accuracy import ROUNDING, enough, finest, strength, unit
from regretlab.oracles.kernels.facets import Facets
from regretlab.oracles.kernels.interior_start import start_at
from regretlab.oracles.kernels.interior_step import linearise, take_step
from regretlab.oracles.kernels.minorant import affordable_share, slacks, stationarity
from regretlab.oracles.kernels.newton import AIM, PROGRESS
from regretlab.oracles.kernels.packed import Answer, Outcome, Packed

_MOST_STEPS, _MOST_STALLS = 100, 3
_CHEAP_STEP = 2e7  # A step of this many products takes about a millisecond.
_CELLS_A_NONZERO = 20  # Beyond this, a larger problem is left to the methods that read only its nonzeros.
_MOST_CELLS = 2e7  # The method keeps three matrices of the rows' size.
_NEAR = 1e-9  # At delta = 0, the gap is measured once the method expects it to be this share of the scale.
_FAINT = 1e-7  # A slope below this share of the largest may be on its way to zero.
# Where the minimisers reach to infinity, so does the central path. Damping, which falls with the gap, holds w back.
_DAMPING, _LEAST_DAMPING = 0.1, 1e-12
_RIDGE = 1e-14  # This share of the diagonal outweighs rounding, so that the factorisation goes through.
_SNAP = 1e5  # A proximal step this many times too stiff moves only what is all but at a side or at zero.


class _Bound(NamedTuple):
    """A point of the set and its gap, with the slope and the minimum that prove it."""

    point: Array
    gap: float
    rounding: float
    slope: Array
    minimum: float


def suits_interior(problem: Packed, facets: Facets) -> bool:
    """Whether the problem has only squares, smooth losses and known kinks, on a box or a ball; and suits dense rows."""
    form, link, X = problem.form, problem.link, problem.X
    if link.spring or link.multiclass or (link.rough and not link.piecewise):
        return False
    if not ((form.region.is_box or form.region.is_ball) and takes_l2(form.regularizer)):
        return False
    rows, dim = X.shape[0] + len(facets.b), X.shape[1]
    if rows * dim * min(rows, dim) <= _CHEAP_STEP:
        return True
    nonzeros = np.count_nonzero(facets.A) + (np.count_nonzero(X) if isinstance(X, np.ndarray) else X.nnz)
    return rows * dim <= min(_MOST_CELLS, _CELLS_A_NONZERO * nonzeros)


@np.errstate(all="ignore")
def interior(problem: Packed, facets: Facets, delta: float, start: Array, answer: Answer) -> Outcome:
    """The answer is the point with the least gap met. The problem has no `gram`, and its `scale` is 1."""
    if not isinstance(problem.X, np.ndarray):
        problem = problem._replace(X=frozen(problem.X.toarray()))
    form = problem.form
    # With no curvature there may be many minimisers. Each search would end farther out than the one it started from.
    search = _Search(problem, facets, start if form.a + form.l2 > 0 else facets.centre)
    best, stalls = _Bound(start, inf, 0.0, problem.theta, -inf), 0
    scale, fine_scale = 0.0, min(search.start.magnitude, 1.0)
    for expected in search.steps():
        near = expected <= max(_NEAR * fine_scale, ROUNDING * search.start.magnitude, best.rounding)
        if not (near or expected <= delta):
            continue
        bound = search.bound()
        stalls = stalls + 1 if near and not bound.gap < PROGRESS * best.gap else 0
        if bound.gap < best.gap:
            best = bound
            answer.point[:], answer.slope[:] = bound.point, bound.slope
            write_mirror(form.regularizer, answer.point, answer.mirror)
            pull = strength(form.a, answer.mirror, answer.point, problem.theta, start) if form.a > 0 else inf
            scale = unit(bound.rounding / ROUNDING + search.start.resting, pull, len(start) + len(problem.y))
            fine_scale = finest(scale, pull, 0.0)
        if best.gap <= max(delta, AIM * fine_scale + 2 * best.rounding) or stalls > _MOST_STALLS:
            break
    return Outcome(best.gap, enough(min(scale, 1.0), best.rounding), best.minimum, False, search.taken)


class _Search:
    def __init__(self, problem: Packed, facets: Facets, w: Array) -> None:
        self.problem, self.facets = problem, facets
        self.start = start_at(problem, facets, w)
        self.rows = self.start.system.K[: len(problem.y) + len(facets.b)]
        self.sizes = abs(self.rows)
        self.taken = 0

    def steps(self) -> Iterator[float]:
        """Take steps for as long as that is possible, and yield the gap that the method expects after each."""
        problem, system, path = self.problem, self.start.system, self.start.path
        shorter = system.S if len(system.S) < len(system.w) else system.S.T
        unchecked(linearise)(problem, system, path, _DAMPING)
        while self.taken < _MOST_STEPS and (U := gram_factor(shorter, _RIDGE)) is not None:
            expected = unchecked(take_step)(problem, system, path, U)
            if not expected < inf:
                return
            damping = max(_DAMPING * min(expected / self.start.magnitude, 1.0), _LEAST_DAMPING)
            unchecked(linearise)(problem, system, path, damping)
            self.taken += 1
            yield expected

    def bound(self) -> _Bound:
        """The method's point, moved onto the sides and the zeros that it tends to; and its gap."""
        problem, form, system = self.problem, self.problem.form, self.start.system
        slopes = self._allowed_slopes()
        slope, stiffness = problem.theta + slopes @ self.rows, _SNAP * system.stiffness.max()
        w = self.facets.onto_set(form._replace(l2=form.l2 + stiffness).minimum(slope - stiffness * system.w).point)
        if w is None:
            return _Bound(system.w, inf, 0.0, slope, -inf)
        found = self._by_slopes(w, slopes)
        if found.gap <= AIM * self.start.magnitude:
            return found
        if found.gap < inf:  # Where the losses all but vanish, their floor may prove more.
            others = [np.zeros(len(slopes))]
        else:  # An open direction needs a slope that l1 outweighs, or that is zero but for the rounding of its terms.
            faint = abs(slopes) < _FAINT * abs(slopes).max()
            others = [affordable_share(form.region, slope, form.l1) * slopes, np.where(faint, 0.0, slopes)]
        return min(found, *(self._by_slopes(w, other) for other in others), key=lambda bound: bound.gap)

    def _allowed_slopes(self) -> Array:
        """Those of the weighted losses and of the facets. Rounding may have left one just beyond its side."""
        n, lows, highs = len(self.problem.y), self.start.lows, self.start.highs
        slopes, margins = self.start.system.slopes[: len(self.rows)].copy(), ROUNDING * (abs(lows) + abs(highs))
        np.clip(slopes[:n], lows + margins, highs - margins, out=slopes[:n], where=lows < highs)
        slopes[n:] = np.maximum(slopes[n:], 0.0)
        return slopes

    def _by_slopes(self, w: Array, slopes: Array) -> _Bound:
        problem, b, n = self.problem, self.facets.b, len(self.problem.y)
        slope, sizes = problem.theta + slopes @ self.rows, abs(problem.theta) + abs(slopes) @ self.sizes
        found = stationarity(problem.form, slope, sizes, w, np.empty((3, len(w))))
        z, unweighted = self.rows @ w, slopes[:n] / np.where(problem.weights > 0, problem.weights, 1.0)
        slack = problem.weights @ np.maximum(slacks(problem.link, problem.y, z[:n], unweighted), 0.0)
        slack += slopes[n:] @ np.maximum(b - z[n:], 0.0)
        values, own_slopes = values_and_slopes(problem.link, problem.y, z[:n])
        # The rounding of x.w is felt at the loss's own slope, which at a kink may be either.
        steepness = np.maximum(problem.weights * abs(own_slopes), self.start.highs - self.start.lows)
        felt = sizes + steepness @ self.sizes[:n] / 8
        rounding = found.rounding + ROUNDING * (felt @ abs(w) + slopes[n:] @ abs(b) + problem.weights @ abs(values))
        gap = float(slack + found.excess + rounding)
        # Far along a ray, a slope that never vanishes could pass for rounding.
        believed = gap < inf and rounding <= _NEAR * (self.start.magnitude + abs(problem.theta) @ abs(w))
        return _Bound(w, gap if believed else inf, rounding, slope, found.minimum)
