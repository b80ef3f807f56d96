"""The learners whose metric grows with the squares of the gradients: AdaGrad and FTRL-Proximal."""

from collections.abc import Callable
from math import inf, sqrt
from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from regretlab.algorithms.learner import Foresight, known
from regretlab.algorithms.recursive import Kernels, Recursive, Step, add_outer_product, less_metric_times, mirror_slope
from regretlab.convex.arrays import Array, flag, one_of, positive
from regretlab.convex.jit import inline, jit, kernel
from regretlab.convex.norms import L2_NORM, Norm
from regretlab.convex.penalties import BasePenalty
from regretlab.convex.schedules import Schedule, ScheduleLike
from regretlab.convex.sets import Set
from regretlab.convex.spectra import write_symmetric
from regretlab.convex.vectors import combine, dot, largest

_SMALL_RIDGE = 1e-6  # The default, as a share of L, where the ridge only breaks ties.
# With no ridge, a direction that no gradient has had counts as this share of the largest, or before any as the second.
_LEAST_SHARE, _LEAST = 1e-12, 1e-30


class Adaptive(Recursive):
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
        one_of(metric, _METRICS, "metric")
        if metric == "full":
            self.require_small()
        self.ridge = None if ridge is None else positive(ridge, "ridge", or_zero=True)
        self.metric = metric

    @property
    def distance(self) -> Norm:
        """The norm of D and L."""
        return Norm(inf) if self.metric == "diagonal" else L2_NORM

    def _kernels(self, slope: Callable[[Step], float], number: float = 0.0) -> Kernels:
        numbers = self.ridge or 0.0, number
        return Kernels(_METRICS[self.metric], slope, numbers, self.metric == "full", self.metric == "diagonal")

    def prepared(self, game: Foresight) -> Self:
        learner = super().prepared(game)
        if self.ridge is None:
            learner.ridge = self.default_ridge(game.lipschitz(Norm(1) if self.metric == "diagonal" else L2_NORM))
        return learner

    def default_ridge(self, lipschitz: float) -> float:
        return _SMALL_RIDGE * lipschitz if lipschitz < inf else 0.0

    def default_rate(self, game: Foresight) -> Schedule:
        D = self.known_diameter(self.distance, "eta")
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

    def kernels(self) -> Kernels:
        return self._kernels(mirror_slope if self.form == "mirror" else _dual_slope)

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
        self.penalty_once = flag(penalty_once, "penalty_once")

    def kernels(self) -> Kernels:
        return self._kernels(_proximal_slope, float(self.penalty_once))

    def _options(self) -> dict[str, object]:
        return {"ridge": self.ridge, "penalty_once": self.penalty_once}


@kernel
def _diagonal_metric(step: Step) -> None:
    g, squares = step.gradient, step.new[1]
    for i in range(len(g)):
        squares[i] = step.old[1, i] + g[i] * g[i]
    _write_roots(step, squares, step.H[0])


@kernel
def _norm_metric(step: Step) -> None:
    step.new[1] = step.old[1, 0] + dot(step.gradient, step.gradient)
    _write_roots(step, step.new[1], step.H[0])


@jit
def _full_metric(step: Step) -> None:
    add_outer_product(step)
    if not largest(step.new[1:].ravel()) < inf:
        step.H[:] = inf
        return
    values, vectors = np.linalg.eigh(step.new[1:])
    _write_roots(step, values, values)
    write_symmetric(vectors, values, step.H.ravel())


@inline
def _write_roots(step: Step, squares: Array, out: Array) -> None:
    """The eigenvalues of H, from those of the summed squares."""
    ridge = step.numbers[0]
    for i in range(len(out)):
        out[i] = (ridge + sqrt(max(squares[i], 0.0))) * (1 / step.rate)
    if ridge == 0:
        floor = _LEAST_SHARE * largest(out) or _LEAST
        for i in range(len(out)):
            out[i] = out[i] or floor


_METRICS = {"diagonal": _diagonal_metric, "full": _full_metric, "norm": _norm_metric}


@kernel
def _dual_slope(step: Step) -> float:
    """The memory sums the gradients."""
    combine(step.old[0], 1.0, step.gradient, step.new[0])
    less_metric_times(step.new[0], step.H, step.start, step.theta)
    return float(step.t)


@kernel
def _proximal_slope(step: Step) -> float:
    """Theta gains g_t - (H_t - H_{t-1}) w_t. The memory holds the last diagonal."""
    for i in range(len(step.theta)):
        step.new[0, i] = step.H[0, i]
        step.theta[i] = step.old_theta[i] + step.gradient[i] - (step.H[0, i] - step.old[0, i]) * step.point[i]
    return 1.0 if step.numbers[1] else float(step.t)
