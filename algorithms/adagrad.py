"""The learners whose metric grows with the squares of the gradients: AdaGrad and FTRL-Proximal."""

from math import inf, sqrt
from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from regretlab.algorithms.learner import Foresight, Learner, known
from regretlab.algorithms.round import Round
from regretlab.convex.arrays import Array, one_of, positive
from regretlab.convex.errors import InputError
from regretlab.convex.norms import L2_NORM, Norm
from regretlab.convex.penalties import BasePenalty
from regretlab.convex.regularizers import Mahalanobis
from regretlab.convex.schedules import Schedule, ScheduleLike
from regretlab.convex.sets import Set
from regretlab.oracles.constants import diameter
from regretlab.oracles.subproblem import Subproblem

MOST_FULL = 5000  # The largest dimension for a full metric, which is factorised in every round.

_SMALL_RIDGE = 1e-6  # The default, as a share of L, where the ridge only breaks ties.
# With no ridge, a direction that no gradient has had counts as this share of the largest, or before any as the second.
_LEAST_SHARE, _LEAST = 1e-12, 1e-30


class Adaptive(Learner):
    """A learner with the metric H_t = (ridge + S_t) / eta, where S_t is the root of the gradients' summed squares."""

    def __init__(
        self,
        domain: Set,
        eta: ScheduleLike | None,
        ridge: float | None,
        metric: str,
        penalty: BasePenalty | None,
        start: ArrayLike | None,
    ) -> None:
        super().__init__(domain, eta=eta, penalty=penalty, start=start)
        one_of(metric, ("diagonal", "full", "norm"), "metric")
        if metric == "full":
            require_small(domain)
        self.ridge = None if ridge is None else positive(ridge, "ridge", or_zero=True)
        self.metric = metric

    @property
    def distance(self) -> Norm:
        """The norm of D and L."""
        return Norm(inf) if self.metric == "diagonal" else L2_NORM

    def squares(self, gradients: Array) -> Array:
        """The sum of the squares of these rows, as a matrix or its diagonal."""
        if self.metric == "full":
            return gradients.T @ gradients
        squares = np.vecdot(gradients.T, gradients.T)
        return squares if self.metric == "diagonal" else np.full(len(squares), squares.sum())

    def root(self, squares: Array) -> Array:
        """ridge + S_t, in the same form."""
        if not np.isfinite(squares).all():
            raise InputError("the squares of the gradients overflow floating point; scale the data")
        values, vectors = (squares, None) if squares.ndim == 1 else np.linalg.eigh(squares)
        roots = (self.ridge or 0.0) + np.sqrt(np.maximum(values, 0))
        roots = np.maximum(roots, _LEAST_SHARE * roots.max() or _LEAST)
        if vectors is None:
            return roots
        half = vectors * np.sqrt(roots)
        return half @ half.T

    def next_metric(self, round: Round) -> Mahalanobis:
        """w'H_t w / 2, once the round's gradient is added to the squares."""
        round.state["squares"] = round.state.get("squares", 0.0) + self.squares(round.gradient.reshape(1, -1))
        return Mahalanobis(self.root(round.state["squares"]) / self.rate(round.t))

    def prepared(self, game: Foresight) -> Self:
        learner = super().prepared(game)
        if self.ridge is None:
            learner.ridge = self.default_ridge(game.lipschitz(Norm(1) if self.metric == "diagonal" else L2_NORM))
        return learner

    def default_ridge(self, lipschitz: float) -> float:
        return _SMALL_RIDGE * lipschitz if lipschitz < inf else 0.0

    def default_rate(self, game: Foresight) -> Schedule:
        D = known(diameter(self.domain, self.distance), "the set's diameter", "eta")
        return Schedule(D / sqrt(2) or 1.0, "eta")


class AdaGrad(Adaptive):
    """AdaGrad, with the metric H_t = (ridge + S_t) / eta.

        mirror:  w_{t+1} = argmin g_t.w + r(w) + ||w - w_t||^2_{H_t} / 2
        dual:    w_{t+1} = argmin (g_1 + ... + g_t).w + t r(w) + ||w - w_1||^2_{H_t} / 2

    Args:
        eta: By default D / sqrt(2).
        ridge: By default L for the dual form, whose bound needs that much; and 1e-6 L, or 0 if L is unknown.
        metric: S_t is "diagonal", the root of each coordinate's sum of squares; "full", the root of the sum of
            g g'; or "norm", the root of the sum of ||g||^2. For the first, D and L are in the max norm.
        form: "mirror" or "dual".

    The other arguments are those of `Learner`. Source: Duchi, Hazan and Singer (2011).

    >>> import regretlab as rl
    >>> rl.play(AdaGrad(rl.Box(1), eta=0.5, ridge=0), rl.losses.Linear([[3], [4]])).iterates.ravel()
    array([ 0. , -0.5, -0.9])
    """

    def __init__(
        self,
        domain: Set,
        *,
        eta: ScheduleLike | None = None,
        ridge: float | None = None,
        metric: Literal["diagonal", "full", "norm"] = "diagonal",
        form: Literal["mirror", "dual"] = "mirror",
        penalty: BasePenalty | None = None,
        start: ArrayLike | None = None,
    ) -> None:
        super().__init__(domain, eta, ridge, metric, penalty, start)
        one_of(form, ("mirror", "dual"), "form")
        self.form = form

    def pose(self, round: Round) -> Subproblem:
        H, slope = self.next_metric(round), round.gradient.ravel()
        if self.form == "mirror":
            return Subproblem(self.domain, slope - H.gradient(round.point.ravel()), 1.0, H, 1.0, self.penalty)
        total = round.state["total"] = round.state.get("total", 0.0) + slope
        return Subproblem(self.domain, total - H.gradient(self.start), 1.0, H, round.t, self.penalty)

    def default_ridge(self, lipschitz: float) -> float:
        if self.form == "dual":
            return known(lipschitz, "the losses' Lipschitz constant", "ridge")
        return super().default_ridge(lipschitz)

    def _options(self) -> dict[str, object]:
        return {"ridge": self.ridge, "metric": self.metric, "form": self.form}


class FTRLProximal(Adaptive):
    """FTRL-Proximal, with diagonal AdaGrad's metric H_t, and H_0 = 0.

        w_{t+1} = argmin (g_1 + ... + g_t).w + t r(w) + sum_{s <= t} ||w - w_s||^2_{H_s - H_{s-1}} / 2

    Args:
        eta, ridge: As for `AdaGrad`. They are Vowpal Wabbit's alpha and beta.
        penalty_once: Put r for t r, as Vowpal Wabbit does. The game's regret still charges r in every round.

    The other arguments are those of `Learner`. Source: McMahan (2017).

    >>> import regretlab as rl
    >>> learner = FTRLProximal(rl.Box(1), eta=0.5, ridge=1, penalty=rl.L1(1) + rl.L2(1))
    >>> 126 * rl.play(learner, rl.losses.Linear([[3], [4], [-12]])).iterates.ravel()
    array([  0., -28., -53.,   0.])
    """

    def __init__(
        self,
        domain: Set,
        *,
        eta: ScheduleLike | None = None,
        ridge: float | None = None,
        penalty: BasePenalty | None = None,
        start: ArrayLike | None = None,
        penalty_once: bool = False,
    ) -> None:
        super().__init__(domain, eta, ridge, "diagonal", penalty, start)
        self.penalty_once = penalty_once

    def pose(self, round: Round) -> Subproblem:
        H, state = self.next_metric(round), round.state
        diagonal = H.gradient(np.ones(self.domain.dim))
        added = diagonal - state.get("diagonal", 0.0)
        state["theta"] = state.get("theta", 0.0) + round.gradient.ravel() - added * round.point.ravel()
        state["diagonal"] = diagonal
        return Subproblem(self.domain, state["theta"], 1.0, H, 1.0 if self.penalty_once else round.t, self.penalty)

    def _options(self) -> dict[str, object]:
        return {"ridge": self.ridge, "penalty_once": self.penalty_once}


def require_small(domain: Set) -> None:
    """Refuse a dimension in which a full metric would not fit."""
    if domain.dim > MOST_FULL:
        raise InputError(
            f"a full metric is limited to {MOST_FULL:,} dimensions, not {domain.dim:,}; use AdaGrad's diagonal one"
        )
