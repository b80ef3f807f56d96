"""Operations on arrays with one entry a round, and the limits of floating point that the bounds allow for."""

from typing import Any

import numpy as np

from regretlab.convex.arrays import Array
from regretlab.convex.jit import kernel

#: A vector shorter than this may be measured as 0, since the squares in its norm underflow.
SHORTEST = 1e-150
#: The relative error of a few operations: 16 units in the last place.
ULPS = 2.0**-48
#: Two values of one constant, computed in different ways, agree to this share.
AGREEMENT = 1e-9


def times(a: Any, b: Any) -> Array:
    """A product in which zero beats infinity: no move costs nothing, however steep the loss."""
    product = np.asarray(a * b, dtype=float)
    return np.where((a == 0) | (b == 0), 0.0, product) if np.isnan(product).any() else product


def previous(values: Array, first: float) -> Array:
    """x_{t-1} for each round t, with x_0 = `first`."""
    return np.r_[first, values[:-1]]


def running_max(values: Array) -> Array:
    """The largest of x_1, ..., x_t for each round t."""
    return np.maximum.accumulate(values)


def running_sum(values: Array) -> Array:
    """x_1 + ... + x_t for each round t. It sums in blocks, so that rounding grows only with the root of the length."""
    sums = np.array(values, dtype=float)
    _accumulate(sums, int(len(values) ** 0.5) + 1)
    return sums


@kernel
def _accumulate(values: Array, width: int) -> None:
    before = 0.0
    for start in range(0, len(values), width):
        within = 0.0
        for t in range(start, min(start + width, len(values))):
            within += values[t]
            values[t] = before + within
        before += within


def close(a: Any, b: Any, share: float = AGREEMENT) -> bool:
    """Whether two schedules are the same."""
    return bool(np.allclose(a, b, rtol=share, atol=0))


def distance_to_minimiser(gap: Array | float, modulus: Array | float) -> Array:
    """sqrt(2 gap / modulus): how far a point with this gap can be from a strongly convex function's minimiser."""
    return np.sqrt(times(2 * gap, np.divide(1, modulus)))
