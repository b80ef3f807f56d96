"""The paper's Theorems 6 and 7, on FTL and FTRL, with the steps (11) to (26) of their proofs."""

from functools import partial

import numpy as np

from regretlab.algorithms.leaders import FTL, FTRL
from regretlab.analysis.bounds import hypotheses as needs
from regretlab.analysis.bounds.bound import Bound
from regretlab.analysis.bounds.context import Context
from regretlab.convex.arrays import Array
from regretlab.papers import errata


def _theorem_6(f: Context) -> Array:
    return 2 * f.L**2 / f.alpha * (1 + np.log(f.T))


def _theorem_7_rate(f: Context) -> bool:
    return needs.rate_is(f, f.rounds**-0.5, np.sqrt(f.G * f.D / f.rounds) / f.L)


_ftl = partial(Bound, source="printed", learners=(FTL,))
_ftrl = partial(Bound, source="printed", learners=(FTRL,))

#: What the paper assumes of FTRL, exact or not.
FTRL_SETTING = needs.CONVEX | needs.WHOLE_LOSSES | needs.CONSTANT_RATE | needs.UNIT_MODULUS | needs.STARTS_AT_R
_EXACT = needs.CONVEX | needs.EXACT
_FTL = _EXACT | {"strongly convex losses": lambda f: needs.curved(f, f.alpha > 0)}
_FTRL = _EXACT | FTRL_SETTING

# fmt: off
BOUNDS = (
    _ftl("theorem-6", "regret", _theorem_6, _FTL, statement="(2L²/α)(1 + ln T)", corrected="A-regret"),
    _ftl("eq-11", "step", lambda f: f.L / ((f.t - 0.5) * f.alpha), _FTL, statement="L/((t - ½)α)", corrected="A-step"),
    _ftl("eq-12", "stability", lambda f: f.sum(2 * f.L / ((2 * f.t - 1) * f.alpha)), _FTL,
         statement="Σ 2L/((2t - 1)α)", corrected="A-stability"),
    _ftl("eq-13", "stability", lambda f: 2 * f.L / f.alpha * (1 + np.log(f.T)), _FTL,
         statement="(2L/α)(1 + ln T)", corrected="A-stability"),
    _ftl("eq-16", "forward_regret", lambda f: 0, _EXACT, statement="0", corrected="A-forward"),
    _ftl("eq-17", "forward_regret", lambda f: 0, _EXACT, statement="0", origin="(17), read as ≤",
         corrected="A-forward"),
    _ftl("eq-18", "regret", _theorem_6, _FTL, statement="(2L²/α)(1 + ln T)", corrected="A-regret"),

    _ftrl("theorem-7", "regret", lambda f: 2 * f.L * np.sqrt(f.G * f.D * f.T),
          _FTRL | {"η = 1/√T as printed, or η = √(GD/T)/L": _theorem_7_rate}, anytime=False, statement="2L√(GDT)",
          origin="Theorem 7, and the end of (26)", erratum=errata.THEOREM_7, corrected="A-regret"),
    _ftrl("eq-22", "step", lambda f: f.L * f.eta, _FTRL, statement="Lη", corrected="A-step"),
    _ftrl("eq-23", "stability", lambda f: f.L * f.eta * f.T, _FTRL, statement="LηT", corrected="A-stability"),
    _ftrl("eq-24", "forward_regret", lambda f: (f.R_u - f.R.value(f.start)) / f.eta[0], _FTRL,
          statement="(R(w*) - R(w_1))/η", corrected="A-forward"),
    _ftrl("eq-25", "forward_regret", lambda f: f.G * f.D / f.eta[0], _FTRL, statement="GD/η", corrected="A-forward"),
    _ftrl("eq-26", "regret", lambda f: f.G * f.D / f.eta[0] + f.L**2 * f.eta[0] * f.T, _FTRL,
          statement="GD/η + L²ηT", origin="(26), first inequality", corrected="A-regret"),
)
# fmt: on
