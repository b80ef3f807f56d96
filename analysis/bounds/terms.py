"""The four parts of a regret bound, and the formulas that the proofs share for them."""

from typing import Any, NamedTuple

import numpy as np

from regretlab.analysis.bounds.arithmetic import distance_to_minimiser, times
from regretlab.convex.arrays import Array


class Terms(NamedTuple):
    """A bound as a sum. Each term has one entry a horizon, or is one number.

    Attributes:
        comparator: The price of reaching u from the start.
        drift: What it costs that the regularizer, or its centre, changes from round to round.
        stability: What it costs to play w_t and not w_{t+1}.
        error: What the oracle's errors cost.
    """

    comparator: Any = 0.0
    drift: Any = 0.0
    stability: Any = 0.0
    error: Any = 0.0

    @property
    def total(self) -> Array:
        return self.comparator + self.drift + self.stability + self.error

    def last(self) -> "Terms":
        """The terms at the last horizon."""
        return Terms._make(float(np.ravel(term)[-1]) for term in self)

    def or_less(self, other: "Terms") -> "Terms":
        """At each horizon, whichever adds up to less."""
        theirs = (other.total < self.total) | np.isnan(self.total)
        return Terms._make(np.where(theirs, one, own) for own, one in zip(self, other, strict=True))


def instability(slope: Array, modulus: Array | float) -> Array:
    """The most that a move of length d gains at this slope, beyond the modulus * d²/2 that it costs."""
    return times(slope**2, np.divide(0.5, modulus))


def leader_error(slope: Array, gap: Array, modulus: Array | float) -> Array:
    """What it costs at this slope to be off a strongly convex objective's minimiser, by a point with this gap."""
    return times(slope, distance_to_minimiser(gap, modulus))


def residual_from_gap(gap: Array, modulus: Array | float, distance: Array | float) -> Array:
    """E_t for a quadratic R, where u is within `distance` of the point w played.

    The minimiser v is within m of w, and ‖u - w‖²/2 exceeds ‖u - v‖²/2 by at most m * distance - m²/2.
    """
    m = np.minimum(distance, distance_to_minimiser(gap, modulus))
    return gap + modulus * (m * distance - m**2 / 2)
