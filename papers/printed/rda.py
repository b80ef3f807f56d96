"""The paper's Theorems 8 and 9, on RDA, with the steps (28) to (39) of their proofs.

The paper's h is `f.R`. Its L leaves out the penalty, and Theorem 8's α is the penalty's modulus `f.rho`.
"""

from functools import partial

import numpy as np

from regretlab.algorithms.leaders import RDA
from regretlab.analysis.bounds import hypotheses as needs
from regretlab.analysis.bounds.bound import Bound
from regretlab.analysis.bounds.context import Context
from regretlab.convex.arrays import Array
from regretlab.papers import errata


def _root_h(f: Context) -> float:
    """The D of Theorems 9 and 12, whose square bounds h."""
    return np.sqrt(f.R_max)


def _eq_31(f: Context) -> Array:
    """The larger root of a x² = b x + c."""
    now, last = f.t**-0.5, (f.t - 1) ** -0.5
    a = (now + last) / 2
    b = 2 * f.loss_L / f.t
    c = (last - now) * f.R_max
    return (b + np.sqrt(b**2 + 4 * a * c)) / (2 * a)


def eq_32(f: Context) -> Array:
    return (2 * f.loss_L + _root_h(f)) / np.sqrt(f.t - 1)


_rda = partial(Bound, source="printed", learners=(RDA,))

#: What Theorems 9 and 12 assume of RDA, exact or not.
RDA_SETTING = needs.CONVEX | needs.ROOT_BETA | needs.UNIT_MODULUS | needs.NON_NEGATIVE
_EXACT = needs.CONVEX | needs.EXACT
_THEOREM_8 = _EXACT | {"β = 0": lambda f: not f.eta.any(), "a strongly convex r": lambda f: needs.curved(f, f.rho > 0)}
_RDA = _EXACT | RDA_SETTING

# fmt: off
BOUNDS = (
    _rda("theorem-8", "regret", lambda f: 2 * f.loss_L**2 / f.rho * (1 + np.log(f.T)), _THEOREM_8,
         statement="(2L²/α)(1 + ln T)", erratum=errata.RDA_START, corrected="B-regret"),
    _rda("eq-28", "step", lambda f: 2 * f.loss_L / (f.rho * f.t), _THEOREM_8,
         statement="2L/(αt)", erratum=errata.RDA_START, corrected="B-step"),
    _rda("eq-29", "stability", lambda f: 2 * f.loss_L / f.rho * (1 + np.log(f.T)), _THEOREM_8,
         statement="(2L/α)(1 + ln T)", erratum=errata.RDA_START, corrected="B-stability"),
    _rda("eq-30", "forward_regret", lambda f: 0, _THEOREM_8,
         statement="0", erratum=errata.LINEARIZED, corrected="B-linear-forward"),

    _rda("theorem-9", "regret", lambda f: 2 * f.loss_L**2 / f.mu * np.sqrt(f.T), _RDA | {"h ≤ D²": _root_h},
         statement="(2L²/α)√T, with α the modulus of h", erratum=errata.THEOREM_9, corrected="B-regret"),
    _rda("eq-31", "step", _eq_31, _RDA, statement="the larger root of (31), for t ≥ 2", corrected="B-step"),
    _rda("eq-32", "step", eq_32, _RDA, statement="(2L + D)/√(t - 1), for t ≥ 2", corrected="B-step"),
    _rda("eq-33", "stability", lambda f: (2 * f.loss_L + _root_h(f)) * np.sqrt(f.T), _RDA,
         statement="(2L + D)√T", erratum=errata.EQ_33, corrected="B-stability"),
    _rda("eq-37", "linear_forward_regret", lambda f: np.sqrt(f.T) * f.R_u, _RDA,
         statement="√T h(w*)", corrected="B-linear-forward"),
    _rda("eq-38", "forward_regret", lambda f: np.sqrt(f.T) * f.R_max, _RDA,
         statement="√T D²", erratum=errata.LINEARIZED, corrected="B-linear-forward"),
    _rda("eq-39", "regret", lambda f: (f.R_max + f.loss_L * (2 * f.loss_L + _root_h(f))) * np.sqrt(f.T), _RDA,
         statement="(D² + L(2L + D))√T", erratum=errata.RDA_START, corrected="B-regret"),
)
# fmt: on
