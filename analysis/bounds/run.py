"""What one game shows by itself, before any constant is believed."""

from collections.abc import Callable
from typing import Any

import numpy as np

from regretlab.analysis.bounds.evidence import (
    ROUNDING,
    Evidence,
    examine,
    rounding_of,
)
from regretlab.analysis.bounds.shorthand import fact, otherwise
from regretlab.convex.arrays import Array
from regretlab.convex.losses import Averaged, Losses
from regretlab.convex.losses.builtin import Rows
from regretlab.convex.losses.chain import Chain
from regretlab.convex.regularizers import Euclidean, Mahalanobis
from regretlab.convex.sets import FiniteSet
from regretlab.games.game import Game


def _derived(losses: Losses) -> bool:
    """Whether the losses' constants have closed forms, so that there is nothing to test."""
    if isinstance(losses, Chain):
        return all(map(_derived, losses.parts))
    return _derived(losses.losses) if isinstance(losses, Averaged) else isinstance(losses, Rows)


class Run:
    """A game's points and comparators, and the evidence there about its functions.

    `comparators` are the horizons and points that regret is measured at; by default those of `game.prefixes()`.
    """

    def __init__(self, game: Game, comparators: tuple[Array, Array] | None = None) -> None:
        self.game, self.learner, self.norm, self.rounds = game, game.learner, game.norm, game.rounds
        self.domain, self.R, self.r = self.learner.domain, self.learner.regularizer, self.learner.penalty
        self.start, self.kept = self.learner.start, game.kept_iterates is not None
        self.t, self.eta, self.delta = np.arange(1.0, game.rounds + 1), game.etas, game.deltas
        self.quadratic, self.derived = isinstance(self.R, Euclidean | Mahalanobis), _derived(game.sequence)
        if comparators is not None:
            vars(self)["comparators"] = comparators

    @fact
    def prefixes(self) -> list[Game]:
        self.game.comparator  # noqa: B018  If this one does not exist, the others are not worth their solves.
        return self.game.prefixes()

    @fact
    def comparators(self) -> tuple[Array, Array]:
        return np.array([game.rounds for game in self.prefixes]), np.array([game.comparator for game in self.prefixes])

    @fact
    def comparator_losses(self) -> Array:
        return np.array([game.comparator_loss for game in self.prefixes])

    @fact
    def visited(self) -> Array:
        """Every point that is known to be in the set: the iterates, or the first and last, and the comparators."""
        played = self.game.iterates if self.kept else [self.start, self.game.last_point]
        return np.vstack([played, otherwise(lambda: self.comparators[1], self.start)])

    @fact
    def radius(self) -> float:
        """A bound on the distance from w_1 to any iterate or comparator."""
        return max(self.norm(self.visited - self.start).max(), 0 if self.kept else self.game.stability)

    @fact
    def rounding(self) -> float:
        """The share of their terms by which two numbers that read the losses may differ through rounding alone."""
        return rounding_of(self.game.sequence, self.start, self.game.last_point)

    def _examine(
        self, values: Callable[[int, Array], Array], slopes: Callable[[Array], Any], rounding: float = ROUNDING
    ) -> Evidence:
        W = self.game.iterates[:-1] if self.kept else np.broadcast_to(self.start, (self.rounds, self.domain.dim))
        after = self.game.iterates[1:] if self.kept else self.game.last_point
        probes = [(self.rounds, after), *zip(*otherwise(lambda: self.comparators, ((), ())), strict=True)]
        return examine(values, slopes(W), W, probes, self.norm, rounding)

    @fact
    def _loss_evidence(self) -> Evidence:
        """Every tangent that a bound reads: at w_t, and at w_{t+1}."""
        game, rounding = self.game, self.rounding

        def values(n: int, Y: Array) -> Array:
            return game.sequence[:n].values(Y)

        if not self.kept:
            found = self._examine(values, game.sequence.subgradients, rounding)
            return found._replace(steepest=np.fmax(found.steepest, game.used_norms))
        back = [(self.rounds, game.iterates[:-1])]
        ahead = examine(values, self._slopes_ahead, game.iterates[1:], back, self.norm, rounding)
        return self._examine(values, lambda W: game.gradients, rounding).joined(ahead)

    @fact
    def _slopes_ahead(self) -> Any:
        return self.game.sequence.subgradients(self.game.iterates[1:])

    @fact
    def _penalty_evidence(self) -> Evidence:
        return self._examine(lambda n, Y: self.r.value(Y), self.r.subgradient)

    @fact
    def _regularizer_evidence(self) -> Evidence:
        return self._examine(lambda n, Y: self.R.value(Y), self.R.gradient)

    @fact
    def nonconvexity(self) -> str:
        """What shows that the set or a loss is not convex, if anything does. A black box is believed until then."""
        if isinstance(self.domain, FiniteSet):
            return "this set is finite"
        if self.game.sequence.opaque and (bent := self._loss_evidence.flattest < 0).any():
            return f"in round {bent.argmax() + 1} the black box falls below its own tangent"
        return ""
