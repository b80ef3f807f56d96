"""Learners that are only their coefficients. The oracles, the compiled loop and `worst_case` all read these."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from regretlab.algorithms.learner import Learner, Round, tuned_eta
from regretlab.convex.arrays import Array
from regretlab.convex.errors import InputError
from regretlab.convex.jit import kernel
from regretlab.convex.schedules import Schedule
from regretlab.convex.sets import FiniteSet
from regretlab.oracles.bounding import bounding_set
from regretlab.oracles.subproblem import Subproblem


class Coefficients(NamedTuple):
    """The update after round t, each entry a number or an array over rounds:

    theta_t = p theta_{t-1} + q g_t + s grad R(w_t)
    w_{t+1} = argmin <theta_t, w> + a R(w) + b r(w) + scale * (sum of weight_k l_k(w) over remembered rounds k)
    """

    p: Any = 0.0
    q: Any = 0.0
    s: Any = 0.0
    a: Any = 0.0
    b: Any = 0.0
    weight: Any = 0.0
    scale: Any = 0.0


@kernel
def advance(p: float, q: float, s: float, theta: Array, gradient: Array, mirror: Array, out: Array) -> None:
    """theta's recursion."""
    for i in range(len(out)):
        out[i] = p * theta[i] + q * gradient[i] + s * mirror[i]


class Rule(Learner):
    """A learner given by `coefficients`, and by which losses stay whole in its objective (`memory`)."""

    memory: Literal["none", "last", "all"] = "none"
    #: Whether the update is centred on w_t, so that s is not zero.
    centred = False

    @abstractmethod
    def coefficients(self, t: Any, rate: Any) -> Coefficients:
        """For a round or an array of consecutive rounds, given the rate there."""

    @property
    def linearized(self) -> bool:
        """Whether the update sees a loss only through its subgradient."""
        return self.memory == "none"

    @property
    def compiled(self) -> bool:
        """Whether the coefficients are the whole update, so that the compiled loop may run it."""
        return type(self).pose is Rule.pose

    def table(self, first: int, stop: int) -> Coefficients:
        """The coefficients of rounds first, ..., stop - 1, as arrays."""
        t = np.arange(first, stop, dtype=float)
        return Coefficients(*np.broadcast_arrays(t, *self.coefficients(t, self.recorded_rate(t)))[1:])  # type: ignore[arg-type]

    def pose(self, round: Round) -> Subproblem:
        now = self.coefficients(round.t, self.recorded_rate(round.t))
        theta = round.state.setdefault("theta", np.zeros(len(round.point)))
        gradient = round.gradient if self.linearized else theta
        advance(float(now.p), float(now.q), float(now.s), theta, gradient, round.mirror, theta)
        losses, weights = None, 1.0
        if self.memory == "last":
            losses, weights = round.loss, np.array([now.scale * now.weight])  # type: ignore[assignment]
        elif self.memory == "all":
            losses, weights = round.history, now.scale * self.table(1, round.t + 1).weight
        return Subproblem(
            self.domain, theta, float(now.a), self.regularizer, float(now.b), self.penalty, losses, weights
        )

    def default_rate(self, rounds: int | None, lipschitz: Callable[[], float]) -> Schedule | None:
        return tuned_eta(self.regularizer.farthest(bounding_set(self.domain), self.start), rounds, lipschitz)

    def prepared(self, rounds: int | None, lipschitz: Callable[[], float]) -> Self:
        if isinstance(self.domain, FiniteSet):
            raise InputError(f"{type(self).__name__} needs a convex set; on a FiniteSet play RandomizedHedge")
        learner = super().prepared(rounds, lipschitz)
        if self.centred and not np.isfinite(self.regularizer.gradient(learner.start)).all():
            cause = "the penalty's minimiser has one" if self.start is None else "there is no gradient there"
            raise InputError(f"with {self.regularizer!r}, start must have no zero weight: {cause}")
        return learner
