"""What a learner is shown after a round."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Protocol, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from regretlab.convex.arrays import Array
from regretlab.convex.errors import InputError, NoSubgradientError
from regretlab.convex.losses import Losses
from regretlab.convex.shapes import vector
from regretlab.oracles.oracle import Solution
from regretlab.oracles.subproblem import Subproblem

#: How much of a loss is shown: all of it, its value and subgradient at the point played, or that value alone.
Shown: TypeAlias = Literal["loss", "gradient", "value"]


class Mix(NamedTuple):
    """The next point is `share` times the subproblem's answer, plus 1 - share times `rest`, a point of the set."""

    problem: Subproblem
    share: float
    rest: Array


#: What `pose` returns.
Posed: TypeAlias = Subproblem | Mix | Array | None


class Feedback:
    """One loss, as far as the game shows it. It has its own point, so it can be handed over in any later round.

    Attributes:
        taken: The subgradient, once someone has asked for it.
    """

    _replacement: Array | None = None

    def __init__(
        self, shown: Shown, loss: Losses, point: Array, history: Callable[[], Losses], queries: int = 0
    ) -> None:
        self._shown, self._loss = shown, loss
        self._point, self._history = point.ravel(), history
        self._queries = queries
        self.taken: Array | None = None

    def with_gradient(self, gradient: Array) -> "Feedback":
        """The same feedback, with another gradient."""
        other = copy.copy(self)
        other._replacement, other.taken = gradient, None
        return other

    def value(self) -> float:
        return self._loss.total(self._point)

    def value_at(self, point: Array) -> float:
        if self._shown != "loss":
            if self._queries < 1:
                raise InputError("round.value_at was called more often than the learner's `queries` allows")
            self._queries -= 1
        return self._loss.total(point)

    def gradient(self) -> Array:
        if self.taken is None:
            self._require("gradient", "loss", "gradient")
            gradient = self._loss.subgradient(self._point) if self._replacement is None else self._replacement
            if not np.isfinite(gradient).all():
                raise NoSubgradientError("the loss has no subgradient at the point played")
            self.taken = gradient
        return self.taken

    def loss(self) -> Losses:
        self._require("loss", "loss")
        return self._loss

    def history(self) -> Losses:
        self._require("history", "loss")
        return self._history()

    def _require(self, asked: str, *allowed: Shown) -> None:
        if self._shown not in allowed:
            raise InputError(f"round.{asked} is hidden from a learner whose feedback is {self._shown!r}")


class Solve(Protocol):
    def __call__(self, problem: Subproblem, start: Array | None = None) -> Solution:
        """Solve a subproblem with the game's oracle, to this round's delta. The default start is w_t."""


@dataclass(eq=False, slots=True)
class Round:
    """Round t, just played. A wrapper shows its inner learner `dataclasses.replace(round, ...)`.

    Attributes:
        t: The round, from 1.
        point: w_t. Like `mirror` and `gradient`, it has the set's shape.
        mirror: The gradient of the learner's regularizer at w_t, right even where a weight underflows.
        state: The learner's memory: numbers, arrays and dicts of them, by name. It is saved with the player, and a
            refused round leaves it untouched.
        feedback: What the game shows of the loss. The properties below read it.
        solve: `solve(subproblem)` has the game's oracle solve one more subproblem, and returns its `point`, `gap` and
            so on. The record keeps the round's largest gap and all of its iterations.
        gap, residual: Those of the last update, for a learner that allows for its oracle's errors.
    """

    t: int
    point: Array
    mirror: Array
    state: dict[str, Any]
    feedback: Feedback
    solve: Solve
    gap: float = 0.0
    residual: float = 0.0
    _gradient: Array | None = field(default=None, init=False, repr=False)

    @property
    def value(self) -> float:
        """The loss at w_t."""
        return self.feedback.value()

    def value_at(self, point: ArrayLike) -> float:
        """The loss at another point."""
        return self.feedback.value_at(vector(point, "the point asked for", self.point.shape))

    @property
    def gradient(self) -> Array:
        """A subgradient g_t of the loss at w_t. It is a copy, since the record needs the original."""
        if self._gradient is None:
            gradient = self.feedback.gradient().copy()
            self._gradient = gradient if self.point.ndim == 1 else gradient.reshape(self.point.shape)
        return self._gradient

    @gradient.setter
    def gradient(self, gradient: Array) -> None:
        self._gradient = gradient

    @property
    def loss(self) -> Losses:
        """This round's loss."""
        return self.feedback.loss()

    @property
    def history(self) -> Losses:
        """The losses of rounds 1 to t."""
        return self.feedback.history()


def copy_state(state: dict[str, Any]) -> dict[str, Any]:
    """A copy of a learner's memory that shares no array with it."""
    if not state:
        return {}
    return {name: copy_state(value) if type(value) is dict else np.array(value) for name, value in state.items()}
