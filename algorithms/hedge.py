"""A randomised learner for a finite set, where nothing need be convex."""

from math import log, sqrt

import numpy as np

from regretlab.algorithms.learner import Foresight, Learner
from regretlab.algorithms.round import Round
from regretlab.convex.arrays import Array, count
from regretlab.convex.errors import InputError
from regretlab.convex.schedules import Schedule, ScheduleLike
from regretlab.convex.sets import FiniteSet


class RandomizedHedge(Learner):
    """Draw each point afresh, with probability proportional to exp(-eta_t * its total loss).

    Its expected regret is of order sqrt(T), but it jumps between points that do equally well, so it is
    not stable until it is `Batched`. The default eta is sqrt(8 ln(n) / T) / (L D), since one loss's
    values on the n points span at most L D.

    >>> import regretlab as rl
    >>> losses = rl.losses.BlackBox(lambda w, t: (np.cos(w[0]), None), rounds=50, lipschitz=1)
    >>> rl.play(RandomizedHedge(FiniteSet([0, 3, 6]), eta=1), losses).iterates[-1]
    array([3.])
    """

    domain: FiniteSet

    def __init__(self, domain: FiniteSet, *, eta: ScheduleLike | None = None, seed: int = 0) -> None:
        if not isinstance(domain, FiniteSet):
            raise InputError("RandomizedHedge plays on a FiniteSet; on a Simplex use MirrorDescent with Entropy")
        super().__init__(domain, eta=eta)
        self.seed = count(seed, "seed", least=0)

    def _draw(self, t: int, scores: Array) -> Array:
        noise = np.random.default_rng([self.seed, t]).gumbel(size=len(scores))
        return self.domain.points[np.argmax(scores + noise)]

    def first_point(self) -> Array:
        return self._draw(0, np.zeros(len(self.domain.points)))

    def default_rate(self, game: Foresight) -> Schedule:
        T, n = game.known_rounds("eta"), len(self.domain.points)
        span = game.known_lipschitz(self.regularizer.norm, "eta") * self.domain.diameter()
        return Schedule(sqrt(8 * log(n) / T) / span if span else 1.0, "eta")

    def pose(self, round: Round) -> Array:
        values = np.array([round.loss.value(point) for point in self.domain.points])
        round.state["totals"] = round.state.get("totals", 0.0) + values
        return self._draw(round.t, -self.rate(round.t) * round.state["totals"])

    def _options(self) -> dict[str, object]:
        return {"seed": self.seed}
