"""Learners that are only their coefficients. The oracles and the compiled loop both read these."""

from abc import abstractmethod
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from regretlab.algorithms.learner import Foresight, Learner, tuned_eta
from regretlab.algorithms.round import Round
from regretlab.convex.arrays import Array, one_of
from regretlab.convex.errors import InputError
from regretlab.convex.jit import kernel
from regretlab.convex.regularizers import BaseRegularizer
from regretlab.convex.schedules import Schedule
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
    """out = p theta + q gradient + s mirror: theta's recursion. Each array has shape (d,)."""
    for i in range(len(out)):
        out[i] = p * theta[i] + q * gradient[i] + s * mirror[i]


class Rule(Learner):
    """A learner given by `coefficients`, and by which losses stay whole in its objective (`memory`)."""

    memory: Literal["none", "last", "all"] = "none"
    #: Whether the update is centred on w_t, so that s is not zero.
    centred = False
    defined_by = (*Learner.defined_by, "coefficients", "memory", "metric", "table")

    @abstractmethod
    def coefficients(self, t: Any, rate: Any) -> Coefficients:
        """For a round or an array of consecutive rounds, given the rate there."""

    def metric(self, round: Round) -> BaseRegularizer:
        """This round's R. Override it for a metric that changes, as AdaGrad's does."""
        return self.regularizer

    @property
    def linearized(self) -> bool:
        """Whether the update sees a loss only through its subgradient."""
        return self.memory == "none"

    @property
    def compiled(self) -> bool:
        """Whether the coefficients are the whole update, so that the compiled loop may run it."""
        return self._poses_as(Rule)

    def _poses_as(self, family: Any) -> bool:
        own = type(self)
        sees_enough = self.feedback == "loss" or (self.feedback == "gradient" and self.linearized)
        return sees_enough and own.pose is family.pose and own.metric is family.metric and own.table is family.table

    def table(self, first: int, stop: int) -> Coefficients:
        """The coefficients of rounds first, ..., stop - 1, as arrays."""
        t = np.arange(first, stop, dtype=float)
        return Coefficients(*np.broadcast_arrays(t, *self.coefficients(t, self.recorded_rate(t)))[1:])  # type: ignore[arg-type]

    def pose(self, round: Round) -> Subproblem:
        now = self.coefficients(round.t, self.recorded_rate(round.t))
        R = self.metric(round)
        mirror = round.mirror.ravel() if R is self.regularizer else R.on(self.domain.shape).mirror(round.point.ravel())
        if "theta" not in round.state:
            round.state["theta"] = np.zeros(self.domain.dim)
        theta = round.state["theta"]
        # A loss that stays whole need have no subgradient, so none is asked for unless q uses it.
        gradient = round.gradient.ravel() if self.linearized or now.q else theta
        advance(float(now.p), float(now.q), float(now.s), theta, gradient, mirror, theta)
        problem = Subproblem(self.domain, theta, float(now.a), R, float(now.b), self.penalty)
        if self.memory == "last":
            problem.losses, problem.weights = round.loss, np.array([now.scale * now.weight], dtype=float)
        elif self.memory == "all":
            problem.losses = round.history
            problem.weights = np.multiply(now.scale, self.table(1, round.t + 1).weight, dtype=float)
        return problem

    def default_rate(self, game: Foresight) -> Schedule | None:
        R = self.regularizer
        return tuned_eta(R.farthest(self.region(), self.start), game, R.norm)

    def prepared(self, game: Foresight) -> Self:
        one_of(self.memory, ("none", "last", "all"), "memory")
        self.require_convex_set()
        learner = super().prepared(game)
        if self.centred and not np.isfinite(self.regularizer.gradient(learner.start)).all():
            cause = "the penalty's minimiser has one" if self.start is None else "there is no gradient there"
            raise InputError(f"with {self.regularizer!r}, start must have no zero weight: {cause}")
        return learner


def keeps_all_losses(learner: Learner) -> bool:
    """Whether every loss so far is known to be in each of the learner's subproblems."""
    return isinstance(learner, Rule) and learner.memory == "all"
