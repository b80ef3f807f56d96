"""The parts of a game whose course is set in advance, as a worst case's replay is. Being data, they can be saved."""

from dataclasses import dataclass, field
from typing import Literal

import cvxpy as cp
import numpy as np

from regretlab.convex.arrays import Array
from regretlab.convex.losses import Losses
from regretlab.oracles.accuracy import PROMISED
from regretlab.oracles.oracle import Oracle, Solution
from regretlab.oracles.subproblem import Subproblem


@dataclass(frozen=True, eq=False, repr=False)
class Proposing(Oracle):
    """An oracle that would like to give set answers, and goes as far toward each as it can certify.

    That is lazy spending with the answer as its target: the subproblem is solved, and the gap is measured
    from that solve's lower bound.

    Attributes:
        rounds, thetas: Each answer's round, and the theta by which its subproblem is told from the round's others. By
            default there is one answer a round.
    """

    spend: Literal["lazy"] = field(default="lazy", init=False)
    answers: Array = field(default_factory=lambda: np.zeros((0, 0)))
    rounds: Array | None = None
    thetas: Array | None = None

    def update(self, problem: Subproblem, t: int, delta: float, start: Array, ahead: Losses | None) -> Solution:
        rounds = np.arange(1, len(self.answers) + 1) if self.rounds is None else self.rounds
        places = np.flatnonzero(rounds == t)
        if not len(places):
            return super().update(problem, t, 0.0, start, ahead)
        nearest = 0
        if self.thetas is not None:
            places = places[::-1]  # If a subproblem is solved twice, its later answer is the one played.
            nearest = int(np.argmin(abs(self.thetas[places] - problem.simplified().theta).max(axis=1)))
        return super().update(problem, t, delta or PROMISED / 2, self.answers[places[nearest]], ahead)

    def __repr__(self) -> str:
        return f"Oracle(delta={self.deltas!r}, proposing the worst answers)"


@dataclass(frozen=True, eq=False)
class Faces:
    """A replay's constraints. Unlike a closure, this is only data."""

    normals: Array
    limits: Array

    def __call__(self, w: cp.Variable) -> list[cp.Constraint]:
        return [self.normals @ w <= self.limits]


@dataclass(frozen=True)
class Highest:
    """A replay's loss: the highest of some affine functions, plus alpha ||w||^2 / 2.

    With `rounding`, the highest is replaced by its Moreau envelope, which is (1 / rounding)-smooth.
    """

    alpha: float
    rounding: float = 0.0

    def __call__(self, w: cp.Variable, slopes: Array, offsets: Array) -> cp.Expression:
        if self.rounding:
            near = cp.Variable(w.shape)
            top = cp.max(slopes @ near + offsets) + cp.sum_squares(w - near) / (2 * self.rounding)
        else:
            top = cp.max(slopes @ w + offsets)
        return top + self.alpha / 2 * cp.sum_squares(w) if self.alpha else top
