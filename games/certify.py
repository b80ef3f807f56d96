"""Measuring a trajectory that was made elsewhere against a learner's updates."""

import copy
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from regretlab.adversaries.base import Adversary
from regretlab.algorithms.learner import Foresight, Learner
from regretlab.algorithms.round import Mix, Posed, Round
from regretlab.convex.arrays import Array, floats, frozen
from regretlab.convex.errors import InputError
from regretlab.convex.losses.chain import playable
from regretlab.convex.schedules import ScheduleLike
from regretlab.games.game import Game
from regretlab.games.play import Interrupted, play
from regretlab.games.player import checked
from regretlab.oracles.measuring import admitted, close
from regretlab.oracles.methods.own import Absent
from regretlab.oracles.oracle import Oracle, Solution
from regretlab.oracles.subproblem import Subproblem


def certify(
    learner: Learner, losses: Any, iterates: ArrayLike, *, delta: ScheduleLike = 0.0, progress: bool = True
) -> Game:
    """The game in which the learner's updates ended at these iterates. Its `gaps` say how far each is from exact.

    Each update is posed from the given w_t, so an error in one round is not charged again in the next.

    Args:
        learner: The algorithm that the trajectory should follow. By default it starts at the first iterate.
        losses: As in `play`.
        iterates: w_1, ..., w_{T+1}, along the first axis.
        delta: The error that the run claims. A gap above it is recorded as a miss. By default nothing is claimed.
        progress: As in `play`.

    >>> import regretlab as rl
    >>> descent, losses = rl.MirrorDescent(rl.Space(1), eta=0.5), rl.losses.Linear([[1], [1]])
    >>> certify(descent, losses, [[0], [-0.5], [-0.8]]).gaps.round(9)
    array([0.  , 0.02])
    """
    checked(learner, None)
    points, dim, shape = floats(iterates, "iterates"), learner.domain.dim, learner.domain.shape
    points = points[:, None] if points.ndim == dim == 1 else points
    if isinstance(losses, Adversary):
        T = max(len(np.atleast_1d(points)) - 1, 1)
    else:
        T = len(losses := playable(losses, shape))
    if points.shape not in ((T + 1, *shape), (T + 1, dim)):
        raise InputError(
            f"iterates must have shape {(T + 1, *shape)}, not {points.shape}: "
            "one row for the start, and one for the point after each loss"
        )
    follower = _Follower(learner, points)
    try:
        return follower.own_game(play(follower, losses, T, Oracle(follower.outside, delta), progress=progress))
    except Interrupted as stop:
        raise Interrupted(stop.game and follower.own_game(stop.game)) from None


class _Follower(Learner):
    """A learner that is led along given points. It is made for one game, and is also that game's solver."""

    def __init__(self, learner: Learner, points: Array) -> None:
        super().__init__(learner.domain, regularizer=learner.regularizer, penalty=learner.penalty)
        self.points, self.feedback, self.queries = points, learner.feedback, learner.queries
        self.start = self.next = self._point(1)
        self.learner = _started(learner, self.start)

    def prepared(self, game: Foresight) -> Self:
        self.learner = self.learner.prepared(game)
        self.rate = self.learner.rate
        return self

    def recorded_rate(self, t: int) -> float:
        return self.learner.recorded_rate(t)

    def pose(self, round: Round) -> Posed:
        self.next = self._point(round.t + 1)
        posed = self.learner.pose(replace(round, solve=_solve_exactly))
        if isinstance(posed, Mix):
            self.next = (self.next - (1 - posed.share) * np.ravel(posed.rest)) / posed.share
        if isinstance(posed, Subproblem | Mix):
            return posed
        # With no objective there is no gap to measure, so the points must agree.
        _require_close(round.point if posed is None else posed, self.next, "the learner chose its next point itself")
        return None if posed is None else self.next

    def outside(self, problem: Subproblem, start: Array) -> Array:
        return self.next

    def own_game(self, game: Game) -> Game:
        """The game as the learner's own. The work that made the points is not known."""
        return replace(
            game,
            learner=self.learner,
            oracle=replace(game.oracle, solver=Absent(game.oracle.name)),
            iterations=frozen(np.zeros_like(game.iterations)),
            solver_seconds=frozen(np.full(game.rounds, np.nan)),
        )

    def _point(self, t: int) -> Array:
        metric = Subproblem(self.domain, a=1.0, regularizer=self.regularizer)
        return admitted(metric, self.points[t - 1], f"iterates[{t - 1}]")


def _solve_exactly(problem: Subproblem, start: Array | None = None) -> Solution:
    """The iterates say nothing of a learner's other solves."""
    return Oracle().solve(problem, start=start)


def _started(learner: Learner, start: Array) -> Learner:
    """A copy that starts at this point, as do the learners that it wraps."""
    if learner.start is not None:
        _require_close(learner.start, start, "the learner was given a start")
    learner = copy.copy(learner).with_inner(lambda inner: _started(inner, start))
    learner.start = start
    return learner


def _require_close(own: Any, iterate: Array, cause: str) -> None:
    own = np.ravel(own)
    if own.shape == iterate.shape and not close(own, iterate):
        raise InputError(f"{cause}, and the iterate is at a distance of {np.linalg.norm(own - iterate):.3g} from it")
