"""The paper's Section 8: RDA, FTRL and IOL with approximate updates."""

from functools import partial
from typing import NoReturn

import numpy as np

from regretlab.algorithms.leaders import FTRL, RDA
from regretlab.algorithms.mirror import IOL
from regretlab.analysis.bounds import hypotheses as needs
from regretlab.analysis.bounds.applicability import NotApplicable
from regretlab.analysis.bounds.arithmetic import close, previous, running_max
from regretlab.analysis.bounds.bound import Bound
from regretlab.analysis.bounds.context import Context
from regretlab.convex.arrays import Array
from regretlab.convex.parts import behaves_as
from regretlab.convex.regularizers import Euclidean
from regretlab.papers import errata
from regretlab.papers.printed.leaders import FTRL_SETTING
from regretlab.papers.printed.rda import RDA_SETTING, eq_32


def _theorem_12(f: Context) -> NoReturn:
    raise NotApplicable("it states only O(√T), which no run can refute; B-rate is its explicit form")


def _section_8_1_step(f: Context) -> Array:
    epsilon = np.sqrt(2 * f.delta / (f.eta * f.mu))
    return eq_32(f) + epsilon + previous(epsilon, 0)


def _epsilon(f: Context) -> Array:
    """√(2δ_t)."""
    return np.sqrt(2 * f.delta)


def _exact_ftrl(f: Context) -> Array:
    """The bound of (26) at η = 1/√T."""
    return (f.G * f.D + f.L**2) * np.sqrt(f.T)


def _unsummed(f: Context) -> Array:
    """Section 8.3's D√(2δ_t), which stands outside any sum over t. The largest δ is the kindest reading."""
    return f.D * f.at(running_max(_epsilon(f)))


def _eq_63(f: Context) -> Array:
    return (f.D**2 / 2 + f.sum(f.delta) + _unsummed(f)) / f.eta[0]


def _eq_65(f: Context) -> Array:
    errors = f.sum(_epsilon(f))
    return (f.D / 2 + errors + _unsummed(f)) / f.eta[0] + 2 * f.L**2 * f.T * f.eta[0] + f.L * errors


def _X(f: Context) -> Array:
    """What the second line of (65) tunes η against."""
    return f.D + f.sum(np.sqrt(f.delta)) + _unsummed(f)


def _eq_65_rate(f: Context) -> bool:
    return needs.rate_is(f, np.sqrt(_X(f)[-1] / (2 * f.rounds)) / f.L)


def _eq_65_tuned(f: Context) -> Array:
    return 2 * np.sqrt(2 * f.L**2 * f.T * _X(f)) + f.L * f.sum(_epsilon(f))


_rda = partial(Bound, source="printed", learners=(RDA,))
_ftrl = partial(Bound, source="printed", learners=(FTRL,))
_iol = partial(Bound, source="printed", learners=(IOL,))

_TUNED_FTRL = FTRL_SETTING | needs.ROOT_RATE | {"δ = 1/T": lambda f: close(f.delta, 1 / f.rounds)}
_EUCLIDEAN = needs.CONVEX | {"the Euclidean R": lambda f: behaves_as(f.R, Euclidean)}
_STEADY_IOL = _EUCLIDEAN | needs.CONSTANT_RATE

# fmt: off
BOUNDS = (
    _rda("theorem-12", "regret", _theorem_12, statement="O(√T), for δ_t = O(1/√t)", corrected="B-rate"),
    _rda("section-8.1-step", "step", _section_8_1_step, RDA_SETTING,
         statement="(2L + D)/√(t - 1) + √(2δ_t/(β_t μ)) + √(2δ_{t-1}/(β_{t-1} μ)), for t ≥ 2", corrected="B-step"),
    _rda("section-8.1-forward", "forward_regret", lambda f: np.sqrt(f.T) * f.R_max + f.sum(f.delta), RDA_SETTING,
         statement="√T D² + Σ δ_t", erratum=errata.LINEARIZED, corrected="B-linear-forward"),

    _ftrl("eq-58", "stability", lambda f: f.sum(f.L * f.eta + 2 * _epsilon(f)),
          FTRL_SETTING | {"a nonincreasing δ": lambda f: (f.delta[1:] <= f.delta[:-1]).all()},
          statement="LTη + 2 Σ √(2δ_t)", corrected="A-stability"),
    _ftrl("section-8.2-forward", "forward_regret", lambda f: (f.G * f.D + f.sum(f.delta)) / f.eta[0], FTRL_SETTING,
          statement="GD/η + Σ δ_t/η", corrected="A-forward"),
    _ftrl("section-8.2-regret", "regret", lambda f: _exact_ftrl(f) + f.sum(f.delta / f.eta + 2 * _epsilon(f)),
          _TUNED_FTRL, anytime=False, statement="GD√T + L²√T + Σ (δ/η + 2√(2δ))", corrected="A-regret"),
    _ftrl("section-8.2-regret-last", "regret", lambda f: _exact_ftrl(f) + f.sum(f.delta**0.75 / f.eta**0.5),
          _TUNED_FTRL, anytime=False, statement="GD√T + L²√T + Tδ^¾/√η", corrected="A-regret"),

    _iol("eq-63", "forward_regret", _eq_63, _STEADY_IOL,
         statement="D²/(2η) + Σ δ_t/η + D√(2δ)/η", erratum=errata.SUM_OF_ERRORS, corrected="C-forward"),
    _iol("eq-64", "step", lambda f: f.L * f.eta + _epsilon(f), _EUCLIDEAN,
         statement="Lη_t + √(2δ_t)", corrected="C-step"),
    _iol("section-8.3-regret", "regret", lambda f: _eq_63(f) + f.L * f.sum(f.L * f.eta + _epsilon(f)), _STEADY_IOL,
         statement="the bound of (63) + L²ηT + L Σ √(2δ_t)", erratum=errata.SUM_OF_ERRORS, corrected="C-regret"),
    _iol("eq-65", "regret", _eq_65, _STEADY_IOL | {"δ_t ≤ 1": lambda f: f.delta <= 1},
         statement="D/(2η) + Σ √(2δ_t)/η + D√(2δ)/η + 2L²Tη + L Σ √(2δ_t)", origin="(65), first line",
         erratum=errata.SUM_OF_ERRORS, corrected="C-regret"),
    _iol("eq-65-tuned", "regret", _eq_65_tuned,
         _STEADY_IOL | {"δ_t ≤ 1": lambda f: f.delta <= 1, "η = √(X/(2T))/L": _eq_65_rate},
         anytime=False, statement="2L√(2TX) + L Σ √(2δ_t), where X = D + Σ √δ_t + D√(2δ)", origin="(65), second line",
         erratum=errata.SUM_OF_ERRORS, corrected="C-regret"),
)
# fmt: on
