"""A learner that tracks a moving comparator without being told how far it moves."""

from math import sqrt
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from regretlab.algorithms.learner import Foresight, Learner
from regretlab.algorithms.round import Round
from regretlab.convex.arrays import Array, count, positive
from regretlab.convex.norms import L2_NORM
from regretlab.convex.sets import Set
from regretlab.oracles.subproblem import Subproblem


class Ader(Learner):
    """Exponential weights over gradient descents whose rates double, so that one of them suits any path length.

        v^i_{t+1} = argmin g_t.v + ||v - v^i_t||^2 / (2 eta_i),    eta_i = 2^(i - 1) D / (L sqrt(T))
        w_{t+1} = the mean of the v^i_{t+1}, weighted by exp(-epsilon * (sum of g_s.v^i_s)) / (i (i + 1))

    There are 1 + floor(log2(2T - 1) / 2) experts, and epsilon is sqrt(8 / T) / (L D). The oracle solves each one's
    step. The record has a round's largest gap, and all of its iterations.

    Args:
        horizon, lipschitz, diameter: T, L and D. By default those of the game.

    Source: Zhang, Lu and Zhou (2018), on another grid of rates.

    >>> import regretlab as rl
    >>> rl.play(Ader(rl.Box(1), horizon=4, lipschitz=1), rl.losses.Linear([[0.5]])).iterates[-1]
    array([-0.625])
    """

    horizon: Any
    lipschitz: Any
    diameter: Any

    def __init__(
        self,
        domain: Set,
        *,
        horizon: int | None = None,
        lipschitz: float | None = None,
        diameter: float | None = None,
        start: ArrayLike | None = None,
    ) -> None:
        super().__init__(domain, start=start)
        self.horizon = horizon if horizon is None else count(horizon, "horizon")
        self.lipschitz = lipschitz if lipschitz is None else positive(lipschitz, "lipschitz")
        self.diameter = diameter if diameter is None else positive(diameter, "diameter")

    @property
    def expert_rates(self) -> Array:
        """Each eta_i."""
        experts = ((2 * self.horizon - 1).bit_length() + 1) // 2
        return 2.0 ** np.arange(experts) * self.diameter / (self.lipschitz * sqrt(self.horizon))

    @property
    def mixing_rate(self) -> float:
        """epsilon."""
        return sqrt(8 / self.horizon) / (self.lipschitz * self.diameter)

    @property
    def prior(self) -> Array:
        """The experts' first weights."""
        i = np.arange(1, len(self.expert_rates) + 1)
        return (1 + 1 / len(i)) / (i * (i + 1))

    def pose(self, round: Round) -> Array:
        gradient, rates, state = round.gradient.ravel(), self.expert_rates, round.state
        if not state:
            state.update(experts=np.tile(self.start, (len(rates), 1)), scores=np.log(self.prior))
        experts, scores = state["experts"], state["scores"]
        scores -= self.mixing_rate * (experts @ gradient)
        scores -= scores.max()
        for expert, eta in zip(experts, rates, strict=True):
            step = Subproblem(self.domain, gradient - expert / eta, a=1 / eta)
            expert[:] = round.solve(step, expert).point.ravel()
        weights = np.exp(scores)
        return weights @ experts / weights.sum()

    def prepared(self, game: Foresight) -> Self:
        self.require_convex_set()
        learner = super().prepared(game)
        if self.horizon is None:
            learner.horizon = game.known_rounds("horizon")
        if self.diameter is None:
            learner.diameter = self.known_diameter(L2_NORM, "diameter") or 1.0
        if self.lipschitz is None:
            learner.lipschitz = game.known_lipschitz(L2_NORM, "lipschitz") or 1.0
        return learner

    def _options(self) -> dict[str, object]:
        return {"horizon": self.horizon, "lipschitz": self.lipschitz, "diameter": self.diameter}
