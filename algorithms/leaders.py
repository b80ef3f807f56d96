"""The learners that follow a leader: FTL, FTRL and RDA."""

from math import inf, sqrt
from typing import Any, Literal

from numpy.typing import ArrayLike

from regretlab.algorithms.learner import Foresight, known
from regretlab.algorithms.rule import Coefficients, Rule
from regretlab.convex.arrays import flag, one_of
from regretlab.convex.penalties import BasePenalty
from regretlab.convex.regularizers import BaseRegularizer
from regretlab.convex.schedules import Power, Schedule, ScheduleLike
from regretlab.convex.sets import Set
from regretlab.oracles.constants import minimum

_FLAT = 1e-12  # A range of h below this share of its size is rounding, as on a set of one point.


class FTL(Rule):
    """Follow the leader.

        w_{t+1} = argmin sum_{s <= t} (l_s + r)(w)

    It has no rate: `game.etas` is infinite. Source: the paper's (8).

    >>> import regretlab as rl
    >>> rl.play(FTL(rl.Box(1, -9, 9)), rl.losses.Quadratic([[1], [2], [6]])).iterates.ravel()
    array([0. , 1. , 1.5, 3. ])
    """

    memory = "all"

    def __init__(self, domain: Set, *, penalty: BasePenalty | None = None, start: ArrayLike | None = None) -> None:
        super().__init__(domain, penalty=penalty, start=start)

    def coefficients(self, t: Any, rate: Any) -> Coefficients:
        return Coefficients(b=t, weight=1.0, scale=1.0)

    def default_rate(self, game: Foresight) -> None:
        return None

    def recorded_rate(self, t: int) -> float:
        return inf


class FTRL(Rule):
    """Follow the regularized leader.

        w_{t+1} = argmin eta_t sum_{s <= t} (l_s + r)(w) + R(w)

    Args:
        linearize: Replace each l_s by its tangent at w_s.
        weights: "whole" puts eta_t on the whole sum, as in the post. "each" gives loss s the weight
            eta_s, as in (57); with a varying rate that can have linear regret.

    The other arguments are those of `Learner`. Source: the paper's (19) and (57).

    >>> import regretlab as rl
    >>> rl.play(FTRL(rl.Box(1, -9, 9), eta=1), rl.losses.Quadratic([[1], [2], [6]])).iterates.ravel()
    array([0.  , 0.5 , 1.  , 2.25])
    """

    def __init__(
        self,
        domain: Set,
        *,
        eta: ScheduleLike | None = None,
        regularizer: BaseRegularizer | None = None,
        penalty: BasePenalty | None = None,
        start: ArrayLike | None = None,
        linearize: bool = False,
        weights: Literal["whole", "each"] = "whole",
    ) -> None:
        super().__init__(domain, eta=eta, regularizer=regularizer, penalty=penalty, start=start)
        one_of(weights, ("whole", "each"), "weights")
        self.weights = weights
        self.memory = "none" if flag(linearize, "linearize") else "all"

    def coefficients(self, t: Any, rate: Any) -> Coefficients:
        each = self.weights == "each"
        b = self.rate.total(t) if each else t * rate
        if self.linearized:
            return Coefficients(p=1.0 if each else rate / self.rate.before(t), q=rate, a=1.0, b=b)
        return Coefficients(a=1.0, b=b, weight=rate if each else 1.0, scale=1.0 if each else rate)

    def _options(self) -> dict[str, object]:
        return {"linearize": self.linearized, "weights": self.weights == "each" and "each"}


class RDA(Rule):
    """Regularized dual averaging.

        w_{t+1} = argmin sum_{s <= t} g_s.w + t r(w) + beta_t h(w)

    `regularizer` is h. `beta` may be 0; by default it is L sqrt(t/H), where H is the range of h on the
    set. `game.etas` holds beta. Source: the paper's (27) and (56).

    >>> import regretlab as rl
    >>> learner = RDA(rl.Space(3), beta=2, penalty=rl.L1(0.25))
    >>> rl.play(learner, rl.losses.Linear([[0.5, -1.5, 0.1]] * 4)).iterates[-1]
    array([-0.5,  2.5,  0. ])
    """

    rate_name = "beta"

    def __init__(
        self,
        domain: Set,
        *,
        beta: ScheduleLike | None = None,
        regularizer: BaseRegularizer | None = None,
        penalty: BasePenalty | None = None,
        start: ArrayLike | None = None,
    ) -> None:
        super().__init__(domain, eta=beta, regularizer=regularizer, penalty=penalty, start=start)

    def coefficients(self, t: Any, rate: Any) -> Coefficients:
        return Coefficients(p=1.0, q=1.0, a=rate, b=t)

    def default_rate(self, game: Foresight) -> Schedule:
        highest = known(self.regularizer.maximum(self.region()), "the regularizer's range on the set", "beta")
        H = highest - minimum(self.domain, self.regularizer)
        L = game.known_lipschitz(self.regularizer.norm, "beta")
        scale = L / sqrt(H) if L > 0 and _FLAT * abs(highest) < H else 1.0
        return Schedule(Power(scale, 0.5), "beta")
