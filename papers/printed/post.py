"""The post's four inequalities. Its l_t is the subgradient g_t, and its F is R.

Their terms are those of the proved bound P, which says what each is.
"""

from functools import partial

import numpy as np

from regretlab.algorithms.leaders import FTRL
from regretlab.algorithms.mirror import MirrorDescent, MixedBregmanFTRL
from regretlab.analysis.bounds import hypotheses as needs
from regretlab.analysis.bounds.bound import Bound
from regretlab.analysis.bounds.context import Context
from regretlab.analysis.bounds.families.local import (
    MIXED_1_STEP,
    MIXED_2_STEP,
    OMD_1_STEP,
    OMD_2_STEP,
    TELESCOPE,
    exact_omd,
    local_terms,
    mixed_terms,
)
from regretlab.convex.arrays import Array
from regretlab.convex.parts import behaves_as
from regretlab.convex.sets import Simplex
from regretlab.papers import errata

#: A start whose weights are all above this is inside the simplex, and not on its boundary up to a solver's error.
_INTERIOR = 1e-6


def _ftrl_bound(f: Context, two_step: bool) -> Array:
    """The post takes η_0 = η_T, so the first round's term differs with the horizon."""
    eta_0 = f.at(f.eta)
    first = local_terms(f, eta_0, two_step, rounds=np.zeros(len(f.T), int))
    later = np.r_[0, mixed_terms(f, two_step)[1:]]
    return f.R.divergence(f.u, f.start) / eta_0 + first + f.sum(later)


_post = partial(Bound, source="printed", origin="The post", hindsight=True)
_omd = partial(_post, learners=(MirrorDescent,))
_mixed = partial(_post, learners=(MixedBregmanFTRL,))

_SETTING = needs.CONVEX | {"the simplex": lambda f: behaves_as(f.domain, Simplex)} | needs.EXACT
# A learner takes η_0 = η_1. From such a start its second point is also that of η_0 = η_T.
_FTRL = _SETTING | needs.STARTS_AT_R
_FTRL |= {"a constant η or an interior x_1": lambda f: f.constant_rate or f.start.min() > _INTERIOR}

# fmt: off
BOUNDS = (
    _omd("post-omd-1-step", "regret", lambda f: exact_omd(f, two_step=False), _SETTING,
         statement=f"{TELESCOPE} + {OMD_1_STEP}", corrected="P-omd-1-step"),
    _omd("post-omd-2-step", "regret", lambda f: exact_omd(f, two_step=True), _SETTING | needs.TWO_STEP,
         statement=f"{TELESCOPE} + {OMD_2_STEP}", corrected="P-omd-2-step"),
    _mixed("post-ftrl-1-step", "regret", lambda f: _ftrl_bound(f, two_step=False), _FTRL,
           statement=f"D_R(u, x_1)/η_T + {MIXED_1_STEP}, with η_0 = η_T", corrected="P-mixed-1-step"),
    _mixed("post-ftrl-2-step", "regret", lambda f: _ftrl_bound(f, two_step=True), _FTRL | needs.TWO_STEP,
           statement=f"D_R(u, x_1)/η_T + {MIXED_2_STEP}, with η_0 = η_T", corrected="P-mixed-2-step"),
    _post("post-ftrl-argmin", "regret", lambda f: _ftrl_bound(f, two_step=False),
          _SETTING | needs.LINEARIZED | needs.WHOLE_SUM | needs.NO_PENALTY | needs.STARTS_AT_R, learners=(FTRL,),
          statement="post-ftrl-1-step, on the iterates of FTRL itself", erratum=errata.BOUNDARY, corrected="P-leader"),
)
# fmt: on
