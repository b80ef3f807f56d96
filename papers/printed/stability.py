"""The paper's Theorem 4: regret and forward regret differ by at most L times the stability."""

from functools import partial

import numpy as np

from regretlab.analysis.bounds.bound import Bound
from regretlab.analysis.bounds.context import Context
from regretlab.analysis.bounds.quantities import FORWARD_REGRET, REGRET, STABILITY, Quantity
from regretlab.convex.arrays import Array


def _theorem_4(f: Context, other: Quantity) -> Array:
    """Where L is unknown, the steepest subgradient met stands in."""
    stated = f.constants.loss_lipschitz.max() + f.constants.penalty_lipschitz
    L = stated if stated < np.inf else max(f.k.max(), f.k_ahead.max())
    return L * STABILITY.measure(f) + other.measure(f)


_printed = partial(Bound, source="printed", origin="Theorem 4, (7)", hindsight=True, comparator_cancels=True)

# fmt: off
BOUNDS = (
    _printed("theorem-4", "regret", lambda f: _theorem_4(f, FORWARD_REGRET),
             statement="L S + FR", corrected="path-regret"),
    _printed("theorem-4-forward", "forward_regret", lambda f: _theorem_4(f, REGRET),
             statement="L S + Reg", corrected="path-forward"),
)
# fmt: on
