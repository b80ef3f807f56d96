"""The learners that step from the last point: COMiD, mirror descent, IOL and mixed-Bregman FTRL."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from regretlab.algorithms.round import Round
from regretlab.algorithms.rule import Coefficients, Rule
from regretlab.convex.arrays import Array, flag
from regretlab.convex.errors import UnboundedError
from regretlab.convex.parts import behaves_as
from regretlab.convex.regularizers import BaseRegularizer, Entropy, Euclidean
from regretlab.convex.schedules import ScheduleLike
from regretlab.convex.sets import Set
from regretlab.oracles.subproblem import Subproblem

_UNDERFLOWED = -706  # The entropy's gradient is below this at a weight that shows as zero.


class IOL(Rule):
    """Implicit online learning.

        w_{t+1} = argmin eta_t (l_t + r)(w) + D_R(w, w_t)

    The arguments are those of `Learner`. Source: the paper's (47) and (60).

    >>> import regretlab as rl
    >>> rl.play(IOL(rl.Ball(2), eta=1), rl.losses.Hinge([[2, 0]], [1])).iterates[-1]
    array([0.5, 0. ])
    """

    memory, centred = "last", True

    def coefficients(self, t: Any, rate: Any) -> Coefficients:
        return Coefficients(s=-1.0, a=1.0, b=rate, weight=1.0, scale=rate)


class COMiD(Rule):
    """Composite objective mirror descent. With the Euclidean R it is FOBOS.

        w_{t+1} = argmin eta_t (g_t.w + r(w)) + D_R(w, w_t)

    The arguments are those of `Learner`. Source: the paper's Section 7.4.

    >>> import regretlab as rl
    >>> rl.play(COMiD(rl.Ball(2), eta=0.5, penalty=rl.L1(0.2)), rl.losses.Linear([[-1, 0.1]])).iterates[-1]
    array([0.4, 0. ])
    """

    centred = True

    def coefficients(self, t: Any, rate: Any) -> Coefficients:
        return Coefficients(q=rate, s=-1.0, a=1.0, b=rate)


class _PostRule(Rule):
    """An update of the post. Its 2-step form goes to the unconstrained minimiser x~ and projects from there.

    The projection minimises the same objective up to a constant, so it is posed as the 1-step update.
    """

    centred = True

    def __init__(
        self,
        domain: Set,
        *,
        eta: ScheduleLike | None = None,
        regularizer: BaseRegularizer | None = None,
        start: ArrayLike | None = None,
        two_step: bool = False,
    ) -> None:
        super().__init__(domain, eta=eta, regularizer=regularizer, start=start)
        self.two_step = flag(two_step, "two_step")

    @property
    def compiled(self) -> bool:
        always_exists = behaves_as(self.regularizer, Euclidean) or behaves_as(self.regularizer, Entropy)
        return self._poses_as(_PostRule) and (not self.two_step or always_exists)

    def pose(self, round: Round) -> Subproblem:
        problem = super().pose(round)
        if self.two_step and np.isnan(problem.regularizer.inverse_gradient(-problem.theta / problem.a)).any():
            raise UnboundedError(
                f"the intermediate point does not exist: with {self.regularizer!r} the unconstrained step is "
                "unbounded below; use a smaller eta, non-negative losses or two_step=False"
            )
        return problem

    def intermediates(self, points: Array, gradients: Array) -> Array:
        """x~_{t+1} for each round t from 1, given w_t and g_t."""
        now = Coefficients(*(column[:, None] for column in self.table(1, len(points) + 1)))
        mirrors = self.regularizer.gradient(points)
        # A weight that underflowed has lost its logarithm, but the step that led to it gives that back.
        for t in np.flatnonzero(np.isinf(mirrors).any(axis=1)):
            free = -(now.q[t - 1] * gradients[t - 1] + now.s[t - 1] * mirrors[t - 1]) / now.a[t - 1]
            heaviest = np.argmax(points[t])
            mirrors[t] = np.where(
                points[t] > 0, mirrors[t], np.minimum(free + mirrors[t, heaviest] - free[heaviest], _UNDERFLOWED)
            )
        return self.regularizer.inverse_gradient(-(now.q * gradients + now.s * mirrors) / now.a)

    def _options(self) -> dict[str, object]:
        return {"two_step": self.two_step}


class MirrorDescent(_PostRule):
    """Online mirror descent: projected gradient with `Euclidean()`, and Hedge with `Entropy()`.

        w_{t+1} = argmin eta_t g_t.w + D_R(w, w_t)

    With `two_step`, `game.intermediates` holds x~. Source: the paper's (46), and the post's OMD.

    >>> import regretlab as rl
    >>> hedge = MirrorDescent(rl.Simplex(2), eta=np.log(3), regularizer=rl.Entropy())
    >>> rl.play(hedge, rl.losses.Linear([[1, 0]])).iterates[-1]
    array([0.25, 0.75])
    """

    coefficients = COMiD.coefficients


class MixedBregmanFTRL(_PostRule):
    """The post's FTRL in mirror form. It equals FTRL only while the iterates stay off the boundary.

        w_{t+1} = argmin g_t.w + Breg_{eta_t, eta_{t-1}}(w || w_t)

    With `two_step`, `game.intermediates` holds x~. Source: the post's 1-step and 2-step FTRL.

    >>> import regretlab as rl
    >>> rl.play(MixedBregmanFTRL(rl.Simplex(2), eta=1), rl.losses.Linear([[1, 0], [1, 0], [0, 1]])).iterates[-1]
    array([0.5, 0.5])
    """

    def coefficients(self, t: Any, rate: Any) -> Coefficients:
        return Coefficients(q=1.0, s=-1 / self.rate.before(t), a=1 / rate)
