"""The one form that every update takes."""

from dataclasses import dataclass, field, replace
from math import inf
from typing import Any

import numpy as np

from regretlab.convex.arrays import Array, finite, positive, typed
from regretlab.convex.errors import InputError
from regretlab.convex.losses import Losses
from regretlab.convex.penalties import L2, NO_PENALTY, BasePenalty
from regretlab.convex.regularizers import BaseRegularizer, Euclidean
from regretlab.convex.sets import Set

UNBOUNDED = "the objective is unbounded below on the set; use a bounded set, a regularizer or an L2 penalty"
_EUCLIDEAN = Euclidean()


@dataclass(eq=False, slots=True)
class Subproblem:
    """Minimise <theta, w> + a R(w) + b r(w) + sum of weights[s] losses[s](w) over the domain.

    `theta` defaults to zero, and `weights` may be one number for all the losses.
    """

    domain: Set
    theta: Any = None
    a: float = 0.0
    regularizer: BaseRegularizer = field(default_factory=lambda: _EUCLIDEAN)
    b: float = 0.0
    penalty: BasePenalty = NO_PENALTY
    losses: Losses | None = None
    weights: Any = 1.0

    def __post_init__(self) -> None:
        if self.theta is None:
            self.theta = np.zeros(typed(self.domain, Set, "domain", "a set such as rl.Ball(dim)").dim)
        if self.losses is not None and not getattr(self.weights, "ndim", isinstance(self.weights, list | tuple)):
            self.weights = np.full(len(self.losses), self.weights, dtype=float)

    def checked(self) -> "Subproblem":
        """A copy whose numbers are known to be usable."""
        typed(self.regularizer, BaseRegularizer, "regularizer", "like rl.Entropy()")
        typed(self.penalty, BasePenalty, "penalty", "like rl.L1(0.1)")
        typed(self.losses, Losses | None, "losses", "from rl.losses")
        for part in (self.domain, self.regularizer, self.penalty, self.losses):
            if part is not None:
                part.require_one_definition()
        theta, weights = finite(self.theta, "theta", 1), self.weights
        if len(theta) != self.domain.dim:
            raise InputError(f"theta has size {len(theta)}, but the set has dimension {self.domain.dim}")
        if self.losses is not None:
            if self.losses.dim not in (None, self.domain.dim):
                raise InputError(f"the losses have dimension {self.losses.dim}, but the set has {self.domain.dim}")
            weights = finite(weights, "weights", 1)
            if len(weights) != len(self.losses) or weights.min() < 0:
                raise InputError(f"weights must be {len(self.losses)} non-negative numbers, one for each loss")
        a, b = positive(self.a, "a", or_zero=True), positive(self.b, "b", or_zero=True)
        return replace(self, theta=theta, a=a, b=b, weights=weights)

    def checked_start(self, start: Any) -> Array:
        """A copy of a point to start from. A method may return it as its answer, so it must be in the set."""
        point = finite(start, "start", 1)
        if not self.domain.contains(point):
            raise InputError(f"start must be a point of the subproblem's set, which has dimension {self.domain.dim}")
        return point

    def value(self, w: Array) -> float:
        """The objective at w."""
        total = float(self.theta.dot(w))
        if self.a:
            total += self.a * float(self.regularizer.value(w))
        if self.b and self.penalty:
            total += self.b * float(self.penalty.value(w))
        if self.losses is not None:
            total += self.losses.total(w, self.weights)
        return total if total > -inf else inf  # NaN and overflow count as outside the domain.

    def stiffened(self, curvature: float, centre: Array | None = None) -> "Subproblem":
        """The problem with curvature ||w - centre||^2 / 2 added, up to a constant. The default centre is the origin."""
        b = self.b or 1.0
        penalty = (self.penalty if self.b else NO_PENALTY) + L2(curvature / b)
        theta = self.theta if centre is None else self.theta - curvature * centre
        return replace(self, theta=theta, b=b, penalty=penalty)

    def simplified(self) -> "Subproblem":
        """The same problem up to a constant, with linear and quadratic losses summed into theta and r."""
        if self.losses is None:
            return self
        losses, weights = self.losses.unfold(self.weights)
        if (summed := losses.summed(weights)) is not None:
            bare = replace(self, theta=self.theta + summed.slope, losses=None)
            return bare.stiffened(summed.curvature) if summed.curvature else bare
        if not (weights[-1] or weights.any()):
            return replace(self, losses=None)
        return self if losses is self.losses else replace(self, losses=losses, weights=weights)
