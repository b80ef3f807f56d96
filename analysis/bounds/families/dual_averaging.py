"""Bound B: regularized dual averaging.

After round t the learner minimises F_t = Σ_{s≤t} g_s·w + t r + β_t R̄, where R̄ = R - min R. This is FTRL on the
linearised losses, but its proof needs no slope of r, which instead telescopes to c_r = r(w_1) - min r.

    β_t       the rate, which is `f.eta`
    g_t, L    the dual norm of the subgradient of l_t at w_t, and the largest of those so far
    δ_t       the certified gap of w_{t+1}
    σ_t       ρt + μβ_t, the modulus of strong convexity of F_t, from those of r and R
    ε_t       √(2δ_t/σ_t), the farthest that w_{t+1} can be from F_t's minimiser; ε_0 = 0
    H         the maximum of R̄ on the set
    c         c_r + β_1 R̄(w_1), the price of the start

`f.sum(x)` is Σ x_t up to each horizon T, and `f.at(x)` is x_T.
"""

import numpy as np

from regretlab.algorithms.leaders import RDA
from regretlab.analysis.bounds import hypotheses as needs
from regretlab.analysis.bounds.applicability import otherwise
from regretlab.analysis.bounds.arithmetic import ULPS, distance_to_minimiser, previous, running_max, times
from regretlab.analysis.bounds.context import Context
from regretlab.analysis.bounds.family import Exponents, Family, Growth
from regretlab.analysis.bounds.quantities import LINEAR_FORWARD_REGRET, REGRET, STABILITY, STEP
from regretlab.analysis.bounds.terms import Terms, instability
from regretlab.convex.arrays import Array


def exponents(p: float, q: float) -> Exponents:
    """For δ_t = t^-p and β_t = t^q: β_T R̄ grows as T^q, and Σ g_t²/σ_t as T^(1-q)."""
    distances = max(1 - (p + q) / 2, 0)  # Σ ε_t
    gaps = 1 - p  # Σ δ_t
    return Exponents(regret=max(q, 1 - q, distances), forward_regret=max(q, gaps), stability=max(1 - q, distances))


FAMILY = Family("Bound B", (RDA,), needs.CONVEX, [Growth(exponents, (RDA,), rising_rate=True)])

_RISING: needs.Hypotheses = {"a nondecreasing β": lambda f: (f.eta[1:] >= f.eta[:-1]).all()}
_CURVED = _RISING | {"β_1 > 0 or a strongly convex r": lambda f: f.eta[0] > 0 or needs.curved(f, f.rho > 0)}
_CONCAVE: needs.Hypotheses = {"a concave β": lambda f: (np.diff(np.r_[0, f.eta], 2) <= ULPS * f.eta[1:]).all()}


@FAMILY.bound("B-regret", REGRET, "β_T R̄(u) + c_r + g_1 x_1 + Σ_{t≥2} (g_t²/(2σ_{t-1}) + e_t)", _CURVED)
def regret(f: Context) -> Terms:
    sigma = _moduli(f)
    moves = np.r_[f.g[0] * _first_move(f, sigma), instability(f.g[1:], sigma[:-1])]
    error = f.sum(_cost_of_errors(f, sigma))
    return Terms(comparator=_comparator_term(f) + f.c_r, stability=f.sum(moves), error=error)


@FAMILY.bound("B-path-regret", REGRET, "β_T R̄(u) + c_r + Σ g_t d_t + Σ δ_t", _RISING, hindsight=True)
def path_regret(f: Context) -> Array:
    return linear_forward_regret(f) + f.c_r + f.sum(f.g * f.game.steps)


@FAMILY.bound(
    "B-rate",
    REGRET,
    "(H + 2L²/μ + 4L√(2κ/μ) + 2κ)√T + L√(2(c_r + H)/μ) T^¼ + c_r, where κ = max δ_t√t",
    needs.ROOT_BETA,
)
def rate(f: Context) -> Array:
    """B-stability put into B-path-regret, at β_t = √t."""
    L = f.at(running_max(f.g))
    H = f.R_max - f.R_min
    kappa = f.at(running_max(f.gap * np.sqrt(f.t)))
    root = np.sqrt(f.T)
    leading = H + 2 * L**2 / f.mu + 4 * L * np.sqrt(2 * kappa / f.mu) + 2 * kappa
    return leading * root + f.c_r + L * np.sqrt(2 * (f.c_r + H) * root / f.mu)


@FAMILY.bound("B-linear-forward", LINEAR_FORWARD_REGRET, "β_T R̄(u) + Σ δ_t", _RISING)
def linear_forward_regret(f: Context) -> Array:
    return _comparator_term(f) + f.sum(f.gap)


@FAMILY.bound("B-stability", STABILITY, "L A_T + √(c A_T) + Σ (ε_{t-1} + ε_t)", _CURVED | _CONCAVE)
def stability(f: Context) -> Array:
    sigma = _moduli(f)
    epsilon = distance_to_minimiser(f.gap, sigma)
    c = _start_price(f)
    A = f.sum(2 / (sigma + previous(sigma, 0)))
    return running_max(f.g) * A + np.sqrt(c * A) + f.sum(previous(epsilon, 0) + epsilon)


@FAMILY.bound("B-step", STEP, "2L/(t a_t) + √(H b_t/a_t) + ε_{t-1} + ε_t, and x_1 + ε_1 at t = 1", _CURVED)
def step(f: Context) -> Array:
    """Compare F_t/t with F_{t-1}/(t - 1): a_t is the mean of their moduli, and b_t the change in R's weight."""
    sigma = _moduli(f)
    epsilon = distance_to_minimiser(f.gap, sigma)
    first = _first_move(f, sigma)
    a = (sigma / f.t + previous(sigma / f.t, np.nan)) / 2
    b = abs(f.eta / f.t - previous(f.eta / f.t, np.nan))
    exact = 2 * running_max(f.g) / (f.t * a)
    if b[1:].any():
        exact += np.sqrt((f.R_max - f.R_min) * b / a)
    return np.r_[first, exact[1:]] + previous(epsilon, 0) + epsilon


# At β = 0 these terms read nothing of R, whose constants may then be unknown.


def _comparator_term(f: Context) -> Array | float:
    """β_T R̄(u)."""
    return times(f.at(f.eta), f.R_u - f.R_min) if f.eta.any() else 0.0


def _moduli(f: Context) -> Array:
    """σ_t."""
    return f.rho * f.t + (f.mu * f.eta if f.eta.any() else 0)


def _start_price(f: Context) -> float:
    """c."""
    return f.c_r + (f.eta[0] * f.c_R if f.eta[0] else 0)


def _first_move(f: Context, sigma: Array) -> float:
    """x_1, a bound on the distance from w_1 to F_1's minimiser, by way of the minimiser of r + β_1 R̄."""
    c = _start_price(f)
    return f.g[0] / sigma[0] + np.sqrt(2 * c / sigma[0])


def _cost_of_errors(f: Context, sigma: Array) -> Array:
    """e_t, the cost of playing w_t for F_{t-1}'s minimiser: by the slope k_t of l_t + r, or with no slope of r."""
    epsilon = previous(distance_to_minimiser(f.gap, sigma), 0)
    by_slope = times(otherwise(lambda: f.k), epsilon)
    H = otherwise(lambda: f.R_max - f.R_min)
    rise_of_r = previous((f.gap + times(f.eta, H)) / f.t, 0)
    by_gap = (f.g + previous(running_max(f.g), 0)) * epsilon + rise_of_r
    return np.fmin(by_slope, by_gap)
