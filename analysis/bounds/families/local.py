"""Bound P: the post's inequalities for mirror descent and FTRL, on any convex set and with inexact updates.

They stop the usual proofs one step early, and keep each round's local term

    g_t·(x_t - y) - M_t(y, x_t),

which a norm would only bound. So they describe a run, often with equality, and predict nothing.

    x_t, g_t  the point played, and the subgradient there
    y         x_{t+1} in the 1-step forms. In the 2-step forms it is the unconstrained x̃_{t+1}, which maximises the term
    M_t       the mixed Bregman divergence Breg_{η_t,η_{t-1}}, with η_0 = η_1; for mirror descent, D_R/η_t
    E_t, δ_t  the residual of bound C, and the certified gap

`f.sum(v)` is Σ v_t up to each horizon T, and `f.at(v)` is v_T.
"""

from functools import partial

import numpy as np

from regretlab.algorithms.leaders import FTRL
from regretlab.algorithms.mirror import MirrorDescent, MixedBregmanFTRL
from regretlab.analysis.bounds import hypotheses as needs
from regretlab.analysis.bounds.arithmetic import ULPS, previous
from regretlab.analysis.bounds.context import Context
from regretlab.analysis.bounds.divergences import divergence_sum, rate_changes
from regretlab.analysis.bounds.families.mirror import residuals
from regretlab.analysis.bounds.family import Family
from regretlab.analysis.bounds.quantities import REGRET
from regretlab.convex.arrays import Array, row_dot
from regretlab.convex.regularizers import mixed_bregman
from regretlab.oracles.bounding import support

FAMILY = Family("Bound P", hypotheses=needs.CONVEX)

# The sums that the statements share.
TELESCOPE = "Σ (D_R(u, x_t) - D_R(u, x_{t+1}))/η_t"
OMD_1_STEP = "Σ (g_t·(x_t - x_{t+1}) - D_R(x_{t+1}, x_t)/η_t)"
OMD_2_STEP = "Σ (g_t·(x_t - x̃_{t+1}) - D_R(x̃_{t+1}, x_t)/η_t)"
MIXED_1_STEP = "Σ (g_t·(x_t - x_{t+1}) - M_t(x_{t+1}, x_t))"
MIXED_2_STEP = "Σ (g_t·(x_t - x̃_{t+1}) - M_t(x̃_{t+1}, x_t))"

_omd = partial(FAMILY.bound, learners=(MirrorDescent,), hindsight=True)
_mixed = partial(FAMILY.bound, learners=(MixedBregmanFTRL,), hindsight=True)


@_omd("P-omd-1-step", REGRET, f"{TELESCOPE} + {OMD_1_STEP} + Σ E_t/η_t")
def omd_1_step(f: Context) -> Array:
    return exact_omd(f, two_step=False) + f.sum(residuals(f) / f.eta)


@_omd("P-omd-2-step", REGRET, f"{TELESCOPE} + {OMD_2_STEP} + Σ E_t/η_t", needs.TWO_STEP)
def omd_2_step(f: Context) -> Array:
    return exact_omd(f, two_step=True) + f.sum(residuals(f) / f.eta)


@_mixed("P-mixed-1-step", REGRET, "Breg_{η_T,η_1}(u‖x_1) + " + MIXED_1_STEP + " + Σ E_t")
def mixed_1_step(f: Context) -> Array:
    return _mixed_bound(f, two_step=False)


@_mixed("P-mixed-2-step", REGRET, "Breg_{η_T,η_1}(u‖x_1) + " + MIXED_2_STEP + " + Σ E_t", needs.TWO_STEP)
def mixed_2_step(f: Context) -> Array:
    return _mixed_bound(f, two_step=True)


@FAMILY.bound(
    "P-leader",
    REGRET,
    "(R(u) + δ_T)/η_T - R(x_1)/η_1 + " + MIXED_1_STEP + " + Σ E_{t-1}/η_{t-1}",
    needs.LINEARIZED | needs.WHOLE_SUM | needs.NO_PENALTY,
    learners=(FTRL,),
    hindsight=True,
)
def leader(f: Context) -> Array:
    """For FTRL itself, which differs from the mixed Bregman form on the boundary."""
    slope = f.mirrors[0]
    E_0 = slope @ f.start + support(f.domain, -slope)  # The largest ∇R(x_1)·(x_1 - u) on the set.
    errors = previous(residuals(f) / f.eta, E_0 / f.eta[0])
    comparator_term = (f.R_u + f.at(f.gap)) / f.at(f.eta) - f.R.value(f.start) / f.eta[0]
    return comparator_term + f.sum(mixed_terms(f, two_step=False) + errors)


def exact_omd(f: Context, two_step: bool) -> Array:
    """Mirror descent's bound without its residuals."""
    last = f.R.divergence(f.u, f.centres[f.T.astype(int)]) / f.at(f.eta)
    # With a small rate these two nearly cancel, and their rounding errors can outweigh the regret.
    telescoped = divergence_sum(f, rate_changes(f)) - last * (1 - ULPS)
    return telescoped + f.sum(local_terms(f, f.eta, two_step))


def _mixed_bound(f: Context, two_step: bool) -> Array:
    comparator_term = mixed_bregman(f.R, f.u, f.start, f.at(f.eta), f.eta[0])
    return comparator_term + f.sum(mixed_terms(f, two_step) + residuals(f, weight=1 / f.eta))


def mixed_terms(f: Context, two_step: bool) -> Array:
    """FTRL's local terms."""
    return local_terms(f, previous(f.eta, f.eta[0]), two_step)


def local_terms(f: Context, earlier_eta: Array, two_step: bool, rounds: Array | slice = slice(None)) -> Array:
    """g_t·(x_t - y) - Breg_{η_t, earlier_eta}(y‖x_t), rounded up, in the rounds with these indices."""
    x = f.centres[:-1][rounds]
    g = f.game.flat_gradients[rounds]
    eta = f.eta[rounds]
    if two_step:
        y = f.R.inverse_gradient(eta[:, None] * np.asarray(f.mirrors[:-1][rounds] / earlier_eta[:, None] - g))
    else:
        y = f.game.flat_iterates[1:][rounds]
    gain = row_dot(g, x - y)
    cost = mixed_bregman(f.R, y, x, eta, earlier_eta)
    terms = gain - cost + ULPS * (abs(gain) + abs(cost))
    return np.where(np.isfinite(terms), terms, np.inf)  # Only an x̃ so far out that the term is huge overflows.
