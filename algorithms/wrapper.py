"""What the learners that wrap another share."""

import copy
from collections.abc import Callable
from typing import Self

from regretlab.algorithms.learner import Foresight, Learner
from regretlab.convex.arrays import Array
from regretlab.convex.errors import InputError


class Wrapper(Learner):
    """A learner that shows the `learner` inside it other feedback, and plays what that poses."""

    def __init__(self, learner: Learner) -> None:
        if not isinstance(learner, Learner):
            raise InputError(f"{type(self).__name__} wraps a learner, not {learner!r}")
        super().__init__(learner.domain, regularizer=learner.regularizer, penalty=learner.penalty)
        self.learner = learner

    def require_gradients(self) -> None:
        """Refuse to wrap a bandit."""
        if self.learner.feedback == "value":
            own, inner = type(self).__name__, type(self.learner).__name__
            raise InputError(f"{own} hands on gradients, which {inner} may not see")

    def around(self, game: Foresight) -> Self:
        """A copy whose inner learner is prepared for this game."""
        wrapper = self.with_inner(lambda inner: inner.prepared(game))
        wrapper.start = wrapper.learner.start
        return wrapper

    def with_inner(self, change: Callable[[Learner], Learner]) -> Self:
        wrapper = copy.copy(self)
        wrapper.learner = change(self.learner)
        return wrapper

    def recorded_rate(self, t: int) -> float:
        return self.learner.recorded_rate(t)

    def played_rates(self, etas: Array) -> dict[int, Array]:
        return self.learner.played_rates(etas)
