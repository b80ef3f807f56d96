"""The negative entropy, whose step is the exponentiated gradient."""

from dataclasses import dataclass
from math import exp, log
from typing import Any

import cvxpy as cp
import numpy as np
from scipy.special import kl_div, xlogy

from regretlab.convex.arrays import Array
from regretlab.convex.jit import kernel
from regretlab.convex.norms import Norm
from regretlab.convex.parts import cached
from regretlab.convex.regularizers.base import Barrier
from regretlab.convex.regularizers.kernel import RegularizerKernel, regularizer_kernel, with_linear_terms
from regretlab.convex.sets import SimpleSet
from regretlab.convex.sets.kernel import SetKernel
from regretlab.convex.vectors import exponentiate, least, lengths

_TINIEST = 1e-307  # A weight that shows as zero is below this.


@dataclass(frozen=True, eq=False)
class Entropy(Barrier):
    """R(w) = sum of w log w, in the l1 norm. On the simplex D_R is the Kullback-Leibler divergence."""

    steepness = 1.0

    @property
    def norm(self) -> Norm:
        return Norm(1)

    def expression(self, w: cp.Variable) -> cp.Expression:
        return -cp.sum(cp.entr(w))

    def terms(self, w: Array) -> Array:
        return xlogy(w, w)

    def gradient(self, w: Array) -> Array:
        with np.errstate(divide="ignore"):
            return 1 + np.log(w)

    def inverse_gradient(self, theta: Array) -> Array:
        return np.exp(theta - 1)

    def divergence(self, u: Array, w: Array) -> Any:
        return kl_div(u, w).sum(axis=-1)

    def modulus(self, region: SimpleSet) -> float:
        return 1 / float(region.support(np.ones(region.dim)))

    @cached
    def _kernel(self) -> RegularizerKernel:
        return regularizer_kernel(
            step=_step,
            value=entropy_value,
            mirror=_mirror,
            inverse_curvature=_inverse_curvature,
            tangent_at_zero=True,
        )


@kernel
def entropy_value(unused: float, w: Array) -> tuple[float, float]:
    total = size = 0.0
    for weight in w:
        term = weight * log(weight) if weight > 0 else 0.0
        total += term
        size += abs(term) + weight
    return total, size


@kernel
def softmax(slope: Array, a: float, w: Array, mirror: Array) -> float:
    """w is proportional to exp(-slope / a), and the minimum is -a log(sum of exp(-slope / a))."""
    best, stride = least(slope), 1 / a
    for i in range(len(w)):
        mirror[i] = (best - slope[i]) * stride
    exponentiate(mirror, w)
    total = lengths(w)[0]
    shift, share = log(total), 1 / total
    for i in range(len(w)):
        w[i] *= share
        mirror[i] += 1 - shift
    return best - a * shift


@kernel
def _step(
    unused: float, region: SetKernel, slope: Array, a: float, l1: float, w: Array, mirror: Array
) -> tuple[float, float]:
    """A softmax on the simplex. On a box, each weight solves slope + l1 + a (1 + log w) = 0, and is clipped."""
    if region.is_simplex:
        minimum = softmax(slope, a, w, mirror)
        entropy_size = 2 * a * log(2.0 * len(w))  # A bound that saves a logarithm for each weight.
        return minimum + l1, abs(minimum) + l1 + entropy_size
    for i in range(len(w)):
        mirror[i] = -(slope[i] + l1) / a
        free = exp(mirror[i] - 1)
        w[i] = min(max(free, region.lower[i]), region.upper[i])
        if w[i] != free:
            mirror[i] = 1 + log(w[i])
    return with_linear_terms(slope, a, l1, w, entropy_value(unused, w))


@kernel
def _mirror(unused: float, w: Array, mirror: Array) -> None:
    """1 + log w. A weight that is too small for a float keeps the logarithm that it had."""
    for i in range(len(w)):
        mirror[i] = 1 + log(w[i]) if w[i] > 0 else min(mirror[i], 1 + log(_TINIEST))


@kernel
def _inverse_curvature(unused: float, w: Array, diagonal: Array) -> None:
    for i in range(len(w)):
        diagonal[i] *= w[i]
