"""The two kinds of adversary."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from math import inf
from typing import Any

from regretlab.convex.arrays import Array
from regretlab.convex.losses import Losses
from regretlab.convex.norms import Norm
from regretlab.convex.schedules import Schedule
from regretlab.convex.sets import Set, SimpleSet


@dataclass(frozen=True)
class Arena:
    """What an adversary may know before the game. `rate()` is the learner's schedule, if it has one."""

    domain: Set
    rounds: int
    rate: Callable[[], Schedule | None]
    delta: Schedule


class Adversary:
    """A recipe for losses. It holds no state, so one adversary can play any number of games."""

    def declared_lipschitz(self, region: SimpleSet, norm: Norm) -> float:
        """An L for every loss it may choose on this set, or infinity."""
        return inf


class Oblivious(Adversary, ABC):
    """Chooses every loss before the game."""

    @abstractmethod
    def losses(self, arena: Arena) -> Losses:
        """One loss for each round."""


class Adaptive(Adversary, ABC):
    """Chooses each loss after seeing the point played."""

    @abstractmethod
    def opponent(self, arena: Arena) -> Callable[[Array, int], Any]:
        """A function from (w_t, t) to round t's loss, for one game."""
