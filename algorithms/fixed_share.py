"""Hedge for a best expert who changes."""

from copy import copy
from math import log, log1p, sqrt
from typing import Any, Self

import numpy as np

from regretlab.algorithms.learner import Foresight, Learner, require_experts
from regretlab.algorithms.round import Mix, Round
from regretlab.convex.arrays import proper_fraction
from regretlab.convex.regularizers import Entropy
from regretlab.convex.schedules import Schedule, ScheduleLike
from regretlab.convex.sets import Simplex
from regretlab.oracles.subproblem import Subproblem


class FixedShare(Learner):
    """Hedge that shares some weight equally after each step, so that no expert falls too far behind to come back.

        p_t = argmin g_t.p + KL(p, w_t) / eta
        w_{t+1} = (1 - share) p_t + share / d

    Args:
        eta: By default sqrt(8 B / T) / L, which suits losses in [0, L]. B is `code_length` for share (T - 1)
            switches.
        share: Between 0 and 1. For k switches the best is k / (T - 1), and the default is that for one.

    Source: Herbster and Warmuth (1998).

    >>> import regretlab as rl
    >>> rl.play(FixedShare(Simplex(2), eta=np.log(3), share=0.2), rl.losses.Linear([[1, 0]])).iterates[-1]
    array([0.3, 0.7])
    """

    share: Any

    def __init__(self, domain: Simplex, *, eta: ScheduleLike | None = None, share: float | None = None) -> None:
        require_experts(self, domain)
        super().__init__(domain, eta=eta, regularizer=Entropy(), start=np.full(domain.dim, 1 / domain.dim))
        self.share = share if share is None else proper_fraction(share, "share")

    def pose(self, round: Round) -> Mix:
        a = 1 / self.rate(round.t)
        hedge = Subproblem(self.domain, round.gradient - a * round.mirror, a, self.regularizer)
        return Mix(hedge, 1 - self.share, self.start)

    def code_length(self, rounds: Any, switches: Any) -> Any:
        """B: minus the logarithm of the prior weight of one sequence of experts with this many switches."""
        d = self.domain.dim
        return log(d) + switches * log(d / self.share) - (rounds - 1 - switches) * log1p(-self.share)

    def prepared(self, game: Foresight) -> Self:
        if self.share is not None:
            return super().prepared(game)
        learner = copy(self)
        learner.share = 1 / max(game.known_rounds("share") - 1, 2)
        return learner.prepared(game)

    def default_rate(self, game: Foresight) -> Schedule:
        T = game.known_rounds("eta")
        L = game.known_lipschitz(self.regularizer.norm, "eta")
        return Schedule(sqrt(8 * self.code_length(T, self.share * (T - 1)) / T) / (L or 1.0), "eta")

    def _options(self) -> dict[str, object]:
        return {"regularizer": None, "share": self.share}
