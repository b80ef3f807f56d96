"""What a bound can be about. Each quantity measures itself, and says how far that measurement can be trusted."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from regretlab.analysis.bounds.applicability import otherwise
from regretlab.analysis.bounds.context import Context
from regretlab.convex.arrays import Array, floats, positive
from regretlab.convex.errors import InputError
from regretlab.games.game import Game
from regretlab.games.hindsight import ComparatorPath, checked_length, require_interval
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

    @property
    def words(self) -> str:
        """What it is, for a reader."""
        return f"the {self.name.replace('_', ' ')}"

    def final(self, game: Game) -> float:
        """Its value at the game's last round."""
        return getattr(game, self.name)

    def view(self, f: Context) -> Context:
        """The context that its bounds read, from any context of the game."""
        return f if f.every_round == self.every_round else f.view(every_round=self.every_round)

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
        return _unless_exact(gaps, f.observed.comparator_losses, f)


def _unless_exact(gaps: Array | float, losses: Array | float, f: Context) -> Array:
    """The gaps of comparators with these total losses, or 0 where they are as small as an exact update's."""
    scale = np.maximum(np.abs(losses), min(abs(f.game.losses).sum(), 1))
    return np.where(gaps <= PROMISED * scale, 0.0, gaps)


class LinearForwardRegret(Regret):
    """Σ g_t·(w_{t+1} - u) + r(w_{t+1}) - r(u). Without the iterates it is known at the last round only."""

    @property
    def words(self) -> str:
        return "the forward regret on tangents"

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

    @property
    def words(self) -> str:
        return "the length of the path"

    def measure(self, f: Context) -> Array:
        return np.r_[f.sum(f.game.steps)[:-1], self.final(f.game)]

    def scale(self, f: Context) -> Array:
        return f.observed.size * f.T


class Step(Quantity):
    """‖w_t - w_{t+1}‖."""

    kind = "step"
    cumulative = False

    @property
    def words(self) -> str:
        return "the length of each step"

    def final(self, game: Game) -> float:
        return game.steps[-1]

    def measure(self, f: Context) -> Array:
        return f.at(f.game.steps)

    def scale(self, f: Context) -> float:
        return f.observed.size


class SwitchingRegret(Regret):
    """`game.switching_regret(cost)`, as the left side of a `Bound`."""

    kind = "switching regret"

    def __init__(self, cost: float) -> None:
        self.cost = positive(cost, "cost", or_zero=True)
        super().__init__(f"switching_regret({self.cost!r})", f"Reg + {self.cost:g} S")

    @property
    def words(self) -> str:
        return f"the regret plus {self.cost:g} times the path's length"

    def final(self, game: Game) -> float:
        return game.switching_regret(self.cost)

    def scale(self, f: Context) -> Array:
        return super().scale(f) + self.cost * f.observed.size * f.T


class IntervalRegret(Quantity):
    """`game.interval_regret(first, last)`, as the left side of a `Bound`. It is checked from the horizon `last` on."""

    kind = "interval regret"

    def __init__(self, first: int, last: int) -> None:
        require_interval(first, last)
        self.first, self.last = first, last
        super().__init__(f"interval_regret({first}, {last})", f"Reg[{first}, {last}]")

    @property
    def words(self) -> str:
        return f"the regret in rounds {self.first} to {self.last}"

    def final(self, game: Game) -> float:
        return game.interval_regret(self.first, self.last)

    def measure(self, f: Context) -> Array:
        return np.where(self.last <= f.T, self.final(f.game), np.nan)

    def scale(self, f: Context) -> float:
        best = f.game.hindsight.best_point(self.first, self.last)
        return _sizes(f)[self.first - 1 : self.last].sum() + abs(best.loss)

    def shortfall(self, f: Context) -> Array:
        best = f.game.hindsight.best_point(self.first, self.last)
        return _unless_exact(best.gap, best.loss, f)


class PathRegret(Quantity):
    """A total loss less that of a path. At an earlier horizon both stop there, and so does the path's length `f.P`."""

    kind = "dynamic regret"

    @property
    def words(self) -> str:
        return "the regret against a moving point"

    def path(self, f: Context) -> ComparatorPath:
        """By default, the one that `verify` was given."""
        return f.path

    def view(self, f: Context) -> Context:
        return super().view(f).against(lambda: self.path(f))

    def final(self, game: Game) -> float:
        return float(game.losses.sum()) - self.path(Context.of(game, path=np.inf)).loss

    def measure(self, f: Context) -> Array:
        return np.r_[f.sum(f.game.losses - f.path.losses)[:-1], f.game.losses.sum() - f.path.loss]

    def scale(self, f: Context) -> Array:
        return f.sum(_sizes(f) + np.where(f.path.losses < np.inf, abs(f.path.losses), 0.0))

    def shortfall(self, f: Context) -> Array:
        return _unless_exact(f.path.gap, f.path.loss, f) * (f.rounds == f.T)


def _sizes(f: Context) -> Array:
    """The size of the terms in each loss suffered."""
    slopes = otherwise(lambda: f.k, 0.0)
    return abs(f.game.losses) + np.where(slopes < np.inf, slopes, 0.0) * f.observed.size


class DynamicRegret(PathRegret):
    """`game.dynamic_regret(path_length)`, as the left side of a `Bound`.

    >>> import regretlab as rl
    >>> mine = rl.Bound("mine", DynamicRegret(path_length=2), lambda f: f.L * np.sqrt(f.T * f.D * (f.D + 2 * f.P)))
    >>> game = rl.play(rl.FTRL(rl.Box(1), eta=0.1), rl.losses.Linear([[1]] * 50 + [[-1]] * 50))
    >>> rl.verify(game, [mine])["mine"].status
    'violated'
    """

    def __init__(self, path_length: float | None = None) -> None:
        self.path_length = checked_length(path_length)
        super().__init__(f"dynamic_regret({self.path_length!r})", f"Reg(P ≤ {self.path_length:g})")

    @property
    def words(self) -> str:
        return f"the regret against a path of length {self.path_length:g}"

    def path(self, f: Context) -> ComparatorPath:
        return f.game.best_path(self.path_length)


class RegretAgainst(PathRegret):
    """`game.regret_against(comparator)`, for a point or a path, as the left side of a `Bound`."""

    def __init__(self, comparator: ArrayLike) -> None:
        self.comparator = floats(comparator, "the comparator")
        super().__init__("regret_against", "Reg(u_1, ..., u_T)")

    __eq__, __hash__ = object.__eq__, object.__hash__  # Its name does not tell its path.

    @property
    def words(self) -> str:
        return "the regret against the comparator given"

    def path(self, f: Context) -> ComparatorPath:
        return f.game.hindsight.given(self.comparator)


REGRET = Regret("regret", "Reg")
FORWARD_REGRET = Regret("forward_regret", "FR")
LINEAR_FORWARD_REGRET = LinearForwardRegret("linear_forward_regret", "FRlin")
STABILITY = Stability("stability", "S")
STEP = Step("step", "d_t")
DYNAMIC_REGRET = PathRegret("dynamic_regret", "Reg(u_1, ..., u_T)")

#: The quantities that a user may give by name.
NAMED = (REGRET, FORWARD_REGRET, LINEAR_FORWARD_REGRET, STABILITY, STEP, DYNAMIC_REGRET)
QuantityLike: TypeAlias = (
    Quantity | Literal["regret", "forward_regret", "linear_forward_regret", "stability", "step", "dynamic_regret"]
)


def named(quantity: object, among: tuple[Quantity, ...] = NAMED) -> Quantity:
    """The one of these quantities that has this name, or is this object."""
    for candidate in among:
        if quantity in (candidate.name, candidate):
            return candidate
    raise InputError(f"quantity must be one of {', '.join(candidate.name for candidate in among)}, not {quantity!r}")
