"""The paper's bounds, as printed: with its constants, R as given and the delta that was asked.

Each carries the hypotheses that the paper states for it, in the theorem or in its proof. All share the paper's
standing ones: convex losses, and a regularizer of modulus 1.
"""

from functools import partial
from typing import NoReturn

import numpy as np

from regretlab.algorithms.leaders import FTL, FTRL, RDA
from regretlab.algorithms.mirror import IOL, COMiD, MirrorDescent
from regretlab.analysis.bounds import hypotheses as needs
from regretlab.analysis.bounds.declaration import Bound, NotApplicable
from regretlab.analysis.bounds.facts import ULPS, Facts
from regretlab.analysis.bounds.proved import THEOREM_4, rate_changes
from regretlab.analysis.bounds.shorthand import before, close
from regretlab.convex.arrays import Array
from regretlab.convex.regularizers import Euclidean

_TUNED = 1e-6  # How near a rate must be to one that depends on w*, which a solve finds only so well.


def _theorem_4(f: Facts, other: str) -> Array:
    stated = f.loss_lipschitz.max() + f.penalty_lipschitz
    L = stated if stated < np.inf else max(f.k.max(), f.k_ahead.max())
    return L * f.measured("stability") + f.measured(other)  # type: ignore[arg-type]


def _log(f: Facts) -> Array:
    return 1 + np.log(f.T)


def _theorem_6(f: Facts) -> Array:
    return 2 * f.L**2 / f.alpha * _log(f)


def _theorem_7_rate(f: Facts) -> bool:
    return needs.tuned(f, f.rounds**-0.5, np.sqrt(f.G * f.D / f.rounds) / f.L)


def _root_h(f: Facts) -> float:
    """The D of Theorems 9 and 12, whose square bounds h."""
    return np.sqrt(f.R_max)


def _eq_31(f: Facts) -> Array:
    now, last = f.t**-0.5, (f.t - 1) ** -0.5
    a, b, c = (now + last) / 2, 2 * f.loss_L / f.t, (last - now) * f.R_max
    return (b + np.sqrt(b**2 + 4 * a * c)) / (2 * a)


def _eq_32(f: Facts) -> Array:
    return (2 * f.loss_L + _root_h(f)) / np.sqrt(f.t - 1)


def _eq_40(f: Facts) -> Array:
    reach = f.loss_L * f.eta
    return reach + np.sqrt((reach**2 - 2 * f.eta * np.diff(f.penalties)).clip(0))


def _relative_modulus(f: Facts) -> float:
    """alpha with respect to D_R, of l_t for COMiD and of the whole loss for IOL. It is known for quadratic R."""
    return 0.0 if not f.quadratic else f.loss_curvature.min() if f.learner.linearized else f.alpha


def _eq_52(f: Facts) -> Array:
    weights = rate_changes(f) - _relative_modulus(f) * (f.t > 1)
    # At eta_t = 1/(alpha t) the later weights are zero but for rounding, and then no iterate is needed.
    return f.divergences(np.where(abs(weights) * f.eta > ULPS, weights, 0))


def _log_rate(f: Facts) -> bool:
    # Any modulus below a valid one is valid, so alpha is read from the rate.
    return close(f.eta * f.t, f.eta[0]) and needs.curved(f, _relative_modulus(f) * f.eta[0] >= 1 - 1e-9)


def _log_bound(f: Facts, L: float) -> Array:
    return 2 * L**2 * f.eta[0] * _log(f) + f.R_u / f.eta[0]


def _tuned_on_comparator(f: Facts, L: float, *factors: float) -> bool:
    return needs.tuned(f, *(np.sqrt(factor * f.R_u[-1] / f.rounds) / L for factor in factors), share=_TUNED)


def _theorem_10(f: Facts) -> Array:
    return f.loss_L * np.sqrt(2 * f.R_u * f.T)


def _theorem_10_rate(f: Facts) -> bool:
    """The theorem leaves η to be tuned. Round 1 does not depend on it, so if that breaks the bound any η will do."""
    u = f.u[-1]
    first = f.game.losses[0] - f.game.sequence[0].value(u) - f.r.value(u)
    doomed = not f.starts_at_minimum(f.R, f.R_min) and first > _theorem_10(f)[-1]
    return doomed or _tuned_on_comparator(f, f.loss_L, 2, 0.5)


def _theorem_12(f: Facts) -> NoReturn:
    raise NotApplicable("it states only O(√T), which no run can refute; B-rate is its explicit form")


def _root_delta(f: Facts) -> Array:
    return np.sqrt(2 * f.delta)


def _rda_step(f: Facts) -> Array:
    eps = np.sqrt(2 * f.delta / (f.eta * f.mu))
    return _eq_32(f) + eps + before(eps, 0)


def _ftrl_rate(f: Facts) -> Array:
    return (f.G * f.D + f.L**2) * np.sqrt(f.T)


def _stray(f: Facts) -> Array:
    """Section 8.3's D sqrt(2 delta_t), whose t is unbound. The largest delta is the kindest reading."""
    return f.D * f.at(np.maximum.accumulate(_root_delta(f)))


def _eq_63(f: Facts) -> Array:
    return (f.D**2 / 2 + f.sum(f.delta) + _stray(f)) / f.eta[0]


def _eq_65(f: Facts) -> Array:
    errors = f.sum(_root_delta(f))
    return (f.D / 2 + errors + _stray(f)) / f.eta[0] + 2 * f.L**2 * f.T * f.eta[0] + f.L * errors


def _budget(f: Facts) -> Array:
    return f.D + f.sum(np.sqrt(f.delta)) + _stray(f)


def _eq_65_rate(f: Facts) -> bool:
    return needs.tuned(f, np.sqrt(_budget(f)[-1] / (2 * f.rounds)) / f.L)


def _eq_65_tuned(f: Facts) -> Array:
    return 2 * np.sqrt(2 * f.L**2 * f.T * _budget(f)) + f.L * f.sum(_root_delta(f))


_printed = partial(Bound, source="printed")
_ftl, _ftrl, _rda, _iol = (partial(_printed, learners=(kind,)) for kind in (FTL, FTRL, RDA, IOL))
_comid = partial(_printed, learners=(COMiD, MirrorDescent))

_EXACT = needs.CONVEX | needs.EXACT
_REGULAR = _EXACT | needs.UNIT_MODULUS
_FTL = _EXACT | {"strongly convex losses": lambda f: needs.curved(f, f.alpha > 0)}
_ANY_FTRL = needs.CONVEX | needs.WHOLE_LOSSES | needs.CONSTANT_RATE | needs.UNIT_MODULUS | needs.STARTS_AT_R
_FTRL = _EXACT | _ANY_FTRL
_THEOREM_8 = _EXACT | {"β = 0": lambda f: not f.eta.any(), "a strongly convex r": lambda f: needs.curved(f, f.rho > 0)}
_ANY_RDA = needs.CONVEX | needs.ROOT_BETA | needs.UNIT_MODULUS | needs.NON_NEGATIVE
_RDA = _EXACT | _ANY_RDA
_THEOREM_10 = _REGULAR | needs.STARTS_AT_PENALTY | needs.NON_NEGATIVE
_LOG_RATE = {"η_t = 1/(αt), with losses α-strongly convex relative to R": _log_rate}
_THEOREM_11 = _REGULAR | needs.NON_NEGATIVE
_TUNED_FTRL = _ANY_FTRL | needs.ROOT_RATE | {"δ = 1/T": lambda f: close(f.delta, 1 / f.rounds)}
_EUCLIDEAN = needs.CONVEX | {"the Euclidean R": lambda f: isinstance(f.R, Euclidean)}
_STEADY_IOL = _EUCLIDEAN | needs.CONSTANT_RATE

_START = "Theorem 8 and (39) need a start that minimises r"
_LINEARIZED = "Forward regret of a linearised learner"
_SUMMED = "(62) to (65) lose the sum of the errors"

# fmt: off
PRINTED = (
    _printed("theorem-4", "regret", lambda f: _theorem_4(f, "forward_regret"), statement="L S + FR",
             origin=THEOREM_4, hindsight=True, corrected="path-regret"),
    _printed("theorem-4-forward", "forward_regret", lambda f: _theorem_4(f, "regret"), statement="L S + Reg",
             origin=THEOREM_4, hindsight=True, corrected="path-forward"),

    _ftl("theorem-6", "regret", _theorem_6, _FTL, statement="(2L²/α)(1 + ln T)", corrected="A-regret"),
    _ftl("eq-11", "step", lambda f: f.L / ((f.t - 0.5) * f.alpha), _FTL, statement="L/((t - ½)α)", corrected="A-step"),
    _ftl("eq-12", "stability", lambda f: f.sum(2 * f.L / ((2 * f.t - 1) * f.alpha)), _FTL,
         statement="Σ 2L/((2t - 1)α)", corrected="A-stability"),
    _ftl("eq-13", "stability", lambda f: 2 * f.L / f.alpha * _log(f), _FTL,
         statement="(2L/α)(1 + ln T)", corrected="A-stability"),
    _ftl("eq-16", "forward_regret", lambda f: 0, _EXACT, statement="0", corrected="A-forward"),
    _ftl("eq-17", "forward_regret", lambda f: 0, _EXACT, statement="0", origin="(17), read as ≤",
         corrected="A-forward"),
    _ftl("eq-18", "regret", _theorem_6, _FTL, statement="(2L²/α)(1 + ln T)", corrected="A-regret"),

    _ftrl("theorem-7", "regret", lambda f: 2 * f.L * np.sqrt(f.G * f.D * f.T),
          _FTRL | {"η = 1/√T as printed, or η = √(GD/T)/L": _theorem_7_rate}, anytime=False, statement="2L√(GDT)",
          origin="Theorem 7, and the end of (26)", erratum="Theorem 7 has the wrong rate", corrected="A-regret"),
    _ftrl("eq-22", "step", lambda f: f.L * f.eta, _FTRL, statement="Lη", corrected="A-step"),
    _ftrl("eq-23", "stability", lambda f: f.L * f.eta * f.T, _FTRL, statement="LηT", corrected="A-stability"),
    _ftrl("eq-24", "forward_regret", lambda f: (f.R_u - f.R.value(f.start)) / f.eta[0], _FTRL,
          statement="(R(w*) - R(w_1))/η", corrected="A-forward"),
    _ftrl("eq-25", "forward_regret", lambda f: f.G * f.D / f.eta[0], _FTRL, statement="GD/η", corrected="A-forward"),
    _ftrl("eq-26", "regret", lambda f: f.G * f.D / f.eta[0] + f.L**2 * f.eta[0] * f.T, _FTRL,
          statement="GD/η + L²ηT", origin="(26), first inequality", corrected="A-regret"),

    _rda("theorem-8", "regret", lambda f: 2 * f.loss_L**2 / f.rho * _log(f), _THEOREM_8,
         statement="(2L²/α)(1 + ln T)", erratum=_START, corrected="B-regret"),
    _rda("eq-28", "step", lambda f: 2 * f.loss_L / (f.rho * f.t), _THEOREM_8,
         statement="2L/(αt)", erratum=_START, corrected="B-step"),
    _rda("eq-29", "stability", lambda f: 2 * f.loss_L / f.rho * _log(f), _THEOREM_8,
         statement="(2L/α)(1 + ln T)", erratum=_START, corrected="B-stability"),
    _rda("eq-30", "forward_regret", lambda f: 0, _THEOREM_8,
         statement="0", erratum=_LINEARIZED, corrected="B-linear-forward"),

    _rda("theorem-9", "regret", lambda f: 2 * f.loss_L**2 / f.mu * np.sqrt(f.T), _RDA | {"h ≤ D²": _root_h},
         statement="(2L²/α)√T, with α the modulus of h", erratum="Theorem 9 leaves out D", corrected="B-regret"),
    _rda("eq-31", "step", _eq_31, _RDA, statement="the larger root of (31), for t ≥ 2", corrected="B-step"),
    _rda("eq-32", "step", _eq_32, _RDA, statement="(2L + D)/√(t - 1), for t ≥ 2", corrected="B-step"),
    _rda("eq-33", "stability", lambda f: (2 * f.loss_L + _root_h(f)) * np.sqrt(f.T), _RDA,
         statement="(2L + D)√T", erratum="(33) fails in the first two rounds", corrected="B-stability"),
    _rda("eq-37", "linear_forward_regret", lambda f: np.sqrt(f.T) * f.R_u, _RDA,
         statement="√T h(w*)", corrected="B-linear-forward"),
    _rda("eq-38", "forward_regret", lambda f: np.sqrt(f.T) * f.R_max, _RDA,
         statement="√T D²", erratum=_LINEARIZED, corrected="B-linear-forward"),
    _rda("eq-39", "regret", lambda f: (f.R_max + f.loss_L * (2 * f.loss_L + _root_h(f))) * np.sqrt(f.T), _RDA,
         statement="(D² + L(2L + D))√T", erratum=_START, corrected="B-regret"),

    _comid("theorem-10", "regret", _theorem_10,
           _THEOREM_10 | {"η = √(2R(w*)/T)/L or that of (54), unless round 1 alone breaks it": _theorem_10_rate},
           anytime=False, statement="L√(2R(w*)T)", erratum="Theorem 10 needs a start that minimises R",
           corrected="C-regret"),
    _comid("theorem-10-log", "regret", lambda f: _log_bound(f, f.loss_L), _THEOREM_10 | _LOG_RATE,
           statement="(2L²/α)(1 + ln T) + αR(w*)", origin="Theorem 10", corrected="C-regret"),
    _comid("eq-40", "step", _eq_40, _REGULAR,
           statement="Lη_t + √(L²η_t² + 2η_t(r(w_t) - r(w_{t+1})))", corrected="C-step"),
    _comid("eq-43", "stability", lambda f: 2 * f.loss_L * f.sum(f.eta), _REGULAR | needs.STARTS_AT_PENALTY,
           statement="2L Σ η_t", corrected="C-stability"),
    _comid("eq-45", "linear_forward_regret", _eq_52, _EXACT,
           statement="D_R(w*, w_1)/η_1 + Σ_{t≥2} (1/η_t - 1/η_{t-1} - α) D_R(w*, w_t)",
           erratum="(45) subtracts curvature that COMiD never sees", corrected="C-linear-forward"),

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
    _iol("eq-54", "regret", lambda f: 2 * f.L**2 * f.sum(f.eta) + f.divergences(rate_changes(f)),
         _REGULAR | needs.CONSTANT_RATE, statement="2ηL²T + D_R(w*, w_1)/η", origin="(54), first inequality",
         corrected="C-regret"),
    _iol("eq-55", "regret", lambda f: _log_bound(f, f.L), _THEOREM_11 | needs.STARTS_AT_R | _LOG_RATE,
         statement="(2L²/α)(1 + ln T) + αR(w*)", corrected="C-regret"),

    _rda("theorem-12", "regret", _theorem_12, statement="O(√T), for δ_t = O(1/√t)", corrected="B-rate"),
    _rda("section-8.1-step", "step", _rda_step, _ANY_RDA,
         statement="(2L + D)/√(t - 1) + √(2δ_t/(β_t μ)) + √(2δ_{t-1}/(β_{t-1} μ)), for t ≥ 2", corrected="B-step"),
    _rda("section-8.1-forward", "forward_regret", lambda f: np.sqrt(f.T) * f.R_max + f.sum(f.delta), _ANY_RDA,
         statement="√T D² + Σ δ_t", erratum=_LINEARIZED, corrected="B-linear-forward"),

    _ftrl("eq-58", "stability", lambda f: f.sum(f.L * f.eta + 2 * _root_delta(f)),
          _ANY_FTRL | {"a nonincreasing δ": lambda f: (f.delta[1:] <= f.delta[:-1]).all()},
          statement="LTη + 2 Σ √(2δ_t)", corrected="A-stability"),
    _ftrl("section-8.2-forward", "forward_regret", lambda f: (f.G * f.D + f.sum(f.delta)) / f.eta[0], _ANY_FTRL,
          statement="GD/η + Σ δ_t/η", corrected="A-forward"),
    _ftrl("section-8.2-regret", "regret", lambda f: _ftrl_rate(f) + f.sum(f.delta / f.eta + 2 * _root_delta(f)),
          _TUNED_FTRL, anytime=False, statement="GD√T + L²√T + Σ (δ/η + 2√(2δ))", corrected="A-regret"),
    _ftrl("section-8.2-regret-last", "regret", lambda f: _ftrl_rate(f) + f.sum(f.delta**0.75 / f.eta**0.5),
          _TUNED_FTRL, anytime=False, statement="GD√T + L²√T + Tδ^¾/√η", corrected="A-regret"),

    _iol("eq-63", "forward_regret", _eq_63, _STEADY_IOL,
         statement="D²/(2η) + Σ δ_t/η + D√(2δ)/η", erratum=_SUMMED, corrected="C-forward"),
    _iol("eq-64", "step", lambda f: f.L * f.eta + _root_delta(f), _EUCLIDEAN,
         statement="Lη_t + √(2δ_t)", corrected="C-step"),
    _iol("section-8.3-regret", "regret", lambda f: _eq_63(f) + f.L * f.sum(f.L * f.eta + _root_delta(f)), _STEADY_IOL,
         statement="the bound of (63) + L²ηT + L Σ √(2δ_t)", erratum=_SUMMED, corrected="C-regret"),
    _iol("eq-65", "regret", _eq_65, _STEADY_IOL | {"δ_t ≤ 1": lambda f: f.delta <= 1},
         statement="D/(2η) + Σ √(2δ_t)/η + D√(2δ)/η + 2L²Tη + L Σ √(2δ_t)", origin="(65), first line",
         erratum=_SUMMED, corrected="C-regret"),
    _iol("eq-65-tuned", "regret", _eq_65_tuned,
         _STEADY_IOL | {"δ_t ≤ 1": lambda f: f.delta <= 1, "η = √(X/(2T))/L": _eq_65_rate},
         anytime=False, statement="2L√(2TX) + L Σ √(2δ_t), where X = D + Σ √δ_t + D√(2δ)", origin="(65), second line",
         erratum=_SUMMED, corrected="C-regret"),
)
# fmt: on
