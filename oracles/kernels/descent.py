"""Many losses in many dimensions, or over sparse rows: the accelerated proximal gradient method (FISTA), with restarts.

It needs only products with X, which may be sparse. Kinks are rounded off as in Newton's method, and the gap is found
in the same way: see minorant.py.
"""

from math import inf, sqrt
from typing import NamedTuple, Protocol

import numpy as np

from regretlab.convex.arrays import Array
from regretlab.convex.jit import jit
from regretlab.convex.losses.link import Link, has_kinks
from regretlab.convex.regularizers.kernel import takes_l2, write_mirror
from regretlab.oracles.accuracy import ROUNDING, enough
from regretlab.oracles.kernels.minorant import (
    affordable_share,
    finish_answer,
    resting_size,
    slacks,
    smoothed,
    stationarity,
    typical_softness,
)
from regretlab.oracles.kernels.packed import Answer, Outcome, Packed, Workspace

_MOST_STEPS, _MOST_BACKTRACKS = 5000, 100
_RECENTRE_EVERY = 200  # The multipliers are updated this often, even if the smoothed problem is not yet solved.
AIM = 1e-10  # The share of the problem's scale to aim for.
_SOFTNESS = 0.3  # A kink is rounded off over this share of the typical error.
_RELAXING = 0.9  # Each step first tries this share of the last one's stiffness, which is 1 / step size.


class Losses(Protocol):
    """The weighted losses, as a function of predictions z that are linear in w. Slopes have the shape of z."""

    resting: float  # Their size at w = 0.

    def predictions(self, w: Array) -> Array: ...

    def smoothed(self, z: Array) -> tuple[Array, float]:
        """The slopes once any kinks are rounded off, and the `slack` of those."""

    def slack(self, z: Array, slopes: Array) -> float:
        """How far the losses are above their minorant of these slopes."""

    def total(self, cells: Array) -> float:
        """The weighted sum of an array with the shape of z."""

    def gradient(self, slopes: Array) -> Array:
        """The gradient in w that these slopes give."""

    def sizes(self) -> Array:
        """For each entry of that gradient, the total size of its terms at slopes of 1."""

    def recentre(self, z: Array) -> None:
        """Round off the kinks about their slopes at z."""


class Point(NamedTuple):
    w: Array  # (d,)
    z: Array  # The predictions there.


class _Bound(NamedTuple):
    """A point's gap, with the slope and the minimum that prove it. `solved` is of the smoothed problem."""

    gap: float
    rounding: float
    slope: Array
    minimum: float
    solved: bool


def descend(problem: Packed, delta: float, start: Array, answer: Answer, workspace: Workspace) -> Outcome:
    """The answer is the point with the least gap met. The problem has no `gram`, and its `scale` is 1."""
    return follow(Descent(problem, _Linked(problem, start), start), delta, answer, workspace)


def follow(search: "Descent", delta: float, answer: Answer, workspace: Workspace) -> Outcome:
    """Step until the gap is within delta, or the search's aim."""
    problem, start, resting = search.problem, search.now.w, search.losses.resting
    best = _Bound(inf, 0.0, problem.theta, -inf, False)
    scale = fine_scale = 0.0
    for iteration in range(_MOST_STEPS):
        spent = iteration == workspace.budget or search.stalled
        if spent or iteration % search.check_every == 0:
            bound = search.bound(workspace.vectors)
            if bound.gap < best.gap:
                best = bound
                answer.point[:], answer.slope[:] = search.now.w, bound.slope
                scale, fine_scale = finish_answer(problem, start, answer, bound.rounding / ROUNDING + resting)
            if spent or best.gap <= max(delta, search.aim * fine_scale + 4 * best.rounding):
                break
            if has_kinks(problem.link) and (bound.solved or (iteration + search.check_every) % _RECENTRE_EVERY == 0):
                search.recentre()
        search.step()
    return Outcome(best.gap, enough(min(scale, 1.0), best.rounding), best.minimum, False, iteration)


class Descent:
    """The method's state: the point `now`, and the point `ahead` of it, from which the next step is taken."""

    aim = AIM
    stalled = False  # Whether more steps would gain nothing.
    check_every = 5  # A gap costs as much as a step.

    def __init__(self, problem: Packed, losses: Losses, start: Array) -> None:
        form = problem.form
        self.problem, self.losses = problem, losses
        self.now = self.ahead = Point(start.copy(), losses.predictions(start))
        self.mirror = np.zeros(len(start))
        write_mirror(form.regularizer, self.now.w, self.mirror)
        self.stiffness = self.pace = 1.0
        # A barrier's own divergence is the proximal term, and then there is no momentum.
        self.barrier = form.a > 0 and not takes_l2(form.regularizer)
        closed = form.a + form.l2 > 0 or np.isfinite([form.region.lower, form.region.upper]).all()
        self.sizes = np.zeros(len(start)) if closed else losses.sizes()

    def bound(self, work: Array) -> _Bound:
        problem, form, (w, z) = self.problem, self.problem.form, self.now
        slopes, slack = self.losses.smoothed(z)
        slope = self.gradient(slopes)
        found = stationarity(form, slope, self.sizes, w, work)
        solved = found.excess <= slack
        if found.excess == inf and not problem.theta.any():
            share = affordable_share(form.region, slope, form.l1)
            slope, slack = share * slope, self.losses.slack(z, share * slopes)
            found = stationarity(form, slope, self.sizes, w, work)
        rounding = found.rounding + ROUNDING * self.losses.total(abs(slopes * z))
        return _Bound(slack + found.excess + rounding, rounding, slope, found.minimum, solved)

    def recentre(self) -> None:
        """Round off the kinks about their present slopes, and restart."""
        self.losses.recentre(self.now.z)
        self.ahead, self.pace = self.now, 1.0

    def step(self) -> None:
        old, ahead = self.now, self.ahead
        new, self.mirror = self._backtrack()
        self.stalled = self.stiffness == inf  # Only rounding bends the losses, so no step is short enough.
        if self.barrier or (ahead.w - new.w) @ (new.w - old.w) > 0:  # The momentum points uphill.
            self.pace = 1.0
        next_pace = (1 + sqrt(1 + 4 * self.pace**2)) / 2
        momentum = (self.pace - 1) / next_pace
        self.now, self.pace = new, next_pace
        self.ahead = Point(new.w + momentum * (new.w - old.w), new.z + momentum * (new.z - old.z))
        if not np.isfinite(self._slopes(self.ahead.z)).all():  # The momentum has left the losses' domain.
            self.ahead, self.pace = new, 1.0

    def _backtrack(self) -> tuple[Point, Array]:
        """The proximal gradient step from `ahead`, and its mirror. It shortens until the losses bend less."""
        losses, form, ahead = self.losses, self.problem.form, self.ahead
        slopes = self._slopes(ahead.z)
        gradient = self.gradient(slopes)
        self.stiffness *= _RELAXING
        for _ in range(_MOST_BACKTRACKS):
            if self.barrier:
                found = form._replace(a=form.a + self.stiffness).minimum(gradient - self.stiffness * self.mirror)
            else:
                found = form._replace(l2=form.l2 + self.stiffness).minimum(gradient - self.stiffness * ahead.w)
            new = Point(found.point, losses.predictions(found.point))
            move = new.w - ahead.w
            bend = losses.total((self._slopes(new.z) - slopes) * (new.z - ahead.z))
            if bend <= self.stiffness * (move @ (found.mirror - self.mirror if self.barrier else move)):
                break
            self.stiffness *= 2
        return new, found.mirror

    def _slopes(self, z: Array) -> Array:
        return self.losses.smoothed(z)[0]

    def gradient(self, slopes: Array) -> Array:
        """Theta, plus the losses' gradient."""
        return self.problem.theta + self.losses.gradient(slopes)


class _Linked:
    """`Losses` that are each phi(x.w; y), so that z is X w."""

    def __init__(self, problem: Packed, start: Array) -> None:
        self.link, self.X, self.y, self.weights = problem.link, problem.X, problem.y, problem.weights
        self.resting = resting_size(self.link, self.y, self.weights)
        self.centres = np.zeros(len(self.y))
        z = self.X @ start
        typical = typical_softness(self.link, z, self.y) if self.link.rough else abs(z - self.y).mean()
        self.softness = _SOFTNESS * typical or 1.0

    def predictions(self, w: Array) -> Array:
        return self.X @ w

    def smoothed(self, z: Array) -> tuple[Array, float]:
        slopes, each = _smoothed(self.link, self.y, z, self.centres, self.softness)
        return slopes, self.total(each)

    def slack(self, z: Array, slopes: Array) -> float:
        return self.total(slacks(self.link, self.y, z, slopes))

    def total(self, cells: Array) -> float:
        return float(self.weights @ cells)

    def gradient(self, slopes: Array) -> Array:
        return (self.weights * slopes) @ self.X

    def sizes(self) -> Array:
        return abs(self.X).T @ self.weights

    def recentre(self, z: Array) -> None:
        self.centres = self.smoothed(z)[0]


@jit
def _smoothed(link: Link, y: Array, z: Array, centres: Array, softness: float) -> tuple[Array, Array]:
    """Each smoothed loss's slope, and the slack of that minorant."""
    slopes, each = np.empty(len(z)), np.empty(len(z))
    for row in range(len(z)):
        loss = smoothed(link, y[row], z[row], centres[row], softness)
        slopes[row], each[row] = loss.slope, loss.slack
    return slopes, each
