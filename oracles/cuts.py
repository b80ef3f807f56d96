"""A model of black-box losses from their tangents, or cuts."""

from functools import lru_cache

import cvxpy as cp
import numpy as np

from regretlab.convex.arrays import Array
from regretlab.convex.errors import NoSubgradientError, NotConvexError
from regretlab.convex.expressions.template import Instances, Template, variable
from regretlab.convex.losses import Losses
from regretlab.oracles.accuracy import ROUNDING

_FORGIVEN = 1e-6  # A cut may lie this share of its terms above a value before the black box counts as not convex.
_FORGIVEN_OVERALL = 1e-12  # The same, as a share of the largest terms met anywhere.


class Cuts(Losses):
    """The largest of the cuts of a weighted sum of losses: a single loss that lies below that sum.

    Attributes:
        points, values_met: Where each cut was taken, and the sum's value there.
        slopes, offsets: The cuts, which are slopes @ w + offsets.
        sizes: The total size of the terms in each value.
        error: The black box's relative error, if it works in less than double precision.
    """

    def __init__(self, losses: Losses, weights: Array, dim: int) -> None:
        self.losses, self.weights = losses, weights
        self.points, self.slopes = np.empty((2, 0, dim))
        self.values_met, self.offsets, self.sizes = np.empty((3, 0))
        self.error = 0.0

    def cut(self, w: Array) -> float:
        """Add the cut at w, and return the sum's value there."""
        values, slopes, self.error = self.losses.cuts(w)
        value, slope = float(self.weights @ values), self.weights @ slopes
        if not np.isfinite([value, *slope]).all():
            raise NoSubgradientError(f"a black box gave no finite value and subgradient at {w}")
        # A value near zero may be the difference of large terms, and errs by as much as they do.
        size = self.weights @ (abs(values) + abs(slopes) @ abs(w))
        excess = self._excess(w, value, slope, size)
        self.points, self.slopes = np.vstack([self.points, w]), np.vstack([self.slopes, slope])
        self.values_met, self.sizes = np.append(self.values_met, value), np.append(self.sizes, size)
        # A cut from far away is rounded at its own size, which may be far above the minimum's.
        lowered = max(excess, max(self.error, ROUNDING / 2) * size)
        self.offsets = np.append(self.offsets, value - slope @ w - lowered)
        return value

    def _excess(self, w: Array, value: float, slope: Array, size: float) -> float:
        """How far a new cut is above an old value, or an old cut above the new value. Too far is refused."""
        steps = self.points - w
        excess = np.maximum(value + steps @ slope - self.values_met, self.slopes @ w + self.offsets - value)
        allowance = max(_FORGIVEN, 8 * self.error) * (size + self.sizes + abs(steps) @ abs(slope))
        allowance += _FORGIVEN_OVERALL * self.sizes.max(initial=size)
        if (excess > allowance).any():
            other = np.argmax(excess > allowance)
            raise NotConvexError(
                f"the black box is not convex, or its subgradient is wrong: between the points {self.points[other]} "
                f"and {w}, a cut lies {excess[other]:.3g} above the value"
            )
        return excess.max(initial=0)

    @property
    def bend(self) -> float:
        """A guess at the sum's curvature, from the first cut: that of a square with its size and slope."""
        return float(self.slopes[0] @ self.slopes[0] / (self.sizes[0] or 1.0)) or 1.0

    def noise(self, w: Array) -> float:
        """How far the black box's own precision may put its value at w from the truth."""
        if not self.error:
            return 0.0
        # On the flat side of a kink the terms show no size, so the cuts close by count too.
        return self.error * self.sizes[abs(self.points - w).max(axis=1) <= abs(w).max()].max()

    def __len__(self) -> int:
        return 1

    def _slice(self, part: slice) -> Losses:
        return self

    def values(self, W: Array) -> Array:
        return np.array([(self.slopes @ W.ravel() + self.offsets).max()])

    def subgradients(self, W: Array) -> Array:
        return self.slopes[[np.argmax(self.slopes @ W + self.offsets)]]

    def instances(self, dim: int, weights: Array) -> list[Instances]:
        # Capacity doubles, and lowered copies of real cuts fill it, so a few templates serve every round.
        cuts = len(self.offsets)
        capacity = max(4, 1 << (cuts - 1).bit_length())
        offsets = np.resize(self.offsets, capacity) - (np.arange(capacity) >= cuts) * self.sizes.min()
        values = np.concatenate([np.resize(self.slopes, (capacity, dim)).ravel("F"), offsets])
        return [Instances(_template(dim, capacity), values[None], weights)]


@lru_cache(maxsize=64)
def _template(dim: int, capacity: int) -> Template:
    slopes, offsets = cp.Parameter((capacity, dim)), cp.Parameter(capacity)
    return Template(dim, cp.max(slopes @ variable(dim) + offsets), parameters=(slopes, offsets))
