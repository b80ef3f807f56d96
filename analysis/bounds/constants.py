"""The constants of one game: derived, or declared and then tested, or read off the subgradients met."""

from collections.abc import Callable
from math import inf
from typing import Any

import numpy as np

from regretlab.analysis.bounds.declaration import NotApplicable
from regretlab.analysis.bounds.evidence import (
    Contradicted,
    Evidence,
    pairwise_lipschitz,
)
from regretlab.analysis.bounds.run import Run
from regretlab.analysis.bounds.shorthand import SHORTEST, fact, otherwise
from regretlab.convex.arrays import Array
from regretlab.convex.errors import RegretlabError
from regretlab.convex.regularizers import Regularizer
from regretlab.convex.sets import FiniteSet
from regretlab.oracles.bounding import bounding_set
from regretlab.oracles.constants import diameter, minimum, modulus


def _known(value: float, what: str, keyword: str) -> float:
    if not value < inf:
        raise NotApplicable(f"{what} is infinite or unknown (a user's own is declared with {keyword}=)")
    return float(value)


class Constants(Run):
    """What is true of a whole game, in its norm. An array has one entry a round."""

    @fact
    def loss_lipschitz(self) -> Array:
        """A Lipschitz constant of each l_t on the set, or infinity."""
        stated = self.game.sequence.lipschitz(bounding_set(self.domain), self.norm)
        if self.derived:
            return stated
        if isinstance(self.domain, FiniteSet):
            exact = pairwise_lipschitz(self.game.sequence, self.domain.points, self.norm)
            Evidence(exact, exact).admit_lipschitz(stated, "lipschitz", self.rounding)
            return np.where(stated < inf, stated, exact)
        if (stated < inf).any():
            self._loss_evidence.admit_lipschitz(stated, "lipschitz", self.rounding)
        return stated

    @fact
    def penalty_lipschitz(self) -> float:
        stated = self.r.lipschitz(bounding_set(self.domain), self.norm)
        if self.r.functions and stated < inf:
            self._penalty_evidence.admit_lipschitz(stated, "lipschitz of the penalty")
        return stated

    @fact
    def loss_L(self) -> float:
        """L of the losses without the penalty."""
        return _known(self.loss_lipschitz.max(initial=SHORTEST), "the losses' Lipschitz constant", "lipschitz")

    @fact
    def L(self) -> float:
        """L of the whole loss l_t + r."""
        return self.loss_L + _known(self.penalty_lipschitz, "the penalty's Lipschitz constant", "lipschitz")

    @fact
    def loss_curvature(self) -> Array:
        """The modulus of strong convexity of each l_t."""
        stated = self.game.sequence.curvature(self.domain.dim, self.norm)
        if stated.any() and not self.derived:
            self._loss_evidence.admit_curvature(stated, "strong_convexity")
        return stated

    @fact
    def rho(self) -> float:
        """The modulus of strong convexity of r."""
        stated = self.r.curvature(self.domain.dim, self.norm)
        if self.r.declared_curvature:
            self._penalty_evidence.admit_curvature(stated, "strong_convexity of the penalty")
        return stated

    @fact
    def alpha(self) -> float:
        """The modulus of strong convexity of every whole loss l_t + r."""
        return self.loss_curvature.min() + self.rho

    @fact
    def mu(self) -> float:
        """The modulus of strong convexity of R."""
        stated = modulus(self.R, self.domain)
        if not stated > 0:
            raise NotApplicable("the regularizer has no known modulus here (a user's own is declared with modulus=)")
        if isinstance(self.R, Regularizer):
            self._regularizer_evidence.admit_curvature(stated, "modulus")
        return stated

    @fact
    def D(self) -> float:
        """The diameter of the set, or an upper bound."""
        stated = _known(diameter(self.domain, self.norm), "the set's diameter", "diameter")
        if getattr(self.domain, "declared_diameter", None):
            far = self.visited[np.argmax(self.norm(self.visited - self.start))]
            ends = [far, *otherwise(lambda: self.comparators[1], ())]  # The bounds take D for a distance from u.
            seen = max(self.game.steps.max(), *(self.norm(self.visited - end).max() for end in ends))
            if seen > stated * (1 + 1e-9):
                raise Contradicted("diameter", stated, f"two points are {seen:.7g} apart")
        return stated

    @fact
    def G(self) -> float:
        """A bound on the dual norm of R's gradient over the set."""
        stated = _known(self.R.steepest(bounding_set(self.domain)), "the regularizer's steepest slope G", "steepest")
        if isinstance(self.R, Regularizer):
            self._regularizer_evidence.admit_lipschitz(stated, "steepest")
        return stated

    @fact
    def R_max(self) -> float:
        stated = _known(self.R.maximum(bounding_set(self.domain)), "the regularizer's maximum on the set", "maximum")
        if isinstance(self.R, Regularizer) and (seen := self.R.value(self.visited).max()) > stated + 1e-9 * abs(seen):
            raise Contradicted("maximum", stated, f"the regularizer reaches {seen:.7g}")
        return stated

    def contradictions(self) -> tuple[str, ...]:
        """Each declared constant that the run refutes, whether or not a bound reads it."""
        found = []
        for name in ("loss_lipschitz", "loss_curvature", "penalty_lipschitz", "rho", "mu", "D", "G", "R_max"):
            try:
                getattr(self, name)
            except Contradicted as error:
                found.append(str(error))
            except RegretlabError:
                continue  # It is unknown.
        return tuple(found)

    @fact
    def R_min(self) -> float:
        """A certified lower bound on R."""
        return minimum(self.domain, self.R)

    @fact
    def r_min(self) -> float:
        """A certified lower bound on r."""
        return minimum(self.domain, self.r) if self.r else 0.0

    @fact
    def penalties(self) -> Array:
        """r at w_1, ..., w_{T+1}."""
        return self.r.value(self.game.iterates) if self.r else np.zeros(self.rounds + 1)

    @fact
    def _penalty_slopes(self) -> Array:
        return self.r.subgradient(self.game.iterates)

    def _met(self, lengths: Callable[[], Array], stated: Callable[[], Array]) -> Array:
        """The lengths of the subgradients met, and a Lipschitz constant in the rounds that have none."""
        unknown = np.full(self.rounds, inf)
        met = unknown if self.nonconvexity else otherwise(lengths, unknown)
        missing = ~np.isfinite(met)
        if missing.any():
            met = np.where(missing, stated(), met)
        for k in np.flatnonzero(met == inf)[:1]:
            raise NotApplicable(f"round {k + 1} has neither a subgradient on record nor a Lipschitz constant")
        return np.maximum(met, SHORTEST)

    def _whole(self, gradients: Callable[[], Any], lengths: Callable[[], Array], where: slice) -> Array:
        """The length of a loss's subgradient plus the penalty's, at the iterates `where`."""
        if not self.r:
            return lengths()
        if not self.kept:
            return lengths() + self.penalty_lipschitz
        rows, slopes = gradients(), self._penalty_slopes[where]
        return self.norm.dual(rows + slopes) if isinstance(rows, np.ndarray) else lengths() + self.norm.dual(slopes)

    def _whole_lipschitz(self) -> Array:
        return self.loss_lipschitz + self.penalty_lipschitz

    @fact
    def g(self) -> Array:
        """The dual norm of g_t, the subgradient of l_t at w_t."""
        return self._met(lambda: self.game.gradient_norms, lambda: self.loss_lipschitz)

    @fact
    def k(self) -> Array:
        """The fastest that l_t + r can fall from w_t."""
        return self._met(
            lambda: self._whole(lambda: self.game.gradients, lambda: self.g, slice(-1)), self._whole_lipschitz
        )

    @fact
    def k_ahead(self) -> Array:
        """The fastest that l_t + r can fall from w_{t+1}."""

        def lengths() -> Array:
            rows = self._slopes_ahead
            return self._whole(lambda: rows, lambda: self.norm.dual(rows), slice(1, None))

        return self._met(lengths, self._whole_lipschitz)

    @fact
    def k_linear(self) -> Array:
        """The fastest that g_t.w + r can fall from w_{t+1}."""
        return self._whole(lambda: self.game.gradients, lambda: self.g, slice(1, None))

    @fact
    def constant_rate(self) -> bool:
        return bool((self.eta == self.eta[0]).all())

    @fact
    def size(self) -> float:
        """The length of the points, which sets the scale of rounding errors."""
        return float(self.norm(self.game.iterates if self.kept else np.array([self.start, self.game.last_point])).max())
