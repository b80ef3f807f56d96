"""Theorem 4, round by round: for any learner, regret and forward regret differ by at most the cost of moving.

Reg - FR is the sum of (l_t + r)(w_t) - (l_t + r)(w_{t+1}). By convexity each term is at most k_t d_t and at least
-k⁺_t d_t, where d_t = ‖w_t - w_{t+1}‖, and k_t and k⁺_t are the sizes of subgradients at w_t and w_{t+1}. Without
convexity both are the Lipschitz constant.
"""

from regretlab.analysis.bounds.arithmetic import times
from regretlab.analysis.bounds.context import Context
from regretlab.analysis.bounds.family import Family
from regretlab.analysis.bounds.quantities import FORWARD_REGRET, REGRET
from regretlab.convex.arrays import Array

FAMILY = Family("Theorem 4, (7)")


@FAMILY.bound("path-regret", REGRET, "FR + Σ k_t d_t", hindsight=True, comparator_cancels=True)
def regret(f: Context) -> Array:
    return FORWARD_REGRET.measure(f) + f.sum(times(f.k, f.game.steps))


@FAMILY.bound("path-forward", FORWARD_REGRET, "Reg + Σ k⁺_t d_t", hindsight=True, comparator_cancels=True)
def forward_regret(f: Context) -> Array:
    return REGRET.measure(f) + f.sum(times(f.k_ahead, f.game.steps))
