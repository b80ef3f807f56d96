"""The start that the theorems need: the minimiser of the penalty r, with ties broken by the regularizer R."""

from collections.abc import Callable
from math import inf

import numpy as np

from regretlab.convex.arrays import Array
from regretlab.convex.errors import UnboundedError
from regretlab.convex.parts import behaves_as
from regretlab.convex.penalties import BasePenalty
from regretlab.convex.regularizers import BaseRegularizer, Euclidean
from regretlab.convex.sets import Set
from regretlab.oracles.bounding import central_point
from regretlab.oracles.solvers import minimise
from regretlab.oracles.subproblem import Subproblem

_TIE = 1e-12  # Two values of r that differ by this share of their terms are equal.
_WEIGHTS = (1.0, 1e3, 1e6, 1e8)  # How many times more than R the penalty counts, in turn.


def default_start(domain: Set, R: BaseRegularizer, r: BasePenalty) -> Array:
    centre = central_point(domain)
    if not r and behaves_as(R, Euclidean):
        return centre

    def minimiser(a: float, b: float) -> Array:
        return minimise(Subproblem(domain, None, a, R, b, r), 0.0, centre).point

    try:
        return _tie_break(minimiser, R, r) if r else minimiser(1.0, 0.0)
    except UnboundedError:
        raise UnboundedError("the penalty or the regularizer has no minimum on the set; pass start") from None


def _tie_break(minimiser: Callable[[float, float], Array], R: BaseRegularizer, r: BasePenalty) -> Array:
    """The minimiser of r at which R is least. `minimiser(a, b)` minimises a R + b r."""
    best = minimiser(0.0, 1.0)
    try:
        centre = minimiser(1.0, 0.0)
    except UnboundedError:
        centre = minimiser(1.0, 1.0)
    excess = r.value(centre) - r.value(best)
    slopes = np.nan_to_num(r.subgradient(centre), posinf=0, neginf=0)
    tie = _TIE * (abs(r.value(best)) + abs(slopes) @ abs(centre))
    if excess <= tie:
        return centre
    tie += _TIE * excess  # A smooth r is only approached.
    # Where a weighted sum of the two minimises r, it is the tie-break. At this weight they count alike.
    even = float((R.value(best) - R.value(centre)) / excess)
    for weight in _WEIGHTS:
        w = minimiser(1.0, weight * (even if 0 < even < inf else 1.0))
        if r.value(w) - r.value(best) <= tie:
            return w
    return best
