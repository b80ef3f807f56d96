"""The negative von Neumann entropy, whose step is the matrix exponentiated gradient.

A matrix of floats cannot show an eigenvalue below about 1e-16. The mirror 1 + log W can, and it is what a game carries
from round to round, so a direction that has underflowed can come back.
"""

from collections.abc import Callable
from math import inf, log, nan
from typing import Any, Self

import cvxpy as cp
import numpy as np
from scipy.special import xlogy

from regretlab.convex.arrays import Array
from regretlab.convex.errors import InputError
from regretlab.convex.jit import jit, shared
from regretlab.convex.norms import Norm, NuclearNorm
from regretlab.convex.parts import behaves_as, cached
from regretlab.convex.regularizers.base import BaseRegularizer
from regretlab.convex.regularizers.entropy import entropy_value, softmax
from regretlab.convex.regularizers.kernel import RegularizerKernel, new_mirror, regularizer_kernel
from regretlab.convex.sets import SimpleSet, Spectraplex
from regretlab.convex.sets.kernel import SetKernel
from regretlab.convex.shapes import Shape, shaped
from regretlab.convex.spectra import symmetric_matrix, symmetric_part, write_symmetric
from regretlab.convex.vectors import largest

_NEGATIVE = 1e-10  # An eigenvalue this far below zero is outside the domain, and not rounding.
_LEAST_SCALE = 1e-290  # Stands in for a largest eigenvalue of 0, so that its resolution has a logarithm.
_MOST_ROWS = 32  # CVXPY writes the entropy with n cones of n x n matrices.


@shared
def resolution(n: int) -> float:
    """How far rounding may move an eigenvalue of an n x n matrix of trace 1."""
    return n * 2.0**-50


class MatrixEntropy(BaseRegularizer):
    """R(W) = tr(W log W), in the nuclear norm. On the `Spectraplex` D_R is the quantum relative entropy.

    >>> import regretlab as rl
    >>> learner = rl.MirrorDescent(Spectraplex(2), eta=np.log(3), regularizer=MatrixEntropy())
    >>> rl.play(learner, rl.losses.Linear([[0.5, 0.5], [0.5, 0.5]])).iterates[-1]
    array([[ 0.5 , -0.25],
           [-0.25,  0.5 ]])
    """

    logarithmic = _reads_shape = True

    def on(self, shape: Shape) -> Self:
        if len(shape) != 2 or shape[0] != shape[1]:
            raise InputError("MatrixEntropy needs square matrices, as in a Spectraplex")
        return super().on(shape)

    @property
    def norm(self) -> Norm:
        return NuclearNorm()

    def expression(self, w: cp.Variable) -> cp.Expression:
        if w.size > _MOST_ROWS**2:
            raise InputError(
                f"MatrixEntropy is too large for a cone solver beyond {_MOST_ROWS} rows. It needs none on a "
                "Spectraplex with no penalty, the solver 'auto', and built-in losses or a linearised learner"
            )
        return -cp.von_neumann_entr(cp.symmetric_wrap((w + w.T) / 2))

    def _matrices(self, w: Any) -> Array:
        """The symmetric part of each point. Points are flat once the shape is known, and otherwise matrices."""
        w = np.asarray(w, float)
        is_flat = self._shape is not None and (w.shape[-1] != self._shape[0] or self._shape[0] == 1)
        return symmetric_part(shaped(w, self._shape) if self._shape and is_flat else w)

    def _of_eigenvalues(self, function: Callable[[Array], Array], w: Array) -> Array:
        values, vectors = np.linalg.eigh(self._matrices(w))
        with np.errstate(all="ignore"):
            return ((vectors * function(values)[..., None, :]) @ vectors.mT).reshape(np.shape(w))

    def eigenvalues(self, w: Array) -> Array:
        """Those of each point, rising."""
        return np.linalg.eigvalsh(self._matrices(w))

    def value(self, w: Array) -> Any:
        values = self.eigenvalues(w)
        return np.where(values < -_NEGATIVE, inf, xlogy(values.clip(0), values.clip(0))).sum(axis=-1)

    def gradient(self, w: Array) -> Array:
        return self._of_eigenvalues(lambda values: 1 + np.log(values), w)

    def inverse_gradient(self, theta: Array) -> Array:
        return self._of_eigenvalues(lambda values: np.exp(values - 1), theta)

    def mirror(self, w: Array, nearby: Array | None = None) -> Array:
        return new_mirror(self._kernel(), w, nearby)

    def divergence(self, u: Array, w: Array) -> Any:
        values, vectors = np.linalg.eigh(self._matrices(w))
        masses = np.sum(vectors * (self._matrices(u) @ vectors), axis=-2)  # What u puts on each eigenvector of w.
        return self.value(u) + np.sum(values - masses - xlogy(masses.clip(0), values.clip(0)), axis=-1)

    def modulus(self, region: SimpleSet) -> float:
        return 1 / float(region.support(np.eye(round(region.dim**0.5)).ravel()))

    def maximum(self, region: SimpleSet) -> float:
        return 0.0 if behaves_as(region, Spectraplex) else inf

    def kernel(self, region: SetKernel) -> RegularizerKernel | None:
        return self._kernel() if region.is_spectraplex else None

    @cached
    def _kernel(self) -> RegularizerKernel:
        return regularizer_kernel(step=_step, value=_value, mirror=_mirror, tangent_at_zero=True)

    def __repr__(self) -> str:
        return "MatrixEntropy()"


@jit
def _value(unused: float, w: Array) -> tuple[float, float]:
    if not largest(w) < inf:
        return inf, inf
    values = np.linalg.eigvalsh(symmetric_matrix(w))
    value, size = entropy_value(unused, values)
    # An eigenvalue that is only rounding still has a large logarithm.
    return value, size + len(values)


@jit
def _step(
    unused: float, region: SetKernel, slope: Array, a: float, l1: float, w: Array, mirror: Array
) -> tuple[float, float]:
    """W is proportional to exp(-slope / a): a softmax of the slope's eigenvalues."""
    if not largest(slope) < inf:
        w[:] = nan
        return -inf, inf
    symmetric, n = symmetric_matrix(slope), region.rows
    costs, vectors = np.linalg.eigh(symmetric)
    weights = np.empty(n)
    minimum = softmax(costs, a, weights, np.empty(n))
    write_symmetric(vectors, weights, w)
    for i in range(n):  # log W = (minimum - slope) / a, which needs no eigenvector.
        for j in range(n):
            mirror[i * n + j] = -symmetric[i, j] / a
        mirror[i * n + i] += 1 + minimum / a
    return minimum, abs(minimum) + 2 * largest(costs) + 2 * a * n


@jit
def _mirror(unused: float, w: Array, mirror: Array) -> None:
    """1 + log W. Where the eigenvalues are lost in rounding, the logarithms that the mirror had there stand."""
    if not largest(w) < inf:
        mirror[:] = nan
        return
    values, vectors = np.linalg.eigh(symmetric_matrix(w))
    n, lost = len(values), 0
    floor = resolution(n) * max(values[-1], _LEAST_SCALE)
    for k in range(n):
        lost += values[k] <= floor
        values[k] = 1 + log(max(values[k], floor))
    if lost and largest(mirror) < inf:
        basis = vectors.T[:lost].copy()
        logs, turn = np.linalg.eigh(np.dot(np.dot(basis, symmetric_matrix(mirror)), basis.T))
        turned = np.dot(turn.T, basis)
        for k in range(lost):
            values[k] = min(values[k], logs[k])
            for i in range(n):
                vectors[i, k] = turned[k, i]
    write_symmetric(vectors, values, mirror)
