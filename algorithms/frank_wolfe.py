"""A learner that never projects."""

from math import sqrt
from typing import Self

from numpy.typing import ArrayLike

from regretlab.algorithms.learner import Foresight, Learner
from regretlab.algorithms.round import Mix, Round
from regretlab.convex.arrays import fraction
from regretlab.convex.norms import L2_NORM
from regretlab.convex.schedules import Schedule, ScheduleLike
from regretlab.convex.sets import Set
from regretlab.oracles.subproblem import Subproblem


class OnlineFrankWolfe(Learner):
    """One Frank-Wolfe step a round on FTRL's objective. The oracle only minimises linear functions over the set.

        s_t = argmin (g_1 + ... + g_t + (w_t - w_1) / eta).s
        w_{t+1} = (1 - step) w_t + step s_t

    Args:
        eta: By default (3 / T)^(3/4) D / (2 L).
        step: By default min(1, sqrt(3 / T)).

    Source: Weibel, Gaillard, Koolen and Taylor (2025).

    >>> import regretlab as rl
    >>> rl.play(OnlineFrankWolfe(rl.Box(1), eta=1, step=0.5), rl.losses.Linear([[1], [1]])).iterates.ravel()
    array([ 0.  , -0.5 , -0.75])
    """

    def __init__(
        self, domain: Set, *, eta: ScheduleLike | None = None, step: float | None = None, start: ArrayLike | None = None
    ) -> None:
        super().__init__(domain, eta=eta, start=start)
        self.step = step if step is None else fraction(step, "step")

    def pose(self, round: Round) -> Mix:
        total = round.state["total"] = round.state.get("total", 0.0) + round.gradient.ravel()
        theta = total + (round.point.ravel() - self.start) / self.rate(round.t)
        return Mix(Subproblem(self.domain, theta), self.step, round.point)  # type: ignore[arg-type]

    def prepared(self, game: Foresight) -> Self:
        learner = super().prepared(game)
        learner.step = self.step or default_step(game.known_rounds("step"))
        return learner

    def default_rate(self, game: Foresight) -> Schedule:
        T = game.known_rounds("eta")
        D = self.known_diameter(L2_NORM, "eta")
        L = game.known_lipschitz(L2_NORM, "eta")
        return Schedule((3 / T) ** 0.75 * D / (2 * L) if D and L else 1.0, "eta")

    def _options(self) -> dict[str, object]:
        return {"step": self.step}


def default_step(rounds: float) -> float:
    return min(1.0, sqrt(3 / rounds))
