"""Bound A: FTL and FTRL.

After round t the learner minimises F_t = Σ_{s≤t} (l_s + r) + R̄/η_t, where R̄ = R - min R. FTL has 1/η = 0, and
linearised FTRL has g_s·w for l_s. The exact minimisers have a forward regret of at most R̄(u)/η_T ("be the leader"),
and strong convexity keeps each near the last. Errors do not accumulate, since F_t is not centred on w_t.

    δ_t        the certified gap of w_{t+1} in F_t
    σ_t        F_t's modulus of strong convexity; τ_t is the same with η_{t-1} for η_t
    ε_t        √(2δ_t/σ_t), the farthest that w_{t+1} can be from F_t's minimiser
    k_t, k⁺_t  the size of a subgradient of l_t + r at w_t, and at w_{t+1}

`f.sum(x)` is Σ x_t up to each horizon T, and `f.at(x)` is x_T.
"""

import numpy as np

from regretlab.algorithms.leaders import FTL, FTRL
from regretlab.analysis.bounds import hypotheses as needs
from regretlab.analysis.bounds.applicability import otherwise
from regretlab.analysis.bounds.arithmetic import distance_to_minimiser, previous, times
from regretlab.analysis.bounds.context import Context
from regretlab.analysis.bounds.family import Exponents, Family, Growth
from regretlab.analysis.bounds.quantities import FORWARD_REGRET, LINEAR_FORWARD_REGRET, REGRET, STABILITY, STEP
from regretlab.analysis.bounds.terms import Terms, instability
from regretlab.convex.arrays import Array


def exponents(p: float, q: float) -> Exponents:
    """For FTRL with δ_t = t^-p and η = T^-q: R̄/η grows as T^q, and Σ η k_t² as T^(1-q)."""
    distances = max(1 - p / 2, 0)  # Σ ε_t
    gaps = 1 - p + q  # Σ δ_t, in F_t
    return Exponents(
        regret=max(q, 1 - q, distances),
        forward_regret=max(q, min(gaps, distances)),
        stability=max(1 - q, distances),
    )


FAMILY = Family("Bound A", (FTL, FTRL), needs.CONVEX, [Growth(exponents, (FTRL,))])

_FALLING = needs.WHOLE_SUM | {"a nonincreasing η": lambda f: (f.eta[1:] <= f.eta[:-1]).all()}
_CURVED: needs.Hypotheses = {
    "a regularizer or strongly convex losses": lambda f: _regularized(f) or needs.curved(f, f.alpha > 0)
}
_WHOLE: needs.Hypotheses = {"whole losses in the update": lambda f: not f.linearized}
_LINEARIZED: needs.Hypotheses = {"linearize=True": lambda f: f.linearized}
_FORWARD = "R̄(u)/η_T + min(Σ δ_t, Σ k⁺_t ε_t)"


@FAMILY.bound("A-regret", REGRET, "R̄(u)/η_T + Σ k_t²/(2τ_t) + Σ k_t ε_{t-1}", _FALLING | _CURVED)
def regret(f: Context) -> Terms:
    """(L), where the drift is not positive and the round's own loss adds to the modulus."""
    tau = _moduli(f, previous(f.eta, f.eta[0]))
    error = f.sum(times(f.k, _earlier(f, _epsilon(f))))
    return Terms(comparator=_comparator_term(f), stability=f.sum(instability(f.k, tau)), error=error)


@FAMILY.bound("A-forward", FORWARD_REGRET, _FORWARD, _FALLING | _WHOLE)
def forward_regret(f: Context) -> Array:
    """An inexact update costs its gap, or the slope times its distance. The smaller total counts."""
    by_distance = otherwise(lambda: f.sum(times(f.k_linear if f.linearized else f.k_ahead, _epsilon(f))))
    return _comparator_term(f) + np.fmin(f.sum(_gaps(f)), by_distance)


@FAMILY.bound("A-linear-forward", LINEAR_FORWARD_REGRET, _FORWARD, _FALLING | _LINEARIZED, learners=(FTRL,))
def linear_forward_regret(f: Context) -> Array:
    return forward_regret(f)


@FAMILY.bound("A-stability", STABILITY, "Σ (k_t/σ_t + ε_{t-1} + ε_t)", needs.CONSTANT_RATE | _CURVED)
def stability(f: Context) -> Array:
    return f.sum(step(f))


@FAMILY.bound("A-step", STEP, "k_t/σ_t + ε_{t-1} + ε_t", needs.CONSTANT_RATE | _CURVED)
def step(f: Context) -> Array:
    exact = f.k / _moduli(f, f.eta)
    epsilon = _epsilon(f)
    return exact + (_earlier(f, epsilon) + epsilon)


def _regularized(f: Context) -> bool:
    return isinstance(f.learner, FTRL)


def _comparator_term(f: Context) -> Array | float:
    """R̄(u)/η_T."""
    return (f.R_u - f.R_min) / f.at(f.eta) if _regularized(f) else 0.0


def _gaps(f: Context) -> Array:
    """δ_t. FTRL poses η_t F_t, so its gaps are divided by η_t."""
    return f.gap / f.eta if _regularized(f) else f.gap


def _moduli(f: Context, eta: Array) -> Array:
    """σ_t at these rates: the moduli of the losses kept whole, plus t times r's, plus R's over η."""
    of_losses = f.rho * f.t + (0 if f.linearized else np.cumsum(f.loss_curvature))
    return of_losses + (f.mu / eta if _regularized(f) else 0)


def _epsilon(f: Context) -> Array:
    """ε_t."""
    return distance_to_minimiser(_gaps(f), _moduli(f, f.eta))


def _earlier(f: Context, epsilon: Array) -> Array:
    """ε_{t-1}, where ε_0 is the farthest that w_1 can be from R's minimiser."""
    return previous(epsilon, float(distance_to_minimiser(f.c_R, f.mu)) if _regularized(f) else 0.0)
