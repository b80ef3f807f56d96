"""A learner with no rate to tune."""

from math import nan
from typing import Self

from numpy.typing import ArrayLike

from regretlab.algorithms.learner import Foresight
from regretlab.algorithms.recursive import Kernels, Recursive, Step
from regretlab.convex.arrays import positive
from regretlab.convex.errors import InputError
from regretlab.convex.jit import kernel
from regretlab.convex.norms import L2_NORM
from regretlab.convex.sets import Set
from regretlab.convex.vectors import add, combine, dot, scaled

_ROUNDING = 1e-9  # A gradient may be longer than L by this share.


class CoinBetting(Recursive):
    """Krichevsky-Trofimov betting. It adapts to the distance from w_1 to the comparator, also on an unbounded set.

        W_t = W_{t-1} - c_t.y_t
        y_{t+1} = -W_t (c_1 + ... + c_t) / (t + 1)
        w_{t+1} = argmin ||w - (w_1 + y_{t+1})||^2 / 2

    The coin c_t is g_t / L. Where the bet was outside the set, it loses the part that would draw the bet further out.

    Args:
        wealth: W_0.
        lipschitz: L. By default that of the losses on the set.

    Source: Orabona and Pál (2016); on a set, Cutkosky and Orabona (2018) and Cutkosky (2020).

    >>> import regretlab as rl
    >>> rl.play(CoinBetting(rl.Space(1)), rl.losses.Linear([[1], [1], [-1]])).iterates.ravel()
    array([ 0.   , -0.5  , -1.   , -0.125])
    """

    def __init__(
        self, domain: Set, *, wealth: float = 1.0, lipschitz: float | None = None, start: ArrayLike | None = None
    ) -> None:
        super().__init__(domain, start=start)
        self.wealth = positive(wealth, "wealth")
        self.lipschitz = lipschitz if lipschitz is None else positive(lipschitz, "lipschitz")

    def kernels(self) -> Kernels:
        return Kernels(None, _bet, (self.wealth, self.lipschitz or 0.0))

    def refusal(self, step: Step) -> InputError:
        return InputError(
            f"the gradient has length {L2_NORM(step.gradient):.6g}, but lipschitz is {self.lipschitz:.6g}"
        )

    def prepared(self, game: Foresight) -> Self:
        learner = super().prepared(game)
        if self.lipschitz is None:
            L = game.known_lipschitz(L2_NORM, "lipschitz")
            learner.lipschitz = game.overshoot * L or 1.0
        return learner

    def _options(self) -> dict[str, object]:
        return {"wealth": self.wealth, "lipschitz": self.lipschitz}


@kernel
def _bet(step: Step) -> float:
    """The memory's first row sums the coins, and the next begins with the wealth. Theta is -(w_1 + the bet)."""
    (first_wealth, lipschitz), coin, inward = step.numbers, step.new[0], step.theta
    scaled(1 / lipschitz, step.gradient, coin)
    if dot(coin, coin) > 1 + _ROUNDING:
        return nan
    combine(step.point, 1.0, step.old_theta, inward)  # From the last bet to its projection.
    squared = dot(inward, inward)
    # A shorter way than the projection's residual may be only its error, and point anywhere.
    if step.t > 1 and squared > step.residual:
        add(-max(dot(coin, inward), 0.0) / squared, inward, coin)
    wealth = step.old[1, 0] if step.t > 1 else first_wealth
    wealth = step.new[1, 0] = wealth * (1 + dot(coin, step.old[0]) / step.t)
    add(1.0, step.old[0], coin)
    for i in range(len(coin)):
        step.theta[i] = wealth / (step.t + 1) * step.new[0, i] - step.start[i]
    return 0.0
