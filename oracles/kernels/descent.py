"""Many losses in many dimensions, or over sparse rows: the accelerated proximal gradient method (FISTA), with restarts.

It needs only products with X, which may be sparse. Kinks are rounded off as in Newton's method, and the gap is found
in the same way: see minorant.py.
"""

from math import inf, sqrt
from typing import NamedTuple

import numpy as np

from regretlab.convex.arrays import Array
from regretlab.convex.jit import jit
from regretlab.convex.losses.link import Link, conjugate, derivatives
from regretlab.convex.regularizers.kernel import write_mirror
from regretlab.oracles.accuracy import ROUNDING, enough, finest, strength, unit
from regretlab.oracles.kernels.minorant import affordable_share, resting_size, smoothed, stationarity
from regretlab.oracles.kernels.packed import Answer, Outcome, Packed, Workspace

_MOST_STEPS, _MOST_BACKTRACKS = 5000, 100
_CHECK_EVERY = 5  # A gap costs as much as a step.
_RECENTRE_EVERY = 200  # The multipliers are updated this often, even if the smoothed problem is not yet solved.
_AIM = 1e-10  # The share of the problem's scale to aim for.
_SOFTNESS = 0.3  # A kink is rounded off over this share of the typical error.
_RELAXING = 0.9  # Each step first tries this share of the last one's stiffness, which is 1 / step size.


class _Point(NamedTuple):
    w: Array  # (d,)
    z: Array  # (n,): X w


class _Bound(NamedTuple):
    """A point's gap, with the slope and the minimum that prove it. `solved` is of the smoothed problem."""

    gap: float
    rounding: float
    slope: Array
    minimum: float
    solved: bool


def descend(problem: Packed, delta: float, start: Array, answer: Answer, workspace: Workspace) -> Outcome:
    """The answer is the point with the least gap met. The problem has no `gram`, and its `scale` is 1."""
    form, search = problem.form, _Descent(problem, start)
    resting = resting_size(problem.link, problem.y, problem.weights)
    best = _Bound(inf, 0.0, problem.theta, -inf, False)
    scale = fine_scale = 0.0
    for iteration in range(_MOST_STEPS):
        spent = iteration == workspace.budget
        if spent or iteration % _CHECK_EVERY == 0:
            bound = search.bound(workspace.vectors)
            if bound.gap < best.gap:
                best = bound
                answer.point[:], answer.slope[:] = search.now.w, bound.slope
                write_mirror(form.regularizer, answer.point, answer.mirror)
                pull = strength(form.a, answer.mirror, answer.point, problem.theta, start) if form.a > 0 else inf
                scale = unit(bound.rounding / ROUNDING + resting, pull, len(start) + len(problem.y))
                fine_scale = finest(scale, pull, 0.0)
            if spent or best.gap <= max(delta, _AIM * fine_scale + 4 * best.rounding):
                break
            if problem.link.kinked and (bound.solved or (iteration + _CHECK_EVERY) % _RECENTRE_EVERY == 0):
                search.recentre()
        search.step()
    return Outcome(best.gap, enough(min(scale, 1.0), best.rounding), best.minimum, False, iteration)


class _Descent:
    """The method's state: the point `now`, and the point `ahead` of it, from which the next step is taken."""

    def __init__(self, problem: Packed, start: Array) -> None:
        form = problem.form
        self.problem = problem
        self.now = self.ahead = _Point(start.copy(), problem.X @ start)
        self.mirror = np.zeros(len(start))
        write_mirror(form.regularizer, self.now.w, self.mirror)
        self.stiffness = self.pace = 1.0
        self.centres = np.zeros(len(problem.y))
        self.softness = _SOFTNESS * abs(self.now.z - problem.y).mean() or 1.0
        # A barrier's own divergence is the proximal term, and then there is no momentum.
        self.barrier = form.a > 0 and not form.regularizer.euclidean
        closed = form.a + form.l2 > 0 or np.isfinite([form.region.lower, form.region.upper]).all()
        self.sizes = np.zeros(len(start)) if closed else abs(problem.X).T @ problem.weights

    def bound(self, work: Array) -> _Bound:
        problem, form, (w, z) = self.problem, self.problem.form, self.now
        slopes, slacks = _smoothed(problem.link, problem.y, z, self.centres, self.softness)
        slope, slack = self._gradient(slopes), float(problem.weights @ slacks)
        found = stationarity(form, slope, self.sizes, w, work)
        solved = found.excess <= slack
        if found.excess == inf and not problem.theta.any():
            share = affordable_share(form.region, slope, form.l1)
            slope, slack = share * slope, float(problem.weights @ _slacks(problem.link, problem.y, z, share * slopes))
            found = stationarity(form, slope, self.sizes, w, work)
        rounding = found.rounding + ROUNDING * float(problem.weights @ abs(slopes * z))
        return _Bound(slack + found.excess + rounding, rounding, slope, found.minimum, solved)

    def recentre(self) -> None:
        """Round off the kinks about their present slopes, and restart."""
        self.centres = self._slopes(self.now.z)
        self.ahead, self.pace = self.now, 1.0

    def step(self) -> None:
        old, ahead = self.now, self.ahead
        new, self.mirror = self._backtrack()
        if self.barrier or (ahead.w - new.w) @ (new.w - old.w) > 0:  # The momentum points uphill.
            self.pace = 1.0
        next_pace = (1 + sqrt(1 + 4 * self.pace**2)) / 2
        momentum = (self.pace - 1) / next_pace
        self.now, self.pace = new, next_pace
        self.ahead = _Point(new.w + momentum * (new.w - old.w), new.z + momentum * (new.z - old.z))
        if not np.isfinite(self._slopes(self.ahead.z)).all():  # The momentum has left the losses' domain.
            self.ahead, self.pace = new, 1.0

    def _backtrack(self) -> tuple[_Point, Array]:
        """The proximal gradient step from `ahead`, and its mirror. It shortens until the losses bend less."""
        problem, form, ahead = self.problem, self.problem.form, self.ahead
        slopes = self._slopes(ahead.z)
        gradient = self._gradient(slopes)
        self.stiffness *= _RELAXING
        for _ in range(_MOST_BACKTRACKS):
            if self.barrier:
                found = form._replace(a=form.a + self.stiffness).minimum(gradient - self.stiffness * self.mirror)
            else:
                found = form._replace(l2=form.l2 + self.stiffness).minimum(gradient - self.stiffness * ahead.w)
            new = _Point(found.point, problem.X @ found.point)
            move = new.w - ahead.w
            bend = problem.weights @ ((self._slopes(new.z) - slopes) * (new.z - ahead.z))
            if bend <= self.stiffness * (move @ (found.mirror - self.mirror if self.barrier else move)):
                break
            self.stiffness *= 2
        return new, found.mirror

    def _slopes(self, z: Array) -> Array:
        return _smoothed(self.problem.link, self.problem.y, z, self.centres, self.softness)[0]

    def _gradient(self, slopes: Array) -> Array:
        return self.problem.theta + (self.problem.weights * slopes) @ self.problem.X


@jit
def _smoothed(link: Link, y: Array, z: Array, centres: Array, softness: float) -> tuple[Array, Array]:
    """Each smoothed loss's slope, and the slack of that minorant."""
    slopes, slacks = np.empty(len(z)), np.empty(len(z))
    for row in range(len(z)):
        loss = smoothed(link, y[row], z[row], centres[row], softness)
        slopes[row], slacks[row] = loss.slope, loss.slack
    return slopes, slacks


@jit
def _slacks(link: Link, y: Array, z: Array, slopes: Array) -> Array:
    """How far each loss is above its minorant of this slope."""
    slacks = np.empty(len(z))
    for row in range(len(z)):
        value = derivatives(link, y[row], z[row])[0]
        slacks[row] = value + conjugate(link, y[row], slopes[row]) - slopes[row] * z[row]
    return slacks
