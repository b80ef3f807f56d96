"""The post's four algorithms in terms of potential functions."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy.optimize import brentq, nnls

from regretlab.algorithms.learner import Foresight
from regretlab.algorithms.mirror import MirrorDescent, MixedBregmanFTRL
from regretlab.convex.arrays import Array
from regretlab.convex.errors import InputError, NoSubgradientError, UnboundedError
from regretlab.convex.losses.chain import playable
from regretlab.convex.parts import behaves_as
from regretlab.convex.regularizers import Barrier, BaseRegularizer, Mahalanobis
from regretlab.convex.sets import Simplex


@dataclass(frozen=True, eq=False)
class PotentialForm:
    """A run in potential form: `iterates[t]` is `psi(thetas[t] + lambdas[t])`.

    Attributes:
        thetas: theta_0, ..., theta_T, one a row.
        lambdas: The normaliser lambda(theta_t) of each.
        psi: The inverse gradient of F, with F restricted to the non-negative orthant.
        iterates: x_1, ..., x_{T+1}.
        intermediates: The unconstrained x~_2, ..., x~_{T+1} of a 2-step learner, and otherwise None.
    """

    thetas: Array
    lambdas: Array
    psi: Callable[[Array], Array]
    iterates: Array
    intermediates: Array | None


def potential_form(learner: MirrorDescent | MixedBregmanFTRL, losses: Any) -> PotentialForm:
    """Run one of the post's algorithms on the simplex as a recursion on theta.

        theta_t = k_t theta_{t-1} - eta_t g_t,   x_{t+1} = psi(theta_t + lambda(theta_t))

    k_t is 1 for `MirrorDescent` and eta_t / eta_{t-1} for `MixedBregmanFTRL`. theta_0 is zero, or the
    gradient of F at a given start. The iterates are those of `play` while they stay in the simplex's
    interior. On its boundary theta remembers what a projection forgets: the two part, and the second
    recursion follows `FTRL` instead. Source: the post's second table.

    >>> import regretlab as rl
    >>> form = potential_form(MirrorDescent(rl.Simplex(2), eta=0.5), rl.losses.Linear([[1, 0]]))
    >>> form.thetas[1], form.lambdas.round(9), form.iterates[1]
    (array([-0.5,  0. ]), array([0.5 , 0.75]), array([0.25, 0.75]))
    """
    from_the_post = behaves_as(learner, MirrorDescent) or behaves_as(learner, MixedBregmanFTRL)
    if not from_the_post or not behaves_as(learner.domain, Simplex):
        raise InputError(f"a potential form needs MirrorDescent or MixedBregmanFTRL on a Simplex, not {learner!r}")
    simplex, F, sequence = learner.domain, learner.regularizer, playable(losses, learner.domain.shape)
    T = len(sequence)
    eta = learner.prepared(Foresight.of(sequence, simplex)).rate
    thetas, lambdas, iterates = np.zeros((T + 1, simplex.dim)), np.zeros(T + 1), np.zeros((T + 1, simplex.dim))
    intermediates = np.zeros((T, simplex.dim)) if learner.two_step else None
    if learner.start is not None:
        thetas[0] = F.gradient(learner.start)
    lambdas[0], iterates[0] = _normalise(F, thetas[0])
    for t, loss in enumerate(sequence, 1):
        gradient = loss.subgradient(iterates[t - 1])
        if not np.isfinite(gradient).all():
            raise NoSubgradientError(f"round {t}: the loss has no subgradient at the point played")
        k = eta(t) / eta.before(t) if isinstance(learner, MixedBregmanFTRL) else 1.0
        thetas[t] = k * thetas[t - 1] - eta(t) * gradient
        lambdas[t], iterates[t] = _normalise(F, thetas[t])
        if intermediates is not None:
            intermediates[t - 1] = F.inverse_gradient(thetas[t] + k * lambdas[t - 1])
            if np.isnan(intermediates[t - 1]).any():
                raise UnboundedError(f"round {t}: the intermediate point does not exist with {F!r}; use a smaller eta")
    return PotentialForm(thetas, lambdas, partial(_psi, F), iterates, intermediates)


def _psi(F: BaseRegularizer, theta: Array) -> Array:
    """The maximiser of theta.x - F(x) over x >= 0."""
    if behaves_as(F, Mahalanobis) and F.diagonal is None:
        return nnls(F.factor, np.linalg.solve(F.factor.T, theta))[0]
    return F.inverse_gradient(theta if behaves_as(F, Barrier) else np.maximum(theta, 0))


def _normalise(F: BaseRegularizer, theta: Array) -> tuple[float, Array]:
    """The lambda at which psi(theta + lambda) sums to 1, and that point."""
    top, dim = theta.max(), len(theta)
    # With theta's largest entry moved to 0, the sum is at most 1/2 at `low` and at least 2 at `high`.
    if behaves_as(F, Mahalanobis):
        low, high = 0.0, 2 * F.Q.max()
    else:
        low, high = F.gradient(np.full(dim, 0.5 / dim))[0], F.gradient(2 * np.eye(1, dim)[0])[0]
    shift = brentq(lambda shift: _psi(F, theta - top + shift).sum() - 1, low, high, xtol=1e-300, maxiter=1000)
    return shift - top, _psi(F, theta - top + shift)
