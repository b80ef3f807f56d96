"""The corrected bounds A, B and C, and Theorem 4 round by round. docs/proofs.md proves each as it is computed here.

They read the certified gaps and the subgradients met, and hold for every comparator.
"""

from functools import partial
from math import inf

import numpy as np

from regretlab.algorithms.leaders import FTL, FTRL, RDA
from regretlab.algorithms.mirror import IOL, COMiD, MirrorDescent
from regretlab.analysis.bounds import hypotheses as needs
from regretlab.analysis.bounds.declaration import Bound
from regretlab.analysis.bounds.facts import ULPS, Facts
from regretlab.analysis.bounds.shorthand import before, otherwise, times
from regretlab.convex.arrays import Array


def _distance(gap: Array | float, modulus: Array | float) -> Array:
    """Lemma 3: how far a point with this gap can be from the minimiser."""
    return np.sqrt(times(2 * gap, np.divide(1, modulus)))


class _Leader:
    """The terms of bound A. FTL has 1/eta = 0, and FTRL's gaps are divided by eta to be gaps in F_t."""

    def __init__(self, f: Facts) -> None:
        self.f, self.regularized = f, isinstance(f.learner, FTRL)
        self.delta = f.gap / f.eta if self.regularized else f.gap

    def moduli(self, eta: Array) -> Array:
        f = self.f
        kept = f.rho * f.t + (0 if f.learner.linearized else np.cumsum(f.loss_curvature))
        return kept + (f.mu / eta if self.regularized else 0)

    def errors(self) -> tuple[Array, Array]:
        """eps_{t-1} and eps_t."""
        eps = _distance(self.delta, self.moduli(self.f.eta))
        return before(eps, float(_distance(self.f.c_R, self.f.mu)) if self.regularized else 0.0), eps

    def price(self) -> Array | float:
        f = self.f
        return (f.R_u - f.R_min) / f.at(f.eta) if self.regularized else 0.0


def _a_step(f: Facts) -> Array:
    terms = _Leader(f)
    return f.k / terms.moduli(f.eta) + sum(terms.errors())


def _a_forward(f: Facts) -> Array:
    terms = _Leader(f)
    moved = otherwise(lambda: f.sum(times(f.k_linear if f.learner.linearized else f.k_ahead, terms.errors()[1])))
    return terms.price() + np.fmin(f.sum(terms.delta), moved)


def _a_regret(f: Facts) -> Array:
    terms = _Leader(f)
    tau = terms.moduli(before(f.eta, f.eta[0]))
    return terms.price() + f.sum(f.k**2 / (2 * tau) + times(f.k, terms.errors()[0]))


class _Averaging:
    """The terms of bound B."""

    def __init__(self, f: Facts) -> None:
        self.beta = f.eta
        self.sigma = f.rho * f.t + (f.mu * self.beta if self.beta.any() else 0)
        self.eps = _distance(f.gap, self.sigma)
        self.c = f.c_r + (self.beta[0] * f.c_R if self.beta[0] else 0)
        self.L = np.maximum.accumulate(f.g)
        self.first = f.g[0] / self.sigma[0] + np.sqrt(2 * self.c / self.sigma[0])


def _b_step(f: Facts) -> Array:
    b, t = _Averaging(f), f.t
    a = (b.sigma / t + before(b.sigma / t, np.nan)) / 2
    k = abs(b.beta / t - before(b.beta / t, np.nan))
    exact = 2 * b.L / (t * a) + (np.sqrt((f.R_max - f.R_min) * k / a) if k[1:].any() else 0)
    return np.r_[b.first, exact[1:]] + before(b.eps, 0) + b.eps


def _b_stability(f: Facts) -> Array:
    b = _Averaging(f)
    A = f.sum(2 / (b.sigma + before(b.sigma, 0)))
    return b.L * A + np.sqrt(b.c * A) + f.sum(before(b.eps, 0) + b.eps)


def _b_price(f: Facts) -> Array | float:
    return times(f.at(f.eta), f.R_u - f.R_min) if f.eta.any() else 0.0


def _b_forward(f: Facts) -> Array:
    return _b_price(f) + f.sum(f.gap)


def _b_regret(f: Facts) -> Array:
    b, H = _Averaging(f), otherwise(lambda: f.R_max - f.R_min)
    eps, slack = before(b.eps, 0), before((f.gap + times(b.beta, H)) / f.t, 0)
    errors = np.fmin(times(otherwise(lambda: f.k), eps), (f.g + before(b.L, 0)) * eps + slack)
    return _b_price(f) + f.c_r + f.sum(np.r_[f.g[0] * b.first, f.g[1:] ** 2 / (2 * b.sigma[:-1])] + errors)


def _b_rate(f: Facts) -> Array:
    L, H = f.at(np.maximum.accumulate(f.g)), f.R_max - f.R_min
    k = f.at(np.maximum.accumulate(f.gap * np.sqrt(f.t)))
    root = np.sqrt(f.T)
    return (
        (H + 2 * L**2 / f.mu + 4 * L * np.sqrt(2 * k / f.mu) + 2 * k) * root
        + f.c_r
        + L * np.sqrt(2 * (f.c_r + H) * root / f.mu)
    )


def _concave_beta(f: Facts) -> bool:
    return bool((np.diff(np.r_[0, f.eta], 2) <= ULPS * f.eta[1:]).all())


def residuals(f: Facts, weight: Array | float = 1.0, extra: Array | float = 0.0) -> Array:
    """E_t, for an objective that holds `weight` times R and is `weight + extra` strongly convex relative to R."""
    if not f.quadratic:
        return f.residual
    D = otherwise(lambda: f.D, None) or 2 * f.radius

    def widened(gap: Array, modulus: Array | float) -> Array:
        m = np.minimum(D, _distance(gap, modulus))
        return gap + modulus * (m * D - m**2 / 2)

    return np.fmin(widened(f.gap, weight + extra), widened(f.residual, extra) if np.any(extra) else f.residual)


def rate_changes(f: Facts) -> Array:
    """1/eta_1, then 1/eta_t - 1/eta_{t-1}."""
    return np.diff(1 / f.eta, prepend=0)


def _telescoped(f: Facts, linearized_curvature: bool) -> Array:
    """Q plus the errors. Curvature shrinks Q but magnifies the errors, so it is tried with and without."""
    a, b = np.zeros(f.rounds), np.zeros(f.rounds)
    if f.quadratic:
        a += f.rho + (0 if f.learner.linearized else f.loss_curvature)
        b += f.loss_curvature if f.learner.linearized and linearized_curvature else 0

    def using(a: Array) -> Array:
        weights = rate_changes(f) - before(a, 0) - b
        errors = f.sum(residuals(f, 1.0, a * f.eta) / f.eta)
        if f.kept or not (weights[1:] > 0).any():
            return errors + f.divergences(weights if f.kept else np.r_[weights[0], 0 * weights[1:]])
        widest = f.D**2 / 2 if f.quadratic else inf
        return errors + f.divergences(weights * (f.t == 1)) + times(widest, f.sum(weights.clip(0) * (f.t > 1)))

    return np.fmin(using(a), using(0 * a)) if a.any() else using(a)


def _c_regret(f: Facts) -> Array:
    return _telescoped(f, True) + f.c_r + f.sum(f.eta * f.g**2) / (2 * f.mu)


def _c_step(f: Facts) -> Array:
    pulled = otherwise(lambda: np.sqrt(f.eta * (f.penalties[:-1] - f.r_min).clip(0) / f.mu))
    return np.fmin(f.eta * f.g / f.mu + pulled, f.eta * otherwise(lambda: f.k) / f.mu) + _distance(f.gap, f.mu)


def _c_stability(f: Facts) -> Array:
    s = f.eta * f.g / f.mu + _distance(f.gap, f.mu)
    room = f.sum((s**2 / 4 + f.gap / f.mu) / f.eta) + otherwise(lambda: f.c_r) / f.mu
    return np.fmin(f.sum(_c_step(f)), f.sum(s) / 2 + np.sqrt(f.sum(f.eta) * room))


THEOREM_4 = "Theorem 4, (7)"

_any = partial(Bound, source="proved", origin=THEOREM_4, hindsight=True)
_a = partial(Bound, source="proved", origin="Bound A", learners=(FTL, FTRL))
_b = partial(Bound, source="proved", origin="Bound B", learners=(RDA,))
_c = partial(Bound, source="proved", origin="Bound C", learners=(IOL, COMiD, MirrorDescent))

_FALLING = needs.CONVEX | needs.WHOLE_SUM | {"a nonincreasing η": lambda f: (f.eta[1:] <= f.eta[:-1]).all()}
_CURVED = {
    "a regularizer or strongly convex losses": lambda f: isinstance(f.learner, FTRL) or needs.curved(f, f.alpha > 0)
}
_STEADY = needs.CONVEX | needs.CONSTANT_RATE | _CURVED
_RISING = needs.CONVEX | {"a nondecreasing β": lambda f: (f.eta[1:] >= f.eta[:-1]).all()}
_STRONG = _RISING | {"β_1 > 0 or a strongly convex r": lambda f: f.eta[0] > 0 or needs.curved(f, f.rho > 0)}
_A_FORWARD = "R̄(u)/η_T + min(Σ δ_t, Σ k⁺_t ε_t)"
_C_FORWARD = "Q(0) + Σ E_t/η_t"

# fmt: off
PROVED = (
    _any("path-regret", "regret", lambda f: f.measured("forward_regret") + f.sum(times(f.k, f.game.steps)),
         statement="FR + Σ k_t d_t"),
    _any("path-forward", "forward_regret", lambda f: f.measured("regret") + f.sum(times(f.k_ahead, f.game.steps)),
         statement="Reg + Σ k⁺_t d_t"),

    _a("A-regret", "regret", _a_regret, _FALLING | _CURVED, statement="R̄(u)/η_T + Σ k_t²/(2τ_t) + Σ k_t ε_{t-1}"),
    _a("A-forward", "forward_regret", _a_forward,
       _FALLING | {"whole losses in the update": lambda f: not f.learner.linearized}, statement=_A_FORWARD),
    _a("A-linear-forward", "linear_forward_regret", _a_forward,
       _FALLING | {"linearize=True": lambda f: f.learner.linearized}, statement=_A_FORWARD, learners=(FTRL,)),
    _a("A-stability", "stability", lambda f: f.sum(_a_step(f)), _STEADY, statement="Σ (k_t/σ_t + ε_{t-1} + ε_t)"),
    _a("A-step", "step", _a_step, _STEADY, statement="k_t/σ_t + ε_{t-1} + ε_t"),

    _b("B-regret", "regret", _b_regret, _STRONG,
       statement="β_T R̄(u) + c_r + g_1 x_1 + Σ_{t≥2} (g_t²/(2σ_{t-1}) + e_t)"),
    _b("B-path-regret", "regret", lambda f: _b_forward(f) + f.c_r + f.sum(f.g * f.game.steps), _RISING,
       hindsight=True, statement="β_T R̄(u) + c_r + Σ g_t d_t + Σ δ_t"),
    _b("B-rate", "regret", _b_rate, needs.CONVEX | needs.ROOT_BETA,
       statement="(H + 2L²/μ + 4L√(2κ/μ) + 2κ)√T + L√(2(c_r + H)/μ) T^¼ + c_r, where κ = max δ_t√t"),
    _b("B-linear-forward", "linear_forward_regret", _b_forward, _RISING, statement="β_T R̄(u) + Σ δ_t"),
    _b("B-stability", "stability", _b_stability, _STRONG | {"a concave β": _concave_beta},
       statement="L A_T + √(c A_T) + Σ (ε_{t-1} + ε_t)"),
    _b("B-step", "step", _b_step, _STRONG,
       statement="2L/(t a_t) + √(H b_t/a_t) + ε_{t-1} + ε_t, and x_1 + ε_1 at t = 1"),

    _c("C-regret", "regret", _c_regret, needs.CONVEX, statement="Q(b) + c_r + Σ η_t g_t²/(2μ) + Σ E_t/η_t"),
    _c("C-forward", "forward_regret", lambda f: _telescoped(f, False), needs.CONVEX,
       statement=_C_FORWARD, learners=(IOL,)),
    _c("C-linear-forward", "linear_forward_regret", lambda f: _telescoped(f, False), needs.CONVEX,
       statement=_C_FORWARD, learners=(COMiD, MirrorDescent)),
    _c("C-stability", "stability", _c_stability, needs.CONVEX,
       statement="min(the sum of C-step, Σ s_t/2 + √(Σ η_t · (Σ (s_t²/4 + δ_t/μ)/η_t + c_r/μ)))"),
    _c("C-step", "step", _c_step, needs.CONVEX,
       statement="min(η_t k_t/μ, η_t g_t/μ + √(η_t (r(w_t) - min r)/μ)) + ε_t"),
)
# fmt: on
