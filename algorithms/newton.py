"""Online Newton Step."""

from typing import Self

from numpy.typing import ArrayLike

from regretlab.algorithms.learner import Foresight
from regretlab.algorithms.recursive import Kernels, Recursive, Step, add_outer_product, mirror_slope
from regretlab.convex.arrays import positive
from regretlab.convex.errors import UnknownConstantError
from regretlab.convex.jit import kernel
from regretlab.convex.norms import L2_NORM
from regretlab.convex.sets import Set
from regretlab.convex.vectors import scaled


class OnlineNewtonStep(Recursive):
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
        self.require_small()
        self.gamma = gamma if gamma is None else positive(gamma, "gamma")
        self.ridge = ridge if ridge is None else positive(ridge, "ridge")

    def kernels(self) -> Kernels:
        return Kernels(_metric, mirror_slope, (self.gamma or 0.0, self.ridge or 0.0), full=True)

    def prepared(self, game: Foresight) -> Self:
        learner = super().prepared(game)
        if self.gamma is None:
            L = game.known_lipschitz(L2_NORM, "gamma")
            if not (alpha := game.exp_concavity()):
                raise UnknownConstantError(
                    "the default gamma needs exp-concave losses, which these are not known to be; "
                    "pass gamma, or declare your own loss's exp_concavity"
                )
            D = self.known_diameter(L2_NORM, "gamma")
            learner.gamma = 1 / (2 * max(1 / alpha, L * D) or 1.0)
        if self.ridge is None:
            D = self.known_diameter(L2_NORM, "ridge")
            learner.ridge = ((learner.gamma or 1.0) * D or 1.0) ** -2
        return learner

    def _options(self) -> dict[str, object]:
        return {"gamma": self.gamma, "ridge": self.ridge}


@kernel
def _metric(step: Step) -> None:
    """gamma A_t"""
    gamma, ridge = step.numbers
    add_outer_product(step)
    for i in range(len(step.H)):
        scaled(gamma, step.new[1 + i], step.H[i])
        step.H[i, i] += gamma * ridge
