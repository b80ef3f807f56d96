"""A learner with no rate to tune."""

from typing import Self

from numpy.typing import ArrayLike

from regretlab.algorithms.learner import Foresight, Learner, known
from regretlab.algorithms.round import Round
from regretlab.convex.arrays import Array, positive
from regretlab.convex.errors import InputError
from regretlab.convex.norms import L2_NORM
from regretlab.convex.sets import Set
from regretlab.oracles.subproblem import Subproblem

_ROUNDING = 1e-9  # A gradient may be longer than L by this share.


class CoinBetting(Learner):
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

    def pose(self, round: Round) -> Subproblem:
        wealth, total = round.state.get("wealth", self.wealth), round.state.get("total", 0 * self.start)
        bet = -wealth * total / round.t
        coin = self._coin(round, outward=self.start + bet - round.point.ravel())
        wealth, total = wealth - coin @ bet, total + coin
        round.state.update(wealth=wealth, total=total)
        return Subproblem(self.domain, wealth * total / (round.t + 1) - self.start, a=1.0)

    def _coin(self, round: Round, outward: Array) -> Array:
        coin = round.gradient.ravel() / self.lipschitz
        if coin @ coin > 1 + _ROUNDING:
            length = L2_NORM(round.gradient.ravel())
            raise InputError(f"the gradient has length {length:.6g}, but lipschitz is {self.lipschitz:.6g}")
        squared = outward @ outward
        # A shorter way than the projection's residual may be only its error, and point anywhere.
        return coin - min(coin @ outward, 0) / squared * outward if squared > round.residual else coin

    def prepared(self, game: Foresight) -> Self:
        learner = super().prepared(game)
        if self.lipschitz is None:
            learner.lipschitz = known(game.lipschitz(L2_NORM), "the losses' Lipschitz constant", "lipschitz") or 1.0
        return learner

    def _options(self) -> dict[str, object]:
        return {"wealth": self.wealth, "lipschitz": self.lipschitz}
