"""Hedge with a rate that tunes itself."""

from math import exp, log

import numpy as np

from regretlab.algorithms.learner import Learner, require_experts
from regretlab.algorithms.round import Round
from regretlab.convex.arrays import Array
from regretlab.convex.jit import kernel
from regretlab.convex.regularizers import Entropy
from regretlab.convex.sets import Simplex
from regretlab.convex.vectors import least
from regretlab.oracles.subproblem import Subproblem


class AdaHedge(Learner):
    """Hedge whose temperature a_t adds up its mixability gaps m_t. It has no parameter, and ignores the losses' scale.

        a_t = a_{t-1} + m_t / ln d
        w_{t+1} = argmin (g_1 + ... + g_t).w + a_t * entropy(w)

    It plays uniformly while a_t is 0. Source: de Rooij, van Erven, Grünwald and Koolen (2014).

    >>> import regretlab as rl
    >>> rl.play(AdaHedge(Simplex(2)), rl.losses.Linear([[1, 0]])).iterates[-1]
    array([0.2, 0.8])
    """

    def __init__(self, domain: Simplex) -> None:
        require_experts(self, domain)
        super().__init__(domain, regularizer=Entropy(), start=np.full(domain.dim, 1 / domain.dim))

    def pose(self, round: Round) -> Subproblem | None:
        totals = round.state.setdefault("totals", np.zeros(self.domain.dim))
        a = round.state["a"] = next_temperature(float(round.state.get("a", 0.0)), totals, round.gradient.ravel())
        return Subproblem(self.domain, totals, a, self.regularizer) if a else None

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.domain!r})"


@kernel
def next_temperature(a: float, totals: Array, gradient: Array) -> float:
    """a_t from a_{t-1}. The gradient is added to the `totals`, whose least entry is kept at 0.

    The mixability gap is how far the exact weights' loss is above their mix loss, -a ln(sum of weights exp(-g / a)).
    """
    best, mass, mean = least(gradient), 0.0, 0.0
    for i in range(len(totals)):
        weight = exp(-totals[i] / a) if a > 0 else 1.0
        mass += weight
        mean += weight * (gradient[i] - best)
        totals[i] += gradient[i] - best
    lead, new_mass = least(totals), 0.0
    for i in range(len(totals)):
        totals[i] -= lead
        new_mass += exp(-totals[i] / a) if a > 0 else 1.0
    mix_loss = lead - a * log(new_mass / mass)
    return a + max(mean / mass - mix_loss, 0.0) / log(len(totals))
