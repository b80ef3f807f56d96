"""What a learner is, and what it sees after a round."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from math import inf, nan, sqrt
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from regretlab.convex.arrays import Array, finite, typed
from regretlab.convex.errors import InputError, NoSubgradientError, UnboundedError, UnknownConstantError
from regretlab.convex.losses import Losses
from regretlab.convex.penalties import NO_PENALTY, BasePenalty
from regretlab.convex.regularizers import Barrier, BaseRegularizer, Euclidean, Mahalanobis
from regretlab.convex.schedules import Schedule, ScheduleLike
from regretlab.convex.sets import FiniteSet, Set
from regretlab.oracles.bounding import bounding_set, central_point
from regretlab.oracles.oracle import minimise
from regretlab.oracles.projection import nearest_point
from regretlab.oracles.subproblem import Subproblem


@dataclass(eq=False)
class Round:
    """Round t, just played.

    Attributes:
        t: The round, from 1.
        point: w_t.
        mirror: The gradient of the learner's regularizer at w_t, right even where a weight underflows.
        loss: This round's loss.
        state: The learner's memory: arrays by name. It is saved with the player, and a refused round
            leaves it untouched.
    """

    t: int
    point: Array
    mirror: Array
    loss: Losses
    state: dict[str, Any]
    recall: Callable[[], Losses]

    @cached_property
    def gradient(self) -> Array:
        """A subgradient g_t of the loss at w_t."""
        gradient = self.loss.subgradient(self.point)
        if not np.isfinite(gradient).all():
            raise NoSubgradientError("the loss has no subgradient at the point played")
        return gradient

    @property
    def history(self) -> Losses:
        """The losses of rounds 1 to t."""
        return self.recall()


class Learner(ABC):
    """An online algorithm. A subclass writes `pose`, and keeps what it must remember in `round.state`.

    Args:
        domain: The set to play in.
        eta: The rate: a number, an array or a function of t. Read it as `self.rate(round.t)`.
        regularizer: R. Its norm is the game's norm.
        penalty: r, which is added to every round's loss.
        start: w_1. By default the minimiser of r, with ties broken by R.
    """

    rate_name = "eta"

    def __init__(
        self,
        domain: Set,
        *,
        eta: ScheduleLike | None = None,
        regularizer: BaseRegularizer | None = None,
        penalty: BasePenalty | None = None,
        start: ArrayLike | None = None,
    ) -> None:
        self.domain = typed(domain, Set, "the first argument", "a set such as rl.Ball(dim)")
        regularizer = Euclidean() if regularizer is None else regularizer
        self.regularizer = typed(regularizer, BaseRegularizer, "regularizer", "like rl.Entropy()")
        self.penalty = typed(NO_PENALTY if penalty is None else penalty, BasePenalty, "penalty", "like rl.L1(0.1)")
        self.rate: Any = None if eta is None else Schedule(eta, self.rate_name, or_zero=self.rate_name == "beta")
        self.start: Any = None if start is None else self._inside(finite(np.atleast_1d(start), "start", 1))
        if isinstance(regularizer, Mahalanobis) and len(regularizer.Q) != domain.dim:
            raise InputError(f"Q has size {len(regularizer.Q)}, but the set has dimension {domain.dim}")
        if isinstance(regularizer, Barrier) and _has_negative_points(domain):
            raise InputError(f"{regularizer!r} needs a set with no negative coordinate, such as a Simplex")

    @abstractmethod
    def pose(self, round: Round) -> Subproblem | Array | None:
        """The subproblem whose answer is w_{t+1}; or that point itself; or None to stay."""

    def prepared(self, rounds: int | None, lipschitz: Callable[[], float]) -> Self:
        """A copy with every default filled in, for a game of this length against losses with this L."""
        learner = copy.copy(self)
        learner.start = self.first_point() if self.start is None else self.start
        if self.rate is None:
            learner.rate = learner.default_rate(rounds, lipschitz)
        return learner

    def default_rate(self, rounds: int | None, lipschitz: Callable[[], float]) -> Schedule | None:
        """The rate to use if none was given."""
        return None

    def recorded_rate(self, t: int) -> float:
        """What `game.etas` shows for round t."""
        return nan if self.rate is None else self.rate(t)

    def first_point(self) -> Array:
        """The start that the theorems need."""
        anywhere = central_point(self.domain)

        def least(a: float, b: float) -> Array:
            return minimise(Subproblem(self.domain, None, a, self.regularizer, b, self.penalty), 0.0, anywhere).point

        try:
            if not self.penalty:
                return least(1.0, 0.0)
            return self._tie_break(least)
        except UnboundedError:
            raise UnboundedError("the penalty or the regularizer has no minimum on the set; pass start") from None

    def _tie_break(self, least: Callable[[float, float], Array]) -> Array:
        """The minimiser of r at which R is least. `least(a, b)` minimises a R + b r."""
        R, r, best = self.regularizer, self.penalty, least(0.0, 1.0)
        try:
            centre = least(1.0, 0.0)
        except UnboundedError:
            centre = least(1.0, 1.0)
        loss, slopes = r.value(centre) - r.value(best), np.nan_to_num(r.subgradient(centre), posinf=0, neginf=0)
        tie = 1e-12 * (abs(r.value(best)) + abs(slopes) @ abs(centre))
        if loss <= tie:
            return centre
        tie += 1e-12 * loss  # A smooth r is only approached.
        # Where a weighted sum of the two minimises r, it is the tie-break. At this weight they count alike.
        even = float((R.value(best) - R.value(centre)) / loss)
        sums = (least(1.0, factor * (even if 0 < even < inf else 1.0)) for factor in (1.0, 1e3, 1e6, 1e8))
        return next((w for w in sums if r.value(w) - r.value(best) <= tie), best)

    def _inside(self, start: Array) -> Array:
        if len(start) != self.domain.dim:
            raise InputError(f"start has size {len(start)}, but the set has dimension {self.domain.dim}")
        if self.domain.contains(start):
            return start
        close = self.domain.contains(start, 1e-9) and not isinstance(self.domain, FiniteSet)
        repaired = nearest_point(self.domain, start) if close else None
        if repaired is None:
            raise InputError(f"start is outside the set, by {self.domain.violation(start):.3g}")
        return repaired

    def _options(self) -> dict[str, object]:
        return {}

    def __repr__(self) -> str:
        regularizer = None if self.regularizer == Euclidean() else self.regularizer
        options = {self.rate_name: self.rate, "regularizer": regularizer, "penalty": self.penalty} | self._options()
        shown = [repr(self.domain), *(f"{name}={value!r}" for name, value in options.items() if value)]
        return f"{type(self).__name__}({', '.join(shown)})"


def _has_negative_points(domain: Set) -> bool:
    """A bounding box reaches a little beyond its set, by a share of the set's size."""
    lower, upper = bounding_set(domain).limits()
    return bool(lower.min() < -1e-7 * (abs(upper[upper < inf]).max(initial=0) or 1))


def known(value: float | None, what: str, rate: str) -> float:
    """A constant that a default rate needs."""
    if value is None or not value < inf:
        raise UnknownConstantError(f"the default {rate} needs {what}, which is unknown or infinite here; pass {rate}")
    return value


def tuned_eta(spread: float, rounds: int | None, lipschitz: Callable[[], float]) -> Schedule:
    """sqrt(2K/T)/L. Where K or L is zero every rate is as good, and it is 1."""
    T = known(rounds, "the number of rounds", "eta")
    K = known(spread, "a bound on the regularizer's divergence over the set", "eta")
    L = known(lipschitz(), "the losses' Lipschitz constant", "eta")
    return Schedule(sqrt(2 * K / T) / L if K > 0 and L > 0 else 1.0, "eta")
