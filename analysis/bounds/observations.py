"""What one game shows by itself, before any constant is believed."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from regretlab.analysis.bounds.applicability import NotApplicable, cached, otherwise
from regretlab.analysis.bounds.evidence import ROUNDING, Evidence, Probe, examine, rounding_of
from regretlab.analysis.bounds.objectives import Objectives
from regretlab.convex.arrays import Array
from regretlab.convex.sets import FiniteSet
from regretlab.games.game import Game
from regretlab.games.hindsight import ComparatorPath


class Comparators(NamedTuple):
    """The n horizons at which a regret is taken, and the point u for each, in an array of shape (n, d)."""

    horizons: Array
    points: Array


class Observations:
    """A game's points and comparators, and the evidence there about its functions.

    Args:
        game: The game.
        prefixes: The games at whose ends a regret is measured. By default `game.prefixes()`.
        comparators: The points that formulas take for u. By default the best point of each prefix.
        path: What a dynamic regret is taken against: a path, or the length of the best one. By default each round's own
            minimiser, if those are quick to find.
    """

    def __init__(
        self,
        game: Game,
        prefixes: list[Game] | None = None,
        comparators: Comparators | None = None,
        path: ComparatorPath | float | None = None,
    ) -> None:
        self.game = game
        self.start: Array = game.learner.start
        self.has_iterates = game.kept_iterates is not None
        self._prefixes = prefixes
        self._comparators = comparators
        self._path = path

    @cached
    def prefixes(self) -> list[Game]:
        if self._prefixes is not None:
            return self._prefixes
        self.game.flat_comparator  # noqa: B018  If this one does not exist, the others are not worth their solves.
        return self.game.prefixes()

    @cached
    def comparators(self) -> Comparators:
        if self._comparators is not None:
            return self._comparators
        horizons = np.array([prefix.rounds for prefix in self.prefixes])
        return Comparators(horizons, np.array([prefix.flat_comparator for prefix in self.prefixes]))

    @cached
    def comparator_losses(self) -> Array:
        """The least total loss of each prefix."""
        return np.array([prefix.comparator_loss for prefix in self.prefixes])

    @cached
    def path(self) -> ComparatorPath:
        if isinstance(self._path, ComparatorPath):
            return self._path
        if self._path is None and not self.game.hindsight.minimisers.quick:
            raise NotApplicable(
                "each round's own minimiser takes a solve here; ask for them with verify(game, path=math.inf) "
                "(--path-length inf), or give a path or a length"
            )
        return self.game.best_path(self._path)

    @cached
    def played(self) -> Array:
        """The iterates, or the first and the last where the others were not kept."""
        return self.game.flat_iterates if self.has_iterates else np.array([self.start, self.game.last_point])

    @cached
    def visited(self) -> Array:
        """Every point that is known to be in the set: those played, and the comparators."""
        return np.vstack([self.played, otherwise(lambda: self.comparators.points, self.start)])

    @cached
    def radius(self) -> float:
        """A bound on the distance from w_1 to any iterate or comparator."""
        farthest = self.game.norm(self.visited - self.start).max()
        return farthest if self.has_iterates else max(farthest, self.game.stability)

    @cached
    def size(self) -> float:
        """The length of the points played, which sets the scale of rounding errors."""
        return float(self.game.norm(self.played).max())

    @cached
    def rounding(self) -> float:
        """The share of their terms by which two numbers that read the losses may differ through rounding alone."""
        return rounding_of(self.game.sequence, self.start, self.game.last_point)

    @cached
    def gradients(self) -> Array:
        """A subgradient of each l_t at w_t, in dense rows."""
        rows = self.game.flat_gradients
        return rows if isinstance(rows, np.ndarray) else rows.toarray()

    @cached
    def objectives(self) -> Objectives:
        """What the learner posed."""
        return Objectives(self.game, self.gradients, *self.comparators)

    @cached
    def gradients_ahead(self) -> Any:
        """A subgradient of each l_t at w_{t+1}, in dense or sparse rows."""
        return self.game.sequence.subgradients(self.game.flat_iterates[1:])

    @cached
    def nonconvexity(self) -> str:
        """What shows that the set or a loss is not convex, if anything does. A black box is believed until then."""
        if isinstance(self.game.learner.domain, FiniteSet):
            return "this set is finite"
        if self.game.sequence.opaque:
            bent = self.loss_evidence.flattest < 0
            if bent.any():
                return f"in round {bent.argmax() + 1} the black box falls below its own tangent"
        return ""

    @cached
    def loss_evidence(self) -> Evidence:
        """From every tangent that a bound reads: at w_t, and at w_{t+1}."""
        game = self.game

        def evaluate(probe: Probe) -> Array:
            return game.sequence[: probe.rounds].values(probe.points)

        if not self.has_iterates:
            found = self._examine(evaluate, game.sequence.subgradients, self.rounding)
            return found._replace(steepest=np.fmax(found.steepest, game.used_norms))
        back = Probe(game.rounds, game.flat_iterates[:-1])
        ahead = examine(evaluate, game.flat_iterates[1:], self.gradients_ahead, [back], game.norm, self.rounding)
        return self._examine(evaluate, lambda anchors: game.flat_gradients, self.rounding).joined(ahead)

    @cached
    def penalty_evidence(self) -> Evidence:
        r = self.game.learner.penalty
        return self._examine(lambda probe: r.value(probe.points), r.subgradient)

    @cached
    def regularizer_evidence(self) -> Evidence:
        R = self.game.learner.regularizer
        return self._examine(lambda probe: R.value(probe.points), R.gradient)

    def _examine(
        self, evaluate: Callable[[Probe], Array], slopes_at: Callable[[Array], Any], rounding: float = ROUNDING
    ) -> Evidence:
        """Hold the tangent at each w_t against w_{t+1} and the comparators. Without iterates, w_1 and w_{T+1} serve."""
        game = self.game
        if self.has_iterates:
            anchors, following = game.flat_iterates[:-1], game.flat_iterates[1:]
        else:
            anchors, following = np.broadcast_to(self.start, (game.rounds, len(self.start))), game.last_point
        probes = [Probe(game.rounds, following)]
        if comparators := otherwise(lambda: self.comparators, None):
            probes += map(Probe, comparators.horizons, comparators.points)
        return examine(evaluate, anchors, slopes_at(anchors), probes, game.norm, rounding)
