"""Online Newton Step."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from regretlab.algorithms.adagrad import require_small
from regretlab.algorithms.learner import Foresight, Learner, known
from regretlab.algorithms.round import Round
from regretlab.convex.arrays import positive
from regretlab.convex.errors import UnknownConstantError
from regretlab.convex.norms import L2_NORM
from regretlab.convex.regularizers import Mahalanobis
from regretlab.convex.sets import Set
from regretlab.oracles.constants import diameter
from regretlab.oracles.subproblem import Subproblem


class OnlineNewtonStep(Learner):
    """Online Newton Step, whose regret is logarithmic on exp-concave losses.

        A_t = ridge I + g_1 g_1' + ... + g_t g_t'
        w_{t+1} = argmin g_t.w + gamma ||w - w_t||^2_{A_t} / 2

    Args:
        gamma: By default min(alpha, 1 / (L D)) / 2, for alpha-exp-concave losses.
        ridge: By default 1 / (gamma D)^2.

    Source: Hazan, Agarwal and Kale (2007).

    >>> import regretlab as rl
    >>> 17 * rl.play(OnlineNewtonStep(rl.Box(1), gamma=0.25, ridge=4), rl.losses.Linear([[0.5]])).iterates[-1]
    array([-8.])
    """

    def __init__(
        self, domain: Set, *, gamma: float | None = None, ridge: float | None = None, start: ArrayLike | None = None
    ) -> None:
        super().__init__(domain, start=start)
        require_small(domain)
        self.gamma = gamma if gamma is None else positive(gamma, "gamma")
        self.ridge = ridge if ridge is None else positive(ridge, "ridge")

    def pose(self, round: Round) -> Subproblem:
        g = round.gradient.ravel()
        if "A" not in round.state:
            round.state["A"] = self.ridge * np.eye(len(g))  # type: ignore[operator]
        round.state["A"] += np.outer(g, g)
        R = Mahalanobis(self.gamma * round.state["A"])
        return Subproblem(self.domain, g - R.gradient(round.point.ravel()), 1.0, R)

    def prepared(self, game: Foresight) -> Self:
        learner = super().prepared(game)
        if self.gamma is None:
            L = known(game.lipschitz(L2_NORM), "the losses' Lipschitz constant", "gamma")
            if not (alpha := game.exp_concavity()):
                raise UnknownConstantError(
                    "the default gamma needs exp-concave losses, which these are not known to be; "
                    "pass gamma, or declare your own loss's exp_concavity"
                )
            learner.gamma = 1 / (2 * max(1 / alpha, L * self._diameter("gamma")) or 1.0)
        if self.ridge is None:
            learner.ridge = ((learner.gamma or 1.0) * self._diameter("ridge") or 1.0) ** -2
        return learner

    def _diameter(self, option: str) -> float:
        return known(diameter(self.domain, L2_NORM), "the set's diameter", option)

    def _options(self) -> dict[str, object]:
        return {"gamma": self.gamma, "ridge": self.ridge}
