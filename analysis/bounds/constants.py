"""The constants of a game's parts: derived for ours, and for a user's own declared and then tested.

Reading one that is unknown raises `NotApplicable`, and one that the game refutes raises `Contradicted`. None is ever
estimated from samples.
"""

from math import inf

import numpy as np

from regretlab.analysis.bounds.applicability import Contradicted, NotApplicable, cached, otherwise
from regretlab.analysis.bounds.arithmetic import AGREEMENT
from regretlab.analysis.bounds.evidence import Evidence, check_exp_concavity, pairwise_lipschitz
from regretlab.analysis.bounds.observations import Observations
from regretlab.convex.arrays import Array
from regretlab.convex.errors import RegretlabError
from regretlab.convex.losses import Averaged, Losses
from regretlab.convex.losses.chain import Chain
from regretlab.convex.losses.rows import Rows
from regretlab.convex.parts import is_built_in
from regretlab.convex.regularizers import Regularizer
from regretlab.convex.sets import FiniteSet, SimpleSet
from regretlab.oracles.bounding import bounding_set, rests_on_diameter
from regretlab.oracles.constants import diameter, minimum, modulus


def known(value: float, what: str, keyword: str) -> float:
    """A constant that a bound cannot do without. A user would declare it with this keyword."""
    if not value < inf:
        raise NotApplicable(f"{what} is infinite or unknown (a user's own is declared with {keyword}=)")
    return float(value)


def _built_in(losses: Losses) -> bool:
    """Whether the losses' constants have closed forms, so that there is nothing to test."""
    if isinstance(losses, Chain):
        return all(map(_built_in, losses.parts))
    if isinstance(losses, Averaged):
        return _built_in(losses.losses)
    return isinstance(losses, Rows) and is_built_in(losses)


class Constants:
    """The constants of the losses l_t, the penalty r, the regularizer R and the set, in the game's norm."""

    def __init__(self, observed: Observations) -> None:
        game = observed.game
        self._observed = observed
        self._losses = game.sequence
        self._norm = game.norm
        self._set = game.learner.domain
        self._r = game.learner.penalty
        self._R = game.learner.regularizer
        self._own_regularizer = isinstance(self._R, Regularizer) or not is_built_in(self._R)
        self.built_in_losses = _built_in(game.sequence)

    @cached
    def _region(self) -> SimpleSet:
        """A simple set around the game's. A declared diameter that it rests on is tested first."""
        if rests_on_diameter(self._set):
            _ = self.diameter
        return bounding_set(self._set, self._norm)

    @cached
    def loss_lipschitz(self) -> Array:
        """A Lipschitz constant of each l_t on the set, or infinity."""
        stated = self._losses.lipschitz(self._region, self._norm)
        if self.built_in_losses:
            return stated
        if isinstance(self._set, FiniteSet):
            exact = pairwise_lipschitz(self._losses, self._set.points, self._norm)
            Evidence(exact, exact).check_lipschitz(stated, "lipschitz", self._observed.rounding)
            return np.where(stated < inf, stated, exact)
        if (stated < inf).any():
            self._observed.loss_evidence.check_lipschitz(stated, "lipschitz", self._observed.rounding)
        return stated

    @cached
    def loss_curvature(self) -> Array:
        """The modulus of strong convexity of each l_t."""
        stated = self._losses.curvature(self._set.dim, self._norm)
        if stated.any() and not self.built_in_losses:
            self._observed.loss_evidence.check_curvature(stated, "strong_convexity")
        return stated

    @cached
    def loss_exp_concavity(self) -> Array:
        """The exp-concavity of each l_t on the set."""
        stated = self._losses.exp_concavity(self._region)
        if stated.any() and not self.built_in_losses and self._observed.has_iterates:
            game = self._observed.game
            probes = [game.flat_iterates[1:], *otherwise(lambda: self._observed.comparators.points[-1:], ())]
            check_exp_concavity(self._losses, game.flat_iterates[:-1], game.flat_gradients, probes, stated)
        return stated

    @cached
    def declared_exp_concavity(self) -> Array | None:
        """The same, where there is a declaration to test."""
        return None if self.built_in_losses else self.loss_exp_concavity

    @cached
    def penalty_lipschitz(self) -> float:
        """A Lipschitz constant of r on the set, or infinity."""
        stated = self._r.lipschitz(self._region, self._norm)
        if self._r.functions and stated < inf:
            self._observed.penalty_evidence.check_lipschitz(stated, "lipschitz of the penalty")
        return stated

    @cached
    def penalty_curvature(self) -> float:
        """The modulus of strong convexity of r."""
        stated = self._r.curvature(self._set.dim, self._norm)
        if self._r.declared_curvature:
            self._observed.penalty_evidence.check_curvature(stated, "strong_convexity of the penalty")
        return stated

    @cached
    def penalty_minimum(self) -> float:
        """A certified lower bound on r over the set."""
        return minimum(self._set, self._r) if self._r else 0.0

    @cached
    def regularizer_lipschitz(self) -> float:
        """A bound on the dual norm of R's gradient over the set."""
        stated = known(self._R.steepest(self._region), "the regularizer's steepest slope G", "steepest")
        if self._own_regularizer:
            self._observed.regularizer_evidence.check_lipschitz(stated, "steepest")
        return stated

    @cached
    def regularizer_curvature(self) -> float:
        """The modulus of strong convexity of R on the set."""
        stated = modulus(self._R, self._set)
        if not stated > 0:
            raise NotApplicable("the regularizer has no known modulus here (a user's own is declared with modulus=)")
        if self._own_regularizer:
            self._observed.regularizer_evidence.check_curvature(stated, "modulus")
        return stated

    @cached
    def regularizer_minimum(self) -> float:
        """A certified lower bound on R over the set."""
        return minimum(self._set, self._R)

    @cached
    def regularizer_maximum(self) -> float:
        """An upper bound on R over the set."""
        stated = known(self._R.maximum(self._region), "the regularizer's maximum on the set", "maximum")
        if self._own_regularizer:
            seen = self._R.value(self._observed.visited).max()
            if seen > stated + AGREEMENT * abs(seen):
                raise Contradicted("maximum", stated, f"the regularizer reaches {seen:.7g}")
        return stated

    @cached
    def diameter(self) -> float:
        """The diameter of the set, or an upper bound."""
        stated = known(diameter(self._set, self._norm), "the set's diameter", "diameter")
        if getattr(self._set, "declared_diameter", None):
            seen = self._longest_distance_seen()
            if seen > stated * (1 + AGREEMENT):
                raise Contradicted("diameter", stated, f"two points are {seen:.7g} apart")
        return stated

    def _longest_distance_seen(self) -> float:
        """Over the pairs whose distance a bound takes D for: the steps, and any point with a comparator.

        The point farthest from w_1 is tried against all others too, which finds at least half the true spread.
        """
        observed = self._observed
        visited = observed.visited
        farthest = visited[np.argmax(self._norm(visited - observed.start))]
        ends = [farthest, *otherwise(lambda: observed.comparators.points, ())]
        return max(observed.game.steps.max(), *(self._norm(visited - end).max() for end in ends))

    def contradictions(self) -> tuple[str, ...]:
        """Each declared constant that the game refutes, whether or not a bound reads it."""
        found = []
        for name in _DECLARABLE:
            try:
                getattr(self, name)
            except Contradicted as error:
                found.append(str(error))
            except RegretlabError:
                continue  # It is unknown.
        return tuple(found)


_DECLARABLE = (
    "loss_lipschitz",
    "loss_curvature",
    "declared_exp_concavity",
    "penalty_lipschitz",
    "penalty_curvature",
    "regularizer_curvature",
    "diameter",
    "regularizer_lipschitz",
    "regularizer_maximum",
)
