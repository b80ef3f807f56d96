"""The upper triangular F with F'F = Q, where Q may be ill conditioned.

A plain Cholesky factor is off in Q's flattest direction by 1e-16 times the condition number. A refined one is off by
1e-16 times the square root of that, as any product F w is. Conditions here are those of Q scaled to a unit diagonal.
"""

from math import copysign, sqrt

import numpy as np

from regretlab.convex.arrays import Array
from regretlab.convex.errors import NotConvexError
from regretlab.convex.internals import cholesky_factor, inner_products, over_factor
from regretlab.convex.jit import Matrix, jit, unchecked
from regretlab.convex.vectors import accurate_products, add, dot

_TRUSTED = 1e12  # Up to this condition number, a plain factor's F'F is well within a factor of two of Q.
_SINGULAR = 2.0**-53  # Below this eigenvalue, the rounding of a gradient hides where the minimum is.


def checked_factor(Q: Array) -> Array:
    """An F whose F'F is within a factor of two of the symmetric Q, which is refused unless it is positive definite."""
    factor = _plain_factor(Q)
    if unchecked(is_trusted)(Q, factor):
        return factor
    factor = refined_factor(Q, factor)
    if np.linalg.norm(factor / np.sqrt(Q.diagonal()), -2) ** 2 < _SINGULAR:
        raise NotConvexError("Q must be positive definite, but is singular to working precision; add to its diagonal")
    return factor


@jit
def is_trusted(Q: Matrix, factor: Matrix) -> bool:
    """By LINPACK's estimate of the condition number: solve F'x = z, with the signs in z that make x grow."""
    x = np.zeros(len(Q))
    for k in range(len(Q)):
        x[k] = (x[k] + copysign(sqrt(Q[k, k]), x[k])) / factor[k, k]
        add(-x[k], factor[k, k + 1 :], x[k + 1 :])
    return dot(x, x) < _TRUSTED


def refined_factor(Q: Array, factor: Array) -> Array:
    """G F, where G'G = I + F^-T (Q - F'F) F^-1, and that difference is found in twice the working precision."""
    identity = np.eye(len(Q))
    missed = accurate_products(np.hstack([identity, -factor.T]), np.vstack([Q, factor]))
    correction = _plain_factor(identity + over_factor(over_factor(missed, factor).T, factor))
    return factor + inner_products(correction - identity, factor.T)


def _plain_factor(Q: Array) -> Array:
    factor = cholesky_factor(Q)
    if factor is None:
        raise NotConvexError("Q must be positive definite")
    return factor
