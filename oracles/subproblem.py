"""The one form that every update takes."""

from dataclasses import dataclass, field, replace
from math import inf
from typing import Any

import cvxpy as cp
import numpy as np
from numpy.typing import ArrayLike

from regretlab.convex.arrays import Array, finite, floats, positive, typed
from regretlab.convex.errors import InputError
from regretlab.convex.losses import Losses
from regretlab.convex.penalties import L2, NO_PENALTY, BasePenalty
from regretlab.convex.regularizers import BaseRegularizer, Euclidean
from regretlab.convex.sets import Set
from regretlab.convex.shapes import described, flattened, vector

UNBOUNDED = "the objective is unbounded below on the set; use a bounded set, a regularizer or an L2 penalty"
_EUCLIDEAN = Euclidean()


@dataclass(eq=False, slots=True)
class Subproblem:
    """Minimise <theta, w> + a R(w) + b r(w) + sum of weights[s] losses[s](w) over the domain.

    `theta` defaults to zero, and `weights` may be one number for all the losses. Where the set's points are matrices,
    theta and each w may be matrices or flat.

    >>> from regretlab import Ball
    >>> problem = Subproblem(Ball(2), theta=[-2, 0], a=1)
    >>> problem.value([0, 0]), problem.subgradient([0, 0]), round(problem.gap([0, 0]), 9)
    (0.0, array([-2.,  0.]), 1.5)
    """

    domain: Set
    theta: Any = None
    a: float = 0.0
    regularizer: BaseRegularizer = field(default_factory=lambda: _EUCLIDEAN)
    b: float = 0.0
    penalty: BasePenalty = NO_PENALTY
    losses: Losses | None = None
    weights: Any = 1.0
    #: The accurate solve that `gap` measures against, where the oracle has already made one.
    reference: Any = field(default=None, init=False, repr=False)
    #: If there are inner variables: the answer's bytes, and the value that its gap was measured from. A new solve for
    #: them might give a slightly higher one.
    ceiling: tuple[bytes, float] | None = field(default=None, init=False, repr=False)

    def __post_init__(self) -> None:
        if self.theta is None:
            self.theta = np.zeros(typed(self.domain, Set, "domain", "a set such as rl.Ball(dim)").dim)
        elif type(self.theta) is not np.ndarray:
            self.theta = floats(self.theta, "theta")
        if getattr(self.domain, "_shape", None):
            self._take_shape()
        if self.losses is not None and not (type(self.weights) is np.ndarray and self.weights.ndim):
            weights = floats(self.weights, "weights")
            self.weights = weights if weights.ndim else np.full(len(self.losses), weights)

    def _take_shape(self) -> None:
        shape = self.domain.shape
        self.theta = flattened(self.theta, shape)
        for name in ("regularizer", "penalty", "losses"):
            if hasattr(part := getattr(self, name), "on"):  # Anything else is for `checked` to refuse.
                setattr(self, name, part.on(shape))

    def checked(self) -> "Subproblem":
        """A copy whose numbers are known to be usable."""
        typed(self.regularizer, BaseRegularizer, "regularizer", "like rl.Entropy()")
        typed(self.penalty, BasePenalty, "penalty", "like rl.L1(0.1)")
        typed(self.losses, Losses | None, "losses", "from rl.losses")
        self.regularizer.on(self.domain.shape)  # It may refuse the shape.
        for part in (self.domain, self.regularizer, self.penalty, self.losses):
            if part is not None:
                part.require_one_definition()
        theta, weights = finite(flattened(self.theta, self.domain.shape), "theta", 1), self.weights
        if len(theta) != self.domain.dim:
            raise InputError(f"theta has size {len(theta)}, but the set has {described(self.domain.shape)}")
        if self.losses is not None:
            if self.losses.on(self.domain.shape).dim not in (None, self.domain.dim):
                raise InputError(f"the losses have dimension {self.losses.dim}, but the set has {self.domain.dim}")
            weights = finite(weights, "weights", 1)
            if len(weights) != len(self.losses) or weights.min() < 0:
                raise InputError(f"weights must be {len(self.losses)} non-negative numbers, one for each loss")
        a, b = positive(self.a, "a", or_zero=True), positive(self.b, "b", or_zero=True)
        return replace(self, theta=theta, a=a, b=b, weights=weights)

    def checked_start(self, start: Any) -> Array:
        """A copy of a point to start from. A method may return it as its answer, so it must be in the set."""
        point = finite(flattened(floats(start, "start"), self.domain.shape), "start", 1)
        if not self.domain.contains(point):
            raise InputError(f"start must be a point of the subproblem's set, which has {described(self.domain.shape)}")
        return point

    def value(self, w: ArrayLike) -> float:
        """The objective at w."""
        w = np.asarray(w, float)
        if w.ndim > 1:
            w = flattened(w, self.domain.shape)
        total = float(self.theta.ravel().dot(w))
        if self.a:
            total += self.a * float(self.regularizer.value(w))
        if self.b and self.penalty:
            total += self.b * float(self.penalty.value(w))
        if self.losses is not None:
            total += self.losses.total(w, self.weights)
        if self.ceiling is not None and self.ceiling[0] == w.tobytes():
            total = min(total, self.ceiling[1])
        return total if total > -inf else inf  # NaN and overflow count as outside the domain.

    def subgradient(self, w: ArrayLike) -> Array:
        """A subgradient of the objective at w. It is not finite where there is none."""
        w = np.asarray(w, float)
        if w.ndim > 1:
            return self.subgradient(vector(w, "w", self.domain.shape)).reshape(w.shape)
        total = self.theta.ravel() + self.losses_subgradient(w)
        if self.a:
            total += self.a * self.regularizer.gradient(w)
        if self.b and self.penalty:
            total += self.b * self.penalty.subgradient(w)
        return total

    def losses_subgradient(self, w: Array) -> Array:
        """A subgradient at w of the weighted sum of the losses alone."""
        if self.losses is None:
            return np.zeros(len(w))
        if len(self.weights) == 1:
            return self.weights[0] * self.losses.subgradient(w)
        return self.weights @ self.losses.subgradients(w)

    def gap(self, w: ArrayLike) -> float:
        """A certified bound on how far the objective at w, a point of the set, is above the minimum.

        It is within 1% of the truth, or as small as delta = 0 promises. Inside a solver it costs one evaluation, and
        elsewhere one solve.
        """
        from regretlab.oracles.measuring import gap

        return gap(self, w)

    def to_cvxpy(self) -> tuple[cp.Problem, cp.Variable]:
        """A new CVXPY problem with no parameters, whose objective is `value`; and its variable w."""
        from regretlab.oracles.modelling import to_cvxpy

        return to_cvxpy(self)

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
