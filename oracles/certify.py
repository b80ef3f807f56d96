"""From the certificate of one point to that of another, and from a certificate to its residual."""

from math import inf

import numpy as np

from regretlab.convex.arrays import Array, contiguous
from regretlab.convex.jit import unchecked
from regretlab.oracles.closed_form import residual_bound
from regretlab.oracles.solver import Certificate
from regretlab.oracles.subproblem import Subproblem


def moved(problem: Subproblem, known: Certificate, point: Array, gap: float) -> Certificate:
    """The certificate of another point, whose gap by the same lower bound is already measured."""
    minorant = known.minorant
    if minorant is not None:
        minorant = minorant._replace(headroom=minorant.headroom + (gap - known.gap))
    return Certificate(point, problem.regularizer.mirror(point, known.mirror), gap, known.exact, minorant)


def residual(problem: Subproblem, found: Certificate) -> float:
    """E of bound C: f(u) >= f(w) + a D_R(u, w) - E for every u in the set. It is infinite where there is no R."""
    if not problem.a:
        return inf
    if found.residual is not None:
        return found.residual
    if found.minorant is None:
        return inf
    form, slope, headroom = found.minorant
    w, mirror = contiguous(found.point), contiguous(found.mirror)
    headroom -= problem.a * float(problem.regularizer.value(w))
    return unchecked(residual_bound)(form, contiguous(slope), problem.a, w, mirror, headroom, np.empty((3, len(w))))
