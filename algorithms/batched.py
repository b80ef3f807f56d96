"""Theorem 5's stabiliser."""

from dataclasses import replace
from math import isqrt
from typing import Self

from regretlab.algorithms.learner import Foresight, Learner
from regretlab.algorithms.round import Feedback, Posed, Round
from regretlab.algorithms.wrapper import Wrapper
from regretlab.convex.arrays import Array, count
from regretlab.convex.losses import Averaged


class Batched(Wrapper):
    """Hold each of a learner's points for `size` rounds, then show it the mean of their losses.

    `size` defaults to the integer square root of T. The inner learner's rate is indexed by batch, and
    the oracle's delta by round. Source: the paper's Theorem 5.

    >>> import regretlab as rl
    >>> rl.play(Batched(rl.FTL(rl.Box(1)), size=2), rl.losses.Linear([[1], [-3], [5]])).iterates.ravel()
    array([0., 0., 1., 1.])
    """

    def __init__(self, learner: Learner, size: int | None = None) -> None:
        super().__init__(learner)
        self.size = 0 if size is None else count(size, "size")

    def prepared(self, game: Foresight) -> Self:
        size = self.size or isqrt(game.known_rounds("size"))
        batched = self.around(replace(game, rounds=game.rounds and max(game.rounds // size, 1)))
        batched.size = size
        return batched

    def recorded_rate(self, t: int) -> float:
        return self.learner.recorded_rate(max(t // self.size, 1))

    def played_rates(self, etas: Array) -> dict[int, Array]:
        return self.learner.played_rates(etas[min(self.size, len(etas)) - 1 :: self.size])

    def pose(self, round: Round) -> Posed:
        if round.t % self.size:
            return None
        means = Averaged(round.history, self.size)
        feedback = Feedback(self.learner.feedback, means[-1], round.point.copy(), lambda: means, self.learner.queries)
        return self.learner.pose(replace(round, t=len(means), feedback=feedback))

    def _options(self) -> dict[str, object]:
        return {"size": self.size}

    def __repr__(self) -> str:
        return f"Batched({self.learner!r}, size={self.size or None})"
