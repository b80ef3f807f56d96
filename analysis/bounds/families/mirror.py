"""Bound C: IOL, COMiD and mirror descent.

After round t the learner minimises Φ_t = η_t (φ_t + r) + D_R(·, w_t). Here r is the penalty, D_R is the regularizer's
Bregman divergence, and φ_t is the loss l_t for IOL and its tangent at w_t for the others. The proof rests on the
three-point inequality, with a residual E_t that is 0 for an exact update. For every comparator u,

    Φ_t(u) ≥ Φ_t(w_{t+1}) + (1 + a_t η_t) D_R(u, w_{t+1}) - E_t.                                        (E)

Divide by η_t and sum over t. The divergences from u telescope to

    Q(b) = (1/η_1 - b_1) D_R(u, w_1) + Σ_{t≥2} (1/η_t - 1/η_{t-1} - a_{t-1} - b_t) D_R(u, w_t),

so playing w_{t+1} in round t would have a regret of at most Q(0) + Σ E_t/η_t on the losses φ_t + r. Errors are divided
by η_t because each inexact point is the next centre.

    a_t, b_t  the modulus of strong convexity of φ_t + r, and of an l_t that was linearised; 0 unless R is quadratic
    μ, D      the modulus of strong convexity of R, and the diameter of the set
    g_t, k_t  the dual norm of a subgradient at w_t of l_t, and of l_t + r
    δ_t, ε_t  the certified gap of w_{t+1} in Φ_t, and √(2δ_t/μ), the farthest that it can be from the minimiser
    c_r, ρ    r(w_1) - min r, and the modulus of strong convexity of r

R is quadratic if it is Euclidean or Mahalanobis. `f.sum(x)` is Σ x_t up to each horizon T, and `f.penalties` holds
r(w_1), ..., r(w_{T+1}). `rate_changes` is 1/η_t - 1/η_{t-1}, with 1/η_0 = 0, and `times` takes 0·∞ to be 0.
`otherwise(...)` is infinite if it reads an unknown constant, so a minimum passes over it.
"""

from math import inf

import numpy as np

from regretlab.algorithms.mirror import IOL, COMiD, MirrorDescent
from regretlab.analysis.bounds import hypotheses as needs
from regretlab.analysis.bounds.applicability import otherwise
from regretlab.analysis.bounds.arithmetic import distance_to_minimiser, previous, times
from regretlab.analysis.bounds.context import Context
from regretlab.analysis.bounds.divergences import divergence_sum, rate_changes
from regretlab.analysis.bounds.family import Exponents, Family, Growth
from regretlab.analysis.bounds.quantities import FORWARD_REGRET, LINEAR_FORWARD_REGRET, REGRET, STABILITY, STEP
from regretlab.analysis.bounds.terms import Terms, instability, residual_from_gap
from regretlab.convex.arrays import Array


def exponents(p: float, q: float) -> Exponents:
    """The powers of T at which the bounds grow, for δ_t = t^-p and η = T^-q. Sweeps draw them as the theory.

    Q grows as T^q, and Σ η g_t² as T^(1-q). E_t is about Dε_t, but that is known only for the Euclidean R.
    """
    distances = max(1 - p / 2, 0)  # Σ ε_t
    forward = distances + q  # Q + Σ E_t/η
    return Exponents(regret=max(forward, 1 - q), forward_regret=forward, stability=max(1 - q, distances))


_LEARNERS = (IOL, COMiD, MirrorDescent)
FAMILY = Family("Bound C", _LEARNERS, needs.CONVEX, [Growth(exponents, _LEARNERS, errors_need_euclidean=True)])


@FAMILY.bound("C-regret", REGRET, "Q(b) + c_r + Σ η_t g_t²/(2μ) + Σ E_t/η_t")
def regret(f: Context) -> Terms:
    """Playing w_t and not w_{t+1}, a distance d away, costs at most g_t d in φ_t, and c_r in all in r.

    Against that, Φ_t(w_{t+1})/η_t in (E) holds D_R(w_{t+1}, w_t)/η_t ≥ μd²/(2η_t), and the difference is at most
    η_t g_t²/(2μ). A linearised loss lies b_t D_R(u, w_t) above its tangent at u, which turns Q(0) into Q(b).
    """
    b = f.loss_curvature if f.quadratic and f.linearized else 0.0
    terms = _telescoped(f, b)
    return terms._replace(comparator=terms.comparator + f.c_r, stability=f.sum(instability(f.g, f.mu / f.eta)))


@FAMILY.bound("C-forward", FORWARD_REGRET, "Q(0) + Σ E_t/η_t", learners=(IOL,))
def forward_regret(f: Context) -> Array:
    return _telescoped(f, b=0.0).total


@FAMILY.bound("C-linear-forward", LINEAR_FORWARD_REGRET, "Q(0) + Σ E_t/η_t", learners=(COMiD, MirrorDescent))
def linear_forward_regret(f: Context) -> Array:
    return _telescoped(f, b=0.0).total


@FAMILY.bound("C-stability", STABILITY, "min(the sum of C-step, Σ s_t/2 + √(Σ η_t · (Σ (s_t²/4 + δ_t/μ)/η_t + c_r/μ)))")
def stability(f: Context) -> Array:
    """The second form pays for r once, and not in every round.

    For the step d_t, as the minimiser is within ε_t of w_{t+1}, Φ_t(w_t) - Φ_t(w_{t+1}) ≥ μd_t²/2 - με_t d_t - δ_t.
    The left side is at most η_t (g_t d_t + r(w_t) - r(w_{t+1})) - μd_t²/2. With s_t = η_t g_t/μ + ε_t, that gives
    (d_t - s_t/2)² ≤ s_t²/4 + (δ_t + η_t (r(w_t) - r(w_{t+1})))/μ. Divide by η_t, so that r telescopes, and apply
    Cauchy-Schwarz.
    """
    s = f.eta * f.g / f.mu + distance_to_minimiser(f.gap, f.mu)
    squares = f.sum((s**2 / 4 + f.gap / f.mu) / f.eta) + otherwise(lambda: f.c_r) / f.mu
    return np.fmin(f.sum(step(f)), f.sum(s) / 2 + np.sqrt(f.sum(f.eta) * squares))


@FAMILY.bound("C-step", STEP, "min(η_t k_t/μ, η_t g_t/μ + √(η_t (r(w_t) - min r)/μ)) + ε_t")
def step(f: Context) -> Array:
    """An exact step of length y lowers φ_t + r by at least μy²/η_t, since Φ_t is μ-strongly convex.

    That fall is at most k_t y, and also at most g_t y + r(w_t) - min r. Solve each for y, and add ε_t.
    """
    pull_of_r = otherwise(lambda: np.sqrt(f.eta * (f.penalties[:-1] - f.r_min).clip(0) / f.mu))
    by_value = f.eta * f.g / f.mu + pull_of_r
    by_slope = f.eta * otherwise(lambda: f.k) / f.mu
    return np.fmin(by_value, by_slope) + distance_to_minimiser(f.gap, f.mu)


def _telescoped(f: Context, b: Array | float) -> Terms:
    """Q(b) + Σ E_t/η_t. Curvature shrinks Q but magnifies E_t, and 0 is always a valid a_t, so both are tried."""

    def total(a: Array) -> Terms:
        weights = rate_changes(f) - previous(a, 0) - b
        first = divergence_sum(f, np.where(f.t == 1, weights, 0.0))
        later = _later_divergences(f, np.where(f.t > 1, weights, 0.0))
        return Terms(comparator=first, drift=later, error=f.sum(residuals(f, curvature=a * f.eta) / f.eta))

    zero = np.zeros(f.rounds)
    if not f.quadratic:
        return total(zero)
    a = f.rho + (zero if f.linearized else f.loss_curvature)
    return total(a).or_less(total(zero)) if a.any() else total(zero)


def _later_divergences(f: Context, weights: Array) -> Array | float:
    """Σ weights[t] D_R(u, w_t). Without the iterates, each divergence is between 0 and D²/2."""
    if f.observed.has_iterates:
        return divergence_sum(f, weights)
    if not (weights > 0).any():
        return 0.0
    return times(f.D**2 / 2 if f.quadratic else inf, f.sum(weights.clip(0)))


def residuals(f: Context, weight: Array | float = 1.0, curvature: Array | float = 0.0) -> Array:
    """E_t, for an objective that holds `weight` times R, and whose other terms have the modulus `curvature`.

    Here the weight is 1; the post's mixed-Bregman update has 1/η_t. A gap γ in an objective of modulus κ gives
    objective(u) ≥ objective(w) - γ + κ‖u - v‖²/2, where v is its minimiser.

    The oracle certifies E_t for no curvature, as `f.residual`. A quadratic R gives two more, and the least counts:

    - from the gap δ_t, in the objective, whose modulus is weight + curvature;
    - from the oracle's E_t, which is a gap in the objective less weight D_R(·, w_{t+1}), whose modulus is curvature.
    """
    if not f.quadratic:
        return f.residual
    # On an unbounded set, the run itself bounds ‖u - w_{t+1}‖: both are within `radius` of w_1.
    D = otherwise(lambda: f.D, None) or 2 * f.observed.radius
    from_residual = residual_from_gap(f.residual, curvature, D) if np.any(curvature) else f.residual
    return np.fmin(residual_from_gap(f.gap, weight + curvature, D), from_residual)
