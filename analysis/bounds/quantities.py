"""What a bound can be about. Each quantity measures itself, and says how far that measurement can be trusted."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Literal, TypeAlias

import numpy as np

from regretlab.analysis.bounds.applicability import otherwise
from regretlab.analysis.bounds.context import Context
from regretlab.convex.arrays import Array
from regretlab.convex.errors import InputError
from regretlab.games.game import Game
from regretlab.oracles.accuracy import PROMISED


@dataclass(frozen=True)
class Quantity(ABC):
    """The left side of a bound. Two of one class and name are equal, so a subclass may hold arrays.

    Attributes:
        name: What users and reports call it.
        symbol: What statements call it.
    """

    name: str
    symbol: str

    #: Quantities of one kind respond alike to a solve that falls short of its delta.
    kind: ClassVar[str]
    #: Whether it is checked at every round, as it can be if it needs no comparator.
    every_round: ClassVar[bool] = True
    #: Whether it is a total up to the horizon, so that a report shows its last value and not its worst.
    cumulative: ClassVar[bool] = True

    def final(self, game: Game) -> float:
        """Its value at the game's last round."""
        return getattr(game, self.name)

    @abstractmethod
    def measure(self, f: Context) -> Array:
        """Its value at each horizon, or NaN where the record does not tell."""

    @abstractmethod
    def scale(self, f: Context) -> Array | float:
        """The size of its terms before any cancel. Rounding errors are a share of this."""

    def shortfall(self, f: Context) -> Array | float:
        """How much higher the true value may be than the one measured."""
        return 0.0


class Regret(Quantity):
    """A total loss less that of the best fixed point."""

    kind = "regret"
    every_round = False

    def measure(self, f: Context) -> Array:
        return np.array([self.final(prefix) for prefix in f.observed.prefixes])

    def scale(self, f: Context) -> Array:
        slopes = np.nan_to_num(otherwise(lambda: f.k, 0.0), posinf=0.0)
        losses = np.nan_to_num(abs(f.game.losses) + abs(f.game.forward_losses), posinf=0.0)
        lengths = f.observed.size + f.norm(f.u)
        return f.sum(losses) + f.sum(slopes) * lengths + abs(f.observed.comparator_losses)

    def shortfall(self, f: Context) -> Array:
        """The comparator's gap. A comparator that is certified as well as an exact update counts as exact."""
        gaps = np.array([prefix.comparator_gap for prefix in f.observed.prefixes])
        scale = np.maximum(abs(f.observed.comparator_losses), min(abs(f.game.losses).sum(), 1))
        return np.where(gaps <= PROMISED * scale, 0.0, gaps)


class LinearForwardRegret(Regret):
    """Σ g_t·(w_{t+1} - u) + r(w_{t+1}) - r(u). Without the iterates it is known at the last round only."""

    def measure(self, f: Context) -> Array:
        values = np.full(len(f.T), np.nan)
        if f.observed.has_iterates:
            gradient_sums = f.sum_rows(np.ones(f.rounds), f.game.flat_gradients)
            values = f.sum(f.game.linear_losses) - f.T * f.r.value(f.u) - np.vecdot(f.u, gradient_sums)
        values[-1] = self.final(f.game)
        return values


class Stability(Quantity):
    """Σ ‖w_t - w_{t+1}‖, the length of the path."""

    kind = "stability"

    def measure(self, f: Context) -> Array:
        return np.r_[f.sum(f.game.steps)[:-1], self.final(f.game)]

    def scale(self, f: Context) -> Array:
        return f.observed.size * f.T


class Step(Quantity):
    """‖w_t - w_{t+1}‖."""

    kind = "step"
    cumulative = False

    def final(self, game: Game) -> float:
        return game.steps[-1]

    def measure(self, f: Context) -> Array:
        return f.at(f.game.steps)

    def scale(self, f: Context) -> float:
        return f.observed.size


REGRET = Regret("regret", "Reg")
FORWARD_REGRET = Regret("forward_regret", "FR")
LINEAR_FORWARD_REGRET = LinearForwardRegret("linear_forward_regret", "FRlin")
STABILITY = Stability("stability", "S")
STEP = Step("step", "d_t")

#: The quantities that a user may give by name.
NAMED = (REGRET, FORWARD_REGRET, LINEAR_FORWARD_REGRET, STABILITY, STEP)
QuantityLike: TypeAlias = Quantity | Literal["regret", "forward_regret", "linear_forward_regret", "stability", "step"]


def named(quantity: object, among: tuple[Quantity, ...] = NAMED) -> Quantity:
    """The one of these quantities that has this name, or is this object."""
    for candidate in among:
        if quantity in (candidate.name, candidate):
            return candidate
    raise InputError(f"quantity must be one of {', '.join(candidate.name for candidate in among)}, not {quantity!r}")
