"""The paper's Theorems 10 and 11, on COMiD and IOL, with the steps (40) to (55) of their proofs."""

from functools import partial

import numpy as np

from regretlab.algorithms.mirror import IOL, COMiD, MirrorDescent
from regretlab.analysis.bounds import hypotheses as needs
from regretlab.analysis.bounds.arithmetic import AGREEMENT, ULPS, close
from regretlab.analysis.bounds.bound import Bound
from regretlab.analysis.bounds.context import Context
from regretlab.analysis.bounds.divergences import divergence_sum, rate_changes
from regretlab.convex.arrays import Array
from regretlab.papers import errata

#: How near a rate must be to one that depends on w*, which a solve finds only so well.
_TUNED = 1e-6


def _tuned_on_comparator(f: Context, L: float, *factors: float) -> bool:
    """Whether η = √(factor R(w*)/T)/L for one of these factors."""
    return needs.rate_is(f, *(np.sqrt(factor * f.R_u[-1] / f.rounds) / L for factor in factors), share=_TUNED)


def _theorem_10(f: Context) -> Array:
    return f.loss_L * np.sqrt(2 * f.R_u * f.T)


def _theorem_10_rate(f: Context) -> bool:
    """The theorem leaves η to be tuned. Round 1 does not depend on it, so if that breaks the bound any η will do."""
    u = f.u[-1]
    first_regret = f.game.losses[0] - f.game.sequence[0].value(u) - f.r.value(u)
    broken_at_once = not f.starts_at_minimum(f.R, f.R_min) and first_regret > _theorem_10(f)[-1]
    return broken_at_once or _tuned_on_comparator(f, f.loss_L, 2, 0.5)


def _eq_40(f: Context) -> Array:
    reach = f.loss_L * f.eta
    return reach + np.sqrt((reach**2 - 2 * f.eta * np.diff(f.penalties)).clip(0))


def _relative_modulus(f: Context) -> float:
    """α with respect to D_R, of l_t for COMiD and of the whole loss for IOL. It is known for a quadratic R."""
    if not f.quadratic:
        return 0.0
    return f.loss_curvature.min() if f.linearized else f.alpha


def _eq_52(f: Context) -> Array:
    weights = rate_changes(f) - _relative_modulus(f) * (f.t > 1)
    # At η_t = 1/(αt) the later weights are zero but for rounding, and then no iterate is needed.
    return divergence_sum(f, np.where(abs(weights) * f.eta > ULPS, weights, 0))


def _log_rate(f: Context) -> bool:
    """Whether η_t = 1/(αt). Any modulus below a valid one is valid, so α is read from the rate, as 1/η_1."""
    return close(f.eta * f.t, f.eta[0]) and needs.curved(f, _relative_modulus(f) * f.eta[0] >= 1 - AGREEMENT)


def _log_bound(f: Context, L: float) -> Array:
    """(2L²/α)(1 + ln T) + αR(w*), with α = 1/η_1."""
    return 2 * L**2 * f.eta[0] * (1 + np.log(f.T)) + f.R_u / f.eta[0]


_comid = partial(Bound, source="printed", learners=(COMiD, MirrorDescent))
_iol = partial(Bound, source="printed", learners=(IOL,))

_EXACT = needs.CONVEX | needs.EXACT
_REGULAR = _EXACT | needs.UNIT_MODULUS
_THEOREM_10 = _REGULAR | needs.STARTS_AT_PENALTY | needs.NON_NEGATIVE
_THEOREM_11 = _REGULAR | needs.NON_NEGATIVE
_LOG_RATE = {"η_t = 1/(αt), with losses α-strongly convex relative to R": _log_rate}

# fmt: off
BOUNDS = (
    _comid("theorem-10", "regret", _theorem_10,
           _THEOREM_10 | {"η = √(2R(w*)/T)/L or that of (54), unless round 1 alone breaks it": _theorem_10_rate},
           anytime=False, statement="L√(2R(w*)T)", erratum=errata.THEOREM_10,
           corrected="C-regret"),
    _comid("theorem-10-log", "regret", lambda f: _log_bound(f, f.loss_L), _THEOREM_10 | _LOG_RATE,
           statement="(2L²/α)(1 + ln T) + αR(w*)", origin="Theorem 10", corrected="C-regret"),
    _comid("eq-40", "step", _eq_40, _REGULAR,
           statement="Lη_t + √(L²η_t² + 2η_t(r(w_t) - r(w_{t+1})))", corrected="C-step"),
    _comid("eq-43", "stability", lambda f: 2 * f.loss_L * f.sum(f.eta), _REGULAR | needs.STARTS_AT_PENALTY,
           statement="2L Σ η_t", corrected="C-stability"),
    _comid("eq-45", "linear_forward_regret", _eq_52, _EXACT,
           statement="D_R(w*, w_1)/η_1 + Σ_{t≥2} (1/η_t - 1/η_{t-1} - α) D_R(w*, w_t)",
           erratum=errata.EQ_45, corrected="C-linear-forward"),

    _iol("theorem-11", "regret", lambda f: 2 * f.L * np.sqrt(2 * f.R_u * f.T),
         _THEOREM_11 | needs.STARTS_AT_R | {"η = √(R(w*)/(2T))/L": lambda f: _tuned_on_comparator(f, f.L, 0.5)},
         anytime=False, statement="2L√(2R(w*)T)", origin="Theorem 11, and the end of (54)", corrected="C-regret"),
    _iol("theorem-11-log", "regret", lambda f: _log_bound(f, f.L), _THEOREM_11 | _LOG_RATE,
         statement="(2L²/α)(1 + ln T) + αR(w*)", origin="Theorem 11", corrected="C-regret"),
    _iol("eq-48", "step", lambda f: 2 * f.L * f.eta, _REGULAR, statement="2Lη_t", corrected="C-step"),
    _iol("eq-49", "stability", lambda f: 2 * f.L * f.sum(f.eta), _REGULAR, statement="2L Σ η_t",
         corrected="C-stability"),
    _iol("eq-52", "forward_regret", _eq_52, _EXACT,
         statement="D_R(w*, w_1)/η_1 + Σ_{t≥2} (1/η_t - 1/η_{t-1} - α) D_R(w*, w_t)", corrected="C-forward"),
    _iol("eq-53", "regret", lambda f: 2 * f.L**2 * f.sum(f.eta) + _eq_52(f), _REGULAR,
         statement="2L² Σ η_t + the bound of (52)", corrected="C-regret"),
    _iol("eq-54", "regret", lambda f: 2 * f.L**2 * f.sum(f.eta) + divergence_sum(f, rate_changes(f)),
         _REGULAR | needs.CONSTANT_RATE, statement="2ηL²T + D_R(w*, w_1)/η", origin="(54), first inequality",
         corrected="C-regret"),
    _iol("eq-55", "regret", lambda f: _log_bound(f, f.L), _THEOREM_11 | needs.STARTS_AT_R | _LOG_RATE,
         statement="(2L²/α)(1 + ln T) + αR(w*)", corrected="C-regret"),
)
# fmt: on
