"""Weighted sums of the Bregman divergences D_R(u, w_t), which mirror descent's proofs telescope to."""

import numpy as np

from regretlab.analysis.bounds.arithmetic import ULPS, times
from regretlab.analysis.bounds.context import TINY, Context
from regretlab.convex.arrays import Array
from regretlab.convex.parts import behaves_as
from regretlab.convex.regularizers import Entropy
from regretlab.convex.regularizers.matrix_entropy import MatrixEntropy, resolution


def rate_changes(f: Context) -> Array:
    """The usual weights: 1/η_1, then 1/η_t - 1/η_{t-1}."""
    return np.diff(1 / f.eta, prepend=0)


def divergence_sum(f: Context, weights: Array) -> Array:
    """Σ weights[t] D_R(u, w_t) up to each horizon, rounded up. With only a first weight, it needs no iterates.

    D_R(u, w) = R(u) + R*(∇R(w)) - ∇R(w)·u, so one pass over the rounds serves every comparator.
    """
    first = times(weights[0], f.R.divergence(f.u, f.start))
    later = np.r_[0.0, weights[1:]]
    if not later.any():
        return first
    conjugates = later * f.conjugates[:-1]
    total = f.R_u * f.sum(later) + f.sum(conjugates)
    total -= np.vecdot(f.u, f.sum_rows(later, f.mirrors))
    total += ULPS * (abs(f.R_u) * f.sum(abs(later)) + f.sum(abs(conjugates)))
    if behaves_as(f.R, Entropy) and f.game.flat_iterates.min() < TINY:
        # Where u has weight on a coordinate that underflowed, the record gives no upper bound on the divergence.
        underflowed = f.sum_rows(np.maximum(later, 0), f.game.flat_iterates < TINY) > 0
        total[(underflowed & (f.u > 0)).any(axis=1)] = np.inf
    if behaves_as(f.R, MatrixEntropy):
        # log is monotone on matrices, so the doubt in the least eigenvalue's logarithm bounds that in a divergence.
        least, doubt = f.R.eigenvalues(f.game.flat_iterates[:-1])[:, 0], resolution(f.domain.shape[0])
        with np.errstate(divide="ignore"):
            total += f.sum(times(later.clip(0), np.log1p(2 * doubt / (least - doubt).clip(0))))
    return first + total
