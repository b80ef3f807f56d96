"""The post's four inequalities, as printed and as proved. Its l_t is the subgradient g_t, and its F is R."""

from functools import partial

import numpy as np

from regretlab.algorithms.leaders import FTRL
from regretlab.algorithms.mirror import MirrorDescent, MixedBregmanFTRL
from regretlab.analysis.bounds import hypotheses as needs
from regretlab.analysis.bounds.declaration import Bound
from regretlab.analysis.bounds.facts import ULPS, Facts
from regretlab.analysis.bounds.proved import rate_changes, residuals
from regretlab.analysis.bounds.shorthand import before
from regretlab.convex.arrays import Array, row_dot
from regretlab.convex.regularizers import mixed_bregman
from regretlab.convex.sets import Simplex
from regretlab.oracles.bounding import support


def _local(f: Facts, rounds: Array | slice, earlier: Array, two_step: bool) -> Array:
    """g_t.(x_t - y) - Breg_{eta_t, earlier}(y || x_t) in the given rounds, where y is x_{t+1} or x~_{t+1}."""
    x, g, eta = f.centres[:-1][rounds], f.game.gradients[rounds], f.eta[rounds]
    y = f.game.iterates[1:][rounds]
    if two_step:
        y = f.R.inverse_gradient(eta[:, None] * np.asarray(f.mirrors[:-1][rounds] / earlier[:, None] - g))
    gain, cost = row_dot(g, x - y), mixed_bregman(f.R, y, x, eta, earlier)
    terms = gain - cost + ULPS * (abs(gain) + abs(cost))
    return np.where(np.isfinite(terms), terms, np.inf)  # Only an x~ so far out that the term is huge overflows.


def _omd(f: Facts, two_step: bool) -> Array:
    last = f.R.divergence(f.u, f.centres[f.T.astype(int)]) / f.at(f.eta)
    # With a small rate these two nearly cancel, and their rounding errors can outweigh the regret.
    telescoped = f.divergences(rate_changes(f)) - last * (1 - ULPS)
    return telescoped + f.sum(_local(f, slice(None), f.eta, two_step))


def mixed_terms(f: Facts, two_step: bool) -> Array:
    """Each round's term in the FTRL inequalities, with the learner's eta_0 = eta_1."""
    return _local(f, slice(None), before(f.eta, f.eta[0]), two_step)


def _printed_ftrl(f: Facts, two_step: bool) -> Array:
    eta_0 = f.at(f.eta)  # The post's own convention, which reaches into the first round's term.
    first = _local(f, np.zeros(len(eta_0), int), eta_0, two_step)
    return f.R.divergence(f.u, f.start) / eta_0 + first + f.sum(np.r_[0, mixed_terms(f, two_step)[1:]])


def _proved_omd(f: Facts, two_step: bool) -> Array:
    return _omd(f, two_step) + f.sum(residuals(f) / f.eta)


def _proved_mixed(f: Facts, two_step: bool) -> Array:
    price = mixed_bregman(f.R, f.u, f.start, f.at(f.eta), f.eta[0])
    return price + f.sum(mixed_terms(f, two_step) + residuals(f, 1 / f.eta))


def _proved_leader(f: Facts) -> Array:
    slope = f.mirrors[0]
    errors = before(residuals(f) / f.eta, (slope @ f.start + support(f.domain, -slope)) / f.eta[0])
    price = (f.R_u + f.at(f.gap)) / f.at(f.eta) - f.R.value(f.start) / f.eta[0]
    return price + f.sum(mixed_terms(f, False) + errors)


_printed = partial(Bound, quantity="regret", source="printed", origin="The post", hindsight=True)
_proved = partial(Bound, quantity="regret", source="proved", origin="Bound P", hindsight=True)

_TWO_STEP = {"two_step=True": lambda f: f.learner.two_step}
_POST = needs.CONVEX | {"the simplex": lambda f: isinstance(f.domain, Simplex)} | needs.EXACT
_LEADER = needs.LINEARIZED | needs.WHOLE_SUM | {"no penalty": lambda f: not f.r}
# A learner takes eta_0 = eta_1. From such a start its second point is also that of eta_0 = eta_T.
_FTRL = _POST | needs.STARTS_AT_R
_FTRL |= {"a constant η or an interior x_1": lambda f: f.constant_rate or f.start.min() > 1e-6}

_OMD = "Σ (D_R(u, x_t) - D_R(u, x_{t+1}))/η_t + Σ (g_t·(x_t - Y) - D_R(Y, x_t)/η_t)"
_SUM = "Σ (g_t·(x_t - Y) - M_t(Y, x_t))"


def _at(statement: str, two_step: bool) -> str:
    return statement.replace("Y", "x̃_{t+1}" if two_step else "x_{t+1}")


# fmt: off
POST = (
    *(_proved(f"P-omd-{1 + two}-step", formula=partial(_proved_omd, two_step=two), learners=(MirrorDescent,),
              hypotheses=needs.CONVEX | (_TWO_STEP if two else {}), statement=_at(_OMD, two) + " + Σ E_t/η_t")
      for two in (False, True)),
    *(_proved(f"P-mixed-{1 + two}-step", formula=partial(_proved_mixed, two_step=two), learners=(MixedBregmanFTRL,),
              hypotheses=needs.CONVEX | (_TWO_STEP if two else {}),
              statement=f"Breg_{{η_T,η_1}}(u‖x_1) + {_at(_SUM, two)} + Σ E_t")
      for two in (False, True)),
    _proved("P-leader", formula=_proved_leader, hypotheses=needs.CONVEX | _LEADER, learners=(FTRL,),
            statement=f"(R(u) + δ_T)/η_T - R(x_1)/η_1 + {_at(_SUM, False)} + Σ E_{{t-1}}/η_{{t-1}}"),

    *(_printed(f"post-omd-{1 + two}-step", formula=partial(_omd, two_step=two), learners=(MirrorDescent,),
               hypotheses=_POST | (_TWO_STEP if two else {}), statement=_at(_OMD, two),
               corrected=f"P-omd-{1 + two}-step")
      for two in (False, True)),
    *(_printed(f"post-ftrl-{1 + two}-step", formula=partial(_printed_ftrl, two_step=two), learners=(MixedBregmanFTRL,),
               hypotheses=_FTRL | (_TWO_STEP if two else {}),
               statement=f"D_R(u, x_1)/η_T + {_at(_SUM, two)}, with η_0 = η_T", corrected=f"P-mixed-{1 + two}-step")
      for two in (False, True)),
    _printed("post-ftrl-argmin", formula=partial(_printed_ftrl, two_step=False), learners=(FTRL,),
             hypotheses=_POST | _LEADER | needs.STARTS_AT_R,
             statement="post-ftrl-1-step, on the iterates of FTRL itself",
             erratum="The mixed Bregman form is not FTRL on the boundary", corrected="P-leader"),
)
# fmt: on
