"""What a formula may read: a game's constants, and sums up to each horizon at which it is checked."""

from typing import Any

import numpy as np

from regretlab.analysis.bounds.constants import Constants
from regretlab.analysis.bounds.declaration import NotApplicable, Quantity
from regretlab.analysis.bounds.shorthand import fact, times
from regretlab.convex.arrays import Array
from regretlab.convex.penalties import BasePenalty
from regretlab.convex.regularizers import Barrier, BaseRegularizer, Entropy
from regretlab.oracles.accuracy import PROMISED

#: Below this an entropic weight may have underflowed, and its logarithm is not in the record.
TINY = 1e-300
#: The relative error of a few operations.
ULPS = 2.0**-48


class Facts:
    """A game seen at several horizons at once. Every attribute of `Constants` is also one of these.

    Attributes:
        T: The horizons: every round for a step or stability, and the rounds of `game.prefixes()` for a regret.
        t: The rounds 1, 2, ... of the whole game.
        eta, delta, gap: Each round's rate, error allowed and error certified.
        L, D, G, alpha: The whole loss's Lipschitz constant, the diameter, R's steepest slope and the whole
            loss's modulus. Reading one that is unknown makes the bound "not applicable".
        u: The comparator at each horizon, one a row.
    """

    def __init__(self, constants: Constants, *, every_round: bool, as_asked: bool = False) -> None:
        self.constants, self.every_round, self.as_asked = constants, every_round, as_asked
        self.gap, self.residual = constants.game.gaps, constants.game.residuals
        if as_asked:  # The game as it would be if no solve fell short of its delta.
            self.gap = np.minimum(self.gap, constants.delta)
            self.residual = np.where(constants.delta > 0, self.residual, 0.0)

    def __getattr__(self, name: str) -> Any:
        return getattr(vars(self).get("constants"), name)

    @fact
    def T(self) -> Array:
        return self.t if self.every_round else self.comparators[0].astype(float)

    @fact
    def u(self) -> Array:
        if self.every_round:
            raise NotApplicable("a bound on a step or on stability has no comparator")
        return self.comparators[1]

    @fact
    def R_u(self) -> Array:
        """R at each comparator."""
        return self.R.value(self.u)

    def at(self, values: Any) -> Array:
        """An array with one entry a round, at each horizon."""
        values = np.broadcast_to(values, self.t.shape)
        return values if self.every_round else values[self.comparators[0] - 1]

    def sum(self, values: Any) -> Array:
        """The sum of an array with one entry a round, up to each horizon."""
        return self.at(_running_sum(np.broadcast_to(values, self.t.shape)))

    def _weighted(self, weights: Array, rows: Any) -> Array:
        """The weighted sum of dense or sparse rows up to each horizon, in one pass."""
        ends = self.comparators[0]
        return np.cumsum([weights[a:b] @ rows[a:b] for a, b in zip([0, *ends], ends, strict=False)], axis=0)

    def starts_at_minimum(self, term: BaseRegularizer | BasePenalty, least: float) -> bool:
        """Whether R or r at w_1 is as near its certified minimum as an exact solve is promised to come."""
        value = float(term.value(self.start))
        scale = max(abs(value), min(abs(term.value(self.game.last_point)), 1))
        return value - least <= PROMISED * (scale or 1)

    def _excess(self, term: BaseRegularizer | BasePenalty, least: float) -> float:
        if self.as_asked and self.starts_at_minimum(term, least):
            return 0.0
        return max(float(term.value(self.start)) - least, 0.0)

    @fact
    def c_R(self) -> float:
        """R(w_1) - min R."""
        return self._excess(self.R, self.R_min)

    @fact
    def c_r(self) -> float:
        """r(w_1) - min r."""
        return self._excess(self.r, self.r_min)

    @fact
    def centres(self) -> Array:
        """The iterates, with underflowed entropic weights raised. That can only lower a divergence from them."""
        iterates = self.game.iterates
        if isinstance(self.R, Entropy):
            return np.maximum(iterates, TINY)
        if isinstance(self.R, Barrier) and not iterates.all():
            raise NotApplicable("an iterate has a zero weight, where R has no gradient")
        return iterates

    @fact
    def mirrors(self) -> Array:
        """R's gradient at each of `centres`."""
        return self.R.gradient(self.centres)

    @fact
    def _conjugates(self) -> Array:
        return np.vecdot(self.mirrors, self.centres) - self.R.value(self.centres)

    def divergences(self, weights: Array) -> Array:
        """The sum of weights[t] D_R(u, w_t) up to each horizon, rounded up."""
        first, later = times(weights[0], self.R.divergence(self.u, self.start)), np.r_[0.0, weights[1:]]
        if not later.any():
            return first
        # D_R(u, w) is R(u) plus a function that is affine in u, so one pass serves every comparator.
        offsets = self._conjugates[:-1]
        total = self.R_u * self.sum(later) + self.sum(later * offsets)
        total -= np.vecdot(self.u, self._weighted(later, self.mirrors))
        total += ULPS * (abs(self.R_u) * self.sum(abs(later)) + self.sum(abs(later * offsets)))
        if isinstance(self.R, Entropy) and self.game.iterates.min() < TINY:
            lost = self._weighted(np.maximum(later, 0), self.game.iterates < TINY)
            total[((lost > 0) & (self.u > 0)).any(axis=1)] = np.inf
        return first + total

    def measured(self, quantity: Quantity) -> Array:
        """A quantity at each horizon, or NaN where the record does not tell."""
        if quantity == "step":
            return self.at(self.game.steps)
        if quantity == "linear_forward_regret":
            return self._linear_forward_regret
        if quantity == "stability":
            return np.r_[self.sum(self.game.steps)[:-1], self.game.stability]
        return np.array([getattr(game, quantity) for game in self.prefixes])

    @fact
    def _linear_forward_regret(self) -> Array:
        game, values = self.game, np.full(len(self.T), np.nan)
        if self.kept:
            linear = self.sum(game.linear_losses) - self.T * self.r.value(self.u)
            values = linear - np.vecdot(self.u, self._weighted(np.ones(self.rounds), game.gradients))
        values[-1] = game.linear_forward_regret
        return values


def _running_sum(values: Array) -> Array:
    """A cumulative sum in two levels, whose rounding error grows with the root of the length."""
    width = int(len(values) ** 0.5) + 1
    blocks = np.pad(values.astype(float), (0, -len(values) % width)).reshape(-1, width).cumsum(axis=1)
    blocks[1:] += blocks[:-1, -1].cumsum()[:, None]
    return blocks.ravel()[: len(values)]
