"""Regret against a path u_1, u_2, ... of length P, and so against a point, where P is 0.

The divergences that telescope in bound C now start and end at different comparators. For a quadratic R, a move from
u_t to u_{t+1} changes ‖u - w‖²/2 by at most D‖u_{t+1} - u_t‖. For the entropy the change has no such limit, unless
every weight has a floor, as in fixed share.
"""

from functools import reduce
from math import log
from typing import Any, cast

import numpy as np

from regretlab.algorithms.ader import Ader
from regretlab.algorithms.fixed_share import FixedShare
from regretlab.algorithms.mirror import IOL, COMiD, MirrorDescent
from regretlab.analysis.bounds import hypotheses as needs
from regretlab.analysis.bounds.arithmetic import previous
from regretlab.analysis.bounds.context import Context
from regretlab.analysis.bounds.families.mirror import residuals
from regretlab.analysis.bounds.family import Family
from regretlab.analysis.bounds.quantities import DYNAMIC_REGRET, REGRET, PathRegret
from regretlab.analysis.bounds.terms import Terms, instability, residual_from_gap
from regretlab.convex.arrays import Array
from regretlab.convex.jit import jit
from regretlab.games.hindsight import ComparatorPath

FAMILY = Family("Moving comparators", hypotheses=needs.CONVEX)


@FAMILY.bound(
    "C-dynamic",
    DYNAMIC_REGRET,
    "(D²/2 + DP)/η_T + c_r + Σ η_t g_t²/2 + Σ E_t/η_t",
    {"a quadratic R": lambda f: f.quadratic, "an η_t that never rises": lambda f: f.eta[1:] <= f.eta[:-1]},
    learners=(IOL, COMiD, MirrorDescent),
)
def mirror(f: Context) -> Terms:
    """The drift is the price of the path's moves."""
    weight = f.D / f.at(f.eta)
    return Terms(
        comparator=weight * f.D / 2 + f.c_r,
        drift=weight * f.P,
        stability=f.sum(f.eta * f.g**2) / 2,
        error=f.sum(residuals(f) / f.eta),
    )


_ADER = "ln(1/p_i)/ε + (η_i/2 + εD²/8) Σ g_t² + Σ E_t, for the best expert i"


@FAMILY.bound("ader-regret", REGRET, f"‖u - w_1‖²/(2η_i) + {_ADER}", learners=(Ader,))
def ader_static(f: Context) -> Terms:
    return _ader(f, distance=f.norm(f.u - f.start), length=0.0)


@FAMILY.bound("ader-dynamic", DYNAMIC_REGRET, f"(D²/2 + DP)/η_i + {_ADER}", learners=(Ader,))
def ader_dynamic(f: Context) -> Terms:
    return _ader(f, distance=f.D, length=f.P)


def _ader(f: Context, distance: Array | float, length: Array | float) -> Terms:
    """Hedge's regret against an expert, whose losses g_t·v span at most g_t D; plus that expert's own, by bound C."""
    learner = cast(Ader, f.learner)
    epsilon, squares = learner.mixing_rate, f.sum(f.g**2)

    def through(eta: float, prior: float) -> Terms:
        return Terms(
            comparator=distance**2 / (2 * eta) - log(prior) / epsilon,
            drift=f.D * length / eta,
            stability=(eta / 2 + epsilon * f.D**2 / 8) * squares,
            error=f.sum(previous(residual_from_gap(f.gap, 1 / eta, f.D), 0.0)),
        )

    return reduce(Terms.or_less, map(through, learner.expert_rates, learner.prior))


class _ExpertRegret(PathRegret):
    """The regret against the sequence of experts that comes closest to breaking fixed share's bound."""

    @property
    def words(self) -> str:
        return "the regret against switching experts"

    def path(self, f: Context) -> ComparatorPath:
        learner, sequence = cast(FixedShare, f.learner), f.game.sequence
        if needs.linear_losses(f):
            costs = f.gradients
        else:
            costs = np.transpose([sequence.values(np.eye(1, f.domain.dim, i)[0]) for i in range(f.domain.dim)])
        price = (learner.code_length(1, switches=1) - learner.code_length(1, switches=0)) / f.eta[0]
        points = np.zeros(costs.shape)
        points[np.arange(f.rounds), cheapest_sequence(np.array(costs, order="C"), max(price, 0.0))] = 1.0
        return f.game.hindsight.along(points)


EXPERT_REGRET = _ExpertRegret("expert_regret", "Reg(experts)")


@jit
def cheapest_sequence(costs: Array, price: float) -> Array:
    """Viterbi's method: the T experts whose costs, of shape (T, d), and `price` for each switch add up to least."""
    T, d = costs.shape
    totals, leaders, switched = np.zeros(d), np.zeros(T + 1, np.int64), np.zeros((T, d), np.bool_)
    for t in range(T):
        by_switching = totals[leaders[t]] + price
        for i in range(d):
            switched[t, i] = by_switching < totals[i]
            totals[i] = min(totals[i], by_switching) + costs[t, i]
        leaders[t + 1] = np.argmin(totals)
    experts, expert = np.empty(T, np.int64), leaders[T]
    for t in range(T - 1, -1, -1):
        experts[t] = expert
        if switched[t, expert]:
            expert = leaders[t]
    return experts


_SHARE = "η Σ ρ_t²/8 + Σ e_{t-1}"
_SWITCHES = f"(ln d + k ln(d/α) - (T - 1 - k) ln(1 - α))/η + {_SHARE}"
_ON_FIXED_SHARE: dict[str, Any] = {"hypotheses": needs.CONSTANT_RATE, "learners": (FixedShare,)}


@FAMILY.bound("share-regret", REGRET, f"(ln d - (T - 1) ln(1 - α))/η + {_SHARE}", **_ON_FIXED_SHARE)
def share_static(f: Context) -> Terms:
    return _fixed_share(f, switches=0.0)


@FAMILY.bound("share-switching", EXPERT_REGRET, f"{_SWITCHES}, for k switches", **_ON_FIXED_SHARE)
@FAMILY.bound("share-dynamic", DYNAMIC_REGRET, f"{_SWITCHES}, with k = P/2", **_ON_FIXED_SHARE)
def share_dynamic(f: Context) -> Terms:
    """A switch has length 2 in the l1 norm. Any other path is a mixture of sequences, with P/2 switches on average."""
    return _fixed_share(f, switches=f.P / 2)


def _fixed_share(f: Context, switches: Array | float) -> Terms:
    """ρ_t is the range of g_t. By Pinsker's inequality no weight is short by more than τ_t, which the floor absorbs."""
    learner, eta = cast(FixedShare, f.learner), f.eta[0]
    tau = np.sqrt(eta * f.gap / 2)
    errors = np.fmin(f.residual, np.log(np.maximum(1, f.domain.dim * tau / learner.share)) / eta)
    first = learner.code_length(1, switches=0)
    return Terms(
        comparator=first / eta,
        drift=(learner.code_length(f.T, switches) - first) / eta,
        stability=f.sum(instability(np.ptp(f.gradients, axis=1) / 2, 1 / eta)),
        error=f.sum(previous(errors, 0.0)),
    )
