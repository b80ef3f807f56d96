"""Comparators other than the best fixed point: a given path, the best one of a given length, and an interval's."""

from dataclasses import dataclass, field
from functools import cached_property
from math import inf
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from regretlab.algorithms.learner import CLOSE, Learner
from regretlab.convex.arrays import Array, count, floats, positive, require_finite
from regretlab.convex.errors import InputError, RegretlabError, locate, warn_of_accuracy
from regretlab.convex.losses import Losses
from regretlab.convex.shapes import described, shaped
from regretlab.games.comparator import Comparator, doubtful, find_comparator
from regretlab.games.minimisers import Minimisers
from regretlab.games.path_program import PathProblem, require_solvable, solve_path

_BLOCK = 2**15  # So many numbers are differenced at once, which keeps them in the cache.


@dataclass(frozen=True, eq=False, repr=False)
class ComparatorPath:
    """A point of the set for each round.

    Attributes:
        points: u_1, ..., u_T, along the first axis.
        losses: (l_t + r)(u_t).
        moves: ||u_t - u_{t-1}|| in the game's norm, which is 0 in the first round.
        gap: For a best path, no other of the length allowed has a total loss that is lower by more than this.
    """

    points: Array
    losses: Array
    moves: Array
    gap: float

    @property
    def loss(self) -> float:
        """The total loss, penalty included."""
        return float(self.losses.sum())

    @property
    def length(self) -> float:
        """P, the sum of the moves."""
        return float(self.moves.sum())

    def __repr__(self) -> str:
        figures = f"length {self.length:.6g}, total loss {self.loss:.6g}, gap {self.gap:.3g}"
        return f"<ComparatorPath of {len(self.losses)} rounds: {figures}>"


@dataclass(eq=False, repr=False)
class Hindsight:
    """What could have been played against a game's losses. Each answer is found once.

    Attributes:
        suffered: The learner's own losses, beside which a gap is judged.
        start: A point of the set.
    """

    learner: Learner
    sequence: Losses
    suffered: Array
    start: Array
    _paths: dict[float, ComparatorPath] = field(default_factory=dict, init=False)
    _points: dict[tuple[int, int], Comparator] = field(default_factory=dict, init=False)

    def along(self, points: Array, gap: float = 0.0, losses: Array | None = None) -> ComparatorPath:
        """The path through these flat points, which are known to be in the set."""
        learner = self.learner
        if losses is None:
            losses = self.sequence.values(points) + learner.penalty.value(points)
        moves, block = np.zeros(len(points)), _BLOCK // points.shape[1] + 1
        for t in range(1, len(points), block):
            moves[t : t + block] = learner.regularizer.norm(np.diff(points[t - 1 : t + block], axis=0))
        points.setflags(write=False)
        return ComparatorPath(shaped(points, learner.domain.shape), losses, moves, gap)

    def given(self, comparator: ArrayLike) -> ComparatorPath:
        """A user's point or path."""
        domain, T = self.learner.domain, len(self.sequence)
        given = floats(comparator, "the comparator")
        require_finite(np.atleast_1d(given), "the comparator")
        shapes = [domain.shape, (domain.dim,), *([()] if domain.dim == 1 else [])]
        if given.shape not in shapes and given.shape not in [(T, *shape) for shape in shapes]:
            raise InputError(
                f"the comparator has shape {given.shape}, but must be one point of {described(domain.shape)}, "
                f"or {T} of them along the first axis"
            )
        points = given.reshape(-1, domain.dim)
        for t in np.flatnonzero(np.r_[True, (points[1:] != points[:-1]).any(axis=1)]):
            if not domain.contains(points[t], CLOSE):
                which = f"the comparator of round {t + 1}" if len(points) > 1 else "the comparator"
                raise InputError(f"{which} is outside the set, by {domain.violation(points[t]):.3g}")
        return self.along(points) if len(points) == T else self._staying(points[0])

    def _staying(self, point: Array, gap: float = 0.0) -> ComparatorPath:
        T = len(self.sequence)
        losses = self.sequence.values(point) + self.learner.penalty.value(point)
        points = np.broadcast_to(point.reshape(self.learner.domain.shape), (T, *self.learner.domain.shape))
        return ComparatorPath(points, losses, np.zeros(T), gap)

    def best_point(self, first: int, last: int) -> Comparator:
        """The best fixed point for the rounds from `first` to `last`."""
        require_interval(first, last)
        if last > len(self.sequence):
            raise InputError(f"last is {last}, but the game has {len(self.sequence)} rounds")
        if (first, last) not in self._points:
            rounds = slice(first - 1, last)
            found = find_comparator(self.learner, self.sequence[rounds], self.start, self.suffered[rounds], first)
            self._points[first, last] = found
        return self._points[first, last]

    @cached_property
    def minimisers(self) -> Minimisers:
        return Minimisers(self.learner, self.sequence, self.suffered)

    def best_path(self, path_length: float | None) -> ComparatorPath:
        """The best path of at most this length."""
        length = checked_length(path_length)
        if length not in self._paths:
            path = self._paths[length] = self._search(length)
            if length and doubtful(path.loss, path.gap, True, self.suffered):
                warn_of_accuracy(
                    f"the best path is certified only to {path.gap:.3g}, so the true regret may be that much higher",
                    stacklevel=3,
                )
        return self._paths[length]

    def _search(self, length: float) -> ComparatorPath:
        learner, T = self.learner, len(self.sequence)
        if length == inf:
            found = self.minimisers.certified()
            return self.along(found.points, float(found.gaps.sum()), found.losses)
        if length == 0 or T == 1:
            best = self.best_point(1, T)
            return self._staying(best.point, best.gap)
        if self.minimisers.quick and self.best_path(inf).length <= length:
            return self.best_path(inf)
        problem = PathProblem(learner.domain, self.sequence, learner.penalty, learner.regularizer.norm, length)
        require_solvable(problem)
        # With a finite length, the paths have a least loss only if the fixed points do.
        fixed = self.best_point(1, T).point
        try:
            return self.along(*solve_path(problem, fixed, self.suffered))
        except RegretlabError as error:
            locate(error, f"the best path of length {length:g}")
            raise


def require_path(learner: Learner, sequence: Losses, path_length: float) -> None:
    """Refuse, before a game is played, a best path that may then be out of reach."""
    if 0 < (length := checked_length(path_length)) < inf:
        require_solvable(PathProblem(learner.domain, sequence, learner.penalty, learner.regularizer.norm, length))


def checked_length(path_length: Any) -> float:
    """A path's greatest length, which is infinite if none is given."""
    unlimited = path_length is None or (isinstance(path_length, float) and path_length == inf)
    return inf if unlimited else positive(path_length, "path_length", or_zero=True)


def require_interval(first: int, last: int) -> None:
    if count(first, "first") > count(last, "last"):
        raise InputError(f"first is {first}, which is after last, {last}")
