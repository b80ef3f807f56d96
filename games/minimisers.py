"""Each round's own minimiser: the best path when there is no limit on its length.

A loss of one row has a whole face of minimisers. The one nearest the last keeps the path short, and so its bounds
tight. It is the limit of an implicit step from the last one as the rate grows, so that step is taken at a huge rate.
"""

from functools import cached_property
from math import inf, sqrt
from typing import NamedTuple

import numpy as np

from regretlab.algorithms.learner import Learner
from regretlab.convex.arrays import Array, contiguous, frozen
from regretlab.convex.errors import RegretlabError, locate
from regretlab.convex.jit import inline, kernel
from regretlab.convex.losses import Losses
from regretlab.convex.losses.link import conjugate, derivatives, loss_at, slopes
from regretlab.convex.losses.rows import Rows
from regretlab.convex.regularizers import Euclidean
from regretlab.convex.vectors import combine, copy, dot, lengths, scaled
from regretlab.games.memory import require_bytes
from regretlab.oracles.accuracy import PROMISED, ROUNDING
from regretlab.oracles.bounding import outer_box
from regretlab.oracles.closed_form import ClosedForm, kernel_form, prox
from regretlab.oracles.kernels.chords import by_chords
from regretlab.oracles.kernels.implicit import implicit_from
from regretlab.oracles.kernels.packed import NO_MATRIX, Answer, Packed, Workspace, small_workspace
from regretlab.oracles.solvers import minimise
from regretlab.oracles.subproblem import Subproblem

_FAINT = 1e-12  # Across the set, the pull to the last minimiser is this share of the loss's slope.
_FLAT = 1e-100  # A share of a smaller slope than this could underflow.
_FEW_CELLS = 2**20  # Sparse rows of this size are dense in a few milliseconds.
_TABLES = 3  # Arrays of the path's size: its points, its moves, and sparse rows made dense.


class Found(NamedTuple):
    """For each round a flat point, l_t + r there, and how far that can be above its minimum."""

    points: Array
    losses: Array
    gaps: Array


class Minimisers:
    """The minimisers of each l_t + r, from a compiled loop where there is one, and otherwise from a solve a round."""

    def __init__(self, learner: Learner, sequence: Losses, suffered: Array) -> None:
        self.learner, self.sequence, self.suffered = learner, sequence, suffered
        self.form = None
        if isinstance(sequence, Rows) and not sequence.kernel().multiclass:
            self.form = kernel_form(learner.domain, Euclidean(), 0.0, learner.penalty, 1.0)

    @cached_property
    def quick(self) -> bool:
        """Whether the compiled loop finds them all, with no factorisation, and with no large sparse rows made dense."""
        if self.form is None or self.form.region.rows or not isinstance(rows := self.sequence, Rows):
            return False
        return (not rows.sparse or len(rows) * rows.dim <= _FEW_CELLS) and not len(self._unsettled())

    def certified(self) -> Found:
        """Them all, however long that takes."""
        found, learner = self._found, self.learner
        for t in self._unsettled():
            problem = Subproblem(learner.domain, b=1.0, penalty=learner.penalty, losses=self.sequence[int(t)])
            last = found.points[t - 1] if t else learner.start
            try:
                best = minimise(problem.simplified(), 0.0, last.copy())
            except RegretlabError as error:
                locate(error, f"the minimiser of round {t + 1}")
                raise
            found.points[t] = last if problem.value(last) <= problem.value(best.point) else best.point
            found.losses[t], found.gaps[t] = problem.value(found.points[t]), best.gap
        return found

    def _unsettled(self) -> Array:
        """The rounds, from 0, whose gaps are above what an exact solve promises."""
        found = self._found
        sizes = np.maximum(abs(found.losses), abs(self.suffered).mean())
        return np.flatnonzero(~((found.gaps <= PROMISED * sizes) & (sizes < inf)))

    @cached_property
    def _found(self) -> Found:
        """What the compiled loop finds. Without one, every gap is infinite."""
        learner, rows, T, dim = self.learner, self.sequence, len(self.sequence), self.learner.domain.dim
        require_bytes(_TABLES * 8 * T * dim, f"a path of {T:,} rounds in dimension {dim:,}", "use fewer rounds")
        for part in (learner.domain, learner.penalty, rows):
            part.require_one_definition()
        found = Found(np.empty((T, dim)), np.zeros(T), np.full(T, inf))
        if self.form is not None and isinstance(rows, Rows):
            X = frozen(rows.X.toarray()) if rows.sparse else rows.X
            problem = Packed(self.form, np.empty(dim), rows.kernel(), X, rows.y, np.ones(1), 1.0, NO_MATRIX)
            width = float(outer_box(learner.domain).diameter())
            answer = Answer(np.empty(dim), np.empty(dim), np.empty(dim))
            _minimise_each(problem, width, contiguous(learner.start).copy(), answer, small_workspace(dim), found)
        return found


@kernel
def _minimise_each(
    rows: Packed, diameter: float, last: Array, answer: Answer, workspace: Workspace, found: Found
) -> None:
    """Fill in `found`, a round for each of the rows. `last` begins as w_1, and the rows' theta is scratch space."""
    form, link, w = rows.form, rows.link, answer.point
    # An l1 penalty is constant on a simplex. Elsewhere it leaves one minimiser, which a faint pull cannot resolve.
    jumps = form.l1 > 0 and not (form.l2 > 0 or link.linear or form.region.is_simplex)
    for t in range(len(rows.y)):
        x, y = rows.X[t], rows.y[t]
        low, high = slopes(link, y)
        lower, gap = -inf, inf
        if jumps:
            lower = by_chords(form, link, x, y, w, workspace.vectors)
            solved = lower > -inf
        else:
            solved, gap = _step(rows, t, diameter, last, answer, workspace)
        if link.linear and not form.l2 + link.spring > 0:  # The minimum itself has a closed form.
            scaled(low, x, answer.slope)
            minimum, size = prox(form, answer.slope, workspace.vectors[0], answer.mirror)
            lower = minimum - ROUNDING * size
        if solved:
            copy(w, last)
        mass, squares = lengths(last)
        value = loss_at(link, x, y, last, w[:0]) + form.l1 * mass + form.l2 * squares / 2
        if low <= 0 <= high:  # The loss is nowhere below -phi*(0), and the penalty nowhere below 0.
            floor = -conjugate(link, y, 0.0)
            lower = max(lower, floor - ROUNDING * abs(floor))
        copy(last, found.points[t])
        found.losses[t], found.gaps[t] = value, min(gap, max(value - lower, 0.0))


@inline
def _step(
    rows: Packed, t: int, diameter: float, last: Array, answer: Answer, workspace: Workspace
) -> tuple[bool, float]:
    """The implicit step on row t. Returns whether it was taken, and its gap in the objective with no pull."""
    form, link, x, y = rows.form, rows.link, rows.X[t], rows.y[t]
    s = derivatives(link, y, dot(x, last))[1]
    pull = 0.0 if form.l2 + link.spring > 0 else _pull(x, y, s, form.l1, last, diameter)
    scaled(-pull, last, rows.theta)
    pulled = ClosedForm(form.region, form.regularizer, pull + link.spring, form.l1, form.l2)
    distortion = pull * diameter**2 / 2 if pull else 0.0  # The most that the pull adds anywhere in the set.
    if link.linear:
        combine(rows.theta, s, x, answer.slope)
        minimum, size = prox(pulled, answer.slope, answer.point, answer.mirror)
        gap = ROUNDING * size if minimum > -inf else inf
    else:
        step = Packed(pulled, rows.theta, link, rows.X[t : t + 1], rows.y[t : t + 1], rows.weights, 1.0, rows.gram)
        low, high = slopes(link, y)
        if low < 0 < high or link.kinked:  # The loss has a minimum, with the slope 0, and the set may reach it.
            s = 0.0
        gap = implicit_from(s, step, distortion if distortion < inf else 0.0, last, answer, workspace).gap
    return gap < inf, gap + distortion


@inline
def _pull(x: Array, y: float, s: float, l1: float, last: Array, diameter: float) -> float:
    """The weight of ||w - last||^2 / 2: too faint to hold the point back from the minimisers, but not nothing."""
    length = sqrt(dot(x, x))
    slope = abs(s) * length + l1
    if not _FLAT < slope < inf:
        slope = length if length > _FLAT else 1.0
    reach = diameter if 0 < diameter < inf else sqrt(dot(last, last)) + ((1 + abs(y)) / length if length else 1.0)
    return _FAINT * slope / reach
