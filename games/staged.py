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
    """

    spend: Literal["lazy"] = field(default="lazy", init=False)
    answers: Array = field(default_factory=lambda: np.zeros((0, 0)))

    def update(self, problem: Subproblem, t: int, delta: float, start: Array, ahead: Losses | None) -> Solution:
        if t > len(self.answers):
            return super().update(problem, t, 0.0, start, ahead)
        return super().update(problem, t, delta or PROMISED / 2, self.answers[t - 1], ahead)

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
    """A replay's loss: the highest of some affine functions, plus alpha ||w||^2 / 2."""

    alpha: float

    def __call__(self, w: cp.Variable, slopes: Array, offsets: Array) -> cp.Expression:
        top = cp.max(slopes @ w + offsets)
        return top + self.alpha / 2 * cp.sum_squares(w) if self.alpha else top
