"""Playing losses that each have a weight, as scikit-learn's `sample_weight` asks."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from regretlab.algorithms.rule import Coefficients, Rule
from regretlab.convex.arrays import Array, floats, require_finite
from regretlab.convex.errors import InputError
from regretlab.convex.losses import Losses
from regretlab.convex.losses.weighted import Weighted
from regretlab.games.player import ForgetfulPlayer, Player


def row_weights(sample_weight: ArrayLike | None, rows: int) -> Array:
    """A weight for each row, from None, one number or one for each."""
    weights = floats(1.0 if sample_weight is None else np.asanyarray(sample_weight), "sample_weight")
    if weights.ndim == 0:
        weights = np.full(rows, weights)
    if weights.shape != (rows,):
        raise InputError(f"sample_weight has shape {weights.shape}, but X has {rows} rows")
    require_finite(weights, "sample_weight")
    if weights.min() < 0:
        raise InputError(f"sample_weight[{weights.argmin()}] is {weights.min():g}, but a weight must not be negative")
    return weights


def observe_weighted(player: Player, losses: Losses, weights: Array) -> None:
    """Play each loss times its weight."""
    if (weights == 1).all():
        player.observe_all(losses)
    elif isinstance(player, ForgetfulPlayer) and isinstance(player.learner, Rule):
        # It keeps no record of its losses, so the weights can go in its coefficients, which the compiled loop reads.
        rule = _Reweighted(player.learner, weights, played=player.rounds)
        ForgetfulPlayer.resumed(rule, player.oracle, player.state).observe_all(losses)
    else:
        player.observe_all(Weighted(losses, weights))


class _Reweighted(Rule):
    """A rule, in the rounds after those `played`, with each loss and its gradient multiplied by a weight."""

    def __init__(self, rule: Rule, weights: Array, played: int) -> None:
        super().__init__(rule.domain, regularizer=rule.regularizer, penalty=rule.penalty)
        self.rate, self.memory = rule.rate, rule.memory
        self.rule, self.weights, self.played = rule, weights, played

    def coefficients(self, t: Any, rate: Any) -> Coefficients:
        plain, weight = self.rule.coefficients(t, rate), self.weights[np.asarray(t, int) - self.played - 1]
        return plain._replace(q=weight * plain.q, weight=weight * plain.weight)
