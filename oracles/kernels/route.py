"""Which kernel, if any, solves a subproblem."""

from math import inf

import numpy as np

from regretlab.convex.arrays import Array
from regretlab.convex.errors import InputError, UnboundedError
from regretlab.convex.losses.builtin import Rows
from regretlab.convex.penalties import NO_PENALTY, BasePenalty
from regretlab.convex.regularizers import BaseRegularizer, Euclidean
from regretlab.convex.sets import Set
from regretlab.oracles.accuracy import ROUNDING
from regretlab.oracles.closed_form import ClosedForm, residual
from regretlab.oracles.kernels.descent import descend
from regretlab.oracles.kernels.implicit import implicit
from regretlab.oracles.kernels.newton import WIDEST, Packed
from regretlab.oracles.kernels.prox import EUCLIDEAN, REGULARIZER, geometry, prox
from regretlab.oracles.kernels.screening import screened_newton
from regretlab.oracles.subproblem import UNBOUNDED, Solution, Subproblem

WORK_ROWS = 14
NO_GRAM = np.zeros((0, 0))
_DENSE_CELLS = 2**20  # Sparse rows this small are cheaper dense.


def kernel_geometry(domain: Set, regularizer: BaseRegularizer, penalty: BasePenalty) -> Array | None:
    """The packed geometry, if these three together have a closed form."""
    if penalty.functions or (penalty.l2 and not isinstance(regularizer, Euclidean)):
        return None
    return geometry(domain, regularizer)


def solve(problem: Subproblem, delta: float, start: Array) -> Solution | None:
    """A kernel's answer, or None if no kernel applies.

    A closed form cannot stop early, so it is used only at delta = 0.
    """
    losses, theta, a, dim = problem.losses, problem.theta, problem.a, len(start)
    penalty = problem.penalty if problem.b else NO_PENALTY
    geo = kernel_geometry(problem.domain, problem.regularizer if a else Euclidean(), penalty)
    if geo is None or not (isinstance(losses, Rows) or (losses is None and not delta)):
        return None
    part = ClosedForm(geo, a, problem.b * penalty.l1, problem.b * penalty.l2)
    out, work, recovered = np.zeros((3, dim)), np.empty((WORK_ROWS, dim)), True
    if losses is None:
        least, size = prox(geo, theta, *part[1:], out[0], out[1])
        if least == -inf:
            if a + part.l2 > 0 and geo[0, REGULARIZER] == EUCLIDEAN:
                raise InputError("the update overflows floating point; use a smaller rate, or scale the data")
            raise UnboundedError(UNBOUNDED)
        gap, exact, iterations, out[2] = ROUNDING * size, ROUNDING * size, 0, theta
    else:
        X = losses.X.toarray() if losses.sparse and len(losses) * dim <= max(dim, _DENSE_CELLS) else losses.X
        packed = Packed(geo, theta, *part[1:], losses.kind, losses.knob, X, losses.y, problem.weights, 1.0, NO_GRAM)
        recovered = len(losses) == 1 and a + part.l2 > 0
        if recovered:
            row = X[0], losses.y[0], problem.weights[0]
            gap, exact, iterations = implicit(*packed[:7], *row, delta, start, out, work)
        elif isinstance(X, np.ndarray) and dim <= WIDEST:
            gap, exact, iterations = screened_newton(packed, delta, start, out, work)
        else:
            gap, exact, iterations = descend(packed, delta, start, out)
        if gap == inf:
            return None
    value = problem.value(out[0]) if a else inf
    minorant = out[2], value - gap - part.minimum(out[2])[0]
    bound = gap if recovered else residual(problem, part, minorant, out[0], out[1], value) if a else inf
    return Solution(out[0], out[1], gap, bound, iterations, "kernel", minorant, gap <= exact)
