"""What a learner is."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from math import inf, nan, sqrt
from typing import TYPE_CHECKING, Any, ClassVar, NoReturn, Self

import numpy as np
from numpy.typing import ArrayLike

from regretlab.algorithms.round import Posed, Round, Shown
from regretlab.algorithms.start import default_start
from regretlab.convex.arrays import Array, floats, typed
from regretlab.convex.errors import InputError, UnknownConstantError
from regretlab.convex.losses import Losses
from regretlab.convex.norms import Norm
from regretlab.convex.parts import behaves_as, is_ours
from regretlab.convex.penalties import NO_PENALTY, BasePenalty
from regretlab.convex.regularizers import Barrier, BaseRegularizer, Euclidean, Mahalanobis, MatrixEntropy
from regretlab.convex.schedules import Schedule, ScheduleLike
from regretlab.convex.sets import FiniteSet, Set, SimpleSet, Simplex
from regretlab.convex.shapes import described, vector
from regretlab.oracles.bounding import bounding_set, has_asymmetric_points, has_negative_points, lacks_diameter
from regretlab.oracles.constants import diameter
from regretlab.oracles.projection import nearest_point

CLOSE = 1e-9  # A start that is outside its set by this share is projected, as its last digits were probably cut.
_READ_ONCE = ("eta", "beta", "linearize")  # The keywords that are kept under another name, or in another form.


@dataclass(frozen=True)
class Foresight:
    """What a learner's defaults may know of its game. The constants are found only if they are asked for.

    Attributes:
        rounds: T, or None in a stream.
        lipschitz: L for points measured in a norm, or infinity.
        exp_concavity: The losses' alpha, or 0.
        largest_loss: The largest size of a loss at a point, or infinity.
        overshoot: How many times longer than L a gradient may be, where a wrapper has scaled L to tune the rate.
    """

    rounds: int | None = None
    lipschitz: Callable[[Norm], float] = lambda norm: inf
    exp_concavity: Callable[[], float] = lambda: 0.0
    largest_loss: Callable[[Array], float] = lambda w: inf
    overshoot: float = 1.0

    @classmethod
    def of(cls, losses: Losses, domain: Set) -> Self:
        """For these losses on this set."""
        return cls(
            len(losses),
            lambda norm: float(losses.lipschitz(bounding_set(domain), norm).max()),
            lambda: float(losses.exp_concavity(bounding_set(domain)).min()),
            lambda w: float(abs(losses.values(w)).max()),
        )

    def known_rounds(self, option: str) -> int:
        """T, which the default of this option needs."""
        return int(known(self.rounds, "the number of rounds", option))

    def known_lipschitz(self, norm: Norm, option: str) -> float:
        """L, likewise."""
        return known(self.lipschitz(norm), "the losses' Lipschitz constant", option)

    def scaled(self, for_rate: float, longest: float) -> Self:
        """The game inside a wrapper: a rate is tuned to `for_rate` times L, and no gradient exceeds `longest` times."""
        overshoot = self.overshoot * longest / for_rate
        return replace(self, lipschitz=lambda norm: for_rate * self.lipschitz(norm), overshoot=overshoot)


class NoRate:
    """The rate of a learner that was given none. It is false, and to read it is an error."""

    def __init__(self, learner: "Learner") -> None:
        self.owner, self.name = type(learner).__name__, learner.rate_name

    def __bool__(self) -> bool:
        return False

    def __call__(self, t: Any) -> NoReturn:
        raise InputError(f"{self.owner} has no rate for self.rate(t) to read; pass {self.name}")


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
    #: How much of each loss the game shows this learner: the "loss", its "gradient", or only its "value".
    feedback: Shown = "loss"
    #: At how many more points a learner that sees less than the loss may ask for its value, in each round.
    queries = 0
    #: The methods that say what the update is. A theorem about a learner does not cover a subclass that overrides one.
    defined_by: ClassVar[tuple[str, ...]] = ("pose", "recorded_rate")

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
        shape = domain._shape or (0,)  # Only matrices matter here, and `AnySet` has no dimension.
        regularizer = Euclidean() if regularizer is None else regularizer
        self.regularizer = typed(regularizer, BaseRegularizer, "regularizer", "like rl.Entropy()").on(shape)
        penalty = NO_PENALTY if penalty is None else penalty
        self.penalty = typed(penalty, BasePenalty, "penalty", "like rl.L1(0.1)").on(shape)
        self.rate: Any = NoRate(self)
        if eta is not None:
            self.rate = Schedule(eta, self.rate_name, or_zero=self.rate_name == "beta")
        self.start: Any = None if start is None else self._inside(np.atleast_1d(floats(start, "start")))
        if isinstance(regularizer, Mahalanobis):
            regularizer.require_size(domain.dim)
        if behaves_as(regularizer, Barrier) and has_negative_points(domain):
            raise InputError(f"{regularizer!r} needs a set with no negative coordinate, such as a Simplex")
        if behaves_as(regularizer, MatrixEntropy) and has_asymmetric_points(domain):  # R sees only the symmetric part.
            raise InputError(f"{regularizer!r} needs a set of symmetric matrices: a Spectraplex, or one with W == W.T")

    @abstractmethod
    def pose(self, round: Round) -> Posed:
        """The subproblem whose answer is w_{t+1}; or a `Mix` with that answer; or the point itself; or None to stay."""

    def prepared(self, game: Foresight) -> Self:
        """A copy with every default filled in, for this game."""
        self.require_playable()
        learner = copy.copy(self)
        learner.start = self.first_point() if self.start is None else self.start
        if isinstance(self.rate, Schedule):
            learner.rate = self.rate.afresh()
        elif not self.rate:
            try:
                learner.rate = learner.default_rate(game) or self.rate
            except UnknownConstantError as error:
                if not lacks_diameter(self.domain):
                    raise
                raise UnknownConstantError(f"{error}, or if the set is bounded declare its diameter=") from None
        return learner

    def require_playable(self) -> None:
        """Refuse parts whose forms may disagree. Making the learner does not, so that any saved game opens."""
        for part in (self.domain, self.regularizer, self.penalty):
            part.require_one_definition()

    def require_convex_set(self) -> None:
        """For a learner that plays between points of its set."""
        if isinstance(self.domain, FiniteSet):
            raise InputError(f"{type(self).__name__} needs a convex set; on a FiniteSet play RandomizedHedge")

    def default_rate(self, game: Foresight) -> Schedule | None:
        """The rate to use if none was given."""
        return None

    def region(self) -> SimpleSet:
        """The set, or a simple one around it, from which a default rate reads its constants."""
        return bounding_set(self.domain, self.regularizer.norm)

    def known_diameter(self, norm: Norm, option: str) -> float:
        """D, which the default of this option needs."""
        return known(diameter(self.domain, norm), "the set's diameter", option)

    def recorded_rate(self, t: int) -> float:
        """What `game.etas` shows for round t."""
        return self.rate(t) if self.rate else nan

    def played_rates(self, etas: Array) -> dict[int, Array]:
        """The values that each of this learner's schedules gave in a game with these `etas`, by the schedule's id."""
        recorded = not self.rate or type(self).recorded_rate is Learner.recorded_rate
        return {id(self.rate): etas if recorded else self.rate.over(1, len(etas) + 1)}

    def with_inner(self, change: Callable[["Learner"], "Learner"]) -> Self:
        """This learner, with each learner that it wraps changed. A sweep reseeds them so."""
        return self

    def first_point(self) -> Array:
        """w_1, if no start was given."""
        return default_start(self.domain, self.regularizer, self.penalty)

    def _inside(self, start: Array) -> Array:
        if start.ndim == 1 and len(start) != self.domain.dim:
            raise InputError(f"start has size {len(start)}, but the set has {described(self.domain.shape)}")
        start = vector(start, "start", self.domain.shape)
        if self.domain.contains(start):
            return start
        close = self.domain.contains(start, CLOSE) and not isinstance(self.domain, FiniteSet)
        projected = nearest_point(self.domain, start) if close else None
        if projected is None:
            raise InputError(f"start is outside the set, by {self.domain.violation(start):.3g}")
        return projected

    if not TYPE_CHECKING:  # A checker that saw this would allow any attribute.

        def __setattr__(self, name: str, value: Any) -> None:
            kind = type(self)
            if name in _READ_ONCE and is_ours(kind.__init__) and not hasattr(kind, name):  # Else it is the user's own.
                raise InputError(f"{name} cannot be set once a learner is made; make a new {kind.__name__} instead")
            super().__setattr__(name, value)

    def _options(self) -> dict[str, object]:
        return {}

    def __repr__(self) -> str:
        regularizer = None if self.regularizer == Euclidean() else self.regularizer
        options = {self.rate_name: self.rate, "regularizer": regularizer, "penalty": self.penalty} | self._options()
        shown = [repr(self.domain), *(f"{name}={_rounded(value)}" for name, value in options.items() if value)]
        return f"{type(self).__name__}({', '.join(shown)})"


def _rounded(option: object) -> str:
    """With as many digits as a rate."""
    return f"{option:.6g}" if isinstance(option, float) else repr(option)


def require_experts(learner: Learner, domain: object) -> None:
    """Refuse any set but a simplex with a choice in it."""
    if not behaves_as(domain, Simplex) or domain.dim < 2:
        raise InputError(f"{type(learner).__name__} plays on a Simplex of at least two experts, not {domain!r}")


def known(value: float | None, what: str, option: str) -> float:
    """A constant that the default of an option needs."""
    if value is None or not value < inf:
        raise UnknownConstantError(
            f"the default {option} needs {what}, which is unknown or infinite here; pass {option}"
        )
    return value


def tuned_eta(spread: float, game: Foresight, norm: Norm) -> Schedule:
    """sqrt(2K/T)/L, for K = `spread`. Where K or L is zero every rate is as good, and it is 1."""
    T = game.known_rounds("eta")
    K = known(spread, "a bound on the regularizer's divergence over the set", "eta")
    L = game.known_lipschitz(norm, "eta")
    return Schedule(sqrt(2 * K / T) / L if K > 0 and L > 0 else 1.0, "eta")
