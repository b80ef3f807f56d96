"""Oblivious linear losses: the sequences behind the lower bounds.

They are the same for every learner. So `lipschitz` is in a fixed norm, and is converted to the game's.
"""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np

from regretlab.adversaries.base import Arena, Oblivious
from regretlab.adversaries.seeded import Seeded, at_most_half
from regretlab.convex.arrays import Array, count, positive
from regretlab.convex.errors import UnknownConstantError
from regretlab.convex.losses import Linear
from regretlab.convex.norms import Norm
from regretlab.convex.schedules import Schedule, ScheduleLike
from regretlab.convex.sets import SimpleSet

# Standing still errs by (eta s)^2 / 2 on the slope s. This share of the largest s allowed keeps that clear of delta.
_STALLING_SHARE = 0.9


@dataclass(frozen=True, kw_only=True)
class RandomSigns(Seeded):
    """Slopes with independent fair signs and Euclidean length `lipschitz`.

    Every learner's expected loss is zero, so its expected regret is of order L D sqrt(T): the lower bound.

    >>> import regretlab as rl
    >>> abs(rl.play(rl.IOL(rl.Box(4)), RandomSigns(seed=1), rounds=1).gradients)
    array([[0.5, 0.5, 0.5, 0.5]])
    """

    lipschitz: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        positive(self.lipschitz, "lipschitz")

    def losses(self, arena: Arena) -> Linear:
        size = self.lipschitz / arena.domain.dim**0.5
        draws = self._stream("signs").random((arena.rounds, arena.domain.dim)) - 0.5
        return Linear(np.copysign(size, draws, out=draws))  # In place, as the table may be most of the memory.

    def declared_lipschitz(self, region: SimpleSet, norm: Norm) -> float:
        return self.lipschitz / region.dim**0.5 * norm.dual_of_signs(region.dim)


@dataclass(frozen=True, kw_only=True)
class SwitchingExperts(Seeded):
    """Experts who each lose 0 or `lipschitz`, with a leader who changes every `period` rounds.

    The leader loses with probability 1/2 - `advantage`, and the others with probability 1/2. It is meant
    for a `Simplex` with `Entropy()`, where L is `lipschitz`.
    """

    lipschitz: float = 1.0
    period: int = 100
    advantage: float = 0.25

    def __post_init__(self) -> None:
        super().__post_init__()
        positive(self.lipschitz, "lipschitz")
        count(self.period, "period")
        at_most_half(self.advantage, "advantage")

    def leaders(self, dim: int, rounds: int) -> Array:
        """The leader in each round."""
        spells = np.arange(rounds) // self.period
        # Each leader is from 1 to dim - 1 places after the last, so it is another expert.
        hops = 1 + (self._stream("leaders").random(spells[-1] + 1) * (dim - 1)).astype(int)
        return (hops.cumsum() % dim)[spells]

    def losses(self, arena: Arena) -> Linear:
        draws = self._stream("losses").random((arena.rounds, arena.domain.dim))
        draws[np.arange(arena.rounds), self.leaders(arena.domain.dim, arena.rounds)] += self.advantage
        return Linear(self.lipschitz * (draws < 0.5))

    def declared_lipschitz(self, region: SimpleSet, norm: Norm) -> float:
        return self.lipschitz * norm.dual_of_signs(region.dim)


@dataclass(frozen=True, kw_only=True)
class _OnFirstAxis(Oblivious):
    """Losses s_t w[0] with |s_t| at most `lipschitz`."""

    lipschitz: float = 1.0

    def __post_init__(self) -> None:
        positive(self.lipschitz, "lipschitz")

    @abstractmethod
    def _slopes(self, arena: Arena) -> Array:
        """s_t for each round."""

    def losses(self, arena: Arena) -> Linear:
        return Linear(self._slopes(arena)[:, None] * np.eye(1, arena.domain.dim))

    def declared_lipschitz(self, region: SimpleSet, norm: Norm) -> float:
        return self.lipschitz * float(norm.dual(np.eye(1, region.dim)[0]))


@dataclass(frozen=True, kw_only=True)
class Alternating(_OnFirstAxis):
    """The slopes L/2, -L, L, -L, ... on the first coordinate.

    The leader changes every round, so FTL's regret is linear. A regularized leader stays near the centre,
    where `spend="adversarial"` can push it the wrong way every round: the lower bound for FTRL and RDA.

    >>> import regretlab as rl
    >>> rl.play(rl.FTL(rl.Box(1)), Alternating(), rounds=100).regret
    99.5
    """

    def _slopes(self, arena: Arena) -> Array:
        slopes = np.full(arena.rounds, float(self.lipschitz))
        slopes[1::2] *= -1
        slopes[0] /= 2
        return slopes


@dataclass(frozen=True, kw_only=True)
class Stalling(_OnFirstAxis):
    """The slopes min(L, 0.9 sqrt(2 delta_t) / eta_t) on the first coordinate.

    They are so small that a delta-oracle for IOL or mirror descent may stand still, as `spend="lazy"` does.

    Args:
        eta: By default the learner's rate, or 1/beta for RDA.
        delta: By default the oracle's, so that an exact oracle meets zero losses. Give it to replay the
            same losses against another oracle.

    >>> import regretlab as rl
    >>> lazy = rl.Oracle(delta=0.01, spend="lazy")
    >>> game = rl.play(rl.IOL(rl.Box(1), eta=0.1), Stalling(), rounds=1000, oracle=lazy)
    >>> game.regret, game.stability
    (1000.0, 0.0)
    """

    eta: ScheduleLike | None = None
    delta: ScheduleLike | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("eta", "delta"):
            if (rule := getattr(self, name)) is not None:
                object.__setattr__(self, name, Schedule(rule, name, or_zero=name == "delta").rule)

    def _slopes(self, arena: Arena) -> Array:
        rate = arena.rate() if self.eta is None else Schedule(self.eta, "eta")
        if not rate:
            raise UnknownConstantError("Stalling needs a rate, and this learner has none; pass Stalling(eta=...)")
        delta = arena.delta if self.delta is None else Schedule(self.delta, "delta", or_zero=True)
        rates = rate.over(1, arena.rounds + 1)
        radii = np.sqrt(2 * delta.over(1, arena.rounds + 1))
        steepest = radii * rates if rate.name == "beta" else radii / rates
        return np.minimum(self.lipschitz, _STALLING_SHARE * steepest)
