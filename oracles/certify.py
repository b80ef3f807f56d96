"""From any point of the set to its gap and its residual, given a certificate for some other point."""

from math import inf

import numpy as np

from regretlab.convex.arrays import Array, contiguous
from regretlab.convex.jit import unchecked
from regretlab.oracles.accuracy import PROMISED, ROUNDING, strength, unit
from regretlab.oracles.closed_form import residual_bound
from regretlab.oracles.solver import Certificate
from regretlab.oracles.subproblem import Subproblem


def certify(problem: Subproblem, point: Array, known: Certificate) -> Certificate:
    """The certificate of a point, by the lower bound of a known one. It costs two values of the objective."""
    value, known_value = problem.value(point), problem.value(known.point)
    if not value < inf:
        return moved(problem, known, point, inf)._replace(exact=False)
    rounding = ROUNDING * (abs(known_value) + abs(value))
    found = moved(problem, known, point, gap=max(known.gap + (value - known_value), 0.0) + rounding)
    size = abs(problem.theta) @ abs(point) + abs(value - problem.theta @ point)
    pull = strength(problem.a, found.mirror, point, problem.theta, known.point) if problem.a else inf
    scale = unit(size, pull, len(point) + len(problem.losses or ()))
    return found._replace(exact=found.gap <= max(PROMISED * scale, 2 * (known.gap + rounding) if known.exact else 0))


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
