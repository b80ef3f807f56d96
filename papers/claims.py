"""The texts' other claims, which only the audit runs: equalities, steps of proofs, and rates.

Most have a left side of their own, `measure`. Their quantity then says only at which rounds they are checked.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from regretlab.algorithms.leaders import FTL, FTRL
from regretlab.algorithms.mirror import IOL, MirrorDescent, MixedBregmanFTRL
from regretlab.algorithms.potential import potential_form
from regretlab.analysis.bounds import hypotheses as needs
from regretlab.analysis.bounds.bound import Bound
from regretlab.analysis.bounds.context import Context
from regretlab.analysis.bounds.families.local import mixed_terms
from regretlab.analysis.bounds.quantities import FORWARD_REGRET, REGRET
from regretlab.convex.arrays import Array
from regretlab.convex.losses import Linear
from regretlab.convex.parts import behaves_as
from regretlab.convex.regularizers import Euclidean
from regretlab.convex.sets import Box, Simplex
from regretlab.games.play import play
from regretlab.papers import errata


def _minimisers(f: Context) -> Array:
    """IOL's exact v_{t+1}, in closed form."""
    return np.clip(f.game.flat_iterates[:-1] - f.eta[:, None] * f.game.flat_gradients, *f.domain.limits())


def _lemma_3(f: Context) -> Array:
    """f_t(w_t) - f_t(v_{t+1})."""
    move = f.game.flat_iterates[:-1] - _minimisers(f)
    return f.eta * np.vecdot(f.game.flat_gradients, move) - f.R.value(move)


def _eq_62_left(f: Context) -> Array:
    return f.norm(f.game.flat_comparator - f.game.flat_iterates[1:]) ** 2 - 2 * f.D * np.sqrt(f.delta)


def _rise(f: Context) -> Array:
    """R(w*) - R(w_1)."""
    return f.R_u - f.R.value(f.start)


def _from_mixed_form(f: Context) -> Array:
    """Each iterate's distance from that of the mixed Bregman form, on the same subgradients."""
    mixed = play(MixedBregmanFTRL(f.domain, eta=f.eta, regularizer=f.R), Linear(f.game.flat_gradients), progress=False)
    return f.norm(mixed.flat_iterates - f.game.flat_iterates)[1:]


def _from_potential_form(f: Context) -> Array:
    """The same for the potential form."""
    learner = MirrorDescent(f.domain, eta=f.eta, regularizer=f.R)
    return f.norm(potential_form(learner, Linear(f.game.flat_gradients)).iterates - f.game.flat_iterates)[1:]


def _post_identity(f: Context) -> Array:
    """What the post's last display says that the regret equals."""
    last = f.R.divergence(f.u, f.centres[f.T.astype(int)])
    return f.R.divergence(f.u, f.start) / f.eta[0] - last + f.sum(mixed_terms(f, two_step=False))


_printed = partial(Bound, source="printed")

_CLOSED_FORM = {
    "linear losses on a box with the Euclidean R": lambda f: (
        needs.linear_losses(f) and behaves_as(f.domain, Box) and behaves_as(f.R, Euclidean) and not f.r
    )
}
_PLAIN = needs.EXACT | needs.CONSTANT_RATE | needs.STARTS_AT_R | needs.WHOLE_LOSSES
_QUADRATIC = _PLAIN | {"a quadratic R": lambda f: f.quadratic}
_SIMPLEX = {"the simplex, with no penalty": lambda f: behaves_as(f.domain, Simplex) and not f.r}
_POST = _PLAIN | _SIMPLEX

# fmt: off
CLAIMS = (
    _printed("lemma-3", "step", _lemma_3, _CLOSED_FORM, learners=(IOL,),
             measure=lambda f: f.R.value(f.game.flat_iterates[:-1] - _minimisers(f)),
             statement="‖w_t - v_{t+1}‖²/2 ≤ f_t(w_t) - f_t(v_{t+1})"),
    _printed("eq-61", "step", lambda f: np.sqrt(2 * f.delta), _CLOSED_FORM, learners=(IOL,),
             measure=lambda f: f.norm(f.game.flat_iterates[1:] - _minimisers(f)),
             statement="‖w_{t+1} - v_{t+1}‖ ≤ √(2δ_t)"),
    _printed("eq-62", "step", lambda f: f.norm(f.game.flat_comparator - _minimisers(f)) ** 2, _CLOSED_FORM,
             learners=(IOL,), measure=_eq_62_left, statement="‖w* - w_{t+1}‖² - 2D√δ_t ≤ ‖w* - v_{t+1}‖²",
             erratum=errata.SUM_OF_ERRORS, corrected="C-forward"),
    _printed("section-5-any-two", "stability", lambda f: f.T,
             {"no regret and no forward regret": lambda f: max(f.game.regret, f.game.forward_regret) <= 0},
             anytime=False, statement="T, which S = o(T) implies for large T",
             erratum=errata.ANY_TWO, corrected="batch-stability"),
    _printed("eq-17-equality", "forward_regret", FORWARD_REGRET.measure, needs.EXACT, learners=(FTL,),
             measure=lambda f: 0 * f.T, statement="0 ≤ FR, the other half of (17)",
             erratum=errata.SLIPS, corrected="A-forward"),
    _printed("eq-25-equality", "forward_regret", FORWARD_REGRET.measure, _QUADRATIC, learners=(FTRL,),
             measure=lambda f: _rise(f) / f.eta[0],
             statement="(R(w*) - R(w_1))/η ≤ FR, the other half of (25)'s equality",
             erratum=errata.SLIPS, corrected="A-forward"),
    _printed("section-8.2-tangent", "forward_regret", lambda f: np.vecdot(f.R.gradient(f.u), f.start - f.u),
             _QUADRATIC, learners=(FTRL,), measure=_rise,
             statement="R(w*) - R(w_1) ≤ ∇R(w*)·(w_1 - w*)", erratum=errata.SLIPS, corrected="A-forward"),
    _printed("post-mixed-is-ftrl", "step", lambda f: 0, _POST, learners=(FTRL,), measure=_from_mixed_form,
             statement="the distance from FTRL's iterates to the mixed Bregman form's is 0",
             erratum=errata.BOUNDARY, corrected="P-leader"),
    _printed("post-potential-is-omd", "step", lambda f: 0, _POST, learners=(MirrorDescent,),
             measure=_from_potential_form, statement="the distance from OMD's iterates to the potential form's is 0",
             erratum=errata.BOUNDARY, corrected="P-omd-1-step"),
    _printed("post-ftrl-table", "regret",
             lambda f: f.R.divergence(f.u, f.start) / f.at(f.eta) + f.sum(mixed_terms(f, two_step=False)),
             needs.EXACT | needs.STARTS_AT_R | _SIMPLEX, learners=(MixedBregmanFTRL,),
             statement="post-ftrl-1-step as the table has it, read with η_0 = η_1",
             erratum=errata.ETA_0, corrected="P-mixed-1-step"),
    _printed("post-equality", "regret", REGRET.measure, _POST | needs.LINEARIZED,
             learners=(MixedBregmanFTRL,), measure=_post_identity,
             statement="D_R(u, x_1)/η - D_R(u, x_{T+1}) + Σ (…) ≤ Reg, the other half of the last display's equality",
             erratum=errata.SLIPS, corrected="P-mixed-1-step"),
)
# fmt: on


class Remark(NamedTuple):
    """A statement that no run can settle, why not, and the bound that is run in its place."""

    name: str
    verdict: str
    reason: str
    instead: str


_RATE = "it states only {}, which no run can refute"

# fmt: off
REMARKS = (
    Remark("theorem-12", "rate only", _RATE.format("O(√T)"), "B-rate"),
    Remark("section-8.2-rate", "rate only", _RATE.format("O(√T)"), "section-8.2-regret"),
    Remark("section-8.3-rate", "rate only", _RATE.format("O(T^¾) at δ_t = 1/t") + "; it needs η of order T^-¼",
           "C-regret"),
    Remark("section-8.3-fast-rate", "rate only",
           _RATE.format("Õ(√(DT)) at δ_t = 1/t²") + "; the exponent is right, but √D should be D", "C-regret"),
    Remark("comid-not-uniformly-stable", "false by proof",
           "COMiD's steps vanish whenever η_t does and r is bounded on the set", "C-step"),
    Remark("section-4-bregman-form", "incomplete",
           "the divergence lacks its first argument; centred on the unconstrained minimiser it is FTRL", "A-regret"),
    Remark("post-intermediate-point", "incomplete",
           "x̃ need not exist: with the log barrier, η = 1 and l = (-3, 0), `play` raises UnboundedError",
           "post-omd-2-step"),
    Remark("proof-steps", "not bounds",
           "(9), (10), (14), (15), (20), (21), (34)-(36), (41), (42), (50) and (51) are steps inside proofs",
           "the bound that ends each proof"),
)
# fmt: on
