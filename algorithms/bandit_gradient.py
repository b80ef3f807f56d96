"""Gradient descent on a gradient that is estimated from one or two values."""

import copy
from math import inf, sqrt
from typing import Self

import numpy as np

from regretlab.algorithms.learner import Foresight, Learner, known
from regretlab.algorithms.round import Round
from regretlab.convex.arrays import Array, count, positive
from regretlab.convex.errors import InputError
from regretlab.convex.norms import L2_NORM
from regretlab.convex.parts import behaves_as
from regretlab.convex.schedules import Schedule, ScheduleLike
from regretlab.convex.sets import Ball, Box, L1Ball, NuclearBall, Polytope, Set
from regretlab.oracles.bounding import bounding_set
from regretlab.oracles.subproblem import Subproblem

_MOST_EXPLORATION = 0.999  # Of the radius. With all of it, the set would shrink to a point and leave nothing to solve.


class BanditGradient(Learner):
    """Play w_t = y_t + k s_t, for a random unit vector s_t, and step on an estimate of the gradient at y_t.

        one point:   g = d l_t(w_t) s_t / k
        two points:  g = d (l_t(w_t) - l_t(y_t - k s_t)) s_t / (2k)
        y_{t+1} = argmin g.y + ||y - y_t||^2 / (2 eta), over the set shrunk by the share k / radius

    The game charges l_t(w_t). With two points, that is in expectation the mean of the two values.

    Args:
        points: How many values it sees a round: 1 or 2. The regret grows as T^(3/4) or as sqrt(T).
        exploration: k. With eta, its default is the one that minimises the bound.
        radius: That of a ball in the set, about the origin or a box's middle. It is known for built-in sets.

    Source: Flaxman, Kalai and McMahan (2005); Agarwal, Dekel and Xiao (2010).

    >>> import regretlab as rl
    >>> game = rl.play(BanditGradient(Ball(2), points=2), rl.losses.Quadratic([[0.5, 0]] * 1000))
    >>> game.iterates[-1].round(1) + 0
    array([0.5, 0. ])
    """

    feedback = "value"

    def __init__(
        self,
        domain: Set,
        *,
        points: int = 1,
        seed: int = 0,
        eta: ScheduleLike | None = None,
        exploration: float | None = None,
        radius: float | None = None,
    ) -> None:
        super().__init__(domain, eta=eta)
        if count(points, "points") > 2:
            raise InputError(f"points must be 1 or 2, not {points}")
        self.points, self.queries, self.seed = points, points - 1, count(seed, "seed", least=0)
        self.centre, largest = _inner_ball(domain)
        self.radius = largest if radius is None else positive(radius, "radius")
        if not (0 < self.radius < inf and domain.contains(self.centre)) or 0 < largest < self.radius:
            raise InputError(
                f"BanditGradient needs a bounded set that holds a ball of a known radius about the origin, "
                f"which {domain!r} is not known to; pass a radius that fits, or on a Simplex use Exp3"
            )
        self.exploration = exploration if exploration is None else positive(exploration, "exploration")
        if (self.exploration or 0) >= self.radius:
            raise InputError(f"exploration must be below the radius, {self.radius:g}, not {exploration}")

    def _offset(self, t: int) -> Array:
        """k s_t."""
        direction = np.random.default_rng([self.seed, t]).standard_normal(self.domain.dim)
        return self.exploration / L2_NORM(direction) * direction

    def first_point(self) -> Array:
        return self.centre + self._offset(1)

    def pose(self, round: Round) -> Array:
        k, eta = self.exploration or 0.0, self.rate(round.t)
        # y = centre + shrink (x - centre) for a point x of the set itself, which is what the oracle is asked for.
        shrink, x = 1 - k / self.radius, round.state.get("x", self.centre)
        y = self.centre + shrink * (x - self.centre)
        offset = round.point.ravel() - y
        rise = round.value if self.points == 1 else (round.value - round.value_at(y - offset)) / 2
        estimate, a = self.domain.dim * rise / k**2 * offset, shrink**2 / eta
        x = round.state["x"] = round.solve(Subproblem(self.domain, shrink * estimate - a * x, a), start=x).point.ravel()
        return self.centre + shrink * (x - self.centre) + self._offset(round.t + 1)

    def prepared(self, game: Foresight) -> Self:
        learner = copy.copy(self)
        if self.exploration is None:
            T = game.known_rounds("exploration")
            tuned = self.radius / sqrt(T)
            if self.points == 1:
                D, L, B = self._constants(game, "exploration")
                tuned = sqrt(self.domain.dim * B * D / (L * (2 + D / self.radius))) / T**0.25
            learner.exploration = min(tuned, _MOST_EXPLORATION * self.radius)
        return Learner.prepared(learner, game)

    def default_rate(self, game: Foresight) -> Schedule:
        T, (D, L, B) = game.known_rounds("eta"), self._constants(game, "eta")
        longest = self.domain.dim * (L if self.points == 2 else B / (self.exploration or 1.0))
        return Schedule(D / (longest * sqrt(T)), "eta")

    def _constants(self, game: Foresight, option: str) -> tuple[float, float, float]:
        """D, L, and for one point a bound B on the size of the losses."""
        D = self.known_diameter(L2_NORM, option)
        L = game.known_lipschitz(L2_NORM, option) or 1.0
        if self.points == 2:
            return D, L, inf
        reach = min(D, float(bounding_set(self.domain).reach(self.centre)))
        return D, L, known(game.largest_loss(self.centre), "the size of the losses", option) + L * reach

    def _options(self) -> dict[str, object]:
        return {"points": self.points, "exploration": self.exploration, "seed": self.seed}


def _inner_ball(domain: Set) -> tuple[Array, float]:
    """The centre and the radius of a ball in the set. The radius is 0 if none is known."""
    origin = np.zeros(domain.dim)
    if behaves_as(domain, Box):
        width = float((domain.upper - domain.lower).min())
        return ((domain.lower + domain.upper) / 2, width / 2) if domain.bounded else (origin, 0.0)
    if behaves_as(domain, Polytope):
        lengths = L2_NORM(domain.A)
        return origin, float((domain.b[lengths > 0] / lengths[lengths > 0]).min(initial=inf))
    for kind, most_terms in ((Ball, 1), (L1Ball, domain.dim), (NuclearBall, min(domain.shape))):
        if behaves_as(domain, kind):
            return origin, domain.radius / sqrt(most_terms)
    return origin, 0.0
