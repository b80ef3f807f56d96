"""The Tsallis entropies, and their limit at q = 0, the log barrier. One kernel serves both."""

from dataclasses import dataclass
from math import inf, log, nan

import cvxpy as cp
import numpy as np

from regretlab.convex.arrays import Array, proper_fraction
from regretlab.convex.jit import kernel
from regretlab.convex.parts import cached
from regretlab.convex.regularizers.base import Barrier
from regretlab.convex.regularizers.kernel import RegularizerKernel, regularizer_kernel, with_linear_terms
from regretlab.convex.sets import SimpleSet
from regretlab.convex.sets.kernel import SetKernel
from regretlab.convex.vectors import least

_STAND_IN = 1e-100  # A zero weight takes this one's derivative, which is finite, so that a later step can move it.
_MOST_STEPS = 200  # Of Newton's method for the normaliser, which usually takes five.
_SUMS_TO_ONE = 4e-16  # Two units in the last place.


@dataclass(frozen=True, eq=False)
class Tsallis(Barrier):
    """R(w) = (1 - sum of w^q) / (1 - q) for 0 < q < 1."""

    q: float = 0.5

    def __post_init__(self) -> None:
        proper_fraction(self.q, "q")

    @property
    def steepness(self) -> float:
        return 2 - self.q

    def expression(self, w: cp.Variable) -> cp.Expression:
        return (1 - cp.sum(cp.power(w, self.q))) / (1 - self.q)

    def terms(self, w: Array) -> Array:
        return (1 / w.shape[-1] - w**self.q) / (1 - self.q)

    def gradient(self, w: Array) -> Array:
        with np.errstate(divide="ignore"):
            return -self.q / (1 - self.q) * w ** (self.q - 1)

    def inverse_gradient(self, theta: Array) -> Array:
        return (np.where(theta < 0, -theta, nan) * (1 - self.q) / self.q) ** (1 / (self.q - 1))

    def modulus(self, region: SimpleSet) -> float:
        return self.q * float(region.limits()[1].max()) ** (self.q - 2)

    @cached
    def _kernel(self) -> RegularizerKernel:
        return _compile(self.q)


@dataclass(frozen=True, eq=False)
class LogBarrier(Barrier):
    """R(w) = -sum of log w."""

    steepness = 2.0

    def expression(self, w: cp.Variable) -> cp.Expression:
        return -cp.sum(cp.log(w))

    def terms(self, w: Array) -> Array:
        return -np.log(w)

    def gradient(self, w: Array) -> Array:
        with np.errstate(divide="ignore"):
            return -1 / w

    def inverse_gradient(self, theta: Array) -> Array:
        return -1 / np.where(theta < 0, theta, nan)

    def modulus(self, region: SimpleSet) -> float:
        return float(region.limits()[1].max()) ** -2

    @cached
    def _kernel(self) -> RegularizerKernel:
        return _compile(0.0)


def _compile(q: float) -> RegularizerKernel:
    return regularizer_kernel(
        step=_step, value=_value, mirror=_mirror, inverse_curvature=_inverse_curvature, parameter=q
    )


@kernel
def _derivative(q: float, weight: float) -> float:
    return -1 / weight if q == 0 else -q / (1 - q) * weight ** (q - 1)


@kernel
def _weight(q: float, derivative: float) -> float:
    """The inverse of `_derivative`."""
    if derivative >= 0:
        return inf
    return -1 / derivative if q == 0 else (-derivative * (1 - q) / q) ** (1 / (q - 1))


@kernel
def _value(q: float, w: Array) -> tuple[float, float]:
    total = size = 0.0
    for weight in w:
        term = -log(weight) if q == 0 else (1 / len(w) - weight**q) / (1 - q)
        total += term
        size += abs(term) + weight
    return total, size


@kernel
def _normalise(q: float, slope: Array, a: float, w: Array, mirror: Array) -> None:
    """Find the normaliser at which the weights with R'(w) = -slope / a - normaliser sum to 1, by Newton's method.

    The sum to the power q - 1 is concave and rising in the normaliser, so the method climbs to the root from below.
    """
    best = least(slope)
    normaliser = -_derivative(q, 1.0)
    total = 1.0
    for _ in range(_MOST_STEPS):
        total = rate = 0.0
        for i in range(len(w)):
            mirror[i] = (best - slope[i]) / a - normaliser
            w[i] = _weight(q, mirror[i])
            total += w[i]
            rate -= w[i] / mirror[i]
        if total - 1 < _SUMS_TO_ONE:
            break
        normaliser += total * (total ** (1 - q) - 1) / rate
    for i in range(len(w)):
        w[i] /= total


@kernel
def _step(
    q: float, region: SetKernel, slope: Array, a: float, l1: float, w: Array, mirror: Array
) -> tuple[float, float]:
    """On a box, each weight solves slope + l1 + a R'(w) = 0, and is clipped."""
    if region.is_simplex:
        _normalise(q, slope, a, w, mirror)
    else:
        for i in range(len(w)):
            mirror[i] = -(slope[i] + l1) / a
            free = _weight(q, mirror[i])
            w[i] = min(max(free, region.lower[i]), region.upper[i])
            if w[i] != free:
                mirror[i] = _derivative(q, w[i])
    return with_linear_terms(slope, a, l1, w, _value(q, w))


@kernel
def _mirror(q: float, w: Array, mirror: Array) -> None:
    for i in range(len(w)):
        mirror[i] = _derivative(q, w[i] if w[i] > 0 else _STAND_IN)


@kernel
def _inverse_curvature(q: float, w: Array, diagonal: Array) -> None:
    for i in range(len(w)):
        diagonal[i] *= -w[i] / _derivative(q, w[i]) / (1 - q)
