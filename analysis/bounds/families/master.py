"""The master inequalities (L) and (M): a regret bound for any learner that poses strongly convex subproblems.

They read the objectives F_t that it posed, each times a scale s_t, and the certified gaps. They hold for a bad learner
too, whose drift is then large; so a violation shows a wrong certificate or modulus. Of the scales that objectives.py
guesses, each takes the one with the least bound at the last horizon.

    f_t      l_t if every F_t holds all the losses whole, and otherwise its tangent at w_t
    z_t      the dual norm of g_t - h_t, in the norm in which the objective is 1-strongly convex
    δ_t, ε_t the gap of w_{t+1}, and √(2δ_t); E_t is its residual
"""

from collections.abc import Iterable
from functools import partial

import numpy as np

from regretlab.algorithms.learner import Learner
from regretlab.analysis.bounds import hypotheses as needs
from regretlab.analysis.bounds.applicability import NotApplicable
from regretlab.analysis.bounds.arithmetic import ULPS, previous, times
from regretlab.analysis.bounds.context import Context
from regretlab.analysis.bounds.family import Family
from regretlab.analysis.bounds.objectives import Objectives
from regretlab.analysis.bounds.quantities import REGRET
from regretlab.analysis.bounds.terms import Terms, instability, leader_error, residual_from_gap
from regretlab.convex.arrays import Array

FAMILY = Family("The master inequalities", (Learner,), needs.CONVEX)


@FAMILY.bound(
    "L-regret",
    REGRET,
    "P_{T-1}(u) + r(w_1) - r(u) - Σ_{t<T} (P_t - P_{t-1})(w_{t+1}) + Σ z_t²/2 + Σ (z_t ε_{t-1} + δ_{t-1})",
    {"strongly convex subproblems": lambda f: (f.observed.objectives.leader.sigma[:-1] > 0).all()},
    own=True,
)
def leader(f: Context) -> Terms:
    """P_t is F_t less the sum of f_s + r up to t, and is 0 at w_1. There is no hint."""
    objectives = f.observed.objectives
    numbers = objectives.leader
    ahead, at_comparator = _rises(f, objectives)
    slope, sigma, gap = numbers.slope[:-1], numbers.sigma[:-1], previous(f.gap, 0)

    def at(scales: Array) -> Terms:
        s = previous(scales, scales[0])  # That of F_{t-1}.
        changes = scales * numbers.played[1:] - s * numbers.following[:-1] - ahead
        sizes = s * (abs(numbers.played) + abs(numbers.following) + numbers.size)[:-1]
        return Terms(
            comparator=f.at(s) * numbers.at_comparator - at_comparator + _start_price(f),
            drift=ULPS * f.sum(sizes) - _before(f, changes),
            stability=f.sum(instability(slope, s * sigma)),
            error=f.sum(leader_error(slope, gap, sigma) + s * gap),
        )

    return _least(map(at, objectives.scales))


def _rises(f: Context, objectives: Objectives) -> tuple[Array, Array]:
    """How far f_t + r is above its value at w_1: at w_{t+1} in each round, and summed over t < T at each u."""
    sequence, points, r = f.game.sequence, objectives.points, f.penalties
    of_r = (f.T - 1) * (f.r.value(f.u) - r[0])
    if objectives.whole:
        at_start = sequence.values(f.start)
        at_u = [sequence[: int(T) - 1].total(u) if T > 1 else 0.0 for T, u in zip(f.T, f.u, strict=True)]
        return f.game.forward_losses - at_start - r[0], at_u - _before(f, at_start) + of_r
    gradients = objectives.gradients
    totals = f.sum_rows(np.ones(f.rounds), gradients) - gradients[f.T.astype(int) - 1]
    return np.vecdot(gradients, points[1:] - f.start) + r[1:] - r[0], np.vecdot(totals, f.u - f.start) + of_r


@FAMILY.bound(
    "M-regret",
    REGRET,
    "D_1(u, w_1) + r(w_1) - r(u) + Σ_{t<T} (D_{t+1} - D_t)(u, w_{t+1}) + Σ z_t²/2 + Σ_{t<T} E_t",
    own=True,
)
def mirror(f: Context) -> Terms:
    """D_t is the divergence of F_t's regularizer. The hint h_t sums what the earlier steps followed beyond g_t."""
    objectives = f.observed.objectives
    numbers = objectives.mirror
    if numbers.unmet:
        raise NotApplicable(f"it needs {numbers.unmet}")
    residuals = np.fmin(f.residual, residual_from_gap(f.gap, numbers.modulus, numbers.distance))
    before, last = partial(_before, f), f.T.astype(int) - 1

    def at(s: Array, slope: Array) -> Terms:
        mirror_steps = f.sum_rows(s, numbers.mirror_step) - s[last, None] * numbers.mirror_step[last]
        divergences = np.vecdot(mirror_steps, f.u) + before(s * numbers.offset) + s[last] * numbers.last
        # Whatever share of r the subproblems leave out does not telescope.
        left_out = 1 - s * numbers.b
        of_r = before(left_out * f.penalties[1:]) - times(before(left_out), f.r.value(f.u))
        return Terms(
            comparator=s[0] * numbers.first + _start_price(f),
            drift=divergences - s[0] * numbers.first + of_r + ULPS * f.sum(s * numbers.size),
            stability=f.sum(instability(slope, s * numbers.modulus)),
            error=before(s * residuals),
        )

    return _least(map(at, objectives.scales, numbers.slope))


def _start_price(f: Context) -> Array:
    """r(w_1) - r(u)."""
    return f.penalties[0] - f.r.value(f.u)


def _before(f: Context, values: Array) -> Array:
    """The sum over t < T."""
    return f.sum(previous(values, 0.0))


def _least(candidates: Iterable[Terms]) -> Terms:
    """The one that adds up to least at the last horizon."""
    return min(candidates, key=lambda terms: np.nan_to_num(terms.total[-1], nan=np.inf))
