"""Learners that see only the value of the loss where they play. Their bounds hold in expectation over the seed."""

from abc import abstractmethod
from math import log, sqrt

import numpy as np

from regretlab.algorithms.learner import Foresight, Learner, require_experts
from regretlab.algorithms.round import Round
from regretlab.convex.arrays import Array, count
from regretlab.convex.errors import InputError
from regretlab.convex.regularizers import BaseRegularizer, Entropy, Tsallis
from regretlab.convex.schedules import Schedule, ScheduleLike
from regretlab.convex.sets import Simplex
from regretlab.oracles.subproblem import Subproblem


class Arms(Learner):
    """FTRL on estimated losses, over the probabilities p_t of a simplex's vertices. It plays one, drawn from p_t.

    The loss of the arm drawn is estimated as its value over p_t + tau_t, and the others' as 0. The `allowance` tau_t
    is the most by which the oracle's error can have lowered a probability.
    """

    feedback = "value"
    defined_by = (*Learner.defined_by, "allowance", "potential")
    potential: BaseRegularizer

    def __init__(self, domain: Simplex, eta: ScheduleLike | None, seed: int) -> None:
        require_experts(self, domain)
        super().__init__(domain, eta=eta, regularizer=Entropy())
        self.seed = count(seed, "seed", least=0)

    @abstractmethod
    def allowance(self, gap: Array | float, eta: Array | float) -> Array:
        """tau, after an update with this gap and rate."""

    def first_point(self) -> Array:
        return self._draw(1, np.ones(self.domain.dim))

    def _draw(self, t: int, weights: Array) -> Array:
        totals = weights.cumsum()
        arm = totals.searchsorted(np.random.default_rng([self.seed, t]).random() * totals[-1], side="right")
        return np.eye(1, len(weights), arm)[0]

    def pose(self, round: Round) -> Array:
        state, dim, eta = round.state, self.domain.dim, self.recorded_rate(round.t)
        if not 0 <= (value := round.value) <= 1:
            raise InputError(f"{type(self).__name__} needs losses from 0 to 1, but this one is {value:.6g}; scale them")
        p, estimates = state.get("p", np.full(dim, 1 / dim)), state.setdefault("estimates", np.zeros(dim))
        arm = round.point.argmax()
        estimates[arm] += value / (p[arm] + state.get("allowance", 0.0))
        estimates -= estimates.min()
        found = round.solve(Subproblem(self.domain, estimates, 1 / eta, self.potential), start=p)
        state.update(p=found.point.ravel(), allowance=self.allowance(found.gap, eta))
        return self._draw(round.t + 1, state["p"])

    def __repr__(self) -> str:
        rate = f", eta={self.rate!r}" if self.rate else ""
        return f"{type(self).__name__}({self.domain!r}{rate}, seed={self.seed})"


class Exp3(Arms):
    """Exponential weights on estimated losses, for linear losses from 0 to 1.

        p_{t+1} = argmin (the estimates so far).p + entropy(p) / eta

    The default eta is sqrt(2 ln d / (d T)). Source: Auer, Cesa-Bianchi, Freund and Schapire (2002).

    >>> import regretlab as rl
    >>> game = rl.play(Exp3(Simplex(2)), rl.losses.Linear([[1, 0]] * 500))
    >>> game.iterates[-1]
    array([0., 1.])
    """

    potential = Entropy()

    def __init__(self, domain: Simplex, *, eta: ScheduleLike | None = None, seed: int = 0) -> None:
        super().__init__(domain, eta, seed)

    def allowance(self, gap: Array | float, eta: Array | float) -> Array:
        return np.sqrt(gap * eta / 2)

    def default_rate(self, game: Foresight) -> Schedule:
        dim = self.domain.dim
        return Schedule(sqrt(2 * log(dim) / (dim * game.known_rounds("eta"))), "eta")


class TsallisINF(Arms):
    """The same with the Tsallis entropy. It needs no horizon, and its regret has no ln d.

        p_{t+1} = argmin (the estimates so far).p + sqrt(t + 1) * 2 (1 - sum of sqrt(p))

    Source: Zimmert and Seldin (2021).

    >>> import regretlab as rl
    >>> rl.play(TsallisINF(Simplex(2)), rl.losses.Linear([[1, 0]] * 500)).regret < 4 * np.sqrt(2 * 500)
    np.True_
    """

    potential = Tsallis(0.5)

    def __init__(self, domain: Simplex, *, seed: int = 0) -> None:
        super().__init__(domain, None, seed)

    def allowance(self, gap: Array | float, eta: Array | float) -> Array:
        return np.sqrt(gap * eta)

    def recorded_rate(self, t: int) -> float:
        return 1 / sqrt(t + 1)
